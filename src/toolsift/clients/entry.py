"""The one entry that stands in a client's file for the servers that moved."""

import os
import re
import shutil
import sys
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

from toolsift.catalog.tool import as_list, as_object
from toolsift.clients.formats import at, edited
from toolsift.clients.known import KnownClient
from toolsift.clients.places import Place
from toolsift.clients.translate import Entry, command_words, flattened, names_profile
from toolsift.clients.variables import variables_in
from toolsift.config.address import Command
from toolsift.config.environment import NOT_INHERITED, usual_folders
from toolsift.config.load import Config, ServerEntry
from toolsift.text import compact_json, quoted, some

NAME = "toolsift"
# These decide where toolsift finds its config, its state and the model, and a desktop app has none of them.
_LOCATIONS = ("TOOLSIFT_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_CACHE_HOME", "HF_HOME", "HF_HUB_CACHE")
_KEYRING = ("DBUS_SESSION_BUS_ADDRESS", "XDG_RUNTIME_DIR")
_PROXIES = ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY")
_NETWORK = (*_PROXIES, *map(str.lower, _PROXIES), "SSL_CERT_FILE", "SSL_CERT_DIR")
# These are roughly the names that Gemini CLI keeps from a server whose entry does not ask for them.
_SECRET_NAME = re.compile(r"TOKEN|SECRET|PASSW|KEY|AUTH|CRED|PRIVATE|CERT|WEBHOOK|DATABASE_URL|DB_URI|CONNECTION", re.I)
# Version 0.1.0 wrote these for Cursor and VS Code, which has no folder for an entry in the user's file.
_OLD_ARGUMENTS = ("--workspace", "${workspaceFolder}")

Served = Sequence[tuple[ServerEntry, Entry]]
"""The servers behind the entry, each also as the client had it."""


def program() -> list[str]:
    script = shutil.which("toolsift", path=str(Path(sys.executable).parent))
    return [script] if script else [sys.executable, "-m", "toolsift"]


def is_replaceable(place: Place, entry: object, config: Config) -> bool:
    """Whether a toolsift entry says nothing that ours would not."""
    words = command_words(entry)
    if "serve" not in words:
        return False
    before, given = words[: words.index("serve")], words[words.index("serve") + 1 :]
    env = as_object(flattened(entry)).get(place.client.env_key) or {}
    ours = {*_arguments(place, config), *_OLD_ARGUMENTS}
    return isinstance(env, dict) and set(given) <= ours and "--config" not in before


def is_ours(place: Place, entry: object, config: Config) -> bool:
    """Whether `setup` wrote it, for this config."""
    same_config = config.is_default or ("--config", str(config.path)) in pairwise(command_words(entry))
    return names_profile(entry, place.profile) and same_config and is_replaceable(place, entry, config)


def build(place: Place, config: Config, servers: Served, existing: object, timeout: float) -> Entry:
    """What an `existing` entry sets is kept. `timeout` is the seconds that the client gives a call by default."""
    client, kept = place.client, as_object(flattened(existing))
    entry = _running(client, _arguments(place, config), kept)
    profile = config.settings.profiles.get(place.profile)
    if ((profile and profile.mode) or config.settings.mode) == "direct":  # Every definition would be loaded.
        entry = {key: value for key, value in entry.items() if client.always_load.get(key) != value}

    env, forwarded = _environment(place, servers)
    if client.forward_key:
        listed = as_list(entry.get(client.forward_key))
        entry[client.forward_key] = [*listed, *(name for name in forwarded if name not in listed)]
    elif client.dialect.forward:
        for name, optional in forwarded.items():
            # Where an unset variable would arrive as its own name, it would hide the default.
            spelt = f"{name}:-" if optional and client.dialect.forward == "${NAME}" else name
            env[name] = client.dialect.forward.replace("NAME", spelt)
    env |= as_object(kept.get(client.env_key))
    if client.environment != "all" and any(server.settings.inherit_env for server, _ in servers):
        # The client gave a secret only to the server that named it, and `inheritEnv` would give it to the rest.
        secrets = {name for _, written in servers for name in variables_in(written) if _SECRET_NAME.search(name)}
        if withheld := secrets | set(str(env.get(NOT_INHERITED, "")).split()):
            env[NOT_INHERITED] = " ".join(sorted(withheld))
    if env:
        entry[client.env_key] = env

    # The client's clock now runs for the call to toolsift, so it must allow for the slowest server.
    for key, (ours, per_second) in client.timeouts.items():
        limits = {"timeout": ["timeout"], "both": ["timeout", "startTimeout"]}.get(ours, [])
        longest = max((written.get(limit, 0) for _, written in servers for limit in limits), default=0)
        if longest > timeout and isinstance(own := entry.get(key, 0), int | float):
            entry[key] = max(own, round(longest * per_second))
    return entry


