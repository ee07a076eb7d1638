"""BM25F: keyword scores, where a word counts for more in a tool's name than in a parameter's description."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, count, groupby

import numpy as np
from numpy.typing import NDArray

from toolsift.catalog.tool import Tool
from toolsift.search.examples import Requests, trust
from toolsift.search.fields import WEIGHTS, fields_of
from toolsift.search.query import Query, Speller, read_query
from toolsift.search.words import terms

Scores = NDArray[np.float32]

_K1, _B = 1.2, 0.75
"""BM25's usual values, for how soon repeats stop counting and how much a long field is discounted."""
_SYNONYM_WEIGHT = 0.4


class _ServerTerms:
    """The slow part of indexing, kept per server so that a change to one does not cost the others."""

    def __init__(self, tools: Iterable[Sequence[str]]) -> None:
        """Each tool is a text for each field."""
        vocabulary: dict[str, int] = defaultdict(count().__next__)
        ids: list[int] = []
        lengths = []
        for fields in tools:
            found = list(map(terms, fields))
            ids += map(vocabulary.__getitem__, chain.from_iterable(found))
            lengths.append(list(map(len, found)))
        self.lengths = np.array(lengths, np.int64)
        self.occurrences = np.array(ids, np.int32)
        self.vocabulary = list(vocabulary)


class _Index:
    """Each term's score in each tool is worked out in advance, so a query only adds a few short arrays."""

    def __init__(self, servers: Sequence[_ServerTerms], weights: Sequence[float], beside: "_Index | None") -> None:
        """A term that is common in the index `beside` counts as common here too."""
        self._vocabulary: dict[str, int] = {}
        occurrences = np.concatenate([np.zeros(0, np.int64), *map(self._occurrences, servers)])
        lengths = np.concatenate([np.zeros((0, len(weights)), np.int64), *(server.lengths for server in servers)])
        size = self._size = len(lengths)

        # What one occurrence is worth in each field of each tool: less in a field that is longer than usual.
        usual = np.maximum(lengths.sum(axis=0) / np.maximum(np.count_nonzero(lengths, axis=0), 1), 1)
        worth = np.array(weights) / (1 - _B + _B * lengths / usual)
        rows = np.repeat(np.arange(size), lengths.sum(axis=1))
        pairs, pair_of = np.unique(occurrences * size + rows, return_inverse=True)
        frequency = np.bincount(pair_of, np.repeat(worth.ravel(), lengths.ravel()), len(pairs))

        term_ids, self._rows = np.divmod(pairs, max(size, 1))
        tools_with = np.bincount(term_ids, minlength=len(self._vocabulary))
        common = np.maximum(tools_with, list(map(beside.tools_with, self._vocabulary))) if beside else tools_with
        rarity = np.log(1 + (size - common + 0.5) / (common + 0.5))
        self._scores = (rarity[term_ids] * frequency * (_K1 + 1) / (frequency + _K1)).astype(np.float32)
        self._starts: list[int] = [0, *np.cumsum(tools_with).tolist()]

    def tools_with(self, term: str) -> int:
        term_id = self._vocabulary.get(term)
        return 0 if term_id is None else self._starts[term_id + 1] - self._starts[term_id]

    def rarity(self, term: str) -> float:
        """About what the term scores in a tool that has it once, in a field of weight 1."""
        tools_with = self.tools_with(term)
        return math.log(1 + (self._size - tools_with + 0.5) / (tools_with + 0.5))

    def scores(self, query: Query) -> Scores:
        """A word scores by itself or by its best synonym, whichever is more."""
        total = np.zeros(self._size, np.float32)
        for term, weight in query.weights.items():
            span = self._span(term)
            total[self._rows[span]] += weight * self._scores[span]
        for word in query.synonyms:
            best = np.max([weight * self._column(term) for term, weight in self._synonyms(query, word)], axis=0)
            total += np.maximum(best - query.weights[word] * self._column(word), 0)
        return total

    def matches(self, query: Query, row: int) -> dict[str, float]:
        """What each term adds to one tool's score."""
        found = {term: weight * self.score(term, row) for term, weight in query.weights.items()}
        for word in query.synonyms:
            best, synonym = max((weight * self.score(term, row), term) for term, weight in self._synonyms(query, word))
            found[synonym] = best - found[word]
        return {term: score for term, score in found.items() if score > 0}

    def share_of_words(self, query: Query, row: int) -> float:
        """How many of the query's own words the tool has, from 0 to 1."""
        return sum(self.score(word, row) > 0 for word in query.words) / max(len(query.words), 1)

    def score(self, term: str, row: int) -> float:
        span = self._span(term)
        at = span.start + int(self._rows[span].searchsorted(row))
        return float(self._scores[at]) if at < span.stop and self._rows[at] == row else 0

    def _synonyms(self, query: Query, word: str) -> Iterator[tuple[str, float]]:
        """With their weights. However rare a synonym is, it says no more than the word that it stands for."""
        for term in query.synonyms[word]:
            yield term, _SYNONYM_WEIGHT * min(self.rarity(word) / self.rarity(term), 1)

    def _column(self, term: str) -> Scores:
        """The term's score in every tool."""
        column, span = np.zeros(self._size, np.float32), self._span(term)
        column[self._rows[span]] = self._scores[span]
        return column

    def _span(self, term: str) -> slice:
        term_id = self._vocabulary.get(term)
        return slice(0, 0) if term_id is None else slice(self._starts[term_id], self._starts[term_id + 1])

    def _occurrences(self, server: _ServerTerms) -> NDArray[np.int64]:
        shared_ids = [self._vocabulary.setdefault(term, len(self._vocabulary)) for term in server.vocabulary]
        return np.array(shared_ids, np.int64)[server.occurrences]


class KeywordIndex(_Index):
    """The tools' own words."""

    def __init__(self, tools: Sequence[Tool], previous: "KeywordIndex | None" = None) -> None:
        reusable = previous._servers if previous else {}
        self._servers: dict[tuple[Tool, ...], tuple[_ServerTerms, set[str]]] = {
            server: reusable.get(server) or (_ServerTerms(fields_of(server)), _name_terms(server))
            for server in _by_server(tools)
        }
        super().__init__([found for found, _ in self._servers.values()], list(WEIGHTS.values()), None)
        self._speller = Speller({term for _, names in self._servers.values() for term in names})

    def read(self, text: str) -> Query:
        return read_query(text, self._vocabulary, self._speller)


class ExampleIndex(_Index):
    """The words of the tools' example requests. Apart from their own, so that what examples add can be told."""

    def __init__(
        self, tools: Sequence[Tool], requests: Requests, own: KeywordIndex, previous: "ExampleIndex | None" = None
    ) -> None:
        reusable = previous._servers if previous else {}
        texts = [tuple((" ".join(requests.get(tool, ())),) for tool in server) for server in _by_server(tools)]
        self._servers: dict[object, _ServerTerms] = {text: reusable.get(text) or _ServerTerms(text) for text in texts}
        super().__init__([self._servers[text] for text in texts], [1.0], own)
        self.trust = np.array([trust(requests.get(tool, ())) for tool in tools], np.float32)
        """How far each tool's examples count. It is 0 for a tool that has none."""
        self.with_examples = np.flatnonzero(self.trust)


def _by_server(tools: Sequence[Tool]) -> Iterator[tuple[Tool, ...]]:
    return (tuple(group) for _, group in groupby(tools, lambda tool: tool.server))


def _name_terms(tools: Sequence[Tool]) -> set[str]:
    return {term for tool in tools for term in terms(tool.id)}
