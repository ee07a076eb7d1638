"""Signatures, validation and repair, on the schemas that servers really write."""

import pytest

from toolsift import limits
from toolsift.catalog.arguments import Repaired, repair
from toolsift.catalog.signature import signature
from toolsift.catalog.validation import Checker

STR, INT = {"type": "string"}, {"type": "integer"}


def takes(schema, **root):
    return {"type": "object", "properties": {"x": schema}, "required": ["x"], **root}


def repaired(schema, arguments):
    return repair(arguments, Checker(schema), "this".__eq__)


NODE = {"type": "object", "properties": {"kids": {"type": "array", "items": {"$ref": "#/$defs/node"}}}}
BOMB = {f"d{n}": {"anyOf": [{"$ref": f"#/$defs/d{n + 1}"}] * 2} for n in range(40)} | {"d40": INT}


@pytest.mark.parametrize(
    ("schema", "expected"),
    [
        ({}, "()"),
        ({"additionalProperties": True}, "(…)"),
        ({"properties": {"a": {"anyOf": [STR, {"type": "null"}]}, "b": INT}, "required": ["b"]}, "(b: int, a?: str)"),
        (takes({"type": ["null", "string"]}), "(x: str|null)"),
        (takes({"enum": ["a", 1, None]}), '(x: "a"|1|null)'),
        (takes({"type": "array", "items": {"oneOf": [STR, INT]}}), "(x: (str|int)[])"),
        (takes({"type": "array"}), "(x: any[])"),
        (takes({"type": "array", "prefixItems": [STR, INT]}), "(x: [str, int])"),
        (takes({"type": "object", "additionalProperties": INT}), "(x: {[key]: int})"),
        (takes(True), "(x: any)"),
        (takes({"allOf": [takes(STR), {"properties": {"y": INT}}]}), "(x: {x: str, y?: int})"),
        (takes({"$ref": "#/$defs/a~1b"}, **{"$defs": {"a/b": STR}}), "(x: str)"),
        (takes({"$ref": "#/$defs/node"}, **{"$defs": {"node": NODE}}), "(x: {kids?: {…}[]})"),
        (takes({"$ref": "#"}), "(x: {…})"),
        (takes({"$ref": "#/properties/x"}), "(x: any)"),
        (takes({"$ref": "https://example.com/schema"}), "(x: …)"),
        (takes({"$ref": "#/$defs/d0"}, **{"$defs": BOMB}), "(x: int)"),
        ({"anyOf": [takes(STR), takes(INT) | {"required": ["x", "y"]}]}, "(x: str|int, y?: any, …)"),
        ({"properties": {"odd\nname": STR}}, '("odd\\nname"?: str)'),
    ],
)
def test_signatures(schema, expected):
    assert signature(schema, 200) == expected


def test_a_long_signature_keeps_the_required_parameters_and_says_what_it_left_out():
    schema = {"properties": {f"option{n}": STR for n in range(30)} | {"id": INT}, "required": ["id"]}
    assert signature(schema, 50) == "(id: int, option0?, option1?, option2?, …27 more)"
    assert signature(takes({"enum": list(range(500))}), 60).endswith("|…)")


@pytest.mark.parametrize(
    ("schema", "sent", "received"),
    [
        (INT, "7", 7),
        (INT, str(2**70), 2**70),
        ({"type": "number"}, "1.50", 1.5),
        ({"type": "boolean"}, "True", True),
        (STR, 7, "7"),
        ({"enum": ["true", "false"]}, True, "true"),
        (
            {"type": "array"},
            """['it\\'s', "True", 'a "b"', True, None, 1.5]""",
            ["it's", "True", 'a "b"', True, None, 1.5],
        ),
        (takes(INT) | {"additionalProperties": False}, {"X": "1"}, {"x": 1}),
        ({"enum": [1, 2]}, "2", 2),
        ({"anyOf": [INT, {"type": "null"}]}, "7", 7),
        ({"type": "array", "items": INT}, '["1", 2]', [1, 2]),
        (takes(INT), '{"x": "1"}', {"x": 1}),
        ({"oneOf": [takes({"type": "boolean"}), takes(INT)]}, {"x": "1"}, {"x": 1}),
    ],
)
def test_repairs(schema, sent, received):
    result = repaired(takes(schema), {"x": sent})
    assert repr(result.arguments) == repr({"x": received}) and not result.problems


@pytest.mark.parametrize(
    ("schema", "sent"),
    [
        (INT, "007"),
        (INT, "1.5"),
        (INT, True),
        (INT, ""),
        ({"type": "number"}, "0.12345678901234567890123"),
        ({"type": "number"}, "NaN"),
        ({"type": "boolean"}, "yes"),
        (STR, 1.10),
        ({"type": "object"}, '{"a": 1, "a": 2}'),
        ({"type": "array"}, "a,b"),
        ({"type": "array"}, "['a', 'b]"),
        ({"type": "object"}, "{'a': 1, 'a': 2}"),
        ({"type": "string", "pattern": r"^\p{L}+$"}, "1"),
    ],
)
def test_what_would_be_a_guess_is_not_repaired(schema, sent):
    assert repaired(takes(schema), {"x": sent}).problems


