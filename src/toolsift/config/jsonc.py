"""JSON with comments and trailing commas, in which every value can say where it stands in the text.

Python's own parser does the reading, if need be of a copy in which all that it would refuse is blanked out with spaces.
`_Checker` is much slower, and only walks a document that was refused, to explain the mistake.
"""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from typing import Any

from toolsift import limits
from toolsift.errors import ConfigError
from toolsift.text import quoted

# `\s` takes in the no-break spaces that come along when a block is pasted from a web page.
_BLANK = re.compile(r"(?:[\s\ufeff\u200b]+|//[^\r\n]*|/\*.*?\*/|\x1a\Z)*", re.DOTALL)
_STRING = re.compile(r'"(?:[^"\\\r\n]|\\.)*+"')
_LITERAL = re.compile(r"(?:true|false|null|-?(?:0|[1-9][0-9]{0,99})(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?)(?![\w.])")
_WORD = re.compile(r"[\w$.-]+|.", re.DOTALL)
_PIECE = re.compile(
    rf"""(?P<plain>(?:[^"/,\[{{\s\ufeff\u200b\x1a]+|[ \t\r\n]+|{_STRING.pattern}
                     |[\[{{](?:(?>{_BLANK.pattern}),)?|,(?!(?>{_BLANK.pattern})[\]}}])){{1,1000}})
        |//[^\r\n]*|/\*.*?\*/|[,\s\ufeff\u200b]|\x1a\Z|(?P<wrong>.+)""",
    re.DOTALL | re.VERBOSE,
)
_SURROGATE_ESCAPE = re.compile(r"\\u[dD][89a-fA-F]")
_DECODER = json.JSONDecoder(strict=False)


@dataclass
class Node:
    """A value and its place. The places of its parts are found when they are first asked for."""

    value: Any
    start: int
    end: int
    key_start: int = 0
    """Where the member begins, if this is an object's value."""
    plain: str = field(default="", repr=False)
    """The whole text, with no comment or trailing comma inside this value."""

    @cached_property
    def members(self) -> dict[str, "Node"]:
        return dict(zip(self.value, self._parts(), strict=True)) if isinstance(self.value, dict) else {}

    @cached_property
    def items(self) -> list["Node"]:
        return list(self._parts()) if isinstance(self.value, list) else []

    def _parts(self) -> Iterator["Node"]:
        text, end, is_object = self.plain, self.start, isinstance(self.value, dict)
        for value in self.value.values() if is_object else self.value:
            first = start = skip_blank(text, skip_blank(text, end) + 1)  # This skips the bracket or the comma.
            if is_object:
                start = skip_blank(text, skip_blank(text, _DECODER.raw_decode(text, first)[1]) + 1)
            end = _DECODER.raw_decode(text, start)[1]
            yield Node(value, start, end, first if is_object else 0, text)

    def nearest(self, path: Sequence[str | int]) -> "Node":
        """The node at `path`, or the deepest one on the way there."""
        node = self
        for key in path:
            if key not in node.members:
                break
            node = node.members[str(key)]
        return node


def skip_blank(text: str, position: int) -> int:
    """The position of the next character that is neither white space nor comment."""
    blank = _BLANK.match(text, position)
    return blank.end() if blank else position


def is_blank(text: str) -> bool:
    return skip_blank(text, 0) == len(text)


def line_of(text: str, position: int, known: tuple[int, int] = (0, 1)) -> int:
    """`known` is another position with its line. Counting on from there keeps a walk through the text linear."""
    start, line = known if known[0] <= position else (0, 1)
    lf, cr, both = (text.count(end, start, position) for end in ("\n", "\r", "\r\n"))
    return line + lf + cr - both


def parse(text: str, source: str) -> Node:
    """Parse a whole document. `source` names it in errors."""
    with suppress(ValueError, RecursionError):
        if skip_blank(text, (root := value_at(text, skip_blank(text, 0))).end) == len(text):
            return root
    raise _Checker(text, source).mistake()


def value_at(text: str, start: int) -> Node:
    """Parse only the value that begins at `start`. Raises ValueError, with no explanation."""
    try:
        return _decode(text, start, strict=True)
    except json.JSONDecodeError:
        return _decode(text[:start] + _PIECE.sub(_blanked, text[start:]), start, strict=False)


def _blanked(piece: re.Match[str]) -> str:
    return piece["plain"] or ("?" if piece["wrong"] else " " * len(piece[0]))


