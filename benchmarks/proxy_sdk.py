"""A proxy with no features, on the official SDK: proxy_sdk.py CONFIG. It lists every tool, and forwards calls."""

import json
import sys
from pathlib import Path

import anyio
import mcp_types as types
from mcp import ClientSession, StdioServerParameters, stdio_client, stdio_server
from mcp.server import Server

tools, routes = [], {}


async def connect(name, entry, connected):
    async with stdio_client(StdioServerParameters(**entry)) as streams, ClientSession(*streams) as session:
        await session.initialize()
        for tool in (await session.list_tools()).tools:
            tools.append(tool.model_copy(update={"name": f"{name}_{tool.name}"}))
            routes[tools[-1].name] = session, tool.name
        connected.set()
        await anyio.sleep_forever()


async def list_tools(context, params):
    return types.ListToolsResult(tools=tools)


async def call_tool(context, params):
    session, name = routes[params.name]
    return await session.call_tool(name, params.arguments)


async def main(servers):
    async with anyio.create_task_group() as tasks:
        connected = {name: anyio.Event() for name in servers}
        for name, entry in servers.items():
            tasks.start_soon(connect, name, entry, connected[name])
        for event in connected.values():
            await event.wait()
        server = Server("proxy", on_list_tools=list_tools, on_call_tool=call_tool)
        async with stdio_server() as streams:
            await server.run(*streams, server.create_initialization_options())
        tasks.cancel_scope.cancel()


anyio.run(main, json.loads(Path(sys.argv[1]).read_text())["mcpServers"])
