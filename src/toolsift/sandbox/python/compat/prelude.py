# mypy: ignore-errors
# ruff: noqa: F821, N801, N816
"""Source that runs inside the sandbox, and is never imported. A script gets only the definitions that it needs.

`_a__b` stands in for `a.b`, and `_builtins__b` for the built-in `b`. The `_host_` functions are in `bridge.py`.

Monty's `asyncio.run` may be nested, and lets other tasks go on while it waits. So any plain function can wait for a
tool, and a task is as good as a thread.
"""

import asyncio as _asyncio
import copy as _copy
import datetime as _datetime
import json as _json
import re as _re

# Tools

_unawaited = {}


def _wait(value):
    return _asyncio.run(_awaited(value)) if type(value).__name__ in ("coroutine", "Task", "_asyncio.Task") else value


async def _awaited(value):
    _unawaited.pop(id(value), None)
    return await value if type(value).__name__ in ("coroutine", "Task", "_asyncio.Task") else value


def _settled(value, depth=3):
    """Views and iterators would leave the sandbox as their repr. Only the top of a value is worth searching."""
    value = _wait(value)
    kind = type(value).__name__
    if kind in ("dict_keys", "dict_values", "dict_items", "range", "filter", "chain", "islice") or "iterator" in kind:
        return list(value)
    if depth and isinstance(value, (dict, list, tuple)) and len(value) <= 30:
        if isinstance(value, dict):
            return {key: _settled(item, depth - 1) for key, item in value.items()}
        return [_settled(item, depth - 1) for item in value]
    return value


async def _call(name, given, named):
    if len(given) > 1 or (given and not isinstance(given[0], (dict, type(None)))):
        raise TypeError(f"Pass the arguments of {name} by name, or as one dict.")
    return _json.loads(await _host_call(name, _settled({**((given and given[0]) or {}), **named})))


def _builtins__call(*given, **named):
    name = given[0] if given else named.pop("name")
    if len(given) < 2 and list(named) == ["arguments"]:
        return _call(name, [named["arguments"]], {})
    return _call(name, given[1:], named)


async def _builtins__load_result(result_id):
    return _json.loads(await _host_load_result(result_id))


def _builtins__progress(message):
    _wait(_host_progress(str(message)))


class _Server:
    def __init__(self, tools):
        for function, name in tools.items():
            setattr(self, function, _tool(name))


def _tool(name):
    return lambda *given, **named: _call(name, given, named)


# Built-ins


def _builtins__next(items, *default):
    # A generator expression is a list here.
    if not isinstance(items, list):
        return next(items, *default)
    return items.pop(0) if items else next(iter(items), *default)


def _deciding(decided, consumer, item):
    if consumer == "next" or bool(item) == (consumer == "any"):
        decided.append(True)
    return item


def _builtins__map(function, *columns):
    # Monty's own cannot wait for a tool.
    return [function(*row) for row in zip(*columns)]  # noqa: B905


def _sys__exit(status=None):
    raise SystemExit(str(status or ""))


_builtins__exit = _sys__exit


def _delete(container, key):
    if isinstance(key, slice):
        container[key] = []
    else:
        container.pop(key)


# Tasks and threads


async def _outcome(awaitable):
    try:
        return await _awaited(awaitable), None
    except Exception as error:
        return None, error


def _asyncio__gather(*awaitables, return_exceptions=False):
    async def either(awaitable):
        value, error = await _outcome(awaitable)
        return value if error is None else error

    return _asyncio.gather(*[(either if return_exceptions else _awaited)(each) for each in awaitables])


def _asyncio__create_task(awaitable, name=None):
    task = _asyncio.create_task(_awaited(awaitable))
    _unawaited[id(task)] = task
    return task


def _asyncio__wait(tasks, **options):
    tasks = list(tasks)
    for task in tasks:
        _unawaited.pop(id(task), None)
    return _asyncio.wait(tasks, **options)


def _finished(value):
    """Tasks that nothing waited for run to their end before the script does."""
    errors = []
    while _unawaited:
        task = _unawaited.popitem()[1]
        try:
            _wait(task)
        except Exception as error:
            errors.append(error)
    if errors:
        raise RuntimeError(f"A task that was never awaited failed: {errors[-1]}")
    return value


def _asyncio__as_completed(awaitables):
    return [_asyncio__create_task(each) for each in awaitables]


async def _asyncio__to_thread(_function, *given, **named):
    return await _awaited(_function(*given, **named))


async def _asyncio__wait_for(awaitable, timeout):
    task = _asyncio.create_task(_outcome(awaitable))
    await _asyncio.wait([task], timeout=timeout)
    if not task.done():
        raise TimeoutError(f"No answer in {timeout} s. The call may still finish.")
    return _Future(task).result()


_asyncio__run = _wait
_asyncio__ensure_future = _asyncio__create_task
_asyncio__TimeoutError = TimeoutError


