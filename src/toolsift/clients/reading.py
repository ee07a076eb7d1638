"""The servers in a client's file, with what the rest of that file says about them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from typing import Any

from toolsift import limits
from toolsift.catalog.tool import as_list, as_object
from toolsift.clients import formats, variables
from toolsift.clients.formats import at, by_name
from toolsift.clients.known import ALL_KEYS, CLIENTS, KnownClient
from toolsift.clients.places import Place
from toolsift.clients.translate import Entry, Found, translate
from toolsift.config.address import depends_on_folder
from toolsift.config.files import read_exactly
from toolsift.errors import ConfigError
from toolsift.text import matches_any, quoted, some

_SCOPES = ("local", "project", "user", "elsewhere")


@dataclass(frozen=True)
class ClientFile:
    """A client's file as it was read: its exact text, and that text parsed."""

    place: Place
    text: str
    encoding: str
    document: dict[str, Any]

    @property
    def root(self) -> tuple[str, ...]:
        *preferred, usual = self.place.client.roots
        for root in preferred:  # A server that is called like the root is not the root.
            if isinstance(servers := at(self.document, root), dict) and "type" not in servers:
                return root
        return usual

    @property
    def entries(self) -> dict[str, Any]:
        servers = at(self.document, self.root)
        if servers is None and self.place.client.id == "claude-code" and _is_bare(self.document):
            servers = self.document
        if servers and not isinstance(servers, dict | list):
            raise ConfigError(f"{self.place.path}: {quoted(self.root[-1])} should hold servers. Correct the file.")
        return by_name(servers)

    @property
    def data(self) -> bytes:
        return self.text.encode(self.encoding)

    def read_again(self) -> "ClientFile":
        """A file of many megabytes is parsed again only if it has changed."""
        unchanged = read_exactly(self.place.path, limits.CLIENT_FILE_BYTES) == (self.text, self.encoding)
        return self if unchanged else read(self.place)

    def edited(self, changes: dict[str, Any]) -> str:
        return formats.edited(
            self.text, self.document, self.place.path, self.root, changes, as_list=self.place.client.is_list
        )


def read(place: Place, source: Path | None = None) -> ClientFile:
    """`source` is a copy to read in place of the file."""
    text, encoding = read_exactly(source or place.path, limits.CLIENT_FILE_BYTES)
    return ClientFile(place, text, encoding, formats.parse(text, place.path))


def servers_in(file: ClientFile, project: Path | None) -> list[Found]:
    """As the client sees them in `project`. With None, only those that it has in every project."""
    place = file.place
    scope = "project" if place.project else "user"
    servers = [replace(translate(place.client, name, entry), scope=scope) for name, entry in file.entries.items()]
    if place.client.id == "claude-code":
        servers = _with_projects(file, servers, project)
    for server in servers:
        if server.entry and place.client.id == "opencode":
            server.entry |= _opencode_filters(as_object(file.document.get("tools")), server.name)
        if server.entry and (folder := place.project or (project if server.scope == "local" else None)):
            server.entry = _tied_to(folder, server.entry)
    return servers


def _tied_to(project: Path, entry: Entry) -> Entry:
    """A project's entry as it must be in our config, which is read in other folders too."""

    def fixed(value: Any) -> Any:
        if isinstance(value, str):
            value = value.replace("${workspaceFolder}", variables.literal(str(project)))
            return value.replace("${workspaceFolderBasename}", variables.literal(project.name))
        if isinstance(value, dict):
            return {key: fixed(item) for key, item in value.items()}
        return list(map(fixed, value)) if isinstance(value, list) else value

    tied: Entry = fixed(entry)
    for key in tied.keys() & {"cwd", "envFile"}:
        if not tied[key].startswith(("~", "${")):
            tied[key] = str(project / tied[key])
    if "command" in tied and depends_on_folder(project, tied["command"], tied.get("args", ())):
        tied.setdefault("cwd", str(project))
    return tied


