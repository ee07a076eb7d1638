"""Monty forgets where an error came from once it passes a `try` or `with`, so each function keeps its own line."""

import ast

from toolsift.sandbox.python.compat.parsing import OURS, FunctionNode, block, in_scope

REMEMBERED = 0
"""The line of the statement that ends a failed script. It says to ask the sandbox for the real one."""
_FUNCTION = """
$line = 0
try: BODY
except $real_BaseException as $failure:
    $blame($failure, $line)
    raise"""
_SCRIPT = """
$line = 0
try: BODY
except $real_BaseException as $failure:
    $values.clear()
    $line = $blame($failure, $line)
    raise
finally:
    if $values: return $finished()"""


def keep_lines(tree: ast.Module) -> None:
    for scope in [node for node in ast.walk(tree) if isinstance(node, ast.Module | FunctionNode)]:
        for node in [scope, *(part for part in in_scope(scope) if not isinstance(part, FunctionNode | ast.ClassDef))]:
            for field in ("body", "orelse"):
                if isinstance(body := getattr(node, field, None), list):
                    setattr(node, field, [each for statement in body for each in _marked(statement)])
        place = ast.Pass(lineno=REMEMBERED, col_offset=0)
        scope.body = block(_SCRIPT if scope is tree else _FUNCTION, place, BODY=scope.body or block("pass", place))


def _marked(statement: ast.stmt) -> list[ast.stmt]:
    if statement.lineno == REMEMBERED:
        return [statement]
    marker = ast.Assign([ast.Name(f"{OURS}line", ast.Store())], ast.Constant(statement.lineno))
    return [ast.copy_location(marker, statement), statement]
