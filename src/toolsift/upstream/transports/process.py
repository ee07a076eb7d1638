"""Start a server's process, and stop it together with everything that it started."""

import os
import signal
import subprocess
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any

import anyio
from anyio.abc import Process

from toolsift import open_files
from toolsift.config.address import Command
from toolsift.errors import UpstreamError
from toolsift.upstream.launch import find_program, windows_arguments
from toolsift.upstream.transports.reaper import reaper

_GRACE_SECONDS = 1.0
"""How long each stage of a stop may take: after the end of input, and after SIGTERM."""
_POLL_SECONDS = 0.01


@asynccontextmanager
async def running(command: Command) -> AsyncIterator[Process]:
    program = find_program(command)
    open_files.make_room()
    try:
        with anyio.CancelScope(shield=True):  # Cancelled halfway, a spawn would leave a process that nobody owns.
            process = await _spawn(program, command)
    except OSError as error:
        reason = open_files.shortage(error) or f"{error.strerror}. Try it in a terminal"
        raise UpstreamError(f"{program} could not be run: {reason}") from None
    if sys.platform != "win32":
        reaper.watch(process.pid, command.environment["PATH"])
    try:
        yield process
    finally:
        with anyio.CancelScope(shield=True):
            await _stop(process)
        if sys.platform != "win32":
            reaper.forget(process.pid)


async def _spawn(program: str, command: Command) -> Process:
    if sys.platform == "win32":
        from mcp.os.win32.utilities import create_windows_process

        # The SDK puts the process in a job object, which ends its whole tree when toolsift ends.
        pipe: Any = subprocess.PIPE
        process: Any = await create_windows_process(
            program, windows_arguments(program, command.args), command.environment, pipe, command.cwd
        )
        return process
    return await anyio.open_process(
        [*open_files.launcher(command.environment), program, *command.args],
        stderr=subprocess.PIPE,
        cwd=command.cwd,
        env=command.environment,
        start_new_session=True,
    )


async def _stop(process: Process) -> None:
    with anyio.move_on_after(_GRACE_SECONDS):
        with suppress(OSError, anyio.BrokenResourceError):
            if process.stdin:
                await process.stdin.aclose()
        await process.wait()
    # A launcher such as npx may be gone while the server that it started is not, so the tree is always signalled.
    await _end_tree(process)
    with anyio.move_on_after(_GRACE_SECONDS), suppress(OSError, anyio.BrokenResourceError):
        await process.aclose()


async def _end_tree(process: Process) -> None:
    if sys.platform == "win32":
        from mcp.os.win32.utilities import terminate_windows_process_tree

        await terminate_windows_process_tree(process)
        return
    with suppress(ProcessLookupError, PermissionError):  # The group is empty.
        os.killpg(process.pid, signal.SIGTERM)
        with anyio.move_on_after(_GRACE_SECONDS):
            while True:
                await anyio.sleep(_POLL_SECONDS)
                os.killpg(process.pid, 0)
        os.killpg(process.pid, signal.SIGKILL)
