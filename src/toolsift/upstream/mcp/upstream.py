"""One MCP server's life: started when needed, by one task that owns its connection from opening to closing."""

from __future__ import annotations

import math
from collections import Counter
from contextlib import suppress
from copy import copy
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import anyio

from toolsift.catalog.tool import Catalog, Json, Tool
from toolsift.config.address import Address, Command
from toolsift.config.settings import ServerSettings
from toolsift.errors import LoginRequiredError, NoAnswerError, UpstreamError
from toolsift.tasks import Tasks
from toolsift.upstream.interface import Caller, Upstream

if TYPE_CHECKING:
    from toolsift.upstream.mcp.connection import Connection
    from toolsift.upstream.mcp.session import Session

_FIRST_BACK_OFF, _LONGEST_BACK_OFF = 0.5, 30.0
_WORTH_WAITING_SECONDS = 1
_SUBSCRIBE_SECONDS = 10
_CATCH_UP_SECONDS = 5
_LEAST_EXIT_SECONDS = 3
"""Long enough to end a process that ignores signals."""


@dataclass
class _Run:
    """One start of the server, and its life after that."""

    session: Session | None = None
    error: UpstreamError | None = None
    stopped: bool = False
    previous_exited: anyio.Event = field(default_factory=anyio.Event)
    """Set once no earlier copy of the program is running."""
    settled: anyio.Event = field(default_factory=anyio.Event)
    """Set once it is ready, or never will be."""
    finished: anyio.Event = field(default_factory=anyio.Event)
    starting: anyio.CancelScope = field(default_factory=anyio.CancelScope)

    @property
    def over(self) -> bool:
        return self.stopped or self.finished.is_set() or bool(self.session and self.session.over)


