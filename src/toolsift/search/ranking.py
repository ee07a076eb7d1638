"""Blend keyword and embedding scores into one order. Pure: the vectors are handed in."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from toolsift.catalog.tool import Tool
from toolsift.search.by_name import NameIndex, glob_matches
from toolsift.search.destructive import asks_to_destroy, is_destructive
from toolsift.search.examples import Requests
from toolsift.search.fit import Fit
from toolsift.search.keywords import ExampleIndex, KeywordIndex, Scores
from toolsift.search.vectors import Cosines
from toolsift.search.words import terms

_KEYWORD_SCALE = 0.25
"""Brings BM25F, divided by the log of the catalog's size, to the range of a cosine."""
_WHOLE_MATCH = 0.5
"""The least that the best keyword hit gets if it has every word of the query, however deep in its schema."""
_LONE_WORD_MATCH = 1.0
"""The same for a query of one word, whose cosines are mostly noise if the model does not know it."""
_SERVER_SHARE = 0.3
_DEPRECATED_SHARE = 0.8
"""Of its score: enough to put a tool behind its successor, and not to hide one that has none."""
_EXAMPLE_WORDS = 0.5
"""What a word counts for in a tool's examples, beside 1 in its description."""
_SAFE_DEPTH = 50
"""How far down to look for a harmless tool to put ahead of a destructive one."""
_JUDGED_HITS = 5


@dataclass(frozen=True)
class Reasons:
    """The parts of a score, which add up to it."""

    meaning: float
    keywords: float
    server: float
    name: float
    examples: float
    """Below 0 if other tools' examples fit better."""
    safety: float
    """What put it ahead of a destructive tool that the query did not ask for."""
    cosine: float | None
    words: dict[str, float]
    """Each matching term's part of `keywords`."""

    @property
    def score(self) -> float:
        return self.meaning + self.keywords + self.server + self.name + self.examples + self.safety


class Ranker:
    """A catalog's indexes, which all know a tool by its row in `tools`."""

    def __init__(
        self, tools: Sequence[Tool], previous: "Ranker | None" = None, requests: Requests | None = None
    ) -> None:
        """`tools` are grouped by server. What `previous` knows of unchanged servers is reused."""
        self.tools = tools
        self.keywords: KeywordIndex = KeywordIndex(tools, previous.keywords if previous else None)
        self.examples: ExampleIndex = ExampleIndex(
            tools, requests or {}, self.keywords, previous.examples if previous else None
        )
        self.names = NameIndex(tools)
        self.rows = {tool: row for row, tool in enumerate(tools)}
        self.server_of = np.unique([tool.server for tool in tools], return_inverse=True)[1]
        self.server_sizes = np.bincount(self.server_of)
        self.discounts = np.array([_DEPRECATED_SHARE if tool.deprecated else 1 for tool in tools], np.float32)

    def rank(
        self,
        text: str,
        count: int,
        cosines: Cosines | None,
        semantic_weight: float,
        among: Collection[Tool] | None = None,
    ) -> "Ranking":
        """Without `cosines`, keywords alone decide."""
        return Ranking(self, text.strip(), count, cosines if semantic_weight else None, semantic_weight, among)


