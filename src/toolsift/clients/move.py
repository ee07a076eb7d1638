"""What becomes of the servers in one client's file.

There is one rule: a server moves only if all that decided how it behaved can be kept. The same rule is put to the
servers that moved earlier, so `setup` mends what it can, puts back the rest, and `doctor` reports just those things.
"""

import glob
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from toolsift import limits
from toolsift.catalog.tool import Catalog, Json, Tool, as_object
from toolsift.clients import entry as our_entry
from toolsift.clients import journal, places
from toolsift.clients.reading import ClientFile, servers_in
from toolsift.clients.rules import policy_of
from toolsift.clients.rules.policy import READING_TOOLS, Policy, Rule, Verdict
from toolsift.clients.translate import DEFAULT_TIMEOUT, Entry, Found, names_profile
from toolsift.config.files import read_text
from toolsift.config.load import Config
from toolsift.config.settings import ProfileSettings, ServerSettings
from toolsift.errors import ConfigError
from toolsift.text import compact_json, matches_any, quoted, some


@dataclass(frozen=True)
class Trial:
    """What starting a server behind toolsift showed."""

    failure: str = ""
    catalog: Catalog = field(default_factory=Catalog)
    """Only the tools that the server's own filters leave."""
    has_login: bool = False
    """Whether toolsift has a login or other credentials for it."""
    offers_login: bool = False


@dataclass(frozen=True)
class Change:
    """A setting that our config needs, for a server to behave as it did in the client."""

    server: str
    keys: tuple[str, ...]
    """Within the server's entry."""
    value: object
    fault: str
    """What is wrong without it."""