def to_paste(client: KnownClient, options: Sequence[str]) -> str:
    """The entry in the client's own format, for a client that has no servers to move."""
    changes = {NAME: _running(client, ["serve", *options], {})}
    return edited("", {}, Path(client.user_files[0]), client.roots[-1], changes, as_list=client.is_list).strip()


def faults(place: Place, existing: object, wanted: Entry) -> list[str]:
    """Where an entry falls short of what `build` gives. Paths may differ. No variable's value is shown."""
    client, have, words = place.client, as_object(flattened(existing)), command_words(existing)
    found = [f"runs {word}, which is not there" for word in words[:1] if not shutil.which(word)]
    if variable := folder_variable(place, existing):
        found.append(f"uses {variable}, which {client.title} may not be able to fill in")
    for key in (*client.entry, *client.always_load, *client.timeouts):
        if key in wanted and have.get(key) != wanted[key] and key not in ("type", "name", "enabled", "tools"):
            found.append(f"lacks {quoted(key)}: {quoted(wanted[key])}")
        elif key in have and key not in wanted:
            found.append(f'has {quoted(key)}, which loads every tool in the mode "direct"')
    names = [*as_list(wanted.get(client.forward_key)), *as_object(wanted.get(client.env_key))]
    passed = [*as_list(have.get(client.forward_key)), *as_object(have.get(client.env_key)), *_LOCATIONS, "PATH"]
    if missing := [name for name in names if name not in (*passed, NOT_INHERITED)]:
        found.append(f"does not pass on {some(missing, 4)}")
    if (withheld := at(wanted, [client.env_key, NOT_INHERITED])) != at(have, [client.env_key, NOT_INHERITED]):
        found.append(f"lets every server inherit {some(str(withheld).split(), 4)}")
    return list(dict.fromkeys(found))


def folder_variable(place: Place, entry: object) -> str:
    """The editors' variable for the open folder, if an entry in the user's file has one."""
    found = (
        re.search(r"\$\{workspaceFolder\w*\}", compact_json(entry)) if place.client.id in ("vscode", "cursor") else ""
    )
    return found[0] if found else ""


def _running(client: KnownClient, arguments: Sequence[str], kept: Entry) -> Entry:
    words = [*program(), *arguments]
    command = {client.command_key: words[0], client.args_key: words[1:]} if client.args_key else {"command": words}
    named = {"name": NAME} if client.is_list else {}
    return {**named, **command, **client.entry, **client.always_load, **kept, **command}


def _arguments(place: Place, config: Config) -> list[str]:
    return ["serve", "--profile", place.profile, *config.options]


def _environment(place: Place, servers: Served) -> tuple[dict[str, str], dict[str, bool]]:
    """The variables to set, and those to pass on, each with whether it may be unset."""
    client = place.client
    env = {name: str(Path(os.environ[name]).expanduser().absolute()) for name in _LOCATIONS if os.environ.get(name)}
    if any(_needs_our_path(server) for server, _ in servers):
        env["PATH"] = os.environ["PATH"]
    forwarded = {name: optional for _, written in servers for name, optional in variables_in(written).items()}
    # The client reached remote servers and its secrets with its own environment, and now toolsift has to.
    if client.forward_key:
        forwarded |= dict.fromkeys((*_KEYRING, *_NETWORK), True)
    elif client.environment == "no secrets" and any(server.settings.url for server, _ in servers):
        forwarded |= {name: True for name in _NETWORK if os.environ.get(name)}
    elif client.environment == "basic" and any("${secret:" in compact_json(written) for _, written in servers):
        env |= {name: os.environ[name] for name in _KEYRING if os.environ.get(name)}
    return env, forwarded


def _needs_our_path(server: ServerEntry) -> bool:
    if not isinstance(command := server.address, Command) or Path(command.program).name != command.program:
        return False
    found = shutil.which(command.program)
    return bool(found) and found != shutil.which(command.program, path=os.pathsep.join(usual_folders(os.environ)))
