"""Example requests: what someone might ask for when they want a tool. They affect ranking and nothing else."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from itertools import groupby
from pathlib import Path

from toolsift import limits
from toolsift.catalog import quarantine
from toolsift.catalog.tool import Tool
from toolsift.search.words import terms

Requests = Mapping[Tool, Sequence[str]]
_KnownServer = dict[str, list[str]]
"""A popular server's requests, by the name of their tool."""

_BUILT_IN = Path(__file__).with_name("data") / "examples.json"
_ENOUGH_REQUESTS = 3
_SHARE_OF_NAMES = 0.6
_TELLING_NAMES = 3
"""Fewer names than this can be alike by chance."""


def requests_for(tools: Sequence[Tool], *, built_in: bool, stored: Requests | None = None) -> Requests:
    """The requests of each tool that has any: the config's, then the stored ones, then the built-in ones."""
    sources = ({tool: tool.examples for tool in tools}, stored or {}, built_in_for(tools) if built_in else {})
    gathered = (
        (tool, tuple(dict.fromkeys(text for source in sources if tool in source for text in usable(source[tool]))))
        for tool in tools
    )
    return {tool: requests for tool, requests in gathered if requests}


def usable(requests: Iterable[str]) -> list[str]:
    """One source's requests for one tool, within the limits."""
    texts = (" ".join(text.split())[: limits.EXAMPLE_CHARS] for text in requests)
    return list(dict.fromkeys(filter(None, texts)))[: limits.EXAMPLES_PER_TOOL]


def trust(requests: Sequence[str]) -> float:
    """From 0 to 1. One request says little about the others that a tool gets, so they count in full only from three."""
    return min(len(requests) / _ENOUGH_REQUESTS, 1)


def digest_of(tool: Tool) -> str:
    """Stored requests lapse when this changes."""
    return quarantine.digest_of(tool.definition)


def built_in_for(tools: Sequence[Tool]) -> Requests:
    """`tools` are grouped by server. A server is recognised by its tools, since users name it as they like."""
    found: dict[Tool, list[str]] = {}
    for _, group in groupby(tools, lambda tool: tool.server):
        by_name = {tool.name: tool for tool in group}
        known = _recognised(by_name)
        found |= {tool: known[name] for name, tool in by_name.items() if name in known}
    return found


def _recognised(tools: Mapping[str, Tool]) -> _KnownServer:
    servers, having = _known_servers()
    shared = Counter(server for name in tools for server in having.get(name, ()))
    for server in sorted(shared, key=lambda server: (-shared[server], len(servers[server]))):
        known, count = servers[server], shared[server]
        most_of_known, most_of_own = count >= _SHARE_OF_NAMES * len(known), count >= _SHARE_OF_NAMES * len(tools)
        # The user may have left most of a server out, and a later version may have gained many tools.
        if count >= _TELLING_NAMES:
            fits = most_of_known or (most_of_own and any(having.get(name) == [server] for name in tools))
        else:
            alike = (_same_subject(tools[name], known[name]) for name in known if name in tools)
            fits = most_of_known and most_of_own and all(alike)
        if fits:
            return known
    return {}


def _same_subject(tool: Tool, requests: Sequence[str]) -> bool:
    """A lone `query` or `fetch` could be anyone's, so its description has to bear the requests out."""
    name = set(terms(tool.name))
    shared = set(terms(tool.own_description)).intersection(terms(" ".join(requests)))
    return len(shared - name) >= 2 if len(name) < 2 else bool(shared)


@cache
def _known_servers() -> tuple[dict[str, _KnownServer], dict[str, list[str]]]:
    """The servers by their labels, and for each tool name the labels of those that have it."""
    servers = {label: server["tools"] for label, server in json.loads(_BUILT_IN.read_bytes()).items()}
    having = defaultdict(list)
    for label, tools in servers.items():
        for name in tools:
            having[name].append(label)
    return servers, dict(having)
