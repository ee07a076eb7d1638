"""Data that a server printed in Python's notation. It keeps that text, for scripts that treat it as text."""

from typing import Any


class PrintedList(list[Any]):
    text: str


class PrintedDict(dict[str, Any]):
    text: str


def printed_text(value: object) -> str | None:
    return value.text if isinstance(value, PrintedList | PrintedDict) else None
