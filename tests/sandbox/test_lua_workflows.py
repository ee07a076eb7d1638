"""What a Lua workflow's annotations declare."""

import pytest

from toolsift.errors import ScriptError
from toolsift.sandbox.host import Function
from toolsift.sandbox.lua import declared

STRING = {"type": "string"}


def test_annotations_become_a_schema():
    code = """
error("never run")
local text = [[
--- Not this one.
function main() end
]]

--- Count issues.
--- By label.
---@readonly
---@param limit? integer At most this many
---@param repo string # As owner/name
---@param state "open" | "closed" | nil
---@return integer
local function count(repo, state, limit) end
"""
    properties = {
        "repo": {**STRING, "description": "As owner/name"},
        "state": {**STRING, "enum": ["open", "closed"]},
        "limit": {"type": "integer", "description": "At most this many"},
    }
    schema = {"type": "object", "properties": properties, "required": ["repo"], "additionalProperties": False}
    assert declared(code, "issues") == Function("count", "Count issues.\nBy label.", schema, read_only=True)


@pytest.mark.parametrize(
    ("annotation", "schema"),
    [
        ("any", {}),
        ("table", {"type": ["object", "array"]}),
        ("string[][]", {"type": "array", "items": {"type": "array", "items": STRING}}),
        ("table<string, boolean>", {"type": "object", "additionalProperties": {"type": "boolean"}}),
        ("table<integer,string>", {"type": "array", "items": STRING}),
        ("(string|number)[]", {"type": "array", "items": {"anyOf": [STRING, {"type": "number"}]}}),
    ],
)
def test_types(annotation, schema):
    function = declared(f"--- Does it.\r\n---@param x {annotation}\r\nmain = function(x) end", "any")
    assert function.input_schema["properties"] == {"x": schema}
    assert not function.read_only


def test_the_files_name_comes_before_main():
    code = "--- One.\nfunction main() end\n--- Two.\nfunction daily_report() end"
    assert declared(code, "daily-report").name == "daily_report"
    assert declared(code, "other").name == "main"


@pytest.mark.parametrize(
    ("code", "fix"),
    [
        ("return 1", "Write `function main"),
        ("--- A.\nfunction a() end\n--- B.\nfunction b() end", "a, b. Name one main"),
        ("function main() end", "Line 1: describe main"),
        ("--- A.\nfunction main(x) end", "Add: ---@param x"),
        ("--- A.\n---@param nmae string\nfunction main(name) end", 'Line 2: .* Did you mean "name"'),
        ("--- A.\n---@param x Issue\nfunction main(x) end", 'Line 2: "Issue" is not a type'),
        ("--- A.\n---@param x table<string\nfunction main(x) end", 'lacks a ","'),
    ],
)
def test_a_mistake_names_its_fix(code, fix):
    with pytest.raises(ScriptError, match=fix):
        declared(code, "file")
