"""From any spelling of a tool's name to the tool. Names are looked up, never split: they may hold any separator."""

import difflib
import hashlib
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from functools import cached_property

from toolsift import limits
from toolsift.catalog.tool import Tool

SEPARATORS = (".", "/", ":", "__", "_")
_LISTED_CHARS = 47
"""With "toolsift" and a client's own prefix before it, this stays within the shortest limit of any client."""
_UNPREFIXED_CHARS = 64
_UNSAFE = re.compile(r"[^A-Za-z0-9_-]")
_NOT_ALPHANUMERIC = re.compile(r"[\W_]+")


def squashed(name: str) -> str:
    """A name without its case and separators."""
    return _NOT_ALPHANUMERIC.sub("", name).casefold()


def short_hash(value: object) -> str:
    """Eight characters that keep a name distinct after it has been cut or respelt."""
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:8]


def may_belong_to(name: str, server: str) -> bool:
    return any(name.startswith(server + separator) for separator in SEPARATORS)


def listed_names(wanted: Sequence[tuple[str, str, bool]], reserved: Collection[str] = ()) -> list[str]:
    """A distinct name that every client accepts, for each (server, name, whether to prefix it).

    A name stays as it is unless it has to change, so adding a server renames only what it clashes with.
    """
    options = [_name_options(*entry) for entry in wanted]
    while True:
        holders = defaultdict(list)
        for choices in options:
            holders[choices[0][0]].append(choices)
        to_rename = []
        for name, rivals in holders.items():
            if len(rivals) > 1 or name in reserved:
                # One whose name was altered to get here gives way to one whose name was not.
                to_rename += [r for r in rivals if not r[0][1] and len(r) > 1] or [r for r in rivals if len(r) > 1]
        if not to_rename:
            return [choices[0][0] for choices in options]
        for choices in to_rename:
            choices.pop(0)


def _name_options(server: str, name: str, prefix: bool) -> list[tuple[str, bool]]:
    """Names in order of preference, each with whether it is unaltered. The last ends in a hash."""
    full = f"{server}__{name}"
    tried = [(full, _LISTED_CHARS)] if prefix else [(name, _UNPREFIXED_CHARS), (full, _LISTED_CHARS)]
    options = [(safe, safe == plain) for plain, most in tried if len(safe := _UNSAFE.sub("_", plain)) <= most]
    # The tool's own name says more than its server's, so the server's is cut first.
    short = f"{server[: max(8, _LISTED_CHARS - 11 - len(name))]}__{name}"[: _LISTED_CHARS - 9]
    return [*options, (f"{_UNSAFE.sub('_', short)}_{short_hash((server, name))}", False)]


class NameTable:
    """Finds tools by any spelling of their names. Each of its tables is built when it is first needed."""

    def __init__(self, tools: Iterable[Tool], reserved: Collection[str] = ()) -> None:
        self._reserved = reserved
        self._tools = tuple(tools)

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
    def listed(self) -> dict[str, Tool]:
        """Each tool under the name that it has when it is listed directly."""
        names = listed_names([(tool.server, tool.name, tool.prefix) for tool in self._tools], self._reserved)
        return dict(zip(names, self._tools, strict=True))

    @cached_property
    def _ids(self) -> dict[str, list[Tool]]:
        table = defaultdict(list)
        for tool in self._tools:
            table[tool.id].append(tool)
        return table

    @cached_property
    def _other_spellings(self) -> dict[str, list[Tool]]:
        table = defaultdict(list)
        for listed, tool in self.listed.items():
            for name in {listed, tool.name, *(tool.server + separator + tool.name for separator in SEPARATORS[1:])}:
                table[name].append(tool)
        return table

    @cached_property
    def _squashed(self) -> dict[str, list[Tool]]:
        table = defaultdict(list)
        for tool in self._tools:
            for name in {squashed(tool.name), squashed(tool.id)}:
                table[name].append(tool)
        return dict(table)
