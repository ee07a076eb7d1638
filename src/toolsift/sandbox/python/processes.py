"""The processes that one script may need beside its worker."""

import asyncio
import builtins
import math
import os
import pickle
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from subprocess import DEVNULL, PIPE, Popen

from toolsift.errors import ScriptError
from toolsift.limits import SCRIPT_MEMORY_BYTES, SCRIPT_VALUE_BYTES
from toolsift.sandbox.python import library

_SPARE_SECONDS = 5


class LibraryError(Exception):
    """Holds the built-in error that a library function raised, for the script to catch."""


class Library:
    """Has `library.py` answer, in a process that starts with the first question."""

    def __init__(self, seconds: float) -> None:
        self._limits = [str(math.ceil(seconds) + _SPARE_SECONDS), str(SCRIPT_MEMORY_BYTES)]
        self._process: asyncio.subprocess.Process | None = None
        self._turn = asyncio.Lock()

    async def ask(self, *request: object) -> object:
        try:
            data = pickle.dumps(request)
        except (TypeError, pickle.PicklingError, RecursionError):
            raise LibraryError(NotImplementedError("This function takes only plain data here.")) from None
        async with self._turn:
            try:
                kind, answer = library.loads(await self._exchange(data))
            except (OSError, asyncio.IncompleteReadError):
                kind, answer = "MemoryError", ""
        if kind in ("MemoryError", "RecursionError"):
            raise LibraryError(NotImplementedError("A library function ran out of memory or time. Give it less."))
        if kind:
            known = getattr(builtins, kind)
            raise LibraryError((ValueError if issubclass(known, UnicodeError) else known)(answer))
        return answer

    async def _exchange(self, request: bytes) -> bytes:
        if not self._process:
            command = [sys.executable, "-I", library.__file__, *self._limits]
            # The sandbox's clock is in UTC. Windows cannot start Python without its system folder.
            env = {"TZ": "UTC"} | ({"SYSTEMROOT": os.environ["SYSTEMROOT"]} if sys.platform == "win32" else {})
            self._process = await asyncio.create_subprocess_exec(
                *command, stdin=PIPE, stdout=PIPE, stderr=DEVNULL, env=env, start_new_session=True
            )
        assert self._process.stdin
        assert self._process.stdout
        self._process.stdin.write(len(request).to_bytes(8) + request)
        size = int.from_bytes(await self._process.stdout.readexactly(8))
        if size > 2 * SCRIPT_VALUE_BYTES:
            self._process.kill()
            raise ScriptError(f"A library function gave over {SCRIPT_VALUE_BYTES // 2**19} MiB. Give it less.")
        return await self._process.stdout.readexactly(size)

    async def close(self) -> None:
        if self._process:
            with suppress(ProcessLookupError):
                self._process.kill()
            await self._process.communicate()


@contextmanager
def ending_with_gateway(pid: int | None) -> Iterator[None]:
    """A busy worker never notices that the gateway was killed. A shell that waits on a pipe from the gateway does."""
    watcher = None
    if pid and sys.platform != "win32":
        with suppress(OSError):
            command = ["/bin/sh", "-c", f"read line || kill -9 {pid}"]
            watcher = Popen(command, stdin=PIPE, stdout=DEVNULL, stderr=DEVNULL, env={}, start_new_session=True)
    try:
        yield
    finally:
        if watcher:
            watcher.kill()
            watcher.communicate()
