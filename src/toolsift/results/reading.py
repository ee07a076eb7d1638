"""Page through a text, or grep it. Each gives the content and then a line on how to go on."""

import json
import time

import regex

from toolsift import limits
from toolsift.catalog import tokens
from toolsift.catalog.signature import OMITTED
from toolsift.errors import RequestError
from toolsift.text import quoted

_FLAGS = regex.IGNORECASE | regex.MULTILINE | regex.WORD  # with WORD, $ also matches before a CRLF
_CONTEXT_CHARS = 160
_SHOWN_MATCH_CHARS = 400
_MOST_MATCHES = 50


def page(text: str, offset: int, budget: int) -> tuple[str, str]:
    if offset and offset >= len(text):
        raise RequestError(f"The offset is past the end: there are {len(text)} characters.")
    content = tokens.prefix(text, budget, offset)
    end = offset + len(content)
    onward = f"Next: offset={end}" if end < len(text) else "End."
    return content, f"Characters {offset} to {end} of {len(text)}. {onward}"


def grep(text: str, pattern: str, offset: int, budget: int) -> tuple[str, str]:
    """Case-insensitive. The pattern counts both as plain text and, if it is a valid one, as a regular expression."""
    deadline, plain = time.monotonic() + limits.READ_SECONDS, regex.escape(pattern)
    is_plain = plain == pattern
    if not pattern.isascii():  # JSON often has \u00fc for ü
        spellings = {json.dumps(cased)[1:-1] for cased in (pattern, pattern.lower(), pattern.upper(), pattern.title())}
        plain = "|".join([plain, *map(regex.escape, sorted(spellings))])
    # The library unrolls counted repeats, so a large count would fill the memory.
    for source in (plain,) if is_plain or _repeats(pattern) > 10_000 else (f"{plain}|{pattern}", plain):
        try:
            if found := _matches(regex.compile(source, _FLAGS), text, offset, budget, deadline):
                return found
        except (regex.error, RecursionError):
            continue
        except TimeoutError:
            raise RequestError(
                f"That pattern took over {limits.READ_SECONDS} s, which is the limit. Use plain words."
            ) from None
    return "", f"No {'more ' if offset else ''}matches for {quoted(pattern)}."


def _matches(
    pattern: regex.Pattern[str], text: str, position: int, budget: int, deadline: float
) -> tuple[str, str] | None:
    entries: list[str] = []
    end = 0
    while position < len(text):
        match = pattern.search(text, position, concurrent=True, timeout=max(deadline - time.monotonic(), 0.001))
        if not match:
            break
        position = max(match.end(), match.start() + 1)
        if match.end() <= end:  # the last entry shows it already
            continue
        start, end = _context(text, match.start(), min(match.end(), match.start() + _SHOWN_MATCH_CHARS))
        mark = OMITTED if start > 0 and text[start - 1] != "\n" else ""
        entry = f"[at {start}] {mark}{text[start:end]}"
        budget -= tokens.estimate(entry)
        if entries and (budget < 0 or len(entries) == _MOST_MATCHES):
            return "\n--\n".join(entries), f"More matches: offset={match.start()}"
        entries.append(entry)
    return ("\n--\n".join(entries), "No more matches.") if entries else None


def _context(text: str, start: int, end: int) -> tuple[int, int]:
    """From the line before to the line after, but never far: a whole result may be one line."""
    earliest, latest = max(start - _CONTEXT_CHARS, 0), min(end + _CONTEXT_CHARS, len(text))
    before, after = text[earliest:start].split("\n"), text[end:latest].split("\n")
    return start - len("\n".join(before[-2:])), end + len("\n".join(after[:2]))


def _repeats(pattern: str) -> int:
    product = 1
    for count in regex.findall(r"\{\s*(\d+)", pattern):
        product *= max(int(count[:9]), 1)
    return product
