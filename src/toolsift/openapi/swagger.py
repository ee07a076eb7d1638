"""Swagger 2.0's parts, as OpenAPI 3 would write them."""

from toolsift.catalog.tool import Json, as_list, as_object, as_text
from toolsift.openapi.api import FORM, JSON, MULTIPART, essence, is_true

_STYLES = {"ssv": "spaceDelimited", "pipes": "pipeDelimited", "tsv": "tabDelimited"}
_NOT_SCHEMA = ("name", "in", "required", "description")


def server(root: Json) -> str:
    host, path = as_text(root.get("host")), "/" + as_text(root.get("basePath")).lstrip("/")
    schemes = [scheme for scheme in ("https", "http") if scheme in as_list(root.get("schemes"))]
    scheme = f"{schemes[0]}:" if len(schemes) == 1 else ""
    return f"{scheme}//{host}{path}" if host else path


def inputs(declared: list[Json], operation: Json, root: Json) -> tuple[list[Json], Json]:
    """The parameters and the request body."""
    consumes = media_types("consumes", operation, root)
    parameters = [_parameter(p) for p in declared if p.get("in") not in ("body", "formData")]
    if body := next((p for p in declared if p.get("in") == "body"), None):
        content = {kind: {"schema": body.get("schema")} for kind in consumes or [JSON]}
        return parameters, {**body, "content": content}
    fields = [_parameter(p) for p in declared if p.get("in") == "formData"]
    return parameters, _form(fields, list(map(essence, consumes))) if fields else {}


def media_types(key: str, operation: Json, root: Json) -> list[str]:
    return [kind for kind in as_list(operation.get(key, root.get(key))) if isinstance(kind, str)]


def _parameter(parameter: Json) -> Json:
    schema = as_object(parameter.get("schema")) or {k: v for k, v in parameter.items() if k not in _NOT_SCHEMA}
    collection = as_text(parameter.get("collectionFormat"))
    style = _STYLES.get(collection) or ("form" if parameter.get("in") in ("query", "formData") else "simple")
    return {**parameter, "schema": schema, "style": style, "explode": collection == "multi"}


def _form(fields: list[Json], consumes: list[str]) -> Json:
    has_file = any(field.get("type") == "file" for field in fields)
    required = [field["name"] for field in fields if is_true(field.get("required"))]
    schema = {
        "type": "object",
        "properties": {field["name"]: {"description": field.get("description"), **field["schema"]} for field in fields},
        "required": required,
        "additionalProperties": False,
    }
    encoding = {field["name"]: field for field in fields if field.get("type") == "array"}
    kind = MULTIPART if has_file or (MULTIPART in consumes and FORM not in consumes) else FORM
    return {"required": bool(required), "content": {kind: {"schema": schema, "encoding": encoding}}}
