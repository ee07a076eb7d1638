"""What `add` does for an HTTP API: recognise a spec, try it, and say which credentials it takes."""

from collections.abc import Mapping
from contextlib import suppress
from urllib.parse import urlsplit

import anyio
import httpx2

from toolsift import limits
from toolsift.catalog.tool import Json
from toolsift.config.address import ApiAddress, Variables, resolve
from toolsift.config.settings import ServerSettings
from toolsift.errors import ConfigError, ToolsiftError, UpstreamError
from toolsift.openapi import credentials
from toolsift.openapi.api import Api, SpecError, essence
from toolsift.openapi.conversion import Converted
from toolsift.openapi.document import parse
from toolsift.openapi.references import is_spec
from toolsift.openapi.request import USER_AGENT
from toolsift.openapi.urls import base_of, origin_of
from toolsift.text import compact_json, quoted
from toolsift.upstream.http_client import client_options, read_body
from toolsift.upstream.openapi.destinations import token_url
from toolsift.upstream.openapi.reading import read_spec

_PROBE_SECONDS, _READ_SECONDS = 5, 120


def serves_a_spec(url: str, headers: Mapping[str, str], variables: Variables) -> bool:
    with suppress(ToolsiftError, SpecError, httpx2.HTTPError, httpx2.InvalidURL):
        address = _address({"openapi": url, "headers": headers}, variables)
        return not urlsplit(address.spec).path.rstrip("/").endswith(("/mcp", "/sse")) and anyio.run(_probe, address)
    return False


def try_out(entry: Json, variables: Variables) -> tuple[ApiAddress, Converted] | None:
    """Refuse a spec that cannot be used. None if the entry has a variable that only a client may be able to fill in."""

    async def read() -> Converted:
        async with httpx2.AsyncClient(**client_options(address.environment)) as client:
            with anyio.fail_after(_READ_SECONDS):
                return await read_spec(address, client, origin_of(address.base_url))

    try:
        address = _address(entry, variables)
    except ConfigError:
        return None
    try:
        return address, anyio.run(read)
    except (UpstreamError, TimeoutError) as error:
        raise ConfigError(f"Nothing was added, since the spec cannot be used: {str(error) or 'timed out'}.") from None


def advice(name: str, address: ApiAddress, api: Api) -> list[str]:
    base = base_of(api, None, address.spec, address.base_url)
    lines = [f"Requests go to {origin_of(base)}{urlsplit(base).path}."] if base else []
    if not api.schemes:
        if not address.headers:
            lines.append('The spec asks for no credential. If the API needs one, put it in "headers".')
        return lines
    lines.append("The spec takes these credentials:" if len(api.schemes) > 1 else "The spec takes this credential:")
    for label, scheme in api.schemes.items():
        issuer = origin_of(token_url(address, api, scheme))
        exchanged = f" The id and secret go to {issuer}." if issuer else ""
        lines.append(f"  {quoted(label)}: {credentials.wanted(scheme)}.{exchanged} {scheme.description}".rstrip())
    usable = [label for label, scheme in api.schemes.items() if scheme.kind != "unsupported"]
    if usable and not address.headers:
        # Queries end up in logs, and a token is safer to hand out than a password.
        best = min(usable, key=lambda label: api.schemes[label].kind in ("query", "basic"))
        secret = "".join(char if char.isascii() and char.isalnum() else "_" for char in f"API_{name}").upper()
        example = compact_json({best: f"${{secret:{secret}}}"})
        lines.append(f'Store one with `toolsift secret set {secret}`, and add to the entry: "credentials": {example}')
    return lines


async def _probe(address: ApiAddress) -> bool:
    """An MCP server answers a GET with an error or a stream, which is not waited for."""
    follows = not address.headers  # httpx would carry most headers along to another host.
    async with httpx2.AsyncClient(**client_options(address.environment), headers={"User-Agent": USER_AGENT}) as client:
        with anyio.move_on_after(_PROBE_SECONDS) as scope:
            async with client.stream(
                "GET", address.spec, headers=address.headers, follow_redirects=follows
            ) as response:
                kind = essence(response.headers.get("Content-Type", ""))
                if not response.is_success or kind.endswith("event-stream"):
                    return False
                scope.deadline += _READ_SECONDS
                data = await read_body(response, limits.SPEC_BYTES)
                return len(data) <= limits.SPEC_BYTES and is_spec(parse(data))
    return False


def _address(entry: Json, variables: Variables) -> ApiAddress:
    address = resolve(ServerSettings.model_validate(entry), variables)
    assert isinstance(address, ApiAddress)
    return address
