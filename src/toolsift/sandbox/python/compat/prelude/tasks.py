# mypy: ignore-errors
# ruff: noqa: C417, F821, N801, N816
"""Tasks and threads.

Monty's `asyncio.run` may be nested, and lets other tasks go on while it waits. So any plain function can wait, and a
task is as good as a thread. All waiting is done in `_blocking`, on a numbered request that the host can cut short.
That is how one task wakes or cancels another, which Monty cannot do.
"""

import asyncio as _asyncio
import collections as _collections


class _Flow:
    """The script itself, or one of its tasks."""

    request = 0
    interrupted = False
    too_late = False

    def interrupt(self):
        self.interrupted = True
        _host_wake(self.request)


_running = [_Flow()]
_requests = [0]
_asyncio__CancelledError = _error_class("CancelledError", BaseException)
_asyncio__TimeoutError = TimeoutError


def _blocking(kind, *given, may_be_held=False):
    me = _running[0]
    me.request = _requests[0] = _requests[0] + 1
    try:
        answer = None if me.interrupted else _asyncio.run(_host_request(kind, me.request, *given))
        if answer is None and may_be_held:
            answer = _host_take(me.request)
    finally:
        _running[0] = me
    _raise_if_interrupted(me)
    return answer


def _raise_if_interrupted(flow):
    if flow.interrupted:
        flow.interrupted = False
        raise _thrown(_asyncio__CancelledError)


def _forgiven(value):
    return _asyncio.run(value) if type(value).__name__ == "coroutine" else value


def _wait(value):
    return value.join() if isinstance(value, _Flow) else _forgiven(value)


async def _asyncio__sleep(delay, result=None):
    _blocking("sleep", float(delay))
    return result


class _asyncio__Event:
    def __init__(self):
        self.flag, self.waiting = False, []

    def is_set(self):
        return self.flag

    def set(self):
        self.flag = True
        while self.waiting:
            _host_wake(self.waiting.pop(0))

    def block(self, timeout=None):
        if not self.flag:
            self.waiting.append(_requests[0] + 1)
            _blocking("sleep", timeout)
        return self.flag

    async def wait(self):
        return self.block()


class _asyncio__Semaphore:
    def __init__(self, value=1):
        self.free, self.queue = value, _collections.deque()

    def __enter__(self):
        self.free -= 1
        if self.free < 0:
            self.queue.append(turn := _asyncio__Event())
            try:
                turn.block()
            except BaseException:
                self.release(turn)
                raise

    def release(self, turn=None):
        self.free += 1
        if turn and not turn.flag:
            self.queue.remove(turn)
        elif self.queue:
            self.queue.popleft().set()

    def __exit__(self, *error):
        self.release()


_asyncio__Lock = _asyncio__Semaphore
_threading__Lock = _asyncio__Semaphore
# How many calls may be in flight with small, large and very large arguments.
_gates = [_asyncio__Semaphore(slots) for slots in (10**6, 32, 2)]
_unfinished = {}


class _Task(_Flow):
    """Both a task and a thread's future."""

    def __init__(self, work):
        self.error, self.ended, self.callbacks = None, _asyncio__Event(), []
        if not _unfinished and _end_tasks not in _at_end:
            _at_end.append(_end_tasks)
        _unfinished[id(self)] = self
        self.native = _asyncio.create_task(self.run(work))

    async def run(self, work):
        _running[0] = self
        try:
            _raise_if_interrupted(self)
            return work()
        except BaseException as error:
            self.error = error
            raise
        finally:
            _unfinished.pop(id(self))
            self.ended.set()
            for callback in self.callbacks:
                callback(self)

    def done(self):
        return self.ended.flag

    def cancelled(self):
        return isinstance(_caught(self.error), _asyncio__CancelledError)

    def cancel(self):
        self.interrupt()
        return not self.done()

    def result(self, timeout=None):
        if not self.ended.block(timeout):
            raise TimeoutError
        return self.native.result()

    def exception(self, timeout=None):
        is_passed_on = not self.ended.block(timeout) or self.cancelled() or (self.error and _is_gap(self.error))
        return self.result(0) if is_passed_on else _caught(self.error)

    def join(self):
        try:
            self.ended.block()
        except BaseException:
            self.cancel()
            self.ended.block()
        return self.result()


def _left_running(task):
    """A `create_task` that stands alone only lacks its `await`."""
    task.is_forgiven = True
    _at_end.insert(0, task.result)


def _end_tasks():
    """CPython would cancel them. Their calls in flight are waited for instead, so that what happened is known."""
    tasks = [task for task in _unfinished.values() if not hasattr(task, "is_forgiven")]
    _wait(_asyncio__sleep(0))
    for task in tasks:
        task.too_late = True
    for task in tasks:
        if hasattr(task, "is_watched"):
            task.cancel()
        if task.ended.block() and not task.cancelled():
            task.result()


