"""Finds definitions in the prelude. Sending all of it to each script would cost more than running most scripts."""

import ast
import builtins
import collections
import datetime
import decimal
import re
from pathlib import Path, PurePosixPath

from toolsift.sandbox.python.compat.generators import compile_generators
from toolsift.sandbox.python.compat.parsing import OURS
from toolsift.sandbox.python.library import CONSTANTS, FUNCTIONS

_FILES = "tools generators iteration itertools errors attributes tasks cpython patterns urls standard"
"""In the order in which their definitions run."""
_KINDS = [str, bytes, int, float, bool, list, tuple, dict, set, frozenset, range, re.Match, decimal.Decimal]
_KINDS += [collections.Counter, collections.defaultdict, collections.deque, PurePosixPath, Exception]
_KINDS += [datetime.date, datetime.datetime, datetime.time, datetime.timedelta, type(lambda: 0)]
_ATTRIBUTES = {kind.__name__.removeprefix("Pure"): f" {' '.join(dir(kind))} " for kind in _KINDS}
METHODS = {name for kind in (str, list, dict, set, collections.deque) for name in dir(kind)} - {"__class__", "__doc__"}
WHOLLY_STOOD_IN = {"concurrent", "concurrent.futures", "urllib", "heapq", "io", "operator", "threading"}
WHOLLY_STOOD_IN |= {name.rpartition(".")[0] for name in FUNCTIONS} - {"re", "datetime", "datetime.datetime"}


def _read() -> dict[str, str]:
    """The source of each definition, by its name in the sandbox."""
    files = [Path(__file__).parent / "prelude" / f"{name}.py" for name in _FILES.split()]
    tree = ast.parse(b"\n".join([f"_ATTRIBUTES = {_ATTRIBUTES}".encode(), *(file.read_bytes() for file in files)]))
    definitions = {}
    # The prelude shares its globals with the script, which may well set `id` or `_call`.
    for node in [*ast.walk(tree)]:
        if isinstance(node, ast.Name) and hasattr(builtins, node.id):
            definitions[f"{OURS}real_{node.id}"] = f"{OURS}real_{node.id} = {node.id}"
            node.id = f"_real_{node.id}"
        for field in ("id", "name", "asname", "arg", "attr"):
            if re.match(r"_[A-Za-z]", name := getattr(node, field, None) or ""):
                setattr(node, field, OURS + name[1:])
    compile_generators(tree)
    for statement in tree.body:
        match statement:
            case ast.Assign(targets=[ast.Name(id=name)]) | ast.Import(names=[ast.alias(asname=str(name))]):
                definitions[name] = ast.unparse(statement)
            case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
                definitions[statement.name] = ast.unparse(ast.fix_missing_locations(statement))
    return definitions


_DEFINITIONS = _read()
_NEEDS = {name: _DEFINITIONS.keys() & re.findall(r"\w+", source) for name, source in _DEFINITIONS.items()}


def stand_in(full_name: str) -> str | None:
    """The expression that replaces a name such as "asyncio.gather", if it needs one."""
    if (name := OURS + full_name.replace(".", "__")) in _DEFINITIONS and "." in full_name:
        return name
    if full_name in FUNCTIONS and full_name.rpartition(".")[0] in WHOLLY_STOOD_IN:
        return f"{OURS}library_function({full_name!r})"
    return repr(CONSTANTS[full_name]).replace("$", r"\x24") if full_name in CONSTANTS else None


def prelude_for(code: str) -> str:
    needed = unread = _DEFINITIONS.keys() & re.findall(r"\w+", code)
    while unread := set().union(*map(_NEEDS.__getitem__, unread)) - needed:
        needed |= unread
    return "\n".join(source for name, source in _DEFINITIONS.items() if name in needed)
