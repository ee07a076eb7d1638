"""Tells a forgotten `await` from one that may come later, as in `todo = [...]` and then `await todo.pop()`.

A call is made where it stands only if nothing could await it. So whatever may hold, return or be passed the same
value is put in one group, whichever way the value goes. A group that is too large does no harm: its calls then wait
for their `await`, as they do in CPython.
"""

import ast
from collections.abc import Hashable

from toolsift.sandbox.python.compat.advice import at_line
from toolsift.sandbox.python.compat.names import Names
from toolsift.sandbox.python.compat.parsing import FunctionNode, bound_names, in_scope, yields

_AWAITED, _ANSWERS = "<awaited>", "<answers>"
_GIVE_COROUTINES = ("asyncio.gather", "asyncio.sleep", "asyncio.wait_for")
_AWAITERS = ("create_task", "run_until_complete")
_READERS = {"len", "str", "print", "int", "float", "bool", "isinstance", "repr", "sum", "range", "round", "any", "all"}
_READING_MODULES = ("json.", "re.", "csv.", "math.", "statistics.", "datetime.")


class Awaiting:
    """Which calls of a script are to be made where they stand."""

    def __init__(self, names: Names) -> None:
        self._names = names
        self._leaders: dict[Hashable, Hashable] = {}
        """The groups, as the parents in a union-find forest."""
        for node in names.nodes:
            self._read(node)
        self._alone = {node.value for node in names.nodes if isinstance(node, ast.Expr | ast.Return)}
        self._used = self._used_as_values(names.nodes)
        self._unread = self._unread_groups(names.nodes)

    def forgiving(self, call: ast.Call) -> str | None:
        """The prelude's function that makes up for this call's forgotten `await`, if it may lack one."""
        full = self._names.full(call.func)
        if full == "asyncio.create_task":
            return "$left_running" if call in self._alone and self._is_forgotten(call) else None
        if self._names.is_tool(call.func) or full in _GIVE_COROUTINES:
            return "$wait" if self._is_forgotten(call) else None
        name = getattr(call.func, "id", "")
        function = self._names.functions.get(name or getattr(call.func, "attr", ""))
        is_plain = name in self._names.classes or isinstance(function, ast.FunctionDef)
        return "$forgiven" if self._names.is_own(call.func) and not is_plain and self._is_forgotten(call) else None

    def _is_forgotten(self, call: ast.Call) -> bool:
        if call in self._used:
            return True
        if self._group(call) == self._group(_AWAITED):
            return False
        if self._group(call) in self._unread and self._gives_coroutine(call):
            raise at_line(call.lineno, "Nothing awaits this call or uses its value. Put `await` before it.")
        return True

    def _used_as_values(self, nodes: list[ast.AST]) -> set[ast.expr]:
        """The expressions that are used as no coroutine can be, whatever else is in their group."""
        used = set()
        for node in nodes:
            match node:
                case ast.For(iter=part) | ast.AsyncFor(iter=part) | ast.comprehension(iter=part):
                    used.add(part)
                case ast.Subscript(value=part) | ast.Attribute(value=part) | ast.Call(ast.Name(id="len"), [part]):
                    used.add(part)
                case ast.Call(func=callee, args=[part, *_]) if self._names.full(callee) == "json.dumps":
                    used.add(part)
        # So is the call in `rows = tool()`, if the script has `rows[0]` and no `await rows`.
        variables = {node.id for node in used if isinstance(node, ast.Name)}
        variables -= {getattr(node.value, "id", "") for node in nodes if isinstance(node, ast.Await)}
        assigned = (
            n.value for n in nodes if isinstance(n, ast.Assign) and getattr(n.targets[0], "id", "") in variables
        )
        return used | set(filter(self._gives_coroutine, assigned))

    def _unread_groups(self, nodes: list[ast.AST]) -> set[Hashable]:
        """The groups whose variables are set and never read."""
        if not any(isinstance(node, ast.Await) for node in nodes):
            return set()  # The script is written for plain calls, and means each of them.
        variables = [node for node in nodes if isinstance(node, ast.Name)]
        stored = {self._group(node) for node in variables if isinstance(node.ctx, ast.Store)}
        return stored - {self._group(node) for node in variables if isinstance(node.ctx, ast.Load)}

    def _gives_coroutine(self, call: ast.expr) -> bool:
        """Whether it can give nothing but a coroutine."""
        if not isinstance(call, ast.Call):
            return False
        function = self._names.functions.get(getattr(call.func, "id", ""))
        return self._names.is_tool(call.func) or isinstance(function, ast.AsyncFunctionDef)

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
            case ast.Name() | ast.Attribute() if self._names.full(node).startswith("asyncio."):
                if node not in self._names.callees:
                    self._join(_AWAITED, node)
            case ast.Name(id=name) if name in self._names.bound:
                self._join(node, name)
                if name in self._names.functions and node not in self._names.callees:
                    self._join(node, (name, "parameters"))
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
                methods = [part.name for part in node.body if isinstance(part, FunctionNode)]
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
        name, full = getattr(call.func, "id", ""), self._names.full(call.func)
        given = [*call.args, *(keyword.value for keyword in call.keywords)]
        only_reads = name in _READERS - self._names.bound or full.startswith(_READING_MODULES)
        if full.startswith("asyncio.") or getattr(call.func, "attr", "") in _AWAITERS:
            self._join(_AWAITED, *(() if full in ("asyncio.sleep", "asyncio.Semaphore") else call.args))
        elif name in self._names.functions:
            self._join((name, "parameters"), *given)
            function = self._names.functions[name]
            if isinstance(function, ast.FunctionDef) or yields(function):
                self._join(call, name)
        elif not (only_reads or self._names.is_tool(call.func)):
            self._join(call, call.func, *given)
