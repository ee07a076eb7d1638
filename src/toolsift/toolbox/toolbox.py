"""`Toolbox`: a face of the gateway, like the MCP server and the terminal, for a program that runs its own model."""

import asyncio
import json
import logging
import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Self, get_args

import anyio
from pydantic_core import to_jsonable_python

from toolsift.catalog.definitions import WRITERS, Api, for_api
from toolsift.catalog.functions import FunctionTool
from toolsift.config import paths
from toolsift.config.load import SERVER_NAME_CHARS, Config, is_server_name
from toolsift.config.settings import Mode, ServerSettings
from toolsift.gateway.client import Client, Request
from toolsift.gateway.workspace import Workspace, open_workspace
from toolsift.metatools.suggest import suggest
from toolsift.shell import progress
from toolsift.startup import open_gateway
from toolsift.store.store import Store
from toolsift.text import clip, some
from toolsift.toolbox import configs
from toolsift.toolbox.results import Result, result_of
from toolsift.upstream.functions import Functions
from toolsift.view.view import View
from toolsift.wording import FOR_TERMINAL

logger = logging.getLogger(__name__)


class Toolbox:
    """MCP servers, HTTP APIs and plain functions behind a few small tools, in this process. Use it with `async with`.

    `config` is the path of a config file, the same content as a dict, or nothing for the user's own. Entering lists
    the servers whose tools are not known yet. A server starts when it is first called, and all have stopped on leaving.
    """

    def __init__(self, config: configs.Source = None, *, profile: str | None = None, mode: Mode | None = None) -> None:
        if mode not in (None, *get_args(Mode)):
            raise ValueError(f"mode should be one of {some(get_args(Mode))}, not {mode!r}.")
        self._source = config
        self._profile = profile
        self._mode = mode
        self._functions: dict[str, Functions] = {}
        self._running: _Running | None = None

    async def __aenter__(self) -> Self:
        if self._running:
            raise RuntimeError("This Toolbox is open already. Share it within one `async with`, or make another.")
        self._running = running = _Running()
        # The gateway has a task of its own, so that a web framework's hooks may enter in one task and leave in another.
        running.task = asyncio.create_task(self._run(running))
        try:
            either: list[asyncio.Future[Any]] = [running.task, running.client]
            await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
            if running.task.done():
                running.task.result()
            await self._list_servers(running.client.result().workspace)
        except BaseException:
            await self.__aexit__()
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        running, self._running = self._running, None
        if running and running.task:
            running.closing.set()
            with anyio.CancelScope(shield=True):
                await asyncio.wait([running.task])
            running.task.result()

    def add(
        self,
        server: str,
        functions: Iterable[Callable[..., object]],
        *,
        description: str | None = None,
        read_only: bool = False,
    ) -> None:
        """Offer functions, sync or async, as the tools of `server`. One whose name it already has takes its place.

        A model goes by a function's name, type hints and docstring. `read_only` says that these change nothing.
        """
        if not isinstance(server, str) or not isinstance(functions, Iterable) or isinstance(functions, str | Mapping):
            raise TypeError('Pass a server\'s name and a list of functions, as in add("local", [convert]).')
        if not is_server_name(server):
            raise ValueError(f"{server!r} cannot name a server. Use 1 to {SERVER_NAME_CHARS} printable characters.")
        known, added = self._functions.get(server), [_tool_from(function, read_only) for function in functions]
        names = [function.name for function in added]
        if twice := next((name for name in names if names.count(name) > 1), None):
            raise ValueError(f"Two of the functions are called {twice}. Rename one, or add it under another server.")
        about = known.settings.description if known and description is None else description or ""
        settings = ServerSettings.model_construct(description=about)
        own = self._functions | {
            server: Functions(server, settings, [*(known.functions.values() if known else ()), *added])
        }
        if self._running:
            client = self._client()
            client.workspace.use(configs.with_servers(self._running.config, own, self._profile))
            self._warn_of_hidden(client.workspace, own[server])
        self._functions = own

    async def definitions(self, api: Api = "openai") -> list[Any]:
        """The tools to give a model, as dicts for that API. They stay the same from turn to turn, so caches hold."""
        if api not in WRITERS:
            raise ValueError(f"api should be one of {some(list(WRITERS))}, not {api!r}.")
        await (client := self._client()).workspace.reload()
        return [for_api(definition, api) for definition in client.view.tool_list.definitions.values()]

    async def instructions(self) -> str:
        """What an MCP client would add to the system prompt. In `direct` mode it is the servers' own instructions."""
        await (client := self._client()).workspace.reload()
        return client.view.tool_list.instructions or ""

    async def suggest(self, message: str) -> str:
        """The signatures of the tools that may fit a user's message, to append to it. It is "" if none does."""
        if not isinstance(message, str):
            raise TypeError(f"message should be the text that the user wrote, not a {type(message).__name__}.")
        await (client := self._client()).workspace.reload()
        if client.view.exposure.mode != "direct":
            await self._prepare_search(client)
        return await suggest(client, message)

    async def call(self, name: str, arguments: Mapping[str, Any] | str | None = None) -> Result:
        """Call a tool that `definitions` gave, or any tool by its id, with a dict or with JSON text.

        A mistake of the model's and a failure of the tool's come back as a result whose `is_error` is true.
        """
        if not isinstance(name, str):
            raise TypeError(f"name should be a tool's name or id, not a {type(name).__name__}.")
        text = arguments if isinstance(arguments, str) else json.dumps(arguments, default=_as_json)
        await (client := self._client()).workspace.reload()
        if name == "search_tools":
            await self._prepare_search(client)
        return await result_of(Request(self._client(), name="Toolbox"), name, text)

    async def _run(self, running: "_Running") -> None:
        running.config = config = await anyio.to_thread.run_sync(configs.read, self._source)
        config.check_served(self._profile, self._mode)
        for warning in config.warnings:
            logger.warning("%s", warning)
        whole = configs.with_servers(config, self._functions, self._profile)
        with await anyio.to_thread.run_sync(Store, config.store_url or paths.state_folder()) as store:
            async with open_gateway(store) as gateway, open_workspace(gateway, whole) as workspace:
                client = Client(workspace, profile=self._profile, mode=self._mode, listing_seconds=math.inf)
                running.client.set_result(client)
                await running.closing.wait()
                workspace.traffic.end("The toolbox was closed.")

    async def _list_servers(self, workspace: Workspace) -> None:
        """All of them, before the first list of tools is made, or that list would change once they had answered."""
        names = list(self._undecided_view(workspace).servers)
        await workspace.wait_for_catalogs(names, math.inf)
        for server in map(workspace.server, names):
            if server.failure and not server.catalog:
                logger.warning("%s", server.failure.worded(FOR_TERMINAL))
        for functions in self._functions.values():
            self._warn_of_hidden(workspace, functions)

    def _warn_of_hidden(self, workspace: Workspace, own: Functions) -> None:
        server = self._undecided_view(workspace).servers.get(own.name)
        if hidden := sorted(own.functions.keys() - {tool.name for tool in (server.tools if server else ())}):
            logger.warning('The profile "%s" hides these functions of %s: %s.', self._profile, own.name, some(hidden))

    def _undecided_view(self, workspace: Workspace) -> View:
        """Looking at the client's own view would settle the mode `auto` before all the tools are there."""
        return workspace.view(self._profile, "search")

    async def _prepare_search(self, client: Client) -> None:
        """A program cannot be told to search again later, so the first search waits for the model and the vectors."""
        if (running := self._running) and running.prepared is not (view := client.view):
            await progress.prepare_search(_Log(), client.workspace.index, view)
            running.prepared = view

    def _client(self) -> Client:
        if not (self._running and self._running.client.done()):
            raise RuntimeError("This Toolbox is not open. Use it within `async with Toolbox(...) as box:`.")
        if _running_loop() is not self._running.client.get_loop():
            raise RuntimeError(
                "A Toolbox works only on the event loop that opened it. "
                "Await it there, or use asyncio.run_coroutine_threadsafe from another thread."
            )
        return self._running.client.result()


