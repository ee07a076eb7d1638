"""ratel-ai's two capability tools, served over stdio: proxy_ratel.py CONFIG. It searches by its default, BM25.

ratel-ai is a library, and reads the field names of the SDK's first major version, so this uses that one.
"""

import json
import sys
from pathlib import Path

import anyio
from mcp import ClientSession, StdioServerParameters, stdio_client, stdio_server, types
from mcp.server import Server
from ratel_ai import ToolCatalog, UpstreamServerInfo, invoke_tool_tool, register_mcp_server, search_capabilities_tool

catalog, server, tools = ToolCatalog(), Server("ratel"), {}


async def connect(name, entry, connected):
    async with stdio_client(StdioServerParameters(**entry)) as streams, ClientSession(*streams) as session:
        await session.initialize()
        await register_mcp_server(catalog, name=name, session=session)
        connected.set()
        await anyio.sleep_forever()


@server.list_tools()
async def list_tools():
    return [types.Tool(name=t.id, description=t.description, inputSchema=t.input_schema) for t in tools.values()]


@server.call_tool(validate_input=False)
async def call_tool(name, arguments):
    result = await tools[name].execute(arguments)
    if isinstance(result, types.CallToolResult):
        return result
    return [types.TextContent(type="text", text=json.dumps(result, separators=(",", ":"), ensure_ascii=False))]


async def main(servers):
    async with anyio.create_task_group() as tasks:
        connected = {name: anyio.Event() for name in servers}
        for name, entry in servers.items():
            tasks.start_soon(connect, name, entry, connected[name])
        for event in connected.values():
            await event.wait()
        search = search_capabilities_tool(catalog, upstream_servers=list(map(UpstreamServerInfo, servers)))
        tools.update({tool.id: tool for tool in (search, invoke_tool_tool(catalog))})
        async with stdio_server() as streams:
            await server.run(*streams, server.create_initialization_options())
        tasks.cancel_scope.cancel()


anyio.run(main, json.loads(Path(sys.argv[1]).read_text())["mcpServers"])
