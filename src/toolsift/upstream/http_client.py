"""How every HTTP client that talks to a server is set up.

One process may serve several windows, so proxies and certificates come from the address's variables, not `os.environ`.
"""

import ssl
import urllib.request
from collections.abc import Mapping
from typing import Any

import httpx2

from toolsift.errors import UpstreamError

_CONNECT_SECONDS = 15
_LIMITS = httpx2.Limits(max_connections=None, max_keepalive_connections=32)


def client_options(environment: Mapping[str, str]) -> dict[str, Any]:
    """For `httpx2.AsyncClient`. It blocks while the certificates load. Each request needs a deadline of its own."""
    return {
        "transport": _Transport(_proxies(environment), _certificates(environment)),
        "timeout": httpx2.Timeout(_CONNECT_SECONDS, read=None, pool=None),
        "trust_env": False,
    }


class _Transport(httpx2.AsyncBaseTransport):
    """Sends each request directly or through a proxy, as its URL calls for."""

    def __init__(self, proxies: dict[str, str], certificates: ssl.SSLContext) -> None:
        self._proxies = proxies
        self._certificates = certificates
        self._transports: dict[str, httpx2.AsyncHTTPTransport] = {}

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        if (proxy := self._proxy_for(request.url)) not in self._transports:
            try:
                address = None if not proxy else proxy if "://" in proxy else f"http://{proxy}"
                self._transports[proxy] = httpx2.AsyncHTTPTransport(self._certificates, limits=_LIMITS, proxy=address)
            except (ValueError, ImportError, httpx2.InvalidURL):
                raise httpx2.ConnectError("its proxy cannot be used; check HTTPS_PROXY and ALL_PROXY") from None
        return await self._transports[proxy].handle_async_request(request)

    async def aclose(self) -> None:
        for transport in self._transports.values():
            await transport.aclose()

    def _proxy_for(self, url: httpx2.URL) -> str:
        # People write "*.example.com", "[::1]" and whole URLs too.
        exempt = [name.strip().rpartition("://")[2] for name in self._proxies.get("no", "").split(",")]
        rule = {"no": "*" if "*" in exempt else ",".join(name.lstrip("*") for name in exempt)}
        spellings = (url.host, url.netloc.decode())
        if any(urllib.request.proxy_bypass_environment(host, rule) for host in spellings):  # type: ignore[attr-defined]
            return ""
        return self._proxies.get(url.scheme) or self._proxies.get("all", "")


def _proxies(environment: Mapping[str, str]) -> dict[str, str]:
    """By scheme. A variable in lower case wins, and with none the system's settings count, as for urllib."""
    names = sorted(name for name in environment if name.lower().endswith("_proxy"))
    named = {name.lower().removesuffix("_proxy"): environment[name] for name in names}
    system = getattr(urllib.request, "getproxies_macosx_sysconf", getattr(urllib.request, "getproxies_registry", dict))
    return {scheme: value for scheme, value in named.items() if value} or system()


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
