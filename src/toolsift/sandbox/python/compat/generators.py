"""Monty has no `yield`, so a generator becomes a function that is entered again for each item.

Its variables live in a function around it. `at` is the number of the `yield` where it paused, and 0 while it runs. On
entry, each statement is skipped and each branch taken so as to reach that `yield`.
"""

import ast

from toolsift.sandbox.python.compat.advice import at_line
from toolsift.sandbox.python.compat.parsing import OURS, block, bound_names, expression, in_scope, yields


def compile_generators(tree: ast.Module) -> None:
    functions = [node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)]
    for function in filter(yields, reversed(functions)):
        _Generator(function).compile()


class _Generator:
    def __init__(self, function: ast.FunctionDef) -> None:
        self.function = function
        self.nodes = list(in_scope(function))
        self.numbers = {node: at for at, node in enumerate(self.nodes, 1) if isinstance(node, ast.Yield)}
        self.kept = {f"{OURS}at"}
        """The names whose values must last from one entry to the next."""
        self.cleans_up = False

    def compile(self) -> None:
        function = self.function
        declarations = [node for node in self.nodes if isinstance(node, ast.Global | ast.Nonlocal)]
        aliases = (node for node in self.nodes if isinstance(node, ast.alias))
        self.kept |= bound_names(self.nodes) | {alias.asname or alias.name.partition(".")[0] for alias in aliases}
        body = self.statements(function.body)
        caught = {node.name for node in self.nodes if isinstance(node, ast.ExceptHandler)}
        kept = sorted(self.kept - caught - {name for node in declarations for name in node.names})
        template = (
            f"if False: {' = '.join(kept)} = None\n$at = 0\n"
            f"def $step($closing):\n nonlocal {', '.join(kept)}\n BODY\nreturn $Generator($step, {self.cleans_up})"
        )
        function.body = block(template, function, BODY=body)

    def pauses(self, *nodes: ast.AST) -> tuple[int, ...]:
        return tuple(self.numbers[part] for node in nodes for part in ast.walk(node) if part in self.numbers)

    def keep(self) -> str:
        self.kept.add(name := f"{OURS}kept_{len(self.kept)}")
        return name

    def statements(self, body: list[ast.stmt]) -> list[ast.stmt]:
        guarded = []
        for node in body:
            if pauses := self.pauses(node):
                guarded += block(f"if not $at or $at in {pauses}: BODY", node, BODY=self.resumable(node))
            else:
                guarded += block("if not $at: BODY", node, BODY=[node])
        return guarded

    def resumable(self, node: ast.stmt) -> list[ast.stmt]:
        match node:
            case ast.Expr(value=ast.Yield(value=item) as pause) if not (item and self.pauses(item)):
                template = (
                    "if not $at:\n $item = [ITEM]\n $at = {}\n return $item\n$at = 0\nif $closing: raise $closing"
                )
                return block(template.format(self.numbers[pause]), node, ITEM=item or ast.Constant(None))
            case ast.If(test=test) | ast.While(test=test) if not self.pauses(test):
                node.test = expression(f"$at in {self.pauses(*node.body)} if $at else TEST", node, TEST=test)
                node.body, node.orelse = self.statements(node.body), self.statements(node.orelse)
                return [node]
            case ast.For(target=target, iter=items) if not self.pauses(items):
                name = self.keep()
                template = (
                    f"{name} = $real_iter(ITEMS)\nwhile ($item := $real_next({name}, $END)) is not $END: TARGET = $item"
                )
                start, loop = block(template, node, ITEMS=items, TARGET=target)
                loop.body, loop.orelse = loop.body + node.body, node.orelse
                return self.statements([start, loop])
            case ast.With(items=[first, *others]):
                name = self.keep()
                self.cleans_up |= not ast.unparse(first.context_expr).startswith(f"{OURS}Closing")
                inner: list[ast.stmt] = [ast.copy_location(ast.With(others, node.body), node)] if others else node.body
                if first.optional_vars:
                    inner = block("TARGET = $item", node, TARGET=first.optional_vars) + inner
                template = f"if not $at: {name} = $Held(MANAGER, lambda: $at)\nwith {name} as $item: BODY"
                return block(template, node, MANAGER=first.context_expr, BODY=self.statements(inner))
            case ast.Try(handlers=handlers) if not self.pauses(*node.finalbody):
                self.cleans_up |= bool(node.finalbody)
                node.body, node.orelse, node.finalbody = map(self.statements, (node.body, node.orelse, node.finalbody))
                for handler in filter(self.pauses, handlers):
                    name = self.keep()
                    node.body[:0] = block(f"if $at in {self.pauses(handler)}: raise {name}", node)
                    handler.body = block(f"{name} = {handler.name}", node) + self.statements(handler.body)
                return [node]
            case ast.Match(cases=cases):
                name, chosen = self.keep(), []
                for number, case in enumerate(cases):
                    chosen += block(f"if {name} == {number}: BODY", node, BODY=case.body)
                    case.body = block(f"{name} = {number}", node)
                return self.statements([*block(f"{name} = None", node), node, *chosen])
        raise at_line(
            node.lineno, "Here `yield` must be a statement of its own, outside `finally`. Use plain functions."
        )
