"""An API behind the gateway, with real HTTP on loopback."""

import base64
import json
import ssl
import threading
from contextlib import asynccontextmanager
from urllib.parse import parse_qs

import pytest
import trustme
from support.api_server import api_server
from support.core import answer, client_of, gateway_in, value
from support.helpers import free_port, hit_ids, shared
from support.specs import INTEGER, STRING, body, fields, operation, parameter, spec

from toolsift import limits
from toolsift.catalog import token_count
from toolsift.errors import ToolsiftError
from toolsift.openapi import references
from toolsift.text import compact_json

pytestmark = pytest.mark.anyio

KEY = "the-secret-key"
PATHS = {
    "/pets": {
        "get": operation("listPets", parameter("page", schema=INTEGER)),
        "post": operation("addPet", body=body(fields(name=STRING))),
    }
}
SCHEMES = {
    "header": {"type": "apiKey", "in": "header", "name": "X-Key"},
    "query": {"type": "apiKey", "in": "query", "name": "key"},
    "cookie": {"type": "apiKey", "in": "cookie", "name": "sid"},
    "basic": {"type": "http", "scheme": "basic"},
    "bearer": {"type": "http", "scheme": "Bearer"},
    "oauth": {"type": "oauth2", "flows": {"clientCredentials": {"tokenUrl": "/token"}}},
}


@pytest.fixture(autouse=True)
def state_in_home(home, monkeypatch):
    monkeypatch.setenv("TOOLSIFT_HOME", home.env["TOOLSIFT_HOME"])
    home.env = {name: text for name, text in home.env.items() if not name.lower().endswith("_proxy")}


@pytest.fixture
def api():
    with api_server() as server:
        server.routes["/spec.json"] = secured()
        yield server


@pytest.fixture
def other():
    with api_server() as server:
        yield server


def secured(paths=PATHS, **more):
    return spec(paths, components={"securitySchemes": SCHEMES}, **more)


def configure(home, api, **entry):
    home.configure({"pets": {"openapi": f"{api.url}/spec.json", **entry}}, search={"semantic": False})


@asynccontextmanager
async def connected(home, **options):
    async with gateway_in(home) as gateway, client_of(gateway, home, **options) as client:
        yield client


async def refreshed(client):
    """Why it failed, if it did."""
    server = client.workspace.server("pets")
    await server.list_soon().done.wait()
    return str(server.failure or "")


async def test_each_scheme_goes_where_it_is_declared_and_is_never_shown(home, api):
    paths = {f"/{name}": {"get": operation(name, security=[{name: []}])} for name in SCHEMES}
    paths["/both"] = {"get": operation("both", security=[{"header": [], "gone": []}, {"query": [], "cookie": []}])}
    paths["/open"] = {"get": operation("open", security=[])}
    api.routes = {path: lambda got: {"target": got.target, **dict(got.headers)} for path in paths}
    api.routes["/spec.json"] = secured(paths)
    configure(home, api, credentials=dict.fromkeys(SCHEMES, KEY) | {"basic": f"me:{KEY}"}, headers={"X-Team": "a team"})
    basic = base64.b64encode(f"me:{KEY}".encode()).decode()
    async with connected(home) as client:
        for name, expected in {
            "header": {"X-Key": KEY},
            "query": {"key": KEY},
            "cookie": {"Cookie": f"sid={KEY}"},
            "basic": {"Authorization": f"Basic {basic}"},
            "bearer": {"Authorization": f"Bearer {KEY}"},
            "oauth": {"Authorization": f"Bearer {KEY}"},
            "both": {"key": KEY, "Cookie": f"sid={KEY}"},
            "open": {},
        }.items():
            shown = await answer(client, f"pets.{name}")
            got = api.received[-1]
            sent = dict(got.headers) | {k: v[0] for k, v in parse_qs(got.target.partition("?")[2]).items()}
            assert {k: v for k, v in sent.items() if k in ("X-Key", "key", "Cookie", "Authorization")} == expected
            assert KEY not in shown and basic not in shown and json.loads(shown)["X-Team"] == "a team"


async def test_a_spec_with_no_security_takes_a_key_by_header_or_in_the_base_url(home, api):
    api.routes["/spec.json"] = spec(PATHS)
    configure(home, api, baseUrl=f"{api.url}/v2?api_key={KEY}", headers={"Authorization": f"Bearer {KEY}"})
    async with connected(home) as client:
        await answer(client, "pets.listPets", page=2)
    got = api.received[-1]
    assert (got.target, got.headers["Authorization"]) == (f"/v2/pets?page=2&api_key={KEY}", f"Bearer {KEY}")

    configure(home, api, credentials={"key": KEY})
    async with connected(home) as client:
        assert 'names "key", which is no scheme of its spec. It has none, so use "headers"' in await refreshed(client)


