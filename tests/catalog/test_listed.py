"""Listed definitions, against what the models' APIs document and against a real llama-server."""

import json
import random
import re

import httpx2
import pytest
from jsonschema import Draft7Validator, Draft202012Validator
from support.llama import MODEL, TEMPLATE, llama_server

from toolsift.catalog.quarantine import Review
from toolsift.catalog.safe_schema import safe_input_schema
from toolsift.catalog.schema import types_of, walk
from toolsift.catalog.tool import Catalog
from toolsift.config.load import load
from toolsift.view.meta_tools import META_TOOLS
from toolsift.view.view import view_of

STR = {"type": "string"}


def listed(home, catalogs):
    """The servers' tools as mode `direct` lists them."""
    home.configure({name: {"command": "unused"} for name in catalogs}, mode="direct", results={"maxTokens": 0})
    reviews = {name: Review(Catalog(catalog["tools"])) for name, catalog in catalogs.items()}
    return view_of(load(home.config, home.folder, home.env), reviews, None, {}).tool_list.for_client({})


def assert_keeps_the_rules(schema):
    assert schema["type"] == "object" and not schema.keys() & {"anyOf", "oneOf", "allOf", "enum", "const", "not"}
    assert all(re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]{0,63}", name) for name in schema["properties"])
    for _, node in walk(schema):
        assert not node.keys() & {"$ref", "allOf", "pattern"}
        assert "items" in node or "array" not in types_of(node)
        assert set(node.get("required", ())) <= node.get("properties", {}).keys()
        assert "properties" not in node or "anyOf" in node or "object" in types_of(node)
        assert "enum" not in node or "type" in node


def shuffled(value, chance, key=""):
    """In another order, wherever order means nothing."""
    if isinstance(value, dict):
        return {name: shuffled(value[name], chance, name) for name in chance.sample(list(value), len(value))}
    if not isinstance(value, list):
        return value
    items = [shuffled(item, chance) for item in value]
    return chance.sample(items, len(items)) if key in ("tools", "required", "enum", "type") else items


def test_real_tools_keep_the_rules_and_are_the_same_bytes_in_any_order(home, real_catalogs):
    tools = listed(home, real_catalogs)
    checker = Draft7Validator(Draft7Validator.META_SCHEMA)
    originals = {(name, t["name"]): t for name, catalog in real_catalogs.items() for t in catalog["tools"]}
    for tool, (_, original) in zip(tools, sorted(originals.items()), strict=True):
        checker.validate(tool["inputSchema"])
        assert len(tool["inputSchema"]["properties"]) >= len(original["inputSchema"].get("properties", {}))
        assert_keeps_the_rules(tool["inputSchema"])
    for tool, other in zip(tools, listed(home, shuffled(real_catalogs, random.Random(1))), strict=True):
        assert json.dumps(tool) == json.dumps(other)


@pytest.mark.parametrize(
    ("part", "allowed"),
    [
        ({"enum": ["a", 1]}, 1),
        (STR | {"enum": ["a"], "nullable": True}, None),
        ({"properties": {"a": STR}}, {"a": "b"}),
        (STR | {"properties": {"a": STR}, "required": ["a"]}, "b"),
        ({"items": STR}, ["a"]),
    ],
)
def test_odd_schemas_are_brought_within_the_rules(part, allowed):
    schema = safe_input_schema({"properties": {"$x": part}, "required": ["$x"], "enum": [{}]})
    assert_keeps_the_rules(schema)
    Draft202012Validator(schema).validate({"x": allowed})


@pytest.mark.slow
@pytest.mark.timeout(600)
def test_llama_server_accepts_every_real_tool(home, real_catalogs):
    """Reading the tools would take the model half an hour, so its template leaves them out when it is to answer."""
    tools = [*listed(home, real_catalogs), *META_TOOLS.values()]
    assert len(tools) == 1_187 + 6
    template = TEMPLATE.replace("if tools", "if tools and not unread", 1)
    with (
        llama_server("--chat-template", template, "--log-verbosity", "10", context=256) as url,
        httpx2.Client(base_url=url.removesuffix("/v1"), trust_env=False, timeout=120) as http,
    ):

        def post(path, **body):
            response = http.post(path, json=body)
            assert response.is_success, response.text[:500]
            return response.json()

        def is_accepted(batch):
            functions = [
                {"name": t["name"], "description": t["description"], "parameters": t["inputSchema"]} for t in batch
            ]
            chat = {
                "model": MODEL,
                "messages": [{"role": "user", "content": "Hi"}],
                "tools": [{"type": "function", "function": function} for function in functions],
                "tool_choice": "required",
            }
            prompt = post("/apply-template", **chat)["prompt"]
            answer = post("/v1/chat/completions", **chat, max_tokens=1, chat_template_kwargs={"unread": True})
            grammar = answer["__verbose"]["generation_settings"]["grammar"]
            assert all(tool["name"] in prompt and tool["name"] in grammar for tool in batch)
            # A grammar that does not compile is ignored in silence. One that does forces the start of a turn.
            return post("/completion", prompt="Hi", grammar=grammar, n_predict=1)["content"].startswith("<")

        hazard = {"type": "object", "properties": {"a": {"type": "array", "minItems": 5_000, "items": STR}}}
        assert not is_accepted([{"name": "hazard", "description": "", "inputSchema": hazard}])
        batches = [tools[start : start + 40] for start in range(0, len(tools), 40)]
        refused = [
            tool["name"] for batch in batches if not is_accepted(batch) for tool in batch if not is_accepted([tool])
        ]
        assert refused == []
