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


class _itertools__groupby(_Each):
    def __init__(self, iterable, key=None):
        self.items = map(lambda item: (key(item) if key else item, item), iterable)
        self.ahead = self.first = None

    def goes_on(self, first):
        """Whether the next item belongs to the group that began with `first`."""
        self.ahead = self.ahead or next(self.items, None)
        return first and self.ahead and _is_same(first[0], self.ahead[0])

    def group(self, first):
        while self.first is first and self.goes_on(first):
            item, self.ahead = self.ahead[1], None
            yield item

    def __next__(self):
        while self.goes_on(self.first):
            self.ahead = None
        self.first = self.ahead
        if not self.first:
            raise StopIteration
        return self.first[0], self.group(self.first)
