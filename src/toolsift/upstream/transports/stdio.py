"""Reach a server that runs as a child process."""

import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

import anyio
from anyio.abc import ByteReceiveStream, Process
from mcp_types import JSONRPCError

from toolsift.config.address import Command
from toolsift.masking import masked
from toolsift.text import quoted
from toolsift.upstream.transports.framing import Refused
from toolsift.upstream.transports.pipes import MessageReader, MessageWriter, failure_for
from toolsift.upstream.transports.process import running

logger = logging.getLogger(__name__)

_TAIL_CHARS = 1_000
_TAIL_BYTES = 70_000
"""More is kept than is shown, so that a cut never leaves half a secret that masking would miss."""
_LOGGED_NOISE_LINES = 20
_LAST_OUTPUT_SECONDS = 0.25


class StdioTransport:
    """One run of a server's process. It keeps the end of its stderr, to explain a failure."""

    def __init__(self, server: str, command: Command) -> None:
        self.pid: int | None = None
        self._server = server
        self._command = command
        self._exit_code: int | None = None
        self._exited = anyio.Event()
        self._stderr = b""
        self._noise_lines = 0
        self._last_noise = ""

    @asynccontextmanager
    async def open(self) -> AsyncIterator[tuple[MessageReader, MessageWriter]]:
        async with anyio.create_task_group() as tasks:
            async with running(self._command) as process:
                assert process.stdin and process.stdout and process.stderr
                self.pid, drained = process.pid, anyio.Event()
                tasks.start_soon(self._drain, process.stderr, drained)
                tasks.start_soon(self._watch, process, process.stdout, drained)
                yield (
                    MessageReader(process.stdout.receive, self._noise, self._refuse),
                    MessageWriter(process.stdin.send),
                )
            tasks.cancel_scope.cancel()

    async def diagnose(self, error: BaseException) -> str:
        with anyio.move_on_after(2 * _LAST_OUTPUT_SECONDS):
            await self._exited.wait()
        if self._exit_code is None:
            return "it closed its connection"
        if self._exit_code < 0:
            return f"it was killed by signal {-self._exit_code}"
        return f"it exited with code {self._exit_code}"

    def translate(self, error: BaseException) -> None:
        return None

    def recent_output(self) -> str:
        if stderr := masked(self._stderr.decode(errors="replace")).strip()[-_TAIL_CHARS:]:
            return f"\nThe end of its stderr:\n{stderr}"
        return f"\nThe last line of its stdout, which is not MCP: {self._last_noise}" if self._last_noise else ""

    async def _drain(self, stderr: ByteReceiveStream, drained: anyio.Event) -> None:
        """A server whose stderr nobody reads blocks when the pipe is full."""
        with suppress(anyio.ClosedResourceError, anyio.BrokenResourceError, OSError):
            async for chunk in stderr:
                self._stderr = (self._stderr + chunk)[-_TAIL_BYTES:]
        drained.set()

    async def _watch(self, process: Process, stdout: ByteReceiveStream, drained: anyio.Event) -> None:
        code = await process.wait()
        with anyio.move_on_after(_LAST_OUTPUT_SECONDS):
            await drained.wait()
        self._exit_code = code
        self._exited.set()
        # A child of the server may hold the pipe open, and then the end of output would never come.
        await anyio.sleep(_LAST_OUTPUT_SECONDS)
        await stdout.aclose()

    def _noise(self, line: str) -> None:
        self._last_noise = quoted(masked(line), 200)
        self._noise_lines += 1
        if self._noise_lines <= _LOGGED_NOISE_LINES:
            logger.info("%s printed a line that is not MCP: %s", self._server, self._last_noise)

    async def _refuse(self, message: Refused) -> JSONRPCError | None:
        logger.warning("Dropped a message from %s: %s.", self._server, message.reason)
        return failure_for(message)
