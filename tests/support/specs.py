"""Small OpenAPI specs to test with, and the five real ones."""

import json
from functools import cache

from support.helpers import shared

from toolsift.catalog.validation import Checker
from toolsift.openapi import request
from toolsift.openapi.api import SpecError
from toolsift.openapi.conversion import convert
from toolsift.openapi.references import bundle

BASE = "https://api.test/v1"
REAL = {"kubernetes.json": 1123, "github.json": 874, "stripe.yaml": 468, "slack.json": 174, "tmdb.json": 54}
STRING, INTEGER = {"type": "string"}, {"type": "integer"}


def spec(paths, version="3.0.3", **more):
    return {"swagger" if version == "2.0" else "openapi": version, "info": {"title": "Test"}, "paths": paths, **more}


def operation(name, *parameters, body=None, **more):
    declared = {"operationId": name, "parameters": list(parameters), **more}
    return declared | ({"requestBody": body} if body else {})


def parameter(name, place="query", schema=STRING, **more):
    return {"name": name, "in": place, "schema": schema, "required": place == "path", **more}


def body(schema, media_type="application/json", required=True, **more):
    return {"required": required, "content": {media_type: {"schema": schema, **more}}}


def fields(required=(), **properties):
    return {"type": "object", "properties": properties, "required": list(required)}


def ref(name):
    return {"$ref": f"#/components/schemas/{name}"}


def converted(document, files=None, location="https://api.test/spec/root.json", header_names=()):
    """`document` and the `files`, which are by URL, are each data, text or bytes."""
    contents = {location: document, **(files or {})}

    def read(url):
        if url not in contents:
            raise SpecError("there is no such file")
        content = contents[url] if isinstance(contents[url], str | bytes) else json.dumps(contents[url])
        return content.encode() if isinstance(content, str) else content

    return convert(bundle(location, read), header_names)


def built(document, arguments, **options):
    """The request for the spec's only operation, whose schema the arguments have to fit."""
    result = converted(document)
    (tool,) = result.tools
    assert not result.warnings
    assert Checker(tool["inputSchema"]).problems(arguments) == []
    return request.build(result.api.operations[tool["name"]], arguments, BASE, **options)


@cache
def real(name):
    return converted(shared(f"openapi/{name}").read_bytes())
