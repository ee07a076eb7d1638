"""What `setup` will do: which servers move out of each client, which stay, and the profile that each client gets."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from toolsift.clients import entry as our_entry
from toolsift.clients import journal, origins, switches
from toolsift.clients.known import CLIENTS
from toolsift.clients.merging import Merger
from toolsift.clients.origins import Origins
from toolsift.clients.reading import ClientFile, servers_in
from toolsift.clients.translate import Entry, Found
from toolsift.config.edit import Draft
from toolsift.config.load import Config
from toolsift.errors import ConfigError
from toolsift.text import matches_any, quoted


@dataclass
class Move:
    """One file's part."""

    file: ClientFile
    servers: dict[str, Found]
    entry_name: str = our_entry.NAME
    names: dict[str, str] = field(default_factory=dict)
    """What our config calls each server that it has."""
    namesakes: set[str] = field(default_factory=set)
    """Other servers of our config that have those names: another client's, or this one's before it was edited."""
    stays: dict[str, str] = field(default_factory=dict)
    """With the reason."""

    @property
    def moved(self) -> dict[str, str]:
        return {theirs: ours for theirs, ours in self.names.items() if theirs not in self.stays}

    def keep(self, problems: Mapping[str, str]) -> None:
        """`problems` goes by our names."""
        self.stays |= {theirs: problems[ours] for theirs, ours in self.moved.items() if problems.get(ours)}

    def keep_all(self, reason: str) -> None:
        self.stays |= dict.fromkeys(self.moved, reason)

    def keep_restricted(self, tools: Mapping[str, Iterable[str]]) -> None:
        """`tools` has the names of each server's tools, under our name for the server."""
        for theirs, ours in self.moved.items():
            for tool in tools[ours]:
                if switches.restricts(self.file.place, self.file.document, theirs, tool):
                    self.stays[theirs] = f"the client's rule on {quoted(tool)} would no longer apply"

    def entry(self, config: Config) -> Entry:
        servers = [(config.servers[ours], self.servers[theirs].entry or {}) for theirs, ours in self.moved.items()]
        return our_entry.build(self.file.place, config, servers, self.file.entries.get(self.entry_name))

    def text_after(self, config: Config) -> str:
        return self.file.edited({self.entry_name: self.entry(config)} | dict.fromkeys(self.moved))


def import_into(draft: Draft, files: Sequence[ClientFile]) -> tuple[list[Move], set[str], Origins]:
    """Returns each file's move, the names that are new to our config, and where our servers came from."""
    merger, moves, new = Merger(draft), [], set()
    for file in files:
        client, found = file.place.client, servers_in(file, None)
        move = Move(file, {server.name: server for server in found if server.scope == "user"})
        move.stays = {server.name: server.notes[0] for server in found if server.name not in move.servers}
        for name, server in move.servers.items():
            if server.is_toolsift:
                move.entry_name = name
            elif not (merged := merger.add(client, server)):
                move.stays[name] = server.notes[0]
            else:
                move.names[name] = merged.name
                move.namesakes |= merger.namesakes(name, client) - {merged.name}
                if merged.is_new:
                    new.add(merged.name)
                if reason := "it is switched off" if (server.entry or {}).get("disabled") else server.stays:
                    move.stays[name] = reason
        moves.append(move)

    config = draft.config()
    for move in moves:
        _keep_what_would_break(move, config)
    return moves, new, merger.origins


def _keep_what_would_break(move: Move, config: Config) -> None:
    place, existing = move.file.place, move.file.entries.get(move.entry_name)
    if existing is not None and not our_entry.is_replaceable(place, existing, config):
        move.keep_all("the toolsift entry here has options of your own. Remove it, or move this server by hand")
    if hidden := switches.why_hidden(place, move.file.document, move.entry_name, existing):
        move.keep_all(hidden)
    off = {name: f"toolsift has it switched off. Run `{config.command('enable', name)}`" for name in config.servers}
    move.keep({name: off[name] if own.settings.disabled else own.problem for name, own in config.servers.items()})
    try:
        if move.moved:
            move.text_after(config)
    except ConfigError as error:
        move.keep_all(str(error))


def write_profiles(draft: Draft, moves: Sequence[Move], new: set[str], files: Sequence[ClientFile]) -> None:
    """Profiles exclude, so that a server which the user adds later appears in every client.

    `files` are those of every client, moving or not. A profile that exists loses none of its own servers.
    """
    profiles, steps = draft.config().settings.profiles, journal.steps()
    of_clients = _of_clients(draft, files, steps)
    # What `import` brought in was everyone's until now, and becomes its client's as it moves.
    unplaced = {name for name, origin in origins.read(draft.config()).items() if not origin.placed}
    arriving = {name for move in moves for name in move.moved.values()} & unplaced
    ours = {*CLIENTS, *(step.place.profile for step in steps)} & set(profiles)
    for label in sorted(ours | {move.file.place.profile for move in moves}):
        mine = [move for move in moves if move.file.place.profile == label]
        own = {name for move in mine for name in move.moved.values()}
        earlier = {name for step in steps if step.place.profile == label for name in step.moved.values()}
        not_own = {name for move in mine for name in (*move.names.values(), *move.namesakes)} - earlier
        profile = profiles.get(label)
        before = list(profile.exclude_servers) if profile else []
        others = new | arriving | not_own | (set() if profile else of_clients)
        excluded = [name for name in dict.fromkeys([*before, *sorted(others)]) if name not in own]
        if excluded != before or not profile:
            draft.set_setting("profiles", label, "excludeServers", value=excluded)
        if profile and (missing := sorted(name for name in own if not matches_any(name, profile.servers))):
            draft.set_setting("profiles", label, "servers", value=[*profile.servers, *missing])


def _of_clients(draft: Draft, files: Sequence[ClientFile], steps: Sequence[journal.Step]) -> set[str]:
    """The servers of our config that came from some client."""
    merger = Merger(draft)
    names = {merger.name_of(file.place.client, server) for file in files for server in servers_in(file, None)}
    names |= {name for step in steps for name in step.moved.values()}
    return {name for name in draft.config().servers if name in names}
