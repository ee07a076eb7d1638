"""Data to stdout, messages to stderr. Servers write much of the text, so none of it may steer the terminal."""

import io
import json
import logging
import shutil
import sys
import time
import unicodedata
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime

import click

from toolsift.masking import masked, masked_json
from toolsift.text import harmless

_QUIET_SECONDS = 1.0
_FRAMES = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
_spinner_width = 0
_is_asking = False
_json_lines = False


def data(text: str, *, fg: str | None = None, bold: bool | None = None) -> None:
    # A last carriage return and the line feed that is added here make an ordinary line end.
    click.secho(harmless(masked(text).removesuffix("\r")), fg=fg, bold=bold)


def export(text: str) -> None:
    """To a file or a pipe, the very same characters, secrets apart."""
    if sys.stdout.isatty():
        data(text)
    else:
        click.echo(masked(text).encode(errors="replace"), nl=False)


def json_data(value: object, indent: int | None = 2) -> None:
    # The escapes that `harmless` adds are JSON's own.
    click.echo(harmless(json.dumps(masked_json(value), indent=indent, ensure_ascii=False)))


def message(text: str) -> None:
    if _json_lines:
        level = {"Error": "error", "Warning": "warning"}.get(text.partition(":")[0], "info")
        json_line(level, text if level == "info" else text.partition(": ")[2])
    else:
        _draw("")
        click.echo(harmless(masked(text)), err=True)


def use_json_lines() -> None:
    """Write every later message as a line of JSON."""
    global _json_lines
    _json_lines = True
    logging.captureWarnings(True)


def json_line(level: str, text: str, fields: Mapping[str, object] = {}) -> None:
    now = datetime.now(UTC).isoformat(timespec="milliseconds")
    click.echo(json.dumps(masked_json({"level": level, "message": text, **fields, "time": now})), err=True)


def table(rows: Sequence[Sequence[str]], right: Sequence[int] = ()) -> None:
    """Plain columns, which survive a pipe. `right` says which to align right."""
    cells = [[harmless(masked(cell)).replace("\n", " ") for cell in row] for row in rows]
    widths = [max(map(_width, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        gaps = [" " * (width - _width(cell)) for cell, width in zip(row, widths, strict=True)]
        padded = [gaps[index] + cell if index in right else cell + gaps[index] for index, cell in enumerate(row)]
        data("  ".join(padded).rstrip())


def _width(text: str) -> int:
    """In a terminal's cells: none for an accent or a joiner, and two for a Chinese character or an emoji."""
    shown = [character for character in text if unicodedata.category(character) not in ("Mn", "Me", "Cf")]
    return len(shown) + sum(unicodedata.east_asian_width(character) in "WF" for character in shown)


@contextmanager
def progress() -> Iterator[Callable[[str], None]]:
    """Gives a function that shows what is going on: a spinner on a terminal, else a line now and then."""
    shown, due = "", time.monotonic() + _QUIET_SECONDS

    def show(text: str) -> None:
        nonlocal shown, due
        if sys.stderr.isatty():
            frame = _FRAMES[int(time.monotonic() * 10) % len(_FRAMES)]
            _draw("" if _is_asking else " ".join([frame, *harmless(masked(text)).split()]))
        elif text != shown and time.monotonic() >= due:
            message(f"{text}...")
            shown, due = text, time.monotonic() + 3 * _QUIET_SECONDS

    try:
        yield show
    finally:
        _draw("")


def _draw(line: str) -> None:
    """Write over the spinner's line, and return to its start. A line that wrapped could not be written over."""
    global _spinner_width
    if line or _spinner_width:
        room = shutil.get_terminal_size().columns - 1
        while _width(line := line[:room]) > room:
            line = line[:-1]
        click.echo(f"\r{line}{' ' * (_spinner_width - _width(line))}\r", nl=False, err=True)
        _spinner_width = _width(line)


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Hide the spinner while the user is asked a question."""
    global _is_asking
    _is_asking = True
    _draw("")
    try:
        yield
    finally:
        _is_asking = False


class _Log(logging.Handler):
    """Writes log records as messages, so that they are masked and do not run into the spinner."""

    def emit(self, record: logging.LogRecord) -> None:
        with suppress(OSError):  # stderr may be a file on a full disk.
            if _json_lines:
                json_line(record.levelname.lower(), self.format(record))
            else:
                message(f"toolsift: {self.format(record)}")


def set_up() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # Whatever the code page, a tool's text must not crash a command.
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    logging.basicConfig(level=logging.WARNING, handlers=[_Log()], format="%(message)s")
    # The SDK's transports log a traceback, and often the URL, for faults that we report ourselves.
    logging.getLogger("mcp.client").setLevel(logging.CRITICAL)
