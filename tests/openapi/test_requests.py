"""From arguments to a request, and from a response to a result."""

import base64
import email
import json
from urllib.parse import parse_qsl, unquote

import httpx2
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.specs import BASE, INTEGER, STRING, body, built, converted, fields, operation, parameter, spec

from toolsift.errors import RequestError
from toolsift.openapi import request
from toolsift.openapi.api import FORM, MULTIPART, Parameter
from toolsift.openapi.response import result_of

LIST, OBJECT = ["blue", "black"], {"R": 100, "G": 200}
FILE = STRING | {"format": "binary"}


def posting(*parameters, path="/x", version="3.0.3", **more):
    return spec({path: {"post": operation("x", *parameters, **more)}}, version)


def parts_of(sent):
    message = email.message_from_bytes(f"Content-Type: {sent.headers['Content-Type']}\r\n\r\n".encode() + sent.content)
    return [
        (
            part.get_param("name", header="Content-Disposition"),
            part.get_filename(),
            part["Content-Type"],
            part.get_payload(decode=True),
        )
        for part in message.get_payload()
    ]


@pytest.mark.parametrize(
    ("place", "style", "explode", "expected"),
    [
        ("path", "simple", False, ["/blue", "/blue,black", "/R,100,G,200"]),
        ("path", "simple", True, ["/blue", "/blue,black", "/R=100,G=200"]),
        ("path", "label", False, ["/.blue", "/.blue,black", "/.R,100,G,200"]),
        ("path", "label", True, ["/.blue", "/.blue.black", "/.R=100.G=200"]),
        ("path", "matrix", False, ["/;c=blue", "/;c=blue,black", "/;c=R,100,G,200"]),
        ("path", "matrix", True, ["/;c=blue", "/;c=blue;c=black", "/;R=100;G=200"]),
        ("query", "form", False, ["?c=blue", "?c=blue,black", "?c=R,100,G,200"]),
        ("query", None, None, ["?c=blue", "?c=blue&c=black", "?R=100&G=200"]),
        ("query", "spaceDelimited", None, ["?c=blue", "?c=blue%20black", "?c=R%20100%20G%20200"]),
        ("query", "pipeDelimited", False, ["?c=blue", "?c=blue%7Cblack", "?c=R%7C100%7CG%7C200"]),
        ("query", "deepObject", True, ["?c=blue", "?c%5B0%5D=blue&c%5B1%5D=black", "?c%5BR%5D=100&c%5BG%5D=200"]),
        ("header", None, None, ["blue", "blue,black", "R,100,G,200"]),
        ("header", "simple", True, ["blue", "blue,black", "R=100,G=200"]),
        ("cookie", "form", False, ["c=blue", "c=blue,black", "c=R,100,G,200"]),
        ("cookie", "cookie", None, ["c=blue", "c=blue; c=black", "R=100; G=200"]),
    ],
)
def test_every_style(place, style, explode, expected):
    options = {key: value for key, value in (("style", style), ("explode", explode)) if value is not None}
    document = posting(parameter("c", place, {}, **options), path="/x/{c}" if place == "path" else "/x")
    for value, text in zip(["blue", LIST, OBJECT], expected, strict=True):
        sent = built(document, {"c": value})
        in_header = sent.headers.get("c") or sent.headers.get("Cookie")
        assert (in_header or str(sent.url).removeprefix(f"{BASE}/x")) == text


@pytest.mark.parametrize(
    ("collection", "expected"),
    [(None, "c=a,b"), ("csv", "c=a,b"), ("ssv", "c=a b"), ("tsv", "c=a\tb"), ("pipes", "c=a|b"), ("multi", "c=a&c=b")],
)
def test_swagger_collection_formats(collection, expected):
    declared = [
        {"name": "c", "in": place, "type": "array", "collectionFormat": collection} for place in ("query", "formData")
    ]
    sent = built(posting(*declared, version="2.0"), {"c": ["a", "b"], "body_c": ["a", "b"]})
    assert unquote(sent.url.query) == unquote(sent.content) == expected


def test_plain_values_json_content_and_reserved_characters():
    as_json = {"name": "where", "in": "query", "content": {"application/json": {"schema": {}}}}
    declared = [*(parameter(name, schema={}) for name in "abcd"), parameter("to", allowReserved=True), as_json]
    sent = built(posting(*declared), {"a": False, "b": 3.0, "c": None, "d": "", "to": "/a:b&c#", "where": {"k": [1]}})
    assert sent.url.query == b"a=false&b=3&d=&to=/a:b%26c%23&where=%7B%22k%22%3A%5B1%5D%7D"
    assert (b"h", "é".encode()) in built(posting(parameter("h", "header")), {"h": "é"}).headers.raw
    assert sent.headers["User-Agent"].startswith("toolsift/") and "Content-Type" not in sent.headers


