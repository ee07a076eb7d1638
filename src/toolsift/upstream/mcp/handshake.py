"""Find out which era a server speaks, and open the conversation in it.

A server from before 2026-07-28 may meet the `server/discover` probe with an error, with silence or by exiting. Silence
looks just like a slow start, so rather than give up on the probe we send `initialize` after it and see which one works.
"""

from contextlib import suppress

import anyio
from mcp_types import METHOD_NOT_FOUND, UNSUPPORTED_PROTOCOL_VERSION
from mcp_types.version import HANDSHAKE_PROTOCOL_VERSIONS, LATEST_HANDSHAKE_VERSION, MODERN_PROTOCOL_VERSIONS

from toolsift.catalog.tool import Json, as_list, as_object
from toolsift.errors import RpcError, UpstreamError
from toolsift.upstream.interface import HttpStatusError
from toolsift.upstream.mcp.connection import CLIENT_INFO, Connection
from toolsift.upstream.mcp.offers import plainer_offers

_PROBE_ALONE_SECONDS = 1.5


async def handshake(connection: Connection, *, probe: bool) -> None:
    """Without `probe` the handshake goes first, and the newer era is tried only if that is refused."""
    if probe:
        await _probe_then_initialize(connection)
        return
    try:
        await _initialize(connection)
    except RpcError:
        if not (discovered := await _discover(connection)):
            raise
        _adopt(connection, *discovered)


async def _probe_then_initialize(connection: Connection) -> None:
    answered = anyio.Event()
    discovered: tuple[str, Json] | None = None
    failure: UpstreamError | None = None

    async def probe() -> None:
        nonlocal discovered
        discovered = await _discover(connection)
        answered.set()

    async with anyio.create_task_group() as tasks:
        tasks.start_soon(probe)
        with anyio.move_on_after(_PROBE_ALONE_SECONDS):
            await answered.wait()
        if not discovered:
            try:
                await _initialize(connection)
            except UpstreamError as error:
                failure = error
                with anyio.move_on_after(_PROBE_ALONE_SECONDS):
                    await answered.wait()
        tasks.cancel_scope.cancel()

    if discovered and not connection.version:
        _adopt(connection, *discovered)
    elif failure:
        raise failure


async def _discover(connection: Connection) -> tuple[str, Json] | None:
    version = MODERN_PROTOCOL_VERSIONS[-1]
    with suppress(UpstreamError):
        result = await connection.request("server/discover", {}, version=version)
        if version in as_list(result.get("supportedVersions")):
            return version, result
    return None


async def _initialize(connection: Connection) -> None:
    """Some servers refuse an offer that has members which they do not know, so plainer ones follow."""
    try:
        await _initialize_with(connection, connection.offered)
    except UpstreamError as error:
        refusal = error
        for offer in plainer_offers(connection.offered):
            if not _may_be_about_offer(refusal):
                break
            try:
                return await _initialize_with(connection, offer)
            except UpstreamError as again:
                refusal = again
        raise


def _may_be_about_offer(error: UpstreamError) -> bool:
    if isinstance(error, RpcError):
        return error.code not in (METHOD_NOT_FOUND, UNSUPPORTED_PROTOCOL_VERSION)
    return isinstance(error, HttpStatusError) and error.status in (400, 422, 500)


async def _initialize_with(connection: Connection, offer: Json) -> None:
    params = {"protocolVersion": LATEST_HANDSHAKE_VERSION, "capabilities": offer, "clientInfo": CLIENT_INFO}
    result = await connection.request("initialize", params, version="")
    connection.offered = offer
    version = result.get("protocolVersion")
    # Tools work alike in every handshake revision, so one that we have not heard of is no reason to hang up.
    _adopt(connection, str(version) if version in HANDSHAKE_PROTOCOL_VERSIONS else LATEST_HANDSHAKE_VERSION, result)
    await connection.notify("notifications/initialized")


def _adopt(connection: Connection, version: str, result: Json) -> None:
    instructions = result.get("instructions")
    connection.version = version
    connection.capabilities = as_object(result.get("capabilities"))
    connection.instructions = instructions if isinstance(instructions, str) else ""
