"""An HTTP API as a server. To list it is to read its spec; a call needs only what the catalog keeps of that."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import anyio

from toolsift.catalog.tool import Catalog, Json, Tool
from toolsift.config.address import ApiAddress
from toolsift.config.settings import ServerSettings
from toolsift.errors import NoAnswerError, UpstreamError
from toolsift.tasks import Signal, Tasks
from toolsift.upstream.interface import Caller, Upstream

if TYPE_CHECKING:
    from toolsift.upstream.openapi.calling import ApiCaller
    from toolsift.upstream.openapi.loader import ApiLoader


class ApiUpstream(Upstream):
    """It never counts as running: a spec is the same whoever read it, so a stored catalog is as good as our own."""

    def __init__(self, name: str, settings: ServerSettings, address: ApiAddress, tasks: Tasks) -> None:
        super().__init__(name, settings)
        self._address = address
        self._tasks = tasks
        self._state = ""
        """The `upstream_state` of the latest catalog."""
        self._caller: ApiCaller | None = None
        self._loader: ApiLoader | None = None
        self._starting, self._opening = anyio.Lock(), anyio.Lock()
        self._in_flight: dict[anyio.CancelScope, Caller | None] = {}
        """Each call with its caller, and each listing with None."""
        self._ended = Signal()

    async def start(self) -> None:
        if self._caller is None:
            async with self._starting:
                if self._caller is None:
                    await self._load(may_resume=True)

    async def refresh(self) -> None:
        async with self._starting:
            await self._load(may_resume=False)

    def catalog_stored(self, catalog: Catalog) -> None:
        if catalog.upstream_state != self._state:
            self._state, self._caller = catalog.upstream_state, None

    async def call(self, tool: Tool, arguments: Json, caller: Caller) -> Json:
        from toolsift.upstream.openapi.exchange import SendTrace

        if not (api_caller := self._caller) or not (operation := api_caller.api.operations.get(tool.name)):
            raise NoAnswerError("its spec had just changed", may_have_run=False, transient=True)
        self.check_room(caller, [one for one in self._in_flight.values() if one])
        trace, seconds = SendTrace(), self.settings.timeout
        with self._tracked(caller), anyio.move_on_after(seconds) as deadline:
            loader = await self._opened()
            return await api_caller.call(loader.client, operation, arguments, trace)
        late = f'it was cancelled at its time limit ({seconds:g} s). Raise the server\'s "timeout" if it needs longer'
        raise NoAnswerError(late if deadline.cancelled_caught else "it was stopped", may_have_run=trace.began)

    def http_status(self, result: Json) -> int | None:
        from toolsift.openapi.response import failed_status

        return failed_status(result)

    def stop(self) -> None:
        for scope in self._in_flight:
            scope.cancel()
        self.retire(None)

    def retire(self, successor: Upstream | None) -> None:
        if self._loader or self._in_flight:
            self._tasks.start(self.wait_until_stopped)

    async def wait_until_stopped(self) -> None:
        while self._in_flight:
            await self._ended.wait()
        if loader := self._loader:
            self._loader = None
            with anyio.CancelScope(shield=True):
                await loader.client.aclose()

    async def _load(self, *, may_resume: bool) -> None:
        seconds, loaded = self.settings.start_timeout, None
        try:
            with self._tracked(None), anyio.move_on_after(seconds) as deadline:
                loader = await self._opened()
                if may_resume and (caller := await loader.resume(state := self._state)):
                    self._caller = caller if state is self._state else None
                    return
                loaded = await loader.read(self._state)
            if deadline.cancelled_caught:
                raise UpstreamError(f'it was not read after {seconds:g} s. Raise "startTimeout" if it needs longer')
        except UpstreamError as error:
            await self.failed(failure := UpstreamError(f"The spec of the server {self.name} cannot be used: {error}."))
            raise failure from None
        if loaded is None:
            raise UpstreamError(f"The server {self.name} was stopped while starting. Try again.")
        catalog, caller = loaded
        # Until the new catalog is judged, no call may run: it would have been checked against the old one.
        self._caller = self._caller if catalog.upstream_state == self._state else None
        with anyio.CancelScope(shield=True):
            await self.listed(catalog)
        self._state, self._caller = catalog.upstream_state, caller

    async def _opened(self) -> ApiLoader:
        def open_loader() -> ApiLoader:  # The imports and the certificates take a while.
            from toolsift.upstream.openapi.loader import ApiLoader

            return ApiLoader(self._address)

        if self._loader is None:
            async with self._opening:
                self._loader = self._loader or await anyio.to_thread.run_sync(open_loader)
        return self._loader

    @contextmanager
    def _tracked(self, caller: Caller | None) -> Iterator[None]:
        with anyio.CancelScope() as scope:
            self._in_flight[scope] = caller
            try:
                yield
            finally:
                del self._in_flight[scope]
                self._ended.notify()
