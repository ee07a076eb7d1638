"""Rank the tools of a view. It blocks, so the gateway calls it from a thread; numpy loads on the first search."""

from __future__ import annotations

import threading
from collections import Counter
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary, WeakValueDictionary

import anyio

from toolsift import memory
from toolsift.catalog.tool import Tool
from toolsift.config.environment import network_variables
from toolsift.config.load import Config
from toolsift.errors import StoreError
from toolsift.gateway.embeddings import Embeddings
from toolsift.search.examples import Requests, digest_of, requests_for
from toolsift.search.model import Source
from toolsift.search.passages import Embeddable, embedded
from toolsift.store.store import Store
from toolsift.tasks import Signal
from toolsift.view.view import View

if TYPE_CHECKING:
    from toolsift.search.ranking import Ranker, Ranking
    from toolsift.search.vectors import Cosines, Vectors

_MODEL_LOAD_SECONDS = 2


@dataclass
class _Corpus:
    """Some tools with their example requests, and what has been built from them so far."""

    tools: Sequence[Tool]
    requests: Requests
    ranker: Ranker | None = None
    vectors: Vectors | None = None
    building: threading.Lock = field(default_factory=threading.Lock)

    @cached_property
    def items(self) -> list[Embeddable]:
        return embedded(self.tools, self.requests)


class SearchIndex:
    """One embedding model, or none, and what ranks the views that use it. Views with the same tools share that."""

    def __init__(self, source: Source | None, store: Store, store_changes: Signal) -> None:
        self.source = source
        self.embeddings = Embeddings(source, store) if source else None
        self._store = store
        self._store_changes = store_changes
        self._views: WeakKeyDictionary[View, tuple[_Corpus, int]] = WeakKeyDictionary()
        self._corpora: WeakValueDictionary[object, _Corpus] = WeakValueDictionary()
        self._digests: WeakKeyDictionary[Tool, str] = WeakKeyDictionary()
        self._latest: _Corpus | None = None
        """It outlives its view, since the next view has most of the same tools, or all."""

    def rank(self, view: View, query: str, count: int, among: Collection[Tool] | None = None) -> Ranking:
        ranker, cosines = self.compare(view, query)
        return ranker.rank(query, count, cosines, view.config.settings.search.semantic_weight, among)

    def compare(self, view: View, query: str) -> tuple[Ranker, Cosines | None]:
        """The view's ranker, and the query's cosines if the model and the vectors are ready."""
        ranker, vectors = self._built(self._corpus(view))
        return ranker, vectors.compare(self.embeddings.embed(query)) if self.embeddings and vectors else None

    def prepare(self, view: View, *, load: bool) -> None:
        """Start on whichever vectors are missing. With `load`, get the model ready even if none is."""
        if self.embeddings and not (corpus := self._corpus(view)).vectors:
            self.embeddings.prepare(corpus.items, load=load)

    def left_to_embed(self, view: View) -> int:
        """How many tools lack their own vector, or that of an example."""
        corpus = self._corpus(view)
        lacking = self.embeddings.lacking(corpus.items) if self.embeddings else set()
        return sum(not lacking.isdisjoint((tool, *corpus.requests.get(tool, ()))) for tool in corpus.tools)

    def _corpus(self, view: View) -> _Corpus:
        (corpus, made_at), now = self._views.get(view, (None, -1)), self._store_changes.count
        if corpus is None or made_at != now:  # Its tools may have been taught since.
            built_in = view.config.settings.search.examples
            requests = requests_for(view.tools, built_in=built_in, stored=self._taught(view))
            corpus = self._corpora.setdefault((view.tools, *requests.items()), _Corpus(view.tools, requests))
            self._views[view] = corpus, now
        return corpus

    def _taught(self, view: View) -> Requests:
        taught = {}
        with suppress(StoreError):  # Search goes on without them.
            stored = self._store.examples.all(view.config.id)
            for tool in view.tools:
                if known := stored.get((tool.server, tool.name)):
                    digest = self._digests[tool] = self._digests.get(tool) or digest_of(tool)
                    taught[tool] = known.requests if known.digest == digest else []
        return taught

    def _built(self, corpus: _Corpus) -> tuple[Ranker, Vectors | None]:
        from toolsift.search.ranking import Ranker
        from toolsift.search.vectors import Vectors

        with corpus.building:
            embeddings = self.embeddings if corpus.tools and not corpus.vectors else None
            if embeddings:
                embeddings.prepare(corpus.items, load=True)
            if not corpus.ranker:
                corpus.ranker = Ranker(corpus.tools, self._latest.ranker if self._latest else None, corpus.requests)
                self._latest = corpus
                memory.give_back()
            if embeddings:
                embeddings.wait_if_nearly_ready(_MODEL_LOAD_SECONDS)
                if (matrix := embeddings.matrix(corpus.items)) is not None:
                    corpus.vectors = Vectors(corpus.tools, corpus.requests, matrix, tuned=embeddings.tuned)
                    memory.give_back()
            return corpus.ranker, corpus.vectors


class Indexes:
    """An index for each model that some workspace uses, so that a model is loaded once."""

    def __init__(self, store: Store, store_changes: Signal) -> None:
        self._store = store
        self._store_changes = store_changes
        self._open: dict[Source | None, SearchIndex] = {}
        self._users: Counter[Source | None] = Counter()

    def acquire(self, config: Config) -> SearchIndex:
        source = config.model if config.settings.search.semantic else None
        self._users[source] += 1
        if source not in self._open:
            self._open[source] = SearchIndex(source, self._store, self._store_changes)
        if embeddings := self._open[source].embeddings:
            embeddings.network = network_variables(config.environment) or embeddings.network
            embeddings.allow_retry()  # A new window may have what the last try lacked.
        return self._open[source]

    async def release(self, index: SearchIndex) -> None:
        self._users -= Counter([index.source])
        if index.source not in self._users and (embeddings := self._open.pop(index.source).embeddings):
            await anyio.to_thread.run_sync(embeddings.close)
