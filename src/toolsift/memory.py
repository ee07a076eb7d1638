"""Tune the garbage collector and the allocator around the steps that load a great deal at once."""

import atexit
import gc
import sys
from contextlib import suppress

_M_ARENA_MAX = -8
_BURST_PAGES = 10_000
_LARGE_BYTES = 2 * 2**20
_ROUNDS_AFTER_LARGE = 6
"""They outlast the copy of a stored result that is kept for paging."""


class _State:
    faults_seen = faults_settled = 0
    """The process's count of page faults, which tells how much fresh memory it has touched."""
    rounds_left = 0


def start_loading() -> None:
    """Modules and catalogs last, so the collector would walk them again and again and find nothing."""
    gc.set_threshold(1_000_000)
    atexit.register(gc.freeze)  # The collection at exit would walk them once more.


def done_loading() -> None:
    """For a process of toolsift's own that will run for a while."""
    gc.freeze()
    gc.set_threshold(2_000)
    # The event loop waits this long after each of its system calls while a thread is computing. The default is 5 ms.
    sys.setswitchinterval(0.0002)
    # A heap for each thread gains nothing under the GIL, and is never trimmed.
    _ask_glibc("mallopt", _M_ARENA_MAX, 1)


def expect(json_bytes: int) -> None:
    """Call it before parsing. If that is much, the next rounds of `settle` clear up after it."""
    if json_bytes > _LARGE_BYTES:
        _State.rounds_left = _ROUNDS_AFTER_LARGE


def give_back() -> None:
    """glibc keeps freed memory until it is asked, such as what loading the model took."""
    _ask_glibc("malloc_trim", 0)


def collect() -> None:
    """Only a full collection empties the interpreter's free lists, and what is on them lies all over the heap."""
    # So do the thousands of copies of "__eq__" that pydantic leaves in the cache of methods.
    getattr(sys, "_clear_internal_caches" if sys.version_info >= (3, 13) else "_clear_type_cache")()
    gc.collect()
    give_back()


def settle() -> None:
    """Call it every few seconds, between heavy jobs. It gives back what a burst of allocation has left behind."""
    if sys.platform != "win32":
        import resource

        faults = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
        in_all, lately = faults - _State.faults_settled, faults - _State.faults_seen
        _State.faults_seen = faults
        # Faults show when memory is taken, and not when it is freed. So a large value gets several rounds.
        if _State.rounds_left or (in_all > _BURST_PAGES and lately < in_all / 4):
            _State.faults_settled, _State.rounds_left = faults, max(_State.rounds_left - 1, 0)
            collect()


def _ask_glibc(function: str, *arguments: int) -> None:
    if sys.platform == "linux":
        import ctypes

        with suppress(AttributeError, OSError):  # musl lacks it.
            getattr(ctypes.CDLL(None), function)(*arguments)
