"""The daemon's log. A line goes to a file of bounded size, and to the stderr of the window that it is about."""

import logging
import os
from collections.abc import Collection
from contextvars import ContextVar
from io import TextIOWrapper
from logging.handlers import RotatingFileHandler
from pathlib import Path

from toolsift import limits
from toolsift.daemon.connection import Connection
from toolsift.masking import masked
from toolsift.relay.address import log_file
from toolsift.text import harmless

current_connection: ContextVar[Connection | None] = ContextVar("connection", default=None)
"""Tasks and threads inherit it from the task that serves the connection."""
own_log = logging.getLogger("toolsift.daemon")
"""What is written here is about no window, and goes only to the file."""


class _Formatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return harmless(masked(super().format(record)))


class _ToWindows(logging.Handler):
    def __init__(self, everyone: Collection[Connection]) -> None:
        super().__init__()
        self.setFormatter(_Formatter("toolsift: %(message)s"))
        self._everyone = everyone

    def emit(self, record: logging.LogRecord) -> None:
        """Outside any connection, a line is about the store or the search model, which concern every window."""
        if record.name.startswith("toolsift.") and record.name != own_log.name:
            own = current_connection.get()
            for connection in [own] if own else list(self._everyone):
                if record.levelno >= connection.level:
                    connection.warn(self.format(record))


class _PrivateFile(RotatingFileHandler):
    def _open(self) -> TextIOWrapper:
        """Each rotation makes a new file."""
        Path(self.baseFilename).touch(0o600)
        return super()._open()


def start(everyone: Collection[Connection]) -> None:
    logging.raiseExceptions = False  # A log that cannot be written is no reason to stop.
    file = _PrivateFile(
        log_file(), maxBytes=limits.DAEMON_LOG_BYTES, backupCount=1, encoding="utf-8", delay=True, errors="replace"
    )
    file.setFormatter(_Formatter(f"%(asctime)s [{os.getpid()}] %(message)s"))
    logging.basicConfig(level=logging.WARNING, handlers=[file, _ToWindows(everyone)])
    logging.captureWarnings(True)
    logging.getLogger("toolsift").setLevel(logging.INFO)
    # The SDK's transports log a traceback, and often the URL, for faults that we report ourselves.
    logging.getLogger("mcp.client").setLevel(logging.CRITICAL)
