"""Runs a script in toolsift and in CPython against the same tools, and compares values, prints and calls.

`python tests/support/differential.py FILE...` scores files of scripts, and runs them unsandboxed in CPython to do so.
In such a file, a line `### NAME` starts each script. After the name, `refused` says that toolsift is known to fail on
it, `differs` that it is known to give another answer, and `invalid` that CPython fails on it.
"""

import ast
import asyncio
import dataclasses
import datetime
import importlib
import inspect
import io
import json
import math
import re
import sys
import warnings
from collections import Counter
from collections.abc import Iterable
from contextlib import redirect_stdout
from pathlib import Path
from types import SimpleNamespace

if __name__ == "__main__":
    sys.path[0] = str(Path(__file__).parents[1])

from data.script_tools import SERVERS

from toolsift.errors import RequestError, ScriptError
from toolsift.results.notation import parsed
from toolsift.sandbox import python
from toolsift.sandbox.host import Script
from toolsift.sandbox.python.compat.advice import MODULES
from toolsift.sandbox.python.compat.parsing import parse

CONCURRENT = re.compile(r"gather|create_task|ensure_future|as_completed|Executor")


@dataclasses.dataclass
class Run:
    """What became of a script. It is also the host that toolsift runs it against."""

    value: object = None
    error: str = ""
    printed: str = ""
    calls: list = dataclasses.field(default_factory=list)
    servers = {server: {tool: f"{server}.{tool}" for tool in tools} for server, tools in SERVERS.items()}  # noqa: RUF012

    def answer(self, name, arguments):
        self.calls.append(json.dumps([name, arguments := plain(arguments)], sort_keys=True, ensure_ascii=False))
        server, tool = name.split(".")
        try:
            return plain(SERVERS[server][tool](**arguments))
        except Exception as error:
            raise RuntimeError(f"{name} failed: {error}") from None

    async def call(self, name, arguments):
        try:
            answer = self.answer(name, arguments)
        except RuntimeError as error:
            raise RequestError(str(error)) from None
        return parsed(answer) if isinstance(answer, str) else answer

    def input_schema(self, name):
        server, tool = name.split(".")
        hints = SERVERS[server][tool].__annotations__
        return {"properties": {key: {"type": "string"} for key, hint in hints.items() if hint is str}}

    def unknown_tool(self, server, function):
        return f"{server} has no {function}."

    async def progress(self, message):
        pass

    def note(self, text):
        pass

    def print(self, text):
        self.printed += text


def plain(value):
    """As the manual says that values leave a script."""
    if dataclasses.is_dataclass(value):
        value = vars(value)
    if isinstance(value, dict):
        return {key if isinstance(key, str) else json.dumps(plain(key)).strip('"'): plain(value[key]) for key in value}
    if isinstance(value, str | int | float | None):
        return value
    if isinstance(value, datetime.timedelta):
        return value.total_seconds()
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    if isinstance(value, Iterable):
        return [plain(item) for item in (sorted(value) if isinstance(value, set | frozenset) else value)]
    return str(value)


async def in_toolsift(code):
    run = Run()
    try:
        run.value = await asyncio.wait_for(python.run(Script(code, 30), run), 60)
    except ScriptError as error:
        run.error = str(error)
    return run


class Returned(BaseException):
    pass


class TopLevel(ast.NodeTransformer):
    """CPython has no `return` outside a function."""

    def visit_Return(self, node):
        return ast.Raise(ast.Call(ast.Name("Returned", ast.Load()), [node.value or ast.Constant(None)], []))

    def visit_Try(self, node):
        self.generic_visit(node)
        node.handlers.insert(0, ast.ExceptHandler(ast.Name("Returned", ast.Load()), None, [ast.Raise()]))
        return node

    def visit_FunctionDef(self, node):
        return node

    visit_AsyncFunctionDef = visit_FunctionDef  # noqa: N815


