"""Slow work that a command waits for, with its progress shown."""

from collections.abc import Awaitable, Callable, Collection, Sequence
from functools import partial
from typing import TypeVar

import anyio

from toolsift.gateway.index import SearchIndex
from toolsift.gateway.servers import Server
from toolsift.gateway.workspace import Workspace
from toolsift.search import model
from toolsift.shell.terminal import Screen
from toolsift.tasks import background_tasks
from toolsift.text import some
from toolsift.view.view import View
from toolsift.wording import FOR_TERMINAL

T = TypeVar("T")

_TICK_SECONDS = 0.05
_DOWNLOAD_SECONDS = 120


async def showing(screen: Screen, status: Callable[[], str], work: Awaitable[T]) -> T:
    async def tick(show: Callable[[str], None]) -> None:
        while True:
            show(status())
            await anyio.sleep(_TICK_SECONDS)

    with screen.progress() as show:
        async with background_tasks() as tasks:
            tasks.start(tick, show)
            return await work


async def list_servers(screen: Screen, servers: Sequence[Server]) -> None:
    waiting = [server.name for server in servers]

    async def list_one(server: Server) -> None:
        await server.list_soon().done.wait()
        waiting.remove(server.name)

    async def list_all() -> None:
        async with anyio.create_task_group() as tasks:
            for server in servers:
                tasks.start_soon(list_one, server)

    if servers:
        await showing(
            screen,
            lambda: f"Listing {some(waiting, 3)} ({len(servers) - len(waiting)} of {len(servers)} done)",
            list_all(),
        )


async def list_unknown(screen: Screen, workspace: Workspace, names: Collection[str]) -> list[str]:
    """List those of the servers whose tools are not known. Returns why, for each that still has none."""
    await list_servers(screen, workspace.list_unknown(names))
    servers = map(workspace.server, names)
    return [server.failure.worded(FOR_TERMINAL) for server in servers if server.failure and not server.catalog]


async def prepare_search(
    screen: Screen, index: SearchIndex, view: View, download_seconds: float = _DOWNLOAD_SECONDS
) -> None:
    """A command ends too soon for background work, so it waits for the vectors, and for a while for the model."""
    embeddings = index.embeddings
    if not embeddings or not view.tools:
        return
    if not model.can_run():
        screen.message(f"{model.NO_RUNTIME} Search uses keywords only.")
        return

    async def wait() -> None:
        await anyio.to_thread.run_sync(partial(index.prepare, view, load=True))
        deadline = anyio.current_time() + download_seconds
        while embeddings.busy and not (embeddings.downloading and anyio.current_time() > deadline):  # noqa: ASYNC110
            await anyio.sleep(_TICK_SECONDS / 5)

    await showing(screen, lambda: embeddings.activity, wait())
    if embeddings.busy or embeddings.problem:
        reason = embeddings.problem or "The search model has not arrived yet."
        # No command can name a config that a program gave as a dict.
        again = f"`{view.config.command('refresh')}` tries again; " if view.config.path.is_file() else ""
        stop = '"search": {"semantic": false} in the config stops trying.'
        screen.message(f"{reason} Search uses keywords only. {again}{stop}")
