"""`ToolIndex`: the gateway's search, for people who build agents. It needs no gateway and no event loop."""

import os
import threading
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from toolsift import limits
from toolsift.catalog.definitions import as_mcp
from toolsift.catalog.tool import Tool
from toolsift.config.paths import model_source
from toolsift.defaults import MODEL, SEMANTIC_WEIGHT
from toolsift.search import model as models
from toolsift.search.examples import requests_for
from toolsift.search.keywords import Scores
from toolsift.search.passages import Embeddable, embedded, vector_key
from toolsift.search.ranking import Ranker
from toolsift.search.vectors import Vectors
from toolsift.store.store import Store


@dataclass(frozen=True)
class Hit:
    server: str
    name: str
    score: float
    """Higher is better. Comparable only within one search."""
    definition: Any
    """The very object that was added, ready to hand to a model."""
    weak: bool = False
    """True for every hit of a search if probably no tool fits."""


@dataclass(frozen=True)
class _Server:
    given: dict[Tool, object] = field(default_factory=dict)
    """Each tool, with the object that it was added as."""
    requests: Mapping[Tool, Sequence[str]] = field(default_factory=dict)
    keys: dict[Embeddable, str] = field(default_factory=dict)
    vectors: dict[str, Scores] = field(default_factory=dict)
    """Each is under the key that `keys` gives its tool or request."""


@dataclass(frozen=True)
class _Snapshot:
    ranker: Ranker
    given: dict[Tool, object]
    vectors: Vectors | None


