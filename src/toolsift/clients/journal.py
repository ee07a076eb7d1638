"""Edits to clients' files, written down first so that each can be undone, however it was interrupted."""

import hashlib
import json
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from itertools import count
from pathlib import Path
from typing import Any

from toolsift.clients import formats, reading
from toolsift.clients.known import CLIENTS
from toolsift.clients.places import Place
from toolsift.clients.reading import ClientFile
from toolsift.clients.translate import names_profile
from toolsift.config import paths
from toolsift.config.files import locked, read_text, remove_drafts, write_atomically
from toolsift.errors import ConfigError

_VERSION = 1


@dataclass(frozen=True)
class Step:
    """One edit of a client's file, with all that is needed to undo it."""

    client: str
    path: str
    backup: str
    """The name of the file as it was, in the folder of backups."""
    written: str
    """The SHA-256 of the file as we left it."""
    entry: str
    moved: dict[str, str]
    """Each server's name in the client, and in our config."""

    @property
    def place(self) -> Place:
        return Place(CLIENTS[self.client], Path(self.path))


def folder() -> Path:
    return paths.state_folder() / "backups"


def steps() -> list[Step]:
    if not _file().exists():
        return []
    try:
        journal = json.loads(read_text(_file()))
        if journal["version"] > _VERSION:
            raise ConfigError(f"{_file()} was written by a newer toolsift. Upgrade this one.")
        return [Step(**step) for step in journal["steps"]]
    except (ValueError, LookupError, TypeError):
        raise ConfigError(f"{_file()} is damaged. Move it aside. Your clients' old files lie beside it.") from None


def moves_from(place: Place) -> Iterator[tuple[dict[str, str], ClientFile]]:
    """What each step moved out of a file, and the file as it was before. The latest comes first."""
    for step in (step for step in reversed(steps()) if step.place == place and step.moved):
        with suppress(ConfigError):  # Without the backup there is nothing to compare with.
            yield step.moved, reading.read(place, folder() / step.backup)


def apply(file: ClientFile, entry_name: str, edits: dict[str, Any], moved: dict[str, str]) -> Path:
    """Write the entries in `edits`, and remove those that are None there, which have `moved`. Returns the backup."""
    path, client = file.place.path, file.place.client
    with locked(_file()), locked(path):
        now = file.read_again()  # A running client saves its file whenever it likes.
        if any(now.entries.get(name) != file.entries.get(name) for name in edits):
            raise ConfigError(f"The servers in {path} changed meanwhile, so it was left alone. Run setup again.")
        data = now.edited(edits).encode(now.encoding)
        backup = _back_up(now)
        _save([*steps(), Step(client.id, str(path), backup, _digest(data), entry_name, moved)])
        write_atomically(path, data)
    return folder() / backup


def restore(place: Place, *, dry_run: bool) -> tuple[str, str, list[str]]:
    """Undo every step taken on a file. Returns its text before and after, and what the user should know."""
    with locked(_file()), locked(place.path):
        own, notes = [step for step in steps() if step.place == place], list[str]()
        file = start = reading.read(place) if place.path.exists() else None
        for step in reversed(own):
            old = reading.read(place, folder() / step.backup)
            file = _undone(file, old, step, notes) if file and _digest(file.data) != step.written else old
        if file and not dry_run:
            remove_drafts(place.path)
            if start and start.text != file.text and _digest(start.data) != own[-1].written:
                notes.append(f"It had changed since setup. As it was just now, it is in {folder() / _back_up(start)}.")
            place.path.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(place.path, file.data)
            _save([step for step in steps() if step not in own])
    return start.text if start else "", file.text if file else "", notes


def _undone(file: ClientFile, old: ClientFile, step: Step, notes: list[str]) -> ClientFile:
    """For a file that was edited after the step, or that the step never reached."""
    now, changes = file.entries, {step.entry: old.entries.get(step.entry)}
    for name, entry in now.items():  # The entry may have been renamed.
        if name not in old.entries and names_profile(entry, step.place.profile):
            changes[name] = None
    for name in step.moved:
        entry = old.entries[name]
        if name in now and now[name] != entry:
            taken, name = name, next(new for n in count(1) if (new := name + "-restored" * n) not in now)
            entry = entry | ({"name": name} if "name" in entry else {})
            notes.append(f"You have a new {taken}, so the old one is back as {name}.")
        changes[name] = entry
    changes = {name: entry for name, entry in changes.items() if now.get(name) != entry}
    text = file.edited(changes) if changes else file.text
    return replace(file, text=text, document=formats.parse(text, file.place.path))


def _back_up(file: ClientFile) -> str:
    folder().mkdir(mode=0o700, exist_ok=True)
    stem = f"{file.place.client.id}-{time.strftime('%Y%m%d-%H%M%S')}"
    names = (f"{stem}-{number}{file.place.path.suffix}" for number in count(1))
    name = next(name for name in names if not (folder() / name).exists())
    write_atomically(folder() / name, file.data, private=True)
    return name


def _file() -> Path:
    return folder() / "journal.json"


def _save(journal: list[Step]) -> None:
    text = json.dumps({"version": _VERSION, "steps": list(map(asdict, journal))}, indent=2)
    write_atomically(_file(), text.encode(), private=True)


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
