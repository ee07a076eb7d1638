"""What a Python workflow declares."""

import pytest

from toolsift.errors import ScriptError
from toolsift.sandbox.python import declared

WORKFLOW = '''
READ_ONLY = True
raise SystemExit("loading must not run this")

async def report(
    owner: Annotated[str, "Whose repository"],
    labels: list[str],
    state: Literal["open", "closed"] = "open",
    *,
    limit: int | float | None = None,
    extra: typing.Optional[dict[str, Any]] = None,
    draft: bool = False,
):
    """Sum up issues.

    Args:
        labels (list): Only these,
            if any: all of them.
        draft: Keep it private.

    Returns:
        A table.
    """
'''


def test_the_schema_comes_from_the_signature():
    function = declared(WORKFLOW, "weekly")
    assert (function.name, function.read_only) == ("report", True)
    assert function.description == "Sum up issues.\n\nReturns:\n    A table."
    assert function.input_schema["required"] == ["owner", "labels"]
    assert function.input_schema["properties"] == {
        "owner": {"type": "string", "description": "Whose repository"},
        "labels": {"type": "array", "items": {"type": "string"}, "description": "Only these, if any: all of them."},
        "state": {"type": "string", "enum": ["open", "closed"], "default": "open"},
        "limit": {"anyOf": [{"type": "integer"}, {"type": "number"}, {"type": "null"}]},
        "extra": {"anyOf": [{"type": "object"}, {"type": "null"}]},
        "draft": {"type": "boolean", "description": "Keep it private.", "default": False},
    }


@pytest.mark.parametrize(("names", "chosen"), [("main to_do a", "to_do"), ("a main", "main"), ("_helper only", "only")])
def test_which_function_is_the_workflow(names, chosen):
    function = declared("".join(f"def {name}(): 'Does it.'\n" for name in names.split()), "to-do")
    assert (function.name, function.read_only) == (chosen, False)


@pytest.mark.parametrize(
    ("code", "fix"),
    [
        ("def a(): 'A.'\ndef b(): 'B.'", "called job or main"),
        ("def job(): pass", "docstring"),
        ("def job(a): 'A.'", "Give a a type"),
        ("def job(a: Path): 'A.'", "Replace the type Path"),
        ("def job(a: int = LIMIT): 'A.'", "plain value"),
        ("def job(**a: int): 'A.'", "named parameters"),
        ("READ_ONLY = 'yes'\ndef job(): 'A.'", "True or False"),
        ("\ndef job(:", "Line 2: SyntaxError"),
    ],
)
def test_a_mistake_names_its_fix(code, fix):
    with pytest.raises(ScriptError, match=fix):
        declared(code, "job")


def test_halves_of_characters_and_long_unions_are_read():
    union = " | ".join(["int"] * 1_200)
    function = declared(f'def party(n: {union} = 1, end: str = "\\ud83c"):\n    "Party \\ud83c\\udf89."', "party")
    assert function.description == "Party 🎉."
    assert function.input_schema["properties"]["end"]["default"] == "\ufffd"
    assert len(function.input_schema["properties"]["n"]["anyOf"]) == 1_200
