"""Reads a workflow's description and schema from its source, without running it."""

import ast
import json
import re
import textwrap
from typing import Any

from toolsift.catalog.tool import Json
from toolsift.errors import ScriptError
from toolsift.sandbox.host import Function
from toolsift.sandbox.python.compat.advice import at_line
from toolsift.sandbox.python.compat.parsing import FunctionNode, parse

_TYPES = {
    "str": "string",
    "int": "integer",
    "float": "number",
    "bool": "boolean",
    "None": "null",
    "NoneType": "null",
    **dict.fromkeys(["list", "List", "Sequence"], "array"),
    **dict.fromkeys(["dict", "Dict", "Mapping"], "object"),
}
_ARGS_SECTION = re.compile(r"^(?:Args|Arguments|Parameters):[ \t]*\n((?:[ \t]+.*\n?|\n)*)", re.MULTILINE)
_ARGS_ENTRY = re.compile(r"^(\w+) *(?:\(.*?\))? *:(.*(?:\n[ \t].*)*)", re.MULTILINE)


def declared(code: str, name: str) -> Function:
    tree = parse(code)
    for node in ast.walk(tree):
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            # An escape such as "\ud83c" gives half of a character, which cannot be sent. Two halves make one.
            node.value = node.value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    function = _choose(tree, name)
    docstring = ast.get_docstring(function) or ""
    description = _ARGS_SECTION.sub("", docstring).strip()
    if not description:
        raise at_line(function.lineno, f"Give {function.name}() a docstring that says what it does.")
    return Function(function.name, description, _input_schema(function, _documented(docstring)), _is_read_only(tree))


def _choose(tree: ast.Module, name: str) -> FunctionNode:
    functions = {node.name: node for node in tree.body if isinstance(node, FunctionNode)}
    public = [each for each in functions if not each.startswith("_")]
    spelt = name.replace("-", "_")
    for candidate in (spelt, "main", *(public if len(public) == 1 else ())):
        if candidate in functions:
            return functions[candidate]
    wanted = f"{spelt} or main" if spelt.isidentifier() else "main"
    raise ScriptError(f"Define a top-level function called {wanted}, with typed parameters and a docstring.")


def _is_read_only(tree: ast.Module) -> bool:
    read_only = False
    for node in tree.body:
        match node:
            case ast.Assign(targets=[ast.Name(id="READ_ONLY")]) | ast.AnnAssign(target=ast.Name(id="READ_ONLY")):
                if not (isinstance(node.value, ast.Constant) and isinstance(node.value.value, bool)):
                    raise at_line(node.lineno, "Set READ_ONLY to True or False.")
                read_only = node.value.value
    return read_only


def _documented(docstring: str) -> dict[str, str]:
    section = _ARGS_SECTION.search(docstring)
    entries = _ARGS_ENTRY.findall(textwrap.dedent(section[1])) if section else []
    return {name: " ".join(text.split()) for name, text in entries}


def _input_schema(function: FunctionNode, documented: dict[str, str]) -> Json:
    given = function.args
    if given.posonlyargs or given.vararg or given.kwarg:
        raise at_line(function.lineno, "A workflow takes named parameters only. Remove /, *args and **kwargs.")
    defaults = [*[None] * (len(given.args) - len(given.defaults)), *given.defaults, *given.kw_defaults]
    properties, required = {}, []
    for parameter, default in zip([*given.args, *given.kwonlyargs], defaults, strict=True):
        name = parameter.arg
        if parameter.annotation is None:
            raise at_line(parameter.lineno, f"Give {name} a type, as in `{name}: str`.")
        try:
            schema = _schema(parameter.annotation)
        except RecursionError:
            raise at_line(parameter.lineno, f"The type of {name} is nested too deeply. Use a simpler one.") from None
        if documented.get(name):
            schema.setdefault("description", documented[name])
        if default is None:
            required.append(name)
        elif (value := _literal(default)) is not None:
            schema["default"] = value
        properties[name] = schema
    return {"type": "object", "properties": properties, "required": required, "additionalProperties": False}


def _literal(node: ast.expr) -> Any:
    try:
        return json.loads(json.dumps(ast.literal_eval(node), allow_nan=False))
    except (ValueError, TypeError):
        raise at_line(node.lineno, f'Replace {ast.unparse(node)} with a plain value, such as 10 or "open".') from None


def _schema(node: ast.expr) -> Json:
    members: list[ast.expr] = []
    while isinstance(node, ast.BinOp) and isinstance(node.op, ast.BitOr):
        members.insert(0, node.right)
        node = node.left
    if members:
        return _union([_schema(member) for member in (node, *members)])
    head, parts = node, []
    if isinstance(node, ast.Subscript):
        head, parts = node.value, node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]
    name = ast.unparse(head).rpartition(".")[2]
    match _TYPES.get(name, name), parts:
        case "Any" | "object", [] if name not in _TYPES:
            return {}
        case kind, [] if name in _TYPES:
            return {"type": kind}
        case "array", [item]:
            return {"type": "array", "items": _schema(item)}
        case "object", [_, item]:
            return {"type": "object"} | ({"additionalProperties": values} if (values := _schema(item)) else {})
        case "Optional", [item]:
            return _union([_schema(item), {"type": "null"}])
        case "Union", [_, *_]:
            return _union([_schema(part) for part in parts])
        case "Literal", [_, *_]:
            choices = [_literal(part) for part in parts]
            kinds = {_TYPES[type(choice).__name__] for choice in choices}
            return ({"type": kinds.pop()} if len(kinds) == 1 else {}) | {"enum": choices}
        case "Annotated", [item, *notes]:
            texts = [note.value for note in notes if isinstance(note, ast.Constant) and isinstance(note.value, str)]
            return _schema(item) | ({"description": texts[0]} if texts else {})
    supported = "str, int, float, bool, list, dict, Literal, Any or a union of them"
    raise at_line(node.lineno, f"Replace the type {ast.unparse(node)} with {supported}.")


def _union(schemas: list[Json]) -> Json:
    return {"anyOf": [each for schema in schemas for each in schema.get("anyOf", [schema])]}
