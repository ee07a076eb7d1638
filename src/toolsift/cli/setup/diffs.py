"""Show a change to a config file without showing the credentials in it."""

import json
import os
from contextlib import suppress
from difflib import unified_diff
from pathlib import Path

from toolsift import masking
from toolsift.cli import output
from toolsift.clients import formats
from toolsift.errors import ConfigError

_VALUE_MAPS = ("env", "envs", "environment", "headers", "http_headers")


def show(path: Path, before: str, after: str) -> None:
    for text in (before, after):
        with suppress(ConfigError):
            remember_secrets(formats.parse(text, path))
    for line in unified_diff(before.splitlines(), after.splitlines(), str(path), str(path), lineterm="", n=0):
        output.data(line, fg={"+": "green", "-": "red"}.get(line[:1]))


def remember_secrets(value: object, key: str = "") -> None:
    """Any value in a map of variables or headers may be one, unless it is a folder or a reference."""
    if isinstance(value, list):
        masking.remember_likely({}, [word for word in value if isinstance(word, str)])
        for item in value:
            remember_secrets(item)
    elif isinstance(value, dict):
        texts = {str(name): item for name, item in value.items() if isinstance(item, str) and not _is_plain(item)}
        masking.remember_likely(texts, list(texts.values()))
        for text in texts.values() if key in _VALUE_MAPS else ():
            masking.remember(text)
            masking.remember(json.dumps(text, ensure_ascii=False)[1:-1])
        for name, item in value.items():
            remember_secrets(item, str(name))


def _is_plain(text: str) -> bool:
    is_reference = text.removeprefix("Bearer ").startswith(("${", "{env:")) and text.endswith("}")
    return is_reference or os.path.isdir(text.split(os.pathsep)[0])  # noqa: PTH112 - Path raises for a long name
