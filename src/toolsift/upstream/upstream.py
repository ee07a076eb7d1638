"""One server's life: started when needed, by one task that owns its connection from opening to closing."""

from __future__ import annotations

import math
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Protocol

import anyio
from anyio.abc import TaskGroup

from toolsift.catalog.tool import Catalog, Json
from toolsift.config.address import Address, Command
from toolsift.config.settings import ServerSettings
from toolsift.errors import LoginRequiredError, UpstreamError

if TYPE_CHECKING:
    from toolsift.upstream.session import Session

_FIRST_BACK_OFF, _LONGEST_BACK_OFF = 0.5, 30.0
_WORTH_WAITING_SECONDS = 1
_SUBSCRIBE_SECONDS = 10
_CATCH_UP_SECONDS = 5
_LEAST_WAY_SECONDS = 3
"""Long enough to end a process that ignores signals."""


class Observer(Protocol):
    async def listed(self, catalog: Catalog, *, on_hearsay: bool = False) -> None:
        """Awaited before any waiting call is sent. `on_hearsay` says that another process's listing caused this one."""

    async def failed(self, message: str) -> None: ...

    async def notified(self, method: str, params: Json) -> None:
        """A notification that belongs to no call."""

    async def roots(self) -> Json: ...


@dataclass
class _Run:
    """One start of the server, and its life after that."""

    session: Session | None = None
    error: str = ""
    stopped: bool = False
    has_way: anyio.Event = field(default_factory=anyio.Event)
    """Set once no earlier copy of the program is running."""
    settled: anyio.Event = field(default_factory=anyio.Event)
    """Set once it is ready, or never will be."""
    finished: anyio.Event = field(default_factory=anyio.Event)
    starting: anyio.CancelScope = field(default_factory=anyio.CancelScope)

    @property
    def over(self) -> bool:
        return self.stopped or self.finished.is_set() or bool(self.session and self.session.over)


class Upstream:
    def __init__(
        self, name: str, address: Address, settings: ServerSettings, tasks: TaskGroup, observer: Observer
    ) -> None:
        self.name = name
        self.settings = settings
        self.observer = observer
        self.subscriptions: Counter[str] = Counter()
        self.probe = True
        """Whether to try the newer era first. It follows what last worked."""
        self._address = address
        self._tasks = tasks
        self._run: _Run | None = None
        self._retired = False
        self._failed_starts = 0
        self._next_start = 0.0

    @property
    def session(self) -> Session | None:
        """The running server, if it is running."""
        return self._run.session if self._run and not self._run.over else None

    async def start(self) -> Session:
        """The running server, with its catalog up to date. Callers that arrive together share one start."""
        if self._retired:
            raise UpstreamError(f"The settings of the server {self.name} have just changed. Try again.")
        if self._run is None or self._run.over:
            if self._run and (wait := self._next_start - anyio.current_time()) > _WORTH_WAITING_SECONDS:
                raise UpstreamError(f"{self._run.error}\nIt keeps failing, and can be tried again in {wait:.0f} s.")
            previous, self._run = self._run, _Run()
            self._tasks.start_soon(self._own, self._run, previous)
        run = self._run
        if not run.settled.is_set():
            await self._wait_for_way(run)
            await run.settled.wait()
        elif run.session and run.session.watch.behind:
            with anyio.move_on_after(min(self.settings.timeout, _CATCH_UP_SECONDS)):
                await run.session.watch.catch_up()
        if run.session is None:
            raise UpstreamError(run.error or f"The server {self.name} was stopped while starting. Try again.")
        return run.session

    async def subscribe(self, uri: str) -> None:
        session = await self.start()
        self.subscriptions[uri] += 1
        session.reconsider()
        try:
            if self.subscriptions[uri] == 1:
                with anyio.move_on_after(_SUBSCRIBE_SECONDS):
                    await session.watch.subscription_changed(uri)
        except BaseException:
            self.subscriptions -= Counter([uri])
            raise

    async def unsubscribe(self, uri: str) -> None:
        self.subscriptions -= Counter([uri])
        if uri not in self.subscriptions and (session := self.session):
            session.reconsider()
            with anyio.move_on_after(_SUBSCRIBE_SECONDS), suppress(UpstreamError):
                await session.watch.subscription_changed(uri)

    def stop(self, *, after_calls: bool = False) -> None:
        if run := self._run:
            run.stopped = True
            if run.session:
                run.session.end(after_calls=after_calls)
            else:
                run.starting.cancel()

    def retire(self, successor: Upstream | None) -> None:
        """Stop for good, once the calls in flight are answered."""
        self._retired = True
        self.stop(after_calls=True)
        if successor:
            successor.subscriptions += self.subscriptions
            successor._run = self._run  # it is over, so the successor only waits for its process to go

    async def wait_until_stopped(self) -> None:
        if self._run:
            await self._run.finished.wait()

    async def _wait_for_way(self, run: _Run) -> None:
        """Only the caller gives up. The start goes ahead later, so that the server's tools come back."""
        with anyio.move_on_after(max(self.settings.start_timeout, _LEAST_WAY_SECONDS)):
            await run.has_way.wait()
        if not run.has_way.is_set():
            raise UpstreamError(
                f"The server {self.name} restarts once an earlier call to it has ended. Try again then."
            )

    async def _own(self, run: _Run, previous: _Run | None) -> None:
        try:
            if previous and isinstance(self._address, Command):
                await previous.finished.wait()  # two copies of a program would fight over a port, a lock or a profile
            run.has_way.set()
            if previous:
                await anyio.sleep_until(self._next_start)
            if not run.stopped:
                await self._connect_and_hold(run)
            if run.error:
                await self.observer.failed(run.error)
            run.stopped = True
            run.settled.set()
            if previous:
                await previous.finished.wait()
        finally:
            for event in (run.has_way, run.settled, run.finished):
                event.set()

    async def _connect_and_hold(self, run: _Run) -> None:
        from toolsift.upstream.dial import Dialer
        from toolsift.upstream.session import Session

        async def use(session: Session) -> None:
            await session.watch.read()
            self.probe, self._failed_starts = session.connection.modern, 0
            run.starting.deadline = math.inf
            run.session = session
            run.settled.set()
            await session.live()

        dialer, limit = Dialer(self.name, self._address, partial(Session, self)), self.settings.start_timeout
        failure = UpstreamError(f'it was not ready after {limit:g} s. Raise its "startTimeout" if it needs longer')
        run.starting.deadline = anyio.current_time() + limit
        try:
            with run.starting:
                await dialer.hold(
                    use, probe={"auto": self.probe, "modern": True, "legacy": False}[self.settings.protocol]
                )
        except UpstreamError as error:
            failure = error
        if run.session or run.stopped:
            return
        run.error = f"The server {self.name} could not start: {failure}.{dialer.last_words()}"
        self.probe &= not run.starting.cancelled_caught  # the probe may be what wedged it
        if not isinstance(failure, LoginRequiredError):
            back_off = min(_FIRST_BACK_OFF * 2 ** min(self._failed_starts - 1, 10), _LONGEST_BACK_OFF)
            self._next_start = anyio.current_time() + (back_off if self._failed_starts else 0)
            self._failed_starts += 1
