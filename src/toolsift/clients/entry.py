"""The one entry that stands in a client's file for the servers that moved."""

import os
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

from toolsift.clients.formats import at
from toolsift.clients.places import Place
from toolsift.clients.references import variables_in
from toolsift.clients.translate import Entry, command_line
from toolsift.config.address import Command
from toolsift.config.environment import usual_folders
from toolsift.config.load import Config, ServerEntry

NAME = "toolsift"
# These decide where toolsift finds its config, its state and the model, and a desktop app has none of them.
_LOCATIONS = ("TOOLSIFT_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_CACHE_HOME", "HF_HOME", "HF_HUB_CACHE")
_CLIENT_PATIENCE_SECONDS = 60


def program() -> list[str]:
    script = shutil.which("toolsift", path=str(Path(sys.executable).parent))
    return [script] if script else [sys.executable, "-m", "toolsift"]


def is_replaceable(place: Place, entry: object, config: Config) -> bool:
    """Whether a toolsift entry says nothing that ours would not."""
    words = command_line(entry)
    if "serve" not in words:
        return False
    before, given = words[: words.index("serve")], words[words.index("serve") + 1 :]
    env = at(entry, [place.client.env_key]) or {}
    return isinstance(env, dict) and set(given) <= set(_arguments(place, config)) and "--config" not in before


def build(place: Place, config: Config, servers: Sequence[tuple[ServerEntry, Entry]], existing: object) -> Entry:
    """`servers` are those that move, each also as it is written. What an `existing` entry sets is kept."""
    client = place.client
    entry: Entry = {"name": NAME} if client.is_list else {}
    entry |= {**client.entry, **(existing if isinstance(existing, dict) else {})}
    words = [*program(), *_arguments(place, config)]
    entry |= {client.command_key: words[0], client.args_key: words[1:]} if client.args_key else {"command": words}

    env = {name: str(Path(os.environ[name]).expanduser().absolute()) for name in _LOCATIONS if os.environ.get(name)}
    if any(_needs_our_path(server) for server, _ in servers):
        env["PATH"] = os.environ["PATH"]
    needed = {name: optional for _, written in servers for name, optional in variables_in(written).items()}
    if client.forward_key and needed:
        entry[client.forward_key] = sorted({*entry.get(client.forward_key, ()), *needed})
    elif client.dialect.forward:
        for name, optional in needed.items():
            # Where an unset variable would arrive as its own name, it would hide the default.
            spelt = f"{name}:-" if optional and client.dialect.forward == "${NAME}" else name
            env[name] = client.dialect.forward.replace("NAME", spelt)
    if env := env | dict(at(existing, [client.env_key]) or {}):
        entry[client.env_key] = env

    # The client's clock now runs for the call to toolsift, so it must allow for the slowest server.
    longest = max((written.get("timeout", 0) for _, written in servers), default=0)
    for key, (ours, per_second) in client.timeouts.items():
        if ours == "timeout" and longest > _CLIENT_PATIENCE_SECONDS and not (per_second > 1 and longest <= 600):
            entry[key] = max(entry.get(key, 0), round(longest * per_second))
    return entry


def _arguments(place: Place, config: Config) -> list[str]:
    client = place.client
    workspace = ["--workspace", client.workspace] if client.workspace else []
    own_config = [] if config.is_default else ["--config", str(config.path)]
    return ["serve", "--profile", place.profile, *workspace, *own_config]


def _needs_our_path(server: ServerEntry) -> bool:
    if not isinstance(command := server.address, Command) or Path(command.program).name != command.program:
        return False
    found = shutil.which(command.program)
    return bool(found) and found != shutil.which(command.program, path=os.pathsep.join(usual_folders(os.environ)))
