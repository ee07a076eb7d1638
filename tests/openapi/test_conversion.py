"""From a spec to tools."""

import copy
import json
import random

import pytest
from jsonschema import Draft202012Validator
from support.specs import INTEGER, STRING, body, converted, fields, operation, parameter, ref, spec

from toolsift import limits
from toolsift.catalog.listed import listed_definition
from toolsift.catalog.signature import return_type, signature
from toolsift.catalog.tool import Tool
from toolsift.catalog.validation import Checker
from toolsift.errors import RequestError
from toolsift.openapi import request
from toolsift.openapi.api import SpecError
from toolsift.openapi.document import parse
from toolsift.openapi.urls import base_of


def posting(schema, *parameters, **schemas):
    paths = {"/x": {"post": operation("create", *parameters, body=body(schema))}}
    return spec(paths, components={"schemas": schemas})


def schema_of(document, **options):
    result = converted(document, **options)
    assert result.warnings == []
    Draft202012Validator.check_schema(result.tools[0]["inputSchema"])
    return result.tools[0]["inputSchema"]


def test_an_operation_is_a_tool_with_its_hints_category_and_answer():
    answer = {"2XX": {"content": {"application/json": {"schema": {"type": "array", "items": fields(id=INTEGER)}}}}}
    about = {"summary": "List the pets", "description": "<p>See [the guide](https://x.test/g).</p>", "tags": ["pets"]}
    item = {
        "get": operation("pets/list", responses=answer, **about),
        "head": {},
        "post": operation("add pet", deprecated=True, summary="Add a pet"),
        "delete": {},
    }
    result = converted(spec({"/pets/{pet-id}": item}))
    assert result.tools[3]["annotations"]["route"] == "DELETE /pets/{pet-id}"
    for tool in result.tools:
        del tool["annotations"]["route"]
    assert {tool["name"]: tool["annotations"] for tool in result.tools} == {
        "pets/list": {"readOnlyHint": True, "category": "pets"},
        "head_pets_by_pet_id": {"readOnlyHint": True},
        "add_pet": {"readOnlyHint": False, "deprecated": True},
        "delete_pets_by_pet_id": {"readOnlyHint": False, "destructiveHint": True},
    }
    assert result.tools[0]["description"] == "List the pets. See the guide.\n\nGET /pets/{pet-id}"
    assert result.tools[2]["description"].startswith("Deprecated: Add a pet.")
    listing = Tool("s", result.tools[0])
    assert return_type(listing.output_schema, 100) == "{id?: int}[]"
    assert "outputSchema" not in listed_definition(listing, "list", with_output=True)


def test_without_tags_the_path_gives_the_category():
    paths = {path: {"get": {}} for path in ("/api/v1/credit_notes/{id}/lines", "/{tenant}/2.0/users", "/")}
    assert [tool["annotations"].get("category") for tool in converted(spec(paths)).tools] == [
        "credit notes",
        "users",
        None,
    ]


def test_a_body_that_is_a_union_still_needs_one_of_its_shapes():
    union = {"oneOf": [fields(["note"], note=STRING), fields(["id", "kind"], id=INTEGER, kind=STRING)]}
    checker = Checker(schema_of(posting(union, parameter("id"))))
    calls = [{"note": "a"}, {"body_id": 1, "kind": "a"}, {}, {"id": "1", "kind": "a"}]
    assert list(map(checker.accepts, calls)) == [True, True, False, False]


def test_names_are_unique_and_do_not_depend_on_the_order():
    paths = {
        "/a": {"get": operation("list")},
        "/b": {"get": operation("list")},
        "/c-d": {"get": {}},
        "/c_d": {"get": {}},
        "/e": {"get": {}},
        "/f": {"get": operation("get_e")},
        "/g": {"get": operation("g" * 900)},
    }
    forward, backward = (
        {own.path: name for name, own in converted(spec(dict(order))).api.operations.items()}
        for order in (paths.items(), reversed(paths.items()))
    )
    assert forward == backward and len(set(forward.values())) == len(paths)
    assert [forward[path] for path in ("/a", "/b", "/f")] == ["list_get_a", "list_get_b", "get_e"]
    assert forward["/c-d"].startswith("get_c_d_") and len(forward["/g"]) <= limits.NAME_CHARS


