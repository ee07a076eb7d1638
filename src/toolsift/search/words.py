"""Cut prose and identifiers into the terms that keyword search matches."""

import threading
import unicodedata
from functools import lru_cache

import regex
import Stemmer

_RUN = regex.compile(r"[\p{L}\p{N}\p{M}]+")
_CASE_CHANGE = regex.compile(r"(?<=[\p{Ll}\p{N}])(?=\p{Lu})|(?<=\p{Lu})(?=\p{Lu}(?!s\b)\p{Ll})")
_STOP_WORDS = frozenset(
    """a about all also am an and any are as at be been being but by can could did do does for from had has have he her
    here him his how i if in into is it its just let may me might must my of on or our please s shall she should so
    some such t than that the their them then there these they this those to us via was we were what when where which
    who whom why will with would you your""".split()  # noqa: SIM905
)
_SYNONYMS = (
    "get fetch read retrieve show view",
    "list show enumerate",
    "search find query lookup",
    "create add new make",
    "update edit modify change set",
    "delete remove drop",
    "run execute",
    "send post",
)

_stemmer = Stemmer.Stemmer("english", 0)
_stemmer_lock = threading.Lock()  # a stemmer keeps state while it works


def split_identifier(name: str) -> str:
    """`listPullRequests` and `list_pull_requests` both become `list pull requests`."""
    return " ".join(part for run in _RUN.findall(name) for part in _CASE_CHANGE.split(run)).lower()


def terms(text: str) -> list[str]:
    return [term for run in _RUN.findall(unicodedata.normalize("NFKC", text)) for term in _terms_of_run(run)]


def synonyms(term: str) -> frozenset[str]:
    return _SYNONYMS_BY_TERM.get(term, frozenset())


@lru_cache(maxsize=20_000)
def _terms_of_run(run: str) -> tuple[str, ...]:
    parts = _CASE_CHANGE.split(run)
    words = [word.casefold() for word in (parts if len(parts) == 1 else [run, *parts])]  # "GitHub" stays whole too
    with _stemmer_lock:
        return tuple(_stemmer.stemWords([word for word in words if word not in _STOP_WORDS]))


def _synonym_table() -> dict[str, frozenset[str]]:
    table: dict[str, frozenset[str]] = {}
    for group in map(terms, _SYNONYMS):
        for term in group:
            table[term] = table.get(term, frozenset()) | frozenset(group) - {term}
    return table


_SYNONYMS_BY_TERM = _synonym_table()
