"""What the model gets in place of a result that is over the limit."""

from typing import Any

from toolsift import limits
from toolsift.catalog import tokens
from toolsift.catalog.results import text_block
from toolsift.catalog.signature import OMITTED, display_name
from toolsift.catalog.tool import Json
from toolsift.results.document import is_media, json_of, whole_text
from toolsift.text import count

_SAMPLE_CHARS = 1_600
"""The estimate is made for English and JSON. This holds the preview down in other languages too."""
_COUNTED_CHARS = 20_000
_SHAPE_CHARS = 600
_FIELDS = 20
_SAMPLED_ITEMS = 50
_MARGIN = 0.7
"""The estimate can be this far under the true count, on text as dense as base64."""


def preview(result: Json, result_id: str, budget: int) -> Json:
    text, value = whole_text(result), json_of(result)
    length = count(text.count("\n") + 1, "line")
    lines = [
        f"[toolsift] This result is large, so it was stored as {result_id}: {len(text):,} characters, "
        f"{length}, about {tokens.estimate(text, _COUNTED_CHARS):,} tokens."
    ]
    if isinstance(value, dict | list):
        shapes = (_shape(value, depth) for depth in (4, 3, 2, 1, 0))
        lines.append(f"JSON shape: {next(shape for shape in shapes if len(shape) <= _SHAPE_CHARS)}")
    path = "path (JSONPath), " if isinstance(value, dict | list) else ""
    lines += [f'Use read_result(id="{result_id}") with {path}grep or offset. It begins:', ""]
    room = int(min(budget, limits.PREVIEW_TOKENS) * _MARGIN) - tokens.estimate(head := "\n".join(lines))
    return _in_place_of(result, head + tokens.prefix(text[:_SAMPLE_CHARS], max(room, 20)) + OMITTED)


def beginning(result: Json, budget: int) -> Json:
    """For when the whole could not be stored."""
    text = whole_text(result)
    kept = tokens.prefix(text, max(int(budget * 0.9) - 60, 20))
    outcome = "ran" if result.get("isError") else "succeeded"
    note = (
        f"[toolsift] The call {outcome}, but its result was too large and could not be stored. These are the first "
        f"{len(kept):,} of {len(text):,} characters; the rest was not kept."
    )
    return _in_place_of(result, kept, note)


def _in_place_of(result: Json, *texts: str) -> Json:
    rest = {key: value for key, value in result.items() if key != "structuredContent"}
    return {**rest, "content": [*map(text_block, texts), *filter(is_media, result["content"])]}


def _shape(value: Any, depth: int) -> str:
    if isinstance(value, list):
        if not value or depth <= 0:
            return f"[{len(value):,} items]"
        items = value[:_SAMPLED_ITEMS]
        # Fields that only some items have, or that are null in the first, still belong in the shape.
        objects = [item for item in items if isinstance(item, dict)]
        merged: Json = {}
        for item in objects:
            merged |= {key: part for key, part in item.items() if merged.get(key) is None}
        return f"[{len(value):,} × {_shape(merged if objects else items[0], depth - 1)}]"
    if isinstance(value, dict):
        if depth <= 0:
            return f"{{{OMITTED}}}"
        fields = [f"{display_name(key)}: {_shape(value[key], depth - 1)}" for key in list(value)[:_FIELDS]]
        if len(value) > _FIELDS:
            fields.append(f"{OMITTED}{len(value) - _FIELDS:,} more")
        return "{" + ", ".join(fields) + "}"
    return {str: "str", bool: "bool", int: "int", float: "num"}.get(type(value), "null")
