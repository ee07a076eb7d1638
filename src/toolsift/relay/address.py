"""Which daemon may serve this process, and where its files are.

There is one daemon for each state folder and installed build. It is started with only a few of this process's
variables, and what they decide is part of its name. So no window is served by old code, from inside another's sandbox,
or with anything of the window that happened to come first.
"""

import hashlib
import os
import socket
import sys
from collections.abc import Iterator
from contextlib import chdir, nullcontext, suppress
from pathlib import Path
from typing import NamedTuple

from toolsift.config import paths

_FOR_FOLDERS = ("HOME", "TOOLSIFT_HOME", "XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME")
_FOR_WINDOWS = ("APPDATA", "LOCALAPPDATA", "PATH", "PATHEXT", "SYSTEMROOT", "TEMP", "TMP", "USERNAME", "USERPROFILE")
_FOR_LIBRARIES = ("HF_", "LD_LIBRARY_PATH", "DYLD_", "OPENBLAS_", "PYTHONHOME", "PYTHONPATH", "PYTHONUSERBASE")
_LONGEST_SOCKET_PATH = 100


class Address(NamedTuple):
    """The files of one daemon."""

    folder: Path
    name: str

    @property
    def descriptor(self) -> Path:
        """It is written once the daemon listens, and has its secrets, and on Windows its port."""
        return self.folder / f"{self.name}.json"

    @property
    def lock(self) -> Path:
        """The daemon holds it for as long as it listens."""
        return self.folder / f"{self.name}.lock"

    @property
    def socket_file(self) -> Path:
        return self.folder / f"{self.name}.sock"

    def open(self, port: int | None = None) -> socket.socket:
        """A socket that is connected, or without `port` one that listens. Only Windows makes use of the port."""
        if sys.platform == "win32":
            link = socket.create_connection(("127.0.0.1", port), 5) if port else socket.create_server(("127.0.0.1", 0))
            link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            return link
        link, is_deep = socket.socket(socket.AF_UNIX), len(bytes(self.socket_file)) > _LONGEST_SOCKET_PATH
        try:
            with chdir(self.folder) if is_deep else nullcontext():
                (link.bind if port is None else link.connect)(
                    self.socket_file.name if is_deep else str(self.socket_file)
                )
            if port is None:
                link.listen(socket.SOMAXCONN)
        except OSError:
            link.close()
            raise
        return link


def run_folder() -> Path:
    return paths.state_folder() / "run"


def log_file() -> Path:
    return paths.state_folder() / "daemon.log"


def own_address() -> Address:
    libraries = sorted(item for item in os.environ.items() if item[0].startswith(_FOR_LIBRARIES))
    caches = os.environ.get("XDG_CACHE_HOME") or str(Path.home() / ".cache")
    identity = [str(paths.default_config()), caches, libraries, *_build(), *_confinement()]
    return Address(run_folder(), hashlib.sha256(ascii(identity).encode()).hexdigest()[:12])


def all_addresses() -> list[Address]:
    """The address of every daemon that has been started on this state folder, and has not cleared up after itself."""
    return [Address(run_folder(), file.stem) for file in sorted(run_folder().glob("*.json"))]


def daemon_environment() -> dict[str, str]:
    names = _FOR_FOLDERS + (_FOR_WINDOWS if sys.platform == "win32" else ())
    kept = {name: value for name, value in os.environ.items() if name in names or name.startswith(_FOR_LIBRARIES)}
    with suppress(AttributeError, ValueError, OSError):  # Only glibc has this.
        if os.confstr("CS_GNU_LIBC_VERSION"):
            # Python's own allocator keeps a whole megabyte for one live object, and other windows' calls leave those
            # all through a huge result. glibc's is a little slower, but gives back every free page.
            kept["PYTHONMALLOC"] = "malloc"
    return kept | ({"TOOLSIFT_HOME": str(paths.home())} if paths.home() else {}) | {"PYTHONUTF8": "1"}


def _build() -> Iterator[object]:
    """A version number would not do: an install from git keeps it."""
    yield sys.prefix
    yield from (
        Path(entry).stat().st_mtime_ns for entry in sys.path if entry.endswith("-packages") and Path(entry).is_dir()
    )
    folders = [str(Path(__file__).parent.parent)]
    while folders:
        with os.scandir(folders.pop()) as entries:
            for entry in sorted(entries, key=lambda entry: entry.name):
                if not entry.is_dir():
                    yield entry.path, entry.stat().st_mtime_ns
                elif entry.name != "__pycache__":
                    folders.append(entry.path)


def _confinement() -> Iterator[object]:
    """What a server inherits from its parent besides variables."""
    yield socket.gethostname()
    yield (mask := os.umask(0o077))
    os.umask(mask)
    if sys.platform != "win32":  # A group may be what lets a server use Docker, say.
        yield os.geteuid(), os.getegid(), sorted(os.getgroups())
    with suppress(OSError):  # Landlock and seccomp confine a process without a namespace.
        status = Path("/proc/self/status").read_bytes().splitlines()
        yield [line for line in status if line.startswith((b"NoNewPrivs:", b"Seccomp:"))]
    for namespace in ("mnt", "net", "pid", "user"):
        with suppress(OSError):
            yield str(Path("/proc/self/ns", namespace).readlink())
