"""Rewrites a script into Monty's subset, and refuses what cannot work before any of it runs."""

import ast
import importlib
import re
from dataclasses import dataclass
from typing import Any

from toolsift.errors import ScriptError
from toolsift.sandbox.host import Host, Script
from toolsift.sandbox.python.compat.advice import MODULES, at_line, explain
from toolsift.sandbox.python.compat.awaiting import awaited_calls
from toolsift.sandbox.python.compat.classes import Classes
from toolsift.sandbox.python.compat.generators import Generators
from toolsift.sandbox.python.compat.laziness import item_by_item, stopping_early
from toolsift.sandbox.python.compat.parsing import Function, call_of, expression, parse, statement_at, unparse
from toolsift.sandbox.python.compat.stand_ins import STAND_INS, prelude_for

_METHODS = {name for kind in (dict, list, set, str) for name in dir(kind)}
_WHOLLY_STOOD_IN = {"concurrent", "concurrent.futures", "urllib", "urllib.parse"}
_WHOLLY_STOOD_IN |= {"heapq", "io", "operator", "pprint", "string", "threading"}
_ONLY_FOR_ANNOTATIONS = {"__future__", "collections.abc"}


@dataclass(frozen=True)
class Step:
    """A piece of source to feed to the sandbox."""

    source: str
    lines: dict[int, int]
    """The user's line for each of its own."""


def prepare(script: Script, host: Host) -> list[Step]:
    """The prelude, a trial of every import and global name, the script, and for a workflow its call."""
    tree = parse(script.code)
    try:
        if script.function:
            tree.body = [node for node in tree.body if not _is_main_guard(node)]
        _return_last(tree.body)
        if tree.body and not isinstance(tree.body[-1], ast.Return):
            tree.body.append(statement_at("return", tree.body[-1]))
        tree = Generators(tree, host.servers).visit(Classes(tree).visit(tree))
        rewriter = _Rewriter(ast.fix_missing_locations(tree), host)
        main = Step(*unparse(rewriter.visit(tree)))
    except (RecursionError, ValueError, SyntaxError):
        raise ScriptError("An expression is nested too deeply. Split it into several statements.") from None
    call = [Step(f"_finished(_settled({script.function}(**_json.loads(_arguments))))", {})] if script.function else []

    words = set(re.findall(r"\w+", main.source))
    setup = [f"import {module}" for module in MODULES & words - rewriter.bound]
    for server, tools in host.servers.items():
        if words & {server, f"_server_{server}"}:
            setup.append(f"{server} = _server_{server} = _Server({dict(tools)!r})")
    prelude = prelude_for("\n".join([*setup, main.source, *(step.source for step in call)]))
    trials = sorted(rewriter.trials, key=rewriter.trials.__getitem__)
    trial = Step("\n".join([*trials, "None"]), {at: rewriter.trials[each] for at, each in enumerate(trials, 1)})
    return [Step("\n".join([prelude, *setup, "None"]), {}), trial, main, *call]


def _is_main_guard(node: ast.stmt) -> bool:
    return isinstance(node, ast.If) and ast.unparse(node.test) == "__name__ == '__main__'"


def _is_in_module(module: str, name: str) -> bool:
    return module not in MODULES or hasattr(importlib.import_module(module), name)


def _return_last(block: list[ast.stmt]) -> None:
    """The last expression or `result = ...` is the value, even under a closing `if`, `try` or `with`."""
    match block[-1:]:
        case [ast.Assign(targets=[ast.Name(id="result")]) | ast.AnnAssign(ast.Name(id="result"), value=ast.expr())]:
            block.append(statement_at("return result", block[-1]))
        case [ast.Expr(value=value) as last]:
            block[-1] = ast.copy_location(ast.Return(value), last)
        case [ast.If() as last]:
            _return_last(last.body)
            _return_last(last.orelse)
        case [ast.Try() as last]:
            for inner in (last.orelse or last.body, *(handler.body for handler in last.handlers)):
                _return_last(inner)
        case [ast.With() | ast.AsyncWith() as last]:
            _return_last(last.body)


def _name(name: str) -> ast.Name:
    return ast.Name(name, ast.Load())


def _bound_names(nodes: list[ast.AST]) -> set[str]:
    names = {node.id for node in nodes if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load)}
    names |= {node.arg for node in nodes if isinstance(node, ast.arg)}
    named = (node for node in nodes if not isinstance(node, ast.alias))
    return names | {name for node in named if (name := getattr(node, "name", None) or getattr(node, "rest", None))}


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
    return imports