def _decode(text: str, start: int, *, strict: bool) -> Node:
    decoder = json.JSONDecoder(object_pairs_hook=_object, parse_constant=int, strict=strict)  # `int` refuses NaN.
    value, end = decoder.raw_decode(text, start)
    # Half of a surrogate pair cannot be encoded, here or in anything that the value is sent to.
    (json.dumps(value, ensure_ascii=False) if _SURROGATE_ESCAPE.search(text, start, end) else text[start:end]).encode()
    level = [value]
    for _ in range(limits.NESTING + 1):
        holders = (part.values() if type(part) is dict else part for part in level if type(part) in (dict, list))
        if not (level := list(chain.from_iterable(holders))):
            return Node(value, start, end, plain=text)
    raise ValueError("it is nested too deep")


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(members := dict(pairs)) < len(pairs):
        raise ValueError("a key is there twice")
    return members


def parse_sequence(text: str, source: str) -> Iterator[tuple[int, Any]]:
    """Parse values that follow one another, as in JSON Lines, or that stand in one list. Gives each with its line."""
    parser, line, counted = _Checker(text, source), 1, 0
    in_list = parser.peek() == "["
    parser.at += in_list
    while parser.peek() not in ("", "]"):
        line, counted = line_of(text, parser.at, (counted, line)), parser.at
        parser.value(0)
        yield line, parse(text[counted : parser.at], source).value
        if parser.peek() == ",":
            parser.at += 1
    if (parser.peek() == "]") != in_list:
        raise parser.unexpected("a value")
    parser.at += in_list
    if parser.peek():
        raise parser.error("there is more text after the end of the list. Move it inside.")


class _Checker:
    """Steps over values, and raises an error that names the line and the fix at the first mistake."""

    def __init__(self, text: str, source: str) -> None:
        self.text = text
        self.source = source
        self.at = 0

    def mistake(self) -> ConfigError:
        self.value(0)
        if self.peek() == ":":
            return self.error("this looks like part of a file. Put { before it and } after it.")
        return self.error("there is more text after the end. Remove it, or look for an extra } above.")

    def peek(self) -> str:
        self.at = skip_blank(self.text, self.at)
        return self.text[self.at : self.at + 1]

    def value(self, depth: int) -> None:
        if depth > limits.NESTING:
            raise self.error(f"values are nested more than {limits.NESTING} deep. Flatten them.")
        if (first := self.peek()) == "{":
            self.members(depth)
        elif first == "[":
            self.items(depth)
        elif first == '"':
            self.string()
        elif literal := _LITERAL.match(self.text, self.at):
            self.at = literal.end()
        else:
            raise self.unexpected("a value")

    def members(self, depth: int) -> None:
        starts: dict[str, int] = {}
        self.at += 1
        while self.peek() != "}":
            if self.peek() != '"':
                raise self.unexpected("a key in double quotes, or }")
            key_start, key = self.at, self.string()
            if starts.setdefault(key, key_start) != key_start:
                first = line_of(self.text, starts[key])
                raise self.error(f"{quoted(key)} is already on line {first}. Merge the two, or rename one.")
            if self.peek() != ":":
                raise self.unexpected(f"a colon after {quoted(key)}")
            self.at += 1
            self.value(depth + 1)
            self.separator("}")
        self.at += 1

    def items(self, depth: int) -> None:
        self.at += 1
        while self.peek() != "]":
            self.value(depth + 1)
            self.separator("]")
        self.at += 1

    def separator(self, closer: str) -> None:
        value_end = self.at
        following = self.peek()
        if following == ",":
            self.at += 1
        elif following in ('"', "{", "["):
            self.at = value_end
            raise self.error("a comma is missing after this value. Add one.")
        elif following != closer:
            raise self.unexpected(f"a comma or {closer}")

    def string(self) -> str:
        literal = _STRING.match(self.text, self.at)
        if not literal:
            raise self.error('this string does not end on its line. Close it with ", and write a backslash as \\\\.')
        try:
            value: str = json.loads(literal[0], strict=False)
            value.encode()
        except ValueError:
            raise self.error("this string has a bad escape. Write a backslash as \\\\, or use / in paths.") from None
        self.at = literal.end()
        return value

    def unexpected(self, wanted: str) -> ConfigError:
        word = _WORD.match(self.text, self.at)
        if not word:
            return self.error(f"the file ends where {wanted} should be. Close every {{ and [.")
        if word[0] in "'‘’“”":
            return self.error(f'found the quotation mark {word[0]}. Use straight double quotes (").')
        if self.text.startswith("/*", self.at):
            return self.error("this comment is never closed. End it with */.")
        if word[0] == "`":
            return self.error("found a Markdown fence. Remove the lines with ```.")
        if word[0] == "#":
            return self.error("comments start with //, not #.")
        if word[0] in ("True", "False"):
            return self.error(f"write {word[0].lower()} in lower case.")
        return self.error(f"found {quoted(word[0], 30)} where {wanted} should be. Check the quotes and commas here.")

    def error(self, problem: str) -> ConfigError:
        return ConfigError(f"{self.source}, line {line_of(self.text, self.at)}: {problem}")