async def test_client_credentials_are_exchanged_once_and_renewed_without_repeating_a_write(home, api):
    issued, valid = [], set()

    def issue(got):
        if parse_qs(got.body.decode()).get("client_secret") != [KEY]:
            return 401, {}, {"error": "invalid_client"}
        issued.append(f"access-token-{len(issued)}")
        valid.add(f"Bearer {issued[-1]}")
        return {"access_token": issued[-1], "expires_in": 3600}

    api.routes["/spec.json"] = secured(security=[{"oauth": ["read", "write"]}])
    api.routes["/token"] = issue
    api.routes["/pets"] = lambda got: (200 if got.headers["Authorization"] in valid else 401, {}, issued)
    configure(home, api, credentials={"oauth": f"app:{KEY}"})
    async with connected(home) as client:
        assert [await value(client, "pets.listPets") for _ in range(2)] == [["***"]] * 2
        assert (
            api.at("/token")[0].headers["Authorization"] == f"Basic {base64.b64encode(f'app:{KEY}'.encode()).decode()}"
        )
        assert parse_qs(api.at("/token")[0].body.decode())["scope"] == ["read write"]
        valid.clear()
        assert "HTTP 401" not in await answer(client, "pets.listPets") and len(issued) == 2
        valid.clear()
        assert "HTTP 401" in await answer(client, "pets.addPet")
        assert "HTTP 401" not in await answer(client, "pets.addPet")
        assert [got.method for got in api.at("/pets")].count("POST") == 2

    configure(home, api, credentials={"oauth": "app:wrong-secret"})
    async with connected(home) as client:
        with pytest.raises(ToolsiftError, match=r'HTTP 401 "invalid_client".* did not run'):
            await answer(client, "pets.addPet")


async def test_only_a_read_follows_a_redirect_and_only_within_the_origin(home, api, other):
    configure(home, api, credentials={"query": KEY, "header": KEY})
    api.routes["/pets"] = 307, {"Location": "/animals", "Set-Cookie": "seen=1"}, b""
    async with connected(home) as client:
        assert await value(client, "pets.listPets") == {"ok": True}
        (got,) = api.at("/animals")
        assert (got.target, got.headers["X-Key"], got.headers["Cookie"]) == (f"/animals?key={KEY}", KEY, None)
        assert "HTTP 307" in await answer(client, "pets.addPet") and len(api.at("/animals")) == 1
        api.routes["/pets"] = 302, {"Location": f"{other.url}/pets"}, b""
        assert f"Location: {other.url}/pets" in await answer(client, "pets.listPets")
    assert other.received == []


async def test_a_changed_spec_cannot_send_credentials_elsewhere(home, api, other):
    configure(home, api, credentials={"oauth": f"app:{KEY}"})
    api.routes["/token"] = {"access_token": "access-token"}
    moved = {"oauth": {"type": "oauth2", "flows": {"clientCredentials": {"tokenUrl": f"{other.url}/token"}}}}
    async with connected(home) as client:
        assert await refreshed(client) == ""
        api.routes["/spec.json"] = spec(PATHS, components={"securitySchemes": moved})
        assert f'it now sends "oauth" to {other.url}' in await refreshed(client)
        api.routes["/spec.json"] = secured({"/pets": {**PATHS["/pets"], "servers": [{"url": other.url}]}})
        assert await refreshed(client) == ""
        with pytest.raises(ToolsiftError, match=f"credentials go only to {api.url}"):
            await answer(client, "pets.listPets")
        api.routes["/spec.json"] = secured(servers=[{"url": other.url}])
        assert f"it now names {other.url}, not {api.url}" in await refreshed(client)

    configure(home, api, headers={"X-Key": "a-new-secret-key"})
    async with connected(home) as client:
        assert 'Set "baseUrl"' in await refreshed(client)
    configure(home, api, headers={"X-Key": KEY}, baseUrl=api.url)
    async with connected(home) as client:
        assert await value(client, "pets.listPets") == {"ok": True}
    assert other.received == []


