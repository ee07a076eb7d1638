"""Turn a server's settings into the exact command or URL to reach it by."""

import hashlib
import io
import os
import re
from collections.abc import Collection, Hashable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import pairwise
from pathlib import Path
from urllib.parse import urlsplit

from toolsift import masking
from toolsift.config import secrets
from toolsift.config.environment import inherited, network_variables, spelt, usual_folders, with_home
from toolsift.config.files import read_text
from toolsift.config.settings import ServerSettings
from toolsift.errors import ConfigError
from toolsift.text import compact_json, quoted

_REFERENCE = re.compile(
    r"\$\{(?:file:(?!-)(?P<file>[^}]{1,4096})"
    r"|(?:(?P<source>\w+):(?!-))?(?P<name>[A-Za-z_][\w.-]*|/|\$)(?::-(?P<default>[^}]*))?)\}"
)
_URL = re.compile(r"\w+://")
_PROJECT_RUNNERS = ("bundle", "cargo", "make", "npm", "pdm", "pixi", "pnpm", "poetry", "uv", "yarn")
_HEADER_NAME = re.compile(r"[!#$%&'*+.^_`|~0-9A-Za-z-]+")


@dataclass(frozen=True)
class Command:
    """All that a server's process is started with."""

    program: str
    args: tuple[str, ...] = field(repr=False)
    env: Mapping[str, str] = field(repr=False)
    """The entry's own variables."""
    cwd: Path
    key: str
    """A hash of all that decides which tools the server has. Its catalog is stored under it."""
    inherited: Mapping[str, str] = field(default_factory=dict, repr=False)
    """Its share of the window's variables."""

    @property
    def environment(self) -> dict[str, str]:
        """The child's whole environment. It is made for each start, to find a runner that was installed meanwhile."""
        path = [*filter(None, self.inherited.get("PATH", os.defpath).split(os.pathsep)), *usual_folders(self.inherited)]
        own = {spelt(name): value for name, value in self.env.items()}
        return {"PYTHONUTF8": "1", **self.inherited, "PATH": os.pathsep.join(dict.fromkeys(path)), **own}

    @property
    def launch(self) -> Hashable:
        """Equal only if the processes would be alike. It is a hash, so that it shows no secret."""
        return _digest(self.program, self.args, sorted(self.env.items()), sorted(self.inherited.items()), str(self.cwd))


@dataclass(frozen=True)
class Endpoint:
    """All that a connection to a remote server is made with."""

    url: str = field(repr=False)
    headers: Mapping[str, str] = field(repr=False)
    transport: str | None
    key: str
    config_options: tuple[str, ...] = field(default=(), compare=False)
    """What a `toolsift login` command needs to find this server."""
    environment: Mapping[str, str] = field(default_factory=dict, repr=False)
    """The window's proxy and certificate variables, in the case in which it has them."""

    @property
    def launch(self) -> Hashable:
        """Equal only if the connections would be alike. It is a hash, so that it shows no secret."""
        return _digest(self.url, sorted(self.headers.items()), self.transport, sorted(self.environment.items()))


@dataclass(frozen=True)
class ApiAddress:
    """All that an HTTP API with an OpenAPI spec is reached with."""

    spec: str = field(repr=False)
    """A URL, which is a `file:` one for a file."""
    base_url: str = field(repr=False)
    headers: Mapping[str, str] = field(repr=False)
    credentials: Mapping[str, str] = field(repr=False)
    """By the name of the spec's security scheme."""
    key: str
    environment: Mapping[str, str] = field(default_factory=dict, repr=False)
    fixed_values: tuple[str, ...] = field(default=(), repr=False)
    """The text of its tools' fixed arguments. Some specs take a credential as an ordinary parameter."""

    @property
    def has_credentials(self) -> bool:
        return bool(self.headers or self.credentials or self.fixed_values)

    @property
    def launch(self) -> Hashable:
        return _digest(self.key, sorted(self.environment.items()), self.fixed_values)


Address = Command | Endpoint
"""How an MCP server is reached."""