def keep_last_value(body):
    last = body[-1] if body else None
    if isinstance(last, ast.Expr):
        body[-1] = ast.Assign([ast.Name("last_value", ast.Store())], last.value)
    elif isinstance(last, ast.Assign) and ast.unparse(last.targets[0]) == "result":
        body += ast.parse("last_value = result").body
    elif isinstance(last, ast.Try):
        for inner in [last.orelse or last.body, *(handler.body for handler in last.handlers)]:
            keep_last_value(inner)
    elif isinstance(last, ast.If | ast.With | ast.AsyncWith):
        keep_last_value(last.body)
        keep_last_value(getattr(last, "orelse", []))


def exact_sum(items, start=0):
    """Monty follows Python 3.14, whose `sum` makes up for rounding errors."""
    items = [start, *items]
    return math.fsum(items) if isinstance(total := sum(items[1:], start), float) else total


def in_cpython(code):
    """A script with no `await` at all gets plain functions for tools. Call it where no event loop runs."""
    run, printed = Run(), io.StringIO()

    def call(name, given=None, /, **named):
        async def later():
            answer = run.answer(name, {**(given or {}), **named})
            await asyncio.sleep(0)
            return answer

        return later() if re.search(r"\bawait\b", code) else run.answer(name, {**(given or {}), **named})

    names = {module: importlib.import_module(module) for module in MODULES}
    names |= {"__name__": "__main__", "Returned": Returned, "call": call, "sum": exact_sum, "progress": str}
    for server, tools in run.servers.items():
        functions = {tool: lambda *a, _id=name, **k: call(_id, *a, **k) for tool, name in tools.items()}
        names[server] = SimpleNamespace(**functions)
    with redirect_stdout(printed), warnings.catch_warnings(action="ignore"):
        try:
            tree = parse(code)
            keep_last_value(tree.body)
            tree = ast.fix_missing_locations(TopLevel().visit(tree))
            if inspect.iscoroutine(
                rest := eval(compile(tree, "script", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT), names)
            ):
                asyncio.run(rest)
            run.value = plain(names.get("last_value"))
        except Returned as returned:
            run.value = plain(returned.args[0])
        except (Exception, SystemExit, asyncio.CancelledError) as error:
            run.error = f"{type(error).__name__}: {error}"
        run.printed, run.calls = printed.getvalue(), list(run.calls)
        run.answer = lambda name, arguments: None  # What is collected later is not the script's doing.
        names.clear()
    return run


def compare(code):
    """A verdict, and what each side did. Only "differs" is never acceptable."""
    theirs, ours = in_cpython(code), asyncio.run(in_toolsift(code))
    order = sorted if CONCURRENT.search(code) else list
    outcomes = [(json.dumps(run.value), run.printed, order(run.calls)) for run in (theirs, ours)]
    if theirs.error and not ours.error:
        verdict = "forgiven"
    elif Counter(ours.calls) - Counter(theirs.calls):
        verdict = "differs"
    elif ours.error:
        verdict = "invalid" if theirs.error else "refused"
    else:
        verdict = "same" if outcomes[0] == outcomes[1] else "differs"
    return verdict, f"CPython:  {theirs}\ntoolsift: {ours}"


def read(file):
    """Each script's name, expected verdict and code."""
    parts = re.split(r"(?m)^### +(\S+) *(\w*) *\n", Path(file).read_text(encoding="utf-8"))[1:]
    return [(name, verdict or "same", code) for name, verdict, code in zip(*[iter(parts)] * 3, strict=True)]


def score(files):
    verdicts, surprises = Counter(), 0
    for name, expected, code in (script for file in files for script in read(file)):
        verdict, details = compare(code)
        verdicts[verdict] += 1
        if verdict != expected:
            surprises += 1
            print(f"{name}: {verdict}", *(f"  {line[:1_500]}" for line in details.split("\n")), sep="\n")
    print(f"Of {verdicts.total()} scripts:", ", ".join(f"{number} {name}" for name, number in verdicts.most_common()))
    return bool(surprises)


if __name__ == "__main__":
    sys.exit(score(sys.argv[1:]))
