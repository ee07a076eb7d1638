"""The daemon's socket and files. Only the holder of a daemon's lock ever writes or removes them."""

import json
import os
import secrets
import sys
import time
from contextlib import suppress
from typing import IO, Self

from toolsift.relay.address import Address
from toolsift.relay.link import try_lock

_PREDECESSOR_SECONDS = 1


class Listener:
    """It owns an address from `claim` until `close`."""

    def __init__(self, address: Address, lock: IO[bytes]) -> None:
        self.client_secret, self.daemon_secret = secrets.token_hex(16), secrets.token_hex(16)
        self._address, self._lock = address, lock
        _remove_files(address)
        self.socket = address.open()
        self.socket.setblocking(False)
        port = self.socket.getsockname()[1] if sys.platform == "win32" else 0
        details = {"pid": os.getpid(), "port": port, "clientSecret": self.client_secret}
        self._descriptor = json.dumps(details | {"daemonSecret": self.daemon_secret}).encode()
        draft = address.descriptor.with_suffix(".new")
        draft.touch(0o600)
        draft.write_bytes(self._descriptor)
        draft.replace(address.descriptor)

    @classmethod
    def claim(cls, address: Address) -> Self | None:
        """None if another daemon has it."""
        address.folder.mkdir(parents=True, exist_ok=True)
        address.folder.chmod(0o700)
        lock, deadline = address.lock.open("ab"), time.monotonic() + _PREDECESSOR_SECONDS
        while not try_lock(lock.fileno()):
            if time.monotonic() > deadline:
                return None
            time.sleep(0.01)
        _remove_leftovers(address)
        return cls(address, lock)

    @property
    def is_reachable(self) -> bool:
        """Whether clients can still find it. They cannot once its state folder has been deleted, say."""
        try:
            if sys.platform != "win32":
                self._address.socket_file.stat()
            return self._address.descriptor.read_bytes() == self._descriptor
        except OSError as error:
            return not isinstance(error, FileNotFoundError | NotADirectoryError)

    def close(self) -> None:
        if self.is_reachable and not self._lock.closed:  # If not, whatever is there now is a successor's.
            with suppress(OSError):
                _remove_files(self._address)
        self.socket.close()
        self._lock.close()


def _remove_files(address: Address) -> None:
    for file in (address.descriptor, address.socket_file, address.descriptor.with_suffix(".new")):
        file.unlink(missing_ok=True)


def _remove_leftovers(own: Address) -> None:
    """Remove the files of daemons that have ended, such as those of earlier builds."""
    for address in (Address(own.folder, file.stem) for file in own.folder.glob("*.lock") if file != own.lock):
        with suppress(OSError):
            with address.lock.open("ab") as lock:
                if not try_lock(lock.fileno()):
                    continue
                _remove_files(address)
            address.lock.unlink()
