# mypy: ignore-errors
# ruff: noqa: C417, F821, N801
"""The `itertools` that take items one at a time. Monty's own cannot wait for an item or a callback."""

import collections as _collections
import itertools as _itertools


def _itertools__chain(*parts):
    return _itertools__chain__from_iterable(parts)


def _itertools__chain__from_iterable(parts):
    return _Each(iter(parts), lambda part: [part])


def _itertools__islice(items, *bounds):
    items = iter(items)
    places, taken = _itertools.islice(_itertools.count(), *bounds), 0
    for place in places:
        while taken <= place:
            if (item := next(items, _END)) is _END:
                return
            taken += 1
        yield item


def _itertools__starmap(function, rows):
    return map(lambda row: function(*_whole(row)), rows)


def _itertools__filterfalse(test, items):
    return filter(lambda item: not (test or bool)(item), items)


def _itertools__compress(data, selectors):
    return map(lambda pair: pair[0], filter(lambda pair: pair[1], _builtins__zip(data, selectors)))


def _itertools__takewhile(test, items):
    for item in items:
        if not test(item):
            return
        yield item


def _itertools__dropwhile(test, items):
    is_dropping = True
    for item in items:
        if not (is_dropping := is_dropping and test(item)):
            yield item


def _itertools__accumulate(iterable, func=None, *, initial=None):
    total = _END
    for item in iterable if initial is None else _itertools__chain([initial], iterable):
        total = item if total is _END else (func or _operator__add)(total, item)
        yield total


def _itertools__pairwise(items):
    before = _END
    for item in items:
        if before is not _END:
            yield before, item
        before = item


def _itertools__batched(iterable, n, *, strict=False):
    batch, _ = [], _itertools.batched([], n)  # Monty's own checks the size.
    for item in iterable:
        batch.append(item)
        if len(batch) == n:
            yield tuple(batch)
            batch = []
    if batch:
        yield next(_itertools.batched(batch, n, strict=strict))


def _itertools__zip_longest(*columns, fillvalue=None):
    columns = [iter(column) for column in columns]
    while True:
        row = [next(column, _END) for column in columns]
        if not [item for item in row if item is not _END]:
            return
        yield tuple([fillvalue if item is _END else item for item in row])


def _itertools__cycle(items):
    def noted(item):
        seen.append(item)
        return item

    seen = []
    return _itertools__chain(map(noted, items), _itertools.cycle(seen))


def _itertools__tee(items, n=2):
    def copy(queue):
        while queue or (item := next(items, _END)) is not _END:
            for each in [] if queue else queues:
                each.append(item)
            yield queue.popleft()

    items, queues = iter(items), [_collections.deque() for _ in range(n)]
    return tuple([copy(queue) for queue in queues])


class _itertools__groupby(_Lazy):
    """It holds pairs of key and item: the `first` of the current group, and one that it has read `ahead`."""

    def __init__(self, iterable, key=None):
        self.pairs = map(lambda item: (key(item) if key else item, item), iterable)
        self.ahead = self.first = None

    def __next__(self):
        for _ in _Group(self) if self.first else ():
            pass
        self.first = self.ahead = self.ahead or next(self.pairs)
        return self.first[0], _Group(self)


class _Group(_Lazy):
    def __init__(self, groups):
        self.groups, self.first = groups, groups.first

    def __next__(self):
        groups, key = self.groups, self.first[0]
        if groups.first is self.first:
            groups.ahead = pair = groups.ahead or next(groups.pairs)
            if pair[0] is key or pair[0] == key:
                groups.ahead = None
                return pair[1]
        raise StopIteration
