"""From any spelling of a tool's name to the tool. Names are looked up, never split: they may hold any separator."""

import difflib
import re
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property

from toolsift import limits
from toolsift.catalog.tool import Tool

SEPARATORS = (".", "/", ":", "__", "_")
_NOT_ALPHANUMERIC = re.compile(r"[\W_]+")


def squashed(name: str) -> str:
    """A name without its case and separators."""
    return _NOT_ALPHANUMERIC.sub("", name).casefold()


def may_belong_to(name: str, server: str) -> bool:
    return any(name.startswith(server + separator) for separator in SEPARATORS)


class NameTable:
    def __init__(self, tools: Iterable[Tool]) -> None:
        self._tools = tuple(tools)
        self._ids: dict[str, list[Tool]] = defaultdict(list)
        for tool in self._tools:
            self._ids[tool.id].append(tool)

    def by_id(self, name: str) -> list[Tool]:
        return self._ids.get(name, [])

    def matches(self, name: str) -> list[Tool]:
        """Every tool that `name` spells. An id beats the other spellings, or that tool could not be named at all."""
        return self.by_id(name) or self._other_spellings.get(name, [])

    def unambiguous(self, tool: Tool) -> str:
        """The id, unless dots in names make two tools share it."""
        spellings = (tool.server + separator + tool.name for separator in SEPARATORS)
        return next((name for name in spellings if self.matches(name) == [tool]), tool.id)

    def similar(self, name: str, limit: int = 3) -> list[Tool]:
        wanted = squashed(name[: limits.NAME_CHARS])
        if wanted in self._squashed:
            return self._squashed[wanted][:limit]
        close = difflib.get_close_matches(wanted, self._squashed, n=limit, cutoff=0.75)
        return list(dict.fromkeys(tool for key in close for tool in self._squashed[key]))[:limit]

    @cached_property
    def _other_spellings(self) -> dict[str, list[Tool]]:
        table = defaultdict(list)
        for tool in self._tools:
            for name in {tool.name, *(tool.server + separator + tool.name for separator in SEPARATORS[1:])}:
                table[name].append(tool)
        return table

    @cached_property
    def _squashed(self) -> dict[str, list[Tool]]:
        table = defaultdict(list)
        for tool in self._tools:
            for name in {squashed(tool.name), squashed(tool.id)}:
                table[name].append(tool)
        return dict(table)
