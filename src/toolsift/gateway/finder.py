"""Rank the tools of a view. It blocks, so the gateway calls it from a thread; numpy loads on the first search."""

from __future__ import annotations

import threading
from dataclasses import dataclass
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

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
    def __init__(self, embeddings: Embeddings | None) -> None:
        self.embeddings = embeddings
        self._indexes: WeakKeyDictionary[View, _Index] = WeakKeyDictionary()
        self._building = threading.Lock()

    def rank(self, view: View, query: str, count: int, server: str | None) -> Ranking:
        index = self._index(view)
        cosines = None
        if self.embeddings and index.vectors is not None:
            cosines = index.vectors @ self.embeddings.embed(query)
        return index.ranker.rank(query, count, cosines, server)

    def _index(self, view: View) -> _Index:
        from toolsift.search.ranking import Ranker

        with self._building:
            index = self._indexes.get(view)
            embeddings = self.embeddings if view.tools and (index is None or index.vectors is None) else None
            if embeddings:
                embeddings.prepare(view.tools, load=True)
            if index is None:
                index = self._indexes[view] = _Index(Ranker(view.tools))
            if embeddings:
                embeddings.wait_if_nearly_ready(_MODEL_LOAD_SECONDS)
                index.vectors = embeddings.matrix(view.tools)
            return index
