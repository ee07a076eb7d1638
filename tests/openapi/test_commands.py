"""An API as its user meets it: added at the terminal, and used from a real client."""

import json
import sys

import pytest
from support.api_server import api_server
from support.helpers import SERVERS, ask, free_port, hit_ids, http_client, listening, refusal, text
from support.specs import operation, spec

pytestmark = pytest.mark.anyio


def test_add_recognises_a_spec_and_says_which_credential_it_wants(home):
    schemes = {
        "Login": {"type": "http", "scheme": "basic"},
        "Key": {"type": "apiKey", "in": "header", "name": "X-Key", "description": "From the settings page."},
        "App": {"type": "oauth2", "flows": {"clientCredentials": {"tokenUrl": "https://login.test/token"}}},
    }
    paths = {"/pets": {"get": operation("listPets", summary="List the pets"), "put": operation("x", {"in": "query"})}}
    with api_server() as api:
        api.routes["/docs"] = 200, {"Content-Type": "text/html"}, b"<!DOCTYPE html><title>Swagger UI</title>"
        api.routes["/api-docs"] = spec(paths, servers=[{"url": "/v1"}], components={"securitySchemes": schemes})
        refused = home.run("add", "pets", "--openapi", f"{api.url}/docs", code=1).stderr
        assert "Nothing was added" in refused and "not a page that shows it" in refused
        added = home.run("add", "pets", f"{api.url}/api-docs")
        assert "listPets" in added.stdout and "Left out PUT /pets" in added.stderr
        assert f"Requests go to {api.url}/v1." in added.stderr
        assert '"Key": an API key, sent as the header "X-Key". From the settings page.' in added.stderr
        assert "or an access token. The id and secret go to https://login.test." in added.stderr
        assert '"credentials": {"Key":"${secret:API_PETS}"}' in added.stderr

        (home.folder / "pets.yaml").write_text("swagger: '2.0'\npaths:\n  /pets:\n    get: {}\n")
        home.run("add", "local", "pets.yaml", "--base-url", f"{api.url}/v2", "--header", "X-Key: a-secret-key")
        assert json.loads(home.run("call", "local.get_pets").stdout) == {"ok": True}
        assert (api.received[-1].target, api.received[-1].headers["X-Key"]) == ("/v2/pets", "a-secret-key")
    assert json.loads(home.config.read_text())["mcpServers"] == {
        "pets": {"openapi": f"{api.url}/api-docs"},
        "local": {
            "openapi": str(home.folder / "pets.yaml"),
            "baseUrl": f"{api.url}/v2",
            "headers": {"X-Key": "a-secret-key"},
        },
    }
    assert "has no login" in home.run("login", "pets", code=1).stderr


def test_the_keys_of_an_api_are_still_ignored_in_the_entry_of_an_mcp_server(home):
    home.configure({"notes": {"url": "http://127.0.0.1/mcp", "baseURL": "x", "credentials": "include"}})
    listed = home.run("list")
    assert listed.stderr.count("is ignored in an MCP server's entry") == 2 and "not listed" in listed.stdout


async def test_a_fastapi_app_through_a_shared_gateway(home):
    port = free_port()
    entry = {"openapi": f"http://127.0.0.1:{port}/openapi.json", "credentials": {"APIKeyHeader": "the-app-key"}}
    home.configure({"shop": entry}, search={"semantic": False})
    token = home.token("client")
    with listening([sys.executable, SERVERS / "fastapi_shop.py", str(port)], port), home.serving_http() as url:
        async with http_client(url, token) as client:

            async def call(name, /, **arguments):
                return json.loads(await ask(client, "call_tool", name=f"shop.{name}", arguments=arguments))

            item = {"name": "Bolt", "price": None, "parts": [{"name": "Nut", "price": 1.5, "parts": []}]}
            assert await call("add_item", **item) == item
            assert await call("find_items", tag=["a b", "c&d"], trace="t") == {"tag": ["a b", "c&d"], "trace": "t"}
            assert await call("set_stock", body={"bolt": 3}) == {"total": 3}
            assert await call("sign_up", name="Zoë", age=7) == {"name": "Zoë", "age": 7}
            file = {"filename": "a.bin", "base64": "AAH/"}
            assert await call("upload", files=[file, "hi"], note="n") == {
                "a.bin": "0001ff",
                "files": "6869",
                "note": "n",
            }
            headers = await call("headers")
            assert headers["x-key"] == "***" and "authorization" not in headers
            assert await call("broken") == {"name": None}

            failure = await refusal(client, "call_tool", name="shop.remove_item", arguments={"name": "a b"})
            assert failure == 'HTTP 404 Not Found\n{"detail":"No a b"}'
            assert "not marked read-only" in await refusal(
                client, "call_readonly_tool", name="shop.add_item", arguments=item
            )
            picture = await client.call_tool("call_readonly_tool", {"name": "shop.picture"})
            assert picture.content[0].mime_type == "image/png", text(picture)

            assert hit_ids(await ask(client, "search_tools", query="find items"))[0] == "shop.find_items"
            accounts = await ask(client, "search_tools", server="shop", category="Accounts")
            assert "sign_up" in accounts and "add_item" not in accounts
