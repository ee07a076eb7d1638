"""Read a config file into settings, and explain what is wrong with it."""

import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from toolsift import masking
from toolsift.config import jsonc, workflows
from toolsift.config.address import (
    Address,
    ApiAddress,
    Endpoint,
    Variables,
    files_named_by,
    resolve,
    variables_named_in,
    with_fixed_values,
)
from toolsift.config.environment import with_home
from toolsift.config.files import read_text
from toolsift.config.paths import default_config, model_source
from toolsift.config.settings import Approval, Section, ServerSettings, Settings, ToolSettings, spellings_of
from toolsift.config.workflows import WorkflowFile
from toolsift.errors import ConfigError
from toolsift.text import closest, command_line, did_you_mean, matches_any, quoted, some

SERVER_NAME_CHARS = 100
# VS Code says "servers". Ours comes first, and is what a new file gets.
_SERVER_ROOTS = ("mcpServers", "servers")
_API_KEYS = ("openapi", "baseUrl", "credentials")
_CLIENTS_ROOTS = ("mcp", "context_servers")
_RULES = ("include", "exclude", "confirm", "pin", "readOnly")
_EXPECTED = {
    "string_type": "text in double quotes",
    "tuple_type": 'a list, like ["a", "b"]',
    "dict_type": 'an object, like {"name": "value"}',
    "model_type": 'an object, like {"name": "value"}',
    "bool_type": "true or false",
    "bool_parsing": "true or false",
    "int_type": "a whole number",
    "int_parsing": "a whole number",
    "float_type": "a number",
    "float_parsing": "a number",
}

S = TypeVar("S", bound=Section)
KeyPath = Sequence[str | int]


@dataclass(frozen=True)
class ServerEntry:
    """One server of the file. It has an address unless it is disabled or has a problem."""

    name: str
    settings: ServerSettings
    address: Address | ApiAddress | None = None
    problem: str = ""
    approval: Approval = "first-use"
    per_window: bool = True
    """This and `approval` are the entry's own settings, or else those at the top level of the file."""
    workflows: tuple[WorkflowFile, ...] | None = None
    """For the one server that is made of files, and has no address."""
    upstream: object = None
    """For a server that a program has added, and has no address either: the `Upstream` that it made."""
    files: tuple[Path, ...] = ()
    """The files that its values come from."""
    secrets: frozenset[str] = frozenset()
    """The names of the stored secrets that are in its values."""


@dataclass(frozen=True)
class Config:
    """A config file, resolved for one workspace folder and one environment."""

    path: Path
    workspace: Path
    settings: Settings = field(default_factory=Settings)
    servers: Mapping[str, ServerEntry] = field(default_factory=dict)
    warnings: tuple[str, ...] = ()
    store_url: str = field(default="", repr=False)
    environment: Mapping[str, str] = field(default_factory=dict, repr=False)
    read_at: int = field(default=0, compare=False)
    """When its file was about to be read, in nanoseconds."""

    @cached_property
    def is_default(self) -> bool:
        return self.path.resolve() == default_config().resolve()

    @cached_property
    def id(self) -> str:
        """What approvals are kept under. No path is in the default config's, which may move, or in replicas'."""
        return "default" if self.store_url or self.is_default else str(self.path.resolve())

    def command(self, *words: str) -> str:
        """A command for the user to run, which acts on this config."""
        return command_line(["toolsift", *words, *self.options])

    @property
    def options(self) -> tuple[str, ...]:
        return () if self.is_default else ("--config", str(self.path))

    @property
    def model(self) -> str | Path:
        """`search.model`: a folder, which may be relative to the config's, or else a name on the hub."""
        return model_source(with_home(self.settings.search.model, self.environment), self.path.parent)

    def check_profile(self, name: str | None) -> None:
        if name is not None and name not in self.settings.profiles:
            hint = did_you_mean(name, self.settings.profiles) or ' Add it under "profiles".'
            raise ConfigError(f"{self.path} has no profile {quoted(name)}.{hint}")

    def check_served(self, profile: str | None, mode: str | None) -> None:
        """The options of `serve`."""
        if mode == "code" and not self.settings.scripts:
            raise ConfigError(f'--mode code needs scripts, and {self.path} has "scripts": false.')
        self.check_profile(profile)

    def server(self, name: str) -> ServerEntry:
        if name not in self.servers:
            known = f"It has {some(list(self.servers))}." if self.servers else f"Add one with `{self.command('add')}`."
            hint = did_you_mean(name, self.servers) or f" {known}"
            raise ConfigError(f"{self.path} has no server {quoted(name)}.{hint}")
        return self.servers[name]

    def variables(self, server: str) -> Variables:
        """What `${...}` stands for in that server's entry."""
        return Variables(self.workspace, self.environment).for_server(self.server(server).settings)


