"""Turn one entry of a client's file into one of ours."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import PureWindowsPath
from typing import Any

from toolsift.clients import variables
from toolsift.clients.formats import at
from toolsift.clients.known import ALL_KEYS, KnownClient
from toolsift.config.settings import ServerSettings
from toolsift.errors import ConfigError
from toolsift.text import compact_json, quoted, some

Entry = dict[str, Any]

DEFAULT_TIMEOUT: float = ServerSettings.model_fields["timeout"].default
_TRANSPORTS = {"http": "http", "streamablehttp": "http", "sse": "sse", "remote": None}
_HELPERS = ("headersHelper", "http_headers_helper")
_FILTERS = {
    "include": ("includeTools", "enabled_tools", "available_tools"),
    "exclude": ("excludeTools", "disabledTools", "disabled_tools"),
}
_LABELS = ("name", "source", "bundled", "display_name", "id", "gallery", "version", "metadata", "icon", "title")
_APPROVALS = ("autoApprove", "trust")
# Losing these lifts no restriction and breaks no call.
_HARMLESS = (
    *("alwaysAllow", "alwaysLoad", "required", "omit_tools_from", "type", "transportType"),
    *("supports_parallel_tool_calls", "timeout"),
)
_OAUTH = {
    "clientId": ("clientId", "CLIENT_ID", "client_id"),
    "clientSecret": ("clientSecret", "CLIENT_SECRET", "client_secret"),
    "scopes": ("scopes", "scope"),
    "callbackPort": ("callbackPort", "callback_port"),
    "redirectUri": ("redirectUri", "redirect_uri", "callback_url"),
    "clientMetadataUrl": ("clientMetadataUrl",),
    "issuer": ("issuer",),
    "resource": ("resource",),
}
_METADATA_PATH = re.compile(r"/\.well-known/(oauth-authorization-server|openid-configuration)")
_ADDRESSES = {"command", "cmd", "url", "httpUrl", "serverUrl", "uri"}
_APPROVAL_MODES = (None, "auto", "approve", "prompt", "writes")


@dataclass
class Found:
    """A server in a client's file."""

    name: str
    entry: Entry | None
    """As our config would have it. None if it cannot be carried over, and then `notes` says why."""
    notes: list[str] = field(default_factory=list)
    scope: str = "user"
    is_toolsift: bool = False
    stays: str = ""
    """Why the client would behave differently without it, though it can be imported."""
    logs_in: bool = False
    """Whether its entry has settings for a login."""
    approvals: list[str] = field(default_factory=list)
    """Its keys that spare its tools the client's question, which `rules` reads."""


def flattened(entry: object) -> object:
    """Cline nests how a server is reached under "transport"."""
    if isinstance(entry, dict) and isinstance(entry.get("transport"), dict):
        return {key: value for key, value in entry.items() if key != "transport"} | entry["transport"]
    return entry


def is_off(entry: object) -> bool:
    return at(entry, ["disabled"]) is True or at(entry, ["enabled"]) is False


def command_words(entry: object) -> list[str]:
    """An entry's program and arguments, however its client spells them."""
    entry = flattened(entry)
    command = at(entry, ["command"]) or at(entry, ["cmd"]) or []
    if isinstance(command, dict):  # This is Zed's older form.
        return _words(command.get("path") or [], "path") + _words(command.get("args"), "args")
    return _words(command, "command") + _words(at(entry, ["args"]), "args")


def names_profile(entry: object, profile: str) -> bool:
    return ("--profile", profile) in pairwise(command_words(entry))


def translate(client: KnownClient, name: str, entry: object) -> Found:
    """Only the keys that this client reads are translated. Any other is reported, and may keep the server there."""
    entry = flattened(entry) if "transportType" in client.keys else entry
    try:
        if not isinstance(entry, dict):
            raise ConfigError("it is not an object with a command or a URL")
        if _runs_toolsift(command_words(entry)) or name == "toolsift":
            return Found(name, None, ["it is toolsift itself"], is_toolsift=True)
        given = {str(key): value for key, value in entry.items() if value is not None and not _is_label(str(key))}
        known = {*client.keys, *client.timeouts, "description"}
        rest = {key: value for key, value in given.items() if key in known}
        foreign = {key: value for key, value in given.items() if key not in known}
        if foreign.keys() & _ADDRESSES and not rest.keys() & _ADDRESSES:
            raise ConfigError(f"{client.title} does not read {quoted(min(foreign.keys() & _ADDRESSES))}")
        ours = _address(client, rest, command_words(rest)) | _rules(client, rest)
    except ConfigError as error:
        return Found(name, None, [str(error)])
    ours = {key: value for key, value in ours.items() if value or key == "include"}
    login = given.get("oauth") or given.get("auth")
    found = Found(name, ours, logs_in=bool(login) and not is_off(login))
    if foreign.get("enabled") is True:
        del foreign["enabled"]
    found.approvals = [key for key in _APPROVALS if foreign.pop(key, None)]
    lost = {key: value for key, value in (rest | foreign).items() if value or key == "enabled"}
    for keys, note in (
        (lost.keys() - ALL_KEYS | lost.keys() & rest.keys(), "toolsift has no place for {}."),
        (lost.keys() & ALL_KEYS - rest.keys(), f"{client.title} is not known to read {{}}, so it is left out."),
    ):
        found.notes += [note.format(some(list(map(quoted, sorted(keys)))))] if keys else []
    if texts := variables.kept_as_text(ours):
        found.notes.append(f"{client.title} does not fill in {some(texts)} as written, so it stays plain text.")
    if guard := next((key for key, value in lost.items() if key not in _HARMLESS or isinstance(value, dict)), None):
        found.stays = f"toolsift cannot keep its {quoted(guard)}"
    return found


