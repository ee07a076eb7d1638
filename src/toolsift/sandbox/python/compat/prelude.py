# mypy: ignore-errors
# ruff: noqa: C417, F401, F821, N816
"""Source that runs inside the sandbox, and is never imported. A script gets only the definitions that it needs.

`_a__b` stands in for `a.b`, `_builtins__b` for the built-in `b`, and `_method__a` gets each call of a method `a`. The
`_host_` functions are in `bridge.py`, and `_ATTRIBUTES` has the names that CPython's types have.
"""

import asyncio as _asyncio
import collections as _collections
import itertools as _itertools
import json as _json

_END = []

# Tools

_unmade = [0]
_at_end = []
_values = [None]
_printed = [None, None]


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
        arguments = _plain({**((given and given[0]) or {}), **named}, seen := {})
        parts = (
            part.values() if isinstance(part, dict) else part
            for part, _ in seen.values()
            if isinstance(part, (dict, list))
        )
        size = sum([len(item) if isinstance(item, str) else 8 for part in parts for item in part])
        # Large arguments wait here, where the memory limit covers them.
        with _gates[(size > 50_000) + (size > 1_000_000)]:
            return _answered(_host_call, name, arguments)

    def start(*given, **named):
        _unmade[0] += 1
        return call(given, named)

    return start


def _answered(function, *given):
    text, printed = _blocking(function, *given, may_be_held=True)
    value = _json.loads(text)
    if printed:
        _printed[:] = [value, printed]
    return value


def _as_printed(value):
    return _printed[1] if _printed[0] is value else value


def _builtins__call(*given, **named):
    tool = _tool(given[0] if given else named.pop("name"))
    return tool(named["arguments"]) if len(given) < 2 and list(named) == ["arguments"] else tool(*given[1:], **named)


async def _builtins__load_result(result_id):
    return _answered(_host_load_result, result_id)


def _builtins__progress(message):
    _blocking(_host_progress, str(message))


def _plain(value, seen, depth=0):
    """Views and iterators would leave the sandbox as their repr."""
    if id(value) in seen or depth > 101:
        return seen.get(id(value), [value])[0]
    plain, simple = _whole(_wait(value)), (str, int, float, type(None))
    if isinstance(plain, dict):
        plain = {
            key: item if isinstance(item, simple) else _plain(item, seen, depth + 1) for key, item in plain.items()
        }
    elif isinstance(plain, (list, tuple, range, _collections.deque)) or _is_lazy(plain):
        plain = [item if isinstance(item, simple) else _plain(item, seen, depth + 1) for item in plain]
    elif hasattr(plain, "__dataclass_fields__"):
        plain = _plain({name: getattr(plain, name) for name in plain.__dataclass_fields__}, seen, depth)
    elif hasattr(plain, "shown_as_text"):
        plain = list(plain) if hasattr(plain, "geturl") else str(plain)
    seen[id(value)] = (plain, value)
    return plain


def _is_lazy(value):
    kind = type(value).__name__
    return (
        "iterator" in kind or kind.startswith("dict_") or hasattr(_itertools, kind) or kind in ("reader", "DictReader")
    )


def _finished():
    value = _plain(_values[-1], {})
    while _at_end:
        _at_end.pop()()
    if _unmade[0]:
        _blocking(_host_unmade, _unmade[0])
    return value


# Generators


class _Generator:
    def __init__(self, step, cleans_up):
        self.step, self.cleans_up, self.state = step, cleans_up, "new"

    def __iter__(self):
        return self

    def __next__(self):
        if self.state == "running":
            raise NotImplementedError("Two tasks take from one generator at once. Make it a list first.")
        if self.state == "new" and self.cleans_up:
            _at_end.append(self.check)
        if self.state != "over":
            item, self.state = None, "running"
            try:
                item = self.step(None)
            except StopIteration:
                raise RuntimeError("generator raised StopIteration") from None
            finally:
                self.state = "paused" if item else "over"
            if item:
                return item[0]
        raise StopIteration

    def close(self):
        state, self.state = self.state, "over"
        if state == "paused":
            try:
                self.step(_thrown(_builtins__GeneratorExit))
            except BaseException as error:
                if not _handles(error, _builtins__GeneratorExit):
                    raise

    async def aclose(self):
        self.close()

    def check(self):
        if self.state == "paused":
            raise NotImplementedError("A generator was left inside its `with` or `try`. Call its close() when done.")


