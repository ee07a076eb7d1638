"""Rows that a server prints in Python's notation arrive parsed, unless the script treats them as text."""

import ast
from collections.abc import Callable

_OF_TEXT_ONLY = set(dir(str)) - set(dir(list)) - set(dir(dict)) | {"findall", "finditer", "search", "match", "sub"}


def used_as_text(nodes: list[ast.AST], full_name: Callable[[ast.expr], str]) -> set[ast.AST]:
    """The expressions whose value, or whose variable, is used as only text can be and never as only data can."""
    texts: list[ast.expr] = []
    data: list[ast.expr] = []
    for node in nodes:
        match node:
            case ast.Call(func=ast.Attribute(value=owner, attr=name)) if name in _OF_TEXT_ONLY - {"join", "format"}:
                texts += [owner, *(node.args[-2:] if not hasattr(str, name) or full_name(owner) == "re" else [])]
            case ast.Call(func=ast.Attribute(value=part, attr="count" | "index"), args=[ast.Constant(value=str())]):
                texts.append(part)
            case ast.Compare(left=ast.Constant(value=str()), ops=[ast.In() | ast.NotIn()], comparators=[part]):
                texts.append(part)
            case ast.BinOp(left=ast.Constant(value=str()), right=part) | ast.BinOp(part, right=ast.Constant(str())):
                texts.append(part)
            case ast.For(iter=part) | ast.comprehension(iter=part) | ast.Subscript(value=part, slice=ast.Constant()):
                data.append(part)
            case ast.Attribute(value=part, attr="get" | "items" | "keys" | "values"):
                data.append(part)
    texts += [node.value for node in texts if isinstance(node, ast.Subscript) and isinstance(node.slice, ast.Slice)]
    names = {getattr(node, "id", "") for node in texts} - {getattr(node, "id", "") for node in data} - {""}
    assigned = (node for node in nodes if isinstance(node, ast.Assign) and getattr(node.targets[0], "id", "") in names)
    return {*texts, *(node.value for node in assigned)}
