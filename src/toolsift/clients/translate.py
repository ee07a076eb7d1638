"""Turn one entry of a client's file into one of ours."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import PureWindowsPath
from typing import Any

from toolsift.clients import variables
from toolsift.clients.formats import at
from toolsift.clients.known import Client
from toolsift.errors import ConfigError
from toolsift.text import compact_json, quoted, some

Entry = dict[str, Any]

_TRANSPORTS = {"http": "http", "streamablehttp": "http", "sse": "sse", "remote": None}
_HELPERS = ("headersHelper", "http_headers_helper")
_FILTERS = {
    "include": ("includeTools", "enabled_tools", "available_tools"),
    "exclude": ("excludeTools", "disabledTools", "disabled_tools"),
}
_GUARDS = ("sandboxEnabled", "sandbox", "tools")
_MEANINGLESS = ("name", "source", "bundled", "display_name", "id", "gallery", "version")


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


def command_line(entry: object) -> list[str]:
    """An entry's program and arguments, however its client spells them."""
    command = at(entry, ["command"]) or at(entry, ["cmd"]) or []
    if isinstance(command, dict):  # Zed's older form
        return _words(command.get("path") or [], "path") + _words(command.get("args"), "args")
    return _words(command, "command") + _words(at(entry, ["args"]), "args")


def translate(client: Client, name: str, entry: object) -> Found:
    try:
        if not isinstance(entry, dict):
            raise ConfigError("it is not an object with a command or a URL")
        if _runs_toolsift(command_line(entry)) or name == "toolsift":
            return Found(name, None, ["it is toolsift itself"], is_toolsift=True)
        rest = {key: value for key, value in entry.items() if value is not None and key not in _MEANINGLESS}
        ours = _address(client, rest, command_line(entry)) | _rules(client, rest)
    except ConfigError as error:
        return Found(name, None, [str(error)])
    lost = [quoted(key) for key, value in rest.items() if value]
    notes = [f"toolsift has no place for {some(lost)}."] if lost else []
    guard = next((key for key, value in rest.items() if value and key in _GUARDS), None)
    stays = f"toolsift cannot keep up its {quoted(guard)}" if guard else ""
    return Found(name, {key: value for key, value in ours.items() if value or key == "include"}, notes, stays=stays)


def _runs_toolsift(words: list[str]) -> bool:
    programs = [PureWindowsPath(word).name.lower().removesuffix(".exe").partition("@")[0] for word in words]
    in_a_shell = any(re.search(r"\btoolsift[\"']? serve\b", word) for word in words)
    return programs[:1] == ["toolsift"] or ("toolsift" in programs and "serve" in words) or in_a_shell


def _address(client: Client, rest: Entry, words: list[str]) -> Entry:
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
    env = {name: client.dialect.translate(value) for name, value in env.items()}
    env |= {name: variables.secret(name) for name in _words(rest.pop("env_keys", None), "env_keys")}
    if url:
        return _remote(client, rest, _text(url, "url"), "http" if streamable else kind, env)
    env |= {name: f"${{{name}:-}}" for name in _words(rest.pop("env_vars", None), "env_vars") if name not in env}
    program, *args = map(client.dialect.translate, words)
    folders = {key: client.dialect.translate(_text(rest.pop(key, ""), key)) for key in ("cwd", "envFile")}
    return {"command": program, "args": args, "env": env, **folders}


def _remote(client: Client, rest: Entry, url: str, kind: str, env: Mapping[str, str]) -> Entry:
    spelling = re.sub("[-_]", "", kind.lower())
    if (kind and spelling not in _TRANSPORTS) or re.match(r"(?!https?:)\w+://", url, re.IGNORECASE):
        raise ConfigError(f"toolsift does not speak its transport, {quoted(kind or url.partition(':')[0])}")
    options = rest["requestOptions"] = dict(_mapping(rest.get("requestOptions"), "requestOptions"))
    written = _texts(_take(rest, "headers", "http_headers") or options.pop("headers", None), "headers")
    headers = {name: client.dialect.translate(value, remote=True) for name, value in written.items()}
    for name, value in env.items():  # Goose fills headers from the entry's own variables
        own = re.compile(rf"\$(?:\{{\$\}}\{{{re.escape(name)}\}}|{re.escape(name)}\b)")
        headers = {key: value.join(own.split(header)) for key, header in headers.items()}
    headers |= {key: f"${{{name}}}" for key, name in _texts(rest.pop("env_http_headers", None), "headers").items()}
    if token := rest.pop("bearer_token_env_var", None):
        headers["Authorization"] = f"Bearer ${{{token}}}"
    login = _take(rest, "oauth", "auth")
    oauth = {
        ours: client.dialect.translate(value) if isinstance(value, str) else value
        for ours, theirs in (("clientId", "CLIENT_ID"), ("clientSecret", "CLIENT_SECRET"), ("scopes", "scope"))
        if (value := at(login, [ours]) or at(login, [theirs]))
    }
    return {
        "type": _TRANSPORTS[spelling] if kind else client.bare_url,
        "url": client.dialect.translate(url, remote=True),
        "headers": headers,
        "oauth": oauth,
    }


def _rules(client: Client, rest: Entry) -> Entry:
    switches = rest.pop("disabled", False), rest.pop("enabled", True)
    if not all(isinstance(switch, bool) for switch in switches):
        raise ConfigError('"enabled" and "disabled" should be true or false, without quotes')
    ours: Entry = {"description": str(rest.pop("description", "")), "disabled": switches != (False, True)}
    for key, spellings in _FILTERS.items():
        given = next((spelling for spelling in spellings if spelling in rest), None)
        # To Goose alone, an empty list means every tool.
        if given and ((names := _words(rest.pop(given), given)) or given != "available_tools"):
            ours[key] = names
    tools = rest.pop("tools", None)
    if isinstance(tools, list) and tools != ["*"]:
        ours["include"] = _words(tools, "tools")
    elif isinstance(tools, dict):
        ours["confirm"] = [name for name, own in tools.items() if at(own, ["approval_mode"]) == "prompt"]
        off = [name for name, own in tools.items() if at(own, ["enabled"]) is False]
        ours["exclude"] = [*ours.get("exclude", ()), *off]
        rest["tools"] = any(set(_mapping(own, "tools")) - {"approval_mode", "enabled"} for own in tools.values())
    if rest.get("default_tools_approval_mode") == "prompt":
        del rest["default_tools_approval_mode"]
        ours["confirm"] = ["*"]
    for theirs, (key, per_second) in client.timeouts.items():
        if re.fullmatch(r"[1-9][0-9]{0,11}(\.[0-9]+)?|0\.[0-9]*[1-9]", str(rest.get(theirs))):  # quoted or not
            seconds = float(rest.pop(theirs)) / per_second
            ours[key] = int(seconds) if seconds.is_integer() else seconds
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
