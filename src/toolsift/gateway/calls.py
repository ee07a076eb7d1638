"""The one call path. Every call to a tool, from whichever face and to whichever kind of server, runs through `call`."""

import json
from collections.abc import Callable
from dataclasses import astuple

from toolsift import limits
from toolsift.catalog.apps import resource_of, shows_apps
from toolsift.catalog.arguments import Repaired
from toolsift.catalog.results import needs_input, size_of, well_formed, with_note, without_media_copies
from toolsift.catalog.scan import revealed
from toolsift.catalog.tool import Json, Tool, as_object
from toolsift.errors import RequestError, RpcError, ToolsiftError, UpstreamError
from toolsift.fairness import by_size
from toolsift.gateway.arguments import for_log, note_on, prepare
from toolsift.gateway.client import Request
from toolsift.gateway.log import Record
from toolsift.gateway.resolve import lookup, lookup_for_app, resolve
from toolsift.gateway.sending import URL_REQUIRED, in_words, send
from toolsift.masking import masked, masked_json
from toolsift.results.document import is_media
from toolsift.upstream.interface import Upstream
from toolsift.view.rendering import detailed
from toolsift.wording import NextStep

_INVALID_PARAMS = -32602
_CAPABILITY_REQUIRED = -32021
_FOR_THE_CLIENT = (_CAPABILITY_REQUIRED, URL_REQUIRED)
"""Errors that ask the client for a capability, or to open a URL. A model could do nothing with them."""
_FORMS: tuple[Json, ...] = ({"allow": {"type": "boolean", "title": "Allow this call", "default": True}}, {})
"""Under full access, Codex accepts a form with no field by itself. The second is for the terminal, which has none."""


async def call(request: Request, name: str, arguments: Json, *, read_only: bool = False, by_app: bool = False) -> Json:
    """The server's result, its own errors included. Raises if the call was refused or got no result.

    `by_app` is for a call that a client passes on from an MCP App, whose result no model reads.
    """
    with request.gateway.recorder.recording(request.author, Record("call", name, arguments=arguments)) as record:
        tool = lookup_for_app(request.view, name) if by_app else await resolve(request.client, name)
        record.server, record.tool = tool.server, tool.id
        _check_rules(tool, read_only)

        # Starting a server reads its catalog again, and the live definition is the one that counts.
        find, spelling = (lookup_for_app, name) if by_app else (lookup, request.view.names.unambiguous(tool))
        upstream = await request.workspace.server(tool.server).start(request.owner)
        tool = find(view := request.view, spelling)
        _check_rules(tool, read_only)

        repaired = await prepare(view, tool, arguments, has_server=upstream.fixed_catalog is None)
        arguments = {**repaired.arguments, **tool.fixed_arguments}
        if tool.needs_confirmation:
            await _confirm(request, tool, arguments)

        try:
            result = await _send(request, tool, lambda: find(request.view, spelling), arguments)
        except RpcError as error:
            error.summary += for_log(repaired)
            if error.code in _FOR_THE_CLIENT or request.rounds:
                raise
            raise _explained(error, tool, repaired) from error
        if needs_input(result):
            record.outcome = ""
            return result
        result = await by_size(result, _shape, request, tool, result, repaired)
        request.client.remember_links(tool.server, result["content"])
        record.size = await by_size(result, size_of, result)
        if result.get("isError"):
            status = upstream.http_status(result)
            what = f"The API answered HTTP {status}." if status else "The tool reported an error."
            record.erred(result, what + for_log(repaired))
        return result if by_app else await _fit(request, tool, result)


def _check_rules(tool: Tool, read_only: bool) -> None:
    if read_only and not tool.read_only:
        raise RequestError(f"{tool.id} is not marked read-only, so nothing was run.", step=NextStep("call_tool"))


