"""For each thing that a script cannot do, what to write instead."""

import re

from toolsift.errors import ScriptError
from toolsift.limits import SCRIPT_MEMORY_BYTES

MODULES = frozenset(
    "asyncio base64 bisect collections copy csv dataclasses datetime decimal functools hashlib itertools json math "  # noqa: SIM905
    "random re statistics time".split()
)
"""These need no import."""

_MORE_MODULES = "difflib, heapq, html, textwrap, tomllib, urllib.parse, uuid, yaml, zoneinfo"
_NO_ACCESS = "Scripts have no files, network or environment: use a tool."
_ADVICE = {
    r"No module named '(requests|httpx|aiohttp|socket|subprocess|shutil|urllib\.request)": _NO_ACCESS,
    r"^PermissionError|not supported in this environment|name '(open|input)' is not": _NO_ACCESS,
    r"No module named '(pandas|numpy)": "Use csv, collections and statistics.",
    r"No module named '(pytz|dateutil)": "Use zoneinfo and datetime.",
    r"No module named '(logging|traceback)": "Use print().",
    r"No module named": f"Use plain Python, or: {', '.join(sorted(MODULES))}, {_MORE_MODULES}.",
    r"'asyncio' has no attribute": "Use await and asyncio.gather(...).",
    r"module '.*' has no attribute|cannot import name": "The sandbox has only part of it: write this in plain Python.",
    r"name '(dir|vars|globals|help)' is not": "Print the value, or use search_tools to find tools.",
    r"name '(true|false|null)' is not": "Write True, False or None.",
    r"name 'call_(readonly_)?tool' is not": 'Write await server.tool(a=1), or await call("server.tool", {...}).',
    r"name '(search_tools|describe_tools|read_result)' is not": "Call it directly. A script has load_result(id).",
    r"^NameError": "Define or import it: each script starts afresh. search_tools shows how servers are spelt.",
    r"no attribute 'move_to_end'": "Write d[key] = d.pop(key).",
    r"'dict' object has no attribute": 'Results are plain dicts: write result["key"].',
    r"list indices must be .*str": 'This is a list. A tool whose output schema is {"result": list} gives the list.',
    r"coroutine'? (object|is not)|type '?coroutine": "Put `await` before the call.",
    r"string indices|'str' object has no attribute '(get|items|keys)'": "This is text. Parse it, or print a part.",
    r"'Server' object": "Call one of the server's tools, as in `await server.tool(name=value)`. See search_tools.",
    r"cannot suspend": "Make these calls in a plain loop first, then use their results here.",
    r"does not yet support": "Write it with plain functions, loops, lists and dicts.",
    r"^SyntaxError: (invalid syntax|expression cannot contain assignment)": (
        'Write Python, or Lua with language="lua". '
        'If an argument is named like `from` or `a-b`, pass a dict: server.tool({"from": ...}).'
    ),
    r"^MemoryError": f"A script has {SCRIPT_MEMORY_BYTES // 2**20} MiB. Keep only the fields that you need.",
    r"^RecursionError": "Use a loop.",
    r"^TimeoutError: .*limit": "Look for an endless loop, or do less in one script.",
    r"backtrack": "Simplify the pattern.",
}


def explain(line: int | None, problem: str) -> ScriptError:
    advice = next((advice for pattern, advice in _ADVICE.items() if re.search(pattern, problem)), None)
    return at_line(line, f"{problem.rstrip('.')}. {advice}" if advice else problem)


def at_line(line: int | None, message: str) -> ScriptError:
    return ScriptError(f"Line {line}: {message}" if line else message)
