"""The published JSON Schema of the config, held against the loader."""

import json

import pytest
from jsonschema import Draft7Validator
from support.helpers import ROOT

from toolsift.config.load import from_text
from toolsift.errors import ConfigError

SCHEMA = json.loads((ROOT / "config.schema.json").read_bytes())
URL = "http://127.0.0.1:1/mcp"


def server(**keys):
    return {"mcpServers": {"s": keys}}


GOOD = [
    {},
    {"$schema": "./config.schema.json", "mode": "auto", "budget": 0, "log": {"days": 0.5}, "theme": "a client's key"},
    {"mode": None, "search": None, "mcpServers": None, "allowedHosts": "one.example"},
    {"servers": {"s": {"type": "local", "command": "x"}}},
    {"mcpServers": {"workflows": {"confirm": "deploy*"}}},
    {"profiles": {"p": {"servers": "*", "readOnly": True, "mode": "direct", "budget": None}}},
    server(command="x", args=["--port", 80, True], env={"A": 1.5, "B": None}, tags="one", url=None),
    server(command="x", tools={"a*": {"effect": "read", "keywords": "k", "arguments": {"n": [1]}}}),
    server(command="x", tools=["a"], disabledTools=["b"], enabled=True, autoApprove=[]),
    server(serverUrl=URL, type="streamable-http", oauth=False, includeTools="a"),
    server(httpUrl=URL, type="streamableHttp", auth={"CLIENT_ID": 7, "scopes": "read"}),
    server(disabled=True),
]
BAD = [
    [],
    {"mode": "fast"},
    {"budget": -1},
    {"search": {"semanticWeight": 2}},
    {"mcpServers": ["s"]},
    {"mcpServers": {"": {"command": "x"}}},
    {"servers": {"s": "x"}},
    {"profiles": {"p": {"readonly": True}}},
    server(),
    server(command=""),
    server(command="x", url=URL),
    server(command=["x"]),
    server(command="x", args="--flag"),
    server(command="x", env={"A": []}),
    server(command="x", timeout=0),
    server(command="x", excludeTools=[1]),
    server(command="x", tools={"a": {"effect": "delete"}}),
    server(url=URL, type="websocket"),
    server(url=URL, oauth={"callbackPort": 70_000}),
]


def loads(document, folder):
    try:
        config = from_text(json.dumps(document), folder / "config.json", folder, {})
    except ConfigError:
        return False
    return not any(entry.problem for entry in config.servers.values())


def test_the_published_schema_is_current(home):
    assert json.loads(home.run("schema").stdout) == SCHEMA, "Run: toolsift schema > config.schema.json"


def test_it_is_a_valid_schema_that_describes_every_key():
    Draft7Validator.check_schema(SCHEMA)
    keys = [key for part in (SCHEMA, *SCHEMA["$defs"].values()) for key in part.get("properties", {}).items()]
    assert {"mcpServers", "startTimeout", "serverUrl", "maxTokens"} <= dict(keys).keys()
    assert [name for name, key in keys if not key.get("description")] == []


@pytest.mark.parametrize(("document", "good"), [(d, True) for d in GOOD] + [(d, False) for d in BAD], ids=json.dumps)
def test_the_schema_and_the_loader_agree(document, good, tmp_path):
    assert (Draft7Validator(SCHEMA).is_valid(document), loads(document, tmp_path)) == (good, good)
