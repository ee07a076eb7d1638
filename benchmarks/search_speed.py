"""Time searches and embedding on the real catalogs, and on ten copies of them. docs/benchmarks.md has the method."""

import time
from contextlib import contextmanager
from unittest.mock import patch

import numpy as np
import search_sets
from search_sets import print_table

from toolsift import ToolIndex
from toolsift.defaults import MODEL
from toolsift.search.model import Model, find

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


def key_of(item):
    return item if isinstance(item, str) else (item.server.partition("#")[0], item.name)


def add_copies(index, servers, vectors):
    """The copies borrow the originals' vectors: embedding them takes minutes, and a search costs the same."""
    with patch.object(Model, "vector_of", lambda _, item: vectors[key_of(item)]):
        for copy in range(1, COPIES):
            add_all(index, servers, f"#{copy}")


def search_rows(index, queries, methods=(("keyword", 0), ("hybrid", None))):
    for method, weight in methods:
        times = [timed(index.search, query, semantic_weight=weight) for query in queries * ROUNDS]
        wall, cpu = np.percentile(times, (50, 95), axis=0).T
        yield method, f"{len(index):,}", *(f"{ms:.2f}" for ms in (*wall, *cpu))


def step_row(step, index, action, *arguments):
    with recorded("vector_of") as items, recorded("embed_tool") as tools, recorded("embed") as texts:
        wall, cpu = timed(action, *arguments)
    row = step, f"{len(index):,}", f"{wall:,.0f}", f"{cpu:,.0f}", f"{len(tools):,}", f"{len(texts):,}"
    return row, {key_of(item): vector for item, vector in items}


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
    plain = ToolIndex(model=find(MODEL).tokenizer.parent, examples=False)  # given by its folder, it is not tuned
    plain_embedding, _ = step_row("The same, untuned and with no examples", plain, add_all, plain, catalog.servers)
    steps = [embedding, plain_embedding, *change_rows(index, catalog.servers, queries[0])]
    searches = [*search_rows(index, queries), *search_rows(plain, queries, [("hybrid, untuned, no examples", None)])]
    add_copies(index, catalog.servers, vectors)
    steps += change_rows(index, catalog.servers, queries[0])
    searches += search_rows(index, queries)

    print_table(("Search, ms", "Tools", "Median", "p95", "CPU median", "CPU p95"), sorted(searches, key=lambda r: r[0]))
    print_table(("Step", "Tools", "Wall, ms", "CPU, ms", "Tools embedded", "Texts embedded"), steps)


if __name__ == "__main__":
    main()
