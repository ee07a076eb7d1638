"""Score toolsift's search beside ratel-ai's and fastmcp's on five sets. docs/benchmarks.md has the method."""

import argparse
import json
import os
import random
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

import search_sets
from peer_installs import QUIET, VERSIONS, programs_of
from search_sets import NAMES, cell, mean, print_table, recall, top_1_and_5
from searcher import Searcher, id_of, load_model, tools_of

from toolsift.defaults import SEMANTIC_WEIGHT
from toolsift.search.examples import requests_for

KINDS = ("agent", "user", "paraphrase", "name", "foreign", "none")
NEAR_MISSES = Path(__file__).with_name("data") / "near-misses.txt"
RATEL_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
"""The model that toolsift's is tuned from, in the format that ratel-ai reads."""


def toolsift_answers(catalogs, tools, tuned):
    untuned, answers = load_model(tuned=False), defaultdict(dict)
    for catalog in catalogs:
        own = tools[next(iter(catalog.queries))]
        plain = Searcher(tuned, own)
        methods = {
            "keyword": (plain, 0),
            "hybrid, untuned model": (Searcher(untuned, own), SEMANTIC_WEIGHT),
            "semantic": (plain, 1),
            "hybrid": (plain, SEMANTIC_WEIGHT),
            "hybrid, with examples": (Searcher(tuned, own, requests_for(own, built_in=True)), SEMANTIC_WEIGHT),
        }
        for method, (searcher, weight) in methods.items():
            for name, queries in catalog.queries.items():
                answers[f"toolsift, {method}"][name] = searcher.answers(queries, weight)
    return answers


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


def kind_rows(queries, searchers):
    by_kind = {kind: [query for query in queries if query["kind"] == kind] for kind in KINDS}
    by_kind["near miss"] = [{"query": text, "expected": []} for text in NEAR_MISSES.read_text("utf-8").splitlines()]
    for kind, asked in by_kind.items():
        row = [kind, len(asked)]
        for searcher in searchers:
            flagged = sum(searcher.rank(query["query"]).weak for query in asked)
            answers = searcher.answers(asked)
            row += [cell(recall(asked, answers, depth) for depth in (1, 5, 8)) if asked[0]["expected"] else ""]
            row += [f"{flagged} ({flagged / len(asked):.0%})"]
        yield row


def half_rows(model, tools, queries):
    """The servers are halved three times at random, and each half has the examples in turn."""
    requests, servers = requests_for(tools, built_in=True), sorted({tool.server for tool in tools})
    server_of = {id_of(tool): tool.server for tool in tools}
    plain, groups = Searcher(model, tools), {"Servers with examples": [], "The other servers": []}
    for seed in range(3):
        half = set(random.Random(seed).sample(servers, len(servers) // 2))
        for taught in (half, set(servers) - half):
            searcher = Searcher(model, tools, {tool: requests[tool] for tool in requests if tool.server in taught})
            for found, side in zip(groups.values(), (taught, set(servers) - taught), strict=True):
                asked = [q for q in queries if q["expected"] and {*map(server_of.get, q["expected"])} <= side]
                found += zip(asked, plain.answers(asked), searcher.answers(asked), strict=True)
    for group, found in groups.items():
        asked, before, after = zip(*found, strict=True)
        yield group, cell(top_1_and_5(asked, before)), cell(top_1_and_5(asked, after))


def replay_rows(model, tools, queries):
    """Each set is halved three times at random, and each half is the other's history in turn."""
    for name in NAMES:
        plain, found = Searcher(model, tools[name]), []
        for seed in range(3):
            shuffled = random.Random(seed).sample(queries[name], len(queries[name]))
            for history, asked in ((shuffled[::2], shuffled[1::2]), (shuffled[1::2], shuffled[::2])):
                learned = defaultdict(list)
                for query in history:  # only a tool that the search showed could have been called
                    called = [hit for hit in plain.rank(query["query"]).tools[:5] if id_of(hit) in query["expected"]]
                    for tool in called[:1]:
                        learned[tool].append(query["query"])
                searcher = Searcher(model, tools[name], requests_for(tools[name], built_in=False, stored=learned))
                found += zip(asked, plain.answers(asked), searcher.answers(asked), strict=True)
        asked, before, after = zip(*found, strict=True)
        yield name, cell(top_1_and_5(asked, before)), cell(top_1_and_5(asked, after))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="leave out ratel-ai's embeddings, which take the longest")
    parser.add_argument("--no-peers", action="store_true", help="score toolsift alone")
    parser.add_argument("--ratel-model", default=RATEL_MODEL, metavar="NAME", help="a model on the hub for ratel-ai")
    options = parser.parse_args()
    os.environ.update(QUIET)
    catalogs = search_sets.load()
    queries = {name: queries for catalog in catalogs for name, queries in catalog.queries.items()}

    print("Ranking with toolsift ...", file=sys.stderr)
    tools = {name: own for catalog in catalogs for own in [tools_of(catalog)] for name in catalog.queries}
    model = load_model()
    answers = toolsift_answers(catalogs, tools, model)
    if not options.no_peers:
        print("Ranking with the peers ...", file=sys.stderr)
        answers |= peer_answers("fastmcp", "rank_fastmcp.py")
        ratel_arguments = [] if options.quick else [model_folder(options.ratel_model)]
        answers |= peer_answers("ratel-ai", "rank_ratel.py", *ratel_arguments)

    print_table(("Top-1 / top-5", *NAMES, "Mean"), quality_rows(queries, answers))
    searchers = [Searcher(model, tools["real"], requests_for(tools["real"], built_in=on)) for on in (False, True)]
    header = ("Kind", "Queries", "Top-1 / 5 / 8", "Weak", "With examples", "Weak")
    print_table(header, kind_rows(queries["real"], searchers))
    print_table(("Queries for", "No examples", "Examples for half"), half_rows(model, tools["real"], queries["real"]))
    print_table(("Set", "No history", "Half as history"), replay_rows(model, tools, queries))


if __name__ == "__main__":
    main()
