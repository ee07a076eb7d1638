"""The limit on open files, which is as low as 256 on macOS. Every running server takes three.

toolsift raises its own when it comes near. A server still gets the limit that its client had, because some programs
close every possible descriptor as they start, and those that use select() break above 1,024.
"""

import errno
import os
import sys
from collections.abc import Collection
from contextlib import suppress
from contextvars import ContextVar

_SPARE = 192
"""So many are kept free, since servers that start together all check for room before any has opened its pipes."""
_MOST = (65_536, 10_240)
"""macOS refuses more than the second, even where its hard limit is infinite."""


def soft_limit() -> int:
    """Negative if there is none."""
    if sys.platform == "win32":
        return -1
    import resource

    return resource.getrlimit(resource.RLIMIT_NOFILE)[0]


_AT_START = soft_limit()
for_servers = ContextVar("open files", default=_AT_START)
"""The limit that servers get: this process's at its start or, in the daemon, that of the task's window or shell."""


def make_room() -> None:
    """Raise the limit well before it is reached. Until then, servers simply inherit it."""
    if sys.platform == "win32" or not 0 < (soft := soft_limit()) < _MOST[0]:
        return
    import resource

    with suppress(OSError):
        os.close(lowest_free := os.open(os.devnull, os.O_RDONLY))
        if lowest_free < min(soft // 2, soft - _SPARE):
            return
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    for most in _MOST:
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(most, hard) if hard > 0 else most), hard))
            return


def launcher(variables: Collection[str]) -> list[str]:
    """What to put before a server's command to give it its own limit. Usually nothing.

    A shell would drop a variable with an unusual name, which is worse for a server than another limit.
    """
    if (own := for_servers.get()) < 0 or own == soft_limit() or not all(map(str.isidentifier, variables)):
        return []
    return ["/bin/sh", "-c", f'ulimit -Sn {own:d} 2>/dev/null; exec "$@"', "toolsift"]


def shortage(error: BaseException) -> str:
    """If the error is a lack of descriptors, a message with no full stop. Otherwise it is empty."""
    if os.strerror(errno.EMFILE) not in str(error):  # The Python sandbox's errors have the words, but not the number.
        return ""
    return (
        "toolsift has as many files open as the system allows. "
        'Raise the hard limit (ulimit -Hn), or run fewer servers at once, as with "idleTimeout"'
    )