@dataclass
class Move:
    """One file's part in `setup`. Servers go by the client's names for them, unless a docstring says otherwise."""

    file: ClientFile
    policy: Policy
    servers: dict[str, Found]
    """Those in the file, and those that moved out of it earlier."""
    entry_name: str = our_entry.NAME
    names: dict[str, str] = field(default_factory=dict)
    """What our config calls each server that is in the file."""
    earlier: dict[str, str] = field(default_factory=dict)
    """The same for those that moved earlier, and that the client still gets through toolsift."""
    namesakes: set[str] = field(default_factory=set)
    """Other servers of our config that have those names: another client's, or this one's before it was edited."""
    stays: dict[str, str] = field(default_factory=dict)
    """Those that stay in the client, with the reason."""
    returns: dict[str, str] = field(default_factory=dict)
    """Those that should not have moved, with the reason."""
    doubled: dict[str, str] = field(default_factory=dict)
    """Those that are back in the file just as they left it, and that the client gets through toolsift too."""
    verdicts: dict[str, Verdict] = field(default_factory=dict)

    @classmethod
    def of(cls, file: ClientFile, config: Config, folder: Path) -> "Move":
        """With nothing to move yet."""
        found = servers_in(file, None)
        servers = {server.name: server for server in found if server.scope == "user"}
        stays = {server.name: server.notes[0] for server in found if server.name not in servers}
        name = next((name for name in reversed(servers) if servers[name].is_toolsift), our_entry.NAME)
        earlier, doubled, originals, entries = dict[str, str](), dict[str, str](), dict[str, Any](), file.entries
        if our_entry.is_ours(file.place, entries.get(name), config):
            for moved, old in journal.moves_from(file.place):
                for server in (server for server in servers_in(old, None) if server.scope == "user"):
                    theirs, ours = server.name, moved.get(server.name, "")
                    if not _is_offered(config, file.place.profile, ours):
                        continue
                    if entries.get(theirs) == old.entries[theirs]:
                        doubled[theirs] = ours
                    elif theirs not in servers:
                        earlier[theirs], originals[theirs], servers[theirs] = ours, old.entries[theirs], server
        return cls(
            file, policy_of(file, folder, originals), servers, name, earlier=earlier, stays=stays, doubled=doubled
        )

    @property
    def moved(self) -> dict[str, str]:
        return {theirs: ours for theirs, ours in self.names.items() if theirs not in self.stays}

    @property
    def served(self) -> dict[str, str]:
        """All that the client will get through toolsift."""
        return {theirs: ours for theirs, ours in self.earlier.items() if theirs not in self.returns} | self.moved

    @property
    def withdrawn(self) -> set[str]:
        """Our names of the servers that the client must no longer get through toolsift, since it has them itself."""
        back = {self.earlier[name] for name in self.returns}
        return (back | {ours for name, ours in self.doubled.items() if name in self.stays}) - set(self.served.values())

    @property
    def copied(self) -> set[str]:
        """Our names of the servers to keep in our config. One that stays is among them, so that it can be mended there.

        But an entry that the user wrote may offer all of our config, and would be a way round the rules on it.
        """
        if self.existing is None or self.moved or names_profile(self.existing, self.file.place.profile):
            return set(self.names.values())
        return {ours for theirs, ours in self.names.items() if not self._has_rules(theirs)}

    def _has_rules(self, name: str) -> bool:
        verdict = self.verdicts.get(name) or self.policy.judge(name, [], self.entry_name)
        return bool(verdict.stays or verdict.exclude or verdict.confirm or self.why_unfit(name))

    @property
    def existing(self) -> object:
        return self.file.entries.get(self.entry_name)

    def keep_all(self, reason: str) -> None:
        self.stays |= dict.fromkeys(self.moved, reason)

    def why_unfit(self, name: str) -> str:
        """What the server's entry has that cannot be kept, or ""."""
        found = self.servers[name]
        if found.entry is None:
            return found.notes[0]
        if variable := our_entry.folder_variable(self.file.place, found.entry):
            return f"it uses {variable}, which only the client knows"
        return found.stays and f"{found.stays} in {self.file.place.path}"

    def judge(self, config: Config, trials: Mapping[str, Trial]) -> None:
        """Put the rule to each server, now that its tools are known. `trials` goes by our names."""
        for theirs, ours in self.moved.items():
            if reason := trials[ours].failure or self._why_not(theirs, ours, config, trials[ours]):
                self.stays[theirs] = reason
        for theirs, ours in self.earlier.items():
            # One that is down today is judged by the rules alone.
            trial = trials.get(ours, Trial("it was not tried"))
            if reason := self.why_unfit(theirs) or self._why_not(theirs, ours, config, trial):
                self.returns[theirs] = reason

    def _why_not(self, theirs: str, ours: str, config: Config, trial: Trial) -> str:
        client, tools, is_new = self.file.place.client, trial.catalog.tools, theirs not in self.earlier
        verdict = self.verdicts[theirs] = self.policy.judge(theirs, tools, self.entry_name, moved=not is_new)
        if verdict.stays or trial.failure:
            return verdict.stays
        if is_new and not tools:
            return "it lists no tools that its filters allow"
        if client.shows_apps and (apps := [quoted(tool["name"]) for tool in tools if _has_app(tool)]):
            return f"{client.title} shows an MCP App for {some(apps, 3)}, which it cannot do through toolsift"
        if (url := config.servers[ours].settings.url) and not trial.has_login:
            log_in = f"Run `{config.command('login', ours)}`, then setup again"
            if self.servers[theirs].logs_in or _is_logged_in(client.logins, url):
                return f"{client.title} logs in to it, and toolsift has no login yet. {log_in}"
            if is_new and trial.offers_login:
                return f"it takes a login, which {client.title} may have and toolsift has not. {log_in}"
        return ""

    def visible(self, name: str, catalog: Catalog) -> Catalog:
        """Without the tools that the client's rules deny."""
        denied = self.verdicts.get(name, Verdict()).exclude
        return Catalog([tool for tool in catalog.tools if not matches_any(tool["name"], denied)], catalog.instructions)

    def settings(self, config: Config, shared: Collection[str] = ()) -> Iterator[Change]:
        """What the client gave its servers that their entries in our config lack. The user's own values are kept.

        `shared` has our names of the servers whose values may be another client's.
        """
        client = self.file.place.client
        for theirs, ours in self.served.items():
            have, written = config.servers[ours].settings, self.servers[theirs].entry or {}
            given = have.model_fields_set
            if have.command and client.environment != "basic" and "inherit_env" not in given:
                yield Change(ours, ("inheritEnv",), True, f"does not get the variables that {client.title} gave it")
            timeouts = {
                "timeout": ("timeout", written.get("timeout", max(self.policy.timeout, DEFAULT_TIMEOUT))),
                "startTimeout": ("start_timeout", written.get("startTimeout", 0)),
            }
            for key, (name, seconds) in timeouts.items():
                if seconds > getattr(have, name) and (name not in given or ours in shared):
                    yield Change(ours, (key,), seconds, f"has a shorter {key} than the {seconds:g} s that it had")
            if theirs in self.earlier:
                yield from _repairs_after_first_release(ours, have, written)

    def rules(self, config: Config) -> dict[str, list[str]]:
        """The globs that the client's profile lacks under "exclude" and "confirm"."""
        profile = config.settings.profiles.get(self.file.place.profile, ProfileSettings())
        lacking: dict[str, list[str]] = {}
        for theirs, ours in self.served.items():
            own = config.servers[ours].settings
            for key in ("exclude", "confirm"):
                for pattern in getattr(self.verdicts.get(theirs, Verdict()), key):
                    whole = f"{glob.escape(ours)}.{pattern}"
                    held = matches_any(pattern, (*getattr(own, key), *own.exclude, *getattr(profile, key)))
                    # A glob may fit an included tool even if, taken as a name, it is not included.
                    offered = glob.has_magic(pattern) or matches_any(pattern, own.include)
                    if offered and not (held or matches_any(whole, getattr(profile, key))):
                        lacking.setdefault(key, []).append(whole)
        return lacking

    def allowance(self, names: Iterable[str], *, stated_only: bool = False) -> list[str]:
        """For these servers, what ran without a question and no longer will, and the line that would allow it."""
        lost = [(rule, tool) for name in sorted(names) for rule, tool in self.verdicts.get(name, Verdict()).unasked]
        lost = [(rule, tool) for rule, tool in lost if rule.file or not stated_only]
        if not (lost and self.policy.how_to_allow):
            return []
        by_place: dict[str, list[tuple[Rule, Tool]]] = {}
        for rule, tool in lost:
            by_place.setdefault(self.policy.how_to_allow(rule, self.entry_name, ())[0], []).append((rule, tool))
        advice = []
        for group in by_place.values():
            rule, tools = group[0][0], [tool for _, tool in group]
            reading = all(tool.read_only for tool in tools)
            where, line = self.policy.how_to_allow(rule, self.entry_name, READING_TOOLS if reading else ())
            ids = some(list(dict.fromkeys(tool.id for tool in tools)), 3)
            scope = "every read-only tool" if reading else 'every tool that has no "confirm" in toolsift\'s config'
            advice.append(
                f"{ids} ran without a question, by {rule.text}. Through toolsift the client asks first, so an "
                f"unattended run stops. To allow {scope}, add this {where}:\n    {line}"
            )
        return advice

    def entry(self, config: Config) -> Entry:
        servers = [(config.servers[ours], self.servers[theirs].entry or {}) for theirs, ours in self.served.items()]
        return our_entry.build(self.file.place, config, servers, self.existing, self.policy.timeout)

    def entry_faults(self, config: Config) -> list[str]:
        """Those that `setup` mends, which it does only in an entry that it wrote."""
        if not our_entry.is_ours(self.file.place, self.existing, config):
            return []
        return our_entry.faults(self.file.place, self.existing, self.entry(config))

    def edits(self, config: Config) -> dict[str, Any]:
        """To the client's file: each entry to write, and None for each to remove."""
        if not (self.moved or self.returns or self.entry_faults(config)):
            return {}
        back = {name: self.policy.entries[name] for name in self.returns}
        return {self.entry_name: self.entry(config), **back, **dict.fromkeys(self.moved)}


