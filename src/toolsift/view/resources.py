"""The prompts and resources of a view under names that cannot collide, and from each name back to its server.

A prompt is named like a listed tool. A resource keeps its URI, because tool results link to it, unless two servers have
the same one. `toolsift://SERVER/URI` always works, and is what is listed then.
"""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from fnmatch import fnmatchcase
from functools import cached_property
from urllib.parse import quote

from toolsift.catalog.apps import resource_of
from toolsift.catalog.names import listed_names
from toolsift.catalog.tool import Json
from toolsift.errors import RequestError
from toolsift.text import did_you_mean, quoted, some
from toolsift.view.servers import ServerView

_EXPRESSION = re.compile(r"\{[^{}]*\}|[\[?*]")


class Resources:
    """The prompts, resources and resource templates of some servers."""

    def __init__(self, servers: Mapping[str, ServerView]) -> None:
        self._servers = servers

    @cached_property
    def _prompts(self) -> dict[str, tuple[str, Json]]:
        found = [(server, prompt) for server in self._servers.values() for prompt in server.prompts]
        names = listed_names([(server.name, prompt["name"], server.prefix) for server, prompt in found])
        return {name: (server.name, prompt) for name, (server, prompt) in zip(names, found, strict=True)}

    @cached_property
    def prompts(self) -> list[Json]:
        return [{**prompt, "name": name} for name, (_, prompt) in self._prompts.items()]

    @cached_property
    def resources(self) -> list[Json]:
        return self._distinct([(s.name, entry) for s in self._servers.values() for entry in s.resources], "uri")

    @cached_property
    def templates(self) -> list[Json]:
        return self._distinct([(s.name, entry) for s in self._servers.values() for entry in s.templates], "uriTemplate")

    def prompt(self, name: str) -> tuple[str, str]:
        """Its server, and its name there."""
        if name not in self._prompts:
            raise RequestError(f"There is no prompt {quoted(name)}.{did_you_mean(name, self._prompts)}")
        server, prompt = self._prompts[name]
        return server, prompt["name"]

    def resource(self, uri: str, linked_by: str | None = None) -> tuple[str, str]:
        """The server of a resource or template, and its URI there."""
        for server in self._servers if uri.startswith("toolsift://") else ():
            if uri.startswith(_qualifier(server)):
                return server, uri.removeprefix(_qualifier(server))
        owners = next(filter(None, self._claims(uri, linked_by)), [])
        if linked_by in owners or len(owners) == 1:
            return linked_by if linked_by and linked_by in owners else owners[0], uri
        if owners:
            choices = some([_qualifier(server) + uri[:200] for server in owners])
            raise RequestError(f"More than one server may have {quoted(uri, 200)}. Use one of: {choices}")
        raise RequestError(f"Resource not found: {quoted(uri, 200)}")

    def _claims(self, uri: str, linked_by: str | None) -> Iterator[list[str]]:
        """The servers that could have a URI, by ever weaker evidence."""
        servers = self._servers.values()
        yield [
            s.name
            for s in servers
            if any(uri in (e.get("uri"), e.get("uriTemplate")) for e in s.resources + s.templates)
        ]
        yield [s.name for s in servers if uri and uri in map(resource_of, (*s.tools, *s.app_tools))]
        yield [linked_by] if linked_by and linked_by in self._servers else []
        yield [
            s.name
            for s in servers
            if any(fnmatchcase(uri, _EXPRESSION.sub("*", t["uriTemplate"])) for t in s.templates)
        ]
        yield [s.name for s in servers if any(r["uri"].partition(":")[0] == uri.partition(":")[0] for r in s.resources)]
        offering = [server.name for server in servers if "resources" in server.capabilities]
        yield offering if len(offering) == 1 else []

    @staticmethod
    def _distinct(entries: list[tuple[str, Json]], key: str) -> list[Json]:
        uses = Counter(entry[key] for _, entry in entries)
        # A server must not be able to pose as another by listing a qualified URI.
        return [
            {"name": entry[key], **entry}
            | (
                {key: _qualifier(server) + entry[key]}
                if uses[entry[key]] > 1 or entry[key].startswith("toolsift:")
                else {}
            )
            for server, entry in entries
        ]


def _qualifier(server: str) -> str:
    return f"toolsift://{quote(server, safe='')}/"
