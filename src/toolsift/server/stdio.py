"""Serve one client on stdin and stdout."""

from mcp.server.stdio import stdio_server

from toolsift.gateway.gateway import Gateway
from toolsift.server.app import build_server


async def serve_stdio(gateway: Gateway) -> None:
    server = build_server(gateway)
    async with stdio_server() as (reader, writer):
        await server.run(reader, writer, server.create_initialization_options())
