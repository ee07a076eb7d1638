"""The five retrieval sets, and scoring against them. The peers' environments import this, so it needs no package."""

import json
import sys
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

ROOT = Path(__file__).resolve().parent.parent
DATA = ROOT.parent / "shared" / "data" / "retrieval"
NAMES = ("azure", "livemcp-agent", "livemcp-steps", "metatool", "real")


@dataclass
class Catalog:
    servers: dict
    """Each has a `description` and `tools`."""
    queries: dict
    """By the name of their set. Each has a `query`, and the `server/tool` ids that are `expected`."""

    def tools(self):
        return [(name, tool) for name, server in self.servers.items() for tool in server["tools"]]


def load(names=NAMES):
    """Sets with the same catalog come together, so that it is indexed once."""
    if not DATA.is_dir():
        sys.exit(f"The retrieval sets are not in {DATA}. See docs/benchmarks.md.")
    catalogs = {}
    for name in names:
        saved = (DATA / name / "catalog.json").read_bytes()
        catalog = catalogs.setdefault(saved, Catalog(json.loads(saved)["servers"], {}))
        catalog.queries[name] = list(map(json.loads, (DATA / name / "queries.jsonl").read_bytes().splitlines()))
    return list(catalogs.values())


def recall(queries, answers, depth):
    """The per cent of queries with an expected tool among the first `depth`. Those that expect none are left out."""
    pairs = zip(queries, answers, strict=True)
    return 100 * fmean(bool({*query["expected"]} & {*ids[:depth]}) for query, ids in pairs if query["expected"])


def top_1_and_5(queries, answers):
    return recall(queries, answers, 1), recall(queries, answers, 5)


def mean(scores):
    """Each set counts the same, whatever its size."""
    return tuple(map(fmean, zip(*scores, strict=True)))


def cell(scores):
    return " / ".join(f"{score:.1f}" for score in scores)


def print_table(header, rows):
    print(f"\n| {' | '.join(header)} |\n{'|---' * len(header)}|")
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)