class McpUpstream(Upstream):
    """An MCP server, behind a command or a URL. It is started again whenever it is needed and has stopped."""

    def __init__(self, name: str, settings: ServerSettings, address: Address, tasks: Tasks) -> None:
        super().__init__(name, settings)
        self._address = address
        self._tasks = tasks
        self._run: _Run | None = None
        self._probe = True
        """Whether to try the newer era first. It follows what last worked."""
        self._retired = False
        self._failed_starts = 0
        self._next_start = 0.0
        self._restart_pause = 0.0
        self._starting: Session | None = None
        """One that is being opened, and may have asked for roots already."""

    @property
    def running(self) -> bool:
        return self._session is not None

    @property
    def pid(self) -> int | None:
        return self._session.connection.transport.pid if self._session else None

    @property
    def expired(self) -> bool:
        return bool((session := self._session) and session.watcher.expired)

    async def start(self) -> None:
        if (session := await self._started()).misinformed:
            session.end()
            session = await self._started()
        if session.roots.under_way:
            await session.roots.settle()

    async def call(self, tool: Tool, arguments: Json, caller: Caller) -> Json:
        return await self._send("tools/call", {"name": tool.name, "arguments": arguments}, caller, tool)

    async def request(self, method: str, params: Json, caller: Caller) -> Json:
        return await self._send(method, params, caller, None)

    async def refresh(self) -> None:
        if session := self._session:
            session.watcher.notice_change()
        await (self.catch_up() if session else self._started())

    async def catch_up(self) -> None:
        if session := self._session:
            session.watcher.suspect_change()
            if session.watcher.behind:
                await session.watcher.catch_up()

    def catalog_stored(self, catalog: Catalog) -> None:
        if session := self._session:
            session.watcher.changed_elsewhere()
        else:
            self._probe, self.catalog = catalog.modern, catalog

    def configure(self, settings: ServerSettings) -> None:
        super().configure(settings)
        if session := self._session:
            session.reset_idle_timer()

    def roots_changed(self) -> None:
        if session := self._session or self._starting:
            session.roots.changed()
        if session := self._session:
            self._tasks.start(session.roots.announce_change)

    async def subscribe(self, uri: str) -> None:
        session = await self._started()
        self.subscriptions[uri] += 1
        session.reset_idle_timer()
        try:
            if self.subscriptions[uri] == 1:
                with anyio.move_on_after(_SUBSCRIBE_SECONDS):
                    await session.watcher.subscription_changed(uri)
        except BaseException:
            self.subscriptions -= Counter([uri])
            raise

    async def unsubscribe(self, uri: str) -> None:
        self.subscriptions -= Counter([uri])
        if uri not in self.subscriptions and (session := self._session):
            session.reset_idle_timer()
            with anyio.move_on_after(_SUBSCRIBE_SECONDS), suppress(UpstreamError):
                await session.watcher.subscription_changed(uri)

    def stop(self, *, after_calls: bool = False) -> None:
        if run := self._run:
            run.stopped = True
            if run.session:
                run.session.end(after_calls=after_calls)
            else:
                run.starting.cancel()

    def retire(self, successor: Upstream | None) -> None:
        self._retired = True
        self.stop(after_calls=True)
        if isinstance(successor, McpUpstream) and not successor._run:
            successor.subscriptions += self.subscriptions
            successor._run = self._run  # It is over, so the successor only waits for its process to go.
            if successor.subscriptions:
                self._tasks.start(successor._restart_for_subscriptions)

    async def wait_until_stopped(self) -> None:
        if self._run:
            await self._run.finished.wait()

    @property
    def _session(self) -> Session | None:
        return self._run.session if self._run and not self._run.over else None

    async def _started(self) -> Session:
        """The running session, with its catalog up to date. Callers that arrive together share one start."""
        if self._retired:
            raise UpstreamError(f"The settings of the server {self.name} have just changed. Try again.")
        if self._run is None or self._run.over:
            wait = self._next_start - anyio.current_time()
            if self._run and (error := self._run.error) and wait > _WORTH_WAITING_SECONDS:
                details = f"{error.details}\nIt keeps failing, and can be tried again in {wait:.0f} s."
                raise UpstreamError(error.message, step=error.step, details=details)
            previous, self._run = self._run, _Run()
            self._tasks.start(self._carry_out, self._run, previous)
        run = self._run
        if not run.settled.is_set():
            await self._wait_for_previous(run)
            await run.settled.wait()
        elif run.session and run.session.watcher.behind:
            with anyio.move_on_after(min(self.settings.timeout, _CATCH_UP_SECONDS)):
                await run.session.watcher.catch_up()
        if run.session is None:
            raise copy(run.error) or UpstreamError(f"The server {self.name} was stopped while starting. Try again.")
        return run.session

    async def _send(self, method: str, params: Json, caller: Caller, tool: Tool | None) -> Json:
        if not (session := self._run and self._run.session):
            raise NoAnswerError("it had just stopped", may_have_run=False, transient=True)
        try:
            return await session.request(method, params, caller, tool)
        except NoAnswerError as error:
            self._probe &= not session.needs_legacy
            error.details = session.connection.transport.recent_output()
            raise

    async def _wait_for_previous(self, run: _Run) -> None:
        """Only the caller gives up. The start goes ahead later, so that the server's tools come back."""
        with anyio.move_on_after(max(self.settings.start_timeout, _LEAST_EXIT_SECONDS)):
            await run.previous_exited.wait()
        if not run.previous_exited.is_set():
            raise UpstreamError(
                f"The server {self.name} restarts once an earlier call to it has ended. Try again then."
            )

    async def _carry_out(self, run: _Run, previous: _Run | None) -> None:
        try:
            if previous and isinstance(self._address, Command):
                await previous.finished.wait()  # Two copies of a program may need the same port, lock or profile.
            run.previous_exited.set()
            if previous:
                await anyio.sleep_until(self._next_start)
            if not run.stopped:
                await self._connect_and_hold(run)
            if run.error:
                await self.failed(run.error)
            if self.subscriptions and not run.stopped:
                self._tasks.start(self._restart_for_subscriptions)
            run.stopped = True
            run.settled.set()
            if previous:
                await previous.finished.wait()
        finally:
            for event in (run.previous_exited, run.settled, run.finished):
                event.set()

    async def _restart_for_subscriptions(self) -> None:
        """No call may come to start it. The pause grows while the server keeps failing or exiting."""
        self._restart_pause = min(self._restart_pause * 2 or _FIRST_BACK_OFF, _LONGEST_BACK_OFF)
        await anyio.sleep_until(max(anyio.current_time() + self._restart_pause, self._next_start))
        if self.subscriptions:
            with suppress(UpstreamError):  # A start that fails comes back here.
                await self._started()

    async def _connect_and_hold(self, run: _Run) -> None:
        from toolsift.upstream.mcp.connect import Connector
        from toolsift.upstream.mcp.session import Session

        def session_for(connection: Connection) -> Session:
            self._starting = Session(self, connection)
            return self._starting

        async def use(session: Session) -> None:
            await session.watcher.read()
            self._probe, self._failed_starts = session.connection.modern, 0
            run.starting.deadline = math.inf
            run.session, self._starting, ready_at = session, None, anyio.current_time()
            run.settled.set()
            await session.live()
            if anyio.current_time() - ready_at > _LONGEST_BACK_OFF:
                self._restart_pause = 0

        connector, limit = Connector(self.name, self._address, session_for), self.settings.start_timeout
        failure = UpstreamError(f'it was not ready after {limit:g} s. Raise its "startTimeout" if it needs longer')
        run.starting.deadline = anyio.current_time() + limit
        try:
            with run.starting:
                await connector.hold(
                    use, probe={"auto": self._probe, "modern": True, "legacy": False}[self.settings.protocol]
                )
        except UpstreamError as error:
            failure = error
        if run.session or run.stopped:
            return
        message = f"The server {self.name} could not start: {failure.message}."
        run.error = UpstreamError(message, step=failure.step, details=connector.recent_output())
        self._probe &= not run.starting.cancelled_caught  # The probe may be what made it hang.
        if not isinstance(failure, LoginRequiredError):
            back_off = min(_FIRST_BACK_OFF * 2 ** min(self._failed_starts - 1, 10), _LONGEST_BACK_OFF)
            self._next_start = anyio.current_time() + (back_off if self._failed_starts else 0)
            self._failed_starts += 1