def test_any_text_stays_data():
    declared = [parameter("p", "path"), parameter("q"), parameter("k", "cookie")]
    own = converted(posting(*declared, path="/x/{p}/y", body=body(fields(f=STRING), FORM))).api.operations["x"]

    @given(st.text("./\\?#&=%2e;@: \r\n+é{}p", min_size=1).filter(lambda text: text not in (".", "..")))
    def check(text):
        sent = request.build(own, dict.fromkeys("pqkf", text), BASE)
        path, _, query = sent.url.raw_path.decode().partition("?")
        assert sent.url.host == "api.test" and list(map(unquote, path.split("/"))) == ["", "v1", "x", text, "y"]
        assert parse_qsl(query) == [("q", text)] and parse_qsl(sent.content.decode()) == [("f", text)]
        assert [unquote(cookie) for cookie in sent.headers["Cookie"].split(";")] == [f"k={text}"]

    check()
    assert request.build(own, {"p": "../../admin"}, BASE).url.raw_path == b"/v1/x/..%2F..%2Fadmin/y"


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        ({"p": ".."}, "would name another path"),
        ({"p": "."}, "would name another path"),
        ({"p": ""}, "would name another path"),
        ({"p": "a", "h": "1\r\nX-Admin: yes"}, "one line"),
        ({"p": "a", "filter": {"owner": "someone"}}, '"owner" is an argument of its own'),
        ({"p": "a", "owner": "x" * 70_000}, "no valid URL"),
    ],
)
def test_what_cannot_stay_data_is_refused(arguments, reason):
    declared = [parameter("p", "path"), parameter("h", "header"), parameter("owner"), parameter("filter", schema={})]
    with pytest.raises(RequestError, match=reason):
        built(posting(*declared, path="/x/{p}"), arguments)


def test_a_path_argument_is_sent_unless_it_spells_another_operation():
    routes = {"branch": "{name}", "keys": "{name}/keys", "all": "all", "me": "@me/", "tag": "tags/{tag}"}
    paths = {f"/branches/{route}": {"get": operation(name)} for name, route in routes.items()}
    api = converted(spec(paths | {"/branches/new": {"post": operation("new")}})).api
    for value in ("feature/x", "main", "new", "v1..v2", "a/.b"):
        request.refuse_other_routes(api, api.operations["branch"], {"name": value})
    # Neither of these two routes is the more literal, so the caller's choice stands.
    request.refuse_other_routes(api, api.operations["tag"], {"tag": "keys"})
    for value, reason in {
        "main/keys": "Call keys",
        "main//keys/": "Call keys",
        "all": "Call all",
        "ALL/": "Call all",
        "@me": "Call me",
        "x/../../admin": "would name another path",
        "./all": "would name another path",
    }.items():
        with pytest.raises(RequestError, match=reason):
            request.refuse_other_routes(api, api.operations["branch"], {"name": value})


def test_neither_a_path_nor_an_argument_displaces_the_host_or_a_credential():
    own = converted(posting(parameter("filter", schema={}), path="@other.test/x?v=1#Action")).api.operations["x"]
    key = [(Parameter("key", "query"), "real")]
    sent = request.build(own, {"filter": {"key": "fake", "app": "fake", "a": 1}}, "https://api.test?app=7", {}, key)
    assert sent.url == "https://api.test/@other.test/x?v=1&a=1&app=7&key=real"


def test_json_bodies_have_no_wrapper():
    pet = fields(["name"], name=STRING, tag=STRING | {"nullable": True})
    arguments = {"name": "in the query", "body_name": "Rex", "tag": None, "undeclared": 1}
    modern = posting(parameter("name"), body=body(pet))
    old = posting(parameter("name"), {"name": "pet", "in": "body", "schema": pet}, version="2.0", consumes=["*/*"])
    for document in (modern, old):
        sent = built(document, arguments)
        assert json.loads(sent.content) == {"name": "Rex", "tag": None, "undeclared": 1}
        assert sent.headers["Content-Type"] == "application/json" and sent.url.params["name"] == "in the query"
    for schema, value in (({"type": "object", "additionalProperties": INTEGER}, {"a": 1}), ({"type": "array"}, [1])):
        assert json.loads(built(posting(body=body(schema)), {"body": value}).content) == value
    assert built(posting(body=body(fields(a=STRING))), {}).content == b"{}"
    assert built(posting(body=body(fields(a=STRING), required=False)), {}).content == b""


def test_the_kind_of_patch_follows_the_value_or_the_choice():
    kinds = [f"application/{kind}-patch+json" for kind in ("json", "merge", "strategic-merge")]
    document = posting({"name": "b", "in": "body", "schema": {"type": "object"}}, version="2.0", consumes=kinds)
    calls = [{"body": [{"op": "remove"}]}, {"body": {}}, {"body": {}, "content_type": kinds[2]}]
    assert [built(document, arguments).headers["Content-Type"] for arguments in calls] == kinds