def test_a_body_by_reference_and_all_of_shows_its_fields():
    base = fields(["name", "id"], name=STRING | {"description": "What it is called."}, id=INTEGER | {"readOnly": True})
    pet = {"allOf": [ref("Base"), fields(kind=ref("Kind"))]}
    kind = {"type": "string", "enum": ["cat", "dog"], "description": "Its species."}
    schema = schema_of(posting(ref("Pet"), parameter("name"), Pet=pet, Base=base, Kind=kind))
    assert signature(schema, 200) == '(body_name: str, name?: str, kind?: "cat"|"dog")'
    assert schema["properties"]["body_name"]["description"] == "What it is called."
    assert schema["properties"]["kind"] == kind


def test_the_fields_of_an_optional_body_are_optional():
    schema = schema_of(spec({"/x": {"post": {"requestBody": body(fields(["title"], title=STRING), required=False)}}}))
    assert "required" not in schema
    assert schema["properties"]["title"]["description"] == "Required in a body"


def test_circular_references_stay_small():
    names = [f"T{number}" for number in range(30)]
    schemas = {name: fields(size=INTEGER, **{other: ref(other) for other in names}) for name in names}
    schema = schema_of(posting(ref("T0"), **schemas))
    assert len(json.dumps(schema)) < 2 * len(json.dumps(schemas))
    assert Checker(schema).accepts({"T1": {"T0": {"T1": {"size": 1}}}})
    assert not Checker(schema).accepts({"T1": {"T0": {"T1": {"size": "large"}}}})


def test_a_property_named_like_a_keyword_is_a_property():
    inner = fields(**{"$ref": STRING, "nullable": INTEGER, "default": {"$ref": "kind.json"}})
    document = posting(fields(**{"$ref": STRING, "member": inner}) | {"example": {"$ref": "https://elsewhere.test/"}})
    schema = schema_of(document, files={"https://api.test/spec/kind.json": INTEGER})
    assert signature(schema, 200) == "($ref?: str, member?: {$ref?: str, nullable?: int, default?: int})"


@pytest.mark.parametrize(
    ("declared", "good", "bad"),
    [
        (STRING | {"nullable": True}, None, 1),
        (STRING | {"x-nullable": True}, None, 1),
        (STRING | {"nullable": False}, "a", None),
        ({"type": "string", "enum": ["a"], "nullable": True}, None, "b"),
        ({"allOf": [ref("Box")], "nullable": True}, None, {"size": "large"}),
        ({"type": ["string", "null"]}, None, 1),
        (INTEGER | {"minimum": 1, "exclusiveMinimum": True}, 2, 1),
        (INTEGER | {"exclusiveMinimum": 1}, 2, 1),
        (STRING | {"format": "int-or-string"}, 80, []),
        (STRING | {"enum": [0, 1]}, 1, 2),
        (fields(["id", "size"], id=INTEGER | {"readOnly": True}, size=INTEGER), {"size": 1}, {"id": 1}),
    ],
)
def test_schemas_become_plain_json_schema(declared, good, bad):
    validator = Draft202012Validator(schema_of(posting(fields(value=declared), Box=fields(size=INTEGER))))
    assert validator.is_valid({"value": good}) and not validator.is_valid({"value": bad})


def test_required_in_quotes_means_what_it_says():
    declared = [parameter("a", required="false"), parameter("b", required="true")]
    assert schema_of(spec({"/x": {"get": operation("x", *declared)}}))["required"] == ["b"]


def test_what_toolsift_sends_is_no_argument():
    declared = [parameter(name, "header") for name in ("Authorization", "Host", "X-Team", "X-Key", "X-Trace")]
    schemes = {"key": {"type": "apiKey", "in": "header", "name": "x-key"}}
    document = spec({"/x": {"get": operation("x", *declared)}}, components={"securitySchemes": schemes})
    assert list(schema_of(document, header_names=["x-team"])["properties"]) == ["X-Trace"]


def test_references_to_other_files_resolve():
    files = {
        "https://api.test/spec/paths/pets.yaml": "post:\n  requestBody: {$ref: '../parts.json#/body'}",
        "https://api.test/spec/parts.json": {
            "body": body({"$ref": "#/Pet"}),
            "Pet": fields(friend={"$ref": "#/Pet"}, age={"$ref": "root.json#/components/schemas/Age"}),
        },
    }
    document = spec({"/pets": {"$ref": "paths/pets.yaml"}}, components={"schemas": {"Age": INTEGER}})
    assert signature(schema_of(document, files=files), 200) == "(friend?: {friend?: {…}, age?: int}, age?: int)"