class _Closing:
    def __init__(self, items):
        self.items = items

    def __enter__(self):
        return self.items

    def __exit__(self, *error):
        if isinstance(self.items, _Generator):
            self.items.close()


class _Held:
    """A `with` in a generator, which is neither left by a pause nor entered again after one."""

    def __init__(self, manager, is_paused):
        self.manager, self.is_paused = manager, is_paused

    def __enter__(self):
        return None if self.is_paused() else self.manager.__enter__()

    def __exit__(self, *error):
        return None if self.is_paused() else self.manager.__exit__(*error)


_iterator = iter
_step_of = next


class _Each(_Generator):
    """One `for` of a generator expression. For each item, `step` gives a list of what to yield from, if anything."""

    def __init__(self, items, step):
        self.items, self.step, self.inner = items, step, ()

    def __next__(self):
        for item in self.inner:
            return item
        for outer in self.items:
            for inner in self.step(outer):
                self.inner = iter(inner)
                for item in self.inner:
                    return item
        raise StopIteration

    def close(self):
        self.items = self.inner = ()


def _whole(items):
    return [item for item in items] if isinstance(items, (_Generator, map, filter)) else items  # noqa: C416


def _builtins__zip(*columns, strict=False):
    def rows(columns):
        while columns:
            row = []
            for column in columns:
                if (item := next(column, _END)) is _END:
                    if strict and (row or [other for other in columns[1:] if next(other, _END) is not _END]):
                        raise NotImplementedError("The arguments of zip(strict=True) differ in length.")
                    return
                row.append(item)
            yield tuple(row)

    return rows([iter(each) for each in columns]) if strict or not columns else map(lambda *row: row, *columns)


def _builtins__enumerate(iterable, start=0):
    return map(lambda item, number: (number, item), iterable, _itertools.count(start))


def _builtins__reversed(items):
    if not isinstance(items, list):
        return iter(reversed(items))
    return map(lambda at: items[at], _itertools.takewhile(lambda at: at < len(items), range(len(items) - 1, -1, -1)))


def _builtins__any(items):
    for item in items:  # noqa: SIM110
        if item:
            return True
    return False


def _builtins__all(items):
    return not _builtins__any(map(lambda item: not item, items))


def _contains(wanted, items):
    return _builtins__any(map(lambda item: item is wanted or item == wanted, items))


def _by_key(choose):
    """Works out the keys first, since Monty cannot wait for anything inside its own sorting."""

    def choosing(*given, key=None, **options):
        if key is None or not (items := list(given[0] if len(given) == 1 else given)):
            return choose(*(given if key is None else [[]]), **options)
        keys = [key(item) for item in items]
        chosen = choose(range(len(items)), key=lambda at: keys[at], **options)
        return items[chosen] if isinstance(chosen, int) else [items[at] for at in chosen]

    return choosing


_sorted = _by_key(sorted)


def _method__sort(owner, **options):
    owner[:] = _sorted(owner, **options)


def _growing(add):
    """CPython adds each item before it asks for the next, which may depend on it."""

    def grow(_owner, *given, **named):
        if len(given) != 1 or not isinstance(given[0], (_Generator, map, filter)):
            return add(_owner, *given, **named)
        for item in given[0]:
            add(_owner, [item])
        return None

    return grow


_method__extend = _growing(lambda _owner, *given: _owner.extend(*given))
_method__update = _growing(lambda _owner, *given, **named: _owner.update(*given, **named))

# Errors. Monty raises only its built-in ones, so any other travels as a BaseException that holds its number.

_Any = BaseException
_errors = []
_raised = set()
_blamed = {}
_GAPS = ("Internal error in monty", "not yet support", "backtrack", "not supported in this environment")
_ARITY = ("takes no", "takes exactly", "takes at most", "expected at most", "unexpected keyword", "timedelta")


class _Error:
    _base = Exception
    shown_as_text = True

    def __new__(cls, *given, **named):
        error = object.__new__(cls)
        error.args = given
        return error

    def __init__(self, *given):
        self.args = given

    def __str__(self):
        show = repr if self._base is KeyError or len(self.args) > 1 else str
        return show(self.args[0] if len(self.args) == 1 else self.args) if self.args else ""

    def __repr__(self):
        return f"{type(self).__name__}({', '.join([repr(each) for each in self.args])})"