def _is_label(key: str) -> bool:
    return key in _LABELS or key.startswith(("_", "$", "//", "#", "comment", "note"))


def _runs_toolsift(words: list[str]) -> bool:
    programs = [PureWindowsPath(word).name.lower().removesuffix(".exe").partition("@")[0] for word in words]
    in_a_shell = any(re.search(r"\btoolsift[\"']? serve\b", word) for word in words)
    return programs[:1] == ["toolsift"] or ("toolsift" in programs and "serve" in words) or in_a_shell


def _address(client: KnownClient, rest: Entry, words: list[str]) -> Entry:
    """Takes from `rest` the keys that it understands."""
    kind = str(_take(rest, "type", "transport", "transportType") or "")
    nested_env = at(_take(rest, "command", "cmd"), ["env"])
    rest.pop("args", None)
    streamable = "httpUrl" in rest
    url = _take(rest, "httpUrl", "url", "serverUrl", "uri")
    if kind in ("builtin", "platform", "frontend"):
        raise ConfigError(f"it is built into {client.title}")
    if not words and not url:
        raise ConfigError("it has no command or URL: an extension or a hub supplies it")
    if words and url:
        raise ConfigError("it has both a command and a URL. Remove one of them")
    if helper := next((key for key in _HELPERS if key in rest), None):
        raise ConfigError(f"toolsift does not run a {quoted(helper)}")

    env = _texts(_take(rest, "env", "envs", "environment") or nested_env, "env")
    env = {name: client.dialect.translate(value, is_value=True) for name, value in env.items()}
    env |= {name: variables.secret(name) for name in _words(rest.pop("env_keys", None), "env_keys")}
    if url:
        return _remote(client, rest, _text(url, "url"), "http" if streamable else kind, env)
    env |= {name: f"${{{name}:-}}" for name in _forwarded(rest.pop("env_vars", None)) if name not in env}
    program, *args = map(client.dialect.translate, words)
    folders = {key: client.dialect.translate(_text(rest.pop(key, ""), key)) for key in ("cwd", "envFile")}
    return {"command": program, "args": args, "env": env, **folders}


def _forwarded(value: object) -> list[str]:
    """Codex takes a variable's name, or a table with its name and the machine that it comes from."""
    items = value if isinstance(value, list) else _words(value, "env_vars")
    if any(at(item, ["source"]) not in (None, "local") for item in items):
        raise ConfigError('its "env_vars" come from another machine')
    return _words([at(item, ["name"]) or item for item in items], "env_vars")


def _remote(client: KnownClient, rest: Entry, url: str, kind: str, env: Mapping[str, str]) -> Entry:
    spelling = re.sub("[-_]", "", kind.lower())
    if (kind and spelling not in _TRANSPORTS) or re.match(r"(?!https?:)\w+://", url, re.IGNORECASE):
        raise ConfigError(f"toolsift does not speak its transport, {quoted(kind or url.partition(':')[0])}")
    options = rest["requestOptions"] = dict(_mapping(rest.get("requestOptions"), "requestOptions"))
    written = _texts(_take(rest, "headers", "http_headers") or options.pop("headers", None), "headers")
    headers = {name: client.dialect.translate(value, remote=True, is_value=True) for name, value in written.items()}
    for name, value in env.items():  # Goose fills headers from the entry's own variables.
        own = re.compile(rf"\$(?:\{{\$\}}\{{{re.escape(name)}\}}|{re.escape(name)}\b)")
        headers = {key: value.join(own.split(header)) for key, header in headers.items()}
    headers |= {key: f"${{{name}}}" for key, name in _texts(rest.pop("env_http_headers", None), "headers").items()}
    if token := rest.pop("bearer_token_env_var", None):
        headers["Authorization"] = f"Bearer ${{{token}}}"
    return {
        "type": _TRANSPORTS[spelling] if kind else client.bare_url,
        "url": client.dialect.translate(url, remote=True),
        "headers": headers,
        "oauth": _oauth(client, rest),
    }


