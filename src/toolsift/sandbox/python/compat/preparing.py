"""Turns a script into the source that the sandbox is fed."""

import ast
import re
from dataclasses import dataclass

from toolsift.catalog.identifiers import LUA_KEYWORDS
from toolsift.errors import ScriptError
from toolsift.sandbox.host import Host, Script
from toolsift.sandbox.python.compat.advice import MODULES
from toolsift.sandbox.python.compat.awaiting import Awaiting
from toolsift.sandbox.python.compat.classes import Classes
from toolsift.sandbox.python.compat.draining import Draining
from toolsift.sandbox.python.compat.generators import compile_generators
from toolsift.sandbox.python.compat.lines import keep_lines
from toolsift.sandbox.python.compat.names import Names
from toolsift.sandbox.python.compat.parsing import OURS, block, bound_names, parse, unparse
from toolsift.sandbox.python.compat.rewriting import Rewriter
from toolsift.sandbox.python.compat.stand_ins import prelude_for
from toolsift.sandbox.python.compat.texts import Texts
from toolsift.sandbox.python.compat.zones import Zones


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
        names = Names(tree, host)
        trials = _rewrite(tree, names)
        main = Step(*unparse(tree))
    except (RecursionError, ValueError, SyntaxError):
        raise ScriptError("An expression is nested too deeply. Split it into several statements.") from None

    words = set(re.findall(r"\w+", main.source))
    setup = [f"import {module}" for module in MODULES & words - names.bound]
    for server, tools in host.servers.items():
        if words & {server, f"{OURS}server_{server}"}:
            setup.append(f"{server} = {OURS}server_{server} = {OURS}Server({dict(tools)!r})")
    prelude = prelude_for("\n".join([*setup, main.source]))
    trial = Step("\n".join([*trials, "None"]), dict(enumerate(trials.values(), 1)))
    return [Step("\n".join([prelude, *setup, "None"]), {}), *([trial] if trials else []), main]


def _rewrite(tree: ast.Module, names: Names) -> dict[str, int]:
    """Puts the tree in Monty's subset, and gives the trials in the order of their lines."""
    awaiting, classes, texts = Awaiting(names), Classes(names), Texts(names)
    rewriter = Rewriter(tree, names, awaiting, classes.properties)
    for step in (classes, Draining(names), texts, rewriter):
        step.visit(tree)
    if any(name.startswith("zoneinfo") for name in names.imports.values()):
        Zones(names).visit(tree)
    keep_lines(tree)
    compile_generators(tree)
    return dict(sorted(rewriter.trials.items(), key=lambda trial: trial[1]))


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
