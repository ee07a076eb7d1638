# mypy: ignore-errors
# ruff: noqa: F821, N801, N816
"""Source that runs inside the sandbox, and is never imported. A script gets only the definitions that it needs.

`_a__b` stands in for `a.b`, and `_builtins__b` for the built-in `b`. The `_host_` functions are in `bridge.py`, and
the standard library's stand-ins in `prelude_library.py`.

Monty's `asyncio.run` may be nested, and lets other tasks go on while it waits. So any plain function can wait for a
tool, and a task is as good as a thread.
"""

import asyncio as _asyncio
import json as _json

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


# Classes


def _property(owner, name, *default):
    if hasattr(owner, f"_property_{name}"):
        return getattr(owner, f"_property_{name}")()
    if hasattr(owner, f"_cached_property_{name}") and not hasattr(owner, name):
        setattr(owner, name, getattr(owner, f"_cached_property_{name}")())
    return getattr(owner, name, *default)


def _has_property(owner, name):
    return any(hasattr(owner, prefix + name) for prefix in ("", "_property_", "_cached_property_"))


_own_errors = {}
_latest_error = [None]


class _ErrorClass:
    """Its errors are really of the built-in class that it descends from, and `_own_errors` tells them apart."""

    def __init__(self, name, base):
        self.__name__, self.base = name, base
        self.lineage = [self, *base.lineage] if isinstance(base, _ErrorClass) else [self]

    def __call__(self, *given):
        error = self.base(str(given[0] if len(given) == 1 else given)) if given else self.base()
        # It is kept, so that no other gets its id. What leaves a task is a copy, which only its text identifies.
        _own_errors[id(error)] = _own_errors[repr(error)] = (error, self.lineage)
        return error


def _lineage(value):
    known = isinstance(value, Exception) and (_own_errors.get(id(value)) or _own_errors.get(repr(value)))
    return known[1] if known else []


def _type_of(value):
    return _lineage(value)[0] if _lineage(value) else type(value)


def _is_instance(value, kinds):
    if isinstance(kinds, tuple):
        return any(_is_instance(value, kind) for kind in kinds)
    return kinds in _lineage(value) if isinstance(kinds, _ErrorClass) else isinstance(value, kinds)


def _catching(kinds):
    return BaseException if _is_instance(_latest_error[0], kinds) else ()


# Tasks and threads


async def _outcome(awaitable):
    try:
        return await _awaited(awaitable), None
    except Exception as error:
        return None, error


class _Lazy:
    """Runs a generator as a task that takes turns with its consumer, so that a `break` stops its calls."""

    def __init__(self, _may_stop, _function, *given, **named):
        self.work = lambda yielded: _wait(_function(*given, _yielded=yielded, **named))
        self.may_stop = _may_stop
        self.items = []
        self.task = None
        self.over = False

    async def produce(self):
        try:
            self.work(self)
        except KeyboardInterrupt:
            pass
        finally:
            self.over = True
            _wait(_host_release(id(self.items), 0))

    def append(self, item):
        self.items.append(item)
        _wait(_host_take_turns(id(self.items), id(self)))
        if self.over:
            # Monty has no GeneratorExit. This too unwinds `finally` and `with`, and passes `except Exception`.
            raise KeyboardInterrupt

    def __enter__(self):
        return self if self.may_stop else self.work(None)

    def __exit__(self, *error):
        if self.task is not None and not self.over:
            self.over = True
            _wait(_host_take_turns(id(self), id(self.items)))

    def __iter__(self):
        return self

    def __next__(self):
        if self.task is None:
            self.task = _asyncio.create_task(_outcome(self.produce()))
            _wait(_host_acquire(id(self.items), 0))
        else:
            _wait(_host_take_turns(id(self), id(self.items)))
        if self.items:
            return self.items.pop()
        _Future(self.task).result()
        raise StopIteration


def _is_lazy(items):
    return isinstance(items, _Lazy)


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
