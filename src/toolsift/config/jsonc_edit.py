"""Change one member of a JSONC document and leave every other character alone."""

import json
import re
from collections.abc import Sequence

from toolsift.config.jsonc import Node, parse, skip_blank

_REST_OF_LINE = re.compile(r"[ \t]*(?://[^\r\n]*|/\*[^\r\n]*?\*/[ \t]*(?=[\r\n]))?")
_INDENT = re.compile(r"[ \t]*")


def with_value(text: str, path: Sequence[str], value: object) -> str:
    """Set the member at `path`, making the objects that lead to it."""
    node = parse(text, "the config")
    for depth, key in enumerate(path):
        if not isinstance(node.value, dict):
            return _replace(text, node, _nested(path[depth:], value))
        if key not in node.members:
            return _append(text, node, key, _nested(path[depth + 1 :], value))
        node = node.members[key]
    return _replace(text, node, value)


def without(text: str, path: Sequence[str]) -> str:
    """Remove the member at `path`, if it is there. Comments around it stay."""
    parent = parse(text, "the config")
    for key in path[:-1]:
        parent = parent.members.get(key, Node(None, 0, 0))
    member = parent.members.get(path[-1])
    if member is None:
        return text

    comma = skip_blank(text, member.end)
    if text[comma] == ",":
        return _cut(text[:comma] + text[comma + 1 :], member.key_start, member.end)
    text = _cut(text, member.key_start, member.end)
    if len(parent.members) > 1:  # it was the last, so the comma before it now dangles
        comma = skip_blank(text, list(parent.members.values())[-2].end)
        text = text[:comma] + text[comma + 1 :]
    return text


def _nested(path: Sequence[str], value: object) -> object:
    for key in reversed(path):
        value = {key: value}
    return value


def _replace(text: str, node: Node, value: object) -> str:
    return text[: node.start] + _render(text, value, _indent_at(text, node.start)) + text[node.end :]


def _append(text: str, parent: Node, key: str, value: object) -> str:
    name, close = json.dumps(key, ensure_ascii=False), parent.end - 1
    if not parent.members:
        outer = _indent_at(text, parent.start)
        indent, newline = outer + _indent_unit(text), _newline(text)
        head = text[:close].rstrip()
        return f"{head}{newline}{indent}{name}: {_render(text, value, indent)}{newline}{outer}{text[close:]}"

    last = list(parent.members.values())[-1]
    following = skip_blank(text, last.end)
    trailing = "," if text[following] == "," else ""
    if not trailing:
        text, following = f"{text[: last.end]},{text[last.end :]}", last.end
    after = following + 1
    if _line_start(text, last.key_start) <= parent.start:  # the object is written on one line
        return f"{text[:after]} {name}: {json.dumps(value, ensure_ascii=False)}{trailing}{text[after:]}"
    if comment := _REST_OF_LINE.match(text, after):
        after = comment.end()
    indent = _indent_at(text, last.key_start)
    return f"{text[:after]}{_newline(text)}{indent}{name}: {_render(text, value, indent)}{trailing}{text[after:]}"


def _cut(text: str, start: int, end: int) -> str:
    """Drop a span, with its line if nothing else is on it."""
    before, after = text[:start].rstrip(" \t"), text[end:].lstrip(" \t")
    if not before.endswith(("\r", "\n")):
        return before + text[end:]
    if after.startswith(("\r", "\n")):
        return before + after.removeprefix("\r").removeprefix("\n")
    return text[:start] + after


def _render(text: str, value: object, indent: str) -> str:
    """Objects get a line per member, in the file's own indentation; everything else stays on one line."""
    if not (isinstance(value, dict) and value):
        return json.dumps(value, ensure_ascii=False)
    inner, newline = indent + _indent_unit(text), _newline(text)
    members = (f"{inner}{json.dumps(k, ensure_ascii=False)}: {_render(text, v, inner)}" for k, v in value.items())
    return "{" + newline + f",{newline}".join(members) + newline + indent + "}"


def _line_start(text: str, position: int) -> int:
    return max(text.rfind("\n", 0, position), text.rfind("\r", 0, position)) + 1


def _indent_at(text: str, position: int) -> str:
    indent = _INDENT.match(text, _line_start(text, position))
    return indent[0] if indent else ""


def _indent_unit(text: str) -> str:
    indented = re.search(r'[\r\n]([ \t]+)"', text)
    return indented[1] if indented else "  "


def _newline(text: str) -> str:
    first = re.search(r"\r\n?|\n", text)
    return first[0] if first else "\n"
