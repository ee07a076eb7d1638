"""Read saved catalogs: a `tools/list` answer in any of its wrappings, or several servers in one file."""

import json
import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote

from toolsift.catalog.definitions import as_mcp
from toolsift.catalog.quarantine import Review
from toolsift.catalog.tool import Catalog, as_object, as_text, usable_entries
from toolsift.config import jsonc
from toolsift.config.files import read_text
from toolsift.config.load import Config, ServerEntry
from toolsift.config.settings import ServerSettings
from toolsift.errors import ConfigError
from toolsift.text import quoted
from toolsift.view.view import View, view_of

logger = logging.getLogger(__name__)

_MOST_BYTES = 256 * 2**20
_SHAPES = 'Save a tools/list answer, like {"tools": [...]}, or {"servers": {"NAME": {"tools": [...]}}}.'


def read_catalogs(paths: Sequence[Path], config: Config) -> tuple[View, dict[str, Catalog]]:
    """A file that holds one server gives it its own name, less the extension. The config's settings for it apply."""
    entries: dict[str, ServerEntry] = {}
    catalogs: dict[str, Catalog] = {}
    for path in paths:
        document = _parse(path)
        for name, saved in (as_object(as_object(document).get("servers")) or {unquote(path.stem): document}).items():
            if name in entries:
                raise ConfigError(f"{path}: the server {quoted(name)} is in two of the files. Rename one.")
            description = as_text(as_object(saved).get("description"))
            own = config.servers[name].settings if name in config.servers else ServerSettings.model_construct()
            changes = {"description": own.description or description, "disabled": False}
            entries[name] = ServerEntry(name, own.model_copy(update=changes))
            catalogs[name] = _catalog(saved, path)
    return view_of(
        replace(config, servers=entries), {name: Review(c) for name, c in catalogs.items()}, None, {}
    ), catalogs


def _parse(path: Path) -> object:
    text = read_text(path, _MOST_BYTES)
    if not text.strip():
        raise ConfigError(f"{path} is empty. {_SHAPES}")
    try:
        return json.loads(text)
    except (ValueError, RecursionError):  # Our parser is slower, but allows comments and explains mistakes.
        return jsonc.parse(text, str(path)).value


def _catalog(saved: object, path: Path) -> Catalog:
    answer = as_object(saved).get("result") or as_object(saved).get("response") or saved
    tools = as_object(answer).get("tools", answer)
    if not isinstance(tools, list):
        raise ConfigError(f"{path} has no list of tools. {_SHAPES}")
    try:
        definitions = list(map(as_mcp, tools))
    except ValueError as error:
        raise ConfigError(f"{path}: {error}") from None
    if as_object(answer).get("nextCursor"):
        logger.warning('%s has a "nextCursor", so it is only the first page of its server\'s tools.', path)
    kept, warnings = usable_entries(definitions, "tool")
    return Catalog(kept, as_text(as_object(answer).get("instructions")), warnings=warnings)
