"""Accept connections until there has been none for a while, or until told to stop."""

import asyncio
import os
import signal
import socket
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial

import anyio

from toolsift import limits, masking, memory, open_files
from toolsift.catalog.tool import Json
from toolsift.config import paths
from toolsift.daemon import log
from toolsift.daemon.connection import Connection
from toolsift.daemon.listener import Listener
from toolsift.daemon.own_code import keep_own_code
from toolsift.daemon.sessions import Sessions
from toolsift.daemon.windows import Report, serve_window
from toolsift.errors import StoreError, ToolsiftError
from toolsift.fairness import current_client
from toolsift.gateway.gateway import Gateway
from toolsift.relay.address import log_file
from toolsift.relay.link import ACCEPTED, REFUSED
from toolsift.startup import open_gateway
from toolsift.store.store import Store
from toolsift.tasks import background_tasks
from toolsift.text import timestamp
from toolsift.version import __version__

_CHECK_SECONDS = 1


class Daemon:
    """It gives each connection a task of its own, in which its secrets are masked and its warnings are its own."""

    def __init__(self, listener: Listener) -> None:
        self.connections: set[Connection] = set()
        self._listener = listener
        self._started_at, self._used_at = time.time(), time.monotonic()
        self._reports: list[Report] = []
        self._stopping = anyio.Event()
        self._waiting_for_end: list[Connection] = []

    async def run(self, store: Store) -> None:
        async with open_gateway(store) as gateway, background_tasks() as tasks:
            sessions = Sessions(gateway, tasks, self._reporting)

            async def accept() -> None:
                open_files.make_room()
                try:
                    link, _ = await asyncio.get_running_loop().sock_accept(self._listener.socket)
                except OSError as error:
                    log.own_log.warning("A client has to wait: %s.", open_files.shortage(error) or error)
                    await anyio.sleep(_CHECK_SECONDS)
                else:
                    tasks.start(self._serve, gateway, sessions, link)

            async with background_tasks() as accepting:
                accepting.repeat(accept)
                accepting.repeat(partial(self._stop_if_unwanted, gateway))
                accepting.start(self._stop_on_signal)
                await self._stopping.wait()
            self._listener.close()  # From here on a successor may start, while our servers are still stopping.
        for connection in self._waiting_for_end:
            await connection.close()

    async def refuse_all(self, reason: str) -> None:
        """Those who are waiting would otherwise start one daemon after another, each to fail alike."""
        with suppress(BlockingIOError):
            while True:
                connection = await Connection.over(self._listener.socket.accept()[0])
                await connection.hello(self._listener)
                connection.send_json(REFUSED, reason)
                await connection.close()

    async def _serve(self, gateway: Gateway, sessions: Sessions, link: socket.socket) -> None:
        connection = await Connection.over(link)
        log.current_connection.set(connection)
        masking.isolate()
        current_client.set(object())
        try:
            hello = await connection.hello(self._listener)
            open_files.for_servers.set(hello.get("openFiles", -1))
            if hello.get("kind") in ("status", "stop"):
                connection.send_json(ACCEPTED, self._report())
                if hello["kind"] == "stop":
                    self._waiting_for_end.append(connection)
                    self._stop("it was told to")
            elif hello and (problem := _store_problem(gateway)):
                connection.send_json(REFUSED, problem)  # A process of its own opens the store afresh.
            elif hello.get("kind") == "window":
                with self._in_use(connection):
                    await serve_window(gateway, connection, hello, self._reporting)
            elif hello.get("kind") == "shell":
                with self._in_use(connection), suppress(ConnectionError):
                    await sessions.serve(connection, hello)
        except ToolsiftError as error:
            connection.send_json(REFUSED, masking.masked(str(error)))
        finally:
            if connection not in self._waiting_for_end:
                await connection.close()

    @contextmanager
    def _in_use(self, connection: Connection) -> Iterator[None]:
        self.connections.add(connection)
        try:
            yield
        finally:
            self.connections.discard(connection)
            self._used_at = time.monotonic()

    @contextmanager
    def _reporting(self, report: Report) -> Iterator[None]:
        self._reports.append(report)
        try:
            yield
        finally:
            self._reports.remove(report)
            self._used_at = time.monotonic()

    def _report(self) -> Json:
        return {
            "pid": os.getpid(),
            "version": __version__,
            "startedAt": timestamp(self._started_at),
            "log": str(log_file()),
            "clients": [report() for report in self._reports],
        }

    async def _stop_if_unwanted(self, gateway: Gateway) -> None:
        await anyio.sleep(_CHECK_SECONDS)
        if not self._listener.is_reachable:
            self._stop("its files have been deleted")
        elif self.connections or self._reports:
            return
        elif _store_problem(gateway):
            self._stop("it cannot use its store")
        elif time.monotonic() > self._used_at + limits.DAEMON_IDLE_SECONDS:
            self._stop("it has no clients")

    async def _stop_on_signal(self) -> None:
        if sys.platform != "win32":
            with anyio.open_signal_receiver(signal.SIGTERM, signal.SIGINT, signal.SIGHUP) as signals:
                self._stop(f"it got {(await anext(signals)).name}")

    def _stop(self, reason: str) -> None:
        log.own_log.info("The daemon is stopping, because %s.", reason)
        self._stopping.set()


def _store_problem(gateway: Gateway) -> str:
    """A store that was damaged, moved or replaced stays lost to the process that had it open."""
    gateway.sync.check()
    return gateway.sync.problem


def run(listener: Listener) -> None:
    log.start((daemon := Daemon(listener)).connections)
    log.own_log.info("The daemon of toolsift %s has started.", __version__)
    keep_own_code()
    memory.done_loading()
    try:
        with Store(paths.state_folder()) as store:
            anyio.run(daemon.run, store)
    except StoreError as error:
        log.own_log.error("The daemon cannot start. %s", error)
        anyio.run(daemon.refuse_all, str(error))
    except Exception:
        log.own_log.exception("The daemon has failed.")
    finally:
        listener.close()
        os._exit(0)  # A thread may still be waiting for a keyring.
