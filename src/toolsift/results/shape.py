"""What a value looks like, in one line: its fields with their types, and the lengths of its lists."""

from typing import Any

from toolsift.catalog.printed import printed_text
from toolsift.catalog.signature import OMITTED, display_name
from toolsift.results.notation import parsed

_FIELDS = 20
_SAMPLED_ITEMS = 200
_NAMES = {str: "str", bool: "bool", int: "int", float: "num", type(None): "null"}


def shape(value: Any, most_chars: int) -> str:
    """Detail is given up, from the deepest level on, until it fits."""
    # Servers wrap a file's text in an object, and what is in that text matters most.
    if isinstance(value, dict) and len(value) == 1 and isinstance(text := next(iter(value.values())), str):
        key = display_name(next(iter(value)))
        if not isinstance(inner := parsed(text), str) and printed_text(inner) is None:
            return f"{{{key}: str, the JSON text of {shape(inner, max(most_chars - len(key) - 26, 20))}}}"
    shapes = (_shape([value], depth) for depth in (4, 3, 2, 1))
    return next((each for each in shapes if len(each) <= most_chars), _shape([value], 0))


def _shape(samples: list[Any], depth: int) -> str:
    """Of several values that stand in the same place, since any one of them may lack a field or have null in it."""
    lists = [each for each in samples if isinstance(each, list)]
    objects = [each for each in samples if isinstance(each, dict)]
    kinds = {_NAMES[type(each)] for each in samples if type(each) in _NAMES}
    choices = [_list(lists, depth)] if lists else []
    choices += [_object(objects, depth)] if objects else []
    return "|".join(choices + sorted(kinds - ({"int"} if "num" in kinds else set()), key=lambda k: (k == "null", k)))


def _list(lists: list[list[Any]], depth: int) -> str:
    length = f"{len(lists[0]):,}" if len(set(map(len, lists))) == 1 else "n"
    items = [item for each in lists for item in _spread(each, max(_SAMPLED_ITEMS // len(lists), 2))]
    return f"[{length} × {_shape(items, depth - 1)}]" if items and depth > 0 else f"[{length} items]"


def _spread(items: list[Any], number: int) -> list[Any]:
    """The first ones, which show a repeating pattern, and others from the whole length."""
    return items if len(items) <= number else [*items[: number // 2], *items[:: -(2 * len(items) // number)]]


def _object(objects: list[dict[str, Any]], depth: int) -> str:
    if depth <= 0:
        return f"{{{OMITTED}}}"
    keys = list(dict.fromkeys(key for each in objects for key in each))
    fields = []
    for key in keys[:_FIELDS]:
        values = [each[key] for each in objects if key in each]
        fields.append(f"{display_name(key)}{'?' * (len(values) < len(objects))}: {_shape(values, depth - 1)}")
    rest = [f"{OMITTED}{len(keys) - _FIELDS:,} more"] if len(keys) > _FIELDS else []
    return "{" + ", ".join(fields + rest) + "}"
