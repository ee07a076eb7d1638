"""A schema as a short typed signature, such as `(owner: str, state?: "open"|"closed", labels?: str[])`.

A signature that is too long gives up detail in steps. Whatever is left out is marked with `…`.
"""

import re
from dataclasses import dataclass

from toolsift.catalog.schema import Parameter, alternatives, parameters, target_of, types_of
from toolsift.catalog.tool import Json, as_list, as_object
from toolsift.text import clip, compact_json, quoted

OMITTED = "…"
_TYPE_NAMES = {"string": "str", "integer": "int", "number": "num", "boolean": "bool", "null": "null"}
_PLAIN_NAME = re.compile(r"[\w$@.-]{1,80}")
_MOST_SHAPES = 2_000


@dataclass(frozen=True)
class _Detail:
    depth: int
    """Levels of nested objects to spell out."""
    choices: int
    """Enum values or union members to show."""


# For required parameters, then for optional ones. None leaves just the name.
_STEPS: tuple[tuple[_Detail, _Detail | None], ...] = (
    (_Detail(4, 40), _Detail(4, 40)),
    (_Detail(2, 20), _Detail(1, 8)),
    (_Detail(1, 12), _Detail(0, 5)),
    (_Detail(1, 12), None),
    (_Detail(0, 8), None),
    (_Detail(0, 2), None),
)


def signature(
    schema: Json, limit: int, *, required_only: bool = False, strings_untyped: bool = False, defaults: bool = False
) -> str:
    """The parenthesised parameter list, in at most `limit` characters (40 or more)."""
    wanted = parameters(schema, schema)
    if not wanted:
        return f"({OMITTED})" if schema.get("additionalProperties") or schema.get("patternProperties") else "()"
    # Which parameters go together in a top-level union cannot be shown in a flat list.
    incomplete = len(alternatives(schema, schema)) > 1
    if required_only and wanted[0].required and not wanted[-1].required:
        wanted, incomplete = [p for p in wanted if p.required], True

    for required, optional in _STEPS:
        writer = _Writer(schema)
        parts = [writer.parameter(p, required if p.required else optional) for p in wanted[:limit]]
        if strings_untyped:
            parts = [part.removesuffix(": str") for part in parts]
        if defaults and optional:
            parts = [part + _default(p) for part, p in zip(parts, wanted, strict=False)]
        untyped = optional is None and not wanted[-1].required
        mark = [OMITTED] if incomplete or untyped else []
        if len(whole := _enclose([*parts, *mark])) <= limit:
            return whole
        # Rather than cut into the required parameters' types, show fewer of the optional ones.
        needed = sum(p.required for p in wanted)
        if untyped and len(_with_rest(parts[:needed], wanted)) <= limit:
            break
    while parts and len(_with_rest(parts, wanted)) > limit:
        parts.pop()
    return _with_rest(parts, wanted)


def return_type(schema: Json, limit: int) -> str:
    """What a script gets from a tool with this output schema, in at most `limit` characters. "" if it says nothing."""
    fields = parameters(schema, schema)
    # The Python SDK puts whatever is not an object under "result", and a script gets it bare.
    shown = fields[0].schema if [(field.name, field.required) for field in fields] == [("result", True)] else schema
    for depth, choices in ((4, 40), (3, 20), (2, 12), (1, 12), (1, 6), (1, 3), (0, 2)):
        if len(text := _Writer(schema, is_open=False).type(shown, _Detail(depth, choices))) <= limit:
            return "" if text in ("any", "object", OMITTED, f"{{{OMITTED}}}") else text
    return ""


def type_name(schema: object, root: Json) -> str:
    """One parameter's type, by itself."""
    return _Writer(root).type(schema, _Detail(1, 12))


def display_name(name: str) -> str:
    return name if _PLAIN_NAME.fullmatch(name) else quoted(name)


def _default(parameter: Parameter) -> str:
    """A default over 1 is mostly a limit, which would cut a result short without the model knowing."""
    value = as_object(parameter.schema).get("default")
    return f"={value}" if type(value) is int and 1 < value < 10**9 and not parameter.required else ""