class ToolIndex:
    """Search tool definitions by keywords and meaning. Safe to share between threads.

    The model is loaded, and downloaded if need be, before the constructor returns, so the ranking never changes because
    a model arrived late. If that fails it raises `ToolsiftError`. With `semantic=False` no model is used.

    `examples=False` leaves out the built-in example requests for popular servers. `cache` is a folder in which vectors
    are kept, so that the next process need not embed the same tools again.
    """

    def __init__(
        self,
        *,
        semantic: bool = True,
        semantic_weight: float = SEMANTIC_WEIGHT,
        model: str | os.PathLike[str] = MODEL,
        examples: bool = True,
        cache: str | os.PathLike[str] | None = None,
    ) -> None:
        self.semantic_weight = _checked_weight(semantic_weight)
        """From 0, for keywords alone, to 1, for meaning alone."""
        if not isinstance(examples, bool):
            raise TypeError(f"examples should be True or False, not a {type(examples).__name__}.")
        self._examples = examples
        self._cache = None if cache is None else Path(cache).expanduser().absolute()
        source = model_source(model, Path()) if isinstance(model, str) else Path(model)
        self._model = models.Model(models.find(source) or models.download(source)) if semantic else None
        self._identity = models.identity(source) if semantic else ""
        self._servers: dict[str, _Server] = {}
        self._snapshot = _Snapshot(Ranker([]), {}, None)
        self._changed = False
        self._lock = threading.Lock()

    def __len__(self) -> int:
        with self._lock:
            return sum(len(server.given) for server in self._servers.values())

    def add(self, server: str, tools: Iterable[Any], *, description: str | None = None) -> None:
        """Add definitions, frameworks' tools or functions. One whose name the server already has takes its place."""
        self._put(server, tools, description, keep_others=True)

    def replace(self, server: str, tools: Iterable[Any], *, description: str | None = None) -> None:
        """Make `tools` all that the server has. Only new or changed ones are embedded."""
        self._put(server, tools, description, keep_others=False)

    def remove(self, server: str, name: str | None = None) -> None:
        """Remove one tool, or a whole server. Removing what is not there does nothing."""
        with self._lock:
            if name is None:
                self._servers.pop(server, None)
            elif known := self._servers.get(server):
                kept = {tool: given for tool, given in known.given.items() if tool.name != name}
                self._servers[server] = self._server_with(kept, known)
            self._changed = True

    def search(
        self, query: str, limit: int = 5, *, server: str | None = None, semantic_weight: float | None = None
    ) -> list[Hit]:
        """The best tools for a query, best first. Only the start of a very long query is read."""
        weight = _checked_weight(self.semantic_weight if semantic_weight is None else semantic_weight)
        if not isinstance(query, str):
            raise TypeError(f"query should be a string, not {type(query).__name__}.")
        if not isinstance(limit, int) or limit < 0:
            raise ValueError(f"limit should be a whole number, 0 or more, not {limit!r}. For all, pass len(index).")
        if not (query := query.strip()[: limits.QUERY_CHARS]):
            return []
        snapshot = self._current()
        cosines = None
        if self._model and weight and snapshot.vectors is not None:
            cosines = snapshot.vectors.compare(self._model.embed(query))
        among = None if server is None else [tool for tool in snapshot.given if tool.server == server]
        ranking = snapshot.ranker.rank(query, limit, cosines, weight, among)
        scored, weak = zip(ranking.tools, ranking.scores, strict=True), ranking.weak
        return [Hit(tool.server, tool.name, score, snapshot.given[tool], weak) for tool, score in scored]

    def _put(self, server: str, tools: Iterable[Any], description: str | None, *, keep_others: bool) -> None:
        if not isinstance(server, str) or isinstance(tools, str | Mapping):
            raise TypeError('Pass a server\'s name and a list of definitions, as in add("github", [tool, ...]).')
        # `tools` may be the SDK's result of a listing.
        given = [(as_mcp(definition), definition) for definition in getattr(tools, "tools", tools)]
        with self._lock:
            known = self._servers.get(server, _Server())
            former = next((tool.server_description for tool in known.given), "")
            about = former if description is None else description
            kept = [
                (tool if about == former else Tool(server, tool.definition, about), original)
                for tool, original in known.given.items()
                if keep_others
            ]
            added = [(Tool(server, mcp, about), original) for mcp, original in given]
            by_name = {tool.name: (tool, original) for tool, original in kept + added}
            self._servers[server] = self._server_with(dict(by_name.values()), known)
            self._changed = True

    def _server_with(self, given: dict[Tool, object], known: _Server) -> _Server:
        """Embeds only what neither `known` nor the cache has."""
        tools = list(given)
        requests = requests_for(tools, built_in=self._examples)
        if self._model is None:
            return _Server(given, requests)
        keys = {item: known.keys.get(item) or vector_key(self._identity, item) for item in embedded(tools, requests)}
        missing = {key: item for item, key in keys.items() if key not in known.vectors}
        vectors = known.vectors | self._embed(self._model, missing)
        return _Server(given, requests, keys, {key: vectors[key] for key in keys.values()})

    def _embed(self, model: models.Model, items: Mapping[str, Embeddable]) -> dict[str, Scores]:
        if self._cache is None or not items:
            return {key: model.vector_of(item) for key, item in items.items()}
        with Store(self._cache) as store:
            stored = store.vectors(list(items))
            new = {key: model.vector_of(item).tobytes() for key, item in items.items() if key not in stored}
            if new:
                store.save_vectors(new)
        return {key: np.frombuffer(vector, np.float32) for key, vector in (stored | new).items()}

    def _current(self) -> _Snapshot:
        with self._lock:
            if self._changed:
                # Sorted as the gateway sorts, so that ties do not depend on the order of adding.
                servers = [self._servers[name] for name in sorted(self._servers)]
                given = {tool: original for server in servers for tool, original in server.given.items()}
                requests = {tool: texts for server in servers for tool, texts in server.requests.items()}
                rows = {item: server.vectors[key] for server in servers for item, key in server.keys.items()}
                tools, vectors = list(given), None
                if self._model and rows:
                    matrix = np.array([rows[item] for item in embedded(tools, requests)])
                    vectors = Vectors(tools, requests, matrix, tuned=self._model.tuned)
                self._snapshot = _Snapshot(Ranker(tools, self._snapshot.ranker, requests), given, vectors)
                self._changed = False
            return self._snapshot


def _checked_weight(weight: float) -> float:
    if not 0 <= weight <= 1:
        raise ValueError(f"semantic_weight should be from 0 to 1, not {weight}.")
    return weight