def test_a_nested_form():
    encoding = {"items": {"style": "deepObject", "explode": True}, "meta": {"style": "deepObject"}}
    document = posting(body=body(fields(items={}, meta={}, tags={}, note={}), FORM, encoding=encoding))
    arguments = {"items": [{"price": "p", "tax": {"on": True}}], "meta": {}, "tags": ["a", "b"], "note": {"k": 1}}
    sent = built(document, arguments)
    assert sent.headers["Content-Type"] == FORM
    assert unquote(sent.content) == 'items[0][price]=p&items[0][tax][on]=true&meta=&tags=a&tags=b&note={"k":1}'


def test_multipart_and_raw_bodies_take_content_never_a_path(tmp_path):
    (private := tmp_path / "private.txt").write_text("private")
    document = posting(body=body(fields(one=FILE, many={"type": "array", "items": FILE}, n={}, o={}), MULTIPART))
    picture = {"filename": 'a"\r\n.png', "base64": base64.b64encode(b"\x89\0").decode()}
    sent = built(document, {"one": str(private), "many": [picture, {"text": "é", "mimeType": "a/b"}], "n": 1, "o": {}})
    assert parts_of(sent) == [
        ("one", "one", "application/octet-stream", str(private).encode()),
        ("many", "a%22%0D%0A.png", "image/png", b"\x89\0"),
        ("many", "many", "a/b", "é".encode()),
        ("n", None, None, b"1"),
        ("o", None, "application/json", b"{}"),
    ]
    for file, reason in (
        ({"filename": str(private)}, "Files on this machine cannot be sent"),
        ({"base64": "not base64!"}, "not valid base64"),
        ({"text": "", "mimeType": "a/b\r\nX: y"}, "not a media type"),
    ):
        with pytest.raises(RequestError, match=reason):
            built(document, {"one": file})

    raw = built(posting(body=body(FILE, "image/*")), {"body": picture | {"mimeType": "image/png"}})
    assert (raw.headers["Content-Type"], raw.content) == ("image/png", b"\x89\0")
    xml = built(posting(body=body(fields(a=STRING), "application/xml")), {"body": "<a/>"})
    assert (xml.headers["Content-Type"], xml.content) == ("application/xml", b"<a/>")


def answered(status, data, method="get", secrets=(), **headers):
    answer = {"200": body(fields(["name"], name=STRING))}
    paths = {"/x": {method: operation("x", parameter("page"), parameter("size"), responses=answer)}}
    own = converted(spec(paths)).api.operations["x"]
    sent = request.build(own, {"size": 2}, BASE)
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    return result_of(own, httpx2.Response(status, headers=headers, request=sent), data, secrets)


def texts(result):
    return [block["text"] for block in result["content"]]


def test_a_response_that_breaks_its_schema_is_returned_as_it_is():
    data = '{"name": null, "id": 12345678901234567890.10}'
    assert answered(200, data.encode(), content_type="application/json") == {
        "content": [{"type": "text", "text": data}]
    }
    assert texts(answered(200, "é".encode("latin-1"), content_type="text/html; charset=latin-1")) == ["é"]
    assert answered(204, b"") == {"content": [{"type": "text", "text": "HTTP 204 No Content"}]}


def test_an_error_has_its_status_body_and_retry_after():
    result = answered(429, b'{"key": "s3cret\\/key"}', secrets=["s3cret/key"], retry_after="30")
    assert result["isError"]
    assert texts(result) == ['HTTP 429 Too Many Requests\n{"key": "***"}', "[toolsift] Retry-After: 30"]


def test_the_next_page_is_shown_as_arguments_too():
    link = '</v1/x?page=9>; rel="last", </v1/x?size=2&page=2&key=s3cret%2Fkey>; rel="next"'
    note = texts(answered(200, b"[]", secrets=["s3cret/key"], link=link))[1]
    assert note == f'[toolsift] Next page: {BASE}/x?size=2&page=2&key=*** (call again with {{"page":2}})'


def test_binary_answers_become_blocks():
    assert answered(200, b"\x89", content_type="image/png")["content"] == [
        {"type": "image", "data": "iQ==", "mimeType": "image/png"}
    ]
    assert answered(200, b"\x89", content_type="application/pdf")["content"] == [
        {"type": "resource", "resource": {"uri": f"{BASE}/x", "mimeType": "application/pdf", "blob": "iQ=="}}
    ]


def test_a_write_that_is_answered_with_a_redirect_to_its_outcome_did_not_fail():
    outcomes = [answered(status, b"", "post", location="/y").get("isError", False) for status in (303, 307)]
    assert outcomes == [False, True]