def _enclose(parts: list[str]) -> str:
    return f"({', '.join(parts)})"


def _with_rest(parts: list[str], wanted: list[Parameter]) -> str:
    rest = wanted[len(parts) :]
    if not rest:
        return _enclose([*parts, OMITTED])
    required = sum(p.required for p in rest)
    return _enclose([*parts, f"{OMITTED}{len(rest)} more" + (f", {required} required" if required else "")])


class _Writer:
    def __init__(self, root: Json, *, is_open: bool = True) -> None:
        self.root = root
        self.open: list[int] = [id(root.get("properties"))] if is_open else []
        """The objects that are being written, so that one inside itself is noticed."""
        self.shapes_left = _MOST_SHAPES

    def parameter(self, parameter: Parameter, detail: _Detail | None) -> str:
        name = display_name(parameter.name) + ("" if parameter.required else "?")
        return f"{name}: {self.type(parameter.schema, detail, not parameter.required)}" if detail else name

    def type(self, schema: object, detail: _Detail, optional: bool = False) -> str:
        return "|".join(self.choices(schema, detail, optional))

    def choices(self, schema: object, detail: _Detail, optional: bool = False) -> list[str]:
        reference = as_object(schema).get("$ref")
        if self.shapes_left <= 0 or len(self.open) > 8 or (reference and target_of(reference, self.root) is None):
            return [OMITTED]
        shapes = alternatives(schema, self.root)
        self.shapes_left -= len(shapes) + 1
        options = list(dict.fromkeys(option for shape in shapes for option in self.options(shape, detail)))
        if optional and len(options) > 1:  # Leaving it out says the same, in fewer tokens.
            options = [option for option in options if option != "null"]
        return [*options[: detail.choices], OMITTED] if len(options) > detail.choices else options or ["any"]

    def options(self, shape: Json, detail: _Detail) -> list[str]:
        if values := [shape["const"]] if "const" in shape else as_list(shape.get("enum")):
            return [clip(compact_json(value), 60) for value in values[: detail.choices + 2]]
        kinds = types_of(shape) or {
            kind for key, kind in (("properties", "object"), ("items", "array")) if key in shape
        }
        return [self.kind(kind, shape, detail) for kind in sorted(kinds, key=lambda k: (k == "null", k))] or ["any"]

    def kind(self, kind: str, shape: Json, detail: _Detail) -> str:
        if kind not in ("array", "object"):
            return _TYPE_NAMES.get(kind) or display_name(kind)
        # Flattening makes new dicts, but the values in them are the schema's own, so they reveal a cycle.
        inside = shape.get("items") if kind == "array" else shape.get("properties") or shape.get("additionalProperties")
        if isinstance(inside, dict) and id(inside) in self.open:
            return f"{OMITTED}[]" if kind == "array" else f"{{{OMITTED}}}"
        self.open.append(id(inside))
        text = self.array(shape, detail) if kind == "array" else self.object(shape, detail)
        self.open.pop()
        return text

    def array(self, shape: Json, detail: _Detail) -> str:
        if positions := as_list(shape.get("prefixItems")) or as_list(shape.get("items")):
            shown = [self.type(item, detail) for item in positions[: detail.choices]]
            return f"[{', '.join(shown if len(shown) == len(positions) else [*shown, OMITTED])}]"
        choices = self.choices(shape.get("items"), detail)
        return f"{choices[0]}[]" if len(choices) == 1 else f"({'|'.join(choices)})[]"

    def object(self, shape: Json, detail: _Detail) -> str:
        fields, values = parameters(shape, self.root), as_object(shape.get("additionalProperties"))
        if not fields and not values:
            return "object"
        if detail.depth == 0 and fields:
            return f"{{{OMITTED}}}"
        inner = _Detail(max(detail.depth - 1, 0), detail.choices)
        if not fields:
            return f"{{[key]: {self.type(values, inner)}}}"
        shown = [self.parameter(field, inner) for field in fields[: detail.choices]]
        return "{" + ", ".join(shown if len(shown) == len(fields) else [*shown, OMITTED]) + "}"
