"""A waiting definition as lines for a person to review, with nothing left out and nothing invisible."""

import difflib
import json
import textwrap

from toolsift.catalog.pinning import Pending
from toolsift.catalog.scan import revealed
from toolsift.catalog.tool import Json
from toolsift.masking import masked_json

CHANGES = {"new": "new", "changed": "its parameters or annotations changed", "prose": "only its text changed"}
_WIDTH = 110


def diff_lines(pending: Pending) -> list[str]:
    """Each starts with "+", "-" or a space; "…" stands for lines that are the same in both."""
    before, after = (_lines(masked_json(version)) for version in (pending.approved or {}, pending.definition))
    lines = list(difflib.unified_diff(before, after, n=3, lineterm=""))[2:]
    return ["…" if line.startswith("@@") else line for line in lines[1:]]


def _lines(definition: Json) -> list[str]:
    lines: list[str] = []
    for key, value in definition.items():
        if key != "name":
            lines += _outline(key, value, "")
    return lines


def _outline(label: str, value: object, indent: str) -> list[str]:
    head = f"{indent}{revealed(label).replace(chr(10), '<U+000A>')}:"
    if isinstance(value, dict) and value:
        return [head, *(line for key in sorted(value) for line in _outline(key, value[key], indent + "  "))]
    if isinstance(value, list) and any(isinstance(item, dict | list) for item in value):
        return [head, *(line for at, item in enumerate(value) for line in _outline(f"[{at}]", item, indent + "  "))]
    if not isinstance(value, str) or (len(value) < 60 and "\n" not in value):
        text = revealed(json.dumps(value, ensure_ascii=False))
        if len(head) + len(text) < _WIDTH:
            return [f"{head} {text}"]
        value = text
    # The bar shows where a server's own text stands, so that it cannot pass for part of the outline.
    paragraphs = (textwrap.wrap(line, _WIDTH, replace_whitespace=False) or [""] for line in revealed(value).split("\n"))
    return [head, *(f"{indent}  | {line}" for paragraph in paragraphs for line in paragraph)]
