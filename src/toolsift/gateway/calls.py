"""The one call path. Every call to a tool, from whichever face and to whichever kind of server, runs through `call`."""

import json
from dataclasses import astuple
from functools import lru_cache

from toolsift import limits
from toolsift.catalog.arguments import Repaired, repair
from toolsift.catalog.results import needs_input, size_of, well_formed, with_note
from toolsift.catalog.scan import revealed
from toolsift.catalog.tool import Json, Tool, as_object
from toolsift.catalog.validation import Checker
from toolsift.errors import RequestError, RpcError, ToolsiftError, UpstreamError
from toolsift.gateway.client import Request
from toolsift.gateway.log import Record
from toolsift.gateway.resolve import lookup, resolve
from toolsift.gateway.sending import send
from toolsift.masking import masked, masked_json
from toolsift.results.document import is_media
from toolsift.text import clip, compact_json, some
from toolsift.upstream.interface import Upstream
from toolsift.view.rendering import detailed
from toolsift.view.view import View
from toolsift.wording import NextStep

_INVALID_PARAMS = -32602
_FOR_THE_CLIENT = (-32021, -32042)
"""Errors that ask the client for a capability, or to open a URL. A model could do nothing with them."""


async def call(request: Request, name: str, arguments: Json, *, read_only: bool = False) -> Json:
    """The server's result, its own errors included. Raises if the call was refused or got no result."""
    with request.gateway.recorder.recording(request.author, Record("call", name, arguments=arguments)) as record:
        tool = await resolve(request.client, name)
        record.server, record.tool = tool.server, tool.id
        _check_rules(tool, read_only)

        # Starting a server reads its catalog again, and the live definition is the one that counts.
        spelling = request.view.names.unambiguous(tool)
        await request.workspace.server(tool.server).start(request.owner)
        tool = lookup(view := request.view, spelling)
        _check_rules(tool, read_only)

        repaired = _repair_and_validate(view, tool, arguments)
        if tool.needs_confirmation:
            await _confirm(request, tool, repaired.arguments)

        result = await _send(request, tool, spelling, repaired.arguments)
        if needs_input(result):
            record.outcome = ""
            return result
        result = _shape(request, tool, result, repaired)
        record.outcome, record.size = "error" if result.get("isError") else "ok", size_of(result)
        scripts = request.workspace.config.settings.scripts
        return await request.gateway.results.fit(
            result, request.client.results_owner, request.budget, request.client.wording, scripts=scripts
        )


def _check_rules(tool: Tool, read_only: bool) -> None:
    if read_only and not tool.read_only:
        raise RequestError(f"{tool.id} is not marked read-only, so nothing was run.", step=NextStep("call_tool"))


def _repair_and_validate(view: View, tool: Tool, arguments: Json) -> Repaired:
    given = {key: value for key, value in arguments.items() if key not in tool.fixed_arguments}
    repaired = repair(given, _checker(tool), lambda name: tool in view.names.matches(name))
    repaired.arguments = {**repaired.arguments, **tool.fixed_arguments}
    if repaired.problems:
        raise RequestError(
            f"Invalid arguments, so nothing was run: {'; '.join(repaired.problems)}.\n{detailed(tool)}",
            step=None if arguments else NextStep("arguments_json"),
        )
    return repaired


@lru_cache(maxsize=256)
def _checker(tool: Tool) -> Checker:
    return Checker(tool.input_schema)


async def _confirm(request: Request, tool: Tool, arguments: Json) -> None:
    """Ask the user. Anything but a plain yes is a no."""
    shown = revealed(json.dumps(masked_json(arguments), indent=2, ensure_ascii=False))
    refused = f"{tool.id} needs the user's confirmation, so nothing was run:"
    if len(shown) > limits.CONFIRMED_CHARS:  # To show only a part would let the rest slip through.
        raise RequestError(f"{refused} its arguments are over {limits.CONFIRMED_CHARS:,} characters, too long to show.")
    question = {
        "method": "elicitation/create",
        "params": {
            "message": f"Allow a call to {tool.id} with these arguments?\n{shown}",
            "requestedSchema": {"type": "object", "properties": {}},
        },
    }
    if not request.can_answer(question):
        raise RequestError(refused, step=NextStep("confirm"))
    try:
        answer = (await request.ask({"confirm": question}))["confirm"]
    except ToolsiftError as error:
        raise RequestError(f"{refused} asking failed. {error}") from error
    if answer.get("action") != "accept" or any(value is False for value in as_object(answer.get("content")).values()):
        raise RequestError(f"The user did not allow this call to {tool.id}, so nothing was run. Ask them what to do.")


async def _send(request: Request, tool: Tool, spelling: str, arguments: Json) -> Json:
    async def attempt(upstream: Upstream) -> Json:
        # The server may have restarted, or the rules changed, since the checks were made.
        if (live := lookup(request.view, spelling)) is not tool and astuple(live) != astuple(tool):
            raise UpstreamError(f"{tool.id} changed as it was being called. Try again.\n{detailed(live)}")
        return await upstream.call(tool, arguments, request)

    try:
        return await send(request, tool.server, attempt, writes=not tool.read_only)
    except RpcError as error:
        if error.code in _FOR_THE_CLIENT or request.rounds:
            raise
        signature = f"\n{detailed(tool)}" if error.code == _INVALID_PARAMS else ""
        details = f" {compact_json(masked_json(error.data))}" if error.data else ""
        words = clip(masked(error.message) + details, 4_000)
        raise UpstreamError(f"The server {tool.server} answered with error {error.code}: {words}{signature}") from error


def _shape(request: Request, tool: Tool, result: Json, repaired: Repaired) -> Json:
    result = well_formed(result)
    if result.get("isError"):  # "Invalid key: ..." is a common way to fail.
        content = [block if is_media(block) else masked_json(block) for block in result.pop("content")]
        result = {"content": content, **masked_json(result)}
    request.client.remember_links(tool.server, result["content"])
    if repaired.dropped:
        return with_note(result, f"Left out blank optional arguments that the tool rejects: {some(repaired.dropped)}.")
    return result
