"""What a running script reaches the gateway through. Its calls take the one call path, within the script's limits."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass

import anyio

from toolsift import limits
from toolsift.catalog.results import text_of
from toolsift.catalog.tool import Json
from toolsift.errors import RequestError, ScriptError, ToolsiftError, UpstreamError
from toolsift.gateway import calls
from toolsift.gateway.client import Request
from toolsift.results.document import is_media, value_of
from toolsift.text import clip, compact_json, count, did_you_mean, quoted
from toolsift.view.rendering import brief
from toolsift.wording import in_script

_REPORTED_CALLS = 15


class ScriptRequest(Request):
    """A script's calls, made for the request that runs it. They get whole results, and their questions go on to it."""

    def __init__(self, outer: Request, host: "ScriptHost") -> None:
        # A script cannot be repeated with answers, as a single call can, so it has no `rounds`.
        super().__init__(
            outer.client,
            name=outer.name,
            connection=outer.connection,
            max_tokens=0,
            capabilities=outer.capabilities,
            meta=outer.meta,
            log_level=outer.log_level,
        )
        self.outer = outer
        self.host = host

    def can_answer(self, question: Json) -> bool:
        return self.outer.can_answer(question)

    async def ask(self, questions: Mapping[str, Json]) -> dict[str, Json]:
        with self.host.clock_stopped():
            return await self.outer.ask(questions)

    async def log(self, params: Json) -> None:
        await self.outer.log(params)


@dataclass
class _Step:
    name: str
    arguments: Json
    outcome: str = "was cancelled, and may have run"


class ScriptHost:
    """The gateway's side of one run of a script: its deadline, its calls and what it has printed."""

    def __init__(self, request: Request, seconds: float, *, read_only: bool) -> None:
        self.deadline = anyio.CancelScope(deadline=anyio.current_time() + seconds)
        self.printed: list[str] = []
        self.depth: int = request.host.depth + 1 if isinstance(request, ScriptRequest) else 0
        self.workflows_running = 0
        self.workflow_ended = anyio.Event()
        self._outer = request
        self._request = ScriptRequest(request, self)
        self._read_only = read_only
        self._view = request.view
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
            except ToolsiftError as error:
                raise ToolsiftError(error.worded(in_script(self._outer.client.wording))) from error
            finally:
                self._in_flight.discard(scope)
        raise ScriptError("The script has ended.")

    async def load_result(self, result_id: str) -> object:
        client = self._outer.client
        stored = await self._outer.gateway.results.load(
            str(result_id), None if client.is_user else client.results_owner
        )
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
            result = await calls.call(self._request, step.name, step.arguments, read_only=self._read_only)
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