def _oauth(client: KnownClient, rest: Entry) -> Entry:
    """What it does not understand goes back into `rest`."""
    login = _take(rest, "oauth", "auth")
    beside = {"scopes": rest.pop("scopes", None), "resource": rest.pop("oauth_resource", None)}
    theirs = {**beside, **(login if isinstance(login, dict) else {}), "enabled": None}
    ours = {key: value for key, spellings in _OAUTH.items() if (value := _take(theirs, *spellings))}
    if audiences := theirs.pop("audiences", None):
        ours["authorizationParams"] = {"audience": " ".join(_words(audiences, "audiences"))}
    # The well-known path stands within or after the issuer's URL.
    if _METADATA_PATH.search(str(theirs.get("authServerMetadataUrl"))):
        ours["issuer"] = _METADATA_PATH.sub("", str(theirs.pop("authServerMetadataUrl")))
    rest |= {f"oauth.{key}": value for key, value in theirs.items()}
    if "scopes" in ours:
        ours["scopes"] = " ".join(_words(ours["scopes"], "scopes")).split()
    if client.id == "claude-code" and "callbackPort" in ours:  # The issuer knows the address with this host only.
        ours.setdefault("redirectUri", f"http://localhost:{ours['callbackPort']}/callback")
    return {key: client.dialect.translate(value) if isinstance(value, str) else value for key, value in ours.items()}


def _rules(client: KnownClient, rest: Entry) -> Entry:
    switches = rest.pop("disabled", False), rest.pop("enabled", True)
    if not all(isinstance(switch, bool) for switch in switches):
        raise ConfigError('"enabled" and "disabled" should be true or false, without quotes')
    ours: Entry = {"description": str(rest.pop("description", "")), "disabled": switches != (False, True)}
    for key, spellings in _FILTERS.items():
        given = next((spelling for spelling in spellings if spelling in rest), None)
        # To Goose alone, an empty list means every tool.
        if given and ((names := _words(rest.pop(given), given)) or given != "available_tools"):
            # Gemini CLI takes name(...) for name.
            ours[key] = [name.partition("(")[0] for name in names] if given == "includeTools" else names
    tools = rest.pop("tools", None)
    if isinstance(tools, list) and tools != ["*"]:
        ours["include"] = _words(tools, "tools")
    elif isinstance(tools, dict):
        for name, own in tools.items():
            own = dict(_mapping(own, "tools"))
            if own.get("approval_mode") in _APPROVAL_MODES and own.pop("approval_mode", None) in ("prompt", "writes"):
                ours.setdefault("confirm", []).append(name)
            if own.pop("enabled", True) is False:
                ours.setdefault("exclude", []).append(name)
            rest |= {f"tools.{name}.{key}": value for key, value in own.items()}
    # Which tools "writes" means is known only once they are listed, so `rules` carries it over.
    if rest.get(mode := "default_tools_approval_mode") in _APPROVAL_MODES and rest.pop(mode, None) == "prompt":
        ours["confirm"] = ["*"]
    if rest.get("experimental_environment") == "local":
        del rest["experimental_environment"]
    for theirs, (key, per_second) in client.timeouts.items():
        # The number may be in quotes.
        if re.fullmatch(r"[1-9][0-9]{0,11}(\.[0-9]+)?|0\.[0-9]*[1-9]", str(rest.get(theirs))):
            seconds = float(rest.pop(theirs)) / per_second
            seconds = int(seconds) if seconds.is_integer() else seconds
            ours["startTimeout" if key == "both" else key] = seconds
            # opencode's clock starts again at each sign of progress, so a short limit there is no limit on a call.
            if key == "both" and seconds > DEFAULT_TIMEOUT:
                ours["timeout"] = seconds
    return ours


def _take(rest: Entry, *spellings: str) -> Any:
    return next(filter(None, [rest.pop(key, None) for key in spellings]), None)


def _text(value: object, key: str) -> str:
    if not isinstance(value, str | int | float):
        raise ConfigError(f"{quoted(key)} should hold only text. Put its values in quotes")
    return value if isinstance(value, str) else compact_json(value)


def _words(value: object, key: str) -> list[str]:
    return [_text(word, key) for word in (value if isinstance(value, list) else [] if value is None else [value])]


def _mapping(value: object, key: str) -> Mapping[Any, Any]:
    if value and not isinstance(value, dict):
        raise ConfigError(f"{quoted(key)} should map names to values")
    return value if isinstance(value, dict) else {}


def _texts(value: object, key: str) -> dict[str, str]:
    return {str(name): _text(item, key) for name, item in _mapping(value, key).items() if item is not None}