def _error_class(name, base):
    return type(name, (_Error,), {"_ts_base": base})


_builtins__GeneratorExit = _error_class("GeneratorExit", BaseException)
_builtins__ConnectionError = _error_class("ConnectionError", OSError)
_builtins__StopAsyncIteration = StopIteration


def _error(kind, *given):
    is_native = len(given) == 1 and isinstance(given[0], str)
    return kind(*given) if is_native or issubclass(kind, _Error) else _error_class(kind.__name__, kind)(*given)


def _thrown(error):
    error = error() if isinstance(error, type) else error
    if isinstance(error, NotImplementedError):
        _raised.add(str(error))
    if not isinstance(error, _Error):
        return error
    _errors.append(error)
    return BaseException(f"{type(error).__name__}: {error} #{len(_errors) - 1}")


def _caught(error):
    number = str(error).rpartition(" #")[2] if type(error) is BaseException else ""
    return _errors[int(number)] if number.isdigit() else error


def _is_gap(error):
    """Whether CPython would not have raised it. Then no `except` may take it for the script's own."""
    text = str(error)
    if isinstance(error, (AttributeError, TypeError)) and "_ts_" in text:
        return True
    if isinstance(error, AttributeError) and text.count("'") == 4:
        _, kind, _, name, _ = text.split("'")
        return f" {name} " in _ATTRIBUTES.get(kind.rpartition(".")[2], "") or text.startswith("module")
    if isinstance(error, RuntimeError) and not text.startswith(_GAPS[0]):
        return isinstance(error, NotImplementedError) and text not in _raised
    return bool([words for words in _GAPS + (_ARITY if isinstance(error, TypeError) else ()) if words in text])


def _handles(error, kinds):
    if _is_gap(error) or not (kinds is None or _builtins__isinstance(_caught(error), kinds)):
        return False
    _blamed.pop(str(error), None)
    return True


def _blame(error, line):
    """The first function that an error leaves knows best where it came from."""
    return _blamed.setdefault(str(error), line)


def _builtins__isinstance(value, kinds):
    if isinstance(value, kinds) or not isinstance(value, _Error):
        return isinstance(value, kinds)
    return issubclass(value._base, kinds) or (issubclass(value._base, _Error) and issubclass(value._base._base, kinds))


def _sys__exit(status=None):
    raise SystemExit(str(status or ""))


_builtins__exit = _sys__exit

# Names and attributes


def _defined(value, name):
    if value is _END:
        raise NameError(f"name '{name}' is not defined")
    return value


class _Member:
    """A method with one of the built-in decorators."""

    def __init__(self, kind, function, detail):
        self.kind, self.function, self.detail = kind, function, detail

    def __call__(self, *given, **named):
        if "property" in self.kind:
            raise NotImplementedError("A property cannot be called at once. Assign its value first.")
        return self.function(*([self.detail()] if self.kind == "classmethod" else []), *given, **named)


def _builtins__getattr(owner, name, *default):
    if not hasattr(owner, name) and f" {name} " in _ATTRIBUTES.get(type(owner).__name__, ""):
        # In Monty a built-in method, such as `d.get`, can only be called on the spot.
        return eval(f"lambda owner: lambda *given, **named: owner.{name}(*given, **named)")(owner)
    if isinstance(owner, type) and f" {name} " in _ATTRIBUTES.get(owner.__name__, "") and not hasattr(owner, name):
        return eval(f"lambda owner, *given, **named: owner.{name}(*given, **named)")
    value = getattr(owner, name, *default)
    if not isinstance(value, _Member) or "property" not in value.kind:
        return value
    found = value.function(owner)
    if value.kind == "cached_property":
        setattr(owner, name, found)
    return found


def _builtins__hasattr(owner, name):
    return _builtins__getattr(owner, name, _END) is not _END


def _writable(owner, name):
    if isinstance(member := getattr(owner, name, None), _Member) and member.kind == "property":
        raise AttributeError(f"property '{name}' of '{type(owner).__name__}' object has no setter")
    return owner
