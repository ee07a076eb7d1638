"""Blend keyword and embedding scores into one order. Pure: the vectors are handed in."""

import fnmatch
import math
import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from toolsift.catalog.names import SEPARATORS, squashed
from toolsift.catalog.tool import Tool
from toolsift.search.keywords import KeywordIndex, Scores
from toolsift.search.query import Query
from toolsift.search.words import split_identifier, terms

_KEYWORD_SCALE = 0.25
"""Brings BM25F, divided by the log of the catalog's size, to the range of a cosine."""
_WHOLE_MATCH = 0.5
"""The least that the best keyword hit gets if it has every word of the query, however deep in its schema."""
_SERVER_SHARE = 0.3
_NAMED, _NEARLY_NAMED = 100.0, 50.0
_WEAK_COSINE = 0.35


@dataclass(frozen=True)
class Reasons:
    """The parts of a score, which add up to it."""

    meaning: float
    keywords: float
    server: float
    name: float
    cosine: float | None
    words: dict[str, float]
    """Each matching term's part of `keywords`."""

    @property
    def score(self) -> float:
        return self.meaning + self.keywords + self.server + self.name


class Ranker:
    def __init__(self, tools: Sequence[Tool], previous: "Ranker | None" = None) -> None:
        """A server's tools stand together. What `previous` knows of unchanged servers is reused."""
        self.tools = tools
        self.keywords: KeywordIndex = KeywordIndex(tools, previous.keywords if previous else None)
        self.rows = {tool: row for row, tool in enumerate(tools)}
        self.server_of = np.unique([tool.server for tool in tools], return_inverse=True)[1]
        self.server_sizes = np.bincount(self.server_of)
        self.named: dict[str | tuple[str, ...], list[int]] = defaultdict(list)
        for row, tool in enumerate(tools):
            for key in {
                key
                for name in (tool.name, tool.id)
                for key in (squashed(name) or name, _in_any_order(terms(name)))
                if key
            }:
                self.named[key].append(row)

    def rank(
        self,
        text: str,
        count: int,
        cosines: Scores | None,
        semantic_weight: float,
        among: Collection[Tool] | None = None,
    ) -> "Ranking":
        """`cosines` are the query's to each tool. Without them, keywords alone decide."""
        return Ranking(self, text.strip(), count, cosines if semantic_weight else None, semantic_weight, among)


