"""Change one member of a JSONC document and leave every other character alone."""

import json
import re
from collections.abc import Mapping, Sequence

from toolsift.config.jsonc import Node, is_blank, parse, skip_blank, value_at

_REST_OF_LINE = re.compile(r"[ \t]*(?://[^\r\n]*|/\*[^\r\n]*?\*/[ \t]*(?=[\r\n]))?")
_INDENT = re.compile(r"[ \t]*")


def with_root(text: str) -> str:
    """A document that has nothing but comments gets an empty object after them."""
    if not is_blank(text):
        return text
    return text + ("\n{}\n" if text.strip() else "{}\n")


def with_value(text: str, path: Sequence[str], value: object) -> str:
    """Set the member at `path`, making the objects that lead to it."""
    return _set(text, parse(text, "the config"), path, value)


def without(text: str, path: Sequence[str]) -> str:
    """Remove the member at `path`, if it is there. Comments around it stay."""
    return _remove(text, _at(text, path[:-1]), path[-1])


def with_members(text: str, path: Sequence[str], changes: Mapping[str, object]) -> str:
    """Set members of the object at `path`, and remove those that are None. The rest of the text is parsed only once."""
    parent = _at(text, path)
    if not isinstance(parent.value, dict):
        new = {key: value for key, value in changes.items() if value is not None}
        return with_value(text, path, new) if new else text
    # Removals come last, so that a new member is laid out like the old ones.
    for key, value in sorted(changes.items(), key=lambda change: change[1] is None):
        text = _remove(text, parent, key) if value is None else _set(text, parent, [key], value)
        parent = value_at(text, parent.start)
    return text


def with_item(text: str, path: Sequence[str], value: str) -> str:
    """Add to the list at `path`. A lone string there counts as a list of one."""
    node = _at(text, path)
    if not isinstance(node.value, list):
        return with_value(text, path, [*filter(None, [node.value]), value])
    if not node.items:
        return text[: node.start + 1] + json.dumps(value, ensure_ascii=False) + text[node.start + 1 :]
    return _after(text, node, node.items[-1], "", value)


def without_item(text: str, path: Sequence[str], value: str) -> str:
    if (node := _at(text, path)).value == value:
        return _replace(text, node, [])
    while item := next((item for item in node.items if item.value == value), None):
        text = _drop(text, item, node.items)
        node = _at(text, path)
    return text


def without_if_empty(text: str, path: Sequence[str]) -> str:
    """Remove an empty list, unless it has a comment."""
    node = _at(text, path)
    is_bare = node.value == [] and "/" not in text[node.key_start : node.end]
    return without(text, path) if is_bare else text


def _at(text: str, path: Sequence[str]) -> Node:
    node = parse(text, "the config")
    for key in path:
        node = node.members.get(key, Node(None, 0, 0))
    return node


def _set(text: str, node: Node, path: Sequence[str], value: object) -> str:
    for depth, key in enumerate(path):
        if not isinstance(node.value, dict):
            return _replace(text, node, _nested(path[depth:], value))
        if key not in node.members:
            return _append(text, node, key, _nested(path[depth + 1 :], value))
        node = node.members[key]
    return _replace(text, node, value)


def _remove(text: str, parent: Node, key: str) -> str:
    return _drop(text, parent.members[key], list(parent.members.values())) if key in parent.members else text


def _drop(text: str, node: Node, siblings: list[Node]) -> str:
    start, comma = node.key_start or node.start, skip_blank(text, node.end)
    if text[comma] == ",":
        return _cut(text[:comma] + text[comma + 1 :], start, node.end)
    if len(siblings) > 1 and comma == node.end and text[siblings[-2].end : start].strip() == ",":
        return text[: siblings[-2].end] + text[node.end :]  # The closing bracket stays on the last line.
    text = _cut(text, start, node.end)
    if len(siblings) > 1:  # It was the last, so the comma before it now dangles.
        comma = skip_blank(text, siblings[-2].end)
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

    return _after(text, parent, list(parent.members.values())[-1], f"{name}: ", value)


def _after(text: str, parent: Node, last: Node, label: str, value: object) -> str:
    start, following = last.key_start or last.start, skip_blank(text, last.end)
    trailing = "," if text[following] == "," else ""
    if not trailing:
        text, following = f"{text[: last.end]},{text[last.end :]}", last.end
    after = following + 1
    if _line_start(text, start) <= parent.start:  # It is written on one line.
        return f"{text[:after]} {label}{json.dumps(value, ensure_ascii=False)}{trailing}{text[after:]}"
    if comment := _REST_OF_LINE.match(text, after):
        after = comment.end()
    indent = _indent_at(text, start)
    return f"{text[:after]}{_newline(text)}{indent}{label}{_render(text, value, indent)}{trailing}{text[after:]}"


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
