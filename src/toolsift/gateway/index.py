"""Rank the tools of a view. It blocks, so the gateway calls it from a thread; numpy loads on the first search."""

from __future__ import annotations

import threading
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

import anyio

from toolsift import memory
from toolsift.catalog.tool import Tool
from toolsift.config.load import Config
from toolsift.gateway.embeddings import Embeddings
from toolsift.search.model import Source
from toolsift.store.store import Store
from toolsift.view.view import View

if TYPE_CHECKING:
    from toolsift.search.keywords import Scores
    from toolsift.search.ranking import Ranker, Ranking

_MODEL_LOAD_SECONDS = 2


@dataclass
class _Indexed:
    ranker: Ranker
    vectors: Scores | None = None


class SearchIndex:
    """One embedding model, or none, and a ranker for each view that has been searched with it."""

    def __init__(self, source: Source | None, store: Store) -> None:
        self.source = source
        self.embeddings = Embeddings(source, store) if source else None
        self._views: WeakKeyDictionary[View, _Indexed] = WeakKeyDictionary()
        self._latest: Ranker | None = None
        self._building = threading.Lock()

    def rank(self, view: View, query: str, count: int, among: Collection[Tool] | None = None) -> Ranking:
        ranker, cosines = self.compare(view, query)
        return ranker.rank(query, count, cosines, view.config.settings.search.semantic_weight, among)

    def compare(self, view: View, query: str) -> tuple[Ranker, Scores | None]:
        """The view's ranker, and the query's cosine to each tool if the model and the vectors are ready."""
        import numpy as np

        indexed = self._indexed(view)
        if self.embeddings is None or indexed.vectors is None:
            return indexed.ranker, None
        # Unlike a matrix product, this stays on one core, so it does not slow down when another program wants one.
        return indexed.ranker, np.vecdot(indexed.vectors, self.embeddings.embed(query))

    def _indexed(self, view: View) -> _Indexed:
        from toolsift.search.ranking import Ranker

        with self._building:
            indexed = self._views.get(view)
            embeddings = self.embeddings if view.tools and (indexed is None or indexed.vectors is None) else None
            if embeddings:
                embeddings.prepare(view.tools, load=True)
            if indexed is None:
                self._latest = Ranker(view.tools, self._latest)
                indexed = self._views[view] = _Indexed(self._latest)
                memory.give_back()
            if embeddings:
                embeddings.wait_if_nearly_ready(_MODEL_LOAD_SECONDS)
                indexed.vectors = embeddings.matrix(view.tools)
            return indexed


class Indexes:
    """An index for each model that some workspace uses, so that a model is loaded once."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._open: dict[Source | None, SearchIndex] = {}
        self._users: Counter[Source | None] = Counter()

    def acquire(self, config: Config) -> SearchIndex:
        source = config.model if config.settings.search.semantic else None
        self._users[source] += 1
        if source not in self._open:
            self._open[source] = SearchIndex(source, self._store)
        return self._open[source]

    async def release(self, index: SearchIndex) -> None:
        self._users -= Counter([index.source])
        if index.source not in self._users and (embeddings := self._open.pop(index.source).embeddings):
            await anyio.to_thread.run_sync(embeddings.close)
