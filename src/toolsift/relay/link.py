"""Connect to the daemon, starting it if there is none.

Both sides send lines. The client sends its secret and the daemon answers with its own, since on Windows the address is
a port that anyone could have taken. The client then sends one JSON object that says what it wants. The daemon answers
with a line that starts with `ACCEPTED` or `REFUSED`. From then on a line is a JSON message, unless it starts with
`STDERR` or `GOODBYE`.
"""

import json
import os
import socket
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from toolsift import limits, open_files
from toolsift.config import paths
from toolsift.relay.address import Address, daemon_environment, own_address
from toolsift.version import __version__

ACCEPTED, REFUSED, STDERR, GOODBYE = b"+", b"-", b"!", b"x"

_ATTEMPTS = 3
_BUFFER_BYTES = 2**16


class UnavailableError(Exception):
    """No daemon can be had, for the reason given."""


class RefusedError(UnavailableError):
    """The daemon will not do it, as with a broken config. Running it in this process gives the proper error."""


class Link:
    """A connection on which the daemon has proved itself."""

    def __init__(self, address: Address) -> None:
        """Raises FileNotFoundError, ConnectionError or ValueError if no daemon is there."""
        descriptor = json.loads(address.descriptor.read_bytes())
        if not isinstance(descriptor, dict) or not isinstance(port := descriptor.get("port"), int):
            raise ValueError("The descriptor is damaged.")
        self._socket = address.open(port)
        self.lines = self._socket.makefile("rb", _BUFFER_BYTES)
        try:
            # A daemon that is still loading will be ready sooner than a process of our own could be.
            age = max(time.time() - address.descriptor.stat().st_mtime, 0)
            self._socket.settimeout(max(limits.DAEMON_ANSWER_SECONDS, limits.DAEMON_START_SECONDS - age))
            self.send(f"{descriptor.get('clientSecret')}\n".encode())
            if self.lines.readline(200) != f"{descriptor.get('daemonSecret')}\n".encode():
                raise ConnectionResetError("It is not our daemon.")
            self._socket.settimeout(None)
        except OSError:
            self.close()
            raise

    def ask(self, hello: dict[str, Any]) -> Any:
        """Say what this connection is for. Returns what the daemon accepted it with."""
        own = {"version": __version__, "pid": os.getpid(), "openFiles": open_files.for_servers.get()}
        self.send(json.dumps(hello | own).encode() + b"\n")
        while (line := self.lines.readline()).startswith(STDERR):
            show(line)
        if not line.endswith(b"\n"):
            raise ConnectionResetError("The daemon has left.")
        if line.startswith(REFUSED):
            raise RefusedError(json.loads(line[1:]))
        return json.loads(line[1:])

    def send(self, data: bytes) -> None:
        self._socket.sendall(data)

    def end_input(self) -> None:
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_WR)

    def close(self) -> None:
        self.lines.close()
        self._socket.close()


def is_wanted(config: Path | None) -> bool:
    """Whether the user's settings allow a daemon. It has the local store, so it serves no config with another."""
    if os.environ.get("TOOLSIFT_DAEMON", "").strip().lower() in ("0", "false", "no", "off"):
        return False
    try:
        with (path := config or paths.default_config()).open("rb") as file:
            data = file.read(limits.CONFIG_BYTES).replace(b"\0", b"")
    except OSError as error:
        return config is None and isinstance(error, FileNotFoundError)
    if b'"daemon"' not in data and b'"store"' not in data:  # Most configs need not be parsed, which takes imports.
        return True
    from toolsift.config import files, jsonc
    from toolsift.errors import ConfigError

    with suppress(ConfigError):
        document = jsonc.parse(files.read_text(path), str(path)).value
        return isinstance(document, dict) and document.get("daemon") in (True, None) and not document.get("store")
    return False


def connect(hello: dict[str, Any]) -> tuple[Link, Any]:
    """Only a missing or dead socket leads to a start: a daemon that is busy, or out of reach, is left alone."""
    try:
        address = own_address()
        for _ in range(_ATTEMPTS):  # The daemon may be leaving just now.
            if link := link_to(address) or _start(address):
                try:
                    return link, link.ask(hello)
                except ConnectionError:
                    link.close()
                except RefusedError:
                    link.close()
                    raise
    except TimeoutError:
        raise UnavailableError("it did not answer in time") from None
    except (OSError, RuntimeError) as error:
        raise UnavailableError(str(error)) from None
    raise UnavailableError("it keeps ending")


def link_to(address: Address) -> Link | None:
    with suppress(FileNotFoundError, ConnectionError, ValueError):
        return Link(address)
    return None


def show(line: bytes) -> None:
    """Print a `STDERR` line."""
    with suppress(OSError):
        os.write(2, f"{json.loads(line[1:])}\n".encode(errors="backslashreplace"))


def _start(address: Address) -> Link | None:
    import subprocess

    socket.socket(getattr(socket, "AF_UNIX", socket.AF_INET)).close()  # A sandbox may forbid sockets altogether.
    address.folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    address.folder.mkdir(mode=0o700, exist_ok=True)
    with _locked(address.folder / "start"):
        if link := link_to(address):
            return link
        flags = 0
        if sys.platform == "win32":
            # A job that cannot be left would end the daemon with this window, so then the start is meant to fail.
            flags = subprocess.CREATE_BREAKAWAY_FROM_JOB | subprocess.CREATE_NEW_PROCESS_GROUP
            flags |= subprocess.CREATE_NO_WINDOW
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", "toolsift.daemon", address.name],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            cwd=address.folder.anchor,
            env=daemon_environment(),
            start_new_session=True,
            creationflags=flags,
        )
        assert process.stdout
        with process.stdout:
            line = process.stdout.readline()
        if sys.platform == "win32":
            process.returncode = 0  # It is nobody's to wait for.
        else:
            process.wait()  # It has forked, so that the daemon is no child of ours.
    if not line.startswith(ACCEPTED):
        raise UnavailableError(line[1:].decode(errors="replace").strip() or "it ended as it started")
    return link_to(address)


@contextmanager
def _locked(path: Path) -> Iterator[None]:
    """The system lets go of the lock when its holder ends, however that happens."""
    deadline = time.monotonic() + limits.DAEMON_START_SECONDS
    with path.open("ab") as file:
        while not try_lock(file.fileno()):
            if time.monotonic() > deadline:
                raise TimeoutError
            time.sleep(0.01)
        yield


def try_lock(descriptor: int) -> bool:
    """It is held until the file is closed."""
    try:
        if sys.platform == "win32":
            import msvcrt

            msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
        else:
            import fcntl

            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except (BlockingIOError, PermissionError):
        return False
    return True
