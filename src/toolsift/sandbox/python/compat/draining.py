"""Monty's built-ins cannot wait for a tool. Where one would take all of a generator's items, they are taken first."""

import ast
from typing import Any

from toolsift.sandbox.python.compat.names import Names
from toolsift.sandbox.python.compat.parsing import expression, yields

_TAKE_ALL = {"list", "tuple", "set", "frozenset", "dict", "bytes", "sum", "sorted", "min", "max"}
_TAKE_ALL |= {"join", "fromkeys", "writerows", "subtract", "extendleft", "_make"}
_TAKE_ALL |= {"union", "intersection", "difference", "symmetric_difference", "issubset"}
_TAKE_ALL |= {"product", "permutations", "combinations", "combinations_with_replacement"}
_MODULES_THAT_TAKE_ALL = ("collections.", "statistics.", "math.")
_LAZY_BUILT_INS = ("map", "filter", "zip", "enumerate", "iter")
_NEVER_LAZY = ast.Constant | ast.List | ast.Tuple | ast.ListComp | ast.BinOp | ast.Starred


class Draining(ast.NodeTransformer):
    """Tests a value as the script runs. Operators are too common for that, so their operand must look lazy."""

    def __init__(self, names: Names) -> None:
        self._names = names
        self._lazy_variables: set[str] = set()
        for node in names.nodes:
            if isinstance(node, ast.Assign) and isinstance(name := node.targets[0], ast.Name):
                self._lazy_variables |= {name.id} if self._looks_lazy(node.value) else set()

    def _looks_lazy(self, node: ast.expr) -> bool:
        if not isinstance(node, ast.Call):
            return isinstance(node, ast.GeneratorExp) or getattr(node, "id", "") in self._lazy_variables
        if function := self._names.functions.get(name := _last_name(node.func)):
            return yields(function)
        return name in _LAZY_BUILT_INS or self._names.full(node.func).startswith("itertools.")

    def _takes_all(self, callee: ast.expr) -> bool:
        is_known = _last_name(callee) in _TAKE_ALL or self._names.full(callee).startswith(_MODULES_THAT_TAKE_ALL)
        return is_known and not self._names.is_own(callee)

    def _whole(self, node: ast.expr) -> Any:
        match node:
            case ast.GeneratorExp():
                return ast.copy_location(ast.ListComp(node.elt, node.generators), node)
            case ast.Call(args=[lines, *_]) if self._names.full(node.func) in ("csv.reader", "csv.DictReader"):
                node.args[0] = self._whole(lines)
        return node if isinstance(node, _NEVER_LAZY) else expression("$whole(ITEMS)", node, ITEMS=node)

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        if self._takes_all(node.func):
            node.args = [
                self._whole(each) if not at or self._looks_lazy(each) else each for at, each in enumerate(node.args)
            ]
        elif getattr(node.func, "id", "") == "map" and len(node.args) == 2 and self._takes_all(node.args[0]):
            node.args[1] = expression("$real_map($whole, ROWS)", node, ROWS=node.args[1])
        return node

    def visit_Starred(self, node: ast.Starred) -> ast.AST:
        self.generic_visit(node)
        node.value = self._whole(node.value) if isinstance(node.ctx, ast.Load) else node.value
        return node

    def visit_Assign(self, node: ast.Assign) -> ast.AST:
        match self.generic_visit(node):
            case ast.Assign(targets=[ast.Tuple() | ast.List() | ast.Subscript(slice=ast.Slice()), *_]):
                node.value = self._whole(node.value)
        return node

    def visit_AugAssign(self, node: ast.AugAssign) -> ast.AST:
        self.generic_visit(node)
        node.value = self._whole(node.value) if self._looks_lazy(node.value) else node.value
        return node

    def visit_Compare(self, node: ast.Compare) -> Any:
        """`in` stops at the first match, so it cannot have all the items taken."""
        match self.generic_visit(node):
            case ast.Compare(left, [ast.In() | ast.NotIn() as test], [items]) if self._looks_lazy(items):
                template = "not $contains(LEFT, ITEMS)" if isinstance(test, ast.NotIn) else "$contains(LEFT, ITEMS)"
                return expression(template, node, LEFT=left, ITEMS=items)
        return node


def _last_name(callee: ast.expr) -> str:
    return getattr(callee, "id", "") or getattr(callee, "attr", "")
