"""Read any JSON Schema, however odd or cyclic, in bounded time. A remote `$ref` is never fetched."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from typing import Any
from urllib.parse import unquote

from toolsift.catalog.tool import Json, as_list, as_object

_MAPS_OF_SCHEMAS = ("properties", "patternProperties", "dependentSchemas", "$defs", "definitions")
_HOLDS_SCHEMAS = (
    *("items", "prefixItems", "additionalItems", "contains", "additionalProperties", "propertyNames"),
    *("allOf", "anyOf", "oneOf", "not", "if", "then", "else", "unevaluatedItems", "unevaluatedProperties"),
)
_MOST_PARTS = 200
"""Subschemas read to flatten one schema."""
_MOST_NODES = 3_000
"""Subschemas visited in one walk."""
_BRANCHES = frozenset({"$ref", "additionalProperties", "allOf", "anyOf", "items", "oneOf", "prefixItems", "properties"})


@dataclass(frozen=True)
class Parameter:
    name: str
    schema: object
    required: bool


def target_of(reference: object, root: Json) -> object:
    """What a local `$ref` points at, or None."""
    if not isinstance(reference, str) or not (reference == "#" or reference.startswith("#/")):
        return None
    node: object = root
    for part in unquote(reference).split("/")[1:]:
        step = part.replace("~1", "/").replace("~0", "~")
        if isinstance(node, list) and step.isdecimal() and len(step) < 9 and int(step) < len(node):
            node = node[int(step)]
        else:
            node = as_object(node).get(step)
    return node


def flatten(schema: object, root: Json) -> Json:
    """One plain schema, with `$ref` and `allOf` merged in. The nearest keyword wins; properties add up."""
    node = as_object(schema)
    if "$ref" not in node and "allOf" not in node:
        return node
    merged: Json = {}
    parts = [node]
    seen: set[int] = set()
    for part in parts:
        if id(part) in seen or len(seen) > _MOST_PARTS:
            continue
        seen.add(id(part))
        merged = _merge(merged, part)
        parts += [p for p in (target_of(part.get("$ref"), root), *as_list(part.get("allOf"))) if isinstance(p, dict)]
    return {key: value for key, value in merged.items() if key not in ("$ref", "allOf")}


def alternatives(schema: object, root: Json) -> list[Json]:
    """The plain shapes that a value may take: `anyOf` and `oneOf` spread out, each with what they share."""
    found: list[Json] = []
    pending: list[tuple[object, Json]] = [(schema, {})]
    seen: set[int] = set()
    while pending and len(seen) < _MOST_PARTS:
        node, shared = pending.pop()
        if node is False or (isinstance(node, dict) and id(node) in seen):
            continue
        seen.add(id(node))
        flat = flatten(node, root)
        branches = as_list(flat.get("anyOf")) or as_list(flat.get("oneOf"))
        own = _merge({key: value for key, value in flat.items() if key not in ("anyOf", "oneOf")}, shared)
        if branches:
            pending += [(branch, own) for branch in reversed(branches)]
        else:
            found.append(own)
    return found


def parameters(schema: object, root: Json) -> list[Parameter]:
    """An object's properties, the required ones first. Across a union, required means required by every shape."""
    shapes = [shape for shape in alternatives(schema, root) if types_of(shape) <= {"object"} or "properties" in shape]
    required = [_required(shape) for shape in shapes]
    schemas: dict[str, list[object]] = {}
    for shape, names in zip(shapes, required, strict=True):
        declared = as_object(shape.get("properties"))
        for name in [*declared, *names]:
            subschema = declared.get(name, True)
            if isinstance(subschema, dict) or subschema is True:
                known = schemas.setdefault(name, [])
                known += [] if any(subschema is other for other in known) else [subschema]
    found = [
        Parameter(name, options[0] if len(options) == 1 else {"anyOf": options}, all(name in r for r in required))
        for name, options in schemas.items()
    ]
    return sorted(found, key=lambda parameter: not parameter.required)


