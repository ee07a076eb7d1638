"""`ToolIndex`: the gateway's search, for people who build agents. It needs no gateway and no event loop."""

import os
import threading
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from toolsift import limits
from toolsift.catalog.definitions import as_mcp
from toolsift.catalog.tool import Tool
from toolsift.config.paths import model_source
from toolsift.defaults import MODEL, SEMANTIC_WEIGHT
from toolsift.search import model as models
from toolsift.search.keywords import Scores
from toolsift.search.passages import vector_key
from toolsift.search.ranking import Ranker


@dataclass(frozen=True)
class Hit:
    server: str
    name: str
    score: float
    """Higher is better. Comparable only within one search."""
    definition: Any
    """The very object that was added, ready to hand to a model."""


@dataclass(frozen=True)
class _Entry:
    tool: Tool
    given: object
    key: str
    vector: Scores | None


@dataclass(frozen=True)
class _Snapshot:
    ranker: Ranker
    entries: dict[Tool, _Entry]
    vectors: Scores | None


class ToolIndex:
    """Search tool definitions by keywords and meaning. Safe to share between threads.

    The model is loaded, and downloaded if need be, before the constructor returns, so the ranking never changes because
    a model arrived late. If that fails it raises `ToolsiftError`. With `semantic=False` no model is used.
    """

    def __init__(
        self, *, semantic: bool = True, semantic_weight: float = SEMANTIC_WEIGHT, model: str | os.PathLike[str] = MODEL
    ) -> None:
        self.semantic_weight = _checked_weight(semantic_weight)
        """From 0, for keywords alone, to 1, for meaning alone."""
        source = model_source(model, Path()) if isinstance(model, str) else Path(model)
        self._model = models.Model(models.find(source) or models.download(source)) if semantic else None
        self._servers: dict[str, dict[str, _Entry]] = {}
        self._snapshot = _Snapshot(Ranker([]), {}, None)
        self._changed = False
        self._lock = threading.Lock()

    def __len__(self) -> int:
        with self._lock:
            return sum(map(len, self._servers.values()))

    def add(self, server: str, tools: Iterable[Any], *, description: str | None = None) -> None:
        """Add MCP, OpenAI or Anthropic tool definitions. One whose name the server already has takes its place."""
        self._put(server, tools, description, keep_others=True)

    def replace(self, server: str, tools: Iterable[Any], *, description: str | None = None) -> None:
        """Make `tools` all that the server has. Only new or changed ones are embedded."""
        self._put(server, tools, description, keep_others=False)

    def remove(self, server: str, name: str | None = None) -> None:
        """Remove one tool, or a whole server. Removing what is not there does nothing."""
        with self._lock:
            if name is None:
                self._servers.pop(server, None)
            else:
                self._servers.get(server, {}).pop(name, None)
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
            cosines = np.vecdot(snapshot.vectors, self._model.embed(query))
        among = None if server is None else [tool for tool in snapshot.entries if tool.server == server]
        ranking = snapshot.ranker.rank(query, limit, cosines, weight, among)
        scored = zip(ranking.tools, ranking.scores, strict=True)
        return [Hit(tool.server, tool.name, score, snapshot.entries[tool].given) for tool, score in scored]

    def _put(self, server: str, tools: Iterable[Any], description: str | None, *, keep_others: bool) -> None:
        if not isinstance(server, str) or isinstance(tools, str | Mapping):
            raise TypeError('Pass a server\'s name and a list of definitions, as in add("github", [tool, ...]).')
        given = [(as_mcp(definition), definition) for definition in getattr(tools, "tools", tools)]  # or a listing
        with self._lock:
            known = self._servers.get(server, {})
            if description is None:
                description = next((entry.tool.server_description for entry in known.values()), "")
            kept = [(entry.tool.definition, entry.given) for entry in known.values()] if keep_others else []
            entries = (self._entry(Tool(server, mcp, description), original, known) for mcp, original in kept + given)
            self._servers[server] = {entry.tool.name: entry for entry in entries}
            self._changed = True

    def _entry(self, tool: Tool, given: object, known: Mapping[str, _Entry]) -> _Entry:
        if self._model is None:
            return _Entry(tool, given, "", None)
        old = known.get(tool.name)
        key = old.key if old and old.tool.definition is tool.definition else vector_key("", tool)
        return _Entry(tool, given, key, old.vector if old and old.key == key else self._model.embed_tool(tool))

    def _current(self) -> _Snapshot:
        with self._lock:
            if self._changed:
                # Sorted as the gateway sorts, so that ties do not depend on the order of adding.
                entries = {
                    entry.tool: entry for name in sorted(self._servers) for entry in self._servers[name].values()
                }
                vectors = [entry.vector for entry in entries.values() if entry.vector is not None]
                ranker = Ranker(list(entries), self._snapshot.ranker)
                self._snapshot = _Snapshot(ranker, entries, np.array(vectors) if vectors else None)
                self._changed = False
            return self._snapshot


def _checked_weight(weight: float) -> float:
    if not 0 <= weight <= 1:
        raise ValueError(f"semantic_weight should be from 0 to 1, not {weight}.")
    return weight