def load(path: Path, workspace: Path, environment: Mapping[str, str]) -> Config:
    """A file that does not exist yet is an empty config."""
    now = time.time_ns()
    return replace(from_text(read_text(path) if path.exists() else "", path, workspace, environment), read_at=now)


def from_text(text: str, path: Path, workspace: Path, environment: Mapping[str, str]) -> Config:
    text = "{}" if jsonc.is_blank(text) else text
    return _Reader(text, Config(path, workspace, environment=dict(environment))).config()


def is_server_name(name: str) -> bool:
    return name.strip() == name and name.isprintable() and 0 < len(name) <= SERVER_NAME_CHARS


def servers_key(document: Mapping[str, Any]) -> str:
    present = [key for key in _SERVER_ROOTS if key in document]
    return next((key for key in present if document[key]), [*present, *_SERVER_ROOTS][0])


class _Reader:
    """Turns one file's text into a `Config`. It keeps the syntax tree, so that an error can name its line."""

    def __init__(self, text: str, empty: Config) -> None:
        self.text = text
        self.empty = empty
        self.path = empty.path
        self.variables = Variables(empty.workspace, empty.environment)
        self.private: set[str] = set()
        self.last_place = (0, 1)
        try:
            self.root = jsonc.parse(text, str(self.path))
        except ConfigError:
            if self.path.suffix.lower() in (".toml", ".yaml", ".yml"):
                raise ConfigError(f"{self.path} is not JSON. {self.advice_to_import()}") from None
            raise
        self.warnings: list[str] = []

    def config(self) -> Config:
        document = self.root.value
        if not isinstance(document, dict):
            raise ConfigError(f'{self.where(())}: the file should be an object, like {{"mcpServers": {{}}}}.')
        root = servers_key(document)
        if root not in document:
            self.refuse_misplaced_servers(document)
        entries = document.get(root) or {}
        if not isinstance(entries, dict):
            raise ConfigError(f'{self.where([root])}: "{root}" should be an object with a key for each server.')

        settings = self.section(Settings, {key: value for key, value in document.items() if key != root}, ())
        for at, meant in _unknown_keys(settings, ()):
            # To ignore one of these keys could grant too much.
            if meant in ("approval", "store") or (at[0] == "profiles" and len(at) > 1):
                hint = f'Did you mean "{meant}"?' if meant else "Remove it."
                raise ConfigError(f"{self.where(at)}: {_dotted(at)} is not a key. {hint}")
            if len(at) == 1 and at[0] in _RULES:
                self.warnings.append(f"{self.where(at)}: {_dotted(at)} is ignored here. Put it in a server or profile.")
            elif (meant and at != ("model",)) or len(at) > 1:  # The rest of the top level may be a client's own.
                self.ignore(at, meant)
        if root != "servers" and document.get("servers"):
            self.warnings.append(f'{self.where(["servers"])}: "servers" is ignored. Move its entries to "mcpServers".')
        self.private = variables_named_in(settings.store)
        with masking.held_by(str(self.path), entries):
            servers = {name: self.server(name, entry, (root, name)) for name, entry in entries.items()}
            store_url = self.store_url(settings.store)
            rules = entries.get(workflows.SERVER, {})
            servers = {name: _with_defaults(entry, settings) for name, entry in servers.items()}
            servers = self.with_workflows(servers, rules, (root, workflows.SERVER), settings)
        if not settings.scripts and "code" in (settings.mode, *(own.mode for own in settings.profiles.values())):
            raise ConfigError(f'{self.where(["scripts"])}: the mode "code" needs scripts. Change one of the two.')
        for name, profile in settings.profiles.items():
            for glob in (*profile.servers, *profile.exclude_servers):
                if glob != "*" and not any(matches_any(server, [glob]) for server in servers):
                    where, hint = self.where(["profiles", name]), did_you_mean(glob, servers)
                    self.warnings.append(f"{where}: in profile {quoted(name)}, {quoted(glob)} fits no server.{hint}")
        return replace(
            self.empty, settings=settings, servers=servers, warnings=tuple(self.warnings), store_url=store_url
        )

    def store_url(self, written: str) -> str:
        try:
            url = self.variables.expand(written).strip()
        except ConfigError as error:
            raise ConfigError(f'{self.where(["store"])}: in "store", {error}') from None
        masking.remember_likely({}, [url])
        if written and not url.startswith(("postgresql://", "postgres://")):
            raise ConfigError(f'{self.where(["store"])}: "store" should be like "postgresql://USER@HOST/DATABASE".')
        return url

    def with_workflows(
        self, servers: dict[str, ServerEntry], entry: object, at: KeyPath, settings: Settings
    ) -> dict[str, ServerEntry]:
        """An entry called "workflows" that has no command or URL holds the rules for the workflow files."""
        files = workflows.read_all(self.path) if settings.scripts else ()
        if not isinstance(entry, dict) or entry.keys() & {"command", "url", "serverUrl", "httpUrl", "openapi"}:
            if files:
                self.warnings.append(f"{self.where(at)}: this server hides the workflow files. Rename it.")
            return servers
        others = {name: server for name, server in servers.items() if name != workflows.SERVER}
        if not files:
            return others
        own = self.server(workflows.SERVER, {**entry, "command": workflows.SERVER}, at)
        return others | {own.name: replace(own, address=None, approval="off", workflows=None if own.problem else files)}

    def refuse_misplaced_servers(self, document: Mapping[str, Any]) -> None:
        for key, value in document.items():
            if key in _CLIENTS_ROOTS:
                raise ConfigError(f'{self.where([key])}: found "{key}" but no "mcpServers". {self.advice_to_import()}')
            looks_like_server = isinstance(value, dict) and {"command", "url", "openapi"} & value.keys()
            if looks_like_server or closest(key, _SERVER_ROOTS):
                raise ConfigError(
                    f'{self.where([key])}: found {quoted(key)} but no "mcpServers". '
                    'Servers go inside it: {"mcpServers": {"NAME": {"command": "..."}}}.'
                )

    def advice_to_import(self) -> str:
        command = command_line(["toolsift", "import", str(self.path)])
        return f"If it is a client's file, leave it as it is, and copy its servers with `{command}`."

    def server(self, name: str, entry: object, at: KeyPath) -> ServerEntry:
        off = isinstance(entry, dict) and (entry.get("disabled") is True or entry.get("enabled") is False)
        try:
            settings = self.server_settings(name, entry, at)
        except ConfigError as error:
            return ServerEntry(name, ServerSettings.model_construct(disabled=off), problem="" if off else str(error))
        if off or settings.disabled:
            return ServerEntry(name, settings.model_copy(update={"disabled": True}))
        files = files_named_by(settings, self.variables)
        try:
            variables = self.variables.for_server(settings)
            if isinstance(address := resolve(settings, variables, self.private), Endpoint):
                address = replace(address, config_options=self.empty.options)
            filled = with_fixed_values(settings, variables)
            return ServerEntry(name, filled, address, files=files, secrets=frozenset(variables.used_secrets))
        except ConfigError as error:
            return ServerEntry(
                name, settings, None, f"{self.where(at)}: in server {quoted(name)}, {error}", files=files
            )

    def server_settings(self, name: str, entry: object, at: KeyPath) -> ServerSettings:
        if not is_server_name(name):
            raise ConfigError(
                f"{self.where(at)}: {quoted(name)} cannot name a server. "
                f"Use 1 to {SERVER_NAME_CHARS} printable characters, with no space at either end."
            )
        if isinstance(entry, dict):
            entry = self.without_api_keys(entry, at)
        # A misspelt key may have been meant to restrict the server, so it is an error rather than ignored.
        for key in entry if isinstance(entry, dict) else ():
            if meant := _misspelling_of(key, ServerSettings):
                raise ConfigError(f'{self.where([*at, key])}: {quoted(key)} is not a key. Did you mean "{meant}"?')
        settings = self.section(ServerSettings, entry, at)
        for key_path, meant in _unknown_keys(settings, at):
            if meant:
                raise ConfigError(
                    f'{self.where(key_path)}: {quoted(key_path[-1])} is not a key. Did you mean "{meant}"?'
                )
            if key_path != (*at, "enabled"):
                self.ignore(key_path, meant)
        # Everything else speaks of ids or listed names, so a rule written with one must not silently do nothing.
        prefixes = (f"{name}.", f"{name}__")
        changes: dict[str, Any] = {}
        for rule in ("include", "exclude", "confirm", "pin"):
            globs = getattr(settings, rule)
            changes[rule] = tuple(dict.fromkeys([*globs, *(glob.removeprefix(p) for glob in globs for p in prefixes)]))
        tools: dict[str, ToolSettings] = {}
        for glob, own in settings.tools.items():
            bare = next((glob.removeprefix(prefix) for prefix in prefixes if glob.startswith(prefix)), glob)
            for key in (glob, bare):
                given = {setting: getattr(own, setting) for setting in own.model_fields_set}
                tools[key] = tools[key].model_copy(update=given) if key in tools else own
        if settings.openapi:  # toolsift keeps no session with an API, so a token needs none of its own.
            changes["shared"] = True
        return settings.model_copy(update=changes | {"tools": tools})

    def without_api_keys(self, entry: dict[str, Any], at: KeyPath) -> dict[str, Any]:
        """In an MCP server's entry, keys like an API's are another client's, which has its own use for them."""
        if not any(entry.get(key) for key in ("command", *spellings_of(ServerSettings, "url"))):
            return entry
        foreign = [key for key in entry if (_misspelling_of(key, ServerSettings) or key) in _API_KEYS]
        for key in foreign:
            self.warnings.append(
                f"{self.where([*at, key])}: {_dotted([*at, key])} is ignored in an MCP server's entry."
            )
        return {key: value for key, value in entry.items() if key not in foreign}

    def section(self, model: type[S], value: object, at: KeyPath) -> S:
        try:
            return model.model_validate(value)
        except ValidationError as failure:
            error = failure.errors()[0]
            key_path = [*at, *error["loc"]]
            raise ConfigError(f"{self.where(key_path)}: {_dotted(key_path)}{_explain(error)}.") from None

    def ignore(self, at: KeyPath, meant: str | None) -> None:
        hint = f' Did you mean "{meant}"?' if meant else ""
        self.warnings.append(f"{self.where(at)}: {_dotted(at)} is not a toolsift key, so it is ignored.{hint}")

    def where(self, at: KeyPath) -> str:
        node = self.root.nearest(at)
        position = node.key_start or node.start
        self.last_place = position, jsonc.line_of(self.text, position, self.last_place)
        return f"{self.path}, line {self.last_place[1]}"


