"""Rewrites a script into Monty's subset, and refuses what cannot work before any of it runs."""

import ast
import importlib
import re
from dataclasses import dataclass
from typing import Any

from toolsift.catalog.identifiers import LUA_KEYWORDS
from toolsift.errors import ScriptError
from toolsift.sandbox.host import Host, Script
from toolsift.sandbox.python.compat.advice import MODULES, at_line, explain
from toolsift.sandbox.python.compat.awaiting import Awaiting
from toolsift.sandbox.python.compat.classes import ERRORS, Classes
from toolsift.sandbox.python.compat.generators import compile_generators
from toolsift.sandbox.python.compat.lines import REMEMBERED, keep_lines
from toolsift.sandbox.python.compat.parsing import (
    OURS,
    Function,
    block,
    bound_names,
    expression,
    in_scope,
    parse,
    unparse,
)
from toolsift.sandbox.python.compat.stand_ins import METHODS, WHOLLY_STOOD_IN, prelude_for, stand_in
from toolsift.sandbox.python.compat.texts import used_as_text

_GIVE_COROUTINES = ("asyncio.gather", "asyncio.sleep", "asyncio.wait_for", "asyncio.create_task")
# These take every item of their first argument at once, so a list serves as well as a generator.
_TAKE_ALL = {"list", "tuple", "set", "frozenset", "dict", "sum", "sorted", "min", "max"}
_TAKE_ALL |= {"join", "fromkeys", "writerows"}
_TAKE_ALL |= {"union", "intersection", "difference", "issubset", "product", "permutations", "combinations"}
_TAKE_ALL_IN = ("collections.", "statistics.", "math.")
# These may be given a named time zone, which only CPython can handle.
_SEE_ZONES = {"datetime", "now", "fromtimestamp", "combine", "replace", "astimezone", "dst"}


@dataclass(frozen=True)
class Step:
    """A piece of source to feed to the sandbox."""

    source: str
    lines: dict[int, int]
    """The user's line for each of its own."""


def prepare(script: Script, host: Host) -> list[Step]:
    """The prelude, a trial of every import and global name, and the script."""
    tree = parse(script.code)
    try:
        if script.function:
            tree.body = [node for node in tree.body if not _is_main_guard(node)]
            tree.body += block(f"return $wait({script.function}(**$json.loads($arguments)))", tree.body[-1])
        _return_last(tree.body)
        _respell_lua_keywords(tree, host)
        rewriter = _Rewriter(tree, host)
        keep_lines(rewriter.visit(tree))
        compile_generators(tree)
        main = Step(*unparse(tree))
    except (RecursionError, ValueError, SyntaxError):
        raise ScriptError("An expression is nested too deeply. Split it into several statements.") from None

    words = set(re.findall(r"\w+", main.source))
    setup = [f"import {module}" for module in MODULES & words - rewriter.bound]
    for server, tools in host.servers.items():
        if words & {server, f"{OURS}server_{server}"}:
            setup.append(f"{server} = {OURS}server_{server} = {OURS}Server({dict(tools)!r})")
    prelude = prelude_for("\n".join([*setup, main.source]))
    trials = sorted(rewriter.trials, key=rewriter.trials.__getitem__)
    trial = Step("\n".join([*trials, "None"]), {at: rewriter.trials[each] for at, each in enumerate(trials, 1)})
    return [Step("\n".join([prelude, *setup, "None"]), {}), trial, main]


def _is_main_guard(node: ast.stmt) -> bool:
    return isinstance(node, ast.If) and ast.unparse(node.test) == "__name__ == '__main__'"


def _return_last(body: list[ast.stmt]) -> None:
    """The last expression or `result = ...` is the value, even under a closing `if`, `try` or `with`."""
    match body[-1:]:
        case [ast.Assign(targets=[ast.Name(id="result")]) | ast.AnnAssign(ast.Name(id="result"), value=ast.expr())]:
            body += block("return result", body[-1])
        case [ast.Expr(value=value) as last]:
            body[-1] = ast.copy_location(ast.Return(value), last)
        case [ast.If() as last]:
            _return_last(last.body)
            _return_last(last.orelse)
        case [ast.Try() as last]:
            for inner in (last.orelse or last.body, *(handler.body for handler in last.handlers)):
                _return_last(inner)
        case [ast.With() | ast.AsyncWith() as last]:
            _return_last(last.body)


