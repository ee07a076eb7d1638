# mypy: ignore-errors
# ruff: noqa: F821, N801, N816
"""Small parts of the standard library, and methods of its types, that Monty lacks."""

import collections as _collections
import copy as _copy
import datetime as _datetime
import pathlib as _pathlib
import re as _re


def _method__maketrans(owner, old, new="", dropped=""):
    if not isinstance(old, dict) and len(old) != len(new):
        raise ValueError("the first two maketrans arguments must have equal length")
    table = old if isinstance(old, dict) else {old[at]: ord(new[at]) for at in range(len(old))} | dict.fromkeys(dropped)
    return {ord(key) if isinstance(key, str) else key: value for key, value in table.items()}


def _method__translate(owner, table):
    parts = [table.get(ord(character), character) for character in owner]
    return "".join([chr(part) if isinstance(part, int) else part or "" for part in parts])


def _method__format_map(owner, values):
    return owner.format(**{name: values[name] for name in _re.findall(r"\{(\w+)", owner.replace("{{", ""))})


def _method__isocalendar(owner):
    week = _collections.namedtuple("IsoCalendarDate", "year week weekday")
    return week(*[int(part) for part in owner.strftime("%G %V %u").split()])


def _method__relative_to(owner, other):
    start = _pathlib.Path(other).parts
    if owner.parts[: len(start)] != start or (owner.is_absolute() and not start):
        raise ValueError(f"{str(owner)!r} is not in the subpath of {str(other)!r}")
    return _pathlib.Path(*owner.parts[len(start) :])


def _of_many_sets(combine):
    def method(owner, *others):
        combined, *others = others if isinstance(owner, type) else [owner, *others]
        for other in others:
            combined = combine(combined, other)
        return combined if others else combined.copy()

    return method


_method__union = _of_many_sets(lambda one, other: one.union(other))
_method__intersection = _of_many_sets(lambda one, other: one.intersection(other))
_method__difference = _of_many_sets(lambda one, other: one.difference(other))


def _pprint__pformat(value, indent=1, width=80, depth=None, *, sort_dicts=True, **layout):
    line = repr(_in_key_order(value) if sort_dicts else value)
    is_one_word = isinstance(value, str) and value.split() == [value]
    can_wrap = isinstance(value, (str, bytes, list, tuple, dict, set, frozenset, _collections.deque))
    can_wrap = (can_wrap and not is_one_word) or hasattr(value, "__dataclass_fields__")
    if depth is None and not layout.get("underscore_numbers") and (len(line) <= width or not can_wrap):
        return line
    # A Counter or a dataclass would reach CPython as something else.
    bare = _re.sub(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\"|datetime\.\w+|(?:frozen)?set\(""", "", line)
    if _re.search(r"\w\(", bare):
        raise NotImplementedError("Here pprint takes only plain data. Use print().")
    return _library("pprint.pformat", value, indent, width, depth, sort_dicts=sort_dicts, **layout)


def _in_key_order(value):
    if type(value) is dict:
        # Keys that cannot be compared go by their type's name.
        keys = sorted(value, key=lambda key: ("int" if isinstance(key, (int, float)) else type(key).__name__, key))
        return {key: _in_key_order(value[key]) for key in keys}
    return type(value)([_in_key_order(item) for item in value]) if type(value) in (list, tuple) else value


def _pprint__pprint(value, **layout):
    print(_pprint__pformat(value, **layout))


def _operator__itemgetter(*keys):
    return lambda item: item[keys[0]] if len(keys) == 1 else tuple([item[key] for key in keys])


def _operator__attrgetter(*names):
    return lambda item: _operator__itemgetter(*names)({name: _builtins__getattr(item, name) for name in names})


def _operator__mul(left, right):
    return left * right


def _functools__wraps(wrapped):
    return lambda wrapper: wrapper  # Here a function has no name or docstring to copy.


def _dataclasses__asdict(value):
    if isinstance(value, (list, tuple)):
        return type(value)([_dataclasses__asdict(item) for item in value])
    if hasattr(value, "__dataclass_fields__"):
        value = {name: getattr(value, name) for name in value.__dataclass_fields__}
    return {k: _dataclasses__asdict(v) for k, v in value.items()} if isinstance(value, dict) else _copy.deepcopy(value)


class _io__StringIO:
    """For reading a text, or for writing one and then reading it."""

    def __init__(self, text="", newline=""):
        self.parts = [text]
        self.seek(0)

    def seek(self, start):
        self.parts = [self.getvalue()]
        self.lines = iter(_re.findall(r"[^\n]*\n|[^\n]+", self.parts[0][start:]))
        return start

    def read(self):
        return "".join(self.lines)

    def write(self, text):
        if self.parts[0]:
            raise NotImplementedError("Write to an empty StringIO, or join strings.")
        self.parts.append(text)
        return len(text)

    def getvalue(self):
        return "".join(self.parts)

    def __iter__(self):
        return self

    def __next__(self):
        return next(self.lines)


def _datetime__datetime__utcnow():
    return _datetime.datetime.now()  # The sandbox's clock is in UTC.


def _datetime__datetime__utcfromtimestamp(seconds):
    return _datetime.datetime.fromtimestamp(seconds)


def _timedelta(*given, **named):
    whole = not [part for part in (*given, *named.values()) if isinstance(part, float)]
    return _datetime.timedelta(*given, **named) if whole else _library("datetime.timedelta", *given, **named)


_datetime__datetime__today = _datetime__datetime__utcnow
_datetime__UTC = _datetime.timezone.utc  # noqa: UP017
_collections__OrderedDict = dict
_typing__TypedDict = dict
_typing__NamedTuple = None
_functools__cached_property = None
_pathlib__PurePosixPath = _pathlib.Path
_pathlib__PurePath = _pathlib.Path
