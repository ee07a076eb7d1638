"""An operation's parameters and body as one flat set of arguments."""

from collections.abc import Collection
from typing import Any

from toolsift.catalog.schema import alternatives, flatten, parameters, target_of, types_of
from toolsift.catalog.tool import Json, as_list, as_object, as_text
from toolsift.openapi.api import (
    BINARY,
    FORM,
    JSON,
    JSON_PATCH,
    MULTIPART,
    Body,
    Parameter,
    SpecError,
    essence,
    is_json,
    is_text,
    is_true,
)
from toolsift.openapi.references import Spec
from toolsift.openapi.schemas import Schemas, Usage
from toolsift.openapi.styles import STYLES, TOKEN
from toolsift.openapi.urls import PLACEHOLDER
from toolsift.text import quoted

_PLACES = ("path", "query", "querystring", "header", "cookie")
"""In the order in which they keep a name that several have."""
_RESERVED_HEADERS = frozenset(
    """accept accept-encoding authorization connection content-length content-type cookie expect host
    proxy-authorization te trailer transfer-encoding upgrade""".split()  # noqa: SIM905
)
_FILE: Json = {
    "type": ["string", "object"],
    "properties": {name: {"type": "string"} for name in ("filename", "text", "base64", "mimeType")},
    "additionalProperties": False,
}
_FILE_NOTE = "The file's content, never a path."


