"""Read a query generously: with synonyms, abbreviations, words run together, and slips of one letter."""

from collections import defaultdict
from collections.abc import Container, Iterable
from dataclasses import dataclass
from itertools import pairwise

from toolsift.search.words import runs, terms, terms_of_run

# General computing vocabulary only. Nothing here may come from a benchmark's queries or serve one server.
_SYNONYMS = (
    "get fetch read retrieve show view display",
    "list show enumerate browse",
    "search find query lookup locate",
    "create add new make generate insert",
    "update edit modify change set patch",
    "delete remove drop erase destroy",
    "run execute launch start trigger",
    "send post publish",
    "stop cancel abort kill terminate",
    "save write store",
    "copy duplicate clone",
    "move rename",
    "count number",
    "check verify validate",
    "folder directory",
    "issue ticket bug",
    "email mail",
    "image picture photo",
    "meeting event appointment",
    "task todo",
    "website site webpage",
    "user member person",
    "error exception",
    "link url",
)
_ABBREVIATIONS = {
    "app": "application",
    "auth": "authentication",
    "config": "configuration",
    "db": "database",
    "dir": "directory",
    "dm": "direct message",
    "doc": "document",
    "env": "environment",
    "img": "image",
    "info": "information",
    "js": "javascript",
    "k8s": "kubernetes",
    "mr": "merge request",
    "mrs": "merge request",
    "msg": "message",
    "org": "organization",
    "pkg": "package",
    "pr": "pull request",
    "prs": "pull request",
    "repo": "repository",
    "stats": "statistics",
    "vm": "virtual machine",
    "vms": "virtual machine",
}
_RESPELLING_WEIGHT = 0.7


@dataclass(frozen=True)
class Query:
    """What was asked, and the terms to look for."""

    text: str
    words: tuple[str, ...]
    """Its own terms, with slips corrected."""
    weights: dict[str, float]
    """Every term to look for, except synonyms."""
    synonyms: dict[str, list[str]]
    """For each word, the terms that may take its place."""


class Speller:
    """Two words are one slip apart if dropping at most one letter from each makes them equal."""

    def __init__(self, words: Iterable[str]) -> None:
        self._by_remainder: dict[str, str] = {}
        for word in sorted(words):
            for remainder in _remainders(word):
                self._by_remainder.setdefault(remainder, word)

    def correct(self, term: str) -> str:
        found = (self._by_remainder[remainder] for remainder in _remainders(term) if remainder in self._by_remainder)
        # Short words are all one slip from each other.
        return next((word for word in found if len(word) + len(term) > 8 or _lacks_a_double(term, word)), term)


def read_query(text: str, known: Container[str], speller: Speller) -> Query:
    written = runs(text)
    asked = dict.fromkeys((term for run in written for term in terms_of_run(run)), 1.0)
    words = tuple(term if term in known or term in _RELATED else speller.correct(term) for term in asked)

    weights = dict.fromkeys((*words, *_joined(written)), _RESPELLING_WEIGHT) | asked
    for short, long in _LONG_FORMS:
        if short in words:
            weights = dict.fromkeys(sorted(long), _RESPELLING_WEIGHT) | weights
        if long <= asked.keys():
            weights.setdefault(short, _RESPELLING_WEIGHT)
    synonyms, taken = {}, set(weights)
    for word in words:
        if others := [term for term in _RELATED.get(word, ()) if term not in taken]:
            synonyms[word] = others
            taken.update(others)
    return Query(text, words, weights, synonyms)


def stand_ins(word: str) -> list[str]:
    """A word of a query, and the synonyms or long forms that may match in its place."""
    return [word, *_RELATED.get(word, ())]


def _joined(written: list[str]) -> list[str]:
    """`work flow` may mean `workflow`."""
    return [term for pair in pairwise(written) for term in terms_of_run("".join(pair).lower())]


def _remainders(word: str) -> list[str]:
    if not (word.isalpha() and 3 <= len(word) <= 30):
        return []
    return [word, *(word[:at] + word[at + 1 :] for at in range(1, len(word)))]  # the first letter is rarely the slip


def _lacks_a_double(term: str, word: str) -> bool:
    """Whether `term` is `word` with a doubled letter written once, as in `isue`."""
    return any(word[at] == word[at - 1] and word[:at] + word[at + 1 :] == term for at in range(1, len(word)))


def _related_terms() -> dict[str, list[str]]:
    related: dict[str, list[str]] = defaultdict(list)
    for group in map(terms, _SYNONYMS):
        for term in group:
            related[term] += group
    for short, long in _LONG_FORMS:
        related[short] += sorted(long)
    return dict(related)


_LONG_FORMS = [(terms(short)[0], set(terms(long))) for short, long in _ABBREVIATIONS.items()]
_RELATED = _related_terms()