async def _confirm(request: Request, tool: Tool, arguments: Json) -> None:
    """Ask the user. Anything but a plain yes is a no."""
    shown = await by_size(arguments, lambda: revealed(json.dumps(masked_json(arguments), indent=2, ensure_ascii=False)))
    refused = f"{tool.id} needs the user's confirmation, so nothing was run:"
    if len(shown) > limits.CONFIRMED_CHARS:  # To show only a part would let the rest slip through.
        raise RequestError(f"{refused} its arguments are over {limits.CONFIRMED_CHARS:,} characters, too long to show.")
    message = f"Allow a call to {tool.id} with these arguments?\n{shown}"
    forms = ({"message": message, "requestedSchema": {"type": "object", "properties": fields}} for fields in _FORMS)
    questions: list[Json] = [{"method": "elicitation/create", "params": form} for form in forms]
    if not (question := next(filter(request.can_answer, questions), None)):
        raise RequestError(refused, step=NextStep("confirm"))
    try:
        answer = (await request.ask({"confirm": question}))["confirm"]
    except ToolsiftError as error:
        raise RequestError(f"{refused} asking failed. {error}") from error
    if answer.get("action") != "accept" or any(value is False for value in as_object(answer.get("content")).values()):
        # An unattended client declines or cancels by itself, in the same words as a person.
        raise RequestError(
            f"The client did not allow this call to {tool.id}, so nothing was run: "
            "the user said no, or could not be asked. Ask them what to do."
        )


async def _send(request: Request, tool: Tool, live_tool: Callable[[], Tool], arguments: Json) -> Json:
    async def attempt(upstream: Upstream) -> Json:
        # The server may have restarted, or the rules changed, since the checks were made.
        if (live := live_tool()) is not tool and astuple(live) != astuple(tool):
            raise UpstreamError(f"{tool.id} changed as it was being called. Try again.\n{detailed(live)}")
        return await upstream.call(tool, arguments, request)

    return await send(request, tool.server, attempt, writes=not tool.read_only)


def _explained(error: RpcError, tool: Tool, repaired: Repaired) -> UpstreamError:
    note = note_on(tool, repaired, failed=True)
    advice = note or (detailed(tool) if error.code == _INVALID_PARAMS else "")
    step = NextStep("arguments_json") if repaired.missing and not repaired.arguments else None
    return UpstreamError(f"{in_words(tool.server, error)}\n{masked(advice)}".rstrip(), step=step, summary=error.summary)


def _shape(request: Request, tool: Tool, result: Json, repaired: Repaired) -> Json:
    result = well_formed(result)
    if result.get("isError"):  # "Invalid key: ..." is a common way to fail.
        result = without_secrets(result)
    note = note_on(tool, repaired, failed=bool(result.get("isError")))
    return with_note(result, masked(note)) if note else result


def without_secrets(result: Json) -> Json:
    """A short secret may stand in an image's base64 by chance, and masking it would break the image."""

    def around_base64(fields: Json) -> Json:
        if isinstance(fields.get("resource"), dict):
            return dict(masked_json(fields | {"resource": None})) | {"resource": around_base64(fields["resource"])}
        return {key: value if key in ("data", "blob") else masked_json(value) for key, value in fields.items()}

    content = [around_base64(block) if is_media(block) else masked_json(block) for block in result["content"]]
    return dict(masked_json(result | {"content": None})) | {"content": content}


async def within_limit(request: Request, result: Json) -> Json:
    client, scripts = request.client, request.workspace.config.settings.scripts
    return await request.gateway.results.fit(
        result, client.results_owner, request.budget, client.wording, scripts=scripts
    )


async def _fit(request: Request, tool: Tool, result: Json) -> Json:
    fitted = await within_limit(request, result)
    fitted = without_media_copies(fitted, request.budget) if request.budget else fitted
    if (
        (page := resource_of(tool))
        and shows_apps(request.capabilities)
        and tool in request.view.tool_list.direct.values()
    ):
        request.client.remember_links(tool.server, [{"type": "resource_link", "uri": page}])
        # The structured content is what the App draws.
        return fitted | {key: result[key] for key in result.keys() & {"structuredContent"}}
    return fitted
