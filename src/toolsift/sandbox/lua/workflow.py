"""Read a workflow's description and schema from the LuaLS annotations above its function."""

import re

from toolsift.catalog.tool import Json
from toolsift.errors import ScriptError
from toolsift.sandbox.host import Function
from toolsift.sandbox.lua.source import Definition, Source
from toolsift.text import did_you_mean, quoted, some

_PARAM = re.compile(r"@param\s+(\w+)(\??)\s+(\S.*)")
_TYPE_TOKEN = re.compile(r"""\s*("[^"]*"|'[^']*'|-?[\w.]+|\[\]|\S|$)""")
_NULL: Json = {"type": "null"}
_NAMED: dict[str, Json] = {
    **{name: {"type": name} for name in ("string", "integer", "number", "boolean")},
    "table": {"type": ["object", "array"]},
    "any": {},
    "nil": _NULL,
}
_TYPES = 'string, integer, number, boolean, table, any, T[], table<K, V>, "a"|"b" or a union'


def declared(code: str, name: str) -> Function:
    source = Source(code)
    comments = {token.line: token.text.rstrip() for token in source.comments}
    definitions = source.definitions()
    notes = {key: _notes_above(definition.line, comments) for key, definition in definitions.items()}
    definition = definitions[_chosen(name, notes)]
    lines = notes[definition.name]
    description = "\n".join(text for text in lines.values() if not text.startswith("@")).strip()
    if not description:
        raise ScriptError(f"Line {definition.line}: describe {definition.name} in a line above it: --- What it does.")
    read_only = any(text.split()[:1] == ["@readonly"] for text in lines.values())
    return Function(definition.name, description, _input_schema(definition, lines), read_only)


def _notes_above(line: int, comments: dict[int, str]) -> dict[int, str]:
    """The `---` lines, by number, of the comments directly above a line."""
    first = line
    while first - 1 in comments:
        first -= 1
    return {at: comments[at].lstrip("-").strip() for at in range(first, line) if comments[at].startswith("---")}


def _chosen(name: str, notes: dict[str, dict[int, str]]) -> str:
    identifier = re.sub(r"\W", "_", name)
    for candidate in (identifier, "main"):
        if candidate in notes:
            return candidate
    annotated = [key for key, lines in notes.items() if lines]
    if len(annotated) == 1:
        return annotated[0]
    if annotated:
        raise ScriptError(f"Several functions could be the workflow: {some(annotated)}. Name one main.")
    raise ScriptError("No function is the workflow. Write `function main()` with a --- description above it.")


def _input_schema(definition: Definition, lines: dict[int, str]) -> Json:
    found: dict[str, tuple[Json, bool]] = {}
    for line, text in lines.items():
        if text.startswith("@param"):
            try:
                name, schema, required = _parameter(text, definition)
            except ScriptError as error:
                raise ScriptError(f"Line {line}: {error}") from None
            found[name] = schema, required
    for name in definition.parameters:
        if name not in found:
            raise ScriptError(f"Line {definition.line}: {name} has no type. Add: ---@param {name} string What it is")
    return {
        "type": "object",
        "properties": {name: found[name][0] for name in definition.parameters},
        "required": [name for name in definition.parameters if found[name][1]],
        "additionalProperties": False,
    }


def _parameter(text: str, definition: Definition) -> tuple[str, Json, bool]:
    match = _PARAM.match(text)
    if not match:
        raise ScriptError("write it as: ---@param name type description")
    name, optional, rest = match.groups()
    if name not in definition.parameters:
        hint = did_you_mean(name, definition.parameters) or " Add it, or remove the line."
        raise ScriptError(f"{definition.name} has no parameter {name}.{hint}")
    reader = _TypeReader(rest)
    try:
        options = reader.options()
    except RecursionError:
        raise ScriptError(f"the type of {name} is nested too deeply. Use table.") from None
    schema = _union([option for option in options if option != _NULL] or options)
    if description := reader.rest.strip().lstrip("#-").strip():
        schema = {**schema, "description": description}
    return name, schema, not optional and _NULL not in options


class _TypeReader:
    """Reads one type from the start of a text, and leaves the rest."""

    def __init__(self, text: str) -> None:
        self.rest = text

    def options(self) -> list[Json]:
        options = self._option()
        while self._accept("|"):
            options += self._option()
        return options

    def _option(self) -> list[Json]:
        options = self._simple()
        while self._accept("[]"):
            options = [{"type": "array", "items": _union(options)}]
        return [*options, _NULL] if self._accept("?") else options

    def _simple(self) -> list[Json]:
        word = self._take()
        if word == "(":
            options = self.options()
            self._expect(")")
            return options
        if word == "table" and self.rest.startswith("<"):
            return [self._table()]
        if word in _NAMED:
            return [dict(_NAMED[word])]
        if len(word) > 1 and word[0] in "\"'":
            return [{"type": "string", "enum": [word[1:-1]]}]
        if re.fullmatch(r"-?[0-9]{1,18}", word):
            return [{"type": "integer", "enum": [int(word)]}]
        raise ScriptError(f"{quoted(word)} is not a type that a workflow can take. Use {_TYPES}.")

    def _table(self) -> Json:
        self._expect("<")
        keys = self.options()
        self._expect(",")
        values = _union(self.options())
        self._expect(">")
        if keys == [_NAMED["integer"]]:
            return {"type": "array", "items": values}
        return {"type": "object", "additionalProperties": values}

    def _take(self) -> str:
        match = _TYPE_TOKEN.match(self.rest)
        assert match
        self.rest = self.rest[match.end() :]
        return match[1]

    def _accept(self, mark: str) -> bool:
        present = self.rest.lstrip().startswith(mark)
        if present:
            self._take()
        return present

    def _expect(self, mark: str) -> None:
        if not self._accept(mark):
            raise ScriptError(f"the type lacks a {quoted(mark)}. Use {_TYPES}.")


def _union(options: list[Json]) -> Json:
    if all("enum" in option and option["type"] == options[0]["type"] for option in options):
        return {"type": options[0]["type"], "enum": [value for option in options for value in option["enum"]]}
    return options[0] if len(options) == 1 else {"anyOf": options}
