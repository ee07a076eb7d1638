"""Search one catalog with any example requests, through the classes beneath `ToolIndex`, which takes none."""

from dataclasses import replace
from functools import cache

import numpy as np

from toolsift.catalog.tool import Tool
from toolsift.defaults import MODEL, SEMANTIC_WEIGHT
from toolsift.search import model as models
from toolsift.search.passages import embedded
from toolsift.search.ranking import Ranker
from toolsift.search.vectors import Vectors


def load_model(*, tuned=True):
    """It embeds each text only once."""
    model = models.Model(replace(models.find(MODEL) or models.download(MODEL), tuned=tuned))
    model.embed, model.embed_tool = cache(model.embed), cache(model.embed_tool)
    return model


def tools_of(catalog):
    tools = [Tool(name, tool, catalog.servers[name].get("description") or "") for name, tool in catalog.tools()]
    return sorted(tools, key=lambda tool: tool.server)


def id_of(tool):
    return f"{tool.server}/{tool.name}"


class Searcher:
    def __init__(self, model, tools, requests=None):
        requests = requests or {}
        self._model, self._ranker = model, Ranker(tools, None, requests)
        matrix = np.array([*map(model.vector_of, embedded(tools, requests))])
        self._vectors = Vectors(tools, requests, matrix, tuned=model.tuned)

    def rank(self, text, weight=SEMANTIC_WEIGHT, count=8):
        return self._ranker.rank(text, count, self._vectors.compare(self._model.embed(text)), weight)

    def answers(self, queries, weight=SEMANTIC_WEIGHT):
        return [[*map(id_of, self.rank(query["query"], weight).tools)] for query in queries]