def _is_offered(config: Config, profile_name: str, name: str) -> bool:
    profile, server = config.settings.profiles.get(profile_name), config.servers.get(name)
    in_profile = profile and matches_any(name, profile.servers) and not matches_any(name, profile.exclude_servers)
    return bool(in_profile and server and not server.settings.disabled)


def _has_app(tool: Json) -> bool:
    meta = as_object(tool.get("_meta"))
    return bool(meta.get("ui") or meta.get("ui/resourceUri"))


def _is_logged_in(pattern: str, url: str) -> bool:
    """Only the URL is looked for. The tokens beside it are the client's."""
    for path in places.find(pattern):
        with suppress(ConfigError):
            return compact_json(url) in read_text(path, limits.CLIENT_FILE_BYTES)
    return False


def _repairs_after_first_release(name: str, have: ServerSettings, written: Entry) -> Iterator[Change]:
    """What version 0.1.0 left out of a server's entry, or changed in it."""
    login = have.oauth.model_dump(by_alias=True, exclude_unset=True)
    for key, value in written.get("oauth", {}).items() if have.url else ():
        if key not in login or (key == "scopes" and any(" " in scope for scope in login[key])):
            yield Change(name, ("oauth", key), value, f'lacks its "oauth.{key}"')
    for key in written.keys() & {"args", "url", "include"}:
        ours, theirs = compact_json(getattr(have, key)), compact_json(written[key])
        old, new = (
            (re.sub(r"\([^\"]*", "", ours), theirs) if key == "include" else (ours, _without_variable_defaults(theirs))
        )
        if ours != theirs and old == new:
            yield Change(name, (key,), written[key], f"has its {quoted(key)} misread")


def _without_variable_defaults(text: str) -> str:
    return re.sub(r":-\$\w+\}", ":-}", text)
