"""Tune the garbage collector and the allocator around the steps that load a great deal at once."""

import atexit
import gc
import sys
from contextlib import suppress

_M_ARENA_MAX = -8
_BURST_PAGES = 10_000

_faults = {"seen": 0, "settled": 0}
"""The process's count of page faults, which tells how much fresh memory it has touched."""


def start_loading() -> None:
    """Modules and catalogs last, so the collector would walk them again and again and find nothing."""
    gc.set_threshold(1_000_000)
    atexit.register(gc.freeze)  # The collection at exit would walk them once more.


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


def collect() -> None:
    """Only a full collection empties the interpreter's free lists, and each object on them pins a megabyte."""
    gc.collect()
    give_back()


def settle() -> None:
    """Call it every few seconds. Once a burst of allocation has died down, it gives back what that left behind."""
    if sys.platform != "win32":
        import resource

        faults = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
        in_all, lately = faults - _faults["settled"], faults - _faults["seen"]
        _faults["seen"] = faults
        if in_all > _BURST_PAGES and lately < in_all / 4:
            _faults["settled"] = faults
            collect()


def _ask_glibc(function: str, *arguments: int) -> None:
    if sys.platform == "linux":
        import ctypes

        with suppress(AttributeError, OSError):  # musl lacks it
            getattr(ctypes.CDLL(None), function)(*arguments)
