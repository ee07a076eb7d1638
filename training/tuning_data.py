"""The tools and queries that the adapter learns from, and the share of them that is held out to choose settings."""

import json
import zlib
from collections import defaultdict
from pathlib import Path

from toolsift.catalog.tool import Tool
from toolsift.search.words import runs

HERE = Path(__file__).resolve().parent
DATA = HERE.parent.parent / "shared" / "data" / "tuning"
QUERIES = HERE / "queries"


def is_held_out(server):
    """Whole servers are held out, one in eight, since a user's servers are new to the model too."""
    return zlib.crc32(server.encode()) % 8 == 0


def load(*, held_out):
    """Each tool with its queries. A query has its text under `query`, and a `kind`."""
    # A few short queries are in a benchmark too by chance.
    barred = {_words(query) for query in _read(DATA.parent.glob("retrieval/*/queries.jsonl"))}
    asked = defaultdict(list)
    for query in _read(QUERIES.glob("*.jsonl")):
        if _words(query) not in barred:
            asked[query["expected"][0]].append(query)
    servers = json.loads((DATA / "catalog.json").read_bytes())["servers"]
    return {
        Tool(name, tool, server.get("description") or ""): queries
        for name, server in sorted(servers.items())
        for tool in server["tools"]
        if is_held_out(name) == held_out and (queries := asked[f"{name}/{tool['name']}"])
    }


def _read(files):
    return [json.loads(line) for file in sorted(files) for line in file.read_bytes().splitlines()]


def _words(query):
    return tuple(runs(query["query"].lower()))
