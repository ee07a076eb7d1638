"""BM25F: keyword scores, where a word counts for more in a tool's name than in a parameter's description."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import count, groupby

import numpy as np
from numpy.typing import NDArray

from toolsift.catalog.tool import Tool
from toolsift.search.fields import WEIGHTS, fields_of
from toolsift.search.query import Query, Speller, read_query
from toolsift.search.words import terms

Scores = NDArray[np.float32]

_K1 = 1.2
_B = 0.75


class _ServerTerms:
    """The slow part of indexing, kept per server so that a change to one does not cost the others."""

    def __init__(self, tools: Sequence[Tool]) -> None:
        vocabulary: dict[str, int] = defaultdict(count().__next__)
        ids: list[int] = []
        self.lengths = np.zeros((len(tools), len(WEIGHTS)), np.int64)
        for row, fields in enumerate(fields_of(tools)):
            for column, found in enumerate(map(terms, fields)):
                ids += map(vocabulary.__getitem__, found)
                self.lengths[row, column] = len(found)
        self.occurrences = np.array(ids, np.int32)
        self.vocabulary = list(vocabulary)
        self.name_terms = {term for tool in tools for term in terms(tool.id)}


class KeywordIndex:
    """Each term's score in each tool is worked out in advance, so a query only adds a few short arrays."""

    def __init__(self, tools: Sequence[Tool], previous: "KeywordIndex | None" = None) -> None:
        size = self._size = len(tools)
        reusable = previous._servers if previous else {}
        groups = (tuple(group) for _, group in groupby(tools, lambda tool: tool.server))
        self._servers: dict[tuple[Tool, ...], _ServerTerms] = {g: reusable.get(g) or _ServerTerms(g) for g in groups}
        self._speller = Speller({term for server in self._servers.values() for term in server.name_terms})
        self._vocabulary: dict[str, int] = {}
        occurrences = np.concatenate([np.zeros(0, np.int64), *map(self._occurrences, self._servers.values())])
        lengths = np.concatenate([np.zeros((0, len(WEIGHTS)), np.int64), *(s.lengths for s in self._servers.values())])

        # What one occurrence is worth in each field of each tool: less in a field that is longer than usual.
        usual = np.maximum(lengths.sum(axis=0) / np.maximum(np.count_nonzero(lengths, axis=0), 1), 1)
        worth = np.array(list(WEIGHTS.values())) / (1 - _B + _B * lengths / usual)
        rows = np.repeat(np.arange(size), lengths.sum(axis=1))
        pairs, pair_of = np.unique(occurrences * size + rows, return_inverse=True)
        frequency = np.bincount(pair_of, np.repeat(worth.ravel(), lengths.ravel()), len(pairs))

        term_ids, self._rows = np.divmod(pairs, max(size, 1))
        tools_with = np.bincount(term_ids, minlength=len(self._vocabulary))
        rarity = np.log(1 + (size - tools_with + 0.5) / (tools_with + 0.5))
        self._scores = (rarity[term_ids] * frequency * (_K1 + 1) / (frequency + _K1)).astype(np.float32)
        self._starts: list[int] = [0, *np.cumsum(tools_with).tolist()]

    def read(self, text: str) -> Query:
        return read_query(text, self._vocabulary, self._speller)

    def scores(self, query: Query) -> Scores:
        total = np.zeros(self._size, np.float32)
        for _, weight, span in self._postings(query):
            total[self._rows[span]] += weight * self._scores[span]
        return total

    def matches(self, query: Query, row: int) -> dict[str, float]:
        """What each term adds to one tool's score."""
        found = {}
        for term, weight, span in self._postings(query):
            at = span.start + int(self._rows[span].searchsorted(row))
            if at < span.stop and self._rows[at] == row:
                found[term] = weight * float(self._scores[at])
        return found

    def _postings(self, query: Query) -> Iterator[tuple[str, float, slice]]:
        for term, weight in query.weights.items():
            if (term_id := self._vocabulary.get(term)) is not None:
                yield term, weight, slice(self._starts[term_id], self._starts[term_id + 1])

    def _occurrences(self, server: _ServerTerms) -> NDArray[np.int64]:
        shared_ids = [self._vocabulary.setdefault(term, len(self._vocabulary)) for term in server.vocabulary]
        return np.array(shared_ids, np.int64)[server.occurrences]