def _with_defaults(entry: ServerEntry, settings: Settings) -> ServerEntry:
    per_window = settings.per_window if entry.settings.per_window is None else entry.settings.per_window
    return replace(entry, approval=entry.settings.approval or settings.approval, per_window=per_window)


def _dotted(at: KeyPath) -> str:
    return quoted(".".join(map(str, at)), 160)


def _explain(error: ErrorDetails) -> str:
    """What is wrong with a value, without echoing it: it may be a secret."""
    if error["type"] == "value_error":
        return f": {error['ctx']['error']}"
    if expected := _EXPECTED.get(error["type"]):
        return f" should be {expected}"
    return " " + error["msg"].removeprefix("Input ").replace("'", '"')


@lru_cache(maxsize=1_024)  # The same few keys come in every entry.
def _misspelling_of(key: str, model: type[Section]) -> str | None:
    known = [spelling for name in model.model_fields for spelling in spellings_of(model, name)]
    return None if key in known else closest(key, known, cutoff=0.8)


def _unknown_keys(section: Section, at: KeyPath) -> Iterator[tuple[KeyPath, str | None]]:
    """Each key that no setting takes, with the one that it may be a misspelling of."""
    for key in section.model_extra or ():
        yield (*at, key), _misspelling_of(key, type(section))
    for name, info in type(section).model_fields.items():
        value, inner = getattr(section, name), (*at, info.alias or name)
        if isinstance(value, Section):
            yield from _unknown_keys(value, inner)
        elif isinstance(value, dict):
            for key, item in value.items():
                if isinstance(item, Section):
                    yield from _unknown_keys(item, (*inner, key))
