"""Rewrite a schema so that every client, and llama.cpp's grammars, can take it.

The result may allow more than the original but never less, and the gateway still checks calls against the original.
It has an object root with no combinator, no references, no boolean property schemas, `items` on every array, and no
patterns or large bounds. Keywords with invalid values are left out.
"""

from collections.abc import Callable
from typing import Any

from toolsift.catalog.schema import flatten, parameters, types_of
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
    return {"properties": {}, **safe, "type": "object"} if "properties" not in safe else {**safe, "type": "object"}


class _Rewriter:
    def __init__(self, root: Json) -> None:
        self._root = root
        self._nodes_left = _MOST_NODES

    def node(self, schema: object, above: tuple[int, ...]) -> Json:
        flat = flatten(schema, self._root)
        safe = {key: value for key, value in flat.items() if key in _KEPT and _KEPT[key](value)}
        kinds = [_TYPES.get(kind.lower()) for kind in sorted(types_of(flat), key=lambda kind: (kind == "null", kind))]
        if kinds and None not in kinds:
            kinds = list(dict.fromkeys(kinds + ["null"] * (flat.get("nullable") is True)))
            safe = {"type": kinds[0] if len(kinds) == 1 else kinds, **safe}
        if "array" in kinds:
            safe["items"] = {}

        # Flattening makes new dicts, but the values in them are the schema's own, so they reveal a cycle.
        inner = [flat.get(key) for key in ("properties", "items", "anyOf", "oneOf", "additionalProperties")]
        mark = next((id(part) for part in inner if part and isinstance(part, dict | list)), 0)
        self._nodes_left -= 1
        if (mark and mark in above) or len(above) > _DEEPEST or self._nodes_left < 0:
            return safe
        return safe | self._children(flat, (*above, mark))

    def _children(self, flat: Json, above: tuple[int, ...]) -> Json:
        safe: Json = {}
        if isinstance(declared := flat.get("properties"), dict):
            usable = {name: part for name, part in declared.items() if part is True or isinstance(part, dict)}
            required = [name for name in as_list(flat.get("required")) if isinstance(name, str)]
            safe["properties"] = {name: self.node(part, above) for name, part in usable.items()}
            safe["properties"] |= {name: {} for name in required if name not in usable}
            safe |= {"required": list(dict.fromkeys(required))} if required else {}
        extra = flat.get("additionalProperties")
        if isinstance(extra, bool | dict) and "patternProperties" not in flat:
            safe["additionalProperties"] = extra if isinstance(extra, bool) else self.node(extra, above)
        if isinstance(flat.get("items"), dict) and "prefixItems" not in flat:
            safe["items"] = self.node(flat["items"], above)
        if options := as_list(flat.get("anyOf")) or as_list(flat.get("oneOf")):
            safe["anyOf"] = [self.node(as_object(option), above) for option in options[:_MOST_NODES]]
        return safe