def _asyncio__create_task(awaitable, name=None):
    return awaitable if isinstance(awaitable, _Task) else _Task(lambda: _forgiven(awaitable))


def _concurrent__futures__as_completed(tasks, timeout=None):
    def completed(left):
        for _ in range(left):
            if not finished and not changed[0].block(timeout):
                raise TimeoutError
            changed[0] = _asyncio__Event()
            yield finished.popleft()

    def note(task):
        finished.append(task)
        changed[0].set()

    tasks = list({id(task): task for task in _whole(tasks)}.values())
    finished, changed = _collections.deque([task for task in tasks if task.done()]), [_asyncio__Event()]
    for task in tasks:
        task.is_watched = True
        task.callbacks.append(note)
    return completed(len(tasks))


def _asyncio__as_completed(awaitables):
    async def following():
        return next(finished).result()

    tasks = [_asyncio__create_task(each) for each in awaitables]
    finished = _concurrent__futures__as_completed(tasks)
    return iter([following() for _ in tasks])


def _concurrent__futures__wait(tasks, timeout=None, return_when="ALL_COMPLETED"):
    def note(task):
        left.discard(task)
        if not left or return_when == "FIRST_COMPLETED" or (return_when == "FIRST_EXCEPTION" and task.error):
            enough.set()

    tasks, enough = set(_whole(tasks)), _asyncio__Event()
    left = set(tasks)
    for task in tasks:
        task.is_watched = True
        note(task) if task.done() else task.callbacks.append(note)
    enough.block(timeout if tasks else 0)
    return tasks - left, set(left)


async def _asyncio__wait(tasks, **options):
    return _concurrent__futures__wait(tasks, **options)


def _asyncio__gather(*awaitables, return_exceptions=False):
    def gather():
        try:
            _concurrent__futures__wait(tasks, None, "" if return_exceptions else "FIRST_EXCEPTION")
        except BaseException:
            _concurrent__futures__wait([task for task in tasks if task.cancel()])
            raise
        for task in failed:
            if not return_exceptions or _is_gap(task.error):
                task.result()
        return [_caught(task.error) if task.error else task.result() for task in tasks]

    if len(awaitables) > 100:
        _blocking("expect", min(len(awaitables), _unmade[0]))
    tasks, failed = [_asyncio__create_task(each) for each in awaitables], []
    for task in tasks:
        task.callbacks.append(lambda task: task.error and failed.append(task))
    failed += [task for task in tasks if task.error]
    return _Task(gather)


async def _asyncio__wait_for(awaitable, timeout):
    task = _asyncio__create_task(awaitable)
    try:
        in_time = task.ended.block(timeout)
    finally:
        task.cancel()
        task.ended.block()
    if not in_time and task.cancelled():
        raise TimeoutError
    return task.result()


async def _asyncio__to_thread(_function, *given, **named):
    return _wait(_function(*given, **named))


_asyncio__run = _wait
_asyncio__ensure_future = _asyncio__create_task


class _asyncio__TaskGroup:
    def __init__(self):
        self.tasks, self.owner = [], _running[0]

    def create_task(self, awaitable):
        self.tasks.append(_asyncio__create_task(awaitable))
        self.tasks[-1].callbacks.append(self.note)
        return self.tasks[-1]

    def note(self, task):
        if task.error and not task.cancelled():
            for other in [*self.tasks, *([self.owner] if self.owner else [])]:
                other.interrupt()

    def __enter__(self):
        return self

    def __exit__(self, kind, *error):
        self.owner, _running[0].interrupted = None, False
        for task in self.tasks:
            if kind:
                task.cancel()
            task.ended.block()
        if errors := [task.exception() for task in self.tasks if task.error and not task.cancelled()]:
            group = _error_class("ExceptionGroup", Exception)(f"unhandled errors in a TaskGroup: {errors}")
            group.exceptions = tuple(errors)
            raise _thrown(group)


class _concurrent__futures__ThreadPoolExecutor:
    def __init__(self, max_workers=None):
        self.workers, self.futures = _asyncio__Semaphore(max_workers or 32), []

    def submit(self, _function, *given, **named):
        def work():
            with self.workers:
                return _wait(_function(*given, **named))

        self.futures.append(_Task(work))
        self.futures[-1].is_forgiven = True
        _at_end.append(self.futures[-1].exception)
        return self.futures[-1]

    def map(self, function, *columns, timeout=None):
        futures = [self.submit(function, *row) for row in _builtins__zip(*columns)]
        return map(lambda future: future.result(timeout), futures)

    def shutdown(self, wait=True):
        _concurrent__futures__wait(self.futures, None if wait else 0)

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.shutdown()
