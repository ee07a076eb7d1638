"""Commands that run a tool or a script by hand, and print its result."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import click

from toolsift import limits
from toolsift.cli import output
from toolsift.cli.common import config_option, json_option, load_config, with_workspace
from toolsift.masking import masked
from toolsift.text import compact_json, quoted

if TYPE_CHECKING:
    from toolsift.catalog.tool import Json
    from toolsift.gateway.workspace import Workspace


@click.command()
@click.argument("name", metavar="ID")
@click.argument("pairs", metavar="[KEY=VALUE]...", nargs=-1)
@json_option
@config_option
def call(name: str, pairs: tuple[str, ...], as_json: bool) -> None:
    """Call a tool.

    Each value is read as the type that the tool expects, so count=3 and tags='["a","b"]' work. A whole JSON object
    may be given instead of the pairs.
    """
    from toolsift.cli import progress
    from toolsift.cli.terminal import TerminalRequest
    from toolsift.gateway import calls

    arguments = _arguments(pairs)

    async def run(workspace: Workspace) -> Json:
        return await progress.showing(
            lambda: f"Calling {name}", calls.call(TerminalRequest(workspace), name, arguments)
        )

    _print_result(with_workspace(load_config(), run), as_json)


@click.command("run")
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@click.option("--timeout", type=float, default=limits.SCRIPT_SECONDS, show_default=True, metavar="SECONDS")
@json_option
@config_option
def run_script(file: Path, timeout: float, as_json: bool) -> None:
    """Run a .py or .lua script that calls tools, in the sandbox."""
    from toolsift.cli import progress
    from toolsift.cli.terminal import TerminalRequest
    from toolsift.config.workflows import LANGUAGES, read_code
    from toolsift.sandbox.host import Script
    from toolsift.scripting.run import execute

    if not (language := LANGUAGES.get(file.suffix.lower())):
        raise click.UsageError("The file's name must end in .py or .lua.")
    script = Script(read_code(file), timeout)

    async def run(workspace: Workspace) -> Json:
        return await progress.showing(
            lambda: f"Running {file.name}", execute(TerminalRequest(workspace), language, script)
        )

    _print_result(with_workspace(load_config(), run), as_json)


@click.command("result")
@click.argument("result_id", metavar="ID")
@json_option
@config_option
def export_result(result_id: str, as_json: bool) -> None:
    """Print a stored result, whole."""
    from toolsift.results.document import whole_text

    stored = with_workspace(
        replace(load_config(), servers={}), lambda workspace: workspace.gateway.results.load(result_id, None)
    )
    if masked(text := whole_text(stored)) != text:
        output.message("Warning: this result holds a secret of your config, which is written as ***.")
    if as_json:
        output.json_data(stored)
    else:
        output.export(text)


def _print_result(result: Json, as_json: bool) -> None:
    from toolsift.catalog.results import apart_from_notes

    if as_json:
        output.json_data(result)
    else:
        own, notes = apart_from_notes(result)  # the notes would spoil JSON in a pipe
        (output.message if result.get("isError") else output.data)(_readable(own))
        for note in notes:
            output.message(note)
    if result.get("isError"):
        raise SystemExit(1)


def _arguments(pairs: tuple[str, ...]) -> Json:
    from toolsift.catalog.arguments import from_envelope

    if any(pair.encode(errors="replace").decode() != pair for pair in pairs):
        raise click.UsageError("An argument is not valid text. Set your terminal to UTF-8.")
    if len(pairs) == 1 and pairs[0].lstrip().startswith("{"):
        return from_envelope({"arguments": pairs[0]})
    arguments: Json = {}
    for pair in pairs:
        key, equals, value = pair.partition("=")
        if not (key and equals):
            raise click.UsageError(f"Write each argument as KEY=VALUE, not {quoted(pair)}.")
        if key in arguments:
            raise click.UsageError(f"""{quoted(key)} is given twice. Write a list as {key}='["a","b"]'.""")
        arguments[key] = value
    return arguments


def _readable(result: Json) -> str:
    lines = []
    for block in result["content"]:
        inner = block.get("resource", block)
        what = " ".join(str(inner[key]) for key in ("mimeType", "uri") if key in inner)
        lines.append(inner.get("text", f"[{block['type']} {what}: --json shows it whole]"))
    if not lines and "structuredContent" in result:
        return compact_json(result["structuredContent"])
    return "\n".join(lines)
