"""Sleep until something happens near some files. Without inotify it never sleeps, and its user goes on polling."""

import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

import anyio


class Alarm:
    def __init__(self) -> None:
        self._inotify: Any = None
        if sys.platform == "linux":
            from inotify_simple import INotify, flags

            self._events = flags.MODIFY | flags.ATTRIB | flags.CREATE | flags.DELETE | flags.MOVED_FROM | flags.MOVED_TO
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
            for path in {form for file in files for form in (file, file.resolve())}:
                self._inotify.add_watch(
                    next(folder for folder in (path, *path.parents) if folder.is_dir()), self._events
                )
            return not self._inotify.read(timeout=0)
        except (OSError, RuntimeError):
            return False

    async def rung(self) -> None:
        await anyio.wait_readable(self._inotify.fileno())
