"""Turn Lua's error messages into ones that say what to write instead."""

import re
from collections.abc import Iterable

from toolsift.limits import SCRIPT_MEMORY_BYTES
from toolsift.text import did_you_mean

_POSITION = re.compile(r"(?:(script|sandbox):(\d+): )+")
_NIL_GLOBAL = re.compile(r"attempt to (?:index|call) a nil value \(global '(\w+)'\)")
_GLOBALS = ("call", "load_result", "progress", "result", "array", "json", "print")
_WITHOUT_POSITION = ("not enough memory", "C stack overflow", "error in error handling")
_NO_ACCESS = "Scripts have no files, network, environment or processes. Call a tool instead."
_RETURN = "An expression cannot stand alone: to give its value, write return before it."
_HINTS = {
    r"^not enough memory": f"A script may use {SCRIPT_MEMORY_BYTES >> 20} MiB. Keep only what you need.",
    r"^(C )?stack overflow|^error in error handling": "The recursion is too deep. Give it an end, or use a loop.",
    r"^attempt.*global '(package|dofile|loadfile)'": (
        "There are no modules to load: json, string, table, math, utf8 and os.date are there already."
    ),
    r"^attempt.*global 'io'": f"Use print for output. {_NO_ACCESS}",
    r"^attempt.*(global '(debug|python)'|field '(execute|getenv|exit|remove|rename|tmpname)')": _NO_ACCESS,
    r"^attempt.*(method|field) 'await'": "Only a call can be awaited, and only once: server.tool({ ... }):await().",
    r"^attempt.*global 'await'": "Write server.tool({ ... }):await().",
    r"^attempt to call a \w+ value \(\w+ 'result'\)": "A variable hides the function result. Use return instead.",
    r"^attempt to concatenate a (nil|boolean|table)": 'Use tostring(x), json.encode(x) or (x or "").',
    r"^attempt to \w+.* a nil value \(field": "A field that is missing or null is nil. Check it first.",
    r"^(unexpected symbol|'\w+' expected.*) near '!'": "Lua writes != as ~=, and ! as not.",
    r"^(unexpected symbol|<name> expected) near '(end|repeat|until|in|function|for|local|then)'": (
        'If that is meant as a key, put it in brackets: { ["end"] = 1 }, item["end"].'
    ),
    r"^'}' expected.* near ':'|^<name> expected near '[\d\"{]|^function arguments expected near": (
        "A table is written { name = value }."
    ),
    r"^unexpected symbol near '\['": "A list is written { 1, 2 }.",
    r"^syntax error near '[-+]'": f"Lua has no += or -=. Write x = x + 1. {_RETURN}",
    r"^syntax error near (<eof>|'([*/]|\.\.|==)')|^unexpected symbol near '[#{]'": _RETURN,
}


def explained(message: str, line: int | None, servers: Iterable[str]) -> str:
    if position := _POSITION.match(message):
        message = message[position.end() :]
        line = int(position[2]) if position[1] == "script" else line
    # A tool's message has no position, and stays as it is.
    hint = _hint(message[:300], servers) if position or message in _WITHOUT_POSITION else ""
    message = f"{message.rstrip('.')}. {hint}" if hint else message
    return f"Line {line}: {message}" if line else message


def _hint(message: str, servers: Iterable[str]) -> str:
    for pattern, hint in _HINTS.items():
        if re.search(pattern, message):
            return hint
    if unknown := _NIL_GLOBAL.match(message):
        return f"No server or variable has that name.{did_you_mean(unknown[1], [*servers, *_GLOBALS])}"
    return ""