def _opencode_filters(tools: dict[str, Any], name: str) -> dict[str, list[str]]:
    """opencode switches tools on and off by globs on `server_tool`."""
    off, on = ([glob for glob, own in tools.items() if own is state] for state in (False, True))
    own_off, own_on = ([g.removeprefix(f"{name}_") for g in globs if g.startswith(f"{name}_")] for globs in (off, on))
    if matches_any(f"{name}_", off):
        return {"include": own_on, "exclude": [glob for glob in own_off if glob != "*"]}
    return {"exclude": own_off} if own_off else {}


def _is_bare(document: dict[str, Any]) -> bool:
    """Claude Code's plugins put their servers at the top level."""
    return bool(document) and all(as_object(entry).keys() & {"command", "url"} for entry in document.values())


def apply_precedence(servers: Sequence[Found]) -> None:
    """Among one client's servers, the narrowest scope takes a name, with its whole entry."""
    for server in servers:
        best = min((other.scope for other in servers if other.name == server.name), key=_SCOPES.index)
        if server.entry and server.scope != best:
            server.entry, server.notes = None, [f"the {best} entry of that name replaces it"]


def recognise(path: Path) -> KnownClient:
    """Whose file this is, by where it lies, its shape and its name. Refuses if a doubt that matters is left."""
    file = read(Place(CLIENTS["cursor"], path))
    if not file.document:
        raise ConfigError(f"{path} is empty. Check that it is the right file.")
    fitting = [
        client
        for client in CLIENTS.values()
        for root in client.roots
        if isinstance(servers := at(file.document, root), dict | list)
        and (isinstance(servers, list) == client.is_list)
        and (root != ("mcp",) or "mcpServers" not in file.document)
    ]
    if not fitting and ("projects" in file.document or _is_bare(file.document)):
        return CLIENTS["claude-code"]
    if not fitting:
        roots = sorted({client.roots[-1][0] for client in CLIENTS.values()})
        raise ConfigError(f"{path} has no servers: found none of {some(roots)}. Check that it is the right file.")
    for depth in (2, 1):
        if named := [client for client in fitting if _ends_like(path, client, depth)]:
            fitting = named
            break
    else:
        if "projects" in file.document:
            return CLIENTS["claude-code"]
        # Trying HTTP and then SSE suits Cline's entries too.
        fitting = [client for client in fitting if client.bare_url != "sse"] or fitting
    if len(fitting) > 1:  # Whoever's file it is, its keys were meant as they are written.
        fitting = [replace(client, keys=ALL_KEYS) for client in fitting]

    for name, entry in replace(file, place=Place(fitting[0], path)).entries.items():
        readings = [_meaning(translate(client, name, entry)) for client in fitting]
        if any(reading != readings[0] for reading in readings):
            ids = some(list(dict.fromkeys(client.id for client in fitting)), 20)
            raise ConfigError(
                f"{path} could be several clients' file, and they read the variables or the time-out in {quoted(name)} "
                f"differently. Say whose it is with --from: {ids}."
            )
    return fitting[0]


def _meaning(found: Found) -> object:
    return found.entry and {key: value for key, value in found.entry.items() if key != "type"}


def _ends_like(path: Path, client: KnownClient, depth: int) -> bool:
    patterns = (re.sub(r"<\w*\||>", "", pattern) for pattern in (*client.user_files, *client.project_files))
    return any(path.match("/".join(PurePosixPath(p).parts[-depth:])) for p in patterns if "*." not in p)


def _with_projects(file: ClientFile, servers: list[Found], project: Path | None) -> list[Found]:
    """Claude Code keeps each project's own servers, and those it switched off, in the user's file."""
    for folder, own in as_object(file.document.get("projects")).items():
        local, off = by_name(at(own, ["mcpServers"])), as_list(at(own, ["disabledMcpServers"]))
        if not (local or off):
            continue
        if Path(str(folder)) != project:
            note = f"it belongs to the project {folder}"
            servers += [Found(name, None, [note], scope="elsewhere") for name in local]
            continue
        servers += [replace(translate(file.place.client, name, entry), scope="local") for name, entry in local.items()]
        for server in servers:
            if server.entry and server.name in off:
                server.entry["disabled"] = True
    return servers
