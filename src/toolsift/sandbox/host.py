"""What a script can reach, and what an engine owes in return.

An engine is a coroutine function `run(script, host)` that returns the script's value as plain JSON data, or raises
`ScriptError`. It bounds memory and the size of that value, and stops the script at once when it is cancelled. The
gateway does the rest: the deadline, the limits on calls and prints, and cancelling the calls in flight.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Protocol

from toolsift.catalog.tool import Json
from toolsift.errors import ScriptError


class LimitError(ScriptError):
    """A host raises it to end the script, which gets no chance to catch it."""


@dataclass(frozen=True)
class Script:
    code: str
    seconds: float
    """When the gateway will cancel it, not counting time spent asking the user. For an engine's own backstops."""
    function: str | None = None
    """For a workflow: the function to call after running `code`. Its result is the script's value."""
    arguments: Json | None = None


@dataclass(frozen=True)
class Function:
    """What a workflow file declares. Finding it out never runs the file."""

    name: str
    description: str
    input_schema: Json
    read_only: bool


class Host(Protocol):
    @property
    def servers(self) -> Mapping[str, Mapping[str, str]]:
        """Each server's global, and under it each function's name with its tool's id. All are valid identifiers."""

    def input_schema(self, name: str) -> Json:
        """Of the tool with that id, or {} if there is none."""

    def unknown_tool(self, server: str, function: str) -> str:
        """The message, with suggestions, for a function that a server's global does not have."""

    async def call(self, name: str, arguments: Json) -> object:
        """Plain JSON data. Raises `ToolsiftError`, whose message the script should get as an error it can catch."""

    async def load_result(self, result_id: str) -> object:
        """A stored result as plain JSON data. It raises as `call` does."""

    async def progress(self, message: str) -> None: ...

    def note(self, text: str) -> None:
        """A word from toolsift that goes with the script's value."""

    def print(self, text: str) -> None:
        """Takes text as it is, line ends included. Past the limit it raises `ScriptError`, which ends the script."""