@pytest.mark.parametrize(
    ("location", "reference", "target"),
    [
        ("https://api.test/root.json", "https://other.test/p.json", "https://other.test/p.json"),
        ("https://api.test/root.json", "//api.test:8443/p.json", "https://api.test:8443/p.json"),
        ("https://api.test/root.json", "file:///specs/p.json", "file:///specs/p.json"),
        ("file:///specs/root.json", "../p.json", "file:///p.json"),
        ("file:///specs/root.json", "%2e%2e/p.json", "file:///specs/%2e%2e/p.json"),
        ("file:///specs/root.json", "/specs-private/p.json", "file:///specs-private/p.json"),
        ("file:///specs/root.json", "https://api.test/p.json", "https://api.test/p.json"),
    ],
)
def test_a_reference_to_another_origin_or_folder_is_refused_by_name(location, reference, target):
    document = spec({"/a": {"get": operation("a", {"$ref": reference})}, "/b": {"get": operation("b")}})
    result = converted(document, {target: parameter("p")}, location)
    assert [tool["name"] for tool in result.tools] == ["b"]
    assert reference in result.warnings[0] and "outside the spec's own origin or folder" in result.warnings[0]


def test_a_flaw_costs_only_its_own_operation():
    paths = {
        "/good": {"get": operation("good", responses={"200": {"$ref": "#/nothing"}})},
        "/loop": {"$ref": "#/paths/~1loop"},
        "/nameless": {"get": operation("nameless", {"in": "query"})},
        "/odd": {"get": "soon", "put": operation("odd", parameter("p", style="sideways"))},
        "/open": {"post": operation("open", body=body({"allOf": [ref("Gone"), fields(a=STRING)]}))},
    }
    result = converted(spec(paths))
    assert [tool["name"] for tool in result.tools] == ["good", "open"]
    flaws = ["goes round in a circle", 'no "name"', "GET /odd", '"sideways"', '"#/components/schemas/Gone"']
    assert all(flaw in warning for flaw, warning in zip(flaws, result.warnings, strict=True))


def test_no_damage_to_a_spec_crashes_conversion_or_a_request():
    def places(node):
        for key, value in list(node.items() if isinstance(node, dict) else enumerate(node)):
            yield node, key
            yield from places(value) if isinstance(value, dict | list) else ()

    shape = fields(["a"], a=ref("A"), f=STRING | {"format": "binary"}, n=INTEGER | {"enum": [1], "nullable": True})
    shared = {"tags": ["t"], "security": [{"key": ["s"]}], "summary": "S", "servers": [{"url": "/v2"}]}
    modern = operation("x", parameter("id", "path", style="label"), parameter("h", "header"), **shared)
    modern["requestBody"] = body(shape, "multipart/form-data", encoding={"a": {"style": "deepObject"}})
    modern["responses"] = {"200": body({"type": "array", "items": ref("A")})}
    old = operation("x", {"name": "f", "in": "formData", "type": "array", "collectionFormat": "csv"}, **shared)
    key = {"key": {"type": "apiKey", "in": "header", "name": "K", "flows": {"clientCredentials": {"tokenUrl": "/t"}}}}
    components = {"schemas": {"A": {"oneOf": [shape, STRING]}}, "securitySchemes": key}
    originals = [
        spec({"/x/{id}": {"post": modern}}, servers=[{"url": "{v}", "variables": {"v": {}}}], components=components),
        spec({"/x": {"post": old}}, "2.0", host="h", schemes=["http"], consumes=["a/b"], securityDefinitions=key),
    ]
    chance, requests = random.Random(1), 0
    for original in originals * 400:
        document = json.loads(json.dumps(original))
        holder, key = chance.choice(list(places(document)))
        holder[key] = copy.deepcopy(chance.choice([None, True, 7, "", "é\n[", [], [[]], [{}], {}, {"$ref": "#"}]))
        try:
            result = converted(document)
            for own in result.api.operations.values():
                base_of(result.api, own, "https://api.test/spec", "https://api.test")
                request.build(own, dict.fromkeys(own.parameters, "v"), "https://api.test")
                requests += 1
        except (SpecError, RequestError):
            pass
    assert requests > 600


def test_openapi_3_2():
    search = {"name": "q", "in": "querystring", "content": {"application/x-www-form-urlencoded": {"schema": {}}}}
    item = {"query": operation("find", search), "additionalOperations": {"COPY": operation("copy")}}
    operations = converted(spec({"/x": item}, "3.2.0")).api.operations
    assert operations["copy"].method == "COPY"
    sent = request.build(operations["find"], {"q": {"a": "b&c", "n": 1}}, "https://api.test")
    assert (sent.method, sent.url.raw_path) == ("QUERY", b"/x?a=b%26c&n=1")