def _respell_lua_keywords(tree: ast.Module, host: Host) -> None:
    """`local.repeat` is `local_.repeat_` only for Lua's sake, so a Python script may write either."""
    nodes = list(ast.walk(tree))
    servers, bound = host.servers, bound_names(nodes)
    for node in reversed(nodes):  # An attribute's owner comes before it.
        match node:
            case ast.Name(id=name) if name in LUA_KEYWORDS and name not in bound and f"{name}_" in servers:
                node.id += "_"
            case ast.Attribute(value=ast.Name(id=server), attr=name) if name in LUA_KEYWORDS and server not in bound:
                node.attr += "_" * (f"{name}_" in servers.get(server, ()))


def _imports(nodes: list[ast.AST]) -> dict[str, str]:
    """The full name behind each imported one."""
    imports: dict[str, str] = {}
    for node in nodes:
        if isinstance(node, ast.ImportFrom):
            imports |= {alias.asname or alias.name: f"{node.module}.{alias.name}" for alias in node.names}
        elif isinstance(node, ast.Import):
            for alias in node.names:
                package = alias.name.partition(".")[0]
                imports[alias.asname or package] = alias.name if alias.asname else package
    return imports | ({"datetime": "datetime.datetime"} if imports.get("*") == "datetime.*" else {})


