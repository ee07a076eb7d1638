"""BM25F: keyword scores, where a word counts for more in a tool's name than in a parameter's description."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from toolsift.catalog.schema import walk
from toolsift.catalog.tool import Tool, as_list
from toolsift.search.words import synonyms, terms

Scores = NDArray[np.float32]

_K1 = 1.2
_B = 0.75
_SYNONYM_WEIGHT = 0.3
_FIELD_CHARS = 20_000
_FIELD_WEIGHTS = {"name": 3.0, "server": 2.0, "description": 1.0, "parameters": 0.5, "details": 0.3}


def _fields(tool: Tool) -> dict[str, str]:
    names, details = [], [tool.server_description]
    for name, node in walk(tool.input_schema):
        names += [name, *(value for value in as_list(node.get("enum")) if isinstance(value, str))]
        if isinstance(description := node.get("description"), str):
            details.append(description)
    return {
        "name": tool.name,
        "server": tool.server,
        "description": tool.description,
        "parameters": " ".join(names),
        "details": " ".join(details),
    }


class KeywordIndex:
    """Each term's score in each tool is worked out in advance, so a query only adds a few short arrays."""

    def __init__(self, tools: Sequence[Tool]) -> None:
        self._size = len(tools)
        self._vocabulary: dict[str, int] = {}
        lengths = np.zeros((len(tools), len(_FIELD_WEIGHTS)), np.int64)
        occurrences = [np.zeros(0, np.int32)]
        for row, tool in enumerate(tools):
            fields = _fields(tool)
            for column, field in enumerate(_FIELD_WEIGHTS):
                found = terms(fields[field][:_FIELD_CHARS])
                ids = [self._vocabulary.setdefault(term, len(self._vocabulary)) for term in found]
                occurrences.append(np.array(ids, np.int32))
                lengths[row, column] = len(ids)

        # What one occurrence is worth in each field of each tool: less in a field that is longer than usual.
        usual = np.maximum(lengths.sum(axis=0) / max(len(tools), 1), 1)
        worth = np.array(list(_FIELD_WEIGHTS.values())) / (1 - _B + _B * lengths / usual)
        rows = np.repeat(np.arange(len(tools)), lengths.sum(axis=1))
        pairs, pair_of = np.unique(np.concatenate(occurrences) * np.int64(len(tools)) + rows, return_inverse=True)
        frequency = np.bincount(pair_of, np.repeat(worth.ravel(), lengths.ravel()), len(pairs))

        term_ids, self._rows = np.divmod(pairs, max(len(tools), 1))
        tools_with = np.bincount(term_ids, minlength=len(self._vocabulary))
        rarity = np.log(1 + (len(tools) - tools_with + 0.5) / (tools_with + 0.5))
        self._scores = (rarity[term_ids] * frequency * (_K1 + 1) / (frequency + _K1)).astype(np.float32)
        self._starts = np.concatenate([[0], np.cumsum(tools_with)])

    def scores(self, query: str) -> Scores:
        asked = dict.fromkeys(terms(query), 1.0)
        weights = {synonym: _SYNONYM_WEIGHT for term in asked for synonym in sorted(synonyms(term))} | asked
        total = np.zeros(self._size, np.float32)
        for term, weight in weights.items():
            if (term_id := self._vocabulary.get(term)) is not None:
                span = slice(self._starts[term_id], self._starts[term_id + 1])
                total[self._rows[span]] += weight * self._scores[span]
        return total
