"""One HTTP request and its whole answer."""

from collections.abc import Mapping
from typing import NamedTuple

import httpx2

from toolsift.errors import NoAnswerError
from toolsift.openapi.urls import absolute, origin_of
from toolsift.text import one_line
from toolsift.upstream.http_client import read_body

MOST_REDIRECTS = 5


class Answer(NamedTuple):
    """A response, with its body already read."""

    response: httpx2.Response
    data: bytes

    @property
    def redirect(self) -> str:
        """Where it leads, if it is one."""
        if not self.response.has_redirect_location:
            return ""
        return absolute(self.response.headers["Location"], str(self.response.request.url))


class SendTrace:
    """Notes whether a request has begun to leave this machine, after which it may have had its effect."""

    began = False

    async def __call__(self, event: str, _: Mapping[str, object]) -> None:
        self.began |= event.endswith("send_request_headers.started")


async def exchange(
    client: httpx2.AsyncClient, request: httpx2.Request, most_bytes: int, trace: SendTrace | None = None
) -> Answer:
    """It follows no redirect and sends no cookie that an earlier answer set."""
    request.extensions |= {"trace": (trace := trace or SendTrace()), "timeout": client.timeout.as_dict()}
    origin = origin_of(str(request.url))
    try:
        response = await client.send(request, stream=True)
        data = await read_body(response, most_bytes)
    except (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.ProxyError) as error:
        reason = f"{origin} cannot be reached ({one_line(str(error), 160) or 'timed out'}). Check that it is running"
        raise NoAnswerError(reason, may_have_run=False) from None
    except (httpx2.HTTPError, httpx2.InvalidURL) as error:
        # The error's own text may quote a header, and so a credential.
        reason = f"the exchange with {origin} failed ({type(error).__name__})"
        raise NoAnswerError(reason, may_have_run=trace.began, transient=request.method in ("GET", "HEAD")) from None
    if len(data) > most_bytes:
        raise NoAnswerError(f"its answer is over the limit of {most_bytes // 2**20} MiB", may_have_run=True)
    return Answer(response, data)
