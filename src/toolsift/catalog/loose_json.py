"""JSON as models write it in a string, read only where nothing can be lost."""

import json
import re
from decimal import Decimal

from toolsift.catalog.tool import Json
from toolsift.text import quoted

_LONE_SURROGATE = re.compile("[\ud800-\udfff]")
_PYTHON_TOKEN = re.compile(r""""(?:[^"\\]++|\\.)*+"?|'((?:[^'\\]++|\\.)*+)(')?|\b(?:True|False|None)\b""", re.DOTALL)
_QUOTE_OR_ESCAPE = re.compile(r'\\.|"', re.DOTALL)
_AS_JSON = {"True": "true", "False": "false", "None": "null", "\\'": "'", '"': '\\"'}


def parse(text: str) -> object:
    """Raises `ValueError` for what would not come out the same again. Python's spelling of an object is read too."""
    try:
        return _parse(text)
    except json.JSONDecodeError as error:
        if not text.lstrip().startswith(("{", "[")):
            raise
        try:
            return _parse(_PYTHON_TOKEN.sub(_as_json, text))
        except json.JSONDecodeError:
            raise error from None


def _as_json(token: re.Match[str]) -> str:
    if not token[2]:
        return _AS_JSON[token[0]] if token[0].isalpha() else token[0]
    return '"' + _QUOTE_OR_ESCAPE.sub(lambda found: _AS_JSON.get(found[0], found[0]), token[1]) + '"'


def _parse(text: str) -> object:
    try:
        value = json.loads(text, strict=False, parse_float=_exact, parse_constant=_exact, object_pairs_hook=_unique)
        if _LONE_SURROGATE.search(json.dumps(value, ensure_ascii=False)):
            raise ValueError("it holds half of a character")
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
    return value


def _exact(digits: str) -> float:
    number = float(digits)
    try:
        if Decimal(digits).is_finite() and Decimal(repr(number)) == Decimal(digits):
            return number
    except ArithmeticError:
        pass
    raise ValueError(f"the number {quoted(digits)} cannot be passed on exactly")


def _unique(pairs: list[tuple[str, object]]) -> Json:
    members = dict(pairs)
    if len(members) < len(pairs):
        raise ValueError("an object has the same key twice")
    return members
