"""Commands that run a tool or a script, and print its result."""

from __future__ import annotations

import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from toolsift import limits
from toolsift.cli import output
from toolsift.cli.common import config_option, json_option
from toolsift.cli.session import perform, session_option
from toolsift.text import compact_json, quoted, storable

if TYPE_CHECKING:
    from toolsift.catalog.tool import Json

_max_tokens_option = click.option(
    "--max-tokens", type=click.IntRange(0), default=0, metavar="N", help="Store a larger result, and print a preview."
)


def _create_folder(context: click.Context, _: click.Parameter, folder: Path | None) -> Path | None:
    """A folder that cannot be created is refused before the call, which may not be repeatable."""
    try:
        if folder:
            folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise click.BadParameter(f"cannot create {folder}: {error.strerror}.") from None
    return folder


_save_option = click.option(
    "--save",
    callback=_create_folder,
    metavar="DIR",
    type=click.Path(file_okay=False, path_type=Path),
    help="Write images and other binary blocks to this folder, and print their paths.",
)


@click.command()
@click.argument("name", metavar="ID")
@click.argument("pairs", metavar="[KEY=VALUE]...", nargs=-1)
@session_option
@_max_tokens_option
@_save_option
@json_option
@config_option
def call(name: str, pairs: tuple[str, ...], session: str, max_tokens: int, save: Path | None, as_json: bool) -> None:
    """Call a tool.

    Each value is read as the type that the tool expects, so count=3 and tags='["a","b"]' work. A whole JSON object
    may be given instead of the pairs, or - to read it from stdin.

    Its server keeps running for the next command in this folder, so a browser keeps its page.
    """
    command = {"tool": name, "arguments": _arguments(pairs), "maxTokens": max_tokens}
    _print_result(perform("call", session, command), save, as_json)


@click.command("run")
@click.argument("file", type=click.Path(dir_okay=False, allow_dash=True, path_type=Path))
@click.option("--language", type=click.Choice(["python", "lua"]), help="Default: by the file's name, or for - python.")
@click.option("--timeout", type=float, default=limits.SCRIPT_SECONDS, show_default=True, metavar="SECONDS")
@session_option
@_max_tokens_option
@_save_option
@json_option
@config_option
def run_script(
    file: Path, language: str | None, timeout: float, session: str, max_tokens: int, save: Path | None, as_json: bool
) -> None:
    """Run a .py or .lua script that calls tools, in the sandbox.

    With - for FILE, the script is read from stdin.
    """
    from toolsift.config.workflows import LANGUAGES, read_code

    piped = str(file) == "-"
    if not (language := language or ("python" if piped else LANGUAGES.get(file.suffix.lower()))):
        raise click.UsageError("The file's name must end in .py or .lua.")
    code = _stdin().replace("\r\n", "\n") if piped else read_code(file)
    command = {"code": code, "language": language, "timeout": timeout, "maxTokens": max_tokens}
    _print_result(perform("run", session, command | {"file": "the script" if piped else file.name}), save, as_json)


@click.command("result")
@click.argument("result_id", metavar="ID")
@click.option("--path", metavar="JSONPATH", help="Only what this selects, such as $.rows[0].")
@click.option("--grep", metavar="PATTERN", help="Only the lines that match.")
@click.option("--context", type=click.IntRange(0), metavar="LINES", help="With --grep: on either side of a match.")
@click.option("--offset", type=int, metavar="N", help="From this character on. A negative one counts from the end.")
@click.option("--limit", type=click.IntRange(1), metavar="N", help="The most characters, or with --grep matches.")
@click.option(
    "--max-tokens", type=click.IntRange(0), metavar="N", help="0 never cuts. Default for a part: results.maxTokens."
)
@session_option
@_save_option
@json_option
@config_option
def export_result(
    result_id: str, max_tokens: int | None, session: str, save: Path | None, as_json: bool, **part: str | int | None
) -> None:
    """Print a stored result, whole or in part."""
    from toolsift.catalog.results import NOTE_PREFIX

    given = {option: value for option, value in part.items() if value is not None}
    if given and max_tokens == 0:  # A part always has a budget, so it gets one that no result reaches.
        max_tokens = 2 * limits.MESSAGE_BYTES
    outcome = perform("result", session, {"id": result_id, "part": given, "maxTokens": max_tokens})
    result = outcome.get("part") or outcome["whole"]
    if as_json or save:
        _print_result({key: value for key, value in result.items() if as_json or key != "isError"}, save, as_json, 0)
    elif "whole" in outcome:
        output.export(outcome["text"])
    else:
        for block in result["content"]:  # toolsift's note goes to stderr, so that the rest can be piped.
            (output.message if block.get("text", "").startswith(NOTE_PREFIX) else output.data)(_readable(block))


