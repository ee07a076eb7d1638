"""Lua writes an empty array and an empty object alike. The tool's schema says which one was meant."""

from typing import Any

from toolsift.catalog.schema import alternatives, types_of
from toolsift.catalog.tool import Json, as_list, as_object

EMPTY_TABLE = object()


def with_empty_tables_settled(arguments: Json, root: Json) -> Json:
    """Make each new empty table an array where the schema wants one, and otherwise an object."""

    def settled(value: object, path: tuple[str | int, ...]) -> Any:
        if isinstance(value, dict):
            return {key: settled(item, (*path, key)) for key, item in value.items()}
        if isinstance(value, list):
            return [settled(item, (*path, index)) for index, item in enumerate(value)]
        if value is EMPTY_TABLE:
            return [] if _wants_array(root, path) else {}
        return value

    return as_object(settled(arguments, ()))


def _wants_array(root: Json, path: tuple[str | int, ...]) -> bool:
    shapes = alternatives(root, root)
    for step in path:
        members = {id(member): member for shape in shapes if (member := _member(shape, step))}
        shapes = [shape for member in members.values() for shape in alternatives(member, root)]
    types = {name for shape in shapes for name in types_of(shape) or ["array"] * ("items" in shape)}
    return "array" in types and "object" not in types


def _member(shape: Json, step: str | int) -> object:
    if isinstance(step, str):
        return as_object(shape.get("properties")).get(step, shape.get("additionalProperties"))
    leading = as_list(shape.get("prefixItems")) or as_list(shape.get("items"))
    return leading[step] if step < len(leading) else shape.get("items")
