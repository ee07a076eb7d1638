"""Get the model and every tool's vector ready in a background thread. Until they are, searches use keywords."""

from __future__ import annotations

import logging
import math
import random
import threading
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from toolsift import memory
from toolsift.catalog.tool import Tool
from toolsift.errors import ModelError, StoreError
from toolsift.search import model, proxied_download
from toolsift.search.passages import Embeddable, vector_key
from toolsift.search.small_talk import small_talk_vector
from toolsift.store.store import Store

if TYPE_CHECKING:
    from toolsift.search.keywords import Scores

logger = logging.getLogger(__name__)

_BATCH = 16
"""Vectors saved at a time, so that little is lost at exit and gateways that run side by side share the work."""
_QUICK_VECTORS = 128
_RETRY_SECONDS = 600


class Embeddings:
    """One model, and the vectors that it has made. They are kept in the store."""

    def __init__(self, source: model.Source, store: Store) -> None:
        self._source = source
        self._identity = ""
        self._keys: WeakKeyDictionary[Tool, tuple[str, str]] = WeakKeyDictionary()
        """For each tool, the identity of a model and the key of the tool's vector under that model."""
        self.problem = ""
        self.network: dict[str, str] = {}
        """The proxy and certificate variables of the latest window that has any, for the download."""
        self._store = store
        self._model: model.Model | None = None
        self.downloading = False
        self._failed_at = -math.inf
        self._missing: dict[str, Embeddable] = {}
        self._unsaved: dict[str, bytes] = {}
        """Vectors that the store would not take."""
        self._worker: threading.Thread | None = None
        self._closed = False
        self._progress = threading.Condition()

    @property
    def busy(self) -> bool:
        return self._worker is not None

    @property
    def tuned(self) -> bool:
        return bool(self._model and self._model.tuned)

    @property
    def activity(self) -> str:
        if self.downloading:
            return "Downloading the search model (once)"
        left = len(self._missing)
        return f"Embedding tools and their examples: {left:,} to go" if left else "Loading the search model"

    def prepare(self, items: Sequence[Embeddable], *, load: bool) -> None:
        """Start on whichever vectors are missing. With `load`, get the model ready even if none is."""
        if self._closed or time.monotonic() < self._failed_at + _RETRY_SECONDS:
            return
        missing = list(self._lacking(self._keyed(items)).items())
        random.shuffle(missing)  # Gateways that start together should not all embed the same ones.
        with self._progress:
            self._missing.update(missing)
            if not self._worker and (self._missing or (load and not self._model)):
                # A daemon, because a download cannot be interrupted and must not hold up the exit.
                self._worker = threading.Thread(target=self._work, name="toolsift-embeddings", daemon=True)
                self._worker.start()

    def allow_retry(self) -> None:
        """After a failure, the next use need not wait before it tries again."""
        self._failed_at = -math.inf

    def lacking(self, items: Sequence[Embeddable]) -> set[Embeddable]:
        keys = self._lacking(self._keyed(items))
        return {item for item in items if self._key(item) in keys}

    def wait_if_nearly_ready(self, seconds: float) -> None:
        """Loading a model that is on disk takes a moment, and is worth it. A download or a long queue is not."""
        with self._progress:
            self._progress.wait_for(
                lambda: not self.busy or self.downloading or len(self._missing) > _QUICK_VECTORS, seconds
            )

    def matrix(self, items: Sequence[Embeddable]) -> Scores | None:
        """A row for each item, or None while the model or any vector is missing."""
        import numpy as np

        if self._model is None:
            return None
        keys = list(map(self._key, items))
        if any(key in self._missing for key in keys):  # The rest of the queue may be another window's.
            return None
        try:
            vectors = self._store.vectors(keys) | self._unsaved
            return np.frombuffer(b"".join(vectors[key] for key in keys), np.float32).reshape(len(keys), -1)
        except (StoreError, KeyError, ValueError):
            return None

    def embed(self, text: str) -> Scores:
        assert self._model
        return self._model.embed(text)

    @cached_property
    def small_talk(self) -> Scores:
        return small_talk_vector(self.embed)

    def close(self) -> None:
        """Wait until the model is idle: the interpreter may crash if it exits during inference."""
        with self._progress:
            self._closed = True
            self._progress.wait_for(lambda: not self.busy or self.downloading, 5)

    def _key(self, item: Embeddable) -> str:
        identity = self._identity = self._identity or model.identity(self._source)
        if isinstance(item, str):
            return vector_key(identity, item)
        if self._keys.get(item, ("", ""))[0] != identity:
            self._keys[item] = identity, vector_key(identity, item)
        return self._keys[item][1]

    def _keyed(self, items: Iterable[Embeddable]) -> dict[str, Embeddable]:
        return {self._key(item): item for item in items}

    def _lacking(self, items: dict[str, Embeddable]) -> dict[str, Embeddable]:
        stored = set(self._unsaved)
        with suppress(StoreError):
            stored |= self._store.vector_keys(list(items))
        return {key: item for key, item in items.items() if key not in stored}

    def _work(self) -> None:
        try:
            self._model = self._model or self._load()
            self.problem = ""
            while batch := self._next_batch():
                self._embed_batch(batch)
            memory.give_back()
        except Exception as error:  # Whatever went wrong, keywords still answer.
            self.problem = str(error) if isinstance(error, ModelError) else f"The search model failed: {error!r}."
            logger.info("%s Search uses keywords only.", self.problem)
            with self._progress:
                self._failed_at, self._worker, self.downloading = time.monotonic(), None, False
                self._missing.clear()
                self._progress.notify_all()

    def _load(self) -> model.Model | None:
        if not (files := model.find(self._source)):
            self._set_downloading(True)
            files = proxied_download.download(self._source, self.network)
            self._set_downloading(False)
        self._identity = model.identity(self._source)  # Only now is it certain which files the name stands for.
        return None if self._closed else model.Model(files)

    def _set_downloading(self, downloading: bool) -> None:
        with self._progress:
            self.downloading = downloading
            self._progress.notify_all()

    def _next_batch(self) -> dict[str, Embeddable]:
        with self._progress:
            batch = {} if self._closed else dict(islice(self._missing.items(), _BATCH))
            if not batch:
                self._worker = None
            self._progress.notify_all()
            return batch

    def _embed_batch(self, batch: dict[str, Embeddable]) -> None:
        assert self._model
        lacking = self._lacking(self._keyed(batch.values()))
        vectors = {key: self._model.vector_of(item).tobytes() for key, item in lacking.items() if not self._closed}
        try:
            self._store.save_vectors(vectors)
        except StoreError:
            self._unsaved = self._unsaved | vectors
        with self._progress:
            for key in batch:
                del self._missing[key]
