"""Small pure helpers for text that people and models read."""

import difflib
import json
import re
import shlex
import sys
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from fnmatch import fnmatchcase

# Control characters other than tab and line feed, and those that reorder text.
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")
_SENTENCE_END = re.compile(r"(?<!\be\.g)(?<!\bi\.e)(?<!\bvs)(?<!\betc)[.!?](?=\s|$)|[。！？]")
_BETWEEN_SENTENCES = re.compile(r"(?<=[.!?])\s+|(?<=[。！？])|\n")
_PARAGRAPH_END = re.compile(r"\n\s*\n|\n(?=\s*(?:[-*•#]|\d+\.|[A-Z][\w ]{0,24}:))")
# It fits a label such as "Purpose:" on a line of its own.
_LABEL = re.compile(r"\A[^\n.:]{0,24}:[ \t]*\r?\n\s*(?:[-*•]|1\.)?\s*(?=\S)")
_HEADING_OR_TAG = re.compile(r"^\s*(?:#+|<\w+>)\s*|</\w+>")


def compact_json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def harmless(text: str) -> str:
    """Fit for a terminal, which it cannot steer."""
    return _CONTROLS.sub(lambda found: f"\\u{ord(found[0]):04x}", text.replace("\r\n", "\n"))


def clip(text: str, limit: int) -> str:
    """Cut to at most `limit` characters, between words where possible, and mark the cut."""
    if len(text) <= limit:
        return text
    cut = text[: limit - 1]
    space = cut.rfind(" ")
    return (cut[:space] if space > limit * 0.7 else cut).rstrip(" ,;:") + "…"


def storable(text: str) -> str:
    """Without lone surrogates, which JSON can hold and a database cannot."""
    return text.encode(errors="replace").decode()


def one_line(text: str, limit: int) -> str:
    return clip(" ".join(text.split()), limit)


def first_sentence(text: str, limit: int) -> str:
    opening = _LABEL.sub("", _HEADING_OR_TAG.sub("", text.lstrip()[: limit * 4]))
    paragraph = " ".join(_PARAGRAPH_END.split(opening, maxsplit=1)[0].split())
    end = _SENTENCE_END.search(paragraph)
    return clip(paragraph[: end.end()] if end else paragraph, limit)


def sentences(text: str) -> list[str]:
    return [sentence for piece in _BETWEEN_SENTENCES.split(text) if (sentence := piece.strip())]


def quoted(value: object, limit: int = 80) -> str:
    """Echo someone's input in a message: bounded, and on one line."""
    if isinstance(value, str):
        return compact_json(clip(value, limit))
    return clip(compact_json(value), limit)


def command_line(words: Sequence[str]) -> str:
    """A command for the user to paste into this system's shell."""
    if sys.platform != "win32":
        return shlex.join(words)
    # cmd.exe has no single quotes, and acts on & | < > ^ outside double ones. A backslash before a quote is doubled.
    escaped = [re.sub(r'(\\*)("|\Z)', r"\1\1\2\2", word) for word in words]
    return " ".join(w if re.fullmatch(r"[\w:./\\-]+", w) else f'"{e}"' for w, e in zip(words, escaped, strict=True))


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}" if number == 1 else f"{number:,} {noun}s"


def some(items: Sequence[str], limit: int = 10) -> str:
    shown = ", ".join(items[:limit])
    return shown if len(items) <= limit else f"{shown} and {len(items) - limit:,} more"


def matches_any(name: str, globs: Iterable[str]) -> bool:
    for glob in globs:  # noqa: SIM110 - it runs several times for each tool, and a generator takes three times as long
        if glob == "*" or name == glob or fnmatchcase(name, glob):
            return True
    return False


def closest(word: str, options: Iterable[str], cutoff: float = 0.7) -> str | None:
    folded = {option.casefold(): option for option in options}
    matches = difflib.get_close_matches(word[:200].casefold(), folded, n=1, cutoff=cutoff)
    return folded[matches[0]] if matches else None


def did_you_mean(word: str, options: Iterable[str]) -> str:
    """A sentence to append to an error, or nothing."""
    match = closest(word, options)
    return f" Did you mean {quoted(match)}?" if match else ""


def timestamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="seconds")


def mebibytes(size: int | None) -> str:
    return "-" if size is None else f"{size / 2**20:,.0f} MiB"
