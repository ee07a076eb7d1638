# mypy: ignore-errors
# ruff: noqa: F821
"""What generators, generator expressions and their `with` statements are compiled into."""

_END = []


class _Lazy:
    """An iterator of ours, whose next item may have to wait for a tool."""

    def __iter__(self):
        return self

    async def aclose(self):
        self.close()


class _Generator(_Lazy):
    """`step` runs to the next `yield` and gives its item in a list. Given an error, it raises that at the pause."""

    def __init__(self, step, cleans_up):
        self.step, self.cleans_up, self.state = step, cleans_up, "new"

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

    def check(self):
        if self.state == "paused":
            raise NotImplementedError("A generator was left inside its `with` or `try`. Call its close() when done.")


class _Closing:
    """Closes a generator as the only loop over it is left."""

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


class _Each(_Lazy):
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
