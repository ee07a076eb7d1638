"""fastmcp's side of openapi.py, which runs this in fastmcp's own environment. No request is sent to any API."""

import asyncio
import json
import logging
import sys
import time
from pathlib import Path

from fastmcp import Client, FastMCP
from fastmcp.server.transforms.search import BM25SearchTransform

EMPTY = {
    "openapi": "3.0.0",
    "info": {"title": "", "version": ""},
    "paths": {},
    "servers": [{"url": "http://127.0.0.1"}],
}


async def convert(text):
    FastMCP.from_openapi(EMPTY)  # it imports more on first use, which is not to be timed
    spec, started = json.loads(text), time.process_time()
    try:
        server = FastMCP.from_openapi(spec | {"servers": EMPTY["servers"]})
    except ValueError:
        return None
    return {"seconds": time.process_time() - started, "tools": len(await server.list_tools())}


async def search(text, queries):
    routes = {}

    def note(route, tool):
        routes[tool.name] = f"{route.method} {route.path}"

    def as_routes(tools):
        return json.dumps([routes[tool.name] for tool in tools])

    server = FastMCP.from_openapi(json.loads(text), mcp_component_fn=note)
    server.add_transform(BM25SearchTransform(max_results=10, search_result_serializer=as_routes))
    async with Client(server) as client:
        results = [await client.call_tool("search_tools", {"query": query}) for query in queries]
    return [json.loads(result.content[0].text) for result in results]


if __name__ == "__main__":
    logging.disable()
    task = {"convert": convert, "search": search}[sys.argv[1]]
    json.dump(asyncio.run(task(Path(sys.argv[2]).read_text(), *json.load(sys.stdin))), sys.stdout)
