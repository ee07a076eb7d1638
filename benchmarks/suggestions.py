"""How often `Toolbox.suggest` offers the right tool for a user's sentence, and stays silent for small talk."""

import asyncio
import json
import os
import sys
import tempfile
from pathlib import Path

from search_sets import ROOT, load, print_table

from toolsift import Toolbox
from toolsift.catalog import token_count

REPLAY = ROOT / "tests" / "support" / "servers" / "replay.py"


async def main(folder):
    [catalog] = load(["real"])
    servers = {}
    for name, server in catalog.servers.items():
        (saved := folder / f"{name}.json").write_text(json.dumps({"tools": server["tools"]}))
        command = {"command": sys.executable, "args": ["-S", REPLAY, saved]}
        servers[name] = command | {"description": server.get("description") or ""}
    requests = [query for query in catalog.queries["real"] if query["kind"] == "user"]
    turns = (ROOT / "benchmarks" / "data" / "chit-chat.txt").read_text(encoding="utf-8").splitlines()

    async with Toolbox({"mcpServers": servers}) as box:
        hints = [await box.suggest(query["query"]) for query in requests]
        needless = sum([bool(await box.suggest(turn)) for turn in turns])
    right = sum(
        any(f"\n{tool.replace('/', '.', 1)}(" in hint for tool in query["expected"])
        for query, hint in zip(requests, hints, strict=True)
    )
    costs = token_count.exact(filter(None, hints))
    rows = [["requests", len(requests), len(costs), right], ["small talk", len(turns), needless, ""]]
    print_table(["Messages", "In all", "With suggestions", "With the right tool"], [[*map(str, row)] for row in rows])
    print(f"\nSuggestions take {sum(costs) / len(costs):.0f} tokens on average.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home:
        os.environ["TOOLSIFT_HOME"] = home
        asyncio.run(main(Path(home)))
