"""Turns what leaves the sandbox into JSON data, within a budget."""

import base64
import json
import math
from contextlib import suppress
from datetime import date, time, timedelta
from decimal import Decimal
from typing import Any

from pydantic_monty import MontyClassProxy

from toolsift.errors import ScriptError
from toolsift.limits import SCRIPT_VALUE_BYTES

_DEPTH = 100
_INTEGER_BITS = 14_000
"""Python refuses to print much more."""


def to_json(value: object) -> Any:
    return _Converter().convert(value, 0)


def to_text(data: object) -> str:
    """JSON for the sandbox, which parses it in half the memory that objects would need, and takes no surrogates."""
    return json.dumps(data, ensure_ascii=False).encode(errors="replace").decode()


class _Converter:
    def __init__(self) -> None:
        self.size = 0
        self.deepest = 0
        self.seen: dict[int, tuple[object, object, int, int]] = {}
        """A list that holds another twice, forty times over, is small in memory. This finds its size as quickly."""

    def convert(self, value: object, depth: int) -> object:
        if not isinstance(value, dict | list | tuple | set | frozenset | MontyClassProxy):
            plain = _scalar(value)
            self._spend(len(plain.encode()) + 3 if isinstance(plain, str) else len(str(plain)) + 1, depth)
            return plain
        if id(value) in self.seen:
            _, converted, size, height = self.seen[id(value)]
            self._spend(size, depth + height)
            return converted
        size, deepest, self.deepest = self.size, self.deepest, depth
        self._spend(2, depth)
        converted = self._container(value, depth + 1)
        self.seen[id(value)] = (value, converted, self.size - size, self.deepest - depth)
        self.deepest = max(deepest, self.deepest)
        return converted

    def _container(self, value: Any, depth: int) -> object:
        if isinstance(value, MontyClassProxy):
            value = value.attributes
        if isinstance(value, dict):
            return {self._key(key, depth): self.convert(item, depth) for key, item in value.items()}
        items: list[Any] = [self.convert(item, depth) for item in value]
        if isinstance(value, set | frozenset):
            with suppress(TypeError):
                return sorted(items)
        return items

    def _key(self, key: object, depth: int) -> str:
        plain = self.convert(key, depth)
        return plain if isinstance(plain, str) else json.dumps(plain, ensure_ascii=False)

    def _spend(self, size: int, depth: int) -> None:
        self.size += size
        self.deepest = max(self.deepest, depth)
        if self.size > SCRIPT_VALUE_BYTES:
            raise ScriptError(f"The value is over {SCRIPT_VALUE_BYTES // 2**20} MiB as JSON. Use a part or a summary.")
        if depth > _DEPTH:
            raise ScriptError(f"The value is nested over {_DEPTH} deep. Flatten it.")


def _scalar(value: object) -> object:
    match value:
        case int() if value.bit_length() > _INTEGER_BITS:
            raise ScriptError("The value holds an integer of over 4,000 digits. Use a smaller one.")
        case None | str() | int():
            return value
        case float():
            return value if math.isfinite(value) else None
        case Decimal():
            return str(value)
        case date() | time():
            return value.isoformat()
        case timedelta():
            return value.total_seconds()
        case bytes():
            try:
                return value.decode()
            except UnicodeDecodeError:
                return base64.b64encode(value).decode()
    return str(value)
