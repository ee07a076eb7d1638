"""What a server offers, as it listed it, and one tool as the gateway offers it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from toolsift import limits
from toolsift.text import one_line, quoted

Json = dict[str, Any]


@dataclass(frozen=True)
class Catalog:
    """All that one server listed: its tools, instructions, prompts and resources."""

    tools: list[Json] = field(default_factory=list)
    instructions: str = ""
    prompts: list[Json] = field(default_factory=list)
    resources: list[Json] = field(default_factory=list)
    templates: list[Json] = field(default_factory=list)
    capabilities: Json = field(default_factory=dict)
    modern: bool = True
    """False for a server that speaks only the handshake era, which then need not be probed."""
    warnings: list[str] = field(default_factory=list)
    """What was odd about the listing."""
    upstream_state: str = field(default="", repr=False)
    """What its kind of upstream needs in order to take calls without listing again. Nothing else reads it."""
    digests: dict[str, str] = field(default_factory=dict, compare=False, repr=False, init=False)
    """Each tool's digest by name, if the catalog came from the store. Hashing thousands would hold up a start."""


@dataclass(frozen=True, eq=False)
class Tool:
    """A definition may be as malformed as its server likes; the properties here are always usable."""

    server: str
    definition: Mapping[str, Any]
    server_description: str = ""
    # The rest is what the user's config says about it.
    user_description: str = ""
    keywords: tuple[str, ...] = ()
    examples: tuple[str, ...] = ()
    tags: tuple[str, ...] = ()
    category: str = ""
    prefix: bool = True
    effect: str | None = None
    needs_confirmation: bool = False
    pinned: bool = False
    fixed_arguments: Mapping[str, Any] = field(default_factory=dict)
    reduced_schema: Json | None = None
    """Its input schema without the fixed arguments, if it has any."""

    @cached_property
    def name(self) -> str:
        return str(self.definition["name"])

    @cached_property
    def id(self) -> str:
        return f"{self.server}.{self.name}"

    @property
    def title(self) -> str:
        return as_text(self.definition.get("title")) or as_text(self.annotations.get("title"))

    @property
    def own_description(self) -> str:
        return as_text(self.definition.get("description")) or self.title

    @property
    def description(self) -> str:
        return self.user_description or self.own_description

    @property
    def own_input_schema(self) -> Json:
        return as_object(self.definition.get("inputSchema"))

    @property
    def input_schema(self) -> Json:
        """What a caller has to fill in."""
        return self.own_input_schema if self.reduced_schema is None else self.reduced_schema

    @property
    def output_schema(self) -> Json:
        return as_object(self.definition.get("outputSchema"))

    @property
    def annotations(self) -> Json:
        return as_object(self.definition.get("annotations"))

    @property
    def own_category(self) -> str:
        """Not one of MCP's annotations, and nor is `deprecated`: they come from an API's spec."""
        return one_line(as_text(self.annotations.get("category")), 60)

    @property
    def deprecated(self) -> bool:
        return self.annotations.get("deprecated") is True

    @property
    def read_only(self) -> bool:
        """Only a plain yes counts: with no hint, a tool may write."""
        return self.effect == "read" if self.effect else self.annotations.get("readOnlyHint") is True


def as_object(value: object) -> Json:
    return value if isinstance(value, dict) else {}


def as_text(value: object) -> str:
    return value if isinstance(value, str) and value.strip() else ""


def as_list(value: object) -> list[Any]:
    return value if isinstance(value, list) else []


def usable_entries(entries: Iterable[object], noun: str, key: str = "name") -> tuple[list[Json], list[str]]:
    """Keep the first entry of each name, and say what was left out. One bad entry never costs the others."""
    kept: dict[str, Json] = {}
    warnings: dict[str, None] = {}
    for entry in map(as_object, entries):
        name = entry.get(key)
        if not (isinstance(name, str) and name.strip() and name.isprintable()):
            warnings[f"Left out a {noun} whose {key} is {quoted(name)}."] = None
        elif key == "name" and len(name) > limits.NAME_CHARS:
            warnings[f"Left out the {noun} {quoted(name)}: its name is over {limits.NAME_CHARS} characters."] = None
        elif kept.setdefault(name, entry) != entry:
            warnings[f"The {noun} {quoted(name)} is listed twice, differently. The first is used."] = None
    return list(kept.values()), list(warnings)[:10]
