"""Monty has no `yield`. A generator runs to its end and gives a list, unless that could make too many calls."""

import ast
from collections import Counter
from collections.abc import Collection, Sequence

from toolsift.sandbox.python.compat.advice import at_line
from toolsift.sandbox.python.compat.parsing import Function, call_of, expression, statement_at

_YIELDS = (ast.Yield, ast.YieldFrom)
_LOOPS = (ast.For, ast.AsyncFor, ast.While)


class Generators(ast.NodeTransformer):
    def __init__(self, tree: ast.Module, servers: Collection[str]) -> None:
        functions = [node for node in ast.walk(tree) if isinstance(node, Function)]
        self.generators = {node for node in functions if _has(node, *_YIELDS)}
        uses = {node: {getattr(part, "id", "") for part in ast.walk(node)} for node in functions}
        calling = {*servers, "call"} | {node.name for node in self.generators if _calls_a_parameter(node)}
        while more := {node.name for node in functions if uses[node] & calling} - calling:
            calling |= more
        defined = Counter(node.name for node in functions)
        self.lazy = {
            node.name for node in self.generators if defined[node.name] == 1 and not node.decorator_list
        } & calling
        """The generators that may call tools. Taking turns is too slow for the others."""
        self.inside: list[Function] = []

    def visit_FunctionDef(self, node: Function) -> ast.AST:
        self.inside.append(node)
        self.generic_visit(node)
        self.inside.pop()
        if node in self.generators:
            node.args.kwonlyargs.append(ast.arg("_yielded"))
            node.args.kw_defaults.append(ast.Constant(None))
            node.body = [statement_at("_yielded = _yielded or []", node), *node.body]
            node.body.append(statement_at("return _yielded", node))
        return node

    def visit_AsyncFunctionDef(self, node: ast.AsyncFunctionDef) -> ast.AST:
        return self.visit_FunctionDef(node)

    def visit_Return(self, node: ast.Return) -> ast.AST:
        if self.inside and self.inside[-1] in self.generators:
            return statement_at("return _yielded", node)
        return self.generic_visit(node)

    def visit_Expr(self, node: ast.Expr) -> ast.AST:
        match node.value:
            case ast.YieldFrom(value=items) if self.inside:
                loop = statement_at("for _each in (): yield _each", node)
                assert isinstance(loop, ast.For)
                loop.iter = items
                return self.visit_For(loop)
            case ast.Yield(value=item) if self.inside:
                # The consumer comes later, when a batch that is used again has been emptied.
                if isinstance(item, ast.Name) and f"{item.id}.clear()" in ast.unparse(self.inside[-1]):
                    item = call_of("_copy.copy", item)
                node.value = call_of("_yielded.append", item or ast.Constant(None))
        return self.generic_visit(node)

    def visit_For(self, node: ast.For | ast.AsyncFor) -> ast.AST:
        call, leaves, yields = node.iter, _breaks(node.body) or _has(node, ast.Return, ast.Raise), _has(node, *_YIELDS)
        if not (isinstance(call, ast.Call) and getattr(call.func, "id", "") in self.lazy and (leaves or yields)):
            return self.generic_visit(node)
        # A loop that only passes items on stops early if its own consumer does.
        may_stop = expression("True" if leaves else "_is_lazy(_yielded)")
        call.func, call.args = ast.Name("_Lazy", ast.Load()), [may_stop, call.func, *call.args]
        node.iter = ast.Name("_lazy_items", ast.Load())
        block = ast.With([ast.withitem(call, ast.Name("_lazy_items", ast.Store()))], [node])
        return self.generic_visit(ast.copy_location(block, node))

    def visit_AsyncFor(self, node: ast.AsyncFor) -> ast.AST:
        return self.visit_For(node)

    def visit_While(self, node: ast.While) -> ast.AST:
        endless = isinstance(node.test, ast.Constant) and node.test.value and not _has(node, ast.Break, ast.Return)
        if endless and _has(node, *_YIELDS):
            raise at_line(node.lineno, "A generator may run to its end at once here, so this loop needs a `break`.")
        return self.generic_visit(node)


def _has(node: ast.AST, *kinds: type) -> bool:
    """Leaves out the functions that are defined inside it."""
    inner = (child for child in ast.iter_child_nodes(node) if not isinstance(child, Function | ast.Lambda))
    return any(isinstance(child, kinds) or _has(child, *kinds) for child in inner)


def _breaks(block: Sequence[ast.AST]) -> bool:
    """Leaves out the `break`s of inner loops."""
    return any(
        isinstance(node, ast.Break)
        or _breaks(node.orelse if isinstance(node, _LOOPS) else list(ast.iter_child_nodes(node)))
        for node in block
    )


def _calls_a_parameter(function: Function) -> bool:
    """As in `def paginate(tool)`."""
    parameters = {node.arg for node in ast.walk(function.args) if isinstance(node, ast.arg)}
    return any(isinstance(node, ast.Call) and getattr(node.func, "id", "") in parameters for node in ast.walk(function))