class Ranking:
    """The outcome of one query."""

    def __init__(
        self,
        ranker: Ranker,
        text: str,
        count: int,
        cosines: Scores | None,
        weight: float,
        among: Collection[Tool] | None,
    ) -> None:
        self._ranker = ranker
        self._query = ranker.keywords.read(text)
        self._cosines = cosines
        self._bm25 = ranker.keywords.scores(self._query)
        self._meaning = np.zeros_like(self._bm25) if cosines is None else weight * cosines
        self._keyword_weight = self._keyword_scale() * (1 if cosines is None else 1 - weight)
        self._blend = self._meaning + self._keyword_weight * self._bm25
        # A tool is likelier to be the one if the rest of its server is on the same subject.
        server_means = np.bincount(ranker.server_of, self._blend) / ranker.server_sizes
        self._server = (0 if cosines is None else _SERVER_SHARE) * server_means
        self._names = self._name_bonuses(text)

        scores = self._blend + self._server[ranker.server_of]
        matches = self._bm25 > 0 if cosines is None else np.ones(len(scores), bool)
        for row, bonus in self._names.items():
            scores[row] += bonus
            matches[row] = True
        self._globbed = _glob_matches(text, ranker.tools)
        rows = np.flatnonzero(matches) if self._globbed is None else self._globbed
        if among is not None:
            rows = np.intersect1d(rows, np.fromiter(map(ranker.rows.__getitem__, among), np.intp), assume_unique=True)
        self._best = _best_first(rows, scores, count)

        self.tools = [ranker.tools[row] for row in self._best]
        self.scores: list[float] = scores[self._best].tolist()
        self.total = len(rows)
        """How many tools matched at all."""

    @property
    def weak(self) -> bool:
        """Whether even the best hit is probably not what was asked for. A hint, and never a reason to hide it."""
        if not self._best or self._globbed is not None or self._best[0] in self._names:
            return False
        share = _share_of_words(self._query, self._ranker.keywords.matches(self._query, self._best[0]))
        if self._cosines is None:
            return share <= 0.5
        return share < 1 and float(self._cosines[self._best[:5]].max()) < _WEAK_COSINE

    def reasons(self, tool: Tool) -> Reasons:
        row = self._ranker.rows[tool]
        words = self._ranker.keywords.matches(self._query, row)
        return Reasons(
            meaning=float(self._meaning[row]),
            keywords=self._keyword_weight * float(self._bm25[row]),
            server=float(self._server[self._ranker.server_of[row]]),
            name=self._names.get(row, 0.0),
            cosine=None if self._cosines is None else float(self._cosines[row]),
            words={term: self._keyword_weight * words[term] for term in sorted(words, key=lambda term: -words[term])},
        )

    def _keyword_scale(self) -> float:
        scale = _KEYWORD_SCALE / math.log(max(len(self._bm25), 3))
        if not self._bm25.any():
            return scale
        best = int(self._bm25.argmax())
        whole = _share_of_words(self._query, self._ranker.keywords.matches(self._query, best)) == 1
        # Only a rare word earns it: one that half the tools have says little.
        rare = np.count_nonzero(self._bm25 > self._bm25[best] / 2) <= 3
        return max(scale, _WHOLE_MATCH / float(self._bm25[best])) if whole and rare else scale

    def _name_bonuses(self, text: str) -> dict[int, float]:
        named = self._ranker.named
        # An identifier with a slip, a wrong plural or its words in another order still names a tool.
        exact, nearly = named.get(squashed(text) or text, []), []
        if not exact and " " not in text:
            nearly = named.get(_in_any_order(self._query.words), [])
            if not nearly and " " in split_identifier(text):
                wanted = squashed(text)
                slips = (key for key in named if isinstance(key, str) and _one_slip_apart(key, wanted))
                nearly = [row for key in slips for row in named[key]]
        bonuses = dict.fromkeys(nearly, _NEARLY_NAMED) | dict.fromkeys(exact, _NAMED)
        for row in bonuses:  # among look-alikes, the very same spelling goes first
            bonuses[row] += _NAMED * (text in (self._ranker.tools[row].id, self._ranker.tools[row].name))
        return bonuses


def _in_any_order(words: Collection[str]) -> tuple[str, ...]:
    return tuple(sorted(set(words)))


def _share_of_words(query: Query, matches: Collection[str]) -> float:
    return sum(word in matches for word in query.words) / max(len(query.words), 1)


def _one_slip_apart(a: str, b: str) -> bool:
    """One letter added, dropped or changed, or two swapped."""
    if abs(len(a) - len(b)) > 1:
        return False
    at = next((at for at, (x, y) in enumerate(zip(a, b, strict=False)) if x != y), min(len(a), len(b)))
    a, b = a[at:], b[at:]
    return a[1:] in (b, b[1:]) or a == b[1:] or a == b[1::-1] + b[2:]


def _glob_matches(text: str, tools: Sequence[Tool]) -> NDArray[np.intp] | None:
    """None unless the query is a pattern."""
    if "*" not in text or " " in text:
        return None
    # A closing ".*" after another star is a regular expression's way to say "*".
    pattern = text[:-2] + "*" if text.endswith(".*") and text.count("*") > 1 else text
    fits = re.compile(fnmatch.translate(pattern), re.IGNORECASE).match
    marks = [mark for mark in SEPARATORS[:-1] if mark in pattern]
    spellings = ((tool.name, tool.id, *(tool.server + mark + tool.name for mark in marks)) for tool in tools)
    return np.array([row for row, names in enumerate(spellings) if any(map(fits, names))], np.intp)


def _best_first(rows: NDArray[np.intp], scores: NDArray[np.floating], count: int) -> list[int]:
    """Ties go by catalog order, so that pages never overlap."""
    if 0 < count < len(rows):
        rows = rows[scores[rows] >= np.partition(scores[rows], -count)[-count]]
    return list(rows[np.argsort(-scores[rows], kind="stable")[:count]].tolist())
