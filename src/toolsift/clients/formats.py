"""Read JSONC, TOML and YAML, and add or remove one server while the rest of the text stays as it is."""

import json
import re
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import tomlkit
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode
from tomlkit.items import InlineTable

from toolsift.config import jsonc, jsonc_edit
from toolsift.errors import ConfigError
from toolsift.text import one_line

_BOM = "\ufeff"
_YAML = (".yaml", ".yml")


def parse(text: str, path: Path) -> dict[str, Any]:
    text, suffix = text.lstrip(_BOM), path.suffix.lower()
    if suffix == ".toml" or suffix in _YAML:
        text = re.sub(r"\r\n?", "\n", text).removesuffix("\x1a")
    try:
        if suffix == ".toml":
            document: object = tomllib.loads(text)
        elif suffix in _YAML:
            document = YAML(typ="safe", pure=True).load(text)
        else:
            document = None if jsonc.is_blank(text) else jsonc.parse(text, str(path)).value
    except YAMLError as error:
        # Its own message quotes the line, which may hold a secret.
        mark, problem = getattr(error, "problem_mark", None), str(getattr(error, "problem", "it is not valid YAML"))
        hint = "Indent with spaces, not tabs." if "\\t" in problem else _hint(text)
        where = f"{path}, line {mark.line + 1}" if mark else path
        raise ConfigError(f"{where}: {one_line(problem.partition(' with value')[0], 120)}. {hint}") from None
    except (ValueError, TypeError, RecursionError) as error:
        raise ConfigError(f"{path}: {one_line(str(error), 200)}. {_hint(text)}") from None
    if not isinstance(document or {}, dict):
        raise ConfigError(f"{path} holds no settings, only a list or plain text. Check that it is the right file.")
    return document if isinstance(document, dict) else {}


def _hint(text: str) -> str:
    """The parsers do not name the faults that come from pasting out of a web page."""
    if re.search(r"(?m)^```", text):
        return "Remove the Markdown fence: the lines with ```."
    return "Replace its no-break spaces with plain ones." if "\xa0" in text else "Correct the file."


def at(document: Any, keys: Sequence[str]) -> Any:
    for key in keys:
        document = document.get(key) if isinstance(document, dict) else None
    return document


def by_name(servers: Any) -> dict[str, Any]:
    """The servers of a map, or of a list in which each has its name. Of two with one name, the first."""
    if not isinstance(servers, list):
        return {str(name): entry for name, entry in servers.items()} if isinstance(servers, dict) else {}
    named: dict[str, Any] = {}
    for position, entry in enumerate(servers, 1):
        name = str(at(entry, ["name"]) or at(entry, ["uses"]) or f"entry {position}")
        named[f"{name} ({position})" if name in named else name] = entry
    return named


def edited(
    text: str, document: dict[str, Any], path: Path, root: Sequence[str], changes: Mapping[str, Any], *, as_list: bool
) -> str:
    """Set the servers in `changes`, and remove those that are None there. `document` is the text, parsed."""
    wanted = {name: entry for name, entry in (by_name(at(document, root)) | dict(changes)).items() if entry is not None}
    bom, body = (_BOM, text[1:]) if text.startswith(_BOM) else ("", text)
    suffix = path.suffix.lower()
    edit = _toml if suffix == ".toml" else _yaml if suffix in _YAML else _json
    # Read back, so that a layout which the edit does not understand costs nothing.
    with suppress(ConfigError, ValueError, TypeError, LookupError, YAMLError):
        result = bom + edit(body, root, changes, list(wanted.values()) if as_list else wanted)
        after = parse(result, path)
        if by_name(at(after, root)) == wanted and _rest(after, root) == _rest(document, root):
            return result
    raise ConfigError(f"{path} is laid out in a way that toolsift cannot edit safely. Edit its servers by hand.")


def _rest(document: dict[str, Any], root: Sequence[str]) -> dict[str, Any]:
    first, *deeper = root
    inner = {first: _rest(document[first], deeper)} if deeper and first in document else {}
    return {key: value for key, value in document.items() if key != first} | inner


def _json(text: str, root: Sequence[str], changes: Mapping[str, Any], _: object) -> str:
    return jsonc_edit.with_members(jsonc_edit.with_root(text), root, changes)


