"""From source to a tree and back, keeping the user's line numbers."""

import ast
import re
import textwrap
from collections.abc import Iterator
from typing import Any

from toolsift.errors import ScriptError
from toolsift.sandbox.python.compat.advice import explain
from toolsift.sandbox.python.compat.f_strings import parse_as_new

Function = ast.FunctionDef | ast.AsyncFunctionDef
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

    class Filler(ast.NodeTransformer):
        def visit_Name(self, node: ast.Name) -> Any:
            return parts.get(node.id, node)

        def visit_Expr(self, node: ast.Expr) -> Any:
            part = parts.get(getattr(node.value, "id", ""))
            return part if isinstance(part, list) else self.generic_visit(node)

    tree = ast.parse(template.replace("$", OURS))
    for node in ast.walk(tree):
        ast.copy_location(node, place)
    return list(Filler().visit(tree).body)


def expression(template: str, place: ast.AST, **parts: Any) -> Any:
    return block(template, place, **parts)[0].value


def in_scope(node: ast.AST) -> Iterator[ast.AST]:
    """All that is inside it, except for the insides of functions and classes."""
    for child in ast.iter_child_nodes(node):
        yield child
        if not isinstance(child, Function | ast.Lambda | ast.ClassDef):
            yield from in_scope(child)


def bound_names(nodes: list[ast.AST]) -> set[str]:
    """Not counting imports."""
    names = {node.id for node in nodes if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load)}
    named = (node for node in nodes if not isinstance(node, ast.alias | ast.keyword))
    return names | {name for node in named for field in ("name", "rest", "arg") if (name := getattr(node, field, None))}


def _statements(node: ast.AST) -> list[ast.stmt]:
    blocks = (getattr(node, block, ()) for block in ("body", "handlers", "cases", "orelse", "finalbody"))
    inner = [statement for block in blocks for child in block for statement in _statements(child)]
    return [node, *inner] if isinstance(node, ast.stmt) else inner
