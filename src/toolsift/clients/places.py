"""Where the clients' files are on this machine."""

import glob
import os
import re
import sys
from dataclasses import dataclass
from pathlib import Path

from toolsift.clients.known import Client


@dataclass(frozen=True)
class Place:
    client: Client
    path: Path
    project: Path | None = None
    """The folder that it belongs to, if it is not the user's own file."""

    @property
    def profile(self) -> str:
        """The name of its profile in our config. Each of VS Code's profiles has servers of its own."""
        return f"{self.client.id}-{self.path.parent.name}" if self.path.match("profiles/*/*") else self.client.id

    def __str__(self) -> str:
        return f"{self.client.title} ({self.path})"


def user_places(client: Client) -> list[Place]:
    return _existing(client, [_expanded(pattern) for pattern in client.user_files], None)


def project_places(client: Client, project: Path) -> list[Place]:
    own = {place.path.resolve() for place in user_places(client)}  # the home folder looks like a project
    found = _existing(client, [f"{glob.escape(str(project))}/{name}" for name in client.project_files], project)
    return [place for place in found if place.path.resolve() not in own]


def place_of(client: Client, path: Path) -> Place:
    """For a file that the user named: it is a project's if it lies where the client keeps those."""
    found = (place for folder in path.parents[:3] for place in project_places(client, folder) if place.path == path)
    return next(found, Place(client, path))


def _existing(client: Client, patterns: list[str], project: Path | None) -> list[Place]:
    files: dict[tuple[int, int], Path] = {}
    for path in (Path(name) for pattern in patterns for name in sorted(glob.glob(pattern))):  # noqa: PTH207
        if path.is_file():  # links, and disks that ignore case, give one file several names
            files.setdefault((path.stat().st_dev, path.stat().st_ino), path.absolute())
    return [Place(client, path, project) for path in files.values()]


def _expanded(pattern: str) -> str:
    app = {"darwin": "<|~/Library/Application Support>", "win32": "<APPDATA|~/AppData/Roaming>"}
    pattern = re.sub("^~", "<|~>", pattern.replace("<app>", app.get(sys.platform, "<XDG_CONFIG_HOME|~/.config>")))
    return re.sub(
        r"<(\w*)\|([^>]*)>",
        lambda found: glob.escape(os.path.expanduser(os.environ.get(found[1]) or found[2])),  # noqa: PTH111
        pattern,
    )
