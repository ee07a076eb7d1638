"""Print ratel-ai's top five for every query, as JSON. retrieval.py runs this in ratel-ai's own environment.

Given a model's folder, it also ranks by that model's embeddings.
"""

import asyncio
import json
import sys

import search_sets
from ratel_ai import Tool, ToolRegistry


def tool_for(server, tool):
    return Tool(
        id=f"{server}/{tool['name']}",
        name=f"{server} {tool['name']}",  # its top-1 is better this way than with the bare name or an underscore
        description=tool.get("description") or "",
        input_schema=tool.get("inputSchema") or {},
        output_schema=tool.get("outputSchema") or {},
    )


async def main(model=None):
    answers = {method: {} for method in (("bm25", "semantic", "hybrid") if model else ("bm25",))}
    for catalog in search_sets.load():
        registry = ToolRegistry({"local": model}, method="hybrid") if model else ToolRegistry()
        for server, tool in catalog.tools():
            await registry.register(tool_for(server, tool))  # in a batch, embedding is several times slower
        for method, by_set in answers.items():
            for name, queries in catalog.queries.items():
                found = [await registry.search_async(query["query"], 5, method=method) for query in queries]
                by_set[name] = [[hit.tool_id for hit in hits] for hits in found]
    json.dump(answers, sys.stdout)


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
