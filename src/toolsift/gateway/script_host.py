"""What a running script reaches the gateway through. Its calls take the one call path, within the script's limits."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, fields
from typing import Protocol

import anyio

from toolsift import limits
from toolsift.catalog.results import text_of
from toolsift.catalog.tool import Json
from toolsift.errors import RequestError, ScriptError, UpstreamError
from toolsift.gateway.gateway import Gateway
from toolsift.gateway.rendering import brief
from toolsift.results.document import is_media, value_of
from toolsift.text import clip, compact_json, count, did_you_mean, quoted
from toolsift.upstream.caller import Caller

_REPORTED_CALLS = 15


class CallPath(Protocol):
    async def __call__(
        self, gateway: Gateway, caller: Caller, name: str, arguments: Json, *, read_only: bool = False
    ) -> Json: ...


@dataclass(eq=False)
class InnerCaller(Caller):
    """A script, calling on its own caller's behalf. It gets whole results, and questions go on to that caller."""

    outer: Caller = field(kw_only=True)
    host: "ScriptHost" = field(kw_only=True)

    def can_answer(self, request: Json) -> bool:
        return self.outer.can_answer(request)

    async def ask(self, requests: Mapping[str, Json]) -> dict[str, Json]:
        with self.host.clock_stopped():
            return await self.outer.ask(requests)

    async def log(self, params: Json) -> None:
        await self.outer.log(params)


@dataclass
class _Step:
    name: str
    arguments: Json
    outcome: str = "was cancelled, and may have run"


class ScriptHost:
    def __init__(self, gateway: Gateway, caller: Caller, call: CallPath, seconds: float, *, read_only: bool) -> None:
        self.deadline = anyio.CancelScope(deadline=anyio.current_time() + seconds)
        self.printed: list[str] = []
        self.depth: int = caller.host.depth + 1 if isinstance(caller, InnerCaller) else 0
        self.workflows_running = 0
        self.workflow_ended = anyio.Event()
        self._gateway = gateway
        self._outer = caller
        self._call = call
        self._read_only = read_only
        # A script cannot be repeated with answers, as a single call can, so it does no rounds of its own.
        same: Json = {key.name: getattr(caller, key.name) for key in fields(Caller)}
        same |= {"whole_results": True, "rounds": None}
        self._caller = InnerCaller(**same, outer=caller, host=self)
        self._view = gateway.view(caller.profile)
        self._steps: list[_Step] = []
        self._calls = self._reports = self._printed_chars = self._questions = 0
        self._seconds_left = seconds
        self._slots = anyio.Semaphore(limits.SCRIPT_PARALLEL_CALLS, fast_acquire=True)
        self._in_flight: set[anyio.CancelScope] = set()
        self._ended = False

    @property
    def servers(self) -> Mapping[str, Mapping[str, str]]:
        return self._view.script_names

    def input_schema(self, name: str) -> Json:
        return next((tool.input_schema for tool in self._view.names.matches(name)), {})

    def unknown_tool(self, server: str, function: str) -> str:
        hint = did_you_mean(function, self.servers.get(server, {})) or " Find it with search_tools."
        held = self._view.held_note(self._view.servers.values())
        return f"{server} has no tool {quoted(function)}.{hint} {held}".strip()

    async def call(self, name: str, arguments: Json) -> object:
        self._calls += 1
        if self._calls > limits.SCRIPT_CALLS:
            raise ScriptError(f"A script may make {limits.SCRIPT_CALLS:,} calls, which is the limit. Split the work.")
        with anyio.CancelScope() as scope:
            self._in_flight.add(scope)
            try:
                async with self._slots:
                    if not self._ended:
                        return await self._run(_Step(name, arguments))
            finally:
                self._in_flight.discard(scope)
        raise ScriptError("The script has ended.")

    async def load_result(self, result_id: str) -> object:
        owner = None if self._outer.is_user else self._gateway.owner_of(self._outer)
        stored = await self._gateway.shelf.load(str(result_id), owner)
        return await anyio.to_thread.run_sync(_value_for_script, stored)

    async def progress(self, message: str) -> None:
        self._reports += 1
        if not self._ended:
            await self._outer.progress(self._reports, None, clip(message, 500))

    def print(self, text: str) -> None:
        self._printed_chars += len(text)
        if self._printed_chars > limits.SCRIPT_PRINT_CHARS:
            raise ScriptError(f"The script printed over {limits.SCRIPT_PRINT_CHARS:,} characters, which is the limit.")
        self.printed.append(text)

    def end(self) -> None:
        self._ended = True
        for scope in self._in_flight:
            scope.cancel()

    @contextmanager
    def clock_stopped(self) -> Iterator[None]:
        if not self._questions:
            self._seconds_left, self.deadline.deadline = self.deadline.deadline - anyio.current_time(), math.inf
        self._questions += 1
        try:
            yield
        finally:
            self._questions -= 1
            if not self._questions:
                self.deadline.deadline = anyio.current_time() + self._seconds_left

    @contextmanager
    def running_workflow(self) -> Iterator[None]:
        self.workflows_running += 1
        try:
            yield
        finally:
            self.workflows_running -= 1
            self.workflow_ended.set()
            self.workflow_ended = anyio.Event()

    def report(self) -> str:
        """What a failed script had already done, so that the model does not do it again."""
        if not self._steps:
            return "No tool was called."
        if len(self._steps) <= _REPORTED_CALLS:
            lines = [f"{step.name} {clip(compact_json(step.arguments), 120)}: {step.outcome}" for step in self._steps]
        else:
            totals = Counter((step.name, step.outcome) for step in self._steps)
            lines = [f"{name}, {count(times, 'call')}: {outcome}" for (name, outcome), times in totals.items()]
            lines.append(f"the last was {self._steps[-1].name} {clip(compact_json(self._steps[-1].arguments), 120)}")
        return "Calls that had already been made:\n" + "\n".join(f"- {line}" for line in lines)

    async def _run(self, step: _Step) -> object:
        self._steps.append(step)
        try:
            result = await self._call(self._gateway, self._caller, step.name, step.arguments, read_only=self._read_only)
        except RequestError:
            self._steps[:] = [other for other in self._steps if other is not step]  # it was refused, so it never ran
            raise
        except UpstreamError:
            step.outcome = "failed, and may have run"
            raise
        step.outcome = "reported an error" if result.get("isError") else "done"
        if result.get("isError"):
            signature = "".join(f"\n{brief(tool)}" for tool in self._view.names.matches(step.name)[:1])
            raise UpstreamError(f"{step.name} failed: {clip(text_of(result), 4_000)}{signature}")
        await self.progress(f"{step.name} done")
        return _value_for_script(result)


def _value_for_script(result: Json) -> object:
    """An image comes as its block, alone or after the text in a list, so that returning it gives an image again."""
    media = [block for block in result["content"] if is_media(block)]
    value = value_of(result)
    if not media or result.get("structuredContent") is not None:
        return value
    return [value, *media] if value != "" else media[0] if len(media) == 1 else media
