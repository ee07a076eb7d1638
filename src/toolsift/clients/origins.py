"""Which clients' entries each imported server came from, so that editing ours does not make theirs look new."""

import json
import logging
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel

from toolsift.catalog.tool import as_object
from toolsift.config import paths
from toolsift.config.files import locked, read_text, write_atomically
from toolsift.config.load import Config
from toolsift.errors import ConfigError

logger = logging.getLogger(__name__)


class Origin(BaseModel):
    entries: list[str] = []
    """Each is a client's id and the hash of its entry. The same entry in another client may mean another server."""
    placed: bool = False
    """Whether it has its place in the profiles: `setup` has moved it once, or the user put it in the config."""


Origins = dict[str, Origin]
"""By our name for a server."""


def read(config: Config) -> Origins:
    known = as_object(_read_all().get(str(config.path.resolve())))
    with suppress(ValueError):
        return {name: Origin.model_validate(origin) for name, origin in known.items() if name in config.servers}
    return {}


def remember(config: Config, origins: Mapping[str, Origin]) -> None:
    """Also forgets the servers that `config` does not have."""
    try:
        with locked(_file()):
            everything, key = _read_all(), str(config.path.resolve())
            own = {
                name: one.model_dump() for name, one in {**read(config), **origins}.items() if name in config.servers
            }
            if own != everything.get(key, {}):
                write_atomically(_file(), json.dumps(everything | {key: own}, indent=2).encode(), private=True)
    except ConfigError as error:
        logger.warning("%s Until then, an imported server that you edit will look new to `import` and `setup`.", error)


def _read_all() -> dict[str, object]:
    # Without it, entries are still recognised while they are unedited.
    with suppress(ConfigError, ValueError, RecursionError):
        return as_object(json.loads(read_text(_file())))
    return {}


def _file() -> Path:
    return paths.state_folder() / "imported.json"
