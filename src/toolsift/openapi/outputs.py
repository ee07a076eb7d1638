"""What an operation answers with.

It is told in the description, not as an `outputSchema`. Clients reject a result that breaks that schema, and real APIs
break theirs all the time.
"""

from contextlib import suppress

from toolsift.catalog.schema import flatten, parameters
from toolsift.catalog.signature import OMITTED, display_name
from toolsift.catalog.tool import Json, as_object
from toolsift.openapi import swagger
from toolsift.openapi.api import JSON, SpecError, is_json
from toolsift.openapi.references import Spec

_OUTLINE_CHARS = 240


def success_of(operation: Json, spec: Spec) -> dict[str, object]:
    """The schema of a successful answer, by media type."""
    responses = as_object(operation.get("responses"))
    codes = sorted(code for code in responses if code.startswith("2")) or ["default"]
    with suppress(SpecError):  # a call works without it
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


def outline(content: dict[str, object], spec: Spec) -> str:
    """The first names in a JSON answer, such as `{total, items: [{id, title}]}`, which a script needs to know."""
    schema = next((schema for kind, schema in content.items() if is_json(kind) or kind == "*/*"), None)
    return _outline(schema, spec.root, _OUTLINE_CHARS, nested=False)


def _outline(schema: object, root: Json, room: int, *, nested: bool) -> str:
    items = flatten(schema, root).get("items")
    if nested and not items:
        return ""
    fields, shown = parameters(items or schema, root), []
    for field in fields:
        # An object with few fields is mostly an envelope around a list.
        inner = "" if nested or items or len(fields) > 6 else _outline(field.schema, root, room // 2, nested=True)
        shown.append(display_name(field.name) + (f": {inner}" if inner else ""))
        room -= len(shown[-1]) + 2
        if room < 0:
            shown[-1] = OMITTED
            break
    text = "{" + ", ".join(shown) + "}" if shown else ""
    return f"[{text}]" if items and text else text
