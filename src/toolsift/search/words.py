"""Cut prose and identifiers, in any script, into the terms that keyword search matches."""

import threading
import unicodedata
from functools import lru_cache
from itertools import chain

import regex

try:
    from Stemmer import Stemmer

    _stemmer = Stemmer("english", 0)
except ModuleNotFoundError:  # where PyStemmer has no wheel, the same algorithm runs in Python
    from snowballstemmer import stemmer

    _stemmer = stemmer("english")

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}ー"
_RUN = regex.compile(rf"[{_UNSPACED}]+|[[\p{{L}}\p{{N}}\p{{M}}]--[{_UNSPACED}]]+", regex.V1)
_UNSPACED_RUN = regex.compile(rf"[{_UNSPACED}]")
_CASE_CHANGE = regex.compile(r"(?<=[\p{Ll}\p{N}])(?=\p{Lu})|(?<=\p{Lu})(?=\p{Lu}(?!s\b)\p{Ll})")
_LATIN_ACCENTS = regex.compile(r"(?<=\p{Latin})\p{M}+")
_ASCII_GAPS = {code: " " for code in range(128) if not chr(code).isalnum()}
STOP_WORDS = frozenset(
    """a about all also am an and any are as at be been being but by can could did do does for from had has have he her
    here him his how i if in into is it its just let may me might must my of on or our please s shall she should so
    some such t than that the their them then there these they this those to us via was we were what when where which
    who whom why will with would you your""".split()  # noqa: SIM905
)

_stemmer_lock = threading.Lock()  # a stemmer keeps state while it works


def split_identifier(name: str) -> str:
    """`listPullRequests` and `list_pull_requests` both become `list pull requests`."""
    return " ".join(part for run in _RUN.findall(name) for part in _CASE_CHANGE.split(run)).lower()


def runs(text: str) -> list[str]:
    """The words as they are written."""
    if text.isascii():  # most text is, and this is ten times as quick
        return text.translate(_ASCII_GAPS).split()
    return _RUN.findall(unicodedata.normalize("NFKC", text))


def terms(text: str) -> list[str]:
    return list(chain.from_iterable(map(terms_of_run, runs(text))))


@lru_cache(maxsize=20_000)
def terms_of_run(run: str) -> tuple[str, ...]:
    if _UNSPACED_RUN.match(run):  # nothing marks where its words end, so take every character and every pair
        return (*run, *(run[at : at + 2] for at in range(len(run) - 1)))
    if not run.isascii():
        run = _LATIN_ACCENTS.sub("", unicodedata.normalize("NFD", run))
    parts = _CASE_CHANGE.split(run)
    words = [word.casefold() for word in (parts if len(parts) == 1 else [run, *parts])]  # "GitHub" stays whole too
    with _stemmer_lock:
        return tuple(_stemmer.stemWords([word for word in words if word not in STOP_WORDS]))
