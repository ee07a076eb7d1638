"""Who is asking: a `Client` for as long as it is connected, and a `Request` for each thing that it asks."""

import math
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import KW_ONLY, dataclass, field
from functools import partial

import anyio

from toolsift.catalog.tool import Json, as_object
from toolsift.errors import RequestError
from toolsift.gateway.gateway import Gateway
from toolsift.gateway.log import Author
from toolsift.gateway.workspace import Workspace
from toolsift.store.access_tokens import Token
from toolsift.text import compact_json
from toolsift.view.view import View
from toolsift.wording import FOR_MODEL, Wording

_REMEMBERED_LINKS = 4_096
_SETTLE_SECONDS = 0.5

Notify = Callable[[str, str, Json], Awaitable[None]]
"""Takes a server's name, and a notification's method and parameters."""


@dataclass(eq=False)
class Client:
    """One window or one command; over HTTP, whoever comes with one token and profile."""

    workspace: Workspace
    _: KW_ONLY
    profile: str | None = None
    mode: str | None = None
    """It comes from the command line, and wins over the config's."""
    token: Token | None = None
    wording: Wording = field(default_factory=lambda: FOR_MODEL)
    is_user: bool = False
    """True at the terminal, where every stored result is within reach."""
    listing_seconds: float = 5
    """How long its replies wait, in all, for one server's first listing."""
    links: dict[str, str] = field(default_factory=dict, init=False)
    """Which server recently linked to each resource. Such a resource need not be in any list."""
    capabilities: Json | None = field(default=None, init=False)
    """A window has these from its first message on. Over HTTP each request has its own."""
    identity: object = field(default_factory=object, init=False)
    """It identifies the client in objects that may outlive it, without keeping it alive."""
    _notify: Notify | None = field(default=None, init=False)
    _ask_for_roots: Callable[[], Awaitable[Json]] | None = field(default=None, init=False)

    @property
    def view(self) -> View:
        return self.workspace.view(self.profile, self.mode)

    @property
    def owner(self) -> str:
        """The digest of its token, if it has one."""
        return self.token.digest if self.token else ""

    @property
    def results_owner(self) -> str:
        """What its large results are stored under."""
        return compact_json([self.workspace.config.id, self.profile, self.owner])

    @property
    def may_read(self) -> str | None:
        """Whose stored results it may read. None stands for anyone's."""
        return None if self.is_user else self.results_owner

    async def wait_for_catalogs(self, names: Iterable[str] | None = None, at_most: float = math.inf) -> None:
        """Without names, it waits for all the servers that the client may see."""
        wanted = self.view.servers if names is None else names
        await self.workspace.wait_for_catalogs(wanted, self.listing_seconds, at_most)

    def keep_ready(self) -> None:
        """For a client that stays: list its servers and embed their tools in the background, now and after edits."""
        workspace, listed_for, seen = self.workspace, self.workspace.config, -1

        async def step() -> None:
            nonlocal listed_for, seen
            await workspace.changes.wait(seen)
            if workspace.config is not listed_for:
                listed_for = workspace.config
                workspace.list_unknown(self.view.servers)
            await anyio.sleep(_SETTLE_SECONDS)  # The first reply goes first, and catalogs tend to arrive together.
            view, seen = self.view, workspace.changes.count if workspace.config is listed_for else -1
            if view.exposure.mode != "direct":
                await anyio.to_thread.run_sync(partial(workspace.index.prepare, view, load=False))

        workspace.list_unknown(self.view.servers)
        workspace.tasks.repeat(step)

    @contextmanager
    def listening(self, notify: Notify) -> Iterator[None]:
        """Within the block, it hears what its servers say unasked, and they may ask for its roots."""
        self._notify = notify
        self.workspace.listeners.append(self)
        try:
            yield
        finally:
            self.workspace.listeners.remove(self)

    async def notified(self, server: str, owner: str | None, method: str, params: Json) -> None:
        if self._notify and owner in (None, self.owner) and server in self.view.servers:
            await self._notify(server, method, params)

    def offer_roots(self, ask: Callable[[], Awaitable[Json]]) -> None:
        """Call it once the client has said that it has roots, and again whenever they change."""
        self._ask_for_roots = ask
        for server in self.workspace.servers.values():
            server.roots_changed()

    async def roots(self) -> Json:
        return await self._ask_for_roots() if self._ask_for_roots else {"roots": []}

    def remember_links(self, server: str, blocks: Iterable[Json]) -> None:
        for block in blocks:
            if block["type"] == "resource_link" and len(block["uri"]) < 2_000:
                self.links.pop(block["uri"], None)
                self.links[block["uri"]] = server
                if len(self.links) > _REMEMBERED_LINKS:
                    del self.links[next(iter(self.links))]


@dataclass(eq=False)
class Request:
    """One call, search or read. Its caller can be told or asked something only through a subclass."""

    client: Client
    _: KW_ONLY
    name: str = ""
    """What the client calls itself, for the log."""
    connection: object = field(default_factory=object)
    """The same for all requests that are known to come from one program."""
    max_tokens: int | None = None
    """It overrides `results.maxTokens`. It is 0 for a person or a script, who has no context window to protect."""
    capabilities: Json = field(default_factory=dict)
    meta: Json = field(default_factory=dict)
    """The request's `_meta`, less what is about the connection to toolsift."""
    log_level: str | None = None
    rounds: Json | None = None
    """Set if the client can answer `input_required` by itself. It holds the answers and state of a repeated request."""
    takes_url_errors: bool = False
    """Whether the client acts on an error that asks it to open a page."""

    @property
    def workspace(self) -> Workspace:
        return self.client.workspace

    @property
    def gateway(self) -> Gateway:
        return self.client.workspace.gateway

    @property
    def view(self) -> View:
        return self.client.view

    @property
    def owner(self) -> str:
        return self.client.owner

    @property
    def client_id(self) -> object:
        return self.client.identity

    @property
    def author(self) -> Author:
        return Author(self.workspace.config, self.owner, self.name)

    @property
    def budget(self) -> int:
        """The tokens that its result may take, or 0 for any number."""
        return self.workspace.config.settings.results.max_tokens if self.max_tokens is None else self.max_tokens

    def can_answer(self, question: Json) -> bool:
        if question.get("method") == "sampling/createMessage":
            return "sampling" in self.capabilities
        if question.get("method") != "elicitation/create" or "elicitation" not in self.capabilities:
            return False
        # A client that names no mode does forms.
        mode = str(as_object(question.get("params")).get("mode", "form"))
        return mode in (as_object(self.capabilities["elicitation"]) or ["form"])

    async def ask(self, questions: Mapping[str, Json]) -> dict[str, Json]:
        """The answer to each question, under its key. Only for those that it `can_answer`."""
        raise RequestError("This client cannot be asked anything.")

    async def progress(self, done: float, total: float | None, message: str | None) -> None:
        pass

    async def log(self, params: Json) -> None:
        pass