class Ranking:
    """The outcome of one query."""

    def __init__(
        self,
        ranker: Ranker,
        text: str,
        count: int,
        cosines: Cosines | None,
        weight: float,
        among: Collection[Tool] | None,
    ) -> None:
        self._ranker = ranker
        self._query = ranker.keywords.read(text)
        self._cosines = cosines
        self._bm25 = ranker.keywords.scores(self._query) * ranker.discounts
        self._meaning = np.zeros_like(self._bm25) if cosines is None else weight * cosines.own * ranker.discounts
        self._keyword_weight = self._keyword_scale() * (1 if cosines is None else 1 - weight)
        self._blend = self._meaning + self._keyword_weight * self._bm25
        # A tool is likelier to be the one if the rest of its server is on the same subject.
        server_means = np.bincount(ranker.server_of, self._blend) / ranker.server_sizes
        self._server = (0 if cosines is None else _SERVER_SHARE) * server_means
        self._names = ranker.names.bonuses(self._query)

        scores = self._blend + self._server[ranker.server_of]
        example_bm25 = ranker.examples.scores(self._query)
        self._examples = self._example_parts(scores, example_bm25, weight)
        scores += self._examples
        matches = self._bm25 + example_bm25 > 0 if cosines is None else np.ones(len(scores), bool)
        for row, bonus in self._names.items():
            scores[row] += bonus
            matches[row] = True
        self._globbed = glob_matches(text, ranker.tools)
        rows = np.flatnonzero(matches) if self._globbed is None else self._globbed
        if among is not None:
            rows = np.intersect1d(rows, np.fromiter(map(ranker.rows.__getitem__, among), np.intp), assume_unique=True)
        self._safety = self._safety_bonus(rows, scores)
        for row, bonus in self._safety.items():
            scores[row] += bonus
        best = _best_first(rows, scores, max(count, _JUDGED_HITS))

        self.tools = [ranker.tools[row] for row in best[:count]]
        self.scores: list[float] = scores[best[:count]].tolist()
        self.total = len(rows)
        """How many tools matched at all."""
        self.by_meaning = cosines is not None
        """False if keywords alone decided."""
        self.by_name = self._globbed is not None or any(row in self._names for row in best[:1])
        """Whether the query was a pattern, or named the first hit."""
        judged = [] if self.by_name else best[:_JUDGED_HITS]
        self._fit = Fit(self._query, judged, ranker.keywords, ranker.examples, cosines) if judged else None

    @property
    def weak(self) -> bool:
        """Whether even the best hits are probably not what was asked for. A hint, and never a reason to hide them."""
        return bool(self._fit and (self._fit.unrelated or self._fit.near_miss))

    @property
    def unrelated(self) -> bool:
        """Whether the hits are not even on the query's subject."""
        return bool(self._fit and self._fit.unrelated)

    def is_closer_to(self, vector: Scores) -> bool:
        """Whether the query is closer in meaning to `vector` than to any of the best hits."""
        if not (self._cosines and self._fit):
            return False
        return float(self._cosines.query @ vector) > max(map(self._cosines.best, self._fit.rows))

    def reasons(self, tool: Tool) -> Reasons:
        row = self._ranker.rows[tool]
        discount = float(self._ranker.discounts[row])
        words = {term: discount * score for term, score in self._ranker.keywords.matches(self._query, row).items()}
        return Reasons(
            meaning=float(self._meaning[row]),
            keywords=self._keyword_weight * float(self._bm25[row]),
            server=float(self._server[self._ranker.server_of[row]]),
            name=self._names.get(row, 0.0),
            examples=float(self._examples[row]),
            safety=self._safety.get(row, 0.0),
            cosine=None if self._cosines is None else float(self._cosines.own[row]),
            words={term: self._keyword_weight * words[term] for term in sorted(words, key=lambda term: -words[term])},
        )

    def _example_parts(self, scores: NDArray[np.floating], bm25: Scores, weight: float) -> Scores:
        """What examples add to each score, without favouring the tools that happen to have some.

        More text raises the scores of wrong tools too. So examples only reorder the tools that have them: the best of
        those ends up with the score that the best had before. To overtake the others, a tool needs an example that
        fits the query better than their own text does.
        """
        rows, parts = self._ranker.examples.with_examples, np.zeros_like(bm25)
        if not len(rows):
            return parts
        # The boost for a whole match was worked out for the tools' own words.
        words = _EXAMPLE_WORDS * self._plain_keyword_scale() * bm25[rows]
        # `gains` add to a tool's own score, while `alone` is what its examples would score in place of its own text.
        gains, alone = self._ranker.examples.trust[rows] * words, words
        if self._cosines:
            # Beside meaning, words mostly count the same evidence twice.
            gains = (1 - weight) * gains / 2 + weight * (self._cosines.blended - self._cosines.own)[rows]
            alone = (1 - weight) * alone + weight * self._cosines.closest_example[rows]
        gains -= max((scores[rows] + gains).max() - scores[rows].max(), 0)
        parts[rows] = np.maximum(gains, alone - self._blend[rows])
        return parts

    def _safety_bonus(self, rows: NDArray[np.intp], scores: NDArray[np.floating]) -> dict[int, float]:
        """A model tends to call the first hit, so that is not a destructive tool unless the query asks for one."""
        if not len(rows) or self._globbed is not None:
            return {}
        tools, first = self._ranker.tools, int(rows[scores[rows].argmax()])
        if first in self._names or not is_destructive(tools[first]) or asks_to_destroy(self._query):
            return {}
        # The user's own words for a tool ask for it, in whatever language.
        given = (*tools[first].keywords, *tools[first].examples)
        if any(words and {*words} <= {*self._query.words} for words in map(terms, given)):
            return {}
        safe = next((row for row in _best_first(rows, scores, _SAFE_DEPTH) if not is_destructive(tools[row])), None)
        return {} if safe is None else {safe: float(scores[first] - scores[safe]) + 0.001}

    def _plain_keyword_scale(self) -> float:
        return _KEYWORD_SCALE / math.log(max(len(self._bm25), 3))

    def _keyword_scale(self) -> float:
        """The plain scale, or more if few tools match and the best has every word of the query."""
        scale = self._plain_keyword_scale()
        if not self._bm25.any():
            return scale
        best = int(self._bm25.argmax())
        whole = self._ranker.keywords.share_of_words(self._query, best) == 1
        # Only a rare word earns it: one that half the tools have says little.
        rare = np.count_nonzero(self._bm25 > self._bm25[best] / 2) <= 3
        least = _LONE_WORD_MATCH if len(self._query.words) == 1 else _WHOLE_MATCH
        return max(scale, least / float(self._bm25[best])) if whole and rare else scale


def _best_first(rows: NDArray[np.intp], scores: NDArray[np.floating], count: int) -> list[int]:
    """Ties go by catalog order, so that pages never overlap."""
    if 0 < count < len(rows):
        rows = rows[scores[rows] >= np.partition(scores[rows], -count)[-count]]
    return list(rows[np.argsort(-scores[rows], kind="stable")[:count]].tolist())
