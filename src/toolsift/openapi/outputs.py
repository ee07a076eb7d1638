"""What an operation answers with."""

from contextlib import suppress

from toolsift.catalog.schema import flatten, parameters, types_of
from toolsift.catalog.tool import Json, as_object, as_text
from toolsift.openapi import swagger
from toolsift.openapi.api import JSON, SpecError, is_json
from toolsift.openapi.references import Spec

_DEPTH = 3
_MOST_FIELDS = 50
_ENVELOPE_FIELDS = 6
_TYPES = {"string", "integer", "number", "boolean", "array", "object", "null"}


def success_of(operation: Json, spec: Spec) -> dict[str, object]:
    """The schema of a successful answer, by media type."""
    responses = as_object(operation.get("responses"))
    codes = sorted(code for code in responses if code.startswith("2")) or ["default"]
    with suppress(SpecError):  # A call works without the schema.
        response = spec.follow(responses.get(codes[0]))
        if spec.is_swagger:
            kinds = swagger.media_types("produces", operation, spec.root) or [JSON] * ("schema" in response)
            return dict.fromkeys(kinds, response.get("schema"))
        return {kind: spec.follow(media).get("schema") for kind, media in as_object(response.get("content")).items()}
    return {}


def accept_header(content: dict[str, object]) -> str:
    kinds = [kind for kind in content if kind.isascii() and kind.isprintable() and kind.strip()]
    best = JSON if JSON in kinds else next(filter(is_json, kinds), next(iter(kinds), "*/*"))
    return best if best == "*/*" else f"{best.strip()}, */*;q=0.1"


class Outlines:
    """The names and types near the top of a spec's JSON answers, which a script needs to know."""

    def __init__(self, spec: Spec) -> None:
        self._root = spec.root
        self._known: dict[str, Json] = {}

    def of(self, content: dict[str, object]) -> Json:
        """An `outputSchema` whose root has no `type`, so that no client is given it.

        A client would reject each answer that breaks it, as real APIs' answers do.
        """
        schema = next((schema for kind, schema in content.items() if is_json(kind) or kind == "*/*"), None)
        key = as_text(as_object(schema).get("$ref")) or str(id(schema))
        if key not in self._known:
            shape = _outline(schema, self._root, _DEPTH)
            self._known[key] = {"allOf": [shape]} if shape.keys() & {"properties", "items"} else {}
        return self._known[key]


def _outline(schema: object, root: Json, depth: int) -> Json:
    flat = flatten(schema, root)
    kinds = sorted(types_of(flat) & _TYPES)
    shape: Json = {"type": kinds[0] if len(kinds) == 1 else kinds} if kinds else {}
    if depth > 0 and "items" in flat:
        return shape | {"items": _outline(flat["items"], root, depth - 1)}
    if depth > 0 and (fields := parameters(schema, root)[:_MOST_FIELDS]):
        # Only an object with few fields is worth opening further: it is mostly an envelope around a list.
        inner = depth - 1 if len(fields) <= _ENVELOPE_FIELDS and depth == _DEPTH else 0
        shape["properties"] = {field.name: _outline(field.schema, root, inner) for field in fields}
        shape |= {"required": required} if (required := [field.name for field in fields if field.required]) else {}
    return shape
