"""One server's life: started when needed, by one task that owns its connection from opening to closing."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Protocol

import anyio
from anyio.abc import TaskGroup

from toolsift.catalog.tool import Catalog, Json, Tool
from toolsift.config.address import Address
from toolsift.config.settings import ServerSettings
from toolsift.errors import NoAnswerError, UpstreamError

if TYPE_CHECKING:
    from toolsift.upstream.connection import Connection

_UNUSED_SECONDS = 30
"""How long a server that was started only to be listed stays up, in case a call follows."""


class Observer(Protocol):
    async def listed(self, catalog: Catalog) -> None:
        """Awaited before any waiting call is sent."""

    async def failed(self, message: str) -> None: ...


@dataclass
class _Run:
    """One start of the server, and its life after that."""

    connection: Connection | None = None
    error: str = "it was stopped"
    ending: bool = False
    settled: anyio.Event = field(default_factory=anyio.Event)
    """Set once it is ready, or never will be."""
    finished: anyio.Event = field(default_factory=anyio.Event)
    starting: anyio.CancelScope = field(default_factory=anyio.CancelScope)
    living: anyio.CancelScope = field(default_factory=anyio.CancelScope)

    @property
    def over(self) -> bool:
        return self.ending or self.living.cancel_called or bool(self.connection and self.connection.closed.is_set())


class Upstream:
    def __init__(
        self, name: str, address: Address, settings: ServerSettings, tasks: TaskGroup, observer: Observer
    ) -> None:
        self.name = name
        self.settings = settings
        self._address = address
        self._tasks = tasks
        self._observer = observer
        self._run: _Run | None = None
        self._probe = True

    @property
    def starting(self) -> bool:
        return self._run is not None and not self._run.settled.is_set()

    @property
    def running(self) -> bool:
        return self._run is not None and self._run.connection is not None and not self._run.over

    async def start(self) -> Connection:
        """The live connection. Callers that arrive together share one start."""
        if self._run is None or self._run.over:
            previous, self._run = self._run, _Run()
            self._tasks.start_soon(self._own, self._run, previous)
        run = self._run
        if not run.settled.is_set():
            await run.settled.wait()
        if run.connection is None:
            raise UpstreamError(run.error)
        return run.connection

    async def relist(self) -> None:
        """Read the catalog again, which a start does anyway."""
        was_running, connection = self.running, await self.start()
        if was_running:
            from toolsift.upstream.listing import read_catalog

            await self._observer.listed(await read_catalog(connection))

    async def call(self, tool: Tool, arguments: Json) -> Json:
        connection = await self.start()
        assert self._run
        self._run.living.deadline = math.inf
        params = {"name": tool.name, "arguments": arguments}
        with anyio.move_on_after(self.settings.timeout):
            return await connection.request("tools/call", params, schema=tool.input_schema)
        reason = f'the call was cancelled after {self.settings.timeout:g} s. Raise its "timeout" if it needs longer'
        raise NoAnswerError(reason, may_have_run=True)

    def last_words(self) -> str:
        return self._run.connection.link.last_words() if self._run and self._run.connection else ""

    def stop(self) -> None:
        if run := self._run:
            run.ending = True
            (run.living if run.connection else run.starting).cancel()

    async def _own(self, run: _Run, previous: _Run | None) -> None:
        try:
            if previous:
                await previous.finished.wait()  # two copies would fight over a port, a lock or a profile
            if failure := await self._connect_and_hold(run):
                run.error = f"The server {self.name} could not start: {failure}"
                await self._observer.failed(run.error)
        finally:
            run.ending = True
            run.settled.set()
            run.finished.set()

    async def _connect_and_hold(self, run: _Run) -> str:
        """Returns when the server is gone, with the reason if it never became ready."""
        from toolsift.upstream.dial import Dialer
        from toolsift.upstream.listing import read_catalog

        async def use(connection: Connection) -> None:
            self._probe = connection.modern
            await self._observer.listed(await read_catalog(connection))
            run.starting.deadline = math.inf
            run.living.deadline = anyio.current_time() + _UNUSED_SECONDS
            run.connection = connection
            run.settled.set()
            with run.living:
                await connection.closed.wait()
            run.ending = True

        dialer = Dialer(self.name, self._address)
        run.starting.deadline = anyio.current_time() + self.settings.start_timeout
        reason = (
            f'it was not ready after {self.settings.start_timeout:g} s. Raise its "startTimeout" if it needs longer'
        )
        try:
            with run.starting:
                await dialer.hold(use, probe=self._probe)
        except UpstreamError as error:
            reason = str(error)
        return "" if run.connection or run.ending else f"{reason}.{dialer.last_words()}"