class _asyncio__Semaphore:
    def __init__(self, value=1):
        self.value = value

    def __enter__(self):
        _wait(_host_acquire(id(self), self.value))

    def __exit__(self, *error):
        _wait(_host_release(id(self), self.value))


_asyncio__Lock = _asyncio__Semaphore
_threading__Lock = _asyncio__Semaphore


class _asyncio__TaskGroup:
    def __init__(self):
        self.tasks = []

    def create_task(self, awaitable):
        self.tasks.append(_asyncio__create_task(awaitable))
        return self.tasks[-1]

    def __enter__(self):
        return self

    def __exit__(self, *error):
        for task in self.tasks:
            _wait(task)


class _Future:
    def __init__(self, task):
        self.task = task

    def exception(self, timeout=None):
        return _wait(self.task)[1]

    def result(self, timeout=None):
        value, error = _wait(self.task)
        if error is not None:
            raise error
        return value


class _concurrent__futures__ThreadPoolExecutor:
    def __init__(self, max_workers=None):
        self.workers = _asyncio__Semaphore(max_workers or 32)
        self.futures = []

    def submit(self, _function, *given, **named):
        async def work():
            with self.workers:
                return _wait(_function(*given, **named))

        self.futures.append(_Future(_asyncio__create_task(_outcome(work()))))
        return self.futures[-1]

    def map(self, function, *columns, timeout=None):
        futures = [self.submit(function, *row) for row in zip(*columns)]  # noqa: B905
        return [future.result() for future in futures]

    def shutdown(self, wait=True):
        _concurrent__futures__as_completed(self.futures)

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.shutdown()


def _concurrent__futures__as_completed(futures, timeout=None):
    futures = list(futures)
    for future in futures:
        future.exception()
    return futures


def _concurrent__futures__wait(futures):
    return set(_concurrent__futures__as_completed(futures)), set()


# The standard library


def _re__sub(pattern, repl, string, count=0, flags=0):
    pattern = _re.compile(pattern, flags) if isinstance(pattern, str) else pattern
    if isinstance(repl, str):
        return pattern.sub(repl, string, count)
    parts, end = [], 0
    for match in list(pattern.finditer(string))[: count or None]:
        parts += [string[end : match.start()], repl(match)]
        end = match.end()
    return "".join(parts) + string[end:]


def _sub_method(owner, *given, **named):
    if isinstance(owner, _re.Pattern):
        return _re__sub(owner, *given, **named)
    return owner.sub(*given, **named)


def _operator__itemgetter(*keys):
    return lambda item: item[keys[0]] if len(keys) == 1 else tuple(item[key] for key in keys)


def _operator__attrgetter(*names):
    return lambda item: getattr(item, names[0]) if len(names) == 1 else tuple(getattr(item, name) for name in names)


def _operator__add(left, right):
    return left + right


def _operator__mul(left, right):
    return left * right


def _heapq__nlargest(n, iterable, key=None):
    return sorted(iterable, key=key, reverse=True)[: max(n, 0)]


def _heapq__nsmallest(n, iterable, key=None):
    return sorted(iterable, key=key)[: max(n, 0)]


def _dataclasses__asdict(value):
    if isinstance(value, (list, tuple)):
        return type(value)([_dataclasses__asdict(item) for item in value])
    if isinstance(value, dict):
        return {key: _dataclasses__asdict(item) for key, item in value.items()}
    if hasattr(value, "__dataclass_fields__"):
        return {name: _dataclasses__asdict(getattr(value, name)) for name in value.__dataclass_fields__}
    return _copy.copy(value)


class _io__StringIO:
    """Enough for the csv module."""

    def __init__(self, text="", newline=None):
        self.parts = [text]

    def write(self, text):
        self.parts.append(text)
        return len(text)

    def getvalue(self):
        return "".join(self.parts)

    def __iter__(self):
        return iter(_re.findall(r"[^\n]*\n|[^\n]+", self.getvalue()))


def _datetime__datetime__utcnow():
    return _datetime.datetime.now(_datetime__UTC).replace(tzinfo=None)


def _datetime__datetime__utcfromtimestamp(seconds):
    return _datetime.datetime.fromtimestamp(seconds, _datetime__UTC).replace(tzinfo=None)


def _pprint__pprint(value, **layout):
    print(repr(value))


def _urllib__parse__quote(string, safe="/"):
    kept = (_string__ascii_letters + _string__digits + "_.-~" + safe).encode()
    return "".join(chr(byte) if byte in list(kept) else f"%{byte:02X}" for byte in string.encode())


_datetime__UTC = _datetime.timezone.utc  # noqa: UP017
_collections__OrderedDict = dict
_typing__TypedDict = dict
_string__digits = "0123456789"
_string__ascii_lowercase = "abcdefghijklmnopqrstuvwxyz"
_string__ascii_uppercase = _string__ascii_lowercase.upper()
_string__ascii_letters = _string__ascii_lowercase + _string__ascii_uppercase
_string__punctuation = r"""!"#$%&'()*+,-./:;<=>?@[\]^_`{|}~"""
