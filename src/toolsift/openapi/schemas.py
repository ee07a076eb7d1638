"""A spec's schemas as JSON Schema for a tool's arguments.

References stay references, to the tool's own `$defs`. So a cycle needs no care, and each named schema is converted once
however many tools use it.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from toolsift import limits
from toolsift.catalog.schema import flatten, target_of, types_of, without_keywords
from toolsift.catalog.tool import Json, as_list, as_object
from toolsift.openapi.api import is_true
from toolsift.openapi.prose import plain
from toolsift.openapi.references import Spec

_DESCRIBED_CHARS = 12_000
"""A tool's nearest definitions keep their descriptions up to this much. One Kubernetes object has ten times as much."""
_CHARS_AS_SUBSCHEMA = 200
"""A long text or enum is repeated in every tool that uses it, so it counts towards the limits by its size."""
_TYPES: dict[str, tuple[type, ...]] = {
    "string": (str,),
    "integer": (int,),
    "number": (int, float),
    "boolean": (bool,),
    "array": (list,),
    "object": (dict,),
    "null": (type(None),),
}
_BOUNDS = ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf")
_COUNTS = ("minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties")
# The keywords that are copied, each if its value passes.
_KEPT: dict[str, Callable[[Any], bool]] = {
    **dict.fromkeys(_BOUNDS, lambda value: type(value) in (int, float)),
    **dict.fromkeys(_COUNTS, lambda value: type(value) is int and value >= 0),
    **dict.fromkeys(("format", "pattern", "contentEncoding", "contentMediaType"), lambda value: isinstance(value, str)),
    **dict.fromkeys(("uniqueItems", "deprecated", "readOnly"), lambda value: value is True),
    **dict.fromkeys(("default", "const"), lambda _: True),
    "enum": lambda value: bool(as_list(value)),
}


@dataclass
class Usage:
    """What a converted schema takes and needs."""

    references: dict[str, None] = field(default_factory=dict)
    subschemas: int = 0
    described_chars: int = 0


@dataclass
class _Definition:
    schema: Json
    usage: Usage
    bare: Json | None = None


class Schemas:
    """Converts the schemas of one spec."""

    def __init__(self, spec: Spec) -> None:
        self._spec = spec
        self._names: dict[str, str] = {}
        self._taken: set[str] = set()
        self._definitions: dict[str, _Definition] = {}

    def converted(self, schema: object, usage: Usage) -> Json:
        node = as_object(schema)
        usage.subschemas += 1
        if usage.subschemas > limits.SCHEMA_PARTS:  # The caller sees that the limit is passed, and drops the result.
            return {}
        result = _types(node)
        for key, value in node.items():
            if key in _KEPT:
                if _KEPT[key](value):
                    result[key] = value
                    usage.subschemas += len(str(value)) // _CHARS_AS_SUBSCHEMA
            elif key == "$ref" and isinstance(value, str):
                usage.references[value] = None
                result[key] = f"#/$defs/{self._name(value)}"
            elif key == "description" and (text := plain(value)):
                usage.described_chars += len(text)
                usage.subschemas += len(text) // _CHARS_AS_SUBSCHEMA
                result[key] = text
            elif key in ("properties", "patternProperties") and isinstance(value, dict):
                result[key] = {name: self.converted(part, usage) for name, part in value.items() if part is not False}
            elif key in ("allOf", "anyOf", "oneOf", "prefixItems") and as_list(value):
                result[key] = [self.converted(part, usage) for part in value]
            elif key in ("items", "additionalProperties") and isinstance(value, dict | bool):
                result[key] = value if isinstance(value, bool) else self.converted(value, usage)
        if required := self._required(node):
            result["required"] = required
        for bound, exclusive in (("minimum", "exclusiveMinimum"), ("maximum", "exclusiveMaximum")):
            if node.get(exclusive) is True and bound in result:
                result[exclusive] = result.pop(bound)
        return _or_null(result) if is_true(node.get("nullable", node.get("x-nullable"))) else result

    def definitions(self, usage: Usage) -> tuple[Json, list[str]]:
        """All that `usage` refers to, nearest first, and what was wrong. Their size is added to `usage`."""
        found: Json = {}
        flaws: dict[str, None] = {}
        queue = list(usage.references)
        for reference in queue:
            if (name := self._names[reference]) in found:
                continue
            found[name] = {}
            if target_of(reference, self._spec.root) is None:
                flaws[self._spec.why_unresolved(reference)] = None
                continue
            definition = self._definition(reference)
            if usage.subschemas + definition.usage.subschemas > limits.SCHEMA_PARTS:
                flaws[f"its schema expands past the limit of {limits.SCHEMA_PARTS:,} subschemas"] = None
                continue
            usage.subschemas += definition.usage.subschemas
            usage.described_chars += definition.usage.described_chars
            if usage.described_chars <= _DESCRIBED_CHARS:
                found[name] = definition.schema
            else:
                definition.bare = definition.bare or without_keywords(definition.schema, ["description"])
                found[name] = definition.bare
            queue += definition.usage.references
        return found, list(flaws)

    def _definition(self, reference: str) -> _Definition:
        if reference not in self._definitions:
            usage = Usage()
            schema = self.converted(target_of(reference, self._spec.root), usage)
            self._definitions[reference] = _Definition(schema, usage)
        return self._definitions[reference]

    def _name(self, reference: str) -> str:
        if reference not in self._names:
            name = re.sub(r"[^A-Za-z0-9_.-]", "_", reference.rpartition("/")[2])[-80:]
            name = f"{name}_{len(self._names)}" if name in self._taken or not name else name
            self._taken.add(name)
            self._names[reference] = name
        return self._names[reference]

    def _required(self, node: Json) -> list[str]:
        """A property that only the server sets is required only in its answers."""
        declared = as_object(node.get("properties"))
        names = dict.fromkeys(name for name in as_list(node.get("required")) if isinstance(name, str))
        return [name for name in names if not is_true(flatten(declared.get(name), self._spec.root).get("readOnly"))]


def _types(node: Json) -> Json:
    if "type" not in node:
        return {}
    kinds = sorted(types_of(node))
    if node.get("format") == "int-or-string":  # To Kubernetes, the port 80 and the port named "80" differ.
        kinds = ["integer", "string"]
    if not kinds or not all(kind in _TYPES for kind in kinds):
        return {}
    allowed = [python_type for kind in kinds for python_type in _TYPES[kind]]
    if any(value is not None and type(value) not in allowed for value in as_list(node.get("enum"))):
        return {}  # With a type that its enum contradicts, no value at all would pass.
    return {"type": kinds[0] if len(kinds) == 1 else kinds}


def _or_null(schema: Json) -> Json:
    if not schema.keys().isdisjoint(("$ref", "allOf", "anyOf", "oneOf", "const")):
        described = {"description": schema.pop("description")} if "description" in schema else {}
        return {"anyOf": [schema, {"type": "null"}], **described}
    if "type" in schema:
        schema["type"] = [*sorted(types_of(schema) - {"null"}), "null"]
    if "enum" in schema and None not in schema["enum"]:
        schema["enum"] = [*schema["enum"], None]
    return schema
