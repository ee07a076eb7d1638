"""Send a request to a server, a second time only where that is safe, and say what became of it if it fails."""

from collections.abc import Awaitable, Callable
from http import HTTPStatus

from toolsift.catalog.tool import Json, as_list, as_object
from toolsift.errors import LoginRequiredError, NoAnswerError, RpcError, UpstreamError
from toolsift.gateway.client import Request
from toolsift.masking import masked, masked_json
from toolsift.text import clip, compact_json
from toolsift.upstream.interface import HttpStatusError, NoRoomError, Upstream

URL_REQUIRED = -32042
"""Only 2025-11-25 has this error, which asks the client to have its user open some pages."""


async def send(
    request: Request, server_name: str, attempt: Callable[[Upstream], Awaitable[Json]], *, writes: bool = False
) -> Json:
    """`attempt` runs with the server up and its catalog read."""
    tries_left = 2
    while True:
        tries_left -= 1
        server = request.workspace.server(server_name)
        if not (server.entry.per_window and server.entry.settings.shared and (upstream := server.upstream()).running):
            upstream = await server.start(request.owner)
        try:
            result = await attempt(upstream)
        except RpcError as error:
            server.note("working")
            if error.code != URL_REQUIRED or request.takes_url_errors:
                raise
            raise UpstreamError(_with_urls(server_name, error), summary=error.summary) from error
        except (LoginRequiredError, NoAnswerError) as error:
            missing, ending = "result" if isinstance(error, HttpStatusError) else "answer", "."
            if isinstance(error, NoAnswerError):
                if tries_left and error.transient and not (writes and error.may_have_run):
                    continue
                outcome = "may have run, so check before repeating it" if error.may_have_run else "did not run"
                ending += f" The call {outcome}." if writes else ""
            opening = f"The server {server_name} gave no {missing}: "
            message, summary = opening + error.message + ending, error.summary and opening + error.summary + ending
            failure = UpstreamError(message, step=error.step, details=error.details, summary=summary)
            if not isinstance(error, NoRoomError):
                keeps_words = request.workspace.config.settings.log.arguments
                server.note("call failed", failure if keeps_words else _without_server_words(failure))
            raise failure from error
        if upstream.http_status(result) == HTTPStatus.UNAUTHORIZED:
            fix = 'Check its "credentials" or "headers".'
            server.note("call failed", UpstreamError(f"The server {server_name} answered HTTP 401. {fix}"))
        else:
            server.note("working")
        return result


def in_words(server: str, error: RpcError) -> str:
    """A server's protocol error as text for a model, since a client would not show it the error itself."""
    details = f" {compact_json(masked_json(error.data))}" if error.data else ""
    return f"The server {server} answered with error {error.code}: {clip(masked(error.message) + details, 4_000)}"


def _with_urls(server: str, error: RpcError) -> str:
    pages = map(as_object, as_list(as_object(error.data).get("elicitations")))
    lines = [f"{clip(str(page.get('message', '')), 500)} {page.get('url', '')}".strip() for page in pages]
    opening = f"The server {server} needs the user to open a page first. Show them this, and call again afterwards."
    return clip("\n".join([opening, clip(error.message, 500), *lines]), 8_000)


def _without_server_words(failure: UpstreamError) -> UpstreamError:
    """They may quote the call, whose arguments are kept only if the user asks for that."""
    more = ' To see what it said, set "log": {"arguments": true}.' if failure.summary or failure.details else ""
    return UpstreamError((failure.summary or failure.message) + more, step=failure.step)
