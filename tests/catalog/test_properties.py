"""What must hold for any schema, any name, any arguments and any bytes on a pipe."""

import copy
import json
import re
from itertools import pairwise

from hypothesis import given
from hypothesis import strategies as st
from jsonschema import Draft202012Validator

from toolsift.catalog.arguments import repair
from toolsift.catalog.names import SEPARATORS, NameTable
from toolsift.catalog.safe_schema import safe_schema
from toolsift.catalog.schema import alternatives, description_of, flatten, parameters, walk
from toolsift.catalog.signature import OMITTED, signature
from toolsift.catalog.tool import Tool
from toolsift.catalog.validation import Checker
from toolsift.upstream.transports.framing import Framer, Noise, Refused

# Small alphabets, so that references resolve, names collide and values nearly fit.
KEYS = st.sampled_from("abc")
WORDS = st.sampled_from(["", "7", "007", "1.50", "1e2", "true", "False", "null", "[1]", '["7"]', '{"a":"1"}', "é\n"])
SCALARS = st.none() | st.booleans() | st.integers(-2, 2) | st.just(0.5) | WORDS
VALUES = st.recursive(SCALARS, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner), max_leaves=5)
REFERENCES = st.sampled_from(["#", "#/$defs/a", "#/$defs/b", "#/properties/a", "#/anyOf/0", "#/nowhere", "other.json"])
TYPES = st.sampled_from(["string", "integer", "number", "boolean", "null", "array", "object"])


def with_keywords(inner):
    """Schemas as nobody should write them: cyclic, contradictory, and with junk for any keyword."""
    shapes = {"$ref": REFERENCES, "type": TYPES | st.lists(TYPES, max_size=2), "required": st.lists(KEYS, max_size=2)}
    shapes |= dict.fromkeys(("properties", "$defs"), st.dictionaries(KEYS, inner))
    shapes |= dict.fromkeys(("anyOf", "oneOf", "allOf", "prefixItems"), st.lists(inner, max_size=3))
    shapes |= dict.fromkeys(("items", "additionalProperties"), inner)
    shapes |= dict.fromkeys(("enum", "const", "description"), VALUES)
    sound = st.one_of([st.tuples(st.just(keyword), values) for keyword, values in shapes.items()])
    return st.lists(sound | st.tuples(st.sampled_from(list(shapes)), VALUES), max_size=3).map(dict)


WILD_PARTS = st.recursive(st.booleans() | REFERENCES.map(lambda to: {"$ref": to}), with_keywords, max_leaves=4)
WILD_SCHEMAS = st.builds(
    lambda properties, definitions, rest: {"properties": properties, "$defs": definitions} | rest,
    st.dictionaries(KEYS, WILD_PARTS),
    st.dictionaries(KEYS, WILD_PARTS),
    with_keywords(WILD_PARTS),
)


def objects_of(inner):
    def schema(properties, required):
        return {"type": "object", "properties": properties, "required": sorted(required & properties.keys())}

    return st.builds(schema, st.dictionaries(KEYS, inner, min_size=1), st.sets(KEYS))


SOUND_SCHEMAS = objects_of(
    st.recursive(
        TYPES.map(lambda kind: {"type": kind}) | st.just({"enum": ["7", 1, True]}),
        lambda inner: (
            objects_of(inner)
            | inner.map(lambda items: {"type": "array", "items": items})
            | st.lists(inner, min_size=2, max_size=2).map(lambda options: {"anyOf": options})
        ),
        max_leaves=4,
    )
)
OF_TYPE = {
    "string": WORDS,
    "integer": st.integers(),
    "number": st.floats(allow_nan=False, allow_infinity=False),
    "boolean": st.booleans(),
    "null": st.none(),
}


def fitting(schema, spoil=lambda values: values):
    """Values that are valid for a sound schema, until `spoil` gets at their parts."""
    if "anyOf" in schema:
        return st.one_of([fitting(option, spoil) for option in schema["anyOf"]])
    if "enum" in schema:
        return st.sampled_from(schema["enum"])
    if schema["type"] == "array":
        return st.lists(spoil(fitting(schema.get("items", {"type": "string"}), spoil)), max_size=2)
    if schema["type"] == "object":
        members = {name: spoil(fitting(part, spoil)) for name, part in schema.get("properties", {}).items()}
        required = {name: members.pop(name) for name in schema.get("required", [])}
        return st.fixed_dictionaries(required, optional=members)
    return OF_TYPE[schema["type"]]


