"""The one call path. Every call to a server's tool, from whichever face, runs through `call` from top to bottom."""

from weakref import WeakKeyDictionary

from toolsift.catalog.arguments import Repaired, repair
from toolsift.catalog.results import well_formed, with_note
from toolsift.catalog.tool import Json, Tool
from toolsift.catalog.validation import Checker
from toolsift.errors import NoAnswerError, RequestError, RpcError, UpstreamError
from toolsift.gateway.gateway import Gateway
from toolsift.gateway.rendering import detailed
from toolsift.gateway.resolve import lookup, resolve
from toolsift.gateway.view import View
from toolsift.text import clip, some
from toolsift.upstream.upstream import Upstream

_INVALID_PARAMS = -32602
_checkers: WeakKeyDictionary[Tool, Checker] = WeakKeyDictionary()


async def call(gateway: Gateway, name: str, arguments: Json, *, read_only: bool = False) -> Json:
    """The server's result, its own errors included. Raises if the call was refused or got no result."""
    tool = await resolve(gateway, name)
    _check_rules(tool, read_only)

    # Starting a server reads its catalog again, and the live definition is the one that counts.
    upstream, spelling = gateway.servers[tool.server].upstream, gateway.view().names.unambiguous(tool)
    await upstream.start()
    view = gateway.view()
    tool = lookup(view, spelling)
    _check_rules(tool, read_only)

    repaired = _repair_and_validate(view, tool, arguments)
    result = await _send(upstream, tool, repaired.arguments)
    return _shape(result, repaired)


def _check_rules(tool: Tool, read_only: bool) -> None:
    if read_only and not tool.read_only:
        raise RequestError(f"{tool.id} is not marked read-only, so nothing was run. Call it with call_tool.")


def _repair_and_validate(view: View, tool: Tool, arguments: Json) -> Repaired:
    if tool not in _checkers:
        _checkers[tool] = Checker(tool.input_schema)
    repaired = repair(arguments, _checkers[tool], lambda name: tool in view.names.matches(name))
    if repaired.problems:
        # Some clients let a model send only {} for an object whose properties are not declared.
        hint = (
            "" if arguments else '\nIf "arguments" arrives empty, send the same JSON as a string in "arguments_json".'
        )
        problems = "; ".join(repaired.problems)
        raise RequestError(f"Invalid arguments, so nothing was run: {problems}.\n{detailed(tool)}{hint}")
    return repaired


async def _send(upstream: Upstream, tool: Tool, arguments: Json) -> Json:
    try:
        return await upstream.call(tool, arguments)
    except RpcError as error:
        signature = f"\n{detailed(tool)}" if error.code == _INVALID_PARAMS else ""
        raise UpstreamError(
            f"The server {tool.server} answered with error {error.code}: {clip(error.message, 4_000)}{signature}"
        ) from error
    except NoAnswerError as error:
        outcome = "may have run, so check before repeating it" if error.may_have_run else "did not run"
        advice = "" if tool.read_only else f" The call {outcome}."
        raise UpstreamError(
            f"The server {tool.server} gave no answer: {error}.{advice}{upstream.last_words()}"
        ) from error


def _shape(result: Json, repaired: Repaired) -> Json:
    result = well_formed(result)
    if repaired.dropped:
        return with_note(result, f"Left out blank optional arguments that the tool rejects: {some(repaired.dropped)}.")
    return result