def needed(shape: Json, root: Json) -> list[str]:
    """Its required properties, less those with a default. Some generators require those, yet servers fill them in."""
    declared = as_object(shape.get("properties"))
    return [name for name in _required(shape) if "default" not in flatten(declared.get(name), root)]


def is_nullable(shape: Json) -> bool:
    """OpenAPI's `nullable`, or a type of null, counts for more than an `enum` or `allOf` beside it that forgot null."""
    return shape.get("nullable") is True or shape.get("x-nullable") is True or "null" in types_of(shape)


def types_of(shape: Json) -> set[str]:
    declared = shape.get("type")
    return {name for name in as_list(declared) or [declared] if isinstance(name, str)}


def description_of(schema: object, root: Json) -> str:
    shapes = (flatten(schema, root), *alternatives(schema, root))
    return next((text for shape in shapes if isinstance(text := shape.get("description"), str)), "")


def walk(root: Json) -> Iterator[tuple[str, Json]]:
    """Each subschema that the root reaches, once, shallowest first, with its property name if it has one."""
    queue: list[tuple[str, object]] = [("", root)]
    seen: set[int] = set()
    for name, node in queue:
        if not isinstance(node, dict) or id(node) in seen:
            if name and node is not False:
                yield name, {}
            continue
        seen.add(id(node))
        yield name, node
        if len(queue) < _MOST_NODES and not _BRANCHES.isdisjoint(node):  # Most nodes are leaves.
            queue += _children(node, root)[: _MOST_NODES - len(queue)]


def rewritten(schema: Any, change: Callable[[Json], Json]) -> Any:
    """A copy with `change` applied to each subschema. A property called "title" is not the keyword `title`."""
    if isinstance(schema, list):
        return [rewritten(item, change) for item in schema]
    if not isinstance(schema, dict):
        return schema
    copy = dict(change(schema))
    for key, value in copy.items():
        if key in _MAPS_OF_SCHEMAS and isinstance(value, dict):
            copy[key] = {name: rewritten(part, change) for name, part in value.items()}
        elif key in _HOLDS_SCHEMAS:
            copy[key] = rewritten(value, change)
    return copy


def without_keywords(schema: object, keywords: Collection[str]) -> Any:
    return rewritten(schema, lambda node: {key: value for key, value in node.items() if key not in keywords})


def without_parameters(root: Json, names: Collection[str]) -> Json:
    def without(shape: Json) -> Json:
        kept = {name: part for name, part in as_object(shape.get("properties")).items() if name not in names}
        return {**shape, "properties": kept, "required": [name for name in _required(shape) if name not in names]}

    shapes = [without(shape) for shape in alternatives(root, root)]
    if len(shapes) == 1:
        return shapes[0]
    # Definitions have to stay at the root, where references look for them.
    defined: Json = {key: root[key] for key in ("$defs", "definitions") if key in root}
    return {
        **defined,
        "type": "object",
        "anyOf": [{k: v for k, v in shape.items() if k not in defined} for shape in shapes],
    }


def _children(node: Json, root: Json) -> list[tuple[str, object]]:
    unnamed = [target_of(node.get("$ref"), root), node.get("items"), node.get("additionalProperties")]
    for keyword in ("allOf", "anyOf", "oneOf", "prefixItems", "items"):
        unnamed += as_list(node.get(keyword))
    return [*as_object(node.get("properties")).items(), *(("", child) for child in unnamed if isinstance(child, dict))]


def _required(shape: Json) -> dict[str, None]:
    return dict.fromkeys(name for name in as_list(shape.get("required")) if isinstance(name, str))


def _merge(near: Json, far: Json) -> Json:
    merged = {**far, **near}
    if "properties" in near and "properties" in far:
        merged["properties"] = {**as_object(far["properties"]), **as_object(near["properties"])}
    if "required" in near and "required" in far:
        merged["required"] = list(_required(far) | _required(near))
    return merged