@dataclass(frozen=True)
class Variables:
    """What `${...}` may stand for."""

    workspace: Path
    environment: Mapping[str, str] = field(repr=False)
    from_file: Mapping[str, str] = field(default_factory=dict, repr=False)
    used_secrets: set[str] = field(default_factory=set)
    """The names of the stored secrets that it has filled in so far."""

    def for_server(self, settings: ServerSettings) -> "Variables":
        """With those of its `envFile`, which hold throughout its entry."""
        own = replace(self, used_secrets=set())
        return replace(own, from_file=_read_env_file(own.path(settings.env_file))) if settings.env_file else own

    def expand(self, text: str) -> str:
        if "\0" in text:
            raise ConfigError("a value holds a NUL character. Remove it.")
        return _REFERENCE.sub(self._value, text)

    def path(self, text: str) -> Path:
        return self.workspace / with_home(self.expand(text), self.environment)

    def _value(self, reference: re.Match[str]) -> str:
        source, name, default = reference.group("source", "name", "default")
        if file := reference["file"]:
            text = read_text(self.workspace / with_home(file, self.environment)).strip()
            if "\0" in text:
                raise ConfigError(f"{file} is not a text file. Check the path.")
            masking.remember(text)
            return text
        if source == "secret":
            return self._secret(name, default)
        if source not in (None, "env"):
            raise ConfigError(f"toolsift cannot fill in {reference[0]}. Use ${{NAME}} or ${{secret:NAME}}.")
        value = (None if source else self._built_in(name)) or self.from_file.get(
            name, self.environment.get(spelt(name))
        )
        masking.remember_likely({name: value or ""})
        if default is not None:
            return value or default
        if value is None:
            raise ConfigError(
                f"the variable {name} is not set. Set it where toolsift is started (in your client's entry for "
                f"toolsift, under env), or give a default: ${{{name}:-value}}."
            )
        return value

    def _secret(self, name: str, default: str | None) -> str:
        if (value := secrets.get(name, self.environment)) is not None:
            masking.remember(value)
            self.used_secrets.add(name)
            return value
        if default is None:
            raise ConfigError(secrets.not_set(name))
        return default

    def _built_in(self, name: str) -> str | None:
        return {
            "workspaceFolder": str(self.workspace),
            "workspaceFolderBasename": self.workspace.name,
            "userHome": with_home("~", self.environment),
            "pathSeparator": os.sep,
            "/": os.sep,
            "$": "$",
        }.get(name)


def resolve(settings: ServerSettings, variables: Variables, private: Collection[str] = ()) -> Address | ApiAddress:
    """`private` names the variables that hold toolsift's own secrets."""
    if settings.openapi:
        return _api(settings, variables)
    return _command(settings, variables, private) if settings.command else _endpoint(settings, variables)


def variables_named_in(text: str) -> set[str]:
    return {spelt(reference["name"]) for reference in _REFERENCE.finditer(text) if reference["name"]}


def with_fixed_values(settings: ServerSettings, variables: Variables) -> ServerSettings:
    """Fill in the variables in tools' fixed arguments."""
    tools = {}
    for pattern, own in settings.tools.items():
        values = {
            key: variables.expand(value) if isinstance(value, str) else value for key, value in own.arguments.items()
        }
        masking.remember_likely({key: value for key, value in values.items() if isinstance(value, str)})
        tools[pattern] = own.model_copy(update={"arguments": values}) if values else own
    return settings.model_copy(update={"tools": tools})


def files_named_by(settings: ServerSettings, variables: Variables) -> tuple[Path, ...]:
    """The files that a server's values come from."""
    texts = [settings.command, settings.url, settings.cwd, settings.env_file, *settings.args]
    texts += [settings.openapi, settings.base_url, *settings.credentials.values()]
    for values in (settings.env, settings.headers, *(own.arguments for own in settings.tools.values())):
        texts += [value for value in values.values() if isinstance(value, str)]
    names = [reference["file"] for text in texts for reference in _REFERENCE.finditer(text)]
    with suppress(ConfigError):
        names.append(variables.expand(settings.env_file))
        names += [] if _URL.match(spec := variables.expand(settings.openapi).strip()) else [spec]
    names = [with_home(name, variables.environment) for name in names if name and "\0" not in name]
    return tuple(variables.workspace / name for name in names)


def depends_on_folder(folder: Path, program: str, args: Sequence[str]) -> bool:
    """Whether a command means something else in another folder, as `node .`, `python -m app` and `npm start` do."""
    if Path(program).stem in _PROJECT_RUNNERS and not {"dlx", "exec", "tool"} & set(args[:1]):
        return True
    modules = [module.partition(".")[0] for flag, module in pairwise(args) if flag == "-m"]
    paths = [arg.rpartition("=")[2] for arg in args] + modules + [f"{module}.py" for module in modules]
    paths += [program] if Path(program).name != program else []
    return any(path and not os.path.isabs(path) and os.path.exists(folder / path) for path in paths)  # noqa: PTH110, PTH117


