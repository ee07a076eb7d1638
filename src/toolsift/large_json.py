"""Read and write JSON of many megabytes in a thread without stopping the others.

The usual functions keep the interpreter to themselves until they are done, which at 64 MiB takes seconds. These give
the same results, and let go of it every fraction of a millisecond.
"""

import json
from collections.abc import Callable
from itertools import islice
from typing import Any, AnyStr

from pydantic_core import from_json

from toolsift import memory

_SMALL_VALUES, _CHARS_PER_VALUE = 2_000, 50
_SMALL_CHARS = _SMALL_VALUES * _CHARS_PER_VALUE
_FIRST_BATCH = 256
_MANY_OBJECTS = 20_000
_SAMPLES, _SAMPLE_CHARS = 64, 1_000
_SURELY_SHALLOW = 128
"""Anything deeper is left to `from_json`, which has the limit."""


def is_large(value: object) -> bool:
    """It looks at no more of it than a small value has."""
    room, unseen = _SMALL_VALUES, [value]
    while unseen and room >= 0:
        if isinstance(item := unseen.pop(), str | bytes):
            room -= len(item) // _CHARS_PER_VALUE
        elif isinstance(item, dict | list) and (room := room - len(item)) >= 0:
            unseen += item.values() if isinstance(item, dict) else item
    return room < 0


def loads(data: str | bytes) -> Any:
    """As `from_json`, with no NaN. Raises ValueError."""
    memory.expect(len(data))
    if len(data) > 2**20 and _objects_in(data) > _MANY_OBJECTS:
        text = data if isinstance(data, str) else data.decode()
        # Only `from_json` refuses half a character.
        if "\\ud" not in text and "\\uD" not in text:
            try:
                value = json.loads(text, object_hook=yielding, parse_constant=_strictly)
            except RecursionError:
                return _strictly(data)
            if _is_shallow(value):
                return value
    return _strictly(data)


def _objects_in(data: str | bytes) -> int:
    """An estimate from samples. A brace before a backslash is in a string, where no hook would be called for it."""
    samples = (data[start : start + _SAMPLE_CHARS] for start in range(0, len(data), len(data) // _SAMPLES))
    text = "".join(each if isinstance(each, str) else each.decode("latin-1") for each in samples)
    return (text.count("{") - text.count("{\\")) * len(data) // len(text)


def _strictly(data: str | bytes) -> Any:
    return from_json(data, allow_inf_nan=False)


def yielding(value: object) -> object:
    """An `object_hook`. Another thread gets its turn whenever Python code is entered."""
    return value


def dumps(value: object, encode: Callable[[object], AnyStr]) -> AnyStr:
    """What `encode` gives, which has to be compact JSON."""
    if not is_large(value):
        return encode(value)
    marks = encode({"": [0, 0]})  # The punctuation, as str or as bytes.
    brace, quote, colon, bracket, comma, end_bracket, end_brace = (marks[at : at + 1] for at in (0, 1, 3, 4, 6, 8, 9))
    pieces: list[AnyStr] = []

    def add(large: Any) -> None:
        if isinstance(large, str):
            pieces.append(quote)
            for start in range(0, len(large), _SMALL_CHARS):
                pieces.append(encode(large[start : start + _SMALL_CHARS])[1:-1])
            pieces.append(quote)
            return
        kind = dict if isinstance(large, dict) else list
        rest, size = iter(large.items() if kind is dict else large), _FIRST_BATCH
        pieces.append(brace if kind is dict else bracket)
        while batch := list(islice(rest, size)):
            if not is_large(together := kind(batch)):
                pieces.extend((encode(together)[1:-1], comma))
                continue
            size = max(size // 2, 1)
            for member in batch:
                if kind is dict:
                    pieces.extend((encode({member[0]: 0})[1:-3], colon))
                if is_large(item := member[1] if kind is dict else member):
                    add(item)
                else:
                    pieces.append(encode(item))
                pieces.append(comma)
        pieces[-1] = end_brace if kind is dict else end_bracket

    add(value)
    whole = marks[:0].join(pieces)
    pieces.clear()  # `add` refers to itself, so they would stay until the next collection.
    return whole


def beginning(value: object, most: int, chars: int | None = None) -> object:
    """Its first `most` values, in the order in which they would be written, with each string cut to `chars`."""
    left = iter(range(most))

    def cut(part: object) -> object:
        if isinstance(part, str):
            return part[:chars]
        if isinstance(part, dict):
            return {key: cut(item) for (key, item), _ in zip(part.items(), left, strict=False)}
        return [cut(item) for item, _ in zip(part, left, strict=False)] if isinstance(part, list) else part

    return cut(value)


def _is_shallow(value: Any) -> bool:
    level = [value] if isinstance(value, dict | list) else []
    for _ in range(_SURELY_SHALLOW):
        items = (item for each in level for item in (each.values() if type(each) is dict else each))
        level = [item for item in items if type(item) is dict or type(item) is list]
    return not level
