"""Where the clients' files are on this machine."""

import glob
import os
import re
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from toolsift.clients.known import KnownClient


@dataclass(frozen=True)
class Place:
    """Where one of a client's files is."""

    client: KnownClient
    path: Path
    project: Path | None = None
    """The folder that it belongs to, if it is not the user's own file."""

    @property
    def profile(self) -> str:
        """The name of its profile in our config. Each of VS Code's profiles has servers of its own."""
        return f"{self.client.id}-{self.path.parent.name}" if self.path.match("profiles/*/*") else self.client.id

    def __str__(self) -> str:
        return f"{self.client.title} ({self.path})"


def user_places(client: KnownClient) -> list[Place]:
    return _existing(client, find(*client.user_files), None)


def project_places(client: KnownClient, project: Path) -> list[Place]:
    own = {place.path.resolve() for place in user_places(client)}  # The home folder looks like a project.
    found = _existing(client, within(project, *client.project_files), project)
    return [place for place in found if place.path.resolve() not in own]


def place_of(client: KnownClient, path: Path) -> Place:
    """For a file that the user named: it is a project's if it lies where the client keeps those."""
    found = (place for folder in path.parents[:3] for place in project_places(client, folder) if place.path == path)
    return next(found, Place(client, path))


def find(*patterns: str) -> list[Path]:
    """The files that fit globs of the kind that `KnownClient.user_files` has."""
    return _files(map(_expanded, patterns))


def within(folder: Path, *patterns: str) -> list[Path]:
    return _files(f"{glob.escape(str(folder))}/{pattern}" for pattern in patterns)


def _files(patterns: Iterable[str]) -> list[Path]:
    names = (name for pattern in patterns for name in sorted(glob.glob(pattern, recursive=True)))  # noqa: PTH207
    return [Path(name).absolute() for name in names if os.path.isfile(name)]  # noqa: PTH113


def _existing(client: KnownClient, paths: list[Path], project: Path | None) -> list[Place]:
    files: dict[tuple[int, int], Path] = {}
    for path in paths:  # Links, and disks that ignore case, give one file several names.
        files.setdefault((path.stat().st_dev, path.stat().st_ino), path)
    return [Place(client, path, project) for path in files.values()]


def _system_folder(found: re.Match[str]) -> str:
    """`<system:LINUX|MACOS|WINDOWS>` is where administrators put a client's rules."""
    linux, macos, windows = found.groups()
    if moved := os.environ.get("TOOLSIFT_SYSTEM_CONFIG"):
        return glob.escape(str(Path(moved, linux)))
    folders = {"darwin": str(Path("/Library/Application Support", macos)), "win32": os.path.expandvars(windows)}
    return glob.escape(folders.get(sys.platform, f"/etc/{linux}"))


def _expanded(pattern: str) -> str:
    pattern = re.sub(r"<system:(.*?)\|(.*?)\|(.*?)>", _system_folder, pattern)
    app = {"darwin": "<|~/Library/Application Support>", "win32": "<APPDATA|~/AppData/Roaming>"}
    pattern = re.sub("^~", "<|~>", pattern.replace("<app>", app.get(sys.platform, "<XDG_CONFIG_HOME|~/.config>")))
    pattern = re.sub(r"(?<=\|)<(\w+)\|([^>]*)>", _place, pattern)  # A default may itself name a variable.
    return re.sub(r"<(\w*)\|([^>]*)>", lambda found: glob.escape(_place(found)), pattern)


def _place(found: re.Match[str]) -> str:
    return os.path.expanduser(os.environ.get(found[1]) or found[2])  # noqa: PTH111