class _Rewriter(ast.NodeTransformer):
    """Replaces what Monty lacks with calls into the prelude, and collects the `trials` to run before the script."""

    def __init__(self, tree: ast.Module, host: Host) -> None:
        nodes = list(ast.walk(tree))
        self.host, self.servers, self.bound = host, host.servers, bound_names(nodes)
        self.imports = {module: module for module in MODULES - self.bound} | _imports(nodes)
        self.awaiting = Awaiting(tree, self._full_name, self._is_tool)
        self.classes = Classes(tree, self._full_name)
        self.classes.visit(tree)
        self.texts = used_as_text(nodes, self._full_name)
        self.functions = {node.name: node for node in nodes if isinstance(node, Function)}
        self.callees = {node.func for node in nodes if isinstance(node, ast.Call)}
        self.alone = {node.value for node in nodes if isinstance(node, ast.Expr | ast.Return)}
        self.deleted = {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Del)}
        self.has_zones = any(name.startswith("zoneinfo") for name in self.imports.values())
        self.scopes: list[ast.Module | Function] = [tree]
        self.hoisted: dict[ast.AST, list[ast.stmt]] = {tree: []}
        self.optional = False
        self.trials: dict[str, int] = {}
        """Statements with no effect that fail if the script would, with the line to blame."""

    def _try_first(self, statement: str, line: int) -> None:
        if not self.optional:
            self.trials.setdefault(statement, line)

    def _full_name(self, node: ast.expr) -> str:
        if isinstance(node, ast.Attribute) and (owner := self._full_name(node.value)):
            return f"{owner}.{node.attr}"
        return self.imports.get(node.id, "") if isinstance(node, ast.Name) and node.id not in self.bound else ""

    def _is_tool(self, node: ast.expr) -> bool:
        """Scripts reuse a server's name, as in `notes = await notes.list()`."""
        match node:
            case ast.Attribute(value=ast.Name(id=server), attr=function, ctx=ast.Load()) if server in self.servers:
                if function not in self.servers[server] and not (
                    server in self.bound or stand_in(self._full_name(node))
                ):
                    raise at_line(node.lineno, self.host.unknown_tool(server, function))
                return function in self.servers[server] and not (server in self.bound and function in METHODS)
        return getattr(node, "id", "") in {"call", "load_result"} - self.bound

    # Names and imports

    def visit_Name(self, node: ast.Name) -> Any:
        if node.id in self.deleted and isinstance(node.ctx, ast.Load):
            return expression(f"$defined({node.id}, {node.id!r})", node)
        if node.id in self.bound or node.id in self.imports or node.id in self.servers or node.id.startswith(OURS):
            return node
        if source := stand_in(f"builtins.{node.id}"):
            return expression(source, node)
        if node.id in ("open", "input"):
            raise explain(node.lineno, f"NameError: name '{node.id}' is not available")
        if "*" not in self.imports:
            self._try_first(node.id, node.lineno)
        return node

    def visit_Attribute(self, node: ast.Attribute) -> Any:
        if self._is_tool(node):
            return expression(f"$server_{ast.unparse(node)}", node)
        if source := stand_in(self._full_name(node)):
            return expression(source, node)
        module, name = self._full_name(node.value), node.attr
        is_hidden = module in MODULES and name in self.servers.get(f"{module}_", ())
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
            if name in self.classes.properties:
                node.value = expression(f"$writable(OWNER, {name!r})", node, OWNER=node.value)
        elif name == "__class__":
            return expression("$real_type(OWNER)", node, OWNER=node.value)
        elif self.has_zones and name == "tzinfo":
            return expression("$zone_of(OWNER)", node, OWNER=node.value)
        elif node not in self.callees and not module and (name in self.classes.properties or name in METHODS):
            return expression(f"$builtins__getattr(OWNER, {name!r})", node, OWNER=node.value)
        return node

    def visit_Import(self, node: ast.Import) -> list[ast.stmt]:
        real = [alias for alias in node.names if alias.name not in WHOLLY_STOOD_IN and alias.name not in self.servers]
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

    # Calls

    def visit_Call(self, node: ast.Call) -> Any:
        function, full, is_tool = node.func, self._full_name(node.func), self._is_tool(node.func)
        name, method = getattr(function, "id", ""), getattr(function, "attr", "")
        if is_tool and method and (len(node.args) > 1 or any(isinstance(given, ast.Constant) for given in node.args)):
            raise at_line(node.lineno, f"Pass arguments by name, as in {ast.unparse(function)}(name=value).")
        is_own = name in self.bound or method in self.functions
        is_plain = name in self.classes.defined or isinstance(self.functions.get(name or method), ast.FunctionDef)
        is_async = is_tool or (is_own and not is_plain) or full in _GIVE_COROUTINES
        forgotten = is_async and (node in self.alone or "create_task" not in full) and self.awaiting.is_forgotten(node)
        if node.args and not is_own and ((name or method) in _TAKE_ALL or full.startswith(_TAKE_ALL_IN)):
            node.args[0] = self._whole(node.args[0])
        self.generic_visit(node)
        if name in ERRORS - self.bound and [type(given) for given in node.args] not in ([], [ast.JoinedStr]):
            node.func, node.args = expression("$error", node), [node.func, *node.args]
        elif name in ("sorted", "min", "max") and node.keywords and not is_own:
            node.func = expression(f"$by_key({name})", node)
        elif name == "object" and not is_own:
            node.func = expression("$Flow", node)  # Monty has no bare objects, and any other serves as a marker.
        elif full == "datetime.timedelta":
            node.func = expression("$timedelta", node)
        elif name == "eval" and node.args and not is_own:
            node.args[0] = expression("$evaluable(TEXT)", node, TEXT=node.args[0])
        elif self.has_zones and (full.rpartition(".")[2] or method) in _SEE_ZONES and not (is_tool or is_own):
            owner = [] if full else [getattr(node.func, "value", node.func)]
            native = "lambda *a, **k: NATIVE(*a, **k)" if full else f"lambda o, *a, **k: o.{method}(*a, **k)"
            first = [expression(native, node, NATIVE=node.func), ast.Constant(full or f"datetime.datetime.{method}")]
            node.func, node.args = expression("$zoned", node), [*first, *owner, *node.args]
        elif isinstance(node.func, ast.Attribute) and not (is_tool or is_own) and (own := stand_in(f"method.{method}")):
            node.func, node.args = expression(own, node), [node.func.value, *node.args]
        if forgotten and "create_task" in full:
            return expression("$left_running(CALL)", node, CALL=node)
        if not forgotten:
            return node
        return self._awaited(node, node) if is_tool or full else expression("$forgiven(CALL)", node, CALL=node)

    def visit_Await(self, node: ast.Await) -> Any:
        return self._awaited(node, self.visit(node.value))

    def _awaited(self, node: ast.expr, value: ast.expr) -> Any:
        return expression("$as_printed($wait(VALUE))" if node in self.texts else "$wait(VALUE)", node, VALUE=value)

    def visit_BinOp(self, node: ast.BinOp) -> Any:
        self.generic_visit(node)
        if self.has_zones and (sign := {ast.Add: "+", ast.Sub: "-"}.get(type(node.op))):
            template = f"$zoned(lambda a, b: a {sign} b, 'operator.{type(node.op).__name__.lower()}', LEFT, RIGHT)"
            return expression(template, node, LEFT=node.left, RIGHT=node.right)
        return node

    def visit_Compare(self, node: ast.Compare) -> Any:
        match self.generic_visit(node):
            case ast.Compare(left, [ast.In() | ast.NotIn() as test], [ast.Call(func=ast.Name(id="_ts_Each")) as items]):
                template = "not " * isinstance(test, ast.NotIn) + "$contains(LEFT, ITEMS)"
                return expression(template, node, LEFT=left, ITEMS=items)
        return node

    def visit_AugAssign(self, node: ast.AugAssign) -> Any:
        node.value = self._whole(node.value) if isinstance(node.value, ast.GeneratorExp) else node.value
        self.generic_visit(node)
        if self.has_zones and isinstance(node.op, ast.Add | ast.Sub) and "Call(" not in ast.dump(node.target):
            template = f"$zoned(None, 'operator.{type(node.op).__name__.lower()}', LEFT, RIGHT)"
            zoned = expression(template, node, LEFT=node.target, RIGHT=node.value)
            return block("if $is_zoned(T): T = ZONED\nelse: PLAIN", node, T=node.target, ZONED=zoned, PLAIN=[node])
        return node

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

    def _whole(self, node: ast.expr) -> Any:
        """Monty's built-ins cannot wait for a tool, so the items are taken before they get them."""
        if isinstance(node, ast.GeneratorExp):
            return ast.copy_location(ast.ListComp(node.elt, node.generators), node)
        return expression("$whole(ITEMS)", node, ITEMS=node) if isinstance(node, ast.Name | ast.Call) else node

    def visit_Starred(self, node: ast.Starred) -> ast.AST:
        node.value = self._whole(node.value) if isinstance(node.ctx, ast.Load) else node.value
        return self.generic_visit(node)

    def visit_Assign(self, node: ast.Assign) -> ast.AST:
        node.value = self._whole(node.value) if isinstance(node.targets[0], ast.Tuple | ast.List) else node.value
        return self.generic_visit(node)

    def visit_GeneratorExp(self, node: ast.GeneratorExp) -> Any:
        """Monty would run it to its end at once. A lambda for each `for` works out one item at a time."""
        self.generic_visit(node)
        inner: ast.expr = ast.Tuple([node.elt], ast.Load())
        for loop in reversed(node.generators):
            step = ast.ListComp(inner, [ast.comprehension(loop.target, expression("[$item]", node), loop.ifs, 0)])
            inner = expression("$Each($iterator(ITEMS), lambda $item: STEP)", node, ITEMS=loop.iter, STEP=step)
        scope = self.scopes[-1]
        for named in (part for part in ast.walk(inner) if isinstance(part, ast.NamedExpr)):
            # In a lambda, := binds the lambda's own name. A function can also bind the one outside.
            name, reach = named.target.id, "nonlocal" if isinstance(scope, Function) else "global"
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
        source = self.functions.get(getattr(getattr(node.iter, "func", None), "id", ""))
        loop = ast.copy_location(ast.For(node.target, node.iter, node.body, node.orelse), node)
        self.generic_visit(loop)
        if not (source and any(isinstance(part, ast.Yield | ast.YieldFrom) for part in in_scope(source))):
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
        before = self.optional
        self.optional |= bool(re.search("ImportError|ModuleNotFoundError|NameError", caught))
        self.generic_visit(node)
        self.optional, error = before, f"{OURS}error_{node.lineno}"
        choice = block("raise", place := ast.Pass(lineno=REMEMBERED, col_offset=0))
        for handler in reversed(node.handlers):
            body = block(f"{handler.name} = $caught({error})", handler) if handler.name else []
            kinds, template = handler.type or ast.Constant(None), f"if $handles({error}, KINDS): BODY\nelse: REST"
            choice = block(template, place, KINDS=kinds, BODY=body + handler.body, REST=choice)
        if node.handlers:
            node.handlers = [ast.copy_location(ast.ExceptHandler(expression("$Any", node), error, choice), node)]
        return node

    def visit_Raise(self, node: ast.Raise) -> ast.AST:
        self.generic_visit(node)
        node.exc, node.cause = (part and expression("$thrown(E)", node, E=part) for part in (node.exc, node.cause))
        return node

    def visit_AsyncWith(self, node: ast.AsyncWith) -> ast.AST:
        return self.generic_visit(ast.copy_location(ast.With(node.items, node.body), node))

    def visit_FunctionDef(self, node: Function) -> ast.AST:
        node.returns, self.hoisted[node] = None, []
        self.scopes.append(node)
        self.generic_visit(node)
        node.body[:0] = self.hoisted[self.scopes.pop()]
        if any(isinstance(part, ast.Yield) for part in in_scope(node)):
            for part in (part for part in in_scope(node) if isinstance(part, ast.Return) and part.value):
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
