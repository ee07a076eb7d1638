"""The person at the terminal, as the caller of a request."""

import sys
from collections.abc import Mapping

import click

from toolsift.catalog.tool import Json, as_object
from toolsift.cli import output
from toolsift.upstream.caller import Caller


class TerminalCaller(Caller):
    def __init__(self) -> None:
        # Through a pipe, whatever runs the command could answer for the user.
        super().__init__(
            name="cli", is_user=True, whole_results=True, capabilities={"elicitation": {}} if sys.stdin.isatty() else {}
        )

    def can_answer(self, request: Json) -> bool:
        """Only questions that take a yes or a no."""
        form = as_object(as_object(request.get("params")).get("requestedSchema"))
        return super().can_answer(request) and not form.get("properties")

    async def ask(self, requests: Mapping[str, Json]) -> dict[str, Json]:
        answers: dict[str, Json] = {}
        for key, request in requests.items():
            with output.uninterrupted():
                output.message(str(request["params"].get("message", "")))
                try:
                    allowed = click.confirm("Allow?", err=True)
                except click.Abort:
                    allowed = False
            answers[key] = {"action": "accept", "content": {}} if allowed else {"action": "decline"}
        return answers
