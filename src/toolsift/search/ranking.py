"""Blend keyword and embedding scores into one order. Pure: the vectors are handed in."""

import fnmatch
import math
import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from toolsift.catalog.names import SEPARATORS, squashed
from toolsift.catalog.tool import Tool
from toolsift.search.destructive import asks_to_destroy, is_destructive
from toolsift.search.examples import Requests
from toolsift.search.keywords import ExampleIndex, KeywordIndex, Scores
from toolsift.search.query import Query, stand_ins
from toolsift.search.vectors import Cosines, trust
from toolsift.search.words import runs, split_identifier, terms

_KEYWORD_SCALE = 0.25
"""Brings BM25F, divided by the log of the catalog's size, to the range of a cosine."""
_WHOLE_MATCH = 0.5
"""The least that the best keyword hit gets if it has every word of the query, however deep in its schema."""
_LONE_WORD_MATCH = 1.0
"""The same for a query of one word, whose cosines are mostly noise if the model does not know it."""
_SERVER_SHARE = 0.3
_DEPRECATED_SHARE = 0.8
"""Of its score: enough to put a tool behind its successor, and not to hide one that has none."""
_NAMED, _NEARLY_NAMED = 100.0, 50.0
_EXAMPLE_WORDS = 0.5
"""What a word counts for in a tool's examples, beside 1 in its description."""
_EXAMPLE_MARGIN = 0.15
"""Requests resemble each other more than they resemble definitions, so this is taken off a cosine to one."""
_SAFE_DEPTH = 50
_JUDGED_HITS = 5
_UNRELATED_COSINE, _UNTUNED_UNRELATED_COSINE = 0.4, 0.35
_LENIENT_FIT, _STRICT_FIT = 0.7, 1.2
"""For a hit without examples, which often lacks the query's words though it is right, and for one with them."""
_EXAMPLE_COVERAGE = 0.6
_SHORT_QUERY_TERMS, _SHORT_QUERY_WORDS = 5, 8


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
    def __init__(
        self, tools: Sequence[Tool], previous: "Ranker | None" = None, requests: Requests | None = None
    ) -> None:
        """A server's tools stand together. What `previous` knows of unchanged servers is reused."""
        self.tools = tools
        self.keywords: KeywordIndex = KeywordIndex(tools, previous.keywords if previous else None)
        self.requests = requests = requests or {}
        self.examples: ExampleIndex = ExampleIndex(
            tools, requests, self.keywords, previous.examples if previous else None
        )
        self.taught = np.array([row for row, tool in enumerate(tools) if tool in requests], np.intp)
        """The rows of the tools that have examples."""
        self.trust = trust([len(requests[tools[row]]) for row in self.taught])
        self.rows = {tool: row for row, tool in enumerate(tools)}
        self.server_of = np.unique([tool.server for tool in tools], return_inverse=True)[1]
        self.shares = np.array([_DEPRECATED_SHARE if tool.deprecated else 1 for tool in tools], np.float32)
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
        self._ranker, self._text = ranker, text
        self._query = ranker.keywords.read(text)
        self._cosines = cosines
        self._bm25 = ranker.keywords.scores(self._query) * ranker.shares
        self._meaning = np.zeros_like(self._bm25) if cosines is None else weight * cosines.own * ranker.shares
        self._keyword_weight = self._keyword_scale() * (1 if cosines is None else 1 - weight)
        self._blend = self._meaning + self._keyword_weight * self._bm25
        # A tool is likelier to be the one if the rest of its server is on the same subject.
        server_means = np.bincount(ranker.server_of, self._blend) / ranker.server_sizes
        self._server = (0 if cosines is None else _SERVER_SHARE) * server_means
        self._names = self._name_bonuses(text)

        scores = self._blend + self._server[ranker.server_of]
        example_bm25 = ranker.examples.scores(self._query)
        self._examples = self._example_parts(scores, example_bm25, weight)
        scores += self._examples
        matches = self._bm25 + example_bm25 > 0 if cosines is None else np.ones(len(scores), bool)
        for row, bonus in self._names.items():
            scores[row] += bonus
            matches[row] = True
        self._globbed = _glob_matches(text, ranker.tools)
        rows = np.flatnonzero(matches) if self._globbed is None else self._globbed
        if among is not None:
            rows = np.intersect1d(rows, np.fromiter(map(ranker.rows.__getitem__, among), np.intp), assume_unique=True)
        self._safety = self._safety_bonus(text, rows, scores)
        for row, bonus in self._safety.items():
            scores[row] += bonus
        best = _best_first(rows, scores, max(count, _JUDGED_HITS))
        self._best, self._judged = best[:count], best[:_JUDGED_HITS]

        self.tools = [ranker.tools[row] for row in self._best]
        self.scores: list[float] = scores[self._best].tolist()
        self.total = len(rows)
        """How many tools matched at all."""

    @property
    def by_meaning(self) -> bool:
        """False if keywords alone decided."""
        return self._cosines is not None

    @property
    def by_name(self) -> bool:
        """Whether the query was a pattern, or named the first hit."""
        return self._globbed is not None or any(row in self._names for row in self._judged[:1])

    @cached_property
    def weak(self) -> bool:
        """Whether even the best hits are probably not what was asked for. A hint, and never a reason to hide them."""
        return self.unrelated or (self._may_be_near_miss and not any(map(self._fits, self._judged)))

    @property
    def unrelated(self) -> bool:
        """Whether the hits are not even on the query's subject."""
        if not self._judged or self.by_name:
            return False
        indexes = (self._ranker.keywords, self._ranker.examples)
        share = max(_share_of_words(self._query, index.matches(self._query, self._judged[0])) for index in indexes)
        if self._cosines is None:
            return share <= 0.5
        bar = _UNRELATED_COSINE if self._cosines.tuned else _UNTUNED_UNRELATED_COSINE
        return share < 1 and max(map(self._cosine, self._judged)) < bar

    def reasons(self, tool: Tool) -> Reasons:
        row = self._ranker.rows[tool]
        share = float(self._ranker.shares[row])
        words = {term: share * score for term, score in self._ranker.keywords.matches(self._query, row).items()}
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

    @property
    def _may_be_near_miss(self) -> bool:
        """A whole sentence has names and values that no tool has, and another model's cosines have another range."""
        short = len(self._query.words) <= _SHORT_QUERY_TERMS and len(self._text.split()) <= _SHORT_QUERY_WORDS
        return bool(self._judged) and not self.by_name and short and bool(self._cosines and self._cosines.tuned)

    def _fits(self, row: int) -> bool:
        """A near miss is close in meaning, but has a telling word that the hit lacks: "send a Telegram message"."""
        strictness = 1 if self._has_unknown_name else float(self._ranker.trust[self._ranker.taught == row].sum())
        return self._cosine(row) + self._coverage(row) >= _LENIENT_FIT + strictness * (_STRICT_FIT - _LENIENT_FIT)

    @cached_property
    def _has_unknown_name(self) -> bool:
        """A capitalised word that no tool has is mostly a product that the user has no server for."""
        names = (run for run in runs(self._text)[1:] if run[0].isupper() and not run.isupper())
        asked = (term for name in names for term in terms(name)[:1] if term in self._query.words)
        return not all(map(self._ranker.keywords.tools_with, asked))

    def _cosine(self, row: int) -> float:
        """To the tool, or to one of its examples."""
        assert self._cosines
        to_examples = self._cosines.closest[self._ranker.taught == row] - _EXAMPLE_MARGIN
        return float(max([self._cosines.own[row], *to_examples]))

    def _coverage(self, row: int) -> float:
        """The share of the query's words that the tool has. Rare words count for more, and faint matches for less."""
        words, rarity = self._query.words, self._ranker.keywords.rarity
        covered = sum(rarity(word) * self._strength(word, row) for word in words)
        return covered / sum(map(rarity, words)) if words else 0

    def _strength(self, word: str, row: int) -> float:
        """From 0 to 1: how plainly the tool has the word, or one that stands in for it."""
        keywords = self._ranker.keywords
        return max(
            most * min(index.score(term, row) / keywords.rarity(term), 1)
            for index, most in ((keywords, 1.0), (self._ranker.examples, _EXAMPLE_COVERAGE))
            for term in stand_ins(word)
        )

    def _example_parts(self, scores: NDArray[np.floating], bm25: Scores, weight: float) -> Scores:
        """What examples add to each score, without favouring the tools that happen to have some.

        More text raises the scores of wrong tools too. So examples only reorder the tools that have them: the best of
        those ends up with the score that the best had before. To overtake the others, a tool needs an example that
        fits the query better than their own text does.
        """
        taught, parts = self._ranker.taught, np.zeros_like(bm25)
        if not len(taught):
            return parts
        # The boost for a whole match was worked out for the tools' own words.
        words = _EXAMPLE_WORDS * self._plain_keyword_scale() * bm25[taught]
        gains, alone = self._ranker.trust * words, words
        if self._cosines:
            # Beside meaning, words mostly count the same evidence twice.
            gains = (1 - weight) * gains / 2 + weight * (self._cosines.blended - self._cosines.own[taught])
            alone = (1 - weight) * alone + weight * (self._cosines.closest - _EXAMPLE_MARGIN)
        gains -= max((scores[taught] + gains).max() - scores[taught].max(), 0)
        parts[taught] = np.maximum(gains, alone - self._blend[taught])
        return parts

    def _safety_bonus(self, text: str, rows: NDArray[np.intp], scores: NDArray[np.floating]) -> dict[int, float]:
        """A model tends to call the first hit, so that is not a destructive tool unless the query asks for one."""
        if not len(rows) or self._globbed is not None:
            return {}
        tools, first = self._ranker.tools, int(rows[scores[rows].argmax()])
        if first in self._names or not is_destructive(tools[first]) or asks_to_destroy(text, self._query):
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
        scale = self._plain_keyword_scale()
        if not self._bm25.any():
            return scale
        best = int(self._bm25.argmax())
        whole = _share_of_words(self._query, self._ranker.keywords.matches(self._query, best)) == 1
        # Only a rare word earns it: one that half the tools have says little.
        rare = np.count_nonzero(self._bm25 > self._bm25[best] / 2) <= 3
        least = _LONE_WORD_MATCH if len(self._query.words) == 1 else _WHOLE_MATCH
        return max(scale, least / float(self._bm25[best])) if whole and rare else scale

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
