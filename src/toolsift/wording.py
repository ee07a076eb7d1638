"""What to do next, as data, and how each face says it."""

from collections.abc import Mapping
from typing import Literal, NamedTuple, get_args

Action = Literal["search", "browse", "read", "call_tool", "arguments_json", "confirm", "login", "run"]
Name = Literal["search_tools", "describe_tools", "read_result", "read_from", "execute_code", "argument", "offset"]
"""A tool or an argument that a hint may mention, which each face spells in its own way."""
Wording = Mapping[Action | Name, str]


class NextStep(NamedTuple):
    """What would fix an error. It becomes a sentence only when it is known who reads it."""

    action: Action
    subject: str = ""
    """What the wording fills in: a command line, or a server's name in quotes."""

    def worded(self, wording: Wording) -> str:
        return wording[self.action].format(self.subject)

    @property
    def packed(self) -> str:
        """For the store."""
        return f"{self.action} {self.subject}"

    @classmethod
    def unpacked(cls, text: str) -> "NextStep | None":
        action, _, subject = text.partition(" ")
        return next((cls(known, subject) for known in get_args(Action) if known == action), None)


FOR_MODEL: Wording = {
    "search_tools": "search_tools",
    "describe_tools": "describe_tools",
    "read_result": 'read_result(id="{}")',
    "read_from": 'read_result(id="{}", offset={})',
    "execute_code": "execute_code",
    "argument": "{}",
    "offset": "offset={}",
    "search": " Find the right id with search_tools.",
    "browse": " search_tools(server={}) lists its tools.",
    "read": " If it is a resource, read_result(id={}) reads it.",
    "call_tool": " Call it with call_tool.",
    # Some clients let a model send only {} for an object whose properties are not declared.
    "arguments_json": '\nIf "arguments" arrives empty, send the same JSON as a string in "arguments_json".',
    "confirm": " this client cannot ask for it. The user can make the call with `toolsift call`.",
    "login": " Ask the user to run `{}` in a terminal, then try again.",
    "run": " The user can run `{}`.",
}


def for_terminal(program: str) -> Wording:
    """`program` is how the user's commands have to begin, which may be with a `--config`."""
    literal = program.replace("{", "{{").replace("}", "}}")  # This is for the phrases that are filled in later.
    return {
        "search_tools": f"`{program} search`",
        "describe_tools": f"`{program} describe`",
        "read_result": f"`{literal} result {{}}`",
        "read_from": f"`{literal} result {{}} --offset {{}}`",
        "execute_code": f"a script for `{program} run`",
        "argument": "--{}",
        "offset": "--offset {}",
        "search": f" Find the right id with `{literal} search`.",
        "browse": f" `{literal} search --server {{}}` lists its tools.",
        "read": "",
        "call_tool": "",
        "arguments_json": "",
        "confirm": " there is no terminal to ask on.",
        "login": " Run `{}` in a terminal, then try again.",
        "run": " Run `{}`.",
    }


FOR_TERMINAL = for_terminal("toolsift")
FOR_DASHBOARD: Wording = {**FOR_TERMINAL, "search": " Search for it under Tools.", "run": " Run `{}` in a terminal."}


def in_script(wording: Wording) -> Wording:
    """A script has no meta-tools, and only a read-only workflow keeps it from writing."""
    return {**wording, "call_tool": " The workflow is read-only.", "arguments_json": ""}
