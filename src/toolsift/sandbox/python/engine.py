"""Runs a script in a worker process of its own, so that its memory goes back to the system and nothing outlasts it."""

import math
import re
from contextlib import AsyncExitStack, suppress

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

from toolsift import open_files
from toolsift.errors import ScriptError
from toolsift.fairness import in_thread
from toolsift.limits import SCRIPT_MEMORY_BYTES
from toolsift.sandbox.host import Host, Script
from toolsift.sandbox.python.bridge import Bridge
from toolsift.sandbox.python.compat.advice import at_line, explain
from toolsift.sandbox.python.compat.lines import REMEMBERED
from toolsift.sandbox.python.compat.parsing import OURS
from toolsift.sandbox.python.compat.preparing import Step, prepare
from toolsift.sandbox.python.processes import Library, ending_with_gateway
from toolsift.sandbox.python.values import to_json, to_text

_SUSPENSIONS = 1_000_000
"""Monty counts sleeps and locks as well as calls, and the gateway limits calls itself."""
_ERROR_CHARS = 10_000
_CARRIED_ERROR = re.compile(r"BaseException: (.*) #\d+", re.DOTALL)


async def run(script: Script, host: Host) -> object:
    steps = await in_thread(prepare, script, host, abandon_on_cancel=True)
    library = Library(script.seconds)
    bridge, stack, value = Bridge(host, library), AsyncExitStack(), None
    stack.push_async_callback(library.close)
    try:
        with bridge.scope:
            value = await _feed(await _start_worker(script, stack), script, steps, bridge)
    except ScriptError:
        if bridge.failure is None:
            raise
    finally:
        bridge.close()
        with anyio.CancelScope(shield=True), suppress(MontyError):
            await stack.aclose()
    if bridge.failure:
        raise bridge.failure
    return await in_thread(to_json, value, abandon_on_cancel=True)


async def _start_worker(script: Script, stack: AsyncExitStack) -> AsyncMontySession:
    limits: ResourceLimits = {
        "max_feed_duration_secs": script.seconds,
        "max_memory": SCRIPT_MEMORY_BYTES,
        "max_suspensions": _SUSPENSIONS,
    }
    try:
        pool = await stack.enter_async_context(AsyncMonty(min_processes=0, max_processes=1, max_checkouts_per_worker=1))
        checkout = pool.checkout(limits=limits, os_policy={"sleep_system_max": math.inf})
        session = await stack.enter_async_context(checkout)
    except (OSError, RuntimeError, MontyError) as error:
        if shortage := open_files.shortage(error):
            raise ScriptError(f"The Python sandbox could not start: {shortage}.") from error
        advice = "Reinstall pydantic-monty" if isinstance(error, FileNotFoundError) else "Try again"
        raise ScriptError(f"The Python sandbox could not start: {error}. {advice}, or use Lua.") from error
    stack.enter_context(ending_with_gateway(session.worker_pid))
    return session


async def _feed(session: AsyncMontySession, script: Script, steps: list[Step], bridge: Bridge) -> object:
    names = bridge.functions() | {f"{OURS}arguments": to_text(script.arguments or {})}
    value = None
    try:
        for step in steps:
            value = await session.feed_run(step.source, external_lookup=names, print_callback=bridge.print)
    except (MontyRuntimeError, MontySyntaxError) as error:
        if isinstance(error.exception(), SystemExit) and error.display("msg") in ("", "0"):
            return None
        line, message, problem = _users_line(error, steps), error.display("msg"), error.display("type-msg")
        if line == REMEMBERED and not isinstance(error.exception(), MemoryError):
            with suppress(MontyError):
                line = await session.feed_run(f"{OURS}line")
        if message in bridge.tool_errors:
            raise at_line(line, message) from None
        carried = _CARRIED_ERROR.fullmatch(problem)
        raise explain(line, (carried[1] if carried else problem).replace(OURS, "")[:_ERROR_CHARS]) from None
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
