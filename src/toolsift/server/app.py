"""The gateway behind the SDK's low-level server, which speaks both eras of the protocol."""

from typing import Any

import mcp_types as types
from mcp.server import Server, ServerRequestContext

from toolsift.catalog.tool import Json
from toolsift.gateway.dispatch import dispatch
from toolsift.gateway.gateway import Gateway
from toolsift.gateway.tool_list import INSTRUCTIONS, tool_list
from toolsift.server.eras import listing_for, tool_result_for
from toolsift.version import __version__

Context = ServerRequestContext[Any, Any]


def build_server(gateway: Gateway) -> Server[Any]:
    async def list_tools(context: Context, _: types.PaginatedRequestParams) -> Json:
        return listing_for(context.protocol_version, {"tools": tool_list(gateway.view())})

    async def call_tool(context: Context, params: types.CallToolRequestParams) -> Json:
        result = await dispatch(gateway, params.name, params.arguments or {})
        return tool_result_for(context.protocol_version, result)

    server: Server[Any] = Server("toolsift", version=__version__, instructions=INSTRUCTIONS)
    server.middleware.clear()  # the SDK's tracing, which costs time on every call
    server.add_request_handler("tools/list", types.PaginatedRequestParams, list_tools)
    server.add_request_handler("tools/call", types.CallToolRequestParams, call_tool)
    return server
