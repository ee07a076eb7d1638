"""Score toolsift's search beside ratel-ai's and fastmcp's on five sets. docs/benchmarks.md has the method."""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import search_sets
from peer_installs import QUIET, VERSIONS, programs_of
from search_sets import NAMES, cell, mean, print_table, recall, top_1_and_5

from toolsift import ToolIndex
from toolsift.catalog.tool import Tool
from toolsift.defaults import MODEL, SEMANTIC_WEIGHT
from toolsift.search import model as models
from toolsift.search.ranking import Ranker

WEIGHTS = {"keyword": 0.0, "semantic": 1.0, "hybrid": SEMANTIC_WEIGHT}
KINDS = ("agent", "user", "paraphrase", "name", "foreign", "none")
RATEL_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
"""toolsift's model, in the format that ratel-ai reads."""


def toolsift_answers(catalogs):
    answers = {method: {} for method in WEIGHTS}
    for catalog in catalogs:
        index = ToolIndex()
        for name, server in catalog.servers.items():
            index.add(name, server["tools"], description=server.get("description"))
        for method, weight in WEIGHTS.items():
            for name, queries in catalog.queries.items():
                found = (index.search(query["query"], 8, semantic_weight=weight) for query in queries)
                answers[method][name] = [[f"{hit.server}/{hit.name}" for hit in hits] for hits in found]
    return answers


def weak_flags(catalog, queries):
    """`ToolIndex` does not show the flag, so this asks the ranker beneath it."""
    model = models.Model(models.find(MODEL))
    tools = [Tool(name, tool, catalog.servers[name].get("description") or "") for name, tool in catalog.tools()]
    ranker, vectors = Ranker(tools), np.array([model.embed_tool(tool) for tool in tools])
    texts = (query["query"] for query in queries)
    return [ranker.rank(text, 5, vectors @ model.embed(text), SEMANTIC_WEIGHT).weak for text in texts]


def peer_answers(package, script, *arguments):
    python, version = programs_of(package) / "python", VERSIONS[package]
    answers = json.loads(subprocess.check_output([python, Path(__file__).with_name(script), *arguments]))
    return {f"{package} {version}, {method}": by_set for method, by_set in answers.items()}


def model_folder(name):
    from huggingface_hub import hf_hub_download  # it reads QUIET when first imported

    files = ("1_Pooling/config.json", "config.json", "tokenizer.json", "model.safetensors")
    return [Path(hf_hub_download(name, file)) for file in files][-1].parent


def quality_rows(queries, answers):
    for method, by_set in answers.items():
        scores = [top_1_and_5(queries[name], by_set[name]) for name in NAMES]
        yield method, *map(cell, [*scores, mean(scores)])


def kind_rows(queries, answers, weak):
    for kind in KINDS:
        rows = [row for row in zip(queries, answers, weak, strict=True) if row[0]["kind"] == kind]
        asked, found, flagged = zip(*rows, strict=True)
        recalls = ("" if kind == "none" else f"{recall(asked, found, depth):.1f}" for depth in (1, 5, 8))
        yield kind, len(rows), *recalls, f"{sum(flagged)} ({sum(flagged) / len(rows):.0%})"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="leave out ratel-ai's embeddings, which take the longest")
    parser.add_argument("--ratel-model", default=RATEL_MODEL, metavar="NAME", help="a model on the hub for ratel-ai")
    options = parser.parse_args()
    os.environ.update(QUIET)
    catalogs = search_sets.load()
    queries = {name: queries for catalog in catalogs for name, queries in catalog.queries.items()}

    print("Ranking with toolsift ...", file=sys.stderr)
    answers = {f"toolsift, {method}": by_set for method, by_set in toolsift_answers(catalogs).items()}
    weak = weak_flags(next(catalog for catalog in catalogs if "real" in catalog.queries), queries["real"])
    print("Ranking with the peers ...", file=sys.stderr)
    answers |= peer_answers("fastmcp", "rank_fastmcp.py")
    ratel_arguments = [] if options.quick else [model_folder(options.ratel_model)]
    answers |= peer_answers("ratel-ai", "rank_ratel.py", *ratel_arguments)

    print_table(("Top-1 / top-5", *NAMES, "Mean"), quality_rows(queries, answers))
    by_kind = kind_rows(queries["real"], answers["toolsift, hybrid"]["real"], weak)
    print_table(("Kind", "Queries", "Top-1", "Top-5", "Top-8", "Flagged as weak"), by_kind)


if __name__ == "__main__":
    main()
