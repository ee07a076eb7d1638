"""Text that holds data, as JSON or as Python prints it."""

import ast
import json
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any

from toolsift import large_json
from toolsift.catalog.printed import PrintedDict, PrintedList

_STRING = r"""'(?:[^'\\\n]|\\[\\'nrtxuU])*+'|"(?:[^"\\\n]|\\[\\nrtxuU])*+\""""
# The first choice is a value in parentheses, which is no tuple. It is left as it is, and so is not JSON.
_UNLIKE_JSON = re.compile(rf"\((?:{_STRING}|[\w.-]+)\)|{_STRING}|None|True|False|\(|,?\)")
_IN_JSON = {"None": "null", "True": "true", "False": "false", "(": "[", ")": "]", ",)": "]"}
_parser: ContextVar[Callable[[str], Any]] = ContextVar("parser")


def parsed(text: str) -> Any:
    """Only objects and arrays: "007" or "1.10" is more likely text than a number. Anything else stays text."""
    return _parser.get(_parse)(text) if text.lstrip()[:1] in ("{", "[") else text


@contextmanager
def parsing_once() -> Iterator[None]:
    """For looking at one result in several ways. Equal texts share one value, so nothing may change it."""
    before = _parser.set(cache(_parse))
    try:
        yield
    finally:
        _parser.reset(before)


def _parse(text: str) -> Any:
    try:
        return large_json.loads(text)
    except ValueError:
        pass
    # Python's own parser would need a hundred times the text's size.
    try:
        value = large_json.loads(_UNLIKE_JSON.sub(_as_json, text))
    except (ValueError, SyntaxError):
        return text
    printed = PrintedList(value) if isinstance(value, list) else PrintedDict(value)
    printed.text = text
    return printed


def _as_json(found: re.Match[str]) -> str:
    token = found[0]
    if token[0] not in "'\"":
        return _IN_JSON.get(token, token)
    return json.dumps(ast.literal_eval(token) if "\\" in token else token[1:-1], ensure_ascii=False)
