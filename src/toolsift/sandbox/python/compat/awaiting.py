"""Tells a forgotten `await` from one that may come later, as in `todo = [...]` and then `await todo.pop()`.

A call is made where it stands only if nothing could await it. So whatever may hold, return or be passed the same
value is put in one group, whichever way the value goes. A group that is too large does no harm: its calls then wait
for their `await`, as they do in CPython.
"""

import ast
from collections.abc import Callable, Hashable

from toolsift.sandbox.python.compat.advice import at_line
from toolsift.sandbox.python.compat.parsing import Function, bound_names, in_scope

_AWAITED, _ANSWERS = "<awaited>", "<answers>"
_AWAITERS = ("create_task", "run_until_complete")
_READERS = {"len", "str", "print", "int", "float", "bool", "isinstance", "repr", "sum", "range", "round", "any", "all"}
_READING_MODULES = ("json.", "re.", "csv.", "math.", "statistics.", "datetime.")


class Awaiting:
    """Which calls of a script are to be made where they stand."""

    def __init__(self, tree: ast.Module, full_name: Callable[[ast.expr], str], is_tool: Callable[[ast.expr], bool]):
        nodes = list(ast.walk(tree))
        self._full_name, self._is_tool, self._bound = full_name, is_tool, bound_names(nodes)
        self._functions = {node.name: node for node in nodes if isinstance(node, Function)}
        self._callees = {node.func for node in nodes if isinstance(node, ast.Call)}
        self._leaders: dict[Hashable, Hashable] = {}
        """The groups, as the parents in a union-find forest."""
        for node in nodes:
            self._read(node)
        self._used = {getattr(node, "iter", None) for node in nodes}
        self._used |= {node.value for node in nodes if isinstance(node, ast.Subscript | ast.Attribute)}
        self._used |= {
            node.args[0] for node in nodes if isinstance(node, ast.Call) and node.args and self._needs_value(node)
        }
        # After `rows = tool()`, only a value can give `rows[0]`, whatever else is in its group.
        assigned = [(node.targets[0], node.value) for node in nodes if isinstance(node, ast.Assign)]
        values = {node.id for node in self._used if isinstance(node, ast.Name)}
        values -= {getattr(node.value, "id", "") for node in nodes if isinstance(node, ast.Await)}
        self._used |= {
            call for name, call in assigned if getattr(name, "id", "") in values and self._gives_coroutine(call)
        }
        # A script with no `await` at all is written for plain calls, and means each of them.
        names = [node for node in nodes if isinstance(node, ast.Name)] * any(isinstance(n, ast.Await) for n in nodes)
        self._unread = {self._group(node) for node in names if isinstance(node.ctx, ast.Store)}
        self._unread -= {self._group(node) for node in names if isinstance(node.ctx, ast.Load)}

    def is_forgotten(self, call: ast.Call) -> bool:
        if call in self._used:
            return True
        if self._group(call) == self._group(_AWAITED):
            return False
        if self._group(call) in self._unread and self._gives_coroutine(call):
            raise at_line(call.lineno, "Nothing awaits this call or uses its value. Put `await` before it.")
        return True

    def _needs_value(self, call: ast.Call) -> bool:
        return getattr(call.func, "id", "") == "len" or self._full_name(call.func) == "json.dumps"

    def _gives_coroutine(self, call: ast.expr) -> bool:
        """Whether it can give nothing but a coroutine."""
        return isinstance(call, ast.Call) and (
            self._is_tool(call.func)
            or isinstance(self._functions.get(getattr(call.func, "id", "")), ast.AsyncFunctionDef)
        )

    def _group(self, member: Hashable) -> Hashable:
        while (leader := self._leaders.get(member, member)) != member:
            self._leaders[member] = self._leaders.get(leader, leader)
            member = leader
        return member

    def _join(self, first: Hashable, *others: Hashable) -> None:
        for other in filter(None, others):
            self._leaders[self._group(other)] = self._group(first)

    def _read(self, node: ast.AST) -> None:
        match node:
            case ast.Name() | ast.Attribute() if self._full_name(node).startswith("asyncio."):
                if node not in self._callees:
                    self._join(_AWAITED, node)
            case ast.Name(id=name) if name in self._bound:
                self._join(node, name, name in self._functions and node not in self._callees and (name, "parameters"))
            case ast.Await(value=value):
                self._join(_AWAITED, value)
                self._join(_ANSWERS, node)
            case ast.Call():
                self._read_call(node)
            case ast.FunctionDef(name=name) | ast.AsyncFunctionDef(name=name):
                self._join((name, "parameters"), *bound_names(list(ast.walk(node.args))), *node.args.defaults)
                for part in in_scope(node):
                    if isinstance(part, ast.Return | ast.Yield | ast.YieldFrom):
                        is_answer = isinstance(node, ast.AsyncFunctionDef) and isinstance(part, ast.Return)
                        self._join(_ANSWERS if is_answer else name, part.value)
                if node.decorator_list:
                    self._join(name, (name, "parameters"), *node.decorator_list)
            case ast.ClassDef(name=name):
                methods = [part.name for part in node.body if isinstance(part, Function)]
                self._join(name, *node.bases, *methods, *((method, "parameters") for method in methods))
            case ast.Lambda():
                self._join(node, node.body, *bound_names(list(ast.walk(node.args))), *node.args.defaults)
            case ast.Assign(targets=targets, value=value):
                self._join(value, *targets)
            case ast.For() | ast.AsyncFor() | ast.comprehension():
                self._join(node.target, node.iter)
            case ast.Match(subject=subject):
                self._join(subject, *bound_names([part for case in node.cases for part in ast.walk(case.pattern)]))
            case ast.DictComp(key=key, value=value):
                self._join(node, value, isinstance(key, ast.Call) and key)
            case ast.Compare() | ast.FormattedValue() | ast.UnaryOp():
                pass
            case ast.expr() | ast.AugAssign() | ast.AnnAssign() | ast.withitem():
                carried = (value for field, value in ast.iter_fields(node) if field not in ("test", "slice"))
                parts = [part for value in carried for part in (value if isinstance(value, list) else [value])]
                self._join(node, *(part for part in parts if isinstance(part, ast.expr)))

    def _read_call(self, call: ast.Call) -> None:
        name, full = getattr(call.func, "id", ""), self._full_name(call.func)
        given = [*call.args, *(keyword.value for keyword in call.keywords)]
        if full.startswith("asyncio.") or getattr(call.func, "attr", "") in _AWAITERS:
            self._join(_AWAITED, *(() if full in ("asyncio.sleep", "asyncio.Semaphore") else call.args))
        elif name in self._functions:
            self._join((name, "parameters"), *given)
            function = self._functions[name]
            if isinstance(function, ast.FunctionDef) or any(isinstance(part, ast.Yield) for part in in_scope(function)):
                self._join(call, name)
        elif not (self._is_tool(call.func) or name in _READERS - self._bound or full.startswith(_READING_MODULES)):
            self._join(call, call.func, *given)
