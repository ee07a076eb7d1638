"""Serve one window, just as a process of its own would."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path

import anyio

from toolsift.catalog.tool import Json
from toolsift.clients import skill
from toolsift.config import paths
from toolsift.config.load import Config, load
from toolsift.daemon.connection import Connection
from toolsift.errors import ConfigError
from toolsift.gateway.client import Client
from toolsift.gateway.gateway import Gateway
from toolsift.gateway.workspace import open_workspace
from toolsift.masking import masked
from toolsift.relay.link import ACCEPTED, GOODBYE, STDERR
from toolsift.server.app import App
from toolsift.server.stdio import serve_pipes
from toolsift.text import harmless

Report = Callable[[], Json]
Reporting = Callable[[Report], AbstractContextManager[None]]
"""Within the block, `toolsift status` shows the report."""


async def serve_window(gateway: Gateway, connection: Connection, hello: Json, reporting: Reporting) -> None:
    config = await config_for(hello)
    config.check_served(hello["profile"], hello["mode"])
    for warning in (*config.warnings, *(entry.problem for entry in config.servers.values() if entry.problem)):
        connection.send_json(STDERR, harmless(masked(f"Warning: {warning}")))
    async with open_workspace(gateway, config, watch=True) as workspace:
        client = Client(workspace, profile=hello["profile"], mode=hello["mode"])
        workspace.tasks.start(anyio.to_thread.run_sync, skill.keep_current, config)
        app = App(client)
        connection.send_json(ACCEPTED, None)
        with reporting(lambda: report_on(client, "window", app.client_name, hello["pid"])):
            await serve_pipes(app, connection.read, connection.write)
    connection.send(GOODBYE + b"\n")


async def config_for(hello: Json) -> Config:
    """It is read in a thread, since a keyring may wait for the user."""

    def read() -> Config:
        path, folder = Path(hello["config"] or paths.default_config()), Path(hello["folder"])
        if not folder.is_dir() or (hello["config"] and not path.exists()):
            raise ConfigError(f"{path} or {folder} is missing.")
        config = load(path, folder, hello["environment"])
        if config.store_url or not config.settings.daemon:
            raise ConfigError(f"{path} is not for the daemon.")
        return config

    return await anyio.to_thread.run_sync(read, abandon_on_cancel=True, limiter=anyio.CapacityLimiter(1))


def report_on(client: Client, kind: str, name: str, pid: int | None) -> Json:
    workspace = client.workspace
    running = [server for server in workspace.servers.values() if server.usable and server.upstream().running]
    return {
        "kind": kind,
        "name": name,
        "pid": pid,
        "folder": str(workspace.config.workspace),
        "config": str(workspace.config.path),
        "profile": client.profile,
        "servers": [
            {"name": server.name, "pid": server.upstream().pid, "perWindow": server.entry.per_window}
            for server in running
        ],
    }
