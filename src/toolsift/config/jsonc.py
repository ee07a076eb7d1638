"""JSON with comments and trailing commas, parsed so that every value remembers where it stands in the text."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from toolsift import limits
from toolsift.errors import ConfigError
from toolsift.text import quoted

# `\s` takes in the no-break spaces that come along when a block is pasted from a web page.
_BLANK = re.compile(r"(?:[\s\ufeff\u200b]+|//[^\r\n]*|/\*.*?\*/|\x1a\Z)*", re.DOTALL)
_STRING = re.compile(r'"(?:[^"\\\r\n]|\\.)*+"')
_LITERAL = re.compile(r"(?:true|false|null|-?(?:0|[1-9][0-9]{0,99})(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?)(?![\w.])")
_WORD = re.compile(r"[\w$.-]+|.", re.DOTALL)
_LINE_BREAK = re.compile(r"\r\n?|\n")


@dataclass
class Node:
    value: Any
    start: int
    end: int
    key_start: int = 0
    """Where the member begins, if this is an object's value."""
    members: dict[str, "Node"] = field(default_factory=dict)
    items: list["Node"] = field(default_factory=list)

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


def line_of(text: str, position: int) -> int:
    return len(_LINE_BREAK.findall(text, 0, position)) + 1


def parse(text: str, source: str) -> Node:
    """Parse a whole document. `source` names it in errors."""
    return _Parser(text, source).document()


def parse_sequence(text: str, source: str) -> Iterator[tuple[int, Any]]:
    """Parse values that follow one another, as in JSON Lines, or that stand in one list. Gives each with its line."""
    parser, line, counted = _Parser(text, source), 1, 0
    in_list = parser.peek() == "["
    parser.at += in_list
    while parser.peek() not in ("", "]"):
        line, counted = line + len(_LINE_BREAK.findall(text, counted, parser.at)), parser.at
        yield line, parser.value(0).value
        if parser.peek() == ",":
            parser.at += 1
    if (parser.peek() == "]") != in_list:
        raise parser.unexpected("a value")
    parser.at += in_list
    if parser.peek():
        raise parser.error("there is more text after the end of the list. Move it inside.")


class _Parser:
    def __init__(self, text: str, source: str) -> None:
        self.text = text
        self.source = source
        self.at = 0

    def document(self) -> Node:
        root = self.value(0)
        if self.peek() == ":":
            raise self.error("this looks like part of a file. Put { before it and } after it.")
        if self.peek():
            raise self.error("there is more text after the end. Remove it, or look for an extra } above.")
        return root

    def peek(self) -> str:
        self.at = skip_blank(self.text, self.at)
        return self.text[self.at : self.at + 1]

    def value(self, depth: int) -> Node:
        if depth > limits.NESTING:
            raise self.error(f"values are nested more than {limits.NESTING} deep. Flatten them.")
        first, start = self.peek(), self.at
        if first == "{":
            members = self.members(depth)
            return Node({key: node.value for key, node in members.items()}, start, self.at, members=members)
        if first == "[":
            items = self.items(depth)
            return Node([item.value for item in items], start, self.at, items=items)
        if first == '"':
            return Node(self.string(), start, self.at)
        if literal := _LITERAL.match(self.text, start):
            self.at = literal.end()
            return Node(json.loads(literal[0]), start, self.at)
        raise self.unexpected("a value")

    def members(self, depth: int) -> dict[str, Node]:
        members: dict[str, Node] = {}
        self.at += 1
        while self.peek() != "}":
            if self.peek() != '"':
                raise self.unexpected("a key in double quotes, or }")
            key_start, key = self.at, self.string()
            if key in members:
                first = line_of(self.text, members[key].key_start)
                raise self.error(f"{quoted(key)} is already on line {first}. Merge the two, or rename one.")
            if self.peek() != ":":
                raise self.unexpected(f"a colon after {quoted(key)}")
            self.at += 1
            members[key] = self.value(depth + 1)
            members[key].key_start = key_start
            self.separator("}")
        self.at += 1
        return members

    def items(self, depth: int) -> list[Node]:
        items = []
        self.at += 1
        while self.peek() != "]":
            items.append(self.value(depth + 1))
            self.separator("]")
        self.at += 1
        return items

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
