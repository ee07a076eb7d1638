"""Read a spec, and the files that it refers to, from the web or the disk."""

from collections.abc import Mapping
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

import anyio
import httpx2

from toolsift import limits
from toolsift.config.address import ApiAddress
from toolsift.errors import UpstreamError
from toolsift.openapi.api import SpecError
from toolsift.openapi.conversion import Converted, convert
from toolsift.openapi.references import bundle
from toolsift.openapi.request import USER_AGENT
from toolsift.openapi.urls import origin_of
from toolsift.upstream.openapi.exchange import MOST_REDIRECTS, Answer, exchange

_HEADERS = {"User-Agent": USER_AGENT, "Accept": "application/json, application/yaml, */*;q=0.5"}
_REFUSALS = (401, 403)


async def read_spec(address: ApiAddress, client: httpx2.AsyncClient, api_origin: str) -> Converted:
    """`api_origin` is where the user's headers are meant to go, if that is known yet. Parsing runs in a thread."""
    fetcher = _Fetcher(address, client, api_origin)

    def read(location: str) -> bytes:
        anyio.from_thread.check_cancelled()
        if location.startswith("file:"):
            return _read_file(_path_of(location), _path_of(address.spec))
        return anyio.from_thread.run(fetcher.fetch, location)

    try:
        return await anyio.to_thread.run_sync(lambda: convert(bundle(address.spec, read), address.headers))
    except SpecError as error:
        raise UpstreamError(str(error)) from None


class _Fetcher:
    """A spec is often kept on another host than its API, which must not get the API's headers."""

    def __init__(self, address: ApiAddress, client: httpx2.AsyncClient, api_origin: str) -> None:
        self._address = address
        self._client = client
        self._origin = origin_of(address.spec)
        self._headers: Mapping[str, str] = address.headers if api_origin == self._origin else {}
        self._may_offer_headers = not api_origin
        self._is_first = True

    async def fetch(self, url: str) -> bytes:
        response, data = await self._follow(url)
        if response.status_code in _REFUSALS and self._may_offer_headers and self._address.headers:
            self._headers, self._may_offer_headers = self._address.headers, False
            response, data = await self._follow(url)
        self._is_first = False
        if response.is_success:
            return data
        status = f"{self._origin} answered HTTP {response.status_code}"
        if response.is_server_error or response.status_code == 429:  # Tools must not go missing over a passing fault.
            raise UpstreamError(status)
        advice = 'Check its "headers", or save the spec as a file' if response.status_code in _REFUSALS else ""
        raise SpecError(f"{status}. {advice or 'Check the address'}")

    async def _follow(self, url: str) -> Answer:
        for _ in range(MOST_REDIRECTS):
            headers = httpx2.Headers(_HEADERS)
            headers.update(self._headers if origin_of(url) == self._origin else {})
            try:
                request = httpx2.Request("GET", url, headers=headers)
            except httpx2.InvalidURL:
                raise SpecError("its address is not valid") from None
            answer = await exchange(self._client, request, limits.SPEC_BYTES)
            url = answer.redirect
            if not url or not (self._is_first or origin_of(url) == self._origin):
                break
        return answer


def _path_of(location: str) -> Path:
    parts = urlsplit(location)
    return Path(url2pathname(f"//{parts.netloc}{parts.path}" if parts.netloc else parts.path))


def _read_file(path: Path, spec: Path) -> bytes:
    try:
        real = path.resolve()
        if not (real.is_relative_to(spec.parent.resolve()) or real.is_relative_to(spec.resolve().parent)):
            raise SpecError("it is a link that leads out of the spec's folder")
        if not real.is_file():
            raise SpecError(f"there is no file {path}")
        with real.open("rb") as file:
            return file.read(limits.SPEC_BYTES + 1)
    except (OSError, ValueError, RuntimeError) as error:
        raise SpecError(str(error)) from None
