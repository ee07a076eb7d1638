"""End the servers if toolsift is killed before it can do so itself.

One small shell process holds the other end of a pipe and is told each change to the list of process groups. However
toolsift ends, the pipe closes, and the shell signals the groups that were still on the list. Linux's parent-death
signal would reach only a launcher such as npx, and not the server behind it.
"""

import os
import subprocess
from contextlib import suppress

_SCRIPT = """
while read -r line; do groups=$line; done
[ -n "$groups" ] || exit 0
kill -s TERM -- $groups
sleep 1
kill -s KILL -- $groups
"""


class Reaper:
    """There is one for the process, since it is the end of the process that it watches for."""

    def __init__(self) -> None:
        self._groups: set[int] = set()
        self._path = ""
        self._shell: subprocess.Popen[bytes] | None = None

    def watch(self, group: int, path: str) -> None:
        """`path` is the server's PATH, on which the shell finds `sleep` where that is in no usual place."""
        self._path = path
        self._groups.add(group)
        self._tell()

    def forget(self, group: int) -> None:
        self._groups.discard(group)
        self._tell()

    def _tell(self) -> None:
        with suppress(OSError):  # With no shell, servers still run, but outlive a toolsift that is killed.
            if self._shell is None or self._shell.poll() is not None:
                self._shell = subprocess.Popen(
                    ["/bin/sh", "-c", _SCRIPT, "toolsift-reaper"],
                    bufsize=0,
                    stdin=subprocess.PIPE,
                    stdout=subprocess.DEVNULL,
                    stderr=subprocess.DEVNULL,
                    cwd="/",
                    env={"PATH": os.defpath + os.pathsep + self._path},
                    start_new_session=True,  # A signal to toolsift's own group must not reach it.
                )
            assert self._shell.stdin
            self._shell.stdin.write(" ".join(f"-{group}" for group in self._groups).encode() + b"\n")
            if not self._groups:
                self._shell.stdin.close()
                self._shell.wait()


reaper = Reaper()
