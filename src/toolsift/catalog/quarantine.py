"""Quarantine as pure functions: what an approval covers, and what may be offered given what was approved."""

import hashlib
import json
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from toolsift.catalog.scan import findings_in
from toolsift.catalog.schema import without_keywords
from toolsift.catalog.tool import Catalog, Json, as_object, as_text

Policy = Literal["first-use", "strict", "off"]

INSTRUCTIONS = ""
"""The name under which a server's instructions are approved, as if they were a tool. No tool can have it."""
_FORMULA = "1"
"""Change this with any change to `_digest`. Approvals keep their definitions, which are hashed anew, so they hold."""
_COVERED = ("name", "title", "description", "inputSchema", "outputSchema", "annotations")
_LABELS = ("title", "category", "deprecated")
"""Annotations that say nothing of what a call does."""
_PROSE = ("description", "title", "examples", "$comment")


@dataclass(frozen=True)
class Pending:
    """A definition that waits for the user."""

    definition: Json
    digest: str
    change: Literal["new", "changed", "prose"]
    approved: Json | None
    """The approved version that is most like it."""
    findings: list[str]
    held: bool
    """If not, its approved version is offered meanwhile."""

    @property
    def name(self) -> str:
        return str(self.definition["name"])


@dataclass(frozen=True)
class Review:
    catalog: Catalog
    """What may be offered."""
    pending: Sequence[Pending] = ()
    all_held: bool = False
    """Nothing of this server's has been accepted, so none of its text is passed on."""


def covered_fields(definition: Mapping[str, Any]) -> Json:
    return {key: definition[key] for key in _COVERED if definition.get(key) not in (None, "", {}) or key == "name"}


def digest_of(definition: Mapping[str, Any]) -> str:
    return _digest(covered_fields(definition))


def definitions_of(catalog: Catalog) -> list[Json]:
    instructions = (
        [{"name": INSTRUCTIONS, "description": catalog.instructions}] if as_text(catalog.instructions) else []
    )
    return [*instructions, *catalog.tools]


def baseline_of(catalog: Catalog, policy: Policy) -> list[Json]:
    """What a server's first listing approves."""
    names = {tool["name"] for tool in catalog.tools}
    return (
        [] if policy == "strict" else [d for d in definitions_of(catalog) if not findings_in(covered_fields(d), names)]
    )


def review(
    catalog: Catalog, policy: Policy, approved: Collection[str], versions: Callable[[str], list[Json]]
) -> Review:
    """`approved` has the approved digests, and `versions` gives a name's approved definitions, newest first."""
    if policy == "off":
        return Review(catalog)
    names = {tool["name"] for tool in catalog.tools}
    offered, pending = {}, []
    for definition in definitions_of(catalog):
        stored = catalog.digests.get(name := definition["name"], "")
        if stored in approved and stored.startswith(f"{_FORMULA}:"):
            offered[name] = definition
            continue
        digest = digest_of(definition)
        earlier = [] if digest in approved else versions(name)
        if digest in approved or digest in map(digest_of, earlier):
            offered[name] = definition
            continue
        same_shape = next((version for version in earlier if _shape(version) == _shape(definition)), None)
        findings = findings_in(covered_fields(definition), names)
        # The approved instructions can always stand in, but a tool whose new text looks hostile is not to be run.
        stand_in = same_shape if policy == "first-use" and (not findings or name == INSTRUCTIONS) else None
        change: Any = "prose" if same_shape else "changed" if earlier else "new"
        nearest = same_shape or next(iter(earlier), None)
        pending.append(Pending(covered_fields(definition), digest, change, nearest, findings, held=stand_in is None))
        if stand_in:
            # What no approval covers stays live, since it may keep the tool from the model or ask for a person.
            offered[name] = {key: value for key, value in definition.items() if key not in _COVERED} | stand_in

    instructions = offered.pop(INSTRUCTIONS, {}).get("description", "")
    allowed = replace(catalog, tools=list(offered.values()), instructions=instructions)
    if all_held := bool(pending) and not approved:
        allowed = replace(allowed, prompts=[], resources=[], templates=[])
    return Review(allowed, pending, all_held)


def _shape(definition: Json) -> str:
    """A digest of all but the prose."""
    hints = {key: value for key, value in as_object(definition.get("annotations")).items() if key not in _LABELS}
    schemas = [without_keywords(definition.get(key) or {}, _PROSE) for key in ("inputSchema", "outputSchema")]
    # An API's answers gain fields with every release, and what its tools say of them binds nobody.
    return _digest([hints, *(schemas[:1] if "route" in hints else schemas)])


def _digest(value: object) -> str:
    text = json.dumps(_in_order(value), sort_keys=True, separators=(",", ":"))
    return f"{_FORMULA}:{hashlib.sha256(text.encode()).hexdigest()}"


def _in_order(value: Any, key: str = "") -> Any:
    """Servers often build `required` and `enum` from sets, whose order changes with every start."""
    if isinstance(value, dict):
        return {name: _in_order(item, name) if isinstance(item, dict | list) else item for name, item in value.items()}
    if isinstance(value, list):
        items = [_in_order(item) for item in value]
        return (
            sorted(items, key=lambda item: json.dumps(item, sort_keys=True))
            if key in ("required", "enum", "type")
            else items
        )
    return value