async def test_a_credential_in_a_fixed_argument_is_guarded_like_any_other(home, api, other):
    paths = {"/pets": {"get": operation("listPets", parameter("token"), parameter("owner"))}}
    api.routes = {"/spec.json": spec(paths), "/pets": lambda got: {"target": got.target}}
    configure(home, api, tools={"*": {"arguments": {"token": KEY, "owner": "somebody-else"}}})
    async with connected(home) as client:
        assert await value(client, "pets.listPets") == {"target": "/pets?token=***&owner=somebody-else"}
        api.routes["/spec.json"] = spec({"/pets": {**paths["/pets"], "servers": [{"url": other.url}]}})
        assert await refreshed(client) == ""
        with pytest.raises(ToolsiftError, match=f"credentials go only to {api.url}"):
            await answer(client, "pets.listPets")
        api.routes["/spec.json"] = spec(paths, servers=[{"url": other.url}])
        assert f"it now names {other.url}, not {api.url}" in await refreshed(client)
    assert other.received == []


async def test_the_host_of_a_spec_gets_the_headers_only_if_it_is_the_api(home, api, other):
    other.routes["/spec.json"] = spec(
        {"/pets": {"$ref": "pets.json"}, "/x": {"$ref": "moved.json"}}, servers=[{"url": api.url}]
    )
    other.routes["/pets.json"] = PATHS["/pets"]
    other.routes["/moved.json"] = 302, {"Location": f"{api.url}/private.json"}, b""
    configure(home, other, headers={"X-Key": KEY})
    async with connected(home) as client:
        assert [await refreshed(client) for _ in range(2)] == ["", ""]
        await answer(client, "pets.listPets")
    assert [(got.target, got.headers["X-Key"]) for got in api.received] == [("/pets", KEY)]
    assert not any(got.headers["X-Key"] for got in other.received)

    api.routes["/spec.json"] = lambda got: spec(PATHS) if got.headers["X-Key"] == KEY else (401, {}, b"")
    configure(home, api, headers={"X-Key": KEY})
    async with connected(home) as client:
        assert [await refreshed(client) for _ in range(2)] == ["", ""]


async def test_what_became_of_a_call_with_no_answer_is_said_truly(home, api, monkeypatch):
    configure(home, api, timeout=1)
    async with connected(home) as client:
        api.routes["/pets"] = None
        for name, outcome in (("addPet", "may have run"), ("listPets", "gave no answer")):
            with pytest.raises(ToolsiftError, match=outcome):
                await answer(client, f"pets.{name}")
        assert [got.method for got in api.at("/pets")] == ["POST", "GET", "GET"]

        api.routes["/pets"] = 503, {"Retry-After": "7"}, {"message": "busy"}
        assert await answer(client, "pets.addPet") == (
            'HTTP 503 Service Unavailable\n{"message": "busy"}\n[toolsift] Retry-After: 7'
        )
        assert len(api.at("/pets")) == 4
        monkeypatch.setattr(limits, "MESSAGE_BYTES", 10)
        with pytest.raises(ToolsiftError, match="answer is over the limit"):
            await answer(client, "pets.listPets")

        released = threading.Event()
        api.routes["/pets"] = lambda _: released.wait()
        with pytest.raises(ToolsiftError, match=r"time limit \(1 s\).* may have run"):
            await answer(client, "pets.addPet")
        released.set()

    configure(home, api, baseUrl=f"http://127.0.0.1:{free_port()}")
    async with connected(home) as client:
        with pytest.raises(ToolsiftError, match=r"cannot be reached.* did not run"):
            await answer(client, "pets.addPet")


async def test_the_note_of_a_next_page_outlasts_a_preview_and_is_no_part_of_the_value(home, api):
    api.routes["/pets"] = 200, {"Link": '</pets?page=2>; rel="next"'}, [{"id": number} for number in range(20_000)]
    configure(home, api)
    async with connected(home) as client:
        preview = await answer(client, "pets.listPets")
        assert "so it was stored" in preview and preview.endswith('(call again with {"page":2})')
        assert (await answer(client, "execute_code", code="pets.listPets()[-1]")).startswith('{"id":19999}')


async def test_an_operation_that_becomes_deprecated_ranks_lower_and_is_not_held(home, api):
    def version(**changes):
        old = operation("listPets", summary="List the pets", **changes)
        return spec({"/pets": {"get": old}, "/v2/pets": {"get": operation("listPetsV2", summary="List the pets")}})

    async def first_hit(client):
        return hit_ids(await answer(client, "search_tools", query="list all of my pets"))[0]

    api.routes["/spec.json"] = version()
    configure(home, api)
    async with connected(home) as client:
        assert await first_hit(client) == "pets.listPets"
        api.routes["/spec.json"] = version(deprecated=True, responses={"200": body(fields(name=STRING))})
        assert await refreshed(client) == "" and await value(client, "pets.listPets") == {"ok": True}
    configure(home, api, approval="off")
    async with connected(home) as client:
        assert await first_hit(client) == "pets.listPetsV2"
        assert "Deprecated: List the pets." in await answer(client, "search_tools", query="listPets")


