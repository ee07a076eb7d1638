"""Send a request to a server, a second time only where that is safe, and say what became of it if it fails."""

from collections.abc import Callable

from toolsift.catalog.tool import Json, Tool
from toolsift.errors import LoginRequiredError, NoAnswerError, UpstreamError
from toolsift.gateway.gateway import Gateway
from toolsift.upstream.caller import Caller


async def send(
    gateway: Gateway,
    caller: Caller,
    server: str,
    method: str,
    params: Json,
    *,
    tool: Tool | None = None,
    check: Callable[[], None] = lambda: None,
) -> Json:
    """`check` runs just before each sending, with the server up and its catalog read."""
    only_reads = tool is None or tool.read_only
    tries_left = 2
    while True:
        tries_left -= 1
        known = gateway.server(server)
        session = (known.entry.settings.shared and known.upstream.session) or await known.start(caller.owner)
        check()
        try:
            return await session.request(method, params, caller, tool.own_input_schema if tool else None)
        except LoginRequiredError as error:
            raise UpstreamError(f"The server {server} gave no answer: {error}.") from error
        except NoAnswerError as error:
            if tries_left and error.passing and (only_reads or not error.may_have_run):
                continue
            outcome = "may have run, so check before repeating it" if error.may_have_run else "did not run"
            advice = "" if only_reads else f" The call {outcome}."
            last_words = session.connection.link.last_words()
            raise UpstreamError(f"The server {server} gave no answer: {error}.{advice}{last_words}") from error
