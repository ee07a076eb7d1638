"""Send a request to a server, a second time only where that is safe, and say what became of it if it fails."""

from collections.abc import Awaitable, Callable

from toolsift.catalog.tool import Json
from toolsift.errors import LoginRequiredError, NoAnswerError, UpstreamError
from toolsift.gateway.client import Request
from toolsift.upstream.interface import Upstream


async def send(
    request: Request, server_name: str, attempt: Callable[[Upstream], Awaitable[Json]], *, writes: bool = False
) -> Json:
    """`attempt` runs with the server up and its catalog read."""
    tries_left = 2
    while True:
        tries_left -= 1
        server = request.workspace.server(server_name)
        if not (server.entry.settings.shared and (upstream := server.upstream()).running):
            upstream = await server.start(request.owner)
        try:
            return await attempt(upstream)
        except (LoginRequiredError, NoAnswerError) as error:
            message = f"The server {server_name} gave no answer: {error.message}."
            if isinstance(error, NoAnswerError):
                if tries_left and error.transient and not (writes and error.may_have_run):
                    continue
                outcome = "may have run, so check before repeating it" if error.may_have_run else "did not run"
                message += f" The call {outcome}." if writes else ""
            raise UpstreamError(message, step=error.step, details=error.details) from error
