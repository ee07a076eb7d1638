"""The person or agent at a shell, as a client and as the maker of a request."""

import math
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Protocol

from toolsift.catalog.tool import Json, as_object
from toolsift.gateway.client import Client, Request
from toolsift.gateway.workspace import Workspace
from toolsift.masking import masked
from toolsift.wording import for_terminal


class Screen(Protocol):
    """The command's stderr."""

    def progress(self) -> AbstractContextManager[Callable[[str], None]]: ...

    def message(self, text: str) -> None: ...


class Terminal(Screen, Protocol):
    """A screen with someone at it who can be asked."""

    async def confirm(self, question: str) -> bool: ...


def shell_client(workspace: Workspace) -> Client:
    """A command waits out slow servers, since it cannot be asked to try again."""
    return Client(workspace, wording=for_terminal(workspace.config.command()), is_user=True, listing_seconds=math.inf)


@dataclass(eq=False)
class TerminalRequest(Request):
    """A command's request, whose questions are put to its terminal."""

    terminal: Terminal = field(kw_only=True)

    def can_answer(self, question: Json) -> bool:
        """Only questions that take a yes or a no."""
        form = as_object(as_object(question.get("params")).get("requestedSchema"))
        return super().can_answer(question) and not form.get("properties")

    async def ask(self, questions: Mapping[str, Json]) -> dict[str, Json]:
        answers: dict[str, Json] = {}
        for key, question in questions.items():
            allowed = await self.terminal.confirm(masked(str(question["params"].get("message", ""))))
            answers[key] = {"action": "accept", "content": {}} if allowed else {"action": "decline"}
        return answers
