"""What servers cost in a client's first request, without and with toolsift.

Most clients send every definition. Claude Code and Codex defer them: they send names, and the model looks a tool up
when it needs one. `benchmarks/clients.py` holds these estimates against the requests that real clients send.
"""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass

from toolsift.catalog import token_count
from toolsift.catalog.tool import Catalog, as_object
from toolsift.text import compact_json

TokenCounter = Callable[[Iterable[str]], list[int]]

INSTEAD = "What toolsift adds there is a search that answers in short signatures, scripts, and large results in parts."
_CLAUDE_CODE_INSTRUCTIONS_CHARS = 2_048
_CODEX_SUMMARY_CHARS = 250


@dataclass(frozen=True)
class Comparison:
    """Tokens before the first message, with the servers in the client and with toolsift in their place."""

    without: int
    through: int
    look_up: int | None = None
    """What the client's own look-up would load, if it defers tools."""

    @property
    def summary(self) -> str:
        sentences = [f"Tokens: about {self.without:,} before, {self.through:,} after."]
        if self.look_up is not None:
            sentences.append(f"This client defers tools itself, and loads about {self.look_up:,} tokens in a look-up.")
        if self.through > self.without + (self.look_up or 0):
            sentences.append("So few tools cost less without toolsift.")
        return " ".join(sentences if self.look_up is None else [*sentences, INSTEAD])


def _claude_code(server: str, catalog: Catalog) -> list[str]:
    """Each tool's name, and the server's instructions. A server may ask for a tool to be sent whole."""
    texts = [
        token_count.definition_text(tool)
        if as_object(tool.get("_meta")).get("anthropic/alwaysLoad") is True
        else f"mcp__{server}__{tool['name']}\n"
        for tool in catalog.tools
    ]
    instructions = catalog.instructions[:_CLAUDE_CODE_INSTRUCTIONS_CHARS]
    return [*texts, f"## {server}\n{instructions}\n\n"] if instructions else texts


def _codex(server: str, catalog: Catalog) -> list[str]:
    """One line for a server: its name, and the first line of its instructions."""
    summary = catalog.instructions.strip().partition("\n")[0][:_CODEX_SUMMARY_CHARS]
    return [f"- mcp__{server}: {summary}\n" if summary else f"- mcp__{server}\n"]


@dataclass(frozen=True)
class _Deferral:
    sent: Callable[[str, Catalog], list[str]]
    """The texts that stand for a server in the first request."""
    hits: int
    """How many whole definitions a look-up loads."""


DEFERRING = {"claude-code": _Deferral(_claude_code, 5), "codex": _Deferral(_codex, 8)}
"""By the client's id, as it behaves unless the user switches deferral off."""


def compare(
    client: str, servers: Mapping[str, Catalog], gateway: Catalog, count: TokenCounter = token_count.exact
) -> Comparison:
    """`gateway` is toolsift's own list, which every client sends whole, given the entry that `setup` writes."""
    definitions = count(token_count.definition_text(tool) for catalog in servers.values() for tool in catalog.tools)
    through = sum(count([compact_json(gateway.tools), gateway.instructions]))
    return compare_counted(client, servers, definitions, through, count)


def compare_counted(
    client: str, servers: Mapping[str, Catalog], definitions: Collection[int], through: int, count: TokenCounter
) -> Comparison:
    """For a caller that already has the tokens of each definition, and of toolsift's list."""
    if not (deferral := DEFERRING.get(client)):
        return Comparison(sum(definitions), through)
    without = sum(count(text for name, catalog in servers.items() for text in deferral.sent(name, catalog)))
    return Comparison(without, through, sum(definitions) * deferral.hits // max(len(definitions), deferral.hits))
