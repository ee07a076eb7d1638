"""A request from the person at the terminal."""

import math
import sys
from collections.abc import Mapping

import click

from toolsift.catalog.tool import Json, as_object
from toolsift.cli import output
from toolsift.gateway.client import Client, Request
from toolsift.gateway.workspace import Workspace
from toolsift.wording import FOR_TERMINAL


class TerminalRequest(Request):
    def __init__(self, workspace: Workspace) -> None:
        # A command waits out slow servers, since they are stopped when it ends.
        client = Client(workspace, wording=FOR_TERMINAL, is_user=True, listing_seconds=math.inf)
        # Through a pipe, whatever runs the command could answer for the user.
        super().__init__(
            client, name="cli", max_tokens=0, capabilities={"elicitation": {}} if sys.stdin.isatty() else {}
        )

    def can_answer(self, question: Json) -> bool:
        """Only questions that take a yes or a no."""
        form = as_object(as_object(question.get("params")).get("requestedSchema"))
        return super().can_answer(question) and not form.get("properties")

    async def ask(self, questions: Mapping[str, Json]) -> dict[str, Json]:
        answers: dict[str, Json] = {}
        for key, question in questions.items():
            with output.uninterrupted():
                output.message(str(question["params"].get("message", "")))
                try:
                    allowed = click.confirm("Allow?", err=True)
                except click.Abort:
                    allowed = False
            answers[key] = {"action": "accept", "content": {}} if allowed else {"action": "decline"}
        return answers