def _command(settings: ServerSettings, variables: Variables, private: Collection[str]) -> Command:
    program = with_home(variables.expand(settings.command), variables.environment)
    args = tuple(variables.expand(arg) for arg in settings.args)
    env = {**variables.from_file, **{name: variables.expand(value) for name, value in settings.env.items()}}
    if bad := [name for name in env if not name or "=" in name or "\0" in name]:
        raise ConfigError(f'{quoted(bad[0])} cannot name a variable. Write "env" as {{"NAME": "value"}}.')
    masking.remember_likely(env, args)
    cwd = variables.path(settings.cwd)
    # Without the folder, where it cannot matter, a catalog filled in a terminal serves a client started elsewhere.
    folder = str(cwd) if settings.cwd or depends_on_folder(cwd, program, args) else ""
    key = _digest(program, args, sorted(env.items()), folder, settings.sampling)
    return Command(program, args, env, cwd, key, inherited(variables.environment, settings.inherit_env, private))


def _endpoint(settings: ServerSettings, variables: Variables) -> Endpoint:
    url = _web_address(variables.expand(settings.url), "url", "https://example.com/mcp")
    headers = _headers(settings, variables)
    key = _digest(url, sorted(headers.items()), settings.type, settings.sampling)
    return Endpoint(url, headers, settings.type, key, environment=network_variables(variables.environment))


def _api(settings: ServerSettings, variables: Variables) -> ApiAddress:
    spec, version = variables.expand(settings.openapi).strip(), ""
    if _URL.match(spec):
        spec = _web_address(spec, "openapi", "https://example.com/openapi.json")
    else:
        file = Path(os.path.abspath(variables.path(settings.openapi.strip())))  # noqa: PTH100 - a link may be repointed
        spec = file.as_uri()
        with suppress(OSError):  # An edited file gets a new key, so that its stored catalog is not used.
            version = f"{file.stat().st_size} {file.stat().st_mtime_ns}"
    base_url = settings.base_url and _web_address(
        variables.expand(settings.base_url), "baseUrl", "https://example.com/v1"
    )
    headers = _headers(settings, variables)
    # One that is blank, as "${KEY:-}" may be, is not sent.
    credentials = {
        name: text for name, value in settings.credentials.items() if (text := variables.expand(value).strip())
    }
    masking.remember_likely({f"credential {number}": value for number, value in enumerate(credentials.values())})
    key = _digest("openapi", spec, version, base_url, sorted(headers.items()), sorted(credentials.items()))
    tools = with_fixed_values(settings, variables).tools.values()
    fixed = tuple(value for tool in tools for value in tool.arguments.values() if isinstance(value, str))
    return ApiAddress(spec, base_url, headers, credentials, key, network_variables(variables.environment), fixed)


def _web_address(text: str, key: str, example: str) -> str:
    try:
        parts = urlsplit(url := text.strip())
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and url.isprintable()
    except ValueError:
        valid = False
    if not valid:
        raise ConfigError(f'"{key}" is not a web address. Write it like "{example}".')
    masking.remember_likely({}, [url])
    return url


def _headers(settings: ServerSettings, variables: Variables) -> dict[str, str]:
    headers = {name: variables.expand(value).strip() for name, value in settings.headers.items()}
    masking.remember_likely(headers)
    for name, value in headers.items():
        if not (_HEADER_NAME.fullmatch(name) and value.isascii() and value.isprintable()):
            raise ConfigError(f"the header {quoted(name)} cannot be sent. Keep it to printable ASCII, on one line.")
    return headers


def _read_env_file(path: Path) -> dict[str, str]:
    from dotenv.parser import parse_stream

    values = {}
    for binding in parse_stream(io.StringIO(read_text(path), newline=None)):
        if binding.error or "\0" in binding.original.string:
            raise ConfigError(f"{path}, line {binding.original.line}: write each line as NAME=value.")
        if binding.key and binding.value is not None:
            values[binding.key] = binding.value
    return values


def _digest(*parts: object) -> str:
    return hashlib.sha256(compact_json(parts).encode(errors="surrogateescape")).hexdigest()
