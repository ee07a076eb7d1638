"""Rows that a server prints in Python's notation arrive parsed. Where a script treats them as text, it gets the text.

Some uses suit both, such as `len` and slices. For those, a variable is text if the script uses it as only text can be
used, and never as only data can.
"""

import ast
import copy
from collections.abc import Iterator
from typing import Any

from toolsift.sandbox.python.compat.names import Names
from toolsift.sandbox.python.compat.parsing import expression

_STR_METHODS = set(dir(str)) - set(dir(list)) - set(dir(dict)) - {"join", "format"}
_PATTERN_METHODS = {"findall", "finditer", "search", "match", "fullmatch", "sub", "subn", "split"}


class Texts(ast.NodeTransformer):
    """Puts `_as_printed` around each value that is wanted as text."""

    def __init__(self, names: Names) -> None:
        self._names = names
        self._texts: set[ast.AST] = set()
        """Used as only text can be."""
        self._searched: set[ast.AST] = set()
        """Searched for a string, which could also be a key or an item."""
        self._shown: set[ast.AST] = set()
        """Formatted or printed, as any value can be."""
        self._data: set[ast.AST] = set()
        """Looped over, or asked for an item."""
        self._strings = set(_given_a_string(names.nodes))
        for node in names.nodes:
            self._read(node)
        self._wanted = self._wanted_as_text() | self._shown

    def _wanted_as_text(self) -> set[ast.AST]:
        data = _variables(self._data | _sliced(self._data))
        texts = self._texts | {part for part in self._searched if getattr(part, "id", "") not in data}
        texts |= _sliced(texts)
        variables = _variables(texts) - data
        texts |= {node for node in self._names.nodes if isinstance(node, ast.Name) and node.id in variables}
        # The text is then worked out once, not at each use.
        assigned = (node for node in self._names.nodes if isinstance(node, ast.Assign))
        return texts | {node.value for node in assigned if node.targets[0] in texts}

    def _is_string(self, node: ast.expr) -> bool:
        if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add):
            return self._is_string(node.right) or self._is_string(node.left)
        return _is_literal_string(node) or getattr(node, "id", "") in self._strings

    def _read(self, node: ast.AST) -> None:
        match node:
            case ast.Call(func=callee) if self._names.is_tool(callee) or self._names.is_own(callee):
                pass
            case ast.Call(func=callee) if self._names.full(callee).startswith("re."):
                self._texts.update(node.args[1:])
            case ast.Call(func=ast.Attribute(value=owner, attr=name)) if name in _STR_METHODS | _PATTERN_METHODS:
                self._texts.update([owner] if name in _STR_METHODS else node.args)
            case ast.Call(func=ast.Attribute(value=part, attr="count" | "index"), args=[ast.Constant(value=str())]):
                self._searched.add(part)
            case ast.Compare(left, [ast.In() | ast.NotIn()], [part]) if self._is_string(left):
                self._searched.add(part)
            case ast.BinOp(left, ast.Add(), right) | ast.AugAssign(left, ast.Add(), right):
                pairs = [(right, left), (left, right)] if isinstance(node, ast.BinOp) else [(right, left)]
                self._texts |= {part for part, other in pairs if self._is_string(other)}
            case ast.BinOp(ast.Constant(value=str()), ast.Mod(), part):
                self._shown.update(part.elts if isinstance(part, ast.Tuple) else [part])
            case ast.Call(func=ast.Name(id="str" | "print") | ast.Attribute(attr="format")):
                self._shown.update(node.args)
            case ast.FormattedValue(value=part):
                self._shown.add(part)
            case ast.For(iter=part) | ast.comprehension(iter=part):
                self._data.add(part)
            case ast.Subscript(value=part, slice=key) if isinstance(key, ast.Constant) or self._is_string(key):
                self._data.add(part)
            case ast.Attribute(value=part, attr="get" | "items" | "keys" | "values"):
                self._data.add(part)

    def visit(self, node: ast.AST) -> Any:
        if isinstance(node, ast.Attribute) and (self._names.is_tool(node) or self._names.full(node)):
            return node
        self.generic_visit(node)
        match node:
            case ast.Call(ast.Attribute(ast.Constant(str()), "join"), [items]) if not isinstance(items, ast.Starred):
                node.args[0] = expression("$each_as_printed(ITEMS)", node, ITEMS=items)
        if node not in self._wanted or not self._may_be_an_answer(node):
            return node
        if any(isinstance(part, ast.Call | ast.Await | ast.NamedExpr) for part in ast.walk(node)):
            return expression("$as_printed(VALUE)", node, VALUE=node)
        # Most scripts never get such an answer, and their loops should not pay for a call.
        return expression("$as_printed(COPY) if $printed else VALUE", node, VALUE=node, COPY=copy.deepcopy(node))

    def _may_be_an_answer(self, node: ast.AST) -> bool:
        match node:
            case ast.Name(id=name, ctx=ast.Load()):
                return name in self._names.bound
            case ast.Call(func=callee):
                is_built_in = getattr(callee, "attr", "") in _STR_METHODS or getattr(callee, "id", "") in ("len", "str")
                return not is_built_in or self._names.is_tool(callee)
        return isinstance(node, ast.Await | ast.Subscript | ast.Attribute | ast.NamedExpr | ast.BoolOp | ast.IfExp)


def _given_a_string(nodes: list[ast.AST]) -> Iterator[str]:
    for node in nodes:
        match node:
            case ast.arg(arg=name, annotation=ast.Name(id="str")):
                yield name
            case ast.Assign([target], value):
                for variable, part in zip(*(getattr(side, "elts", [side]) for side in (target, value)), strict=False):
                    if isinstance(variable, ast.Name) and _is_literal_string(part):
                        yield variable.id


def _is_literal_string(node: ast.expr) -> bool:
    return isinstance(node, ast.JoinedStr) or (isinstance(node, ast.Constant) and isinstance(node.value, str))


def _sliced(parts: set[ast.AST]) -> set[ast.AST]:
    return {part.value for part in parts if isinstance(part, ast.Subscript) and isinstance(part.slice, ast.Slice)}


def _variables(parts: set[ast.AST]) -> set[str]:
    return {part.id for part in parts if isinstance(part, ast.Name)}
