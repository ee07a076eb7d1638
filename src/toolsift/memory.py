"""Nudges to the interpreter and the allocator, around the steps that load a great deal at once."""

import atexit
import gc
import sys
from contextlib import suppress

_M_ARENA_MAX = -8


def start_loading() -> None:
    """Modules and catalogs last, so the collector would walk them again and again and find nothing."""
    gc.set_threshold(1_000_000)
    atexit.register(gc.freeze)  # and once more at the end


def done_loading() -> None:
    """For a process that will run for a while."""
    gc.freeze()
    gc.set_threshold(2_000)
    # The event loop waits this long after each of its system calls while a thread is computing. The default is 5 ms.
    sys.setswitchinterval(0.0002)
    _ask_glibc("mallopt", _M_ARENA_MAX, 1)  # a heap for each thread gains nothing under the GIL, and is never trimmed


def give_back() -> None:
    """glibc keeps freed memory until it is asked, such as what loading the model took."""
    _ask_glibc("malloc_trim", 0)


def _ask_glibc(function: str, *arguments: int) -> None:
    if sys.platform == "linux":
        import ctypes

        with suppress(AttributeError, OSError):  # musl lacks it
            getattr(ctypes.CDLL(None), function)(*arguments)
