"""Monty knows no named time zones. In a script that imports `zoneinfo`, whatever may meet one goes by `_zoned`."""

import ast
from typing import Any

from toolsift.sandbox.python.compat.names import Names
from toolsift.sandbox.python.compat.parsing import OURS, block, expression

_SEE_ZONES = {"datetime", "now", "fromtimestamp", "combine", "replace", "astimezone", "dst"}
_OPERATORS: dict[type[ast.operator], str] = {
    ast.Add: "$zoned(lambda a, b: a + b, 'operator.add', LEFT, RIGHT)",
    ast.Sub: "$zoned(lambda a, b: a - b, 'operator.sub', LEFT, RIGHT)",
}


class Zones(ast.NodeTransformer):
    """Runs on a script that is otherwise rewritten."""

    def __init__(self, names: Names) -> None:
        self._names = names

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        callee, full = node.func, self._names.full(node.func)
        if self._names.is_own(callee) or ast.unparse(callee).startswith(f"{OURS}server_"):
            return node
        if getattr(callee, "id", "") == "sum":
            node.func = expression("$sum_in_zone", node)
        elif full.rpartition(".")[2] in _SEE_ZONES:
            node.func = expression("$zoned", node)
            node.args[:0] = expression(f"[lambda *a, **k: NATIVE(*a, **k), {full!r}]", node, NATIVE=callee).elts
        elif isinstance(callee, ast.Attribute) and (method := callee.attr) in _SEE_ZONES:
            node.func = expression("$zoned", node)
            template = f"[lambda o, *a, **k: o.{method}(*a, **k), 'datetime.datetime.{method}', OWNER]"
            node.args[:0] = expression(template, node, OWNER=callee.value).elts
        return node

    def visit_Attribute(self, node: ast.Attribute) -> Any:
        self.generic_visit(node)
        is_zone = node.attr == "tzinfo" and isinstance(node.ctx, ast.Load)
        return expression("$zone_of(OWNER)", node, OWNER=node.value) if is_zone else node

    def visit_BinOp(self, node: ast.BinOp) -> Any:
        self.generic_visit(node)
        template = _OPERATORS.get(type(node.op))
        return expression(template, node, LEFT=node.left, RIGHT=node.right) if template else node

    def visit_AugAssign(self, node: ast.AugAssign) -> Any:
        self.generic_visit(node)
        # The target is read twice, so it must not hold a call.
        if not (template := _OPERATORS.get(type(node.op))) or "Call(" in ast.dump(node.target):
            return node
        template = f"if $is_zoned(LEFT): LEFT = {template}\nelse: PLAIN"
        return block(template, node, LEFT=node.target, RIGHT=node.value, PLAIN=[node])
