"""Rank the tools of a view. It blocks, so the gateway calls it from a thread; numpy loads on the first search."""

from __future__ import annotations

import threading
from collections.abc import Collection
from dataclasses import dataclass
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from toolsift import memory
from toolsift.catalog.tool import Tool
from toolsift.gateway.embeddings import Embeddings
from toolsift.gateway.view import View

if TYPE_CHECKING:
    from toolsift.search.keywords import Scores
    from toolsift.search.ranking import Ranker, Ranking

_MODEL_LOAD_SECONDS = 2


@dataclass
class _Index:
    ranker: Ranker
    vectors: Scores | None = None


class Finder:
    def __init__(self, embeddings: Embeddings | None, semantic_weight: float) -> None:
        self.embeddings = embeddings
        self.semantic_weight = semantic_weight
        self._indexes: WeakKeyDictionary[View, _Index] = WeakKeyDictionary()
        self._latest: Ranker | None = None
        self._building = threading.Lock()

    def rank(self, view: View, query: str, count: int, among: Collection[Tool] | None = None) -> Ranking:
        ranker, cosines = self.compare(view, query)
        return ranker.rank(query, count, cosines, self.semantic_weight, among)

    def compare(self, view: View, query: str) -> tuple[Ranker, Scores | None]:
        """The view's ranker, and the query's cosine to each tool if the model and the vectors are ready."""
        import numpy as np

        index = self._index(view)
        if self.embeddings is None or index.vectors is None:
            return index.ranker, None
        # Unlike a matrix product, this stays on one core, so it does not slow down when another program wants one.
        return index.ranker, np.vecdot(index.vectors, self.embeddings.embed(query))

    def _index(self, view: View) -> _Index:
        from toolsift.search.ranking import Ranker

        with self._building:
            index = self._indexes.get(view)
            embeddings = self.embeddings if view.tools and (index is None or index.vectors is None) else None
            if embeddings:
                embeddings.prepare(view.tools, load=True)
            if index is None:
                self._latest = Ranker(view.tools, self._latest)
                index = self._indexes[view] = _Index(self._latest)
                memory.give_back()
            if embeddings:
                embeddings.wait_if_nearly_ready(_MODEL_LOAD_SECONDS)
                index.vectors = embeddings.matrix(view.tools)
            return index
