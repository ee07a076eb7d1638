"""Runs a script in a worker process of its own."""

import asyncio
import math
import sys
from contextlib import suppress

import anyio
from pydantic_monty import (
    AsyncMonty,
    AsyncMontySession,
    MontyCrashedError,
    MontyError,
    MontyRuntimeError,
    MontySyntaxError,
    ResourceLimits,
)

from toolsift.errors import ScriptError
from toolsift.limits import SCRIPT_MEMORY_BYTES
from toolsift.sandbox.host import Host, Script
from toolsift.sandbox.python.bridge import Bridge
from toolsift.sandbox.python.compat.advice import at_line, explain
from toolsift.sandbox.python.compat.rewriting import Step, prepare
from toolsift.sandbox.python.values import to_json, to_text

_WORKERS = 64
"""Further scripts wait. It is high because a script keeps its worker while a workflow that it called runs."""
_SUSPENSIONS = 1_000_000
"""Monty counts sleeps and locks as well as calls, and the gateway limits calls itself."""
_GRACE_SECONDS = 5
_ERROR_CHARS = 10_000

_pool: AsyncMonty | None = None


async def run(script: Script, host: Host) -> object:
    steps = await asyncio.to_thread(prepare, script, host)
    bridge = Bridge(host)
    value = None
    try:
        with bridge.scope:
            value = await _run_in_worker(script, steps, bridge)
    except ScriptError:
        if bridge.failure is None:
            raise
    finally:
        bridge.close()
    if bridge.failure:
        raise bridge.failure
    return await asyncio.to_thread(to_json, value)


async def close() -> None:
    """Ends the spare worker. A later script starts a new one."""
    global _pool
    pool, _pool = _pool, None
    if pool:
        with anyio.CancelScope(shield=True):
            await pool.__aexit__(None, None, None)


async def _open_pool() -> AsyncMonty:
    global _pool
    if _pool is None:
        try:
            # No worker serves twice, so its memory goes back to the system and its CPU limit is one script's.
            pool = AsyncMonty(min_processes=0, pre_warm=1, max_processes=_WORKERS, max_checkouts_per_worker=1)
            await pool.__aenter__()
        except (OSError, RuntimeError, MontyError) as error:
            raise ScriptError("The Python sandbox could not start. Reinstall pydantic-monty, or use Lua.") from error
        if _pool is None:
            _pool = pool
        else:
            await pool.__aexit__(None, None, None)
    return _pool


async def _run_in_worker(script: Script, steps: list[Step], bridge: Bridge) -> object:
    limits: ResourceLimits = {
        "max_feed_duration_secs": script.seconds,
        "max_memory": SCRIPT_MEMORY_BYTES,
        "max_suspensions": _SUSPENSIONS,
    }
    session = (await _open_pool()).checkout(limits=limits, os_policy={"sleep_system_max": math.inf})
    await session.__aenter__()
    try:
        _limit_cpu(session.worker_pid, script.seconds)
        return await _feed(session, script, steps, bridge)
    finally:
        bridge.close()
        with anyio.CancelScope(shield=True), suppress(MontyError):
            await session.__aexit__(None, None, None)


def _limit_cpu(pid: int | None, seconds: float) -> None:
    """If the gateway is killed, nothing else can stop a worker in the middle of one long operation."""
    if sys.platform == "linux" and pid:
        import resource

        limit = math.ceil(seconds) + _GRACE_SECONDS
        with suppress(OSError):
            resource.prlimit(pid, resource.RLIMIT_CPU, (limit, limit))


async def _feed(session: AsyncMontySession, script: Script, steps: list[Step], bridge: Bridge) -> object:
    names = bridge.functions() | {"_arguments": to_text(script.arguments or {})}
    value = None
    try:
        for step in steps:
            value = await session.feed_run(step.source, external_lookup=names, print_callback=bridge.print)
    except (MontyRuntimeError, MontySyntaxError) as error:
        if isinstance(error.exception(), SystemExit) and error.display("msg") in ("", "0"):
            return None
        line, message = _users_line(error, steps), error.display("msg")
        if message in bridge.tool_errors:
            raise at_line(line, message) from None
        raise explain(line, error.display("type-msg")[:_ERROR_CHARS]) from None
    except MontyError as error:
        if isinstance(error, MontyCrashedError) and error.timed_out:
            raise explain(None, f"TimeoutError: the time limit of {script.seconds:g} s was exceeded") from None
        raise ScriptError("The sandbox stopped, probably for lack of memory. Work on less data at once.") from error
    return value


def _users_line(error: MontyRuntimeError | MontySyntaxError, steps: list[Step]) -> int | None:
    lines = {f"<python-input-{number}>": step.lines for number, step in enumerate(steps)}
    for frame in reversed(error.traceback()):
        if known := lines.get(frame.filename):
            return known[max((line for line in known if line <= frame.line), default=min(known))]
    return None
