"""What the gateway needs of a server of any kind, and what a server may need of the gateway."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Collection, Mapping
from typing import Protocol

from toolsift import limits
from toolsift.catalog.tool import Catalog, Json, Tool
from toolsift.config.settings import ServerSettings
from toolsift.errors import NoAnswerError, RequestError, UpstreamError

LOG_LEVELS = ("debug", "info", "notice", "warning", "error", "critical", "alert", "emergency")


class HttpStatusError(NoAnswerError):
    """A response came, but with no MCP message in it."""

    def __init__(self, reason: str, status: int, *, may_have_run: bool, transient: bool, summary: str) -> None:
        super().__init__(reason, may_have_run=may_have_run, transient=transient, summary=summary)
        self.status = status


class NoRoomError(NoAnswerError):
    """A limit of toolsift's kept the request back, which says nothing about the server's state."""


class Caller(Protocol):
    """Whoever made a request, as far as a server may need them while it runs. `gateway.client.Request` is one."""

    connection: object
    capabilities: Json
    meta: Json
    log_level: str | None
    rounds: Json | None

    @property
    def owner(self) -> str: ...

    @property
    def client_id(self) -> object: ...

    def can_answer(self, question: Json) -> bool: ...

    async def ask(self, questions: Mapping[str, Json]) -> dict[str, Json]: ...

    async def progress(self, done: float, total: float | None, message: str | None) -> None: ...

    async def log(self, params: Json) -> None: ...


class Observer(Protocol):
    """Hears what an upstream says outside any one request."""

    async def listed(self, catalog: Catalog, *, already_stored: bool = False) -> None:
        """Awaited before any waiting call is sent. `already_stored`: another process's listing led to this one."""

    async def failed(self, error: UpstreamError) -> None: ...

    async def notified(self, method: str, params: Json) -> None: ...

    async def roots(self) -> Json: ...

    def client_capabilities(self) -> Json | None:
        """Those of the one client that uses the upstream. None if there may be several, or none."""


class Upstream(ABC):
    """One source of tools: an MCP server's process or connection, say, or a folder of workflows.

    A new kind has to implement `call`, and to give its catalog: either as `fixed_catalog`, or to `listed` from `start`.
    The other methods are for kinds that hold a connection, and by default do nothing.
    """

    fixed_catalog: Catalog | None = None
    """For a kind whose tools are known without starting anything. Such a catalog is neither stored nor held."""

    def __init__(self, name: str, settings: ServerSettings) -> None:
        self.name = name
        self.settings = settings
        self.observers: list[Observer] = []
        self.subscriptions: Counter[str] = Counter()
        self.catalog: Catalog | None = None
        """As it was last listed, for an observer that joins later."""

    @abstractmethod
    async def call(self, tool: Tool, arguments: Json, caller: Caller) -> Json:
        """An MCP tool result. `start` has been awaited. If there is no answer, it raises `NoAnswerError`."""

    async def request(self, method: str, params: Json, caller: Caller) -> Json:
        """Like `call`, for a prompt, a resource or a completion."""
        raise RequestError(f"The server {self.name} has only tools.")

    def http_status(self, result: Json) -> int | None:
        """For an HTTP API, the status behind an error result of `call`."""
        return None

    @property
    def running(self) -> bool:
        """If so, its own listing counts, and not what another process has stored."""
        return False

    @property
    def expired(self) -> bool:
        """Whether its listing is older than it said that one may be kept."""
        return False

    @property
    def pid(self) -> int | None:
        """The id of its process, if it is running as one."""
        return None

    async def start(self) -> None:
        """Get ready for calls, with the observers knowing the live catalog. Raises `UpstreamError` if it cannot."""

    async def refresh(self) -> None:
        """List it again, starting it if need be."""
        await self.start()

    async def catch_up(self) -> None:
        """If it has announced a change that has not been listed yet, or its listing may be out of date, list it."""

    def catalog_stored(self, catalog: Catalog) -> None:
        """Another process has listed it, with this outcome."""

    def configure(self, settings: ServerSettings) -> None:
        """Take settings that need no new connection."""
        self.settings = settings

    async def subscribe(self, uri: str) -> None:
        pass

    async def unsubscribe(self, uri: str) -> None:
        pass

    def roots_changed(self) -> None:
        pass

    def stop(self) -> None:
        """It may be started again."""

    def retire(self, successor: "Upstream | None") -> None:
        """Stop for good, once the calls in flight are answered. `successor` has the server's new settings."""

    async def wait_until_stopped(self) -> None:
        pass

    async def listed(self, catalog: Catalog, *, already_stored: bool = False) -> None:
        self.catalog = catalog
        for observer in list(self.observers):
            await observer.listed(catalog, already_stored=already_stored)

    async def failed(self, error: UpstreamError) -> None:
        for observer in list(self.observers):
            await observer.failed(error)

    async def notified(self, method: str, params: Json) -> None:
        for observer in list(self.observers):
            await observer.notified(method, params)

    def check_room(self, caller: Caller, in_flight: Collection[Caller]) -> None:
        """Where clients share it, none may take more than half of its calls."""
        most, who = limits.CALLS_PER_SERVER, caller.owner or caller.client_id
        is_shared = caller.owner or len(self.observers) > 1
        if len(in_flight) >= most:
            reason = f"it has {most} calls in flight"
        elif is_shared and sum((one.owner or one.client_id) == who for one in in_flight) >= most // 2:
            reason = f"this {'token' if caller.owner else 'client'} has half of its calls in flight"
        else:
            return
        raise NoRoomError(f"{reason}, which is the limit. Wait for some to finish", may_have_run=False)

    async def roots(self) -> Json:
        return await self.observers[0].roots()

    def client_capabilities(self) -> Json | None:
        return self.observers[0].client_capabilities()