def _print_result(result: Json, save: Path | None, as_json: bool, error_code: int = 1) -> None:
    blocks = [_saved(block, save) for block in result["content"]] if save else result["content"]
    if as_json:
        output.json_data({**result, "content": blocks})
    else:
        only_structured = not blocks and "structuredContent" in result
        text = compact_json(result["structuredContent"]) if only_structured else "\n".join(map(_readable, blocks))
        (output.message if result.get("isError") else output.data)(text)
        if any(map(_base64_of, blocks)):
            output.message("With --save DIR, binary blocks are written to files.")
    if result.get("isError") and error_code:
        raise SystemExit(error_code)


def _arguments(pairs: tuple[str, ...]) -> Json | str:
    """Pairs, or the text of a JSON object."""
    if any(storable(pair) != pair for pair in pairs):
        raise click.UsageError("An argument is not valid text. Set your terminal to UTF-8.")
    if pairs == ("-",):
        if not (text := _stdin()).strip():
            raise click.UsageError("stdin was empty. Pipe in the arguments as one JSON object, or leave out the -.")
        return text
    if len(pairs) == 1 and pairs[0].lstrip().startswith("{"):
        return pairs[0]
    arguments: Json = {}
    for pair in pairs:
        key, equals, value = pair.partition("=")
        if not (key and equals):
            raise click.UsageError(f"Write each argument as KEY=VALUE, not {quoted(pair)}.")
        if key in arguments:
            raise click.UsageError(f"""{quoted(key)} is given twice. Write a list as {key}='["a","b"]'.""")
        arguments[key] = value
    return arguments


def _stdin() -> str:
    if len(data := sys.stdin.buffer.read(limits.CONFIG_BYTES + 1)) > limits.CONFIG_BYTES:
        raise click.UsageError(f"stdin is over the limit of {limits.CONFIG_BYTES // 2**20} MiB.")
    try:
        return data.decode(json.detect_encoding(data))
    except UnicodeDecodeError:
        raise click.UsageError("stdin is not UTF-8 or UTF-16 text.") from None


def _readable(block: Json) -> str:
    inner = block.get("resource", block)
    what = " ".join(str(inner[key]) for key in ("mimeType", "uri") if key in inner)
    return str(block.get("savedAs") or inner.get("text", f"[{block['type']} {what}: --json shows it whole]"))


def _base64_of(block: Json) -> str | None:
    data = block["resource"].get("blob") if "resource" in block else block.get("data")
    return data if isinstance(data, str) else None


def _saved(block: Json, folder: Path) -> Json:
    """The block with a path in place of its data. A file is named by its content, and never by the server."""
    import base64
    import hashlib
    import mimetypes

    if (encoded := _base64_of(block)) is None:
        return block
    kind = str(block.get("resource", block).get("mimeType", ""))
    try:
        data = base64.b64decode(encoded)
        name = f"{block['type']}-{hashlib.sha256(data).hexdigest()[:12]}{mimetypes.guess_extension(kind) or '.bin'}"
        (path := folder.absolute() / name).write_bytes(data)
    except (OSError, ValueError) as error:  # The call has run, so the rest of its result is still printed.
        output.message(f"Warning: a block could not be saved in {folder}: {error}")
        return block
    return {"type": block["type"], "mimeType": kind, "savedAs": str(path)}