@pytest.mark.parametrize(
    ("declared", "own", "configured", "expected"),
    [
        ({}, "", "", "http://host.test:81/"),
        ({"servers": [{"url": "../v2"}]}, "", "", "http://host.test:81/v2"),
        ({"servers": [{"url": "https://{r}.test", "variables": {"r": {"default": "eu"}}}]}, "", "", "https://eu.test"),
        ({"servers": [{"url": "https://{tenant}.test"}]}, "", "", ""),
        ({"servers": [{"url": "https://a.test/v1"}]}, "https://files.test", "", "https://files.test"),
        ({"servers": [{"url": "https://a.test/v1"}]}, "https://files.test", "http://my.test/x", "http://my.test/x"),
        ({"servers": [{"url": "https://a.test/v1"}]}, "https://a.test/v2", "http://my.test/v1", "http://my.test/v2"),
        ({"swagger": "2.0", "basePath": "/api", "schemes": ["https"]}, "", "", "http://host.test:81/api"),
        ({"swagger": "2.0", "host": "host.test:82"}, "", "", "http://host.test:82/"),
        ({"swagger": "2.0", "host": "a.test", "schemes": ["http", "https"]}, "", "", "https://a.test/"),
    ],
)
def test_where_requests_go(declared, own, configured, expected):
    api = converted(spec({"/x": {"get": operation("x", servers=[{"url": own}])}}, **declared)).api
    assert base_of(api, api.operations["x"], "http://host.test:81/docs/spec.json", configured) == expected


def test_yaml_has_the_types_of_json():
    text = "a: &a {200: no, on: 2024-01-02, n: [12:30, 010, 1e3, -2, '7', ~, true]}\nb: {<<: *a, on: 1.5}"
    first = {"200": "no", "on": "2024-01-02", "n": ["12:30", "010", 1000.0, -2, "7", None, True]}
    for encoding in ("utf-8", "utf-8-sig", "utf-16"):
        assert parse(text.replace("\n", "\r\n").encode(encoding)) == {"a": first, "b": first | {"on": 1.5}}


def test_half_a_character_costs_only_itself():
    assert parse(b'{"a": "cut \\ud83d", "b": "\\ud83d\\ude00"}') == {"a": "cut ?", "b": "😀"}


ALIASES = "openapi: 3.0.0\nx0: &x0 [1]\n" + "".join(f"x{n + 1}: &x{n + 1} [{f'*x{n},' * 9}]\n" for n in range(12))


@pytest.mark.parametrize(
    ("document", "reason"),
    [
        pytest.param("<!DOCTYPE html><title>Swagger UI</title>", "not a page that shows it", id="html"),
        pytest.param("", 'no "openapi" or "swagger" version', id="empty"),
        pytest.param('{"openapi": "3.0.0",\n"paths": {', "not valid JSON .* line 2", id="cut"),
        pytest.param("openapi: 3.0.0\npaths:\n\t/x: {}", "line 3", id="tab"),
        pytest.param({"swagger": "1.2"}, 'version is "1.2"', id="old"),
        pytest.param(ALIASES, "aliases expanded, it is over the limit", id="aliases"),
        pytest.param("a: &a [*a]", "before its anchor has ended", id="circle"),
        pytest.param("a: " + "[" * 500, "deeper than the limit", id="deep yaml"),
        pytest.param('{"a":' * 100_000, "deeper than the limit", id="deep json"),
        pytest.param('{"openapi": "3.0.0",' + '"a":{' * 300 + "}" * 301, "deeper than the limit", id="over the depth"),
    ],
)
def test_what_is_no_usable_spec_is_refused_with_the_reason(document, reason):
    with pytest.raises(SpecError, match=reason):
        converted(document)


def test_limits_on_size_and_expansion(monkeypatch):
    chain = {f"T{n}": fields(size=INTEGER, next=ref(f"T{(n + 1) % 20}")) for n in range(20)}
    document = posting(ref("T0"), **chain)
    monkeypatch.setattr(limits, "SCHEMA_PARTS", 20)
    result = converted(document)
    assert "POST /x go unchecked: its schema expands past the limit of 20" in result.warnings[0]
    assert not Checker(result.tools[0]["inputSchema"]).accepts({"next": {"size": "large"}})
    long_enum = converted(posting(fields(zone={"enum": list(range(5_000))})))
    assert long_enum.warnings == ["Left out POST /x: its schema is over the limit of 20 subschemas."]
    for name, reason in (("SPEC_SCHEMA_PARTS", "expand past the limit of 10"), ("SPEC_BYTES", "over the limit")):
        monkeypatch.setattr(limits, name, 10)
        with pytest.raises(SpecError, match=reason):
            converted(document)