def calls(spoil=lambda values: values):
    return SOUND_SCHEMAS.flatmap(lambda schema: st.tuples(st.just(schema), fitting(schema, spoil)))


def repaired(schema, arguments):
    return repair(arguments, Checker(schema), lambda name: False)


@given(WILD_SCHEMAS)
def test_any_schema_is_walked_once_and_left_as_it_was(schema):
    before = copy.deepcopy(schema)
    visited = [node for _, node in walk(schema) if node]
    assert len({id(node) for node in visited}) == len(visited)
    for node in visited:
        assert not flatten(node, schema).keys() & {"$ref", "allOf"}
        assert not any(shape.keys() & {"$ref", "allOf", "anyOf", "oneOf"} for shape in alternatives(node, schema))
        assert isinstance(description_of(node, schema), str)
    found = parameters(schema, schema)
    assert len({parameter.name for parameter in found}) == len(found)
    assert all(first.required >= second.required for first, second in pairwise(found))
    assert schema == before


@given(WILD_SCHEMAS, st.integers(40, 200))
def test_any_signature_is_one_line_within_its_limit(schema, limit):
    line = signature(schema, limit)
    assert len(line) <= limit and line.isprintable() and line.startswith("(") and line.endswith(")")


@given(SOUND_SCHEMAS, st.integers(40, 80))
def test_a_signature_says_when_it_leaves_something_out(schema, limit):
    whole, short = signature(schema, 10_000), signature(schema, limit)
    assert all(f"{name}{'' if name in schema['required'] else '?'}: " in whole for name in schema["properties"])
    assert short == whole or OMITTED in short


@given(SOUND_SCHEMAS)
def test_a_reference_reads_like_the_schema_that_it_points_at(schema):
    references = {name: {"$ref": f"#/$defs/{name}"} for name in schema["properties"]}
    indirect = schema | {"properties": references, "$defs": schema["properties"]}
    assert signature(indirect, 10_000) == signature(schema, 10_000)


NAMES = st.lists(st.sampled_from(["a", "b", *SEPARATORS]), min_size=1, max_size=3).map("".join)
TOOLS = st.lists(st.tuples(NAMES, NAMES), min_size=1, max_size=8, unique=True).map(
    lambda pairs: [Tool(server, {"name": name}) for server, name in pairs]
)


def spellings(tool, table):
    listed = [name for name, other in table.listed.items() if other is tool]
    return [tool.name, *listed, *(tool.server + separator + tool.name for separator in SEPARATORS)]


@given(TOOLS, NAMES)
def test_a_name_finds_the_tools_with_that_id_or_else_all_that_it_spells(tools, stray):
    table = NameTable(tools)
    for name in [stray, *(name for tool in tools for name in spellings(tool, table))]:
        with_id = [tool for tool in tools if tool.id == name]
        assert table.matches(name) == (with_id or [tool for tool in tools if name in spellings(tool, table)])


@given(TOOLS, st.data())
def test_the_name_offered_for_a_tool_leads_back_to_it_in_any_order(tools, data):
    table, shuffled = NameTable(tools), NameTable(data.draw(st.permutations(tools)))
    for tool in tools:
        name = table.unambiguous(tool)
        assert table.matches(name) == [tool] and shuffled.unambiguous(tool) == name


@given(TOOLS, st.integers(0, 70))
def test_every_tool_is_listed_under_a_safe_name_of_its_own_in_any_order(tools, length):
    tools = [Tool(tool.server, {"name": "n" * length + tool.name}) for tool in tools]
    listed = NameTable(tools).listed
    assert list(listed.values()) == tools and listed == NameTable(reversed(tools)).listed
    assert all(re.fullmatch(r"[A-Za-z0-9_-]{1,64}", f"mcp__toolsift__{name}") for name in listed)


@given(WILD_SCHEMAS)
def test_any_schema_can_be_made_safe(schema):
    safe = safe_schema(schema)
    Draft202012Validator.check_schema(safe)
    assert safe["type"] == "object" and not safe.keys() & {"anyOf", "oneOf", "allOf"}
    assert not any("$ref" in node for _, node in walk(safe))