class Inputs:
    """Collects the arguments of one operation: the schema of each, and where it goes in a request."""

    def __init__(self, spec: Spec, schemas: Schemas) -> None:
        self._spec = spec
        self._schemas = schemas
        self._properties: Json = {}
        self._required: list[str] = []
        self._others: Json | bool = False
        self._choices: list[Json] = []
        self.usage = Usage()
        self.parameters: dict[str, Parameter] = {}
        self.body: Body | None = None

    def schema(self) -> tuple[Json, list[str]]:
        """The tool's input schema, and the flaws that leave parts of it open."""
        definitions, flaws = self._schemas.definitions(self.usage)
        schema: Json = {"type": "object", "properties": self._properties, "required": self._required}
        schema |= {"anyOf": self._choices, "$defs": definitions}
        schema = {key: value for key, value in schema.items() if value or key == "properties"}
        return schema if self._others is True else schema | {"additionalProperties": self._others}, flaws

    def add_parameters(self, declared: list[Json], path: str, supplied: Collection[tuple[str, str]]) -> None:
        """`supplied` has the place and lower-case name of each that toolsift fills in, and so the model must not."""
        if odd := [p for p in declared if p.get("in") not in _PLACES]:
            raise SpecError(f'its parameter {quoted(odd[0]["name"])} is "in" {quoted(odd[0].get("in"))}')
        in_path = {p["name"]: p for p in declared if p["in"] == "path"}
        for name in dict.fromkeys(PLACEHOLDER.findall(path)):
            self._add_parameter({"name": name, "in": "path", "schema": {}} | in_path.get(name, {}) | {"required": True})
        for parameter in sorted(declared, key=lambda p: _PLACES.index(p["in"])):
            place, name = parameter["in"], parameter["name"].lower()
            if (
                place != "path"
                and (place, name) not in supplied
                and (place != "header" or name not in _RESERVED_HEADERS)
            ):
                self._add_parameter(parameter)

    def add_body(self, declared: Json) -> None:
        content = {kind: self._spec.follow(media) for kind, media in as_object(declared.get("content")).items()}
        if not content:
            return
        kind = min(content, key=_preference)
        if not (kind.isascii() and kind.isprintable()):
            raise SpecError(f"its body has the media type {quoted(kind)}")
        media, required = content[kind], is_true(declared.get("required"))
        shapes = [shape for shape in alternatives(media.get("schema"), self._spec.root) if types_of(shape) != {"null"}]
        objects = bool(shapes) and all(
            types_of(shape) - {"null"} == {"object"} or "properties" in shape for shape in shapes
        )
        if "*" in kind:
            kind = MULTIPART if kind.startswith("multipart/") else JSON if objects else kind
        has_fields = any(shape.get("properties") or shape.get("additionalProperties") is False for shape in shapes)
        is_form = essence(kind) in (FORM, MULTIPART)
        if objects and has_fields and (is_form or is_json(kind)):
            self._add_fields(media, kind, required, shapes)
            self.body = Body(kind, required)
        else:
            self._add_whole_body(declared, media.get("schema"), kind, [] if is_form else list(content))

    def _add_parameter(self, declared: Json) -> None:
        name, place = declared["name"], declared["in"]
        if place in ("header", "cookie") and not TOKEN.fullmatch(name):
            raise SpecError(f"{quoted(name)} cannot name a {place}")
        if content := as_object(declared.get("content")):
            kind, media = next(iter(content.items()))
            parameter, schema = Parameter(name, place, media_type=kind), self._spec.follow(media).get("schema")
        else:
            parameter, schema = _styled(name, place, declared), declared.get("schema")
        argument = self._add(name, place, self._converted(schema, declared), is_true(declared.get("required")))
        self.parameters[argument] = parameter

    def _add_fields(self, media: Json, kind: str, body_required: bool, shapes: list[Json]) -> None:
        root, encodings = self._spec.root, as_object(media.get("encoding"))
        self._note_unresolved(media.get("schema"))
        for field in parameters(media.get("schema"), root):
            flat = flatten(field.schema, root)
            if is_true(flat.get("readOnly")):
                continue
            encoding = as_object(encodings.get(field.name))
            parameter = Parameter(field.name, "body", media_type=as_text(encoding.get("contentType")))
            if essence(kind) == MULTIPART and (file := self._file_schema(field.schema)):
                parameter = Parameter(field.name, "body", media_type=parameter.media_type, is_file=True)
                schema = _noted(file, _FILE_NOTE, self._converted({}, flat))
            else:
                schema = self._converted(field.schema, {})
                if not encoding.keys().isdisjoint(("style", "explode", "allowReserved")):
                    parameter = _styled(field.name, "body", encoding)
            if field.required and not body_required:
                schema = _noted(schema, "Required in a body:", schema)
            self.parameters[self._add(field.name, "body", schema, field.required and body_required)] = parameter
        if body_required and len(shapes) > 1:
            self._keep_choices(shapes)
        others = [shape.get("additionalProperties", True) for shape in shapes]
        if len(others) == 1 and isinstance(others[0], dict):
            self._others = self._schemas.converted(others[0], self.usage)
        else:
            self._others = any(other is not False for other in others)

    def _keep_choices(self, shapes: list[Json]) -> None:
        """The fields of a union are all optional in one flat set, which must not let a call leave out every one."""
        arguments = {p.name: name for name, p in self.parameters.items() if p.place == "body"}
        needs = [[arguments.get(str(field)) for field in as_list(shape.get("required"))] for shape in shapes]
        needs = [[name for name in names if name and name not in self._required] for names in needs]
        self._choices = [{"required": names} for names in needs] if all(needs) else []

    def _add_whole_body(self, declared: Json, schema: object, kind: str, offered: list[str]) -> None:
        is_data = is_json(kind) or essence(kind) in (FORM, MULTIPART)
        is_file = not is_data and not is_text(kind)
        takes_patch = is_json(kind) and kind != JSON_PATCH and JSON_PATCH in offered
        if is_file:
            converted = _noted(_FILE, _FILE_NOTE, self._converted({}, declared))
        elif is_data:
            converted = self._converted({"anyOf": [schema, {"type": "array"}]} if takes_patch else schema, declared)
        else:
            converted = _noted({"type": "string"}, f"As {kind}.", self._converted({}, declared))
        required = is_true(declared.get("required"))
        argument, chooser = self._add("body", "request", converted, required), ""
        choices = [other for other in offered if is_json(other) == is_json(kind) and "*" not in other]
        if len(choices) > 1:
            chooser = self._add("content_type", "request", {"enum": choices, "default": kind}, False)
        self.body = Body(BINARY if "*" in kind else kind, required, argument, chooser, is_file, takes_patch)

    def _add(self, name: str, place: str, schema: Json, required: bool) -> str:
        while name in self._properties:
            name = f"{place}_{name}"
        self._properties[name] = schema
        self._required += [name] * required
        return name

    def _converted(self, schema: object, owner: Json) -> Json:
        """With the description of the parameter or body that has it. A reference to a plain value is written out."""
        node, flat = as_object(schema), flatten(schema, self._spec.root)
        if node.keys() & {"$ref", "allOf"} and types_of(flat) and types_of(flat).isdisjoint(("object", "array")):
            node = flat
        notes = {key: owner[key] for key in ("description", "deprecated") if owner.get(key)}
        # An id that only the server sets is still the caller's to give as a parameter.
        return self._schemas.converted(node | notes | {"readOnly": False}, self.usage)

    def _note_unresolved(self, schema: object) -> None:
        """Flattening passes over a missing part of a body in silence."""
        parts: list[Any] = [schema, *as_list(flatten(schema, self._spec.root).get("oneOf"))]
        seen: set[int] = set()
        for part in parts:
            if isinstance(part, dict) and id(part) not in seen:
                seen.add(id(part))
                target = target_of(part.get("$ref"), self._spec.root)
                if target is None and isinstance(part.get("$ref"), str):
                    self._schemas.converted({"$ref": part["$ref"]}, self.usage)
                parts += [target, *as_list(part.get("allOf")), *as_list(part.get("anyOf"))]

    def _file_schema(self, schema: object) -> Json | None:
        for shape in alternatives(schema, self._spec.root):
            if _is_file(shape):
                return _FILE
            if _is_file(flatten(shape.get("items"), self._spec.root)):
                return {"type": "array", "items": _FILE}
        return None


def _is_file(shape: Json) -> bool:
    is_raw = "contentMediaType" in shape and "contentEncoding" not in shape and "contentSchema" not in shape
    return shape.get("type") == "file" or shape.get("format") == "binary" or is_raw


def _noted(schema: Json, note: str, described: Json) -> Json:
    return {**schema, "description": f"{note} {described.get('description', '')}".rstrip(": ")}


def _styled(name: str, place: str, declared: Json) -> Parameter:
    style = as_text(declared.get("style")) or ("simple" if place in ("path", "header") else "form")
    if style not in STYLES:
        raise SpecError(f"its parameter {quoted(name)} has the unknown style {quoted(style)}")
    explode = is_true(declared.get("explode", style in ("form", "cookie")))
    return Parameter(name, place, style, explode, is_true(declared.get("allowReserved")))


def _preference(media_type: str) -> int:
    kind = essence(media_type)
    tests = (kind == JSON, is_json(kind) and kind != JSON_PATCH, is_json(kind), kind == FORM, kind == MULTIPART)
    return (*tests, "*" not in kind, True).index(True)
