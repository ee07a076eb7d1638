"""Rewrites a script into Monty's subset, and refuses what cannot work before any of it runs."""

import ast
import importlib
import re
from typing import Any

from toolsift.sandbox.python.compat.advice import MODULES, at_line, explain
from toolsift.sandbox.python.compat.awaiting import Awaiting
from toolsift.sandbox.python.compat.classes import ERRORS
from toolsift.sandbox.python.compat.lines import REMEMBERED
from toolsift.sandbox.python.compat.names import Names
from toolsift.sandbox.python.compat.parsing import OURS, FunctionNode, block, expression, in_scope, yields
from toolsift.sandbox.python.compat.stand_ins import METHODS, WHOLLY_STOOD_IN, stand_in


class Rewriter(ast.NodeTransformer):
    """Replaces what Monty lacks with calls into the prelude, and collects the `trials` to run before the script."""

    def __init__(self, tree: ast.Module, names: Names, awaiting: Awaiting, properties: set[str]) -> None:
        self.names, self.awaiting, self.properties = names, awaiting, properties
        self.known = {*names.bound, *names.imports, *names.servers}
        self.deleted = {node.id for node in names.nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Del)}
        self.scopes: list[ast.Module | FunctionNode] = [tree]
        self.hoisted: dict[ast.AST, list[ast.stmt]] = {tree: []}
        """Statements to put at the top of each scope."""
        self.may_be_missing = False
        """Inside a `try` that expects a module or name to be missing."""
        self.trials: dict[str, int] = {}
        """Statements with no effect that fail if the script would, with the line to blame."""

    def _try_first(self, statement: str, line: int) -> None:
        if not self.may_be_missing:
            self.trials.setdefault(statement, line)

    # Names and imports

    def visit_Name(self, node: ast.Name) -> Any:
        if node.id in self.deleted and isinstance(node.ctx, ast.Load):
            return expression(f"$defined({node.id}, {node.id!r})", node)
        if node.id in self.known or node.id.startswith(OURS):
            return node
        if source := stand_in(f"builtins.{node.id}"):
            return expression(source, node)
        if node.id in ("open", "input"):
            raise explain(node.lineno, f"NameError: name '{node.id}' is not available")
        if "*" not in self.names.imports:
            self._try_first(node.id, node.lineno)
        return node

    def visit_Attribute(self, node: ast.Attribute) -> Any:
        if self.names.is_tool(node):
            return expression(f"$server_{ast.unparse(node)}", node)
        if source := stand_in(self.names.full(node)):
            return expression(source, node)
        module, name = self.names.full(node.value), node.attr
        is_hidden = module in MODULES and name in self.names.servers.get(f"{module}_", ())
        if is_hidden and not hasattr(importlib.import_module(module), name):
            raise at_line(node.lineno, f"Here {module} is Python's module. For the tool, write {module}_.{name}.")
        if module in WHOLLY_STOOD_IN:
            raise explain(node.lineno, f"AttributeError: module '{module}' has no attribute '{name}'")
        if module == "os" and name != "path":
            raise explain(node.lineno, f"os.{name} is not supported in this environment")
        if module in MODULES or module == "sys":
            self._try_first(f"import {module} as _module; _module.{name}", node.lineno)
        self.generic_visit(node)
        if not isinstance(node.ctx, ast.Load):
            if name in self.properties:
                node.value = expression(f"$writable(OWNER, {name!r})", node, OWNER=node.value)
        elif name == "__class__":
            return expression("$real_type(OWNER)", node, OWNER=node.value)
        elif node not in self.names.callees and not module and (name in self.properties or name in METHODS):
            return expression(f"$builtins__getattr(OWNER, {name!r})", node, OWNER=node.value)
        return node

    def visit_Import(self, node: ast.Import) -> list[ast.stmt]:
        real = [
            alias for alias in node.names if alias.name not in WHOLLY_STOOD_IN and alias.name not in self.names.servers
        ]
        return [self._import(f"import {ast.unparse(alias)}", node) for alias in real] or block("pass", node)

    def _import(self, statement: str, node: ast.stmt) -> Any:
        self._try_first(statement, node.lineno)
        return block(statement, node)[0]

    def visit_ImportFrom(self, node: ast.ImportFrom) -> list[ast.stmt]:
        statements, module = block("pass", node), node.module or "."
        for alias in node.names:
            name, full = alias.asname or alias.name, f"{module}.{alias.name}"
            if source := stand_in(full):
                statements += block(f"{name} = {source}", node)
            elif module in ("__future__", "collections.abc") or full in WHOLLY_STOOD_IN:
                continue
            elif module == "typing":
                # Annotations are dropped, so a name that only they use need not exist.
                statements += block(f"try: from {module} import {ast.unparse(alias)}\nexcept ImportError: pass", node)
            elif module in WHOLLY_STOOD_IN:
                raise explain(node.lineno, f"ImportError: cannot import name '{alias.name}' from '{module}'")
            else:
                statements.append(self._import(f"from {module} import {ast.unparse(alias)}", node))
        return statements

    def visit_arg(self, node: ast.arg) -> ast.arg:
        return ast.arg(node.arg)

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.AST:
        node.target, node.value = self.visit(node.target), node.value and self.visit(node.value)
        return node

    # Calls and strings

    def visit_Call(self, node: ast.Call) -> Any:
        callee, full, is_tool = node.func, self.names.full(node.func), self.names.is_tool(node.func)
        is_positional = len(node.args) > 1 or any(isinstance(given, ast.Constant) for given in node.args)
        if is_tool and is_positional and isinstance(callee, ast.Attribute):
            raise at_line(node.lineno, f"Pass arguments by name, as in {ast.unparse(callee)}(name=value).")
        forgiving = self.awaiting.forgiving(node)
        self.generic_visit(node)
        if not (is_tool or self.names.is_own(callee)):
            _call_stand_in(node, full or getattr(callee, "id", ""))
        return expression(f"{forgiving}(CALL)", node, CALL=node) if forgiving else node

    def visit_Await(self, node: ast.Await) -> Any:
        return expression("$wait(VALUE)", node, VALUE=self.visit(node.value))

    def visit_JoinedStr(self, node: ast.JoinedStr) -> Any:
        self.generic_visit(node)
        fields = [part for part in node.values if isinstance(part, ast.FormattedValue)]
        if not any(isinstance(getattr(part, "value", 0), str | bytes) for f in fields for part in ast.walk(f.value)):
            return node
        # Python 3.11 cannot write every string inside an f-string.
        parts = ast.List(list(node.values), ast.Load())
        for at, part in enumerate(node.values):
            if isinstance(part, ast.FormattedValue):
                template = "'{%s:{}}'.format(VALUE, SPEC)" % (f"!{part.conversion:c}" if part.conversion > 0 else "")
                parts.elts[at] = expression(template, node, VALUE=part.value, SPEC=part.format_spec or ast.Constant(""))
        return expression("''.join(PARTS)", node, PARTS=parts)

    # Iteration

    def visit_GeneratorExp(self, node: ast.GeneratorExp) -> Any:
        """Monty would run it to its end at once. A lambda for each `for` works out one item at a time."""
        self.generic_visit(node)
        inner: ast.expr = ast.Tuple([node.elt], ast.Load())
        for loop in reversed(node.generators):
            step = ast.ListComp(inner, [ast.comprehension(loop.target, expression("[$item]", node), loop.ifs, 0)])
            inner = expression("$Each($real_iter(ITEMS), lambda $item: STEP)", node, ITEMS=loop.iter, STEP=step)
        scope = self.scopes[-1]
        for named in (part for part in ast.walk(inner) if isinstance(part, ast.NamedExpr)):
            # In a lambda, := binds the lambda's own name. A function can also bind the one outside.
            name, reach = named.target.id, "nonlocal" if isinstance(scope, FunctionNode) else "global"
            template = (
                f"if False: {name} = None\ndef $set_{name}($value):\n {reach} {name}\n {name} = $value\n return $value"
            )
            self.hoisted[scope] += block(template, node)
            named.target, named.value = expression("$item", node), expression(f"$set_{name}(V)", node, V=named.value)
        return inner

    def visit_comprehension(self, node: ast.comprehension) -> ast.AST:
        node.is_async = 0
        return self.generic_visit(node)

    def visit_For(self, node: ast.For | ast.AsyncFor) -> Any:
        source = self.names.functions.get(getattr(getattr(node.iter, "func", None), "id", ""))
        loop = ast.copy_location(ast.For(node.target, node.iter, node.body, node.orelse), node)
        self.generic_visit(loop)
        if not (source and yields(source)):
            return loop
        # Nothing else holds this generator, so CPython would close it as the loop is left.
        items, loop.iter = loop.iter, expression("$items", node)
        return block("with $Closing(ITEMS) as $items: LOOP", node, ITEMS=items, LOOP=[loop])

    def visit_Expr(self, node: ast.Expr) -> Any:
        if isinstance(node.value, ast.YieldFrom):
            return self.visit(block("for $passed in ITEMS: yield $passed", node, ITEMS=node.value.value)[0])
        return self.generic_visit(node)

    # Statements that Monty lacks

    def visit_Delete(self, node: ast.Delete) -> list[ast.stmt]:
        statements = []
        for target in node.targets:
            match target:
                case ast.Name(id=name):
                    statements += block(f"$defined({name}, {name!r})\n{name} = $END", node)
                case ast.Subscript(slice=ast.Slice(step=None)):
                    statements += block("TARGET = []", node, TARGET=self.visit(target))
                case ast.Subscript(value=owner, slice=key) if not isinstance(key, ast.Slice):
                    statements += block("OWNER.pop(KEY)", node, OWNER=self.visit(owner), KEY=self.visit(key))
                case _:
                    raise at_line(node.lineno, "Only names, items and plain slices can be deleted. Assign instead.")
        return statements

    def visit_Try(self, node: ast.Try) -> ast.AST:
        caught = " ".join(ast.unparse(handler.type) for handler in node.handlers if handler.type)
        before = self.may_be_missing
        self.may_be_missing |= bool(re.search("ImportError|ModuleNotFoundError|NameError", caught))
        self.generic_visit(node)
        self.may_be_missing = before
        # Monty's `except` knows only its own classes, so one handler catches all and then chooses.
        error = f"{OURS}error_{node.lineno}"
        choice = block("raise", place := ast.Pass(lineno=REMEMBERED, col_offset=0))
        for handler in reversed(node.handlers):
            body = block(f"{handler.name} = $caught({error})", handler) if handler.name else []
            kinds, template = handler.type or ast.Constant(None), f"if $handles({error}, KINDS): BODY\nelse: REST"
            choice = block(template, place, KINDS=kinds, BODY=body + handler.body, REST=choice)
        if node.handlers:
            node.handlers = [
                ast.copy_location(ast.ExceptHandler(expression("$real_BaseException", node), error, choice), node)
            ]
        return node

    def visit_Raise(self, node: ast.Raise) -> ast.AST:
        self.generic_visit(node)
        node.exc, node.cause = (part and expression("$thrown(E)", node, E=part) for part in (node.exc, node.cause))
        return node

    def visit_AsyncWith(self, node: ast.AsyncWith) -> ast.AST:
        return self.generic_visit(ast.copy_location(ast.With(node.items, node.body), node))

    def visit_FunctionDef(self, node: FunctionNode) -> ast.AST:
        node.returns, self.hoisted[node] = None, []
        self.scopes.append(node)
        self.generic_visit(node)
        node.body[:0] = self.hoisted[self.scopes.pop()]
        if yields(node):
            for part in (part for part in in_scope(node) if isinstance(part, ast.Return) and part.value):
                # To its caller, a generator's step that gives no item is the end.
                part.value = expression("[VALUE][:0]", part, VALUE=part.value)
            node.__class__ = ast.FunctionDef  # Awaiting needs no `async` here.
        return node

    def visit_Module(self, node: ast.Module) -> ast.AST:
        self.generic_visit(node)
        node.body[:0] = self.hoisted[node]
        return node

    def visit_Return(self, node: ast.Return) -> ast.AST:
        self.generic_visit(node)
        if len(self.scopes) == 1:
            node.value = expression("$values.append(VALUE)", node, VALUE=node.value or ast.Constant(None))
        return node

    visit_AsyncFor, visit_AsyncFunctionDef = visit_For, visit_FunctionDef  # noqa: N815


def _call_stand_in(node: ast.Call, name: str) -> None:
    """For the built-ins that are replaced only where they are called, since the script may also need the real one."""
    match name, node:
        case _, ast.Call(args=given) if name in ERRORS and [type(each) for each in given] not in ([], [ast.JoinedStr]):
            node.func, node.args = expression("$error", node), [node.func, *given]
        case "sorted" | "min" | "max", ast.Call(keywords=[_, *_]):
            node.func = expression(f"$by_key({name})", node)
        case "object", _:
            node.func = expression("$Flow", node)  # Monty has no bare objects, and any other serves as a marker.
        case "datetime.timedelta", _:
            node.func = expression("$timedelta", node)
        case "eval", ast.Call(args=[text, *_]):
            node.args[0] = expression("$evaluable(TEXT)", node, TEXT=text)
        case _, ast.Call(func=ast.Attribute(value=owner, attr=method)) if source := stand_in(f"method.{method}"):
            node.func, node.args = expression(source, node), [owner, *node.args]
