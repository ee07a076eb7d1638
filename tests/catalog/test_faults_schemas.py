"""Schemas and names that would make a client reject the whole list, when tools are listed directly."""

import json
import re

import pytest
from jsonschema import Draft202012Validator
from support.helpers import Home, ask, text

pytestmark = pytest.mark.anyio

STR, INT = {"type": "string"}, {"type": "integer"}


def takes(schema, name="x", **root):
    return {"type": "object", "properties": {name: schema}, "required": [name], **root}


TREE = {"type": "object", "properties": {"n": INT, "kids": {"type": "array", "items": {"$ref": "#/$defs/tree"}}}}
CHAIN = {"type": "object", "properties": {"n": INT, "next": {"$ref": "#/properties/x"}}}
DOUBLING = {
    f"d{n}": {"type": "object", "properties": {key: {"$ref": f"#/$defs/d{n + 1}"} for key in "ab"}} for n in range(40)
}

# Each tool's schema, arguments that it takes, and arguments that the original objects to.
CASES = {
    "boolean_property": ({"properties": {"x": True, "y": False}, "type": "object"}, {"x": [1]}, {"y": 1}),
    "union_root": ({"anyOf": [takes(STR), takes(INT, "y")]}, {"y": 1}, {}),
    "all_of_root": ({"allOf": [takes(STR), takes(INT, "y")]}, {"x": "a", "y": 1}, {"x": "a"}),
    "reference_root": ({"$ref": "#/$defs/a", "$defs": {"a": takes(INT)}}, {"x": 1}, {"x": "one"}),
    "empty_root": ({"$schema": "http://json-schema.org/draft-07/schema#"}, {"x": 1}, None),
    "null_root": (None, {}, None),
    "misspelled_type": (takes({"type": "int"}), {"x": 1}, {}),
    "misplaced_required": ({"type": "object", "properties": {"x": INT, "required": ["x"]}}, {"x": 1}, {"x": "one"}),
    "required_flag": (takes(INT | {"required": True}), {"x": 1}, {}),
    "cycle_in_defs": (
        takes({"$ref": "#/$defs/tree"}, **{"$defs": {"tree": TREE}}),
        {"x": {"kids": [{"kids": [{"n": 1}]}]}},
        {"x": {"kids": [{"kids": [{"n": "one"}]}]}},
    ),
    "cycle_in_properties": (takes(CHAIN), {"x": {"next": {"next": {"n": 1}}}}, {"x": {"next": {"next": {"n": "one"}}}}),
    "doubling_references": (takes({"$ref": "#/$defs/d0"}, **{"$defs": DOUBLING}), {"x": {"a": {}}}, {"x": {"a": 1}}),
    "dangling_reference": (takes({"$ref": "#/$defs/nowhere"}), {"x": 1}, {}),
    "array_without_items": (takes({"type": "array"}), {"x": [1, "a", {}]}, {"x": 1}),
    "nested_arrays": (takes({"anyOf": [{"type": "array", "items": {"type": ["array", "null"]}}, STR]}), {"x": []}, {}),
    "lookahead": (takes(STR | {"pattern": "(?=.*[0-9])[a-z]"}), {"x": "a1"}, {"x": "aa"}),
    "long_strings": (
        takes({"type": "array", "items": STR | {"maxLength": 10_000}, "maxItems": 10_000}),
        {"x": ["a"]},
        {"x": ["a" * 10_001]},
    ),
    "property_called_pattern": (takes(STR, "pattern"), {"pattern": "*"}, {}),
}
ODD_NAMES = ["docs:search", "docs.search", "docs_search", "docs search", "поиск", "поиск2", "a" * 99, "a" * 100]
ODD_NAMES += ["my_names__docs_search", "s__null_root", "call_tool"]  # what other tools may be listed as


@pytest.fixture(scope="module")
def anyio_backend():
    return "asyncio"


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return Home(tmp_path_factory.mktemp("schemas"))


@pytest.fixture(scope="module")
async def client(home):
    tools = [{"name": name, "inputSchema": schema} for name, (schema, _, _) in CASES.items()]
    tools.append({"name": "odd_fields", "description": 7, "annotations": {"readOnlyHint": "yes"}, "outputSchema": []})
    named = [{"name": name, "description": name, "inputSchema": {"type": "object"}} for name in ODD_NAMES]
    home.configure(
        {"s": home.replay("s", tools), "my.names": home.replay("names", named)}, mode="direct", results={"maxTokens": 0}
    )
    async with home.client(mode="legacy") as client:
        await ask(client, "s.null_root")
        await ask(client, "my.names.docs_search")
        yield client


@pytest.fixture(scope="module")
async def listing(client):
    return {entry.name: entry for entry in (await client.list_tools()).tools}


def subschemas(schema):
    yield schema
    if isinstance(schema, dict):
        children = [*schema.get("properties", {}).values(), *schema.get("$defs", {}).values()]
        children += [child for key in ("anyOf", "oneOf", "allOf", "prefixItems") for child in schema.get(key, [])]
        children += [schema[key] for key in ("items", "additionalProperties") if isinstance(schema.get(key), dict)]
        for child in children:
            yield from subschemas(child)


def assert_safe(schema):
    Draft202012Validator.check_schema(schema)
    assert schema["type"] == "object" and not schema.keys() & {"anyOf", "oneOf", "allOf"}
    assert len(json.dumps(schema)) < 100_000
    for node in subschemas(schema):
        assert isinstance(node, dict) and not node.keys() & {"$ref", "pattern", "patternProperties"}
        assert "items" in node or "array" not in node.get("type", ())
        assert node.get("maxLength", 0) < 2_000 and node.get("maxItems", 0) < 2_000


@pytest.mark.parametrize("name", CASES)
async def test_the_listed_schema_is_safe_and_calls_are_checked_against_the_original(client, listing, name):
    _, good, bad = CASES[name]
    schema = listing[f"s__{name}"].input_schema
    assert_safe(schema)
    Draft202012Validator(schema).validate(good)
    assert name == "empty_root" or good.keys() <= schema.get("properties", {}).keys()
    assert json.loads(await ask(client, f"s__{name}", **good)) == good
    if bad is not None:
        assert re.search("nothing was run|it breaks the schema", text(await client.call_tool(f"s__{name}", bad)))


async def test_odd_fields_beside_the_schema_do_not_hide_a_tool(client, listing):
    annotations = listing["s__odd_fields"].annotations
    assert not (annotations and annotations.read_only_hint)
    await ask(client, "s__odd_fields")


async def test_odd_names_become_safe_and_each_still_reaches_its_own_tool(client, home, listing):
    exposed = {entry.description: name for name, entry in listing.items() if entry.description in ODD_NAMES}
    for original in ODD_NAMES:
        assert re.fullmatch(r"[A-Za-z0-9_-]{1,64}", f"mcp__toolsift__{exposed[original]}")
        await ask(client, exposed[original])
        assert home.events("names", "call")[-1]["name"] == original


async def test_the_meta_tools_have_safe_schemas_with_one_plain_type_per_parameter(tmp_path):
    home = Home(tmp_path)
    home.configure({"s": home.replay("s", [])})
    async with home.client() as client:
        tools = {entry.name: entry for entry in (await client.list_tools()).tools}
    for entry in tools.values():
        assert_safe(entry.input_schema)
        assert all(isinstance(node["type"], str) for node in subschemas(entry.input_schema))
        assert entry.output_schema is None
    assert tools["call_tool"].input_schema["properties"]["arguments"]["additionalProperties"] is True
