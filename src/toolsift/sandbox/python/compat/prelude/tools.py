# mypy: ignore-errors
# ruff: noqa: F821
"""Calls to tools, and the values that enter and leave a script."""

import collections as _collections
import itertools as _itertools
import json as _json

_unmade = [0]  # How many calls wait for an `await`.
_at_end = []  # What to run or check once the script has its value.
_values = [None]  # The last is the script's value. An error empties the list.
_printed = {}  # The answers that came in Python's notation, by id.


class _Server:
    def __init__(self, tools):
        for function, name in tools.items():
            setattr(self, function, _tool(name))


def _tool(name):
    async def call(given, named):
        _unmade[0] -= 1
        if len(given) > 1 or (given and not isinstance(given[0], (dict, type(None)))):
            raise TypeError(f"Pass the arguments of {name} by name, or as one dict.")
        if _running[0].too_late:
            raise NotImplementedError(f"The script ended before this task could call {name}. Await the task.")
        named = {**((given and given[0]) or {}), **named}
        texts = {key: text for key, value in named.items() if (text := _as_printed(value)) is not value}
        arguments = _plain(named, seen := {})
        parts = (
            part.values() if isinstance(part, dict) else part
            for part, _ in seen.values()
            if isinstance(part, (dict, list))
        )
        size = sum([len(item) if isinstance(item, str) else 8 for part in parts for item in part])
        # Large arguments wait here, where the memory limit covers them.
        with _gates[(size > 50_000) + (size > 1_000_000)]:
            return _answered("call", name, arguments, texts)

    def start(*given, **named):
        _unmade[0] += 1
        return call(given, named)

    return start


def _answered(kind, *given):
    text, printed = _blocking(kind, *given, may_be_held=True)
    value = _json.loads(text)
    if printed:
        # Keeping each value or its text would fill the memory, and the text is nearly always the value's repr.
        shown = repr(value)
        _printed[id(value)] = hash(shown), None if printed == shown else printed
    return value


def _as_printed(value):
    """The server's own text, if this is an answer that came in Python's notation and has not been changed."""
    if id(value) not in _printed:
        return value
    (digest, text), shown = _printed[id(value)], repr(value)
    return text or shown if hash(shown) == digest else value


def _each_as_printed(items):
    return [_as_printed(item) for item in items] if _printed else items


def _builtins__call(*given, **named):
    tool = _tool(given[0] if given else named.pop("name"))
    return tool(named["arguments"]) if len(given) < 2 and list(named) == ["arguments"] else tool(*given[1:], **named)


async def _builtins__load_result(result_id):
    return _answered("load_result", result_id)


def _builtins__progress(message):
    _blocking("progress", str(message))


def _plain(value, seen, depth=0):
    """Views and iterators would leave the sandbox as their repr."""
    if id(value) in seen or depth > 101:
        return seen.get(id(value), [value])[0]
    plain, simple = _whole(_wait(value)), (str, int, float, type(None))
    if isinstance(plain, dict):
        plain = {
            key: item if isinstance(item, simple) else _plain(item, seen, depth + 1) for key, item in plain.items()
        }
    elif isinstance(plain, (list, tuple, range, _collections.deque)) or _is_native_iterable(plain):
        plain = [item if isinstance(item, simple) else _plain(item, seen, depth + 1) for item in plain]
    elif hasattr(plain, "__dataclass_fields__"):
        plain = _plain({name: getattr(plain, name) for name in plain.__dataclass_fields__}, seen, depth)
    elif hasattr(plain, "_ts_base"):
        plain = list(plain) if plain._base is tuple else str(plain)
    seen[id(value)] = (plain, value)
    return plain


def _is_native_iterable(value):
    kind = type(value).__name__
    return (
        "iterator" in kind or kind.startswith("dict_") or hasattr(_itertools, kind) or kind in ("reader", "DictReader")
    )


def _finished():
    value = _plain(_values[-1], {})
    while _at_end:
        _at_end.pop()()
    if _unmade[0]:
        _blocking("unmade", _unmade[0])
    return value


# A tool's text arrives parsed if it is JSON or a Python literal, so parsing it again gives it back.


def _json__loads(text, **options):
    return text if isinstance(text, (dict, list)) else _json.loads(text, **options)


def _ast__literal_eval(text):
    return text if isinstance(text, (dict, list)) else _library("ast.literal_eval", text)


def _evaluable(text):
    text = _as_printed(text)
    return repr(text) if isinstance(text, (dict, list)) else text