@pytest.mark.parametrize(
    ("schema", "sent"),
    [
        (takes({"type": ["string", "integer"]}), "7"),
        (takes({}), '{"a": 1}'),
        (takes(STR | {"nullable": True}), None),
        (takes(STR | {"enum": ["a"], "nullable": True}), None),
        (takes({"allOf": [takes(STR)], "nullable": True}), None),
        (takes({"$ref": "#/$defs/a", "nullable": True}, **{"$defs": {"a": STR}}), None),
        (takes({"type": ["string", "null"], "enum": ["a"]}), None),
        (takes(takes(INT | {"default": 1})), {}),
        (takes({"allOf": [takes(INT | {"default": 1})]}), {}),
        (takes({"properties": {"id": INT}}), {"_id": "data, and no near miss"}),
        (takes(STR | {"format": "email"}), "not one"),
        (takes({"type": "int"}), 1),
        (takes({"type": "number", "minimum": 0, "exclusiveMinimum": True}), 0.5),
        (takes({"type": "number", "multipleOf": 0.01}), 0.07),
        (takes({"oneOf": [INT, {"type": "number"}]}), 1),
        (takes(STR | {"pattern": "(unclosed"}), "a"),
        (takes(STR | {"pattern": "^(a|aa)+$"}), "a" * 80 + "b"),
        (takes({"$ref": "#/nowhere"}), 1),
        (takes({"$ref": "http://127.0.0.1:1/never-fetched"}), 1),
        (takes({"$ref": "#/properties/x"}), 1),
        (takes({"$ref": "#/$defs/d0"}, **{"$defs": BOMB}), "too costly to check"),
    ],
)
def test_valid_and_doubtful_values_go_through_untouched(schema, sent):
    result = repaired(schema, {"x": sent})
    assert result.arguments == {"x": sent} and not result.problems


def test_a_tool_that_really_takes_name_and_arguments_keeps_them():
    sent = {"name": "this", "arguments": {"a": 1}}
    assert repaired({"properties": {"name": STR, "arguments": {"type": "object"}}}, sent).arguments == sent
    assert repaired({}, sent | {"name": "another"}).arguments == sent | {"name": "another"}


def test_an_invalid_schema_still_checks_what_it_can():
    schema = {"properties": {"a": {"type": "int"}, "b": INT}, "required": ["a"]}
    assert repaired(schema, {"b": "1"}).problems == ['missing "a"']
    assert repaired(schema, {"a": 1, "b": "1"}).arguments == {"a": 1, "b": 1}


@pytest.mark.parametrize(
    ("declared", "more", "sent", "received"),
    [
        (
            ["repo_path", "page-size", "from"],
            {},
            ["repoPath", "page_size", "from_"],
            ["repo_path", "page-size", "from"],
        ),
        (["repo_path"], {}, ["repo_path", "repoPath"], ["repo_path", "repoPath"]),
        (["repo_path"], {}, ["RepoPath", "repoPath"], ["RepoPath", "repoPath"]),
        (["page_size", "pageSize"], {}, ["pagesize"], ["pagesize"]),
        (["min_count"], {}, ["max_count"], ["max_count"]),
        (["id", "from"], {"additionalProperties": True}, ["_id", "from_"], ["_id", "from"]),
    ],
)
def test_a_name_is_mapped_only_where_there_is_no_doubt(declared, more, sent, received):
    result = repaired({"properties": dict.fromkeys(declared, STR), **more}, {name: name for name in sent})
    assert result.arguments == dict(zip(received, sent, strict=True))
    assert result.unknown == ([] if more else [name for name in received if name not in declared])


def test_many_rows_are_repaired_to_the_last_or_not_at_all():
    schema = takes({"type": "array", "items": takes(INT)})
    result = repaired(schema, {"x": [{"x": str(n)} for n in range(3_000)]})
    assert result.arguments == {"x": [{"x": n} for n in range(3_000)]} and not result.problems

    too_many = {"x": [{"x": "1"}] * limits.CHECKED_VALUES}
    assert repaired(schema, too_many) == Repaired(too_many, checked=False)


@pytest.mark.parametrize(
    ("schema", "sent", "is_quick"),
    [
        (takes({"type": "array", "items": INT}), ["1"] * 20, True),
        (takes({"type": "array", "items": INT}), [1] * 1_000, False),
        (takes({"type": "array"}), str([1] * 100_000), False),
        (takes({"$ref": "#/$defs/d0"}, **{"$defs": BOMB}), "costly", False),
    ],
    ids=["small", "many values", "a long string", "a costly schema"],
)
def test_only_cheap_checks_are_made_quickly(schema, sent, is_quick):
    assert repair({"x": sent}, Checker(schema), "this".__eq__, quickly=True).checked is is_quick
