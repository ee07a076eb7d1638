"""Shell sessions: clients that outlive one command, so that a server's state lasts from one to the next."""

import json
import logging
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import anyio

from toolsift import limits
from toolsift.catalog.tool import Json
from toolsift.config.load import Config
from toolsift.daemon.connection import Connection
from toolsift.daemon.windows import Reporting, config_for, report_on
from toolsift.errors import ToolsiftError
from toolsift.fairness import current_client
from toolsift.gateway.client import Client
from toolsift.gateway.gateway import Gateway
from toolsift.gateway.workspace import open_workspace
from toolsift.masking import masked
from toolsift.relay.link import ACCEPTED
from toolsift.shell.terminal import shell_client
from toolsift.tasks import Tasks, background_tasks
from toolsift.text import some

_SET_BY_SHELLS = ("_", "COLUMNS", "LINES", "OLDPWD", "PWD", "SHLVL", "TOOLSIFT_SESSION")
"""These differ between one command and the next, which is no reason to restart a server that inherits them."""


class _Session:
    """A shell's client, which ends once no command has used it for a while."""

    def __init__(self, folder: str) -> None:
        self.folder = folder
        self.client: Client | None = None
        self.opened = anyio.Event()
        self.idle = anyio.CancelScope()
        self._commands = 0

    @contextmanager
    def in_use(self) -> Iterator[None]:
        self._commands, self.idle.deadline = self._commands + 1, math.inf
        try:
            yield
        finally:
            self._commands -= 1
            if not self._commands:
                self.idle.deadline = anyio.current_time() + limits.SESSION_IDLE_SECONDS


class Sessions:
    """There is one for each config and folder, or config and name. A named one stays in the folder where it began."""

    def __init__(self, gateway: Gateway, tasks: Tasks, reporting: Reporting) -> None:
        self._gateway, self._tasks, self._reporting = gateway, tasks, reporting
        self._open: dict[tuple[str | None, str, str], _Session] = {}

    async def serve(self, connection: Connection, hello: Json) -> None:
        """Run one command, which is cancelled if its connection closes."""
        from toolsift.shell.commands import perform  # It loads the call path, which a first list need not wait for.

        connection.level = logging.WARNING
        key = hello["config"], hello["session"], "" if hello["session"] else hello["folder"]
        current_client.set(key)
        folder = self._open[key].folder if key in self._open else hello["folder"]
        if folder != hello["folder"] and not await anyio.Path(folder).is_dir():
            folder = hello["folder"]  # A named session may outlive the folder where it began.
        variables = {name: value for name, value in hello["environment"].items() if name not in _SET_BY_SHELLS}
        config = await config_for(hello | {"folder": folder, "environment": variables})
        if not (session := self._open.get(key)) or session.idle.cancel_called:
            session = self._open[key] = _Session(folder)
            self._tasks.start(self._keep, key, session, config)
        session.folder = folder
        with session.in_use():
            await session.opened.wait()
            assert session.client
            connection.send_json(ACCEPTED, None)
            terminal = _RemoteTerminal(connection)
            for warning in config.warnings:
                terminal.message(f"Warning: {warning}")
            async with background_tasks() as tasks:
                command = json.loads(await connection.read_line() or "{}")
                tasks.start(terminal.listen, tasks.cancel)
                if command and (restarted := session.client.workspace.use(config)):
                    terminal.message(f"Restarted {some(restarted)}, whose settings or variables have changed.")
                try:
                    outcome: Json = {"outcome": await perform(session.client, terminal, command)} if command else {}
                except ToolsiftError as error:
                    outcome = {"error": masked(error.worded(session.client.wording))}
                await connection.write(json.dumps(outcome).encode() + b"\n")

    async def _keep(self, key: tuple[str | None, str, str], session: _Session, config: Config) -> None:
        try:
            async with open_workspace(self._gateway, config) as workspace:
                session.client = client = shell_client(workspace)
                session.opened.set()
                with session.idle, self._reporting(lambda: report_on(client, "session", key[1], None)):
                    await anyio.sleep_forever()
        finally:
            session.opened.set()
            if self._open.get(key) is session:
                del self._open[key]


class _RemoteTerminal:
    """The terminal of the command at the other end of a connection."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._asking = anyio.Lock()
        self._answered = anyio.Event()
        self._allowed = False

    async def listen(self, on_close: Callable[[], None]) -> None:
        with suppress(OSError):
            while line := await self._connection.read_line():
                self._allowed = json.loads(line) is True
                self._answered.set()
        on_close()

    @contextmanager
    def progress(self) -> Iterator[Callable[[str], None]]:
        yield lambda text: self._connection.send_if_read(b"", {"progress": masked(text)})

    def message(self, text: str) -> None:
        self._connection.send_json(b"", {"message": masked(text)})

    async def confirm(self, question: str) -> bool:
        async with self._asking:
            self._answered = anyio.Event()
            self._connection.send_json(b"", {"question": question})
            try:
                await self._answered.wait()
            except anyio.get_cancelled_exc_class():
                self._connection.abort()  # The answer to this question must not be taken for that to a later one.
                raise
            return self._allowed
