"""What `setup` will do: each client's move, and our config as it will be then, with a profile for each client."""

from collections.abc import Mapping, Sequence

from toolsift.clients import entry as our_entry
from toolsift.clients import journal, origins
from toolsift.clients.known import CLIENTS
from toolsift.clients.merging import Merger
from toolsift.clients.move import Move, Trial
from toolsift.clients.reading import ClientFile, servers_in
from toolsift.clients.translate import is_off
from toolsift.config.edit import Draft
from toolsift.config.load import Config
from toolsift.errors import ConfigError
from toolsift.text import matches_any, some


class Plan:
    """The moves out of `files`. `everyone` has every client's files, since a profile leaves out the others' servers."""

    def __init__(self, draft: Draft, files: Sequence[ClientFile], everyone: Sequence[ClientFile]) -> None:
        self._before = draft.config()
        self._everyone = everyone
        self._new: set[str] = set()
        self.moves = [Move.of(file, self._before, self._before.workspace) for file in files]
        merger = Merger(draft)
        for move in self.moves:
            self._import(move, merger)
        self._text, self.origins = draft.text, merger.origins
        config = draft.config()
        for move in self.moves:
            _keep_what_would_break(move, config)

    def _import(self, move: Move, merger: Merger) -> None:
        client = move.file.place.client
        for name, server in move.servers.items():
            if server.is_toolsift or name in move.earlier:
                continue
            if (switch := move.policy.is_off(name)) and server.entry:
                server.entry["disabled"] = True
            if not (merged := merger.add(client, server)):
                move.stays[name] = server.notes[0]
                continue
            move.names[name] = merged.name
            move.namesakes |= merger.namesakes(name, client) - {merged.name}
            if merged.is_new:
                self._new.add(merged.name)
            if (server.entry or {}).get("disabled"):
                move.stays[name] = "it is switched off" + (f" by {switch}" if switch else "")
            elif reason := move.why_unfit(name):
                move.stays[name] = reason

    @property
    def to_try(self) -> set[str]:
        """Our names of the servers whose tools have to be known."""
        return {name for move in self.moves for name in move.served.values()}

    def judge(self, config: Config, trials: Mapping[str, Trial]) -> None:
        for move in self.moves:
            move.judge(config, trials)

    def with_work(self) -> list[Move]:
        """The moves that change a file."""
        config = self._draft().config()
        return [move for move in self.moves if self._new & move.copied or move.edits(config) or self.repairs(move)]

    def repairs(self, move: Move) -> list[str]:
        """What our config and toolsift's entry lack, in words. That a server returns is not among it."""
        config = self._draft().config()
        rules = [
            f'The profile {move.file.place.profile} gets "{key}": {some(globs)}'
            for key, globs in move.rules(config).items()
        ]
        return [
            *(f"To mend: {fault}" for fault in faults_of(move, config)),
            *(f"{rule}, as in the client" for rule in rules),
            *(
                f"To mend: {name} is both here and behind toolsift"
                for name in move.withdrawn & {*move.doubled.values()}
            ),
        ]

    def drafted(self, taken: Sequence[Move]) -> Draft:
        """Our config as it would be with only these clients' moves."""
        draft, used = self._draft(), {name for move in taken for name in move.copied}
        for name in self._new - used:
            draft.remove(name)
        _write_profiles(draft, [move for move in taken if move.moved], self._new & used, self._everyone)
        for move in taken:
            config, label = draft.config(), move.file.place.profile
            shared = {name for name in move.moved.values() if len(self.origins[name].entries) > 1}
            for change in move.settings(config, shared):
                draft.set(change.server, *change.keys, value=change.value)
            for key, globs in move.rules(config).items():
                before = getattr(config.settings.profiles[label], key)
                draft.set_setting("profiles", label, key, value=[*before, *globs])
        return draft

    def _draft(self) -> Draft:
        return Draft(self._text, self._before.path, self._before.workspace, self._before.environment)


def withdraw(draft: Draft, moves: Sequence[Move]) -> None:
    """This is a step of its own, for after the clients' files have the servers back."""
    for move in (move for move in moves if move.withdrawn):
        label = move.file.place.profile
        before = draft.config().settings.profiles[label].exclude_servers
        draft.set_setting("profiles", label, "excludeServers", value=[*before, *sorted(move.withdrawn - {*before})])


def faults_of(move: Move, config: Config) -> list[str]:
    """In toolsift's entry, and in our config's copies of the servers that moved earlier."""
    earlier = set(move.earlier.values()) - set(move.moved.values())
    found = [f"its toolsift entry {fault}" for fault in move.entry_faults(config) if not move.moved]
    return found + [f"{change.server} {change.fault}" for change in move.settings(config) if change.server in earlier]


def _keep_what_would_break(move: Move, config: Config) -> None:
    if move.existing is not None and not our_entry.is_replaceable(move.file.place, move.existing, config):
        move.keep_all("the toolsift entry here has options of your own. Remove it, or move this server by hand")
    if is_off(move.existing):
        move.keep_all(f"the entry {move.entry_name} is switched off. Switch it on in {move.file.place.path}")
    for theirs, ours in move.moved.items():
        if config.servers[ours].settings.disabled:
            move.stays[theirs] = f"toolsift has it switched off. Run `{config.command('enable', ours)}`"
        elif problem := config.servers[ours].problem:
            move.stays[theirs] = problem
    try:
        if move.moved:
            move.file.edited(move.edits(config))
    except ConfigError as error:
        move.keep_all(str(error))


def _write_profiles(draft: Draft, moves: Sequence[Move], new: set[str], files: Sequence[ClientFile]) -> None:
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
