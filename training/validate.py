"""Score the shipped adapter on the held-out servers, and check the near-miss bars. No benchmark's query is read."""

import json
import sys
from collections import defaultdict

import numpy as np
import tuning_data

BENCHMARKS = tuning_data.HERE.parent / "benchmarks"
sys.path.append(str(BENCHMARKS))

from search_sets import cell, print_table, top_1_and_5  # noqa: E402
from searcher import Searcher, id_of, load_model  # noqa: E402

from toolsift.catalog.tool import Tool  # noqa: E402
from toolsift.search.examples import requests_for  # noqa: E402
from toolsift.search.small_talk import small_talk_vector  # noqa: E402


def held_out_rows(models):
    data = tuning_data.load(held_out=True)
    searchers = [Searcher(model, list(data)) for model in models]
    by_kind = defaultdict(list)
    for tool, queries in data.items():
        for query in queries:
            for kind in (query["kind"], "all"):
                by_kind[kind].append({"query": query["query"], "expected": [id_of(tool)]})
    for kind, asked in sorted(by_kind.items()):
        scores = (cell(top_1_and_5(asked, searcher.answers(asked))) for searcher in searchers)
        yield kind, len(asked), *scores, f"{np.mean([searchers[-1].rank(q['query']).weak for q in asked]):.0%}"


def calibration_rows(model):
    files = sorted((tuning_data.DATA.parent / "servers").glob("*.json"))
    tools = [Tool(file.stem, tool) for file in files for tool in json.loads(file.read_bytes())["tools"]]
    small_talk = small_talk_vector(model.embed)
    for examples in (False, True):
        searcher = Searcher(model, tools, requests_for(tools, built_in=examples))
        for name in ("near-misses", "chit-chat", "served"):
            texts = (BENCHMARKS / "data" / f"{name}-calibration.txt").read_text("utf-8").splitlines()
            rankings = [searcher.rank(text) for text in texts]
            shares = np.mean([(r.weak, r.unrelated, r.is_closer_to(small_talk)) for r in rankings], axis=0)
            yield name, examples, *(f"{share:.0%}" for share in shares)


def main():
    tuned = load_model()
    print_table(("Kind", "Queries", "Untuned", "Tuned", "Weak"), held_out_rows([load_model(tuned=False), tuned]))
    print_table(("Set", "Examples", "Weak", "Unrelated", "Closer to small talk"), calibration_rows(tuned))


if __name__ == "__main__":
    main()