def _toml(text: str, root: Sequence[str], changes: Mapping[str, Any], _: object) -> str:
    (key,), newline = root, "\r\n" if "\r\n" in text else "\n"
    text = _without_tables(text.replace("\r\n", "\n"), key, set(changes))
    added = {name: entry for name, entry in changes.items() if entry is not None}
    document = tomlkit.parse(text)
    servers: Any = document.get(key, {})
    for name in changes.keys() & servers.keys():  # Only those that are written inline are left.
        del servers[name]
    if isinstance(servers, InlineTable):
        servers.update(added)
        added = {}
    text = tomlkit.dumps(document)
    if added:
        text = text.rstrip("\n") + "\n\n" * bool(text.strip()) + tomlkit.dumps({key: added})
    return text.replace("\n", newline)


def _without_tables(text: str, key: str, names: set[str]) -> str:
    """tomlkit would take along the comments above the next table, so these are cut as lines."""
    kept, gap, cutting = list[str](), list[str](), False
    for line in text.split("\n"):
        if cutting and line.strip()[:1] in ("", "#"):
            gap.append(line)
            continue
        if line.lstrip().startswith("["):
            with suppress(tomllib.TOMLDecodeError):  # A line of a long list may start so too.
                header = tomllib.loads(line)
                kept += gap if any(gap) else gap[1:] if kept[-1:] == [""] else gap
                cutting = bool(names & set(header.get(key, ())))
        if not cutting:
            kept.append(line)
        gap = []
    return "\n".join(kept + gap)


def _yaml(text: str, root: Sequence[str], changes: Mapping[str, Any], whole: Any) -> str:
    (key,), newline = root, "\r\n" if "\r\n" in text else "\n"
    text = text.replace("\r\n", "\n").removesuffix("\n") + "\n"
    top = YAML(typ="safe", pure=True).compose(text)
    label, servers = next(((k, v) for k, v in (top.value if top else ()) if k.value == key), (None, None))
    if label is None or servers is None:
        return (text + f"{key}:\n" + "".join(_block(whole, "  "))).replace("\n", newline)
    if isinstance(servers, ScalarNode) or servers.flow_style:
        end = label.end_mark.index + 1 if servers.value == "" else servers.end_mark.index
        if re.search(r"\s#", text[label.end_mark.index : end]):
            raise ValueError("its comments would be lost")
        inline = json.dumps(whole, ensure_ascii=False)
        return f"{text[: label.end_mark.index]}: {inline}{text[end:]}".replace("\n", newline)

    lines = [line + "\n" for line in text.split("\n")[:-1]]
    if isinstance(servers, MappingNode):
        spans = {str(k.value): (k.start_mark.line, max(k.end_mark.line, _last_line(v))) for k, v in servers.value}
        added: Any = {name: entry for name, entry in changes.items() if entry is not None}
    else:
        names = by_name(parse(text, Path("list.yaml"))[key])
        spans = {n: (_dash_line(lines, v), _last_line(v)) for n, v in zip(names, servers.value, strict=True)}
        added = [entry for entry in changes.values() if entry is not None]
    first, last = min(spans.values())[0], max(spans.values())[1]
    indent = lines[first][: len(lines[first]) - len(lines[first].lstrip(" "))]
    lines[last + 1 : last + 1] = _block(added, indent)
    for start, end in sorted((span for name, span in spans.items() if name in changes), reverse=True):
        del lines[start : end + 1]
    return "".join(lines).replace("\n", newline)


def _last_line(node: Node) -> int:
    """A block's own end mark lies past the comments that follow it."""
    while not (isinstance(node, ScalarNode) or getattr(node, "flow_style", False)):
        if isinstance(node, MappingNode):
            key, value = node.value[-1]
            # An empty value is marked at what follows, and an alias where its anchor is.
            node = key if value.value == "" or value.end_mark.index < key.end_mark.index else value
        else:
            node = node.value[-1]
    return int(node.end_mark.line - (node.end_mark.column == 0))


def _dash_line(lines: Sequence[str], item: Node) -> int:
    return max(line for line in range(item.start_mark.line + 1) if lines[line].lstrip().startswith("-"))


def _block(servers: Any, indent: str) -> Iterator[str]:
    """A line for each setting. JSON is valid YAML, and leaves no doubt about quoting."""

    def line(key: object, value: object) -> str:
        return f"{_yaml_key(key)}: {json.dumps(value, ensure_ascii=False, default=str)}\n"

    if isinstance(servers, list):
        for entry in servers:
            yield from (f"{indent}{'  ' if nth else '- '}{line(*pair)}" for nth, pair in enumerate(entry.items()))
        return
    for name, entry in servers.items():
        yield f"{indent}{_yaml_key(name)}:\n"
        yield from (f"{indent}  {line(*pair)}" for pair in entry.items())


def _yaml_key(key: object) -> str:
    return str(key) if re.fullmatch(r"[A-Za-z_][\w-]*", str(key)) else json.dumps(key, ensure_ascii=False)
