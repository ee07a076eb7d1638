"""Print fastmcp's top five for every query, as JSON. retrieval.py runs this in fastmcp's own environment."""

import asyncio
import json
import logging
import sys

import search_sets
from fastmcp import Client, FastMCP
from fastmcp.server.transforms.search import BM25SearchTransform
from fastmcp.tools import Tool


def gateway_for(catalog):
    gateway = FastMCP()
    for server, tool in catalog.tools():
        gateway.add_tool(
            Tool(
                name=f"{server}_{tool['name']}",  # as fastmcp names a mounted server's tools
                description=tool.get("description"),
                parameters=tool.get("inputSchema") or {},
                meta={"id": f"{server}/{tool['name']}"},
            )
        )
    gateway.add_transform(BM25SearchTransform(search_result_serializer=ids_of))
    return gateway


def ids_of(tools):
    return json.dumps([tool.meta["id"] for tool in tools])


async def main():
    logging.disable(logging.WARNING)  # one tool has a name that the SDK warns about
    answers = {}
    for catalog in search_sets.load():
        async with Client(gateway_for(catalog)) as client:
            for name, queries in catalog.queries.items():
                results = [await client.call_tool("search_tools", {"query": query["query"]}) for query in queries]
                answers[name] = [json.loads(result.content[0].text) for result in results]
    json.dump({"bm25": answers}, sys.stdout)


if __name__ == "__main__":
    asyncio.run(main())