@dataclass
class _Running:
    """A toolbox between entering and leaving."""

    task: "asyncio.Task[None] | None" = None
    client: "asyncio.Future[Client]" = field(default_factory=asyncio.Future)
    closing: asyncio.Event = field(default_factory=asyncio.Event)
    config: Config = field(init=False)
    """As it was read, without the functions."""
    prepared: View | None = None


class _Log:
    """Stands in for a command's screen. A library shows no progress, and logs its warnings."""

    @contextmanager
    def progress(self) -> Iterator[Callable[[str], None]]:
        yield lambda _: None

    def message(self, text: str) -> None:
        logger.warning("%s", text)


def _tool_from(function: object, read_only: bool) -> FunctionTool:
    if not callable(function) or isinstance(function, type):
        raise TypeError(f"Toolbox.add takes plain functions, not {clip(repr(function), 80)}. Servers go in the config.")
    tool = FunctionTool(function)
    tool.definition["annotations"] = {"readOnlyHint": bool(read_only)}
    return tool


def _as_json(value: object) -> object:
    """For a date, a path or a model among the arguments that a program passes by hand."""
    return dict(value) if isinstance(value, Mapping) else to_jsonable_python(value)


def _running_loop() -> asyncio.AbstractEventLoop | None:
    try:
        return asyncio.get_running_loop()
    except RuntimeError:
        return None
