"""Requests as models and agents really write them."""

import json

import pytest

from toolsift import limits
from toolsift.catalog.tool import Tool
from toolsift.errors import ConfigError
from toolsift.teach import files, prompt

OPEN, SHUT = TOOLS = [Tool("door", {"name": name}) for name in ("open", "shut")]
ANSWER = '{"keywords": "open door", "message": "let  me\\nin", "paraphrase": "unlock"}'


@pytest.mark.parametrize(
    ("answer", "requests"),
    [
        (f"<think>Is it {{x}}?</think>Sure:\n```json\n{ANSWER}\n```\nEnjoy {{", ["open door", "let me in", "unlock"]),
        ('{"keywords": ["open", "door"], "message": "open door", "paraphrase": 7}', ["open door"]),
        ('{"keywords": "cancel order", "message": "\\u001b[2J", "paraphrase": "\\ud800"}', []),
        (ANSWER[:40], []),
        ("", []),
    ],
)
def test_a_models_answer(answer, requests):
    assert prompt.requests_in(answer) == requests


def test_a_huge_tool_makes_a_bounded_prompt():
    schema = {"properties": {f"p{number}": {} for number in range(500)}}
    summary = prompt.summary(Tool("s", {"name": "t", "description": "word " * 9000, "inputSchema": schema}))
    assert len(summary["description"]) <= limits.TAUGHT_DESCRIPTION_CHARS
    assert len(summary["parameters"]) == limits.TAUGHT_PARAMETERS


@pytest.mark.parametrize(
    "text",
    [
        '\ufeff{\r\n// written by an agent\r\n"door.open": ["café", " let  me in", ""], "door.shut": [],}',
        '{"door.open": "café"}\n\n{"door.open": ["let me in", "café"]}\n',
        '[{"id": "door.open", "examples": ["café", "let me in"]}, {"id": "door.shut", "examples": null}]',
        '{"instructions": "", "tools": [{"id": "door.open", "examples": ["café", "let me in"]}, {"id": "door.shut"}]}',
    ],
)
def test_the_shapes_of_a_file(tmp_path, text):
    (file := tmp_path / "requests.json").write_bytes(text.encode())
    assert files.read_requests(file, TOOLS) == {OPEN: ["café", "let me in"]}


@pytest.mark.parametrize(
    ("value", "message"),
    [
        (files.exported(TOOLS, "toolsift teach --import FILE"), "has no example requests"),
        (["let me in"], "is not an object"),
        ({"window": ["x"]}, 'no tool "window". Use the ids'),
        ({"door.open": [1]}, "a list of strings"),
        ({"id": "door.open", "queries": ["x"]}, 'has no "examples"'),
        ({"door.open": ["x" * (limits.EXAMPLE_CHARS + 1)]}, "Shorten it"),
        ({"door.open": [f"x{n}" for n in range(limits.EXAMPLES_PER_TOOL + 1)]}, "has 11 requests. Keep 10"),
    ],
)
def test_a_mistake_in_a_file(tmp_path, value, message):
    (file := tmp_path / "requests.json").write_text(json.dumps(value))
    with pytest.raises(ConfigError, match=message):
        files.read_requests(file, TOOLS)
