"""Which client entry each imported server came from, so that editing ours does not make theirs look new."""

import json
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from toolsift.catalog.tool import as_object
from toolsift.config import paths
from toolsift.config.files import locked, read_text, write_atomically
from toolsift.config.load import Config
from toolsift.errors import ConfigError

Origins = dict[str, str]
"""By our name for a server, a hash of the entry that it was imported from."""


def read(config: Config) -> Origins:
    known = as_object(_read_all().get(str(config.path.resolve())))
    return {name: origin for name, origin in known.items() if name in config.servers and isinstance(origin, str)}


def remember(config: Config, origins: Mapping[str, str]) -> None:
    """Also forgets the servers that `config` no longer has."""
    with locked(_file()):
        everything, key = _read_all(), str(config.path.resolve())
        own = read(config) | {name: origin for name, origin in origins.items() if name in config.servers}
        if own != everything.get(key, {}):
            write_atomically(_file(), json.dumps(everything | {key: own}, indent=2).encode(), private=True)


def _read_all() -> dict[str, object]:
    with suppress(ConfigError, ValueError):  # without it, entries are still recognised while they are unedited
        return as_object(json.loads(read_text(_file())))
    return {}


def _file() -> Path:
    return paths.state_folder() / "imported.json"