class _Rewriter(ast.NodeTransformer):
    def __init__(self, tree: ast.Module, host: Host) -> None:
        nodes = list(ast.walk(tree))
        self.host = host
        self.servers = host.servers
        self.bound = _bound_names(nodes)
        self.imports = {module: module for module in MODULES - self.bound} | _imports(nodes)
        if self.imports.get("*") == "datetime.*":
            self.imports["datetime"] = "datetime.datetime"
        self.awaited = awaited_calls(nodes)
        self.classes = {node.name for node in nodes if isinstance(node, ast.ClassDef)}
        self.coroutines = {node.name for node in nodes if isinstance(node, ast.AsyncFunctionDef)}
        self.coroutines |= {"call", "load_result"} - self.bound
        self.depth = 0
        """How many functions we are inside."""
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

    def _server_of(self, node: ast.expr) -> str | None:
        """The server, if this is one of its tools. Scripts reuse names, as in `notes = await notes.list()`."""
        match node:
            case ast.Attribute(value=ast.Name(id=server), attr=function, ctx=ast.Load()) if server in self.servers:
                if function in self.servers[server]:
                    return None if server in self.bound and function in _METHODS else server
                if server not in self.bound:
                    raise at_line(node.lineno, self.host.unknown_tool(server, function))
        return None

    # Names and imports

    def visit_Name(self, node: ast.Name) -> ast.expr:
        if node.id in self.bound or node.id in self.imports or node.id in self.servers or node.id.startswith("_"):
            return node
        if stand_in := STAND_INS.get(f"builtins.{node.id}"):
            return _name(stand_in)
        if node.id in ("open", "input"):
            raise explain(node.lineno, f"NameError: name '{node.id}' is not available")
        if "*" not in self.imports:
            self._try_first(node.id, node.lineno)
        return node

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        if server := self._server_of(node):
            return ast.Attribute(_name(f"_server_{server}"), node.attr, node.ctx)
        if stand_in := STAND_INS.get(self._full_name(node)):
            return _name(stand_in)
        module = self._full_name(node.value)
        if node.attr in self.servers.get(f"{module}_", ()) and not _is_in_module(module, node.attr):
            raise at_line(node.lineno, f"Here {module} is Python's module. For the tool, write {module}_.{node.attr}.")
        if module in _WHOLLY_STOOD_IN:
            raise explain(node.lineno, f"AttributeError: module '{module}' has no attribute '{node.attr}'")
        if module == "os" and node.attr != "path":
            raise explain(node.lineno, f"os.{node.attr} is not supported in this environment")
        if module in MODULES or module == "sys":
            self._try_first(f"import {module} as _module; _module.{node.attr}", node.lineno)
        return self.generic_visit(node)

    def visit_Import(self, node: ast.Import) -> list[ast.stmt]:
        real = [alias for alias in node.names if alias.name not in _WHOLLY_STOOD_IN and alias.name not in self.servers]
        return [self._import(f"import {ast.unparse(alias)}", node) for alias in real] or [statement_at("pass", node)]

    def _import(self, statement: str, node: ast.stmt) -> ast.stmt:
        self._try_first(statement, node.lineno)
        return statement_at(statement, node)

    def visit_ImportFrom(self, node: ast.ImportFrom) -> list[ast.stmt]:
        statements, module = [], node.module or "."
        for alias in node.names:
            name, full = alias.asname or alias.name, f"{module}.{alias.name}"
            if full in STAND_INS:
                statements.append(statement_at(f"{name} = {STAND_INS[full]}", node))
            elif module in _ONLY_FOR_ANNOTATIONS or full in _WHOLLY_STOOD_IN:
                statements.append(statement_at("pass", node))
            elif module in _WHOLLY_STOOD_IN:
                raise explain(node.lineno, f"ImportError: cannot import name '{alias.name}' from '{module}'")
            else:
                statements.append(self._import(f"from {module} import {ast.unparse(alias)}", node))
        return statements

    def visit_Try(self, node: ast.Try) -> ast.AST:
        caught = " ".join(ast.unparse(handler.type) for handler in node.handlers if handler.type)
        before = self.optional
        self.optional |= bool(re.search("ImportError|ModuleNotFoundError|NameError", caught))
        self.generic_visit(node)
        self.optional = before
        return node

    def visit_arg(self, node: ast.arg) -> ast.arg:
        return ast.arg(node.arg)

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.AST:
        node.value = node.value and self.visit(node.value)
        return node

    # Calls

    def visit_Call(self, node: ast.Call) -> ast.expr:
        function, is_tool = node.func, self._server_of(node.func) is not None
        if is_tool and (len(node.args) > 1 or any(isinstance(given, ast.Constant) for given in node.args)):
            raise at_line(node.lineno, f"Pass arguments by name, as in {ast.unparse(function)}(name=value).")
        name, full = getattr(function, "id", ""), self._full_name(function)
        gives_coroutine = is_tool or name in self.coroutines or full in ("asyncio.gather", "asyncio.sleep")
        if name in ("map", "filter") and node.args:
            node.args[0] = self._as_function(node.args[0])
        for keyword in node.keywords:
            if keyword.arg == "key" and not is_tool:
                keyword.value = self._as_function(keyword.value)
        self.generic_visit(node)
        match node.args:
            case [ast.GeneratorExp() as generator, *_] if name in {"any", "all", "next"} - self.bound:
                node.args[0] = stopping_early(name, generator)
        if isinstance(node.func, ast.Attribute) and not is_tool and (own := STAND_INS.get(f"method.{node.func.attr}")):
            node.args, node.func = [node.func.value, *node.args], _name(own)
        return call_of("_wait", node) if gives_coroutine and node not in self.awaited else node

    def _as_function(self, node: ast.expr) -> ast.expr:
        """In Monty a built-in method, such as `d.get` or `str.lower`, can only be called on the spot."""
        if not isinstance(node, ast.Attribute) or self._server_of(node):
            return node
        if node.attr not in _METHODS and f"method.{node.attr}" not in STAND_INS:
            return node
        unbound = isinstance(node.value, ast.Name) and node.value.id in ("dict", "list", "set", "str")
        source = f"_item.{node.attr}()" if unbound else f"{ast.unparse(node)}(_item)"
        return ast.increment_lineno(expression(f"lambda _item: {source}"), node.lineno - 1)

    def visit_Await(self, node: ast.Await) -> ast.expr:
        return call_of("_wait", self.visit(node.value))

    # Statements that Monty lacks

    def visit_Delete(self, node: ast.Delete) -> list[ast.stmt]:
        statements = []
        for target in node.targets:
            match target:
                case ast.Name(id=name):
                    statements.append(statement_at(f"{name} = None", node))
                case ast.Subscript(value=container, slice=key):
                    if isinstance(key, ast.Slice):
                        key = call_of("slice", *(end or ast.Constant(None) for end in (key.lower, key.upper, key.step)))
                    deletion = call_of("_delete", self.visit(container), self._visit_at(key, node))
                    statements.append(ast.copy_location(ast.Expr(deletion), node))
                case _:
                    raise at_line(node.lineno, "Only names and items can be deleted. Assign None instead.")
        return statements

    def _visit_at(self, node: ast.expr, place: ast.stmt) -> Any:
        return self.visit(ast.fix_missing_locations(ast.copy_location(node, place)))

    def visit_AsyncWith(self, node: ast.AsyncWith) -> ast.AST:
        return self.generic_visit(ast.copy_location(ast.With(node.items, node.body), node))

    def visit_AsyncFor(self, node: ast.AsyncFor) -> ast.AST:
        return self.visit_For(ast.copy_location(ast.For(node.target, node.iter, node.body, node.orelse), node))

    def visit_For(self, node: ast.For) -> ast.AST:
        self.generic_visit(node)
        if isinstance(node.iter, ast.GeneratorExp) and len(node.iter.generators) == 1:
            return item_by_item(node, node.iter)
        return node

    def visit_comprehension(self, node: ast.comprehension) -> ast.AST:
        node.is_async = 0
        return self.generic_visit(node)

    def visit_ClassDef(self, node: ast.ClassDef) -> ast.AST:
        for base in node.bases:
            if self._full_name(base) == "typing.TypedDict":
                return statement_at(f"{node.name} = dict", node)
            if (name := ast.unparse(base)) != "object" and name not in self.classes:
                raise at_line(node.lineno, f"A class cannot inherit from {name} here. Use a dict or dataclass instead.")
        return self.generic_visit(node)

    def visit_FunctionDef(self, node: Function) -> ast.AST:
        node.returns = None
        self.depth += 1
        self.generic_visit(node)
        self.depth -= 1
        return node

    def visit_AsyncFunctionDef(self, node: ast.AsyncFunctionDef) -> ast.AST:
        return self.visit_FunctionDef(node)

    def visit_Return(self, node: ast.Return) -> ast.AST:
        self.generic_visit(node)
        if not self.depth:
            node.value = call_of("_finished", call_of("_settled", node.value or ast.Constant(None)))
        return node
