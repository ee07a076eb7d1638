"""Run a script or a workflow, and turn what became of it into a tool result."""

import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, nullcontext
from functools import reduce

from toolsift import limits
from toolsift.catalog.results import error_result, size_of, text_block, text_of, with_note
from toolsift.catalog.tool import Json, as_object
from toolsift.errors import RequestError, ScriptError
from toolsift.fairness import in_thread
from toolsift.gateway.client import Request
from toolsift.gateway.log import Record
from toolsift.masking import masked
from toolsift.sandbox.host import Script
from toolsift.scripting.host import ScriptHost, ScriptRequest
from toolsift.text import clip, compact_json

_ERROR_CHARS = 6_000
_PRINTS_IN_ERROR_CHARS = 2_000
_NESTED_WORKFLOWS = 4
_LATE = "The script ran past its time limit"
_DEFINITION = re.compile(r"^(?:async |local )?(?:def|function) ", re.MULTILINE)
_NOT_CALLED = " Defining a function does not run it. A file in workflows/ is called as the tool workflows.NAME."
_HOW_TO_RETURN = {"python": "an expression or `return value`", "lua": "`return value`"}


async def execute(request: Request, language: str, script: Script) -> Json:
    """Run a client's own script, and log it as one call."""
    record = Record("call", "execute_code", arguments={"code": script.code, "language": language})
    with request.gateway.recorder.recording(request.author, record):
        result = await run_script(request, language, script)
        record.size = size_of(result)
        if result.get("isError"):
            record.erred(result, "The script timed out." if text_of(result).startswith(_LATE) else "The script failed.")
        return result


async def run_script(request: Request, language: str, script: Script, *, read_only: bool = False) -> Json:
    """A failure of the script is an error result. It raises only if the script is refused before it starts."""
    _check(request, script)
    async with _script_slot(request):
        engine = await request.gateway.engine(language)
        await request.client.wait_for_catalogs()
        host = ScriptHost(request, script.seconds, read_only=read_only)
        longer = "raise mcpServers.workflows.timeout in the config" if script.function else "pass a longer timeout"
        problem = f"{_LATE} of {script.seconds:g} s. Do less, or {longer}."
        try:
            with host.deadline:
                value, problem = await engine.run(script, host), ""
        except ScriptError as error:
            problem = str(error)
        finally:
            host.end()

    printed = "".join(host.printed).removesuffix("\n")
    if problem:
        tail = printed[-_PRINTS_IN_ERROR_CHARS:]
        parts = [clip(masked(problem), _ERROR_CHARS), host.report(), *host.notes, tail and f"Its last prints:\n{tail}"]
        return error_result(masked("\n".join(filter(None, parts))))
    if isinstance(request, ScriptRequest):  # A script that called a workflow wants its value, not its words.
        return {"content": [], "structuredContent": {"result": value}}  # It is wrapped, so that null is a value too.
    result = reduce(with_note, host.notes, await _result(request, value, printed))
    if value is None and not printed and not script.function:
        unused = _NOT_CALLED if _DEFINITION.search(script.code) else ""
        advice = f"To give one, end it with {_HOW_TO_RETURN[language]}.{unused}"
        return with_note(result, f"The script gave no value. {advice}")
    return result


def _check(request: Request, script: Script) -> None:
    if not request.workspace.config.settings.scripts:
        raise RequestError('Scripts are switched off, by "scripts": false in the config.')
    if len(script.code) > limits.SCRIPT_CHARS:
        raise RequestError(f"A script may have {limits.SCRIPT_CHARS:,} characters. Have it fetch its data with tools.")
    if not 0 < script.seconds <= limits.LONGEST_SCRIPT_SECONDS:
        raise RequestError(f"The timeout is in seconds: over 0, and at most {limits.LONGEST_SCRIPT_SECONDS}.")


@asynccontextmanager
async def _script_slot(request: Request) -> AsyncIterator[None]:
    """A script's workflows queue. One of them may always run, or scripts that wait for workflows could deadlock."""
    if isinstance(request, ScriptRequest):
        if request.host.depth >= _NESTED_WORKFLOWS:
            raise RequestError(f"Workflows may nest {_NESTED_WORKFLOWS} deep, which is the limit. Use a loop instead.")
        while request.host.workflows_running and _reached_limit(request):
            await request.host.workflow_ended.wait()
    elif limit := _reached_limit(request):
        raise RequestError(f"{limit} scripts are running, which is the limit. Wait for one to end.")
    request.workspace.scripts_by_owner[request.owner] += 1
    try:
        with request.host.running_workflow() if isinstance(request, ScriptRequest) else nullcontext():
            yield
    finally:
        request.workspace.scripts_by_owner[request.owner] -= 1


def _reached_limit(request: Request) -> int:
    """The limit that has been reached, or 0. A token may have half of the scripts, and never counts for more."""
    running, share = request.workspace.scripts_by_owner, limits.PARALLEL_SCRIPTS // 2
    if request.owner and running[request.owner] >= share:
        return share
    total = sum(min(number, share) if owner else number for owner, number in running.items())
    return limits.PARALLEL_SCRIPTS if total >= limits.PARALLEL_SCRIPTS else 0


async def _result(request: Request, value: object, printed: str) -> Json:
    """Prints and value are fitted one by one, so that a stored value is still JSON to select from."""
    parts = [[text_block(printed)]] if printed else []
    if value is not None or not printed:
        parts.append(await in_thread(_blocks, value) if isinstance(value, list | dict) else _blocks(value))
    budget = -(-request.budget // len(parts))  # It is rounded up, since a budget of 0 would mean no limit.
    owner = request.client.results_owner
    fitted = [
        await request.gateway.results.fit({"content": blocks}, owner, budget, request.client.wording)
        for blocks in parts
    ]
    return {"content": [block for result in fitted for block in result["content"]]}


def _blocks(value: object) -> list[Json]:
    media: list[Json] = []

    def without_media(item: object, depth: int) -> object:
        fields = as_object(item)
        if fields.get("type") in ("image", "audio") and all(
            isinstance(fields.get(k), str) for k in ("data", "mimeType")
        ):
            media.append({key: fields[key] for key in ("type", "data", "mimeType")})
            return f"[{fields['type']} {len(media)}]"
        if depth and isinstance(item, list):
            return [without_media(part, depth - 1) for part in item]
        return {key: without_media(part, depth - 1) for key, part in fields.items()} if depth and fields else item

    rest = without_media(value, 3)
    if media and isinstance(rest, str):
        return media
    return [text_block(rest if isinstance(rest, str) else compact_json(rest)), *media]
