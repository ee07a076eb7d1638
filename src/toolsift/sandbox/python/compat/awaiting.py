"""Tells a forgotten `await` from one that comes later, as in `tasks = [...]` and then `gather(*tasks)`.

It follows names backwards from each place that awaits, ignoring scopes. A call that it misses is waited for where it
stands, which costs overlap: awaiting a plain value is allowed.
"""

import ast
from collections import defaultdict

_AWAITERS = {"gather", "wait", "wait_for", "as_completed", "create_task", "ensure_future", "run"}
_CARRIERS = {"list", "tuple", "set", "dict", "zip", "enumerate", "map", "values", "items"}


def awaited_calls(nodes: list[ast.AST]) -> set[ast.AST]:
    sources = _sources(nodes)
    unread: list[ast.AST] = [node.value for node in nodes if isinstance(node, ast.Await)]
    unread += [
        given for node in nodes if isinstance(node, ast.Call) and _callee(node) in _AWAITERS for given in node.args
    ]
    reached: set[ast.AST] = set()
    while unread:
        if (node := unread.pop()) not in reached:
            reached.add(node)
            unread += sources.pop(node.id, []) if isinstance(node, ast.Name) else _carried(node)
    return reached


def _callee(call: ast.Call) -> str:
    return getattr(call.func, "id", None) or getattr(call.func, "attr", "")


def _carried(node: ast.AST) -> list[ast.expr]:
    """The parts whose values may end up in this one's."""
    match node:
        case ast.Call() if _callee(node) in _CARRIERS:
            return [getattr(node.func, "value", node.func), *node.args]
        case ast.Call(func=ast.Name() as part) | ast.Starred(value=part) | ast.Subscript(value=part):
            return [part]
        case ast.ListComp(elt=part) | ast.SetComp(elt=part) | ast.GeneratorExp(elt=part):
            return [part]
        case ast.DictComp(value=part) | ast.Lambda(body=part):
            return [part]
        case ast.List(elts=parts) | ast.Tuple(elts=parts) | ast.Set(elts=parts) | ast.Dict(values=parts):
            return parts
        case ast.IfExp(body=one, orelse=other) | ast.BinOp(left=one, right=other):
            return [one, other]
    return []


def _sources(nodes: list[ast.AST]) -> dict[str, list[ast.expr]]:
    """What each name may hold or, for a plain function, return."""
    sources: dict[str, list[ast.expr]] = defaultdict(list)
    functions = {node.name: node for node in nodes if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)}

    def bind(target: ast.expr, value: ast.expr) -> None:
        if isinstance(target, ast.Name):
            sources[target.id].append(value)
        for part in _carried(target):
            bind(part, value)

    for node in nodes:
        match node:
            case ast.Assign(targets=[target, *_], value=value) | ast.AugAssign(target=target, value=value):
                bind(target, value)
            case ast.AnnAssign(target=target, value=ast.expr() as value):
                bind(target, value)
            case ast.For(target=target, iter=value) | ast.comprehension(target=target, iter=value):
                bind(target, value)
            case ast.Call(func=ast.Attribute(value=target, attr="append" | "extend" | "add"), args=[value]):
                bind(target, value)
            case ast.Call(func=ast.Name(id=name)) if name in functions:
                for parameter, value in zip(functions[name].args.args, node.args, strict=False):
                    sources[parameter.arg].append(value)
            case ast.FunctionDef(name=name):
                sources[name] += [part.value for part in ast.walk(node) if isinstance(part, ast.Return) and part.value]
    return sources
