# mypy: ignore-errors
# ruff: noqa: F821
"""Asks real CPython, in `library.py`, for what Monty lacks."""

_zones = {}


class _Object:
    """An object that lives in CPython's process, with a copy of its attributes."""

    def __init__(self, facts):
        self.handle, self.facts = facts["$object"], facts
        self._base = tuple if isinstance(facts["items"], list) else object
        for name, value in facts["attributes"].items():
            setattr(self, name, _received(value))
        for name in facts["methods"]:
            setattr(self, name, _library_function(name, self))

    def __getitem__(self, key):
        return self.facts["items"][key]

    def __iter__(self):
        return iter(self.facts["items"])

    def __str__(self):
        return self.facts["str"]

    def __repr__(self):
        return self.facts["repr"]

    def __eq__(self, other):
        return tuple(self) == other if self._base is tuple else repr(self) == repr(other)

    def __hash__(self):
        return hash(tuple(self) if self._base is tuple else repr(self))


def _received(value):
    if isinstance(value, (list, tuple)):
        return type(value)([_received(item) for item in value])
    if not isinstance(value, dict) or not {"$iterator", "$zoned", "$object"} & value.keys():
        return value
    if "$zoned" in value:
        _zones[id(value["fixed"])] = (value["fixed"], value["$zoned"])
        return value["fixed"]
    return _Object(value) if "$object" in value else iter(_received(value["$iterator"]))


def _library(_name, *given, **named):
    def sent(value):
        if _is_zoned(value):
            handle = _zones[id(value)][1] if id(value) in _zones else value.handle
            return tuple(value) if handle is None else {"$object": handle}
        return _whole(value)

    given, named = [sent(value) for value in given], {key: sent(value) for key, value in named.items()}
    return _received(_blocking("library", _name, given, named))


def _can_wait():
    try:
        _host_take(0)
    except NotImplementedError:
        return False
    return True


def _library_function(name, *first):
    return lambda *given, **named: _library(name, *first, *given, **named)


# Monty's datetime knows only fixed offsets. One in a named zone has its offset here, and its arithmetic in CPython.


def _is_zoned(value):
    return id(value) in _zones or isinstance(value, _Object)


def _zoned(_native, _name, *given, **named):
    if [value for value in (*given, *named.values()) if _is_zoned(value)]:
        return _library(_name, *given, **named)
    return _native(*given, **named)


def _zone_of(moment):
    return _library("tzinfo", moment) if id(moment) in _zones else moment.tzinfo


def _operator__add(left, right):
    return _zoned(lambda a, b: a + b, "operator.add", left, right) if _zones else left + right


def _sum_in_zone(items, start=0):
    if not _is_zoned(start):
        return sum(items, start)
    for item in items:
        start = _operator__add(start, item)
    return start
