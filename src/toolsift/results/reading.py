"""Page through a text, or show the matches in it. Each gives the content and then a line on how to go on."""

import json
import re
from dataclasses import dataclass, field

from toolsift import limits
from toolsift.catalog import token_count
from toolsift.catalog.signature import OMITTED
from toolsift.errors import RequestError
from toolsift.results.querying import Span
from toolsift.text import quoted
from toolsift.wording import FOR_MODEL, Wording

_NEAR_CHARS, _LINE_CHARS = 160, 400
"""How far context reaches for each line: unasked, and when asked for. A whole result may be one line."""
_SHOWN_MATCHES = 50
_SYNTAX = re.compile(r"[\\^$.|?*+()\[{]")
_PARTS = re.compile(r"\\.|\[\^?\]?(?:\\.|[^\]\\])*\]|\{\s*(\d+)[^}]*\}|.", re.DOTALL)
_RECURSION = re.compile(r"(?<!\\)\(\?(R|[+-]?\d|&|P[>&])")


@dataclass(frozen=True)
class Part:
    """Which part of a stored result to read."""

    path: str = ""
    grep: str = ""
    offset: int = 0
    """In characters. A negative one counts from the end."""
    limit: int = 0
    """The most characters, or with `grep` the most matches. 0 leaves it to the budget."""
    context: int | None = None
    """The lines to show on either side of a match."""
    wording: Wording = field(default_factory=lambda: FOR_MODEL)
    """For saying where the next part starts."""

    def __post_init__(self) -> None:
        if max(len(self.path), len(self.grep)) > limits.QUERY_CHARS:
            raise RequestError(f'"path" and "grep" may have {limits.QUERY_CHARS:,} characters each. Shorten it.')
        if self.limit < 0 or (self.context or 0) < 0:
            raise RequestError('"limit" and "context" cannot be negative. For the end, use a negative "offset".')

    def start_in(self, text: str) -> int:
        if self.offset > 0 and self.offset >= len(text):
            raise RequestError(f"The offset is past the end: there are {len(text)} characters.")
        return max(len(text) + self.offset, 0) if self.offset < 0 else self.offset


@dataclass(frozen=True)
class Pattern:
    """What `grep` looks for: its plain text and, if it is a usable one, also the regular expression."""

    source: str
    is_plain: bool
    problem: str = ""
    """Why it is not used as a regular expression."""


def page(text: str, part: Part, budget: int) -> tuple[str, str]:
    start = part.start_in(text)
    content = token_count.prefix(text, budget, start)[: part.limit or None]
    end = start + len(content)
    onward = f"Next: {part.wording['offset'].format(end)}" if end < len(text) else "End."
    return content, f"Characters {start} to {end} of {len(text)}. {onward}"


def pattern_for(grep: str) -> Pattern:
    import regex

    plain = regex.escape(grep)
    if not grep.isascii():  # JSON often has \u00fc for ü
        spellings = {json.dumps(cased)[1:-1] for cased in (grep, grep.lower(), grep.upper(), grep.title())}
        plain = "|".join([plain, *map(regex.escape, sorted(spellings))])
    if not _SYNTAX.search(grep):
        return Pattern(plain, True)
    # The library unrolls counted repeats, so a large count would fill the memory.
    if _repeats(grep) > limits.GREP_REPEATS:
        return Pattern(plain, True, f"its counts, such as {{40}}, come to over {limits.GREP_REPEATS:,}, the limit")
    if _RECURSION.search(grep):
        return Pattern(plain, True, "recursion is not offered")
    try:
        regex.compile(grep, cache_pattern=False)
    except (regex.error, RecursionError, ValueError) as error:
        return Pattern(plain, True, f"it is not valid ({error})")
    return Pattern(f"{plain}|{grep}", False)


def shown_matches(
    text: str, part: Part, pattern: Pattern, spans: list[Span], total: int, budget: int
) -> tuple[str, str]:
    caveat = pattern.problem and f"It was not used as a regular expression, because {pattern.problem}."
    if not total and caveat:
        raise RequestError(f"The plain text {quoted(part.grep)} is not there. {caveat} Change the pattern.")
    if not total:
        return "", f"No matches for {quoted(part.grep)}."
    entries: list[str] = []
    end, onward = 0, "No more matches."
    for number, (first, last) in enumerate(spans):
        if entries and last <= end:  # The last entry shows it already.
            continue
        start, stop = _context(text, first, min(last, first + _LINE_CHARS), part.context, budget)
        start = max(start, min(end, first))
        mark = OMITTED if start > 0 and text[start - 1] != "\n" else ""
        entry = f"[at {start}] {mark}{text[start:stop]}"
        is_enough = number >= part.limit if part.limit else len(entries) == _SHOWN_MATCHES
        if entries and (is_enough or token_count.exceeds(entry, max(budget, 0))):
            onward = f"More matches: {part.wording['offset'].format(first)}"
            break
        entries.append(token_count.prefix(entry, budget))
        end, budget = stop, budget - token_count.estimate(entry) - 3
    else:
        onward = (
            f"More matches: {part.wording['offset'].format(end)}" if len(spans) > limits.COUNTED_MATCHES else onward
        )
    counted = f"Over {limits.COUNTED_MATCHES:,}" if total > limits.COUNTED_MATCHES else f"{total:,}"
    footer = " ".join(filter(None, [f"{counted} match{'es' * (total != 1)} in all.", caveat, onward]))
    return "\n--\n".join(entries), footer


def _context(text: str, start: int, end: int, lines: int | None, budget: int) -> Span:
    reach = _NEAR_CHARS if lines is None else min(_LINE_CHARS * (lines + 1), max(budget, _NEAR_CHARS))
    kept = 2 if lines is None else lines + 1
    before, after = text[max(start - reach, 0) : start].split("\n"), text[end : end + reach].split("\n")
    return start - len("\n".join(before[-kept:])), end + len("\n".join(after[:kept]).removesuffix("\r"))


def _repeats(pattern: str) -> int:
    """About how many steps the pattern has once it is unrolled. Only counts that are nested multiply."""
    groups, last = [0], 1
    for part in _PARTS.finditer(pattern):
        if part[0] == "(":
            groups.append(0)
        elif part[1]:
            groups[-1] += last * max(int(part[1][:9]) - 1, 0)
            last *= max(int(part[1][:9]), 1)
        else:
            last = groups.pop() if part[0] == ")" and len(groups) > 1 else 1
            groups[-1] += last
    return sum(groups)
