"""Rewrite a schema so that Anthropic's, OpenAI's and Gemini's APIs, and llama.cpp's grammars, can take it.

The result may allow more than the original but never less, and the gateway still checks calls against the original.
It has an object root with no combinator, no references, no boolean property schemas, `items` on every array, and no
patterns or large bounds. Keywords with invalid values are left out. Its order is its own, not the server's, which may
change with every start and would then spoil prompt caches.
"""

import json
from collections.abc import Callable
from typing import Any

from toolsift.catalog.parameter_names import renamed
from toolsift.catalog.schema import flatten, is_nullable, parameters, types_of
from toolsift.catalog.tool import Json, as_list, as_object

_MOST_NODES = 2_000
_DEEPEST = 16
_LARGEST_BOUND = 1_000
_TYPES = {name: name for name in ("string", "number", "integer", "boolean", "object", "array", "null")}
_TYPES |= {"str": "string", "int": "integer", "float": "number", "bool": "boolean", "dict": "object", "list": "array"}


def _is(*kinds: type) -> Callable[[Any], bool]:
    return lambda value: type(value) in kinds


def _small_count(value: Any) -> bool:
    return type(value) is int and 0 <= value <= _LARGEST_BOUND


# The keywords that are copied, each if its value passes.
_KEPT: dict[str, Callable[[Any], bool]] = {
    **dict.fromkeys(
        ("title", "description", "format", "contentEncoding", "contentMediaType", "x-mcp-header"), _is(str)
    ),
    **dict.fromkeys(("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"), _is(int, float)),
    **dict.fromkeys(("minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties"), _small_count),
    **dict.fromkeys(("uniqueItems", "deprecated", "readOnly", "writeOnly"), _is(bool)),
    **dict.fromkeys(("default", "const"), lambda _: True),
    "enum": lambda value: bool(as_list(value)),
    "examples": _is(list),
    "multipleOf": lambda value: type(value) in (int, float) and value > 0,
}


def safe_schema(schema: Json) -> Json:
    root, wanted = flatten(schema, schema), parameters(schema, schema)
    if "anyOf" in root or "oneOf" in root:
        root = {
            **{key: root[key] for key in ("title", "description") if key in root},
            "properties": {parameter.name: parameter.schema for parameter in wanted},
            "required": [parameter.name for parameter in wanted if parameter.required],
        }
    safe = _Rewriter(schema).node({"properties": {}, **root, "type": "object"}, ())
    # OpenAI forbids these at the root.
    kept = {key: value for key, value in safe.items() if key not in ("enum", "const")}
    return {**kept, "type": "object", "properties": safe.get("properties", {})}


def safe_input_schema(schema: Json) -> Json:
    """Also with safe names for its parameters, which `arguments.repair` maps back."""
    safe = safe_schema(schema)
    if names := renamed({parameter.name for parameter in parameters(schema, schema)} | safe["properties"].keys()):
        safe["properties"] = {names.get(name, name): part for name, part in safe["properties"].items()}
        safe |= {"required": [names.get(name, name) for name in safe["required"]]} if "required" in safe else {}
    return safe


def with_sorted_keys(value: Any) -> Any:
    return json.loads(json.dumps(value, sort_keys=True)) if isinstance(value, dict | list) else value


def _choices(values: list[Any]) -> list[Any]:
    def place(value: Any) -> tuple[int, Any]:
        return (0, value) if type(value) in (int, float) else (1, json.dumps(value))

    return sorted(map(with_sorted_keys, values), key=place)


def _implied_types(shape: Json) -> set[str]:
    """Gemini wants a type wherever there are properties, items or choices."""
    if values := as_list(shape.get("enum")) or ([shape["const"]] if "const" in shape else []):
        return {"null" if value is None else type(value).__name__ for value in values}
    if "anyOf" in shape or "oneOf" in shape:
        return set()
    return {kind for key, kind in (("properties", "object"), ("items", "array")) if isinstance(shape.get(key), dict)}


class _Rewriter:
    """Rewrites the subschemas of one schema. Past a cycle, or its limits on depth and size, it leaves them open."""

    def __init__(self, root: Json) -> None:
        self._root = root
        self._nodes_left = _MOST_NODES

    def node(self, schema: object, above: tuple[int, ...]) -> Json:
        flat = flatten(schema, self._root)
        safe = {key: with_sorted_keys(flat[key]) for key, fits in _KEPT.items() if key in flat and fits(flat[key])}
        if "enum" in safe:
            safe["enum"] = _choices(safe["enum"] + [None] * (is_nullable(flat) and None not in safe["enum"]))
        named = sorted(types_of(flat) or _implied_types(flat), key=lambda kind: (kind == "null", kind))
        kinds = [_TYPES.get(kind.lower()) for kind in named]
        if kinds and None not in kinds:
            kinds = list(dict.fromkeys(kinds + ["null"] * is_nullable(flat)))
            safe = {"type": kinds[0] if len(kinds) == 1 else kinds, **safe}
        if "array" in kinds:
            safe["items"] = {}

        # Flattening makes new dicts, but the values in them are the schema's own, so they reveal a cycle.
        inner = [flat.get(key) for key in ("properties", "items", "anyOf", "oneOf", "additionalProperties")]
        mark = next((id(part) for part in inner if part and isinstance(part, dict | list)), 0)
        self._nodes_left -= 1
        if (mark and mark in above) or len(above) > _DEEPEST or self._nodes_left < 0:
            return safe
        if "type" in safe and "object" not in kinds:  # Gemini allows them only for an object.
            flat = {key: value for key, value in flat.items() if key != "properties"}
        return safe | self._children(flat, (*above, mark))

    def _children(self, flat: Json, above: tuple[int, ...]) -> Json:
        safe: Json = {}
        if isinstance(declared := flat.get("properties"), dict):
            usable = {name: part for name, part in declared.items() if part is True or isinstance(part, dict)}
            required = {name for name in as_list(flat.get("required")) if isinstance(name, str)}
            names = [*sorted(required), *sorted(usable.keys() - required)]
            safe["properties"] = {name: self.node(usable[name], above) if name in usable else {} for name in names}
            safe |= {"required": sorted(required)} if required else {}
        extra = flat.get("additionalProperties")
        if isinstance(extra, bool | dict) and "patternProperties" not in flat:
            safe["additionalProperties"] = extra if isinstance(extra, bool) else self.node(extra, above)
        if isinstance(flat.get("items"), dict) and "prefixItems" not in flat:
            safe["items"] = self.node(flat["items"], above)
        if options := as_list(flat.get("anyOf")) or as_list(flat.get("oneOf")):
            safe["anyOf"] = [self.node(as_object(option), above) for option in options[:_MOST_NODES]]
        return safe
