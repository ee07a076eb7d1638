"""Write a value in one of OpenAPI's parameter styles. Each piece is escaped before any delimiter is added."""

import re
from collections.abc import Callable, Iterator
from typing import Any

from toolsift.openapi.api import Parameter, is_json
from toolsift.text import compact_json

Escape = Callable[[str], str]

TOKEN = re.compile(r"[!#$%&'*+.^_`|~0-9A-Za-z-]+")
"""What HTTP allows as a method, and as the name of a header or a cookie."""
_DELIMITERS = {"spaceDelimited": " ", "pipeDelimited": "|", "tabDelimited": "\t"}
STYLES = ("simple", "label", "matrix", "form", "cookie", "deepObject", *_DELIMITERS)


def text_of(value: Any) -> str:
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        value = int(value)  # 3.0 is an integer to JSON Schema, but not to the server that parses it.
    return value if isinstance(value, str) else "" if value is None else compact_json(value)


def as_string(parameter: Parameter, value: Any, escape: Escape) -> str:
    """For a path or a header."""
    if not parameter.style:
        return escape(_as_media(parameter, value))
    if parameter.style == "matrix":
        return "".join(f";{name}={text}" if text else f";{name}" for name, text in as_pairs(parameter, value, escape))
    prefix = "." if parameter.style == "label" else ""
    if parameter.explode and isinstance(value, dict):
        return prefix + (prefix or ",").join(map("=".join, as_pairs(parameter, value, escape)))
    return prefix + (prefix if prefix and parameter.explode else _delimiter(parameter, escape)).join(
        _pieces(value, escape)
    )


def as_pairs(parameter: Parameter, value: Any, escape: Escape) -> list[tuple[str, str]]:
    """For a query, a cookie or a form."""
    name = escape(parameter.name)
    if not parameter.style:
        items = value if isinstance(value, list) and not is_json(parameter.media_type) else [value]
        return [(name, escape(_as_media(parameter, item))) for item in items]
    if parameter.style == "deepObject":
        return [(escape(key), escape(text)) for key, text in _nested(parameter.name, value)]
    if parameter.explode and isinstance(value, dict):
        return [(escape(key), escape(text_of(item))) for key, item in value.items() if item is not None]
    pieces = _pieces(value, escape)
    if parameter.explode or not pieces:
        return [(name, piece) for piece in pieces]
    return [(name, _delimiter(parameter, escape).join(pieces))]


def _as_media(parameter: Parameter, value: Any) -> str:
    return compact_json(value) if is_json(parameter.media_type) else text_of(value)


def _delimiter(parameter: Parameter, escape: Escape) -> str:
    return escape(_DELIMITERS[parameter.style]) if parameter.style in _DELIMITERS else ","


def _pieces(value: Any, escape: Escape) -> list[str]:
    if isinstance(value, dict):
        value = [piece for pair in value.items() if pair[1] is not None for piece in pair]
    return [escape(text_of(item)) for item in (value if isinstance(value, list) else [value])]


def _nested(name: str, value: Any) -> Iterator[tuple[str, str]]:
    """OpenAPI defines one level. Deeper ones are written as Stripe, PHP and Express read them: `items[0][price]`."""
    if isinstance(value, dict | list) and value:
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _nested(f"{name}[{key}]", item)
    elif value is not None:
        yield name, "" if isinstance(value, dict | list) else text_of(value)
