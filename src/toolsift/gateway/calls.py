"""The one call path. Every call to a server's tool, from whichever face, runs through `call` from top to bottom."""

from dataclasses import astuple
from weakref import WeakKeyDictionary

from toolsift import limits
from toolsift.catalog.arguments import Repaired, repair
from toolsift.catalog.results import needs_input, size_of, well_formed, with_note
from toolsift.catalog.tool import Json, Tool
from toolsift.catalog.validation import Checker
from toolsift.errors import RequestError, RpcError, UpstreamError
from toolsift.gateway.confirming import confirm
from toolsift.gateway.gateway import Gateway
from toolsift.gateway.recorder import Record
from toolsift.gateway.rendering import detailed
from toolsift.gateway.resolve import lookup, resolve
from toolsift.gateway.script_host import InnerCaller
from toolsift.gateway.scripts import run_script
from toolsift.gateway.sending import send
from toolsift.gateway.view import View
from toolsift.gateway.workflows import declaration_of
from toolsift.masking import masked, masked_json
from toolsift.results.document import is_media
from toolsift.sandbox.host import Script
from toolsift.text import clip, compact_json, some
from toolsift.upstream.caller import Caller

_INVALID_PARAMS = -32602
_FOR_THE_CLIENT = (-32021, -32042)
"""Errors that ask the client for a capability, or to open a URL. A model could do nothing with them."""
_checkers: WeakKeyDictionary[Tool, Checker] = WeakKeyDictionary()


async def call(gateway: Gateway, caller: Caller, name: str, arguments: Json, *, read_only: bool = False) -> Json:
    """The server's result, its own errors included. Raises if the call was refused or got no result."""
    with gateway.recorder.recording(caller, "call", Record(tool=name, arguments=arguments)) as record:
        tool = await resolve(gateway, caller, name)
        record.server, record.tool = tool.server, tool.id
        _check_rules(caller, tool, read_only)

        # Starting a server reads its catalog again, and the live definition is the one that counts.
        spelling = gateway.view(caller.profile).names.unambiguous(tool)
        if not (server := gateway.server(tool.server)).entry.workflows:
            await server.start(caller.owner)
        view = gateway.view(caller.profile)
        tool = lookup(view, spelling)
        _check_rules(caller, tool, read_only)

        repaired = _repair_and_validate(view, caller, tool, arguments)
        if tool.needs_confirmation:
            await confirm(caller, tool, repaired.arguments)

        result = await _send(gateway, caller, tool, spelling, repaired.arguments)
        if needs_input(result):
            record.outcome = ""
            return result
        result = _shape(gateway, tool, result, repaired)
        record.outcome, record.size = "error" if result.get("isError") else "ok", size_of(result)
        budget = 0 if caller.whole_results else view.config.settings.results.max_tokens
        return await gateway.shelf.fit(result, gateway.owner_of(caller), budget)


async def execute(gateway: Gateway, caller: Caller, language: str, script: Script) -> Json:
    """Run a script, each of whose calls comes back through `call`."""
    record = Record(tool="execute_code", arguments={"code": script.code, "language": language})
    with gateway.recorder.recording(caller, "call", record):
        result = await run_script(gateway, caller, call, language, script)
        record.outcome, record.size = "error" if result.get("isError") else "ok", size_of(result)
        return result


def _check_rules(caller: Caller, tool: Tool, read_only: bool) -> None:
    if read_only and not tool.read_only:
        advice = "The workflow is read-only." if isinstance(caller, InnerCaller) else "Call it with call_tool."
        raise RequestError(f"{tool.id} is not marked read-only, so nothing was run. {advice}")


def _repair_and_validate(view: View, caller: Caller, tool: Tool, arguments: Json) -> Repaired:
    if tool not in _checkers:
        _checkers[tool] = Checker(tool.input_schema)
    given = {key: value for key, value in arguments.items() if key not in tool.fixed_arguments}
    repaired = repair(given, _checkers[tool], lambda name: tool in view.names.matches(name))
    repaired.arguments = {**repaired.arguments, **tool.fixed_arguments}
    if repaired.problems:
        # Some clients let a model send only {} for an object whose properties are not declared.
        advice = '\nIf "arguments" arrives empty, send the same JSON as a string in "arguments_json".'
        hint = "" if arguments or isinstance(caller, InnerCaller) else advice
        problems = "; ".join(repaired.problems)
        raise RequestError(f"Invalid arguments, so nothing was run: {problems}.\n{detailed(tool)}{hint}")
    return repaired


async def _send(gateway: Gateway, caller: Caller, tool: Tool, spelling: str, arguments: Json) -> Json:
    def still_the_same() -> None:
        """The server may have restarted, or the rules changed, since the checks were made."""
        if (live := lookup(gateway.view(caller.profile), spelling)) is not tool and astuple(live) != astuple(tool):
            raise UpstreamError(f"{tool.id} changed as it was being called. Try again.\n{detailed(live)}")

    entry = gateway.server(tool.server).entry
    if entry.workflows:
        still_the_same()
        file = next(file for file in entry.workflows if file.name == tool.name)
        seconds = min(entry.settings.timeout, limits.LONGEST_SCRIPT_SECONDS)
        script = Script(file.code, seconds, declaration_of(file).name, arguments)
        return await run_script(gateway, caller, call, file.language, script, read_only=tool.read_only)

    params = {"name": tool.name, "arguments": arguments}
    try:
        return await send(gateway, caller, tool.server, "tools/call", params, tool=tool, check=still_the_same)
    except RpcError as error:
        if error.code in _FOR_THE_CLIENT or caller.rounds:
            raise
        signature = f"\n{detailed(tool)}" if error.code == _INVALID_PARAMS else ""
        details = f" {compact_json(masked_json(error.data))}" if error.data else ""
        words = clip(masked(error.message) + details, 4_000)
        raise UpstreamError(f"The server {tool.server} answered with error {error.code}: {words}{signature}") from error


def _shape(gateway: Gateway, tool: Tool, result: Json, repaired: Repaired) -> Json:
    result = well_formed(result)
    if result.get("isError"):  # "invalid key: ..." is a common way to fail
        content = [block if is_media(block) else masked_json(block) for block in result.pop("content")]
        result = {"content": content, **masked_json(result)}
    gateway.hub.remember_links(tool.server, result["content"])
    if repaired.dropped:
        return with_note(result, f"Left out blank optional arguments that the tool rejects: {some(repaired.dropped)}.")
    return result
