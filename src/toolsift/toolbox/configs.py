"""The config of a `Toolbox`: a file or a dict, with the program's own functions as further servers."""

import glob
import json
import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from toolsift.config import paths
from toolsift.config.address import Endpoint
from toolsift.config.load import Config, ServerEntry, from_text, load
from toolsift.errors import ConfigError
from toolsift.upstream.interface import Upstream

Source = str | os.PathLike[str] | Mapping[str, Any] | None


def read(source: Source) -> Config:
    """With no source, it is the one that the commands use. This blocks."""
    if isinstance(source, Mapping):
        return _from_dict(source)
    named = os.environ.get("TOOLSIFT_CONFIG") or None if source is None else source
    path = paths.default_config() if named is None else Path(named).expanduser().absolute()
    if named is not None and not path.exists():
        raise ConfigError(
            f"There is no config file {path}. Check the path, or pass {{}} for a toolbox with no servers."
        )
    return load(path, Path.cwd(), os.environ)


def with_servers(config: Config, own: Mapping[str, Upstream], profile: str | None) -> Config:
    """A profile's `servers` chooses among those of the file, so these join it. Its other rules apply to them."""
    if taken := own.keys() & config.servers.keys():
        raise ConfigError(f'{config.path} already has a server "{min(taken)}". Add the functions under another name.')
    entries = {name: ServerEntry(name, one.settings, approval="off", upstream=one) for name, one in own.items()}
    settings = config.settings
    if profile is not None:
        chosen = settings.profiles[profile]
        widened = chosen.model_copy(update={"servers": (*chosen.servers, *map(glob.escape, own))})
        settings = settings.model_copy(update={"profiles": settings.profiles | {profile: widened}})
    return replace(config, settings=settings, servers={**config.servers, **entries})


def _from_dict(source: Mapping[str, Any]) -> Config:
    """Approving a tool takes a command, and commands take a file. So with a dict, no tool is held for approval."""
    try:
        text = json.dumps({"approval": "off", **source}, indent=1, default=_plain)
    except (TypeError, ValueError) as error:
        raise ConfigError(f"The config should hold only what JSON can: {error}.") from None
    config = from_text(text, Path.cwd() / "(dict)", Path.cwd(), os.environ)
    # A folder called "workflows" that happens to be here is not this config's.
    servers = {name: _without_path(entry) for name, entry in config.servers.items() if entry.workflows is None}
    if any(entry.address and entry.approval != "off" for entry in servers.values()):
        raise ConfigError('"approval" needs a config file, for `toolsift approve` to name. Save the dict as one.')
    return replace(config, servers=servers)


def _without_path(entry: ServerEntry) -> ServerEntry:
    """A login belongs to a server's name and URL, so any file with that entry serves for `toolsift login`."""
    if not isinstance(entry.address, Endpoint):
        return entry
    return replace(entry, address=replace(entry.address, config_options=("--config", "A_FILE_WITH_THIS_SERVER")))


def _plain(value: Any) -> object:
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    raise TypeError(f"it has a {type(value).__name__}")
