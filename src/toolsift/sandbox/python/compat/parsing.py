"""From source to a tree and back, keeping the user's line numbers."""

import ast
import re
import textwrap
from collections.abc import Iterator
from typing import Any

from toolsift.errors import ScriptError
from toolsift.sandbox.python.compat.advice import explain
from toolsift.sandbox.python.compat.f_strings import parse_as_new

FunctionNode = ast.FunctionDef | ast.AsyncFunctionDef
OURS = "_ts_"
"""Starts each name that we add, since the prelude shares its globals with the script. In a template it is `$`."""


def parse(code: str) -> ast.Module:
    source = re.sub(r"\r\n?", "\n", code.removeprefix("\ufeff"))
    try:
        return parse_as_new(textwrap.dedent(source) if source.lstrip("\n").startswith(" ") else source)
    except SyntaxError as error:
        raise explain(error.lineno, f"SyntaxError: {error.msg}") from None
    except (ValueError, RecursionError, MemoryError):
        raise ScriptError("The script is nested too deeply, or is not plain text. Simplify it.") from None


def unparse(tree: ast.Module) -> tuple[str, dict[int, int]]:
    """The source, and for each of its lines that starts a statement, the user's line."""
    source = ast.unparse(ast.fix_missing_locations(tree))
    pairs = zip(_statements(ast.parse(source)), _statements(tree), strict=True)
    return source, {new.lineno: old.lineno for new, old in pairs}


def block(template: str, place: ast.AST, **parts: Any) -> list[Any]:
    """Statements at a place's line. A name in capitals stands for the expression or statements given for it."""
    statements: list[Any] = _filled(ast.parse(template.replace("$", OURS)).body, place, parts)
    return statements


def _filled(template: Any, place: ast.AST, parts: dict[str, Any]) -> Any:
    if isinstance(template, list):
        filled = [_filled(item, place, parts) for item in template]
        return [each for item in filled for each in (item if isinstance(item, list) else [item])]
    if isinstance(template, ast.Name) and template.id in parts:
        return parts[template.id]
    if not isinstance(template, ast.AST):
        return template
    for field in template._fields:
        setattr(template, field, _filled(getattr(template, field, None), place, parts))
    value = getattr(template, "value", None)
    return value if isinstance(value, list) else ast.copy_location(template, place)


def expression(template: str, place: ast.AST, **parts: Any) -> Any:
    return block(template, place, **parts)[0].value


def in_scope(node: ast.AST) -> Iterator[ast.AST]:
    """All that is inside it, except for the insides of functions and classes."""
    for child in ast.iter_child_nodes(node):
        yield child
        if not isinstance(child, FunctionNode | ast.Lambda | ast.ClassDef):
            yield from in_scope(child)


def yields(function: FunctionNode) -> bool:
    return any(isinstance(node, ast.Yield | ast.YieldFrom) for node in in_scope(function))


def bound_names(nodes: list[ast.AST]) -> set[str]:
    """Not counting imports."""
    names = {node.id for node in nodes if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load)}
    named = (node for node in nodes if not isinstance(node, ast.alias | ast.keyword))
    return names | {name for node in named for field in ("name", "rest", "arg") if (name := getattr(node, field, None))}


def _statements(node: ast.AST) -> list[ast.stmt]:
    bodies = (getattr(node, field, ()) for field in ("body", "handlers", "cases", "orelse", "finalbody"))
    inner = [statement for body in bodies for child in body for statement in _statements(child)]
    return [node, *inner] if isinstance(node, ast.stmt) else inner
