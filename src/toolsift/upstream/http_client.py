"""How every HTTP client that talks to a server is set up.

One process may serve several windows, so proxies and certificates come from the address's variables, not `os.environ`.
"""

import ipaddress
import ssl
import urllib.request
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple

import httpx2

from toolsift.errors import UpstreamError

PROXY = "toolsift_proxy"
"""The extension of a response that names the proxy, if the response could be the proxy's own."""
_CONNECT_SECONDS = 15
_LIMITS = httpx2.Limits(max_connections=None, max_keepalive_connections=32)


def client_options(environment: Mapping[str, str]) -> dict[str, Any]:
    """For `httpx2.AsyncClient`. It blocks while the certificates load. Each request needs a deadline of its own."""
    return {
        "transport": _Transport(_proxies(environment), _certificates(environment)),
        "timeout": httpx2.Timeout(_CONNECT_SECONDS, read=None, pool=None),
        "trust_env": False,
    }


async def read_body(response: httpx2.Response, most_bytes: int) -> bytes:
    """Reads and closes the response. It stops once it has more than `most_bytes`, which the caller has to check."""
    body = bytearray()
    try:
        async for chunk in response.aiter_bytes():
            body += chunk
            if len(body) > most_bytes:
                break
    finally:
        await response.aclose()
    return bytes(body)


class _Setting(NamedTuple):
    source: str
    """The variable's name."""
    value: str


class _Proxy(httpx2.AsyncBaseTransport):
    """Whatever fails before the server is reached is a `ConnectError` that names the proxy."""

    def __init__(self, setting: _Setting, certificates: ssl.SSLContext) -> None:
        scheme, _, rest = setting.value.strip().rpartition("://")
        scheme = {"": "http", "socks": "socks5"}.get(scheme.lower(), scheme)
        try:
            url = httpx2.URL(f"{scheme}://{rest}")
            self._is_socks = url.scheme.startswith("socks")
            url = url.copy_with(port=url.port or 1080) if self._is_socks else url
            self._transport = httpx2.AsyncHTTPTransport(certificates, limits=_LIMITS, proxy=url)
        except (ValueError, httpx2.InvalidURL):
            raise httpx2.ConnectError(f"{setting.source} is not an http, https, socks5 or socks5h URL") from None
        self._name = f"the proxy {url.netloc.decode()} in {setting.source}"

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        from socksio import SOCKSError

        try:
            response = await self._transport.handle_async_request(request)
        except (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.ProxyError, SOCKSError) as error:
            raise httpx2.ConnectError(f"through {self._name}: {str(error) or 'timed out'}") from None
        if request.url.scheme == "http" and not self._is_socks:
            response.extensions = {**response.extensions, PROXY: self._name}
        return response

    async def aclose(self) -> None:
        await self._transport.aclose()


class _Transport(httpx2.AsyncBaseTransport):
    """Sends each request directly or through a proxy, as its URL calls for."""

    def __init__(self, proxies: dict[str, _Setting], certificates: ssl.SSLContext) -> None:
        self._proxies = proxies
        self._certificates = certificates
        self._transports: dict[_Setting | None, httpx2.AsyncBaseTransport] = {}

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        proxy = self._proxies.get(request.url.scheme) or self._proxies.get("all")
        if proxy and _is_exempt(request.url, self._proxies["no"].value if "no" in self._proxies else ""):
            proxy = None
        if proxy not in self._transports:
            self._transports[proxy] = (
                _Proxy(proxy, self._certificates)
                if proxy
                else httpx2.AsyncHTTPTransport(self._certificates, limits=_LIMITS)
            )
        return await self._transports[proxy].handle_async_request(request)

    async def aclose(self) -> None:
        for transport in self._transports.values():
            await transport.aclose()


def _is_exempt(url: httpx2.URL, no_proxy: str) -> bool:
    """Whether the URL skips the proxy.

    This machine's addresses do, since a proxy would take them for its own. "<-loopback>" undoes that, as in Chrome.
    """
    # People write "*.example.com", "[::1]" and whole URLs too.
    names = [name.rpartition("://")[2].rstrip("/") for name in no_proxy.replace(",", " ").split()]
    names += [] if "<-loopback>" in names else ["localhost", "127.0.0.0/8", "::1", "0.0.0.0"]
    for network in names:
        with suppress(ValueError):
            if ipaddress.ip_address(url.host) in ipaddress.ip_network(network.strip("[]"), strict=False):
                return True
    rule = {"no": "*" if "*" in names else ",".join(name.lstrip("*") for name in names)}
    spellings = (url.host, url.netloc.decode())
    return any(urllib.request.proxy_bypass_environment(host, rule) for host in spellings)  # type: ignore[attr-defined]


def _proxies(environment: Mapping[str, str]) -> dict[str, _Setting]:
    """By scheme. A variable in lower case wins, and with none the system's settings count, as for urllib."""
    names = sorted(name for name in environment if name.lower().endswith("_proxy"))
    named = {name.lower().removesuffix("_proxy"): _Setting(name, environment[name]) for name in names}
    system = getattr(urllib.request, "getproxies_macosx_sysconf", getattr(urllib.request, "getproxies_registry", dict))
    return {scheme: setting for scheme, setting in named.items() if setting.value} or {
        scheme: _Setting("the system's settings", value) for scheme, value in system().items()
    }


def _certificates(environment: Mapping[str, str]) -> ssl.SSLContext:
    file, folder = environment.get("SSL_CERT_FILE"), environment.get("SSL_CERT_DIR")
    if not (file or folder):
        return httpx2.create_ssl_context(trust_env=False)
    try:
        return ssl.create_default_context(cafile=file) if file else ssl.create_default_context(capath=folder)
    except OSError as error:
        raise UpstreamError(
            f"the certificates in {file or folder} cannot be read ({error}). Check SSL_CERT_FILE"
        ) from None
