"""Time searches and embedding on the real catalogs, and on ten copies of them. docs/benchmarks.md has the method."""

import time
from contextlib import contextmanager
from unittest.mock import patch

import numpy as np
import search_sets
from search_sets import print_table

from toolsift import ToolIndex
from toolsift.search.model import Model

COPIES = 10
ROUNDS = 5


def timed(action, *arguments, **options):
    """Wall and CPU milliseconds. CPU time counts every thread of this process."""
    wall, cpu = time.perf_counter(), time.process_time()
    action(*arguments, **options)
    return 1000 * (time.perf_counter() - wall), 1000 * (time.process_time() - cpu)


@contextmanager
def recorded(method):
    """Yields the arguments and results of a method of `Model`, which still does its work."""
    calls, real = [], getattr(Model, method)

    def record(model, argument):
        calls.append((argument, real(model, argument)))
        return calls[-1][1]

    with patch.object(Model, method, record):
        yield calls


def add_all(index, servers, suffix=""):
    for name, server in servers.items():
        index.add(name + suffix, server["tools"], description=server.get("description"))


def add_copies(index, servers, vectors):
    """The copies borrow the originals' vectors: embedding them takes minutes, and a search costs the same."""
    with patch.object(Model, "embed_tool", lambda _, tool: vectors[tool.server.partition("#")[0], tool.name]):
        for copy in range(1, COPIES):
            add_all(index, servers, f"#{copy}")


def search_rows(index, queries):
    for method, weight in (("keyword", 0), ("hybrid", None)):
        times = [timed(index.search, query, semantic_weight=weight) for query in queries * ROUNDS]
        wall, cpu = np.percentile(times, (50, 95), axis=0).T
        yield method, f"{len(index):,}", *(f"{ms:.2f}" for ms in (*wall, *cpu))


def step_row(step, index, action, *arguments):
    with recorded("embed_tool") as tools, recorded("embed") as texts:
        wall, cpu = timed(action, *arguments)
    row = step, f"{len(index):,}", f"{wall:,.0f}", f"{cpu:,.0f}", f"{len(tools):,}", f"{len(texts):,}"
    return row, {(tool.server, tool.name): vector for tool, vector in tools}


def change_rows(index, servers, query):
    name = max(servers, key=lambda name: len(servers[name]["tools"]))
    # New objects, as a server that lists its tools again sends them.
    tools = [dict(tool) for tool in servers[name]["tools"]]
    tools[0]["description"] += f" Changed among {len(index)} tools."
    yield step_row("First search, which builds the index", index, index.search, query)[0]
    yield step_row(f"`replace` {len(tools)} tools, one of them changed", index, index.replace, name, tools)[0]
    yield step_row("The search after that", index, index.search, query)[0]


def main():
    (catalog,) = search_sets.load(["real"])
    queries = [query["query"] for query in catalog.queries["real"]]
    index = ToolIndex()

    embedding, vectors = step_row("`add` every tool", index, add_all, index, catalog.servers)
    steps = [embedding, *change_rows(index, catalog.servers, queries[0])]
    searches = [*search_rows(index, queries)]
    add_copies(index, catalog.servers, vectors)
    steps += change_rows(index, catalog.servers, queries[0])
    searches += search_rows(index, queries)

    print_table(("Search, ms", "Tools", "Median", "p95", "CPU median", "CPU p95"), sorted(searches, key=lambda r: r[0]))
    print_table(("Step", "Tools", "Wall, ms", "CPU, ms", "Tools embedded", "Texts embedded"), steps)


if __name__ == "__main__":
    main()
