"""Whether each client's toolsift entry would start, and would give the client what it had without toolsift."""

import os
import shutil
import socket
from collections.abc import Iterator, Mapping
from itertools import pairwise
from pathlib import Path
from typing import Literal
from urllib.parse import urlsplit

from toolsift.catalog.tool import as_object
from toolsift.clients import entry as our_entry
from toolsift.clients import journal, reading
from toolsift.clients.known import CLIENTS
from toolsift.clients.move import Move, Trial
from toolsift.clients.places import Place, user_places
from toolsift.clients.plan import faults_of
from toolsift.clients.reading import ClientFile
from toolsift.clients.rules import policy_of
from toolsift.clients.translate import command_words, flattened, is_off, translate
from toolsift.config.load import Config, load
from toolsift.errors import ConfigError
from toolsift.text import some

Status = Literal["ok", "warning", "problem"]
Result = tuple[Status, str]

_CONNECT_SECONDS = 3


def check_clients(config: Config | None, trials: Mapping[str, Trial]) -> Iterator[tuple[str, Result]]:
    """For each client that has an entry, or whose file cannot be read. `trials` are of the servers in `config`."""
    try:
        set_up = [step.place for step in journal.steps()]
    except ConfigError as error:
        yield "Backups", ("problem", str(error))
        set_up, config = [], None
    for place in (place for client in CLIENTS.values() for place in user_places(client)):
        results: list[Result] = []
        try:
            file = reading.read(place)
            for name in (name for name, own in file.entries.items() if translate(place.client, name, own).is_toolsift):
                results += list(_check_entry(file, name, config, trials)) or [("ok", "its entry is sound.")]
        except ConfigError as error:
            results.append(("problem", str(error)))
        if place in set_up and not results:
            fix = f"Run `toolsift restore`, then `{_command(config, 'setup')}`."
            results.append(("problem", f"Its toolsift entry is gone, and the moved servers with it. {fix}"))
        yield from ((place.client.title, result) for result in results)


def _check_entry(file: ClientFile, name: str, config: Config | None, trials: Mapping[str, Trial]) -> Iterator[Result]:
    place, entry, policy = file.place, file.entries[name], policy_of(file, Path.cwd())
    if is_off(entry):
        yield "problem", f"the entry {name} is switched off. Switch it on in {place.path}."
    elif hidden := policy.why_hidden(name, anywhere=True):
        yield "problem" if policy.why_hidden(name) else "warning", f"{hidden}."
    if not (words := command_words(entry)):
        yield from _check_url(place, entry)
        return
    options = dict(pairwise(words))
    if named := options.get("--config"):
        if not (path := Path(named).expanduser()).is_file():
            yield "problem", f"Its entry names the config {named}, which is not there. Correct it in {place.path}."
            return
        if not (config and config.path.resolve() == path.resolve()):
            config, trials = load(path, Path.cwd(), os.environ), {}
    if problem := _why_no_start(place, entry, words, config):
        yield "problem", problem
    elif config and (profile := options.get("--profile")) and profile not in config.settings.profiles:
        yield "problem", f'Its entry needs the profile "{profile}". Add it under "profiles" in {config.path}.'
    elif config and our_entry.is_ours(place, entry, config):
        yield from _check_move(Move.of(file, config, Path.cwd()), config, trials)
    elif config and "--mode" not in options:
        wanted = our_entry.build(place, config, [], entry, policy.timeout)
        yield from (
            ("warning", f"Its entry {fault}. Edit {place.path}.") for fault in our_entry.faults(place, entry, wanted)
        )


def _why_no_start(place: Place, entry: object, words: list[str], config: Config | None) -> str:
    program = our_entry.program()[0]
    if not shutil.which(words[0]):
        return f"Its entry runs {words[0]}, which is not there. Put {program} in its place in {place.path}."
    if words[0] == "toolsift":
        return f"Its entry relies on PATH, which desktop apps lack. Write {program} in {place.path}."
    if "serve" not in " ".join(words).split():
        return f'Its entry does not start the gateway. Add the argument "serve" in {place.path}.'
    if place.client.id == "vscode" and (variable := our_entry.folder_variable(place, entry)):
        return (
            f"Its entry uses {variable}, and VS Code does not start such an entry in the user's file. "
            f"Run `{_command(config, 'setup')}`, or take it out of {place.path}."
        )
    return ""


def _check_move(move: Move, config: Config, trials: Mapping[str, Trial]) -> Iterator[Result]:
    move.judge(config, trials)
    setup = f"`{config.command('setup')}`"
    for name, reason in move.returns.items():
        yield "problem", f"{name} is behind toolsift, but {reason.rstrip('.')}. {setup} puts it back in the client."
    for key, globs in move.rules(config).items():
        verb = "deny" if key == "exclude" else "ask before"
        yield "problem", f"Its rules {verb} {some(globs)}, and toolsift does not. {setup} carries them over."
    yield from (("warning", f"{fault}. {setup} mends that.") for fault in faults_of(move, config))
    yield from (("warning", advice) for advice in move.allowance(move.served, stated_only=True))


def _check_url(place: Place, entry: object) -> Iterator[Result]:
    keys = ("url", "httpUrl", "serverUrl", "uri")
    url = str(next(filter(None, map(as_object(flattened(entry)).get, keys)), ""))
    try:
        parts = urlsplit(url)
        address = parts.hostname, parts.port or (443 if parts.scheme == "https" else 80)
    except ValueError:
        address = None, 0
    if not url:
        yield "problem", f"Its toolsift entry has no command or URL. Correct it in {place.path}."
    elif not address[0] or "$" in address[0] or "{" in address[0]:
        yield "warning", f"Its entry's URL cannot be checked from here. See that it is right in {place.path}."
    else:
        where = "{}:{}".format(*address)
        try:
            socket.create_connection(address, _CONNECT_SECONDS).close()
        except OSError:
            yield "warning", f"Its entry connects to {where}, where nothing answers. Start `toolsift serve --http`."
        else:
            yield "ok", f"its entry connects to {where}, which is listening."


def _command(config: Config | None, verb: str) -> str:
    """There is no config if it could not be loaded."""
    return config.command(verb) if config else f"toolsift {verb}"