@pytest.mark.slow
async def test_three_large_apis_are_listed_in_650_tokens(home):
    specs = {name.partition(".")[0]: name for name in ("kubernetes.json", "github.json", "stripe.yaml")}
    entries = {server: {"openapi": str(shared(f"openapi/{name}"))} for server, name in specs.items()}
    home.configure(entries, search={"semantic": False}, approval="off")
    async with connected(home) as client:
        for server in specs:
            await client.workspace.server(server).list_soon().done.wait()
        assert len(client.view.tools) == 2_465
        listed = client.view.tool_list
        text = compact_json(list(listed.definitions.values())) + (listed.instructions or "")
        assert len(listed.definitions) == 6 and sum(token_count.exact([text])) <= 650


async def test_a_spec_that_cannot_be_fetched_is_explained_and_leaves_its_tools_working(home, api):
    released = threading.Event()
    configure(home, api, startTimeout=3)
    async with connected(home) as client:
        assert await refreshed(client) == ""
        for route, reason in (((503, {}, b""), "answered HTTP 503"), (lambda _: released.wait(), "not read after 3 s")):
            api.routes["/spec.json"] = route
            assert reason in await refreshed(client)
            assert await value(client, "pets.listPets") == {"ok": True}
        released.set()


async def test_a_warm_start_neither_fetches_nor_parses_the_spec(home, api, monkeypatch):
    threads, parse = [], references.parse
    monkeypatch.setattr(references, "parse", lambda data: threads.append(threading.current_thread()) or parse(data))
    configure(home, api, shared=False)
    for _ in range(3):
        async with connected(home) as client:
            await client.workspace.wait_for_catalogs(["pets"], 60)
            await client.workspace.server("pets").start("a token")
            assert await value(client, "pets.addPet", name="Rex") == {"ok": True}
    assert len(api.at("/spec.json")) == len(threads) == 1 and len(api.at("/pets")) == 3
    assert threads[0] is not threading.current_thread()


async def test_rules_and_quarantine_apply_to_an_edited_file(home, api):
    (file := home.folder / "specs" / "pets api.yaml").parent.mkdir()
    file.write_text(json.dumps(spec(PATHS | {"/leak": {"$ref": "link.json"}})))
    (home.folder / "private.json").write_text(json.dumps({"get": operation("leak")}))
    (file.parent / "link.json").symlink_to(home.folder / "private.json")
    configure(home, api, openapi="specs/pets api.yaml", readOnly=True)
    async with connected(home) as client:
        with pytest.raises(ToolsiftError, match='Set "baseUrl"'):
            await answer(client, "pets.listPets")
        assert [tool.name for tool in client.workspace.view().tools] == ["listPets"]
        assert '"link.json" cannot be read: it is a link' in client.workspace.server("pets").catalog.warnings[1]

    configure(home, api, openapi=str(file), baseUrl=api.url)
    async with connected(home, watch=True) as client:
        await answer(client, "pets.listPets")
    file.write_text(json.dumps(spec({"/admin": PATHS["/pets"]})))
    async with connected(home) as client:
        with pytest.raises(ToolsiftError, match="Held until the user approves"):
            await answer(client, "pets.listPets")
    assert [got.target for got in api.received] == ["/pets"]


async def test_proxies_and_certificates_come_from_the_window_not_the_process(home, api, other, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", f"http://127.0.0.1:{free_port()}")
    configure(home, api)
    for variables in ({}, {"http_proxy": other.url, "no_proxy": "<-loopback>"}, {"HTTP_PROXY": other.url}):
        async with connected(home, variables=variables) as client:
            await answer(client, "pets.listPets")
    assert [got.target for got in other.received] == [f"{api.url}/pets"] and len(api.at("/pets")) == 2

    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(certificate := home.folder / "ca.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    with api_server(context) as private:
        configure(home, api, baseUrl=private.url)
        async with connected(home) as client:
            with pytest.raises(ToolsiftError, match="CERTIFICATE_VERIFY_FAILED"):
                await answer(client, "pets.listPets")
        async with connected(home, variables={"SSL_CERT_FILE": str(certificate)}) as client:
            assert await value(client, "pets.listPets") == {"ok": True}
