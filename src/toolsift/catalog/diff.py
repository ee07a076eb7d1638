"""A waiting definition as lines for a person to review, with nothing left out and nothing invisible."""

import difflib
import json
import textwrap
from typing import NamedTuple

from toolsift.catalog.quarantine import Pending
from toolsift.catalog.scan import revealed
from toolsift.catalog.tool import Json
from toolsift.masking import masked_json

CHANGES = {"new": "new", "changed": "its parameters or annotations changed", "prose": "only its text changed"}
_WIDTH = 110
_CONTEXT = 3


def diff_lines(pending: Pending) -> list[str]:
    """Each starts with "+", "-" or a space; "…" stands for lines that are the same in both."""
    before, after = (_lines(masked_json(version)) for version in (pending.approved or {}, pending.definition))
    marked: list[tuple[str, _Line]] = []
    for kind, start, end, new_start, new_end in difflib.SequenceMatcher(None, before, after).get_opcodes():
        marked += [(" " if kind == "equal" else "-", line) for line in before[start:end]]
        marked += [("+", line) for line in after[new_start:new_end] if kind != "equal"]

    changed = [at for at, (mark, _) in enumerate(marked) if mark != " "]
    near = {at + step for at in changed for step in range(-_CONTEXT, _CONTEXT + 1)}
    paths = {line.path for at, (_, line) in enumerate(marked) if at in near}
    around = {path[:depth] for path in paths for depth in range(len(path) + 1)}
    lines: list[str] = []
    for at, (mark, line) in enumerate(marked):
        if at in near or (line.is_heading and line.path in around):
            lines.append(mark + line.text)
        elif lines[-1:] != ["…"]:
            lines.append("…")
    return lines


class _Line(NamedTuple):
    path: tuple[str, ...]
    """So that a line matches only one that stands under the same keys."""
    text: str
    is_heading: bool = False


def _lines(definition: Json) -> list[_Line]:
    return [line for key, value in definition.items() if key != "name" for line in _outline((key,), value)]


def _outline(path: tuple[str, ...], value: object) -> list[_Line]:
    indent = "  " * (len(path) - 1)
    head = _Line(path, f"{indent}{revealed(path[-1]).replace(chr(10), '<U+000A>')}:", is_heading=True)
    if isinstance(value, dict) and value:
        return [head, *(line for key in sorted(value) for line in _outline((*path, key), value[key]))]
    if isinstance(value, list) and any(isinstance(item, dict | list) for item in value):
        return [head, *(line for at, item in enumerate(value) for line in _outline((*path, f"[{at}]"), item))]
    if not isinstance(value, str) or (len(value) < 60 and "\n" not in value):
        text = revealed(json.dumps(value, ensure_ascii=False))
        if len(head.text) + len(text) < _WIDTH:
            return [_Line(path, f"{head.text} {text}")]
        value = text
    # The bar shows where a server's own text stands, so that it cannot pass for part of the outline.
    paragraphs = (textwrap.wrap(line, _WIDTH, replace_whitespace=False) or [""] for line in revealed(value).split("\n"))
    return [head, *(_Line(path, f"{indent}  | {line}") for paragraph in paragraphs for line in paragraph)]