@given(calls())
def test_a_safe_schema_allows_what_the_original_does(call):
    schema, arguments = call
    for original in (
        schema,
        {"anyOf": [{"required": ["other"]}, schema]},
        {"$ref": "#/$defs/a", "$defs": {"a": schema}},
    ):
        Draft202012Validator(safe_schema(original)).validate(arguments)


@given(calls())
def test_valid_arguments_are_untouched(call):
    schema, arguments = call
    before = json.dumps(arguments)
    result = repaired(schema, arguments)
    assert json.dumps(result.arguments) == before and not result.dropped and not result.problems


def losses(sent, received, path=""):
    """The paths of the blanks that are gone. Fails on any other difference but quoting."""
    if isinstance(sent, str) and sent != received:
        sent = json.loads(sent.lower() if isinstance(received, bool) else sent)
    if isinstance(sent, dict):
        assert received.keys() <= sent.keys()
        for key, value in sent.items():
            where = f"{path}.{key}".lstrip(".")
            assert key in received or value in (None, "", [], {})
            yield from losses(value, received[key], where) if key in received else [where]
    elif isinstance(sent, list):
        for index, pair in enumerate(zip(sent, received, strict=True)):
            yield from losses(*pair, f"{path}[{index}]")
    else:
        assert repr(received) == repr(sent) or (isinstance(sent, int) and received == json.dumps(sent))


@given(calls(spoil=lambda values: values | values.map(json.dumps) | VALUES))
def test_repair_loses_nothing_and_is_idempotent(call):
    schema, arguments = call
    before = json.dumps(arguments)
    once = repaired(schema, arguments)
    assert json.dumps(arguments) == before
    assert list(losses(arguments, once.arguments)) == once.dropped
    assert Draft202012Validator(schema).is_valid(once.arguments) == (not once.problems)
    twice = repaired(schema, once.arguments)
    assert json.dumps(twice.arguments) == json.dumps(once.arguments) and not twice.dropped


@given(WILD_SCHEMAS, st.dictionaries(KEYS, VALUES))
def test_repair_loses_nothing_under_any_schema(schema, arguments):
    result = repaired(schema, arguments)
    assert list(losses(arguments, result.arguments)) == result.dropped


LIMIT = 600
REPLIES = st.fixed_dictionaries(
    {"jsonrpc": st.just("2.0"), "id": st.integers(0, 999), "result": VALUES | st.text(max_size=20)}
)
NOISE = st.binary(max_size=20) | st.sampled_from(
    [b"[INFO] ", b"{", b'{"id"', b'{"a": 1}', b'"', b"\r", b"\xef\xbb\xbf"]
)
CUTS = st.lists(st.integers(0, 3 * LIMIT), max_size=8)


def encoded(message):
    return json.dumps(message, ensure_ascii=False).encode()


def frames(stream, cuts=()):
    framer, edges = Framer(LIMIT), [0, *sorted(cut % (len(stream) + 1) for cut in cuts), len(stream)]
    return [*(frame for start, end in pairwise(edges) for frame in framer.feed(stream[start:end])), *framer.flush()]


@given(st.lists(REPLIES.map(encoded) | NOISE | st.sampled_from([b"\n", b"x" * LIMIT])).map(b"".join), CUTS)
def test_any_chunking_gives_the_same_frames(stream, cuts):
    assert frames(stream, cuts) == frames(stream) == frames(stream, range(len(stream)))


@given(st.lists(st.tuples(NOISE, REPLIES, NOISE), max_size=4), CUTS)
def test_noise_around_replies_loses_none(lines, cuts):
    stream = b"\n".join(before + encoded(reply) + after for before, reply, after in lines)
    assert [frame for frame in frames(stream, cuts) if not isinstance(frame, Noise)] == [line[1] for line in lines]


@given(REPLIES, st.permutations(["jsonrpc", "id", "result"]), st.integers(-1, 2 * LIMIT), CUTS)
def test_a_long_line_is_refused_by_its_id_and_the_next_is_read(reply, order, excess, cuts):
    long = {key: (reply | {"result": ""})[key] for key in order}
    long["result"] = "x" * (LIMIT + excess - len(encoded(long)))
    first, second = frames(encoded(long) + b"\n" + encoded(reply) + b"\n", cuts)
    assert (isinstance(first, Refused) and first.id == reply["id"]) if excess > 0 else first == long
    assert second == reply
