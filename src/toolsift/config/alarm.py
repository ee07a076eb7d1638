"""Sleep until something happens near some files. Without inotify it never sleeps, and its user goes on polling."""

import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

import anyio

_LONGEST_SLEEP_SECONDS = 60


class Alarm:
    def __init__(self) -> None:
        self._inotify: Any = None
        if sys.platform == "linux":
            from inotify_simple import INotify, flags

            self._events = flags.MODIFY | flags.ATTRIB | flags.CREATE | flags.DELETE | flags.MOVED_FROM | flags.MOVED_TO
            self._events |= flags.MOVE_SELF | flags.DELETE_SELF
            with suppress(OSError):  # a user may have only so many
                self._inotify = INotify()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._inotify:
            self._inotify.close()

    def set(self, files: Iterable[Path]) -> bool:
        """True if all has been quiet since it was last set, and it will ring when that changes."""
        if not self._inotify:
            return False
        try:
            # Folders, since a file is often saved by replacing it, and may not be there yet.
            for path in {form for file in files for form in _ways_to(file)}:
                self._inotify.add_watch(next(up for up in (path, *path.parents) if up.is_dir()), self._events)
            return not self._inotify.read(timeout=0)
        except (OSError, RuntimeError):
            return False

    async def rung(self) -> None:
        """Or a while has passed, since a network drive, for one, never rings."""
        with anyio.move_on_after(_LONGEST_SLEEP_SECONDS):
            await anyio.wait_readable(self._inotify.fileno())


def _ways_to(file: Path) -> list[Path]:
    """With the folders of the links on the way, where one may be pointed elsewhere."""
    return [file, file.resolve(), *(link.parent for link in file.parents if link.is_symlink())]
