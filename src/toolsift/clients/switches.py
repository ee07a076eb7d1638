"""What a client's file says about a server outside the server's own entry."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from toolsift.clients import formats
from toolsift.clients.formats import at
from toolsift.clients.places import Place
from toolsift.config.files import read_text
from toolsift.text import matches_any

Document = Mapping[str, Any]


def is_off(place: Place, document: Document, name: str) -> bool:
    if place.client.id != "gemini-cli":
        return False
    allowed, state = at(document, ["mcp", "allowed"]), beside(place.path.with_name("mcp-server-enablement.json"))
    switch = state.get(name, state.get(name.lower()))
    excluded = name in names(at(document, ["mcp", "excluded"]))
    return excluded or bool(allowed and name not in names(allowed)) or False in (switch, at(switch, ["enabled"]))


def filters(place: Place, document: Document, name: str) -> dict[str, list[str]]:
    """opencode switches tools on and off by globs on `server_tool`."""
    off, on = (_opencode_tools(place, document, state) for state in (False, True))
    own_off, own_on = ([g.removeprefix(f"{name}_") for g in globs if g.startswith(f"{name}_")] for globs in (off, on))
    if matches_any(f"{name}_", off):
        return {"include": own_on, "exclude": [glob for glob in own_off if glob != "*"]}
    return {"exclude": own_off} if own_off else {}


def restricts(place: Place, document: Document, server: str, tool: str) -> bool:
    """Whether a rule on tools' names applies to this tool now, and would not once it is behind toolsift."""
    globs = _opencode_tools(place, document, False)
    if place.client.id == "opencode" and isinstance(rules := document.get("permission"), dict):
        globs += [glob for glob, rule in rules.items() if rule != "allow"]
    spellings = [f"{server}_{tool}"]
    if place.client.id == "gemini-cli":
        globs += [*names(document.get("excludeTools")), *names(at(document, ["tools", "exclude"]))]
        spellings += [tool, f"{server}__{tool}", f"mcp_{server}_{tool}"]
    lost = [glob for glob in globs if not matches_any("toolsift_call_tool", [glob])]
    return any(matches_any(spelling, lost) for spelling in spellings)


def why_hidden(place: Place, document: Document, name: str, entry: object) -> str:
    """Why the client would not offer toolsift's entry, with the fix, or ""."""
    if at(entry, ["disabled"]) is True or at(entry, ["enabled"]) is False:
        return f"the entry {name} is switched off. Switch it on in {place.path}"
    if is_off(place, document, name):
        return f'the client does not allow {name}. Add it to "mcp.allowed", or switch it on, in {place.path}'
    if filters(place, document, name).get("include") == []:
        return f'"tools" hides the tools of {name}. Add "{name}_*": true to it in {place.path}'
    return ""


def beside(path: Path) -> dict[str, Any]:
    """Another of the client's files, which may not be there."""
    return formats.parse(read_text(path), path) if path.is_file() else {}


def names(value: object) -> list[str]:
    return list(map(str, value)) if isinstance(value, list) else []


def _opencode_tools(place: Place, document: Document, state: bool) -> list[str]:
    tools = document.get("tools") if place.client.id == "opencode" else None
    return [glob for glob, on in tools.items() if on is state] if isinstance(tools, dict) else []
