"""Some of a script's arguments can be read in two ways. The tool's schema says which was meant."""

from typing import Any

from toolsift.catalog.schema import alternatives, types_of
from toolsift.catalog.tool import Json, as_list, as_object

EMPTY_TABLE = object()


def with_texts(arguments: Json, texts: Json, root: Json) -> Json:
    """An answer that a server printed in Python's notation goes on as that text, where the schema wants no data."""
    types = {name: _types_at(root, (name,)) for name in texts}
    is_text = {name for name in texts if "string" in types[name] and not types[name] & {"array", "object"}}
    return arguments | {name: texts[name] for name in is_text}


def with_empty_tables_settled(arguments: Json, root: Json) -> Json:
    """Make each of Lua's new empty tables an array where the schema wants one, and otherwise an object."""

    def settled(value: object, path: tuple[str | int, ...]) -> Any:
        if isinstance(value, dict):
            return {key: settled(item, (*path, key)) for key, item in value.items()}
        if isinstance(value, list):
            return [settled(item, (*path, index)) for index, item in enumerate(value)]
        if value is EMPTY_TABLE:
            return [] if _types_at(root, path) & {"array", "object"} == {"array"} else {}
        return value

    return as_object(settled(arguments, ()))


def _types_at(root: Json, path: tuple[str | int, ...]) -> set[str]:
    shapes = alternatives(root, root)
    for step in path:
        members = {id(member): member for shape in shapes if (member := _member(shape, step))}
        shapes = [shape for member in members.values() for shape in alternatives(member, root)]
    return {name for shape in shapes for name in types_of(shape) or ["array"] * ("items" in shape)}


def _member(shape: Json, step: str | int) -> object:
    if isinstance(step, str):
        return as_object(shape.get("properties")).get(step, shape.get("additionalProperties"))
    leading = as_list(shape.get("prefixItems")) or as_list(shape.get("items"))
    return leading[step] if step < len(leading) else shape.get("items")
