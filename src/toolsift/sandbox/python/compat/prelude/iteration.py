# mypy: ignore-errors
# ruff: noqa: C417, F821
"""The built-ins that take items, made as lazy as CPython's and able to wait for a tool."""

import itertools as _itertools

_LAZY = (_Lazy, map, filter)


def _whole(items):
    return [item for item in items] if isinstance(items, _LAZY) else items  # noqa: C416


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
    return _builtins__any(map(lambda item: wanted in [item], items)) if isinstance(items, _LAZY) else wanted in items


def _method__issuperset(owner, items):
    return (
        _builtins__all(map(lambda item: item in owner, items)) if isinstance(items, _LAZY) else owner.issuperset(items)
    )


def _method__isdisjoint(owner, items):
    return (
        _builtins__all(map(lambda item: item not in owner, items))
        if isinstance(items, _LAZY)
        else owner.isdisjoint(items)
    )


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
        if len(given) != 1 or not isinstance(given[0], _LAZY):
            return add(_owner, *given, **named)
        for item in given[0]:
            add(_owner, [item])
        return None

    return grow


_method__extend = _growing(lambda _owner, *given: _owner.extend(*given))
_method__update = _growing(lambda _owner, *given, **named: _owner.update(*given, **named))


def _heapq__nlargest(n, iterable, key=None):
    return _sorted(_whole(iterable), key=key, reverse=True)[: max(n, 0)]


def _heapq__nsmallest(n, iterable, key=None):
    return _sorted(_whole(iterable), key=key)[: max(n, 0)]
