"""Choose the ranking's constants on four sets and score on the fifth. docs/benchmarks.md has the method.

The constants are not settings, so this reaches into the ranking's modules to vary them.
"""

from contextlib import contextmanager
from itertools import combinations, product
from typing import NamedTuple
from unittest.mock import patch

import numpy as np
import search_sets
from search_sets import NAMES, cell, mean, print_table, top_1_and_5
from searcher import id_of, load_model, tools_of

from toolsift.defaults import SEMANTIC_WEIGHT
from toolsift.search import keywords, ranking
from toolsift.search.passages import passages
from toolsift.search.vectors import Vectors
from toolsift.text import first_sentence


class Constants(NamedTuple):
    views: tuple[str, ...]
    """Those embedded beside the whole description."""
    semantic_weight: float
    server_share: float
    synonym_weight: float

    def __str__(self):
        return "; ".join((", ".join(self.views) or "none", *map(str, self[1:])))


VIEWS = ("name", "sentence", "parameters")
VIEW_CHOICES = [views for count in range(len(VIEWS) + 1) for views in combinations(VIEWS, count)]
GRID = [Constants(*values) for values in product(VIEW_CHOICES, (0.6, 0.7, 0.8), (0, 0.3), (0, 0.4))]
SHIPPED = Constants(VIEWS, SEMANTIC_WEIGHT, ranking._SERVER_SHARE, keywords._SYNONYM_WEIGHT)


@contextmanager
def applied(constants):
    with (
        patch.object(ranking, "_SERVER_SHARE", constants.server_share),
        patch.object(keywords, "_SYNONYM_WEIGHT", constants.synonym_weight),
    ):
        yield


def tool_vector(tool, views, embed):
    whole, name, *others = passages(tool)  # only the others can be missing
    sentence = first_sentence(tool.description, 300)
    named = {"name": name} | {"sentence" if other[0] == sentence else "parameters": other for other in others}
    vector = sum(weight * embed(text) for text, weight in [whole, *(named[view] for view in views if view in named)])
    return vector / np.linalg.norm(vector)


def score_grid(catalog, embed):
    """Yields each set's name with its score under every choice of constants."""
    tools = tools_of(catalog)
    ranker = ranking.Ranker(tools)
    matrices = {views: np.array([tool_vector(tool, views, embed) for tool in tools]) for views in VIEW_CHOICES}
    vectors = {views: Vectors(tools, {}, matrix, tuned=False) for views, matrix in matrices.items()}
    for name, queries in catalog.queries.items():
        texts, scores = [query["query"] for query in queries], {}
        cosines = {views: [*map(vectors[views].compare, map(embed, texts))] for views in VIEW_CHOICES}
        for constants in {*GRID, SHIPPED}:
            with applied(constants):
                pairs = zip(texts, cosines[constants.views], strict=True)
                found = [ranker.rank(text, 5, row, constants.semantic_weight).tools for text, row in pairs]
            scores[constants] = top_1_and_5(queries, [[*map(id_of, hits)] for hits in found])
        yield name, scores


def best_without(left_out, scores):
    """By mean top-1 plus mean top-5. A tie goes to the first in the grid, which has the fewest views."""
    return max(GRID, key=lambda constants: sum(mean(scores[name][constants] for name in NAMES if name not in left_out)))


def main():
    embed = load_model(tuned=False).embed
    catalogs = search_sets.load()
    scores = {name: by_constants for catalog in catalogs for name, by_constants in score_grid(catalog, embed)}
    same_catalog = {name: catalog.queries.keys() for catalog in catalogs for name in catalog.queries}

    chosen = {name: best_without({name}, scores) for name in NAMES}
    columns = {
        "Shipped, in-sample": dict.fromkeys(NAMES, SHIPPED),
        "Set held out": chosen,
        "Catalog held out": {name: best_without(same_catalog[name], scores) for name in NAMES},
    }
    rows = [(name, *(cell(scores[name][c[name]]) for c in columns.values()), chosen[name]) for name in NAMES]
    means = (cell(mean(scores[name][column[name]] for name in NAMES)) for column in columns.values())
    print_table(("Top-1 / top-5", *columns, "Chosen without the set"), [*rows, ("Mean", *means, "")])


if __name__ == "__main__":
    main()
