"""Whether each client's toolsift entry would start."""

import os
import shutil
from itertools import pairwise
from pathlib import Path

from toolsift.clients import journal, reading, switches
from toolsift.clients.entry import program
from toolsift.clients.known import CLIENTS
from toolsift.clients.places import Place, user_places
from toolsift.clients.translate import command_line, translate
from toolsift.config.load import Config, load
from toolsift.errors import ConfigError

_GONE = "Its toolsift entry is gone, and the moved servers with it. Run `toolsift restore`, then `toolsift setup`."


def check_entries(config: Config | None) -> list[tuple[str, str]]:
    """Each client that has an entry, or whose file cannot be read, with its problem and the fix, or ""."""
    findings, set_up = [], []
    try:
        set_up = [step.place for step in journal.steps()]
    except ConfigError as error:
        findings.append(("Backups", str(error)))
    for place in (place for client in CLIENTS.values() for place in user_places(client)):
        try:
            file, before = reading.read(place), len(findings)
            for name, entry in file.entries.items():
                if translate(place.client, name, entry).is_toolsift and (words := command_line(entry)):
                    hidden = switches.why_hidden(place, file.document, name, entry)
                    findings.append((place.client.title, f"{hidden}." if hidden else _problem(place, words, config)))
            if place in set_up and len(findings) == before:
                findings.append((place.client.title, _GONE))
        except ConfigError as error:
            findings.append((place.client.title, str(error)))
    return findings


def _problem(place: Place, words: list[str], config: Config | None) -> str:
    options = dict(pairwise(words))
    if not shutil.which(words[0]):
        return f"Its entry runs {words[0]}, which is not there. Put {program()[0]} in its place in {place.path}."
    if words[0] == "toolsift":
        return f"Its entry relies on PATH, which desktop apps lack. Write {program()[0]} in {place.path}."
    if "serve" not in " ".join(words).split():
        return f'Its entry does not start the gateway. Add the argument "serve" in {place.path}.'
    if named := options.get("--config"):
        if not (path := Path(named).expanduser()).is_file():
            return f"Its entry names the config {named}, which is not there. Correct it in {place.path}."
        config = load(path, Path.cwd(), os.environ)
    if config and (profile := options.get("--profile")) and profile not in config.settings.profiles:
        return f'Its entry needs the profile "{profile}". Add it under "profiles" in {config.path}.'
    return ""
