"""Add a client's servers to our config: once each, and never over one that is there."""

import hashlib
import re
from dataclasses import dataclass
from itertools import chain, count

from pydantic import ValidationError

from toolsift.clients import origins
from toolsift.clients.known import CLIENTS, KnownClient
from toolsift.clients.origins import Origin
from toolsift.clients.translate import Entry, Found
from toolsift.config import workflows
from toolsift.config.edit import Draft
from toolsift.config.settings import ServerSettings
from toolsift.text import compact_json

_NAME_CHARS = 60
# What decides which tools a server offers, and on what terms. Time-outs and the transport do not.
_IDENTITY = {"command", "args", "env", "cwd", "env_file", "url", "headers", "include", "exclude", "confirm"}


@dataclass(frozen=True)
class Merged:
    name: str
    is_new: bool


class Merger:
    """Adds servers to a draft of our config, and notes in `origins` which clients' entries each came from."""

    def __init__(self, draft: Draft) -> None:
        self._draft = draft
        config = draft.config()
        self._taken = {name.casefold() for name in (*config.servers, workflows.SERVER)}
        self.origins = origins.read(config)
        self._imported = {entry: name for name, origin in self.origins.items() for entry in origin.entries}
        self._known = {_identity(entry.settings): name for name, entry in reversed(list(config.servers.items()))}
        self._added_off: set[str] = set()

    def name_of(self, client: KnownClient, found: Found) -> str | None:
        """What our config calls this server, if it has it."""
        try:
            return self._name(client, _identity(ServerSettings.model_validate(found.entry)))
        except ValidationError:
            return None

    def _name(self, client: KnownClient, identity: str) -> str | None:
        return self._imported.get(_source(client, identity)) or self._known.get(identity)

    def add(self, client: KnownClient, found: Found) -> Merged | None:
        """None if it cannot be carried over, and then its notes say why."""
        if found.entry is None:
            return None
        try:
            settings = ServerSettings.model_validate(found.entry)
        except ValidationError as error:
            found.entry, found.notes = None, [f'its "{"/".join(map(str, error.errors()[0]["loc"]))}" is not valid']
            return None
        identity = _identity(settings)
        source = _source(client, identity)
        if (name := self._name(client, identity)) and not self._names_another_client(name, found, client):
            if name in self._added_off and not settings.disabled:  # One client has it off, and another on.
                self._draft.remove(name, "disabled")
            have = self._draft.config().servers[name].settings
            if identity != _identity(have):
                found.notes.append("toolsift's copy has been edited since, and that is the one that runs.")
            if source not in (origin := self.origins.setdefault(name, Origin(placed=True))).entries:
                origin.entries.append(source)
                self._widen(name, have, found.entry)
            return Merged(name, is_new=False)
        name = self._free_name(found.name, client)
        self._draft.set(name, value=found.entry)
        self._known.setdefault(identity, name)
        self._imported[source], self.origins[name] = name, Origin(entries=[source])
        self._taken.add(name.casefold())
        if settings.disabled:
            self._added_off.add(name)
        return Merged(name, is_new=True)

    def _names_another_client(self, name: str, found: Found, client: KnownClient) -> bool:
        """A model in one client should not meet a server that is called after another, such as `db-codex`."""
        others = "|".join(id_ for id_ in CLIENTS if id_ != client.id)
        came_from = self.origins.get(name, Origin()).entries
        is_its_own = name == found.name or any(source.startswith(f"{client.id} ") for source in came_from)
        return not is_its_own and bool(re.search(rf"-({others})(-\d+)?$", name))

    def namesakes(self, theirs: str, client: KnownClient) -> set[str]:
        family = re.compile(rf"{re.escape(_plain(theirs))}(-{client.id}(-\d+)?)?")
        return set(filter(family.fullmatch, self._known.values()))

    def _widen(self, name: str, have: ServerSettings, entry: Entry) -> None:
        """One server now serves both clients, so it gets the longer time-outs, and the login that either has."""
        for key, seconds in {"timeout": have.timeout, "startTimeout": have.start_timeout}.items():
            if entry.get(key, 0) > seconds:
                self._draft.set(name, key, value=entry[key])
        if "oauth" in entry and "oauth" not in have.model_fields_set:
            self._draft.set(name, "oauth", value=entry["oauth"])

    def _free_name(self, theirs: str, client: KnownClient) -> str:
        plain = _plain(theirs)
        numbered = (f"{plain}-{client.id}" + (f"-{number}" if number > 1 else "") for number in count(1))
        return next(name for name in chain([plain], numbered) if name.casefold() not in self._taken)


def _plain(name: str) -> str:
    """The last part of a path such as github.com/team/notes, but a package's name with its scope."""
    kept = name if name.startswith("@") else name.rstrip("/").rpartition("/")[2]
    return re.sub(r"[^\w-]+", "-", kept)[:_NAME_CHARS].strip("-") or "server"


def _source(client: KnownClient, identity: str) -> str:
    return f"{client.id} {identity}"


def _identity(settings: ServerSettings) -> str:
    values = {key: getattr(settings, key) for key in sorted(_IDENTITY)}
    ordered = {key: sorted(value.items()) if isinstance(value, dict) else value for key, value in values.items()}
    text = re.sub(r":-(\$\w+|%\w+%)?\}", "}", compact_json(ordered).replace("${env:", "${"))
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()
