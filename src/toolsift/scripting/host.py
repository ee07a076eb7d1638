"""What a running script reaches the gateway through. Its calls take the one call path, within the script's limits."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass

import anyio

from toolsift import limits
from toolsift.catalog.identifiers import server_identifiers
from toolsift.catalog.results import NOTE_PREFIX, apart_from_notes, size_of, text_of
from toolsift.catalog.tool import Json
from toolsift.errors import RequestError, ScriptError, ToolsiftError, UpstreamError
from toolsift.fairness import in_thread
from toolsift.gateway import calls
from toolsift.gateway.client import Request
from toolsift.masking import masked
from toolsift.results.document import unwrapped, value_for_script
from toolsift.results.shape import shape
from toolsift.sandbox.host import LimitError
from toolsift.tasks import Signal
from toolsift.text import clip, compact_json, count, did_you_mean, quoted
from toolsift.view.rendering import brief
from toolsift.wording import in_script

_NOTES = 5
_REPORTED_CALLS = 15
_QUICK_CHARS = 100_000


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
    arguments: str
    outcome: str = "was cancelled, and may have run"
    gave: str = ""


class ScriptHost:
    """The gateway's side of one run of a script: its deadline, its calls and what it has printed."""

    def __init__(self, request: Request, seconds: float, *, read_only: bool) -> None:
        self.deadline = anyio.CancelScope(deadline=anyio.current_time() + seconds)
        self.printed: list[str] = []
        self.notes: list[str] = []
        self.depth: int = request.host.depth + 1 if isinstance(request, ScriptRequest) else 0
        self.workflows_running = 0
        self.workflow_ended = Signal()
        self._outer = request
        self._request = ScriptRequest(request, self)
        self._read_only = read_only
        self._view = request.view
        self._steps: list[_Step] = []
        self._loaded: dict[str, str] = {}
        self._outlined: set[str] = set()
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
        for name, identifier in server_identifiers(self._view.servers).items():
            if identifier == server and not self._view.servers[name].listed:
                return masked(str(self._outer.workspace.server(name).why_not_listed()))
        hint = (
            did_you_mean(function, self.servers.get(server, {}))
            or f" Find it with {self._outer.client.wording['search_tools']}."
        )
        held = self._view.held_note(self._view.servers.values())
        return f"{server} has no tool {quoted(function)}.{hint} {held}".strip()

    async def call(self, name: str, arguments: Json) -> object:
        self._calls += 1
        if self._calls > limits.SCRIPT_CALLS:
            raise LimitError(f"A script may make {limits.SCRIPT_CALLS:,} calls, which is the limit. Split the work.")
        with anyio.CancelScope() as scope:
            self._in_flight.add(scope)
            try:
                async with self._slots:
                    if not self._ended:
                        return await self._run(name, arguments)
            except ToolsiftError as error:
                raise ToolsiftError(error.worded(in_script(self._outer.client.wording))) from error
            finally:
                self._in_flight.discard(scope)
        raise ScriptError("The script has ended.")

    async def load_result(self, result_id: str) -> object:
        client = self._outer.client
        stored = await self._outer.gateway.results.load(str(result_id), client.may_read)
        value = await in_thread(value_for_script, stored)
        if result_id not in self._loaded and len(self._loaded) < _REPORTED_CALLS:
            self._loaded[result_id] = await in_thread(_outline, value)
        return value

    def note(self, text: str) -> None:
        self.notes.append(text)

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
            self.workflow_ended.notify()

    def report(self) -> str:
        """What a failed script had done and got, so that the model neither repeats a call nor guesses at its answer."""
        loaded = [f"load_result({quoted(name)}) gave {outline}" for name, outline in self._loaded.items()]
        if not self._steps:
            return "\n".join([*loaded, "No tool was called."])
        if len(self._steps) <= _REPORTED_CALLS:
            lines, shown = [], set()
            for step in self._steps:
                gave = " -> likewise" if step.gave and (step.name, step.gave) in shown else step.gave
                lines.append(f"{step.name} {step.arguments}: {step.outcome}{gave}")
                shown.add((step.name, step.gave))
        else:
            totals = Counter((step.name, step.outcome) for step in self._steps)
            given = {(step.name, step.outcome): step.gave for step in self._steps if step.gave}
            lines = [f"{key[0]}, {count(times, 'call')}: {key[1]}{given.get(key, '')}" for key, times in totals.items()]
            lines.append(f"the last was {self._steps[-1].name} {self._steps[-1].arguments}")
        return "\n".join([*loaded, "Calls that had already been made:", *(f"- {line}" for line in lines)])

    async def _run(self, name: str, arguments: Json) -> object:
        self._steps.append(step := _Step(name, _summary(arguments)))
        try:
            result = await calls.call(self._request, name, arguments, read_only=self._read_only)
        except RequestError:
            self._steps[:] = [other for other in self._steps if other is not step]  # It was refused, so it never ran.
            raise
        except UpstreamError:
            step.outcome = "failed, and may have run"
            raise
        notes = [note.removeprefix(NOTE_PREFIX) for note in apart_from_notes(result)[1]]
        step.outcome = "reported an error" if result.get("isError") else "done"
        if result.get("isError"):
            signature = "".join(f"\n{brief(tool)}" for tool in self._view.names.matches(step.name)[:1] if not notes)
            raise UpstreamError(f"{step.name} failed: {clip(text_of(result), 4_000)}{signature}")
        self.notes += [note for note in notes if note not in self.notes][: max(_NOTES - len(self.notes), 0)]
        is_large = size_of(result) > _QUICK_CHARS
        value = await in_thread(value_for_script, result) if is_large else value_for_script(result)
        if len(self._steps) <= _REPORTED_CALLS or name not in self._outlined:
            self._outlined.add(name)
            step.gave = f" -> {await in_thread(_outline, value) if is_large else _outline(value)}"
        await self.progress(f"{name} done")
        return value


def _summary(arguments: Json) -> str:
    """Keeping the arguments themselves would keep all that the script ever sent."""
    short = {key: value[:1_000] if isinstance(value, str | list) else value for key, value in arguments.items()}
    return clip(masked(compact_json(short)), 120)


def _outline(value: object) -> str:
    """Its shape and, if it is only text, how that begins."""
    text = unwrapped(value)
    beginning = f" {quoted(masked(text[:1_000]), 100)}" if isinstance(text, str) else ""
    return shape(value, 300) + beginning
