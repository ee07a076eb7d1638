"""`toolsift serve` as a relay: it passes one client's messages to the daemon, and outlives any daemon."""

import os
import signal
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

from toolsift import limits, memory
from toolsift.relay.conversation import Conversation, failure
from toolsift.relay.link import GOODBYE, STDERR, Link, RefusedError, UnavailableError, connect, is_wanted, show

_OPTIONS = ("--config", "--workspace", "--profile", "--mode")
_MODES = (None, "search", "direct", "auto", "code")
"""They repeat `config.settings.Mode`, because importing that would load pydantic."""
_SHORT_LIFE_SECONDS, _MOST_SHORT_LIVES = 2, 5
"""After that many daemons in a row have died that soon, the window gets a process of its own."""
_GOODBYE_SECONDS, _STUCK_SECONDS = 10, 0.5
_NOT_RUN = "toolsift cannot start again, so this was not run."
_BUFFER_BYTES, _LONG_LINE_BYTES = 2**16, 2**20


def relay_if_possible(arguments: list[str]) -> bool:
    """False if the command has to run in this process, in which case nothing has been read from stdin."""
    try:
        hello = _hello(arguments)
    except (OSError, RuntimeError):  # The working folder is gone, or ~ names no user.
        return False
    if not hello or os.isatty(0) or not is_wanted(hello["config"] and Path(hello["config"])):
        return False
    try:
        link = connect(hello)[0]
    except UnavailableError as error:
        if not isinstance(error, RefusedError):
            _warn(error)
        return False
    Relay(arguments, hello).run(link)
    return True


def _hello(arguments: list[str]) -> dict[str, Any] | None:
    """None for any other command line than a client's usual one, so that click can explain or run it."""
    options: dict[str, str] = {}
    commands: list[str] = []
    words = iter(arguments)
    for word in words:
        name, equals, value = word.partition("=")
        if name in _OPTIONS and (commands or name == "--config"):
            options[name] = value if equals else next(words, "-")
        else:
            commands.append(word)
    if commands != ["serve"] or options.get("--mode") not in _MODES or "-" in options.values():
        return None
    # An editor with no folder open leaves its variable empty, or as it is.
    folder = "" if options.get("--workspace", "").startswith("${") else options.get("--workspace", "")
    config = options.get("--config") or os.environ.get("TOOLSIFT_CONFIG")
    return {
        "kind": "window",
        "config": config and str(Path(config).expanduser().absolute()),
        "folder": str(Path(folder).expanduser().absolute()),
        "environment": dict(os.environ),
        "profile": options.get("--profile"),
        "mode": options.get("--mode"),
    }


def _warn(error: Exception) -> None:
    with suppress(OSError):
        print(f"toolsift: This window runs without the daemon: {error}", file=sys.stderr, flush=True)


class _OwnProcess:
    """A gateway for this window alone, for when the daemon has died and no other starts. It is used like a `Link`."""

    def __init__(self, arguments: list[str], refusal: str) -> None:
        import subprocess

        self._refusal = refusal
        command = [sys.executable, "-P", "-m", "toolsift", *arguments]
        environment = os.environ | {"TOOLSIFT_DAEMON": "0"}
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment)
        assert self._process.stdin and self._process.stdout
        self._input, self.lines = self._process.stdin, self._process.stdout

    def send(self, data: bytes) -> None:
        self._input.write(data)
        self._input.flush()

    def end_input(self) -> None:
        with suppress(OSError):
            self._input.close()

    def close(self) -> None:
        self.end_input()
        self.lines.close()
        self._process.wait()

    @property
    def refusal(self) -> str:
        """Why the daemon would not serve this window, if this process has ended with an error too."""
        return self._refusal if self._process.returncode == 1 else ""


class Relay:
    """The main thread reads the client, and one more reads the daemon. Both block, which gives back-pressure."""

    def __init__(self, arguments: list[str], hello: dict[str, Any]) -> None:
        self._arguments, self._hello = arguments, hello
        self._conversation = Conversation()
        self._output: IO[bytes] = os.fdopen(os.dup(1), "wb")
        self._link: Link | _OwnProcess | None = None
        self._link_changed = threading.Condition()
        """Held while writing to the link, or replacing it."""
        self._ending = False
        self._ended = threading.Event()
        self._short_lives = 0
        self._writing = False

    def run(self, link: Link) -> None:
        for name in ("SIGTERM", "SIGHUP"):
            if (number := getattr(signal, name, None)) and signal.getsignal(number) != signal.SIG_IGN:
                signal.signal(number, signal.default_int_handler)
        if sys.platform != "win32":  # A wrapper may have left them otherwise, and no input would look like its end.
            os.set_blocking(0, True)
            os.set_blocking(1, True)
        self._use(link)
        signalled = False
        try:
            with suppress(OSError), os.fdopen(os.dup(0), "rb", _BUFFER_BYTES) as source:
                while line := source.readline(limits.MESSAGE_BYTES):
                    self._forward(line)
                    if len(line) > _LONG_LINE_BYTES:
                        del line
                        memory.collect()
        except KeyboardInterrupt:
            signalled = True
        self._ending = True
        with suppress(KeyboardInterrupt):
            if ending := self._link:
                ending.end_input()
                # The daemon answers what it can, and stops this window's servers. A client that has signalled and does
                # not read would never let its goodbye through.
                if not (signalled and not self._ended.wait(_STUCK_SECONDS) and self._writing):
                    self._ended.wait(_GOODBYE_SECONDS)
        os._exit(0)  # The other thread may be blocked on a client that has stopped reading.

    def _forward(self, line: bytes) -> None:
        with self._link_changed:
            for _ in range(2):
                link = self._link or self._reconnect()
                outgoing, message = self._conversation.from_client(line)
                with suppress(OSError):
                    if link:
                        link.send(outgoing)
                        self._conversation.sent(message)
                        return
                self._conversation.not_sent(message)  # The line was not whole, so it cannot have been acted on.
                while link and self._link is link:
                    self._link_changed.wait()
        if message.keys() >= {"id", "method"}:
            self._write(failure(message, f"{_NOT_RUN} Its log says why."))

    def _use(self, link: Link | _OwnProcess, first: bytes = b"") -> Link | _OwnProcess:
        self._link = link
        threading.Thread(target=self._read, args=[link], daemon=True).start()
        with suppress(OSError):  # The reader will find it gone.
            link.send(first)
        return link

    def _read(self, link: Link | _OwnProcess) -> None:
        connected_at, line = time.monotonic(), b""
        with suppress(OSError):
            for line in link.lines:
                if line.startswith(GOODBYE) or not line.endswith(b"\n"):
                    break
                if line.startswith(STDERR):
                    show(line)
                else:
                    self._write(self._conversation.from_daemon(line))
        with self._link_changed:
            link.close()
            self._link = None
            for_good = self._ending or isinstance(link, _OwnProcess)
            if isinstance(link, _OwnProcess) and link.refusal and not line:
                self._write(self._conversation.lose_daemon(everything=True, text=f"{_NOT_RUN} {link.refusal}"))
            elif not self._ending:
                self._write(self._conversation.lose_daemon(everything=for_good))
            if isinstance(link, Link):
                was_short = time.monotonic() < connected_at + _SHORT_LIFE_SECONDS
                self._short_lives = self._short_lives + 1 if was_short else 0
            if not for_good:
                self._reconnect()
            self._link_changed.notify_all()
        if self._ending:
            self._ended.set()

    def _reconnect(self) -> Link | _OwnProcess | None:
        try:
            if self._short_lives >= _MOST_SHORT_LIVES:
                raise UnavailableError("it keeps ending")
            return self._use(connect(self._hello)[0], self._conversation.resume())
        except UnavailableError as error:
            _warn(error)
            refusal = str(error) if isinstance(error, RefusedError) else ""
        try:
            return self._use(_OwnProcess(self._arguments, refusal), self._conversation.resume())
        except OSError:
            self._write(self._conversation.lose_daemon(everything=True))
            return None

    def _write(self, data: bytes) -> None:
        try:
            self._writing = True
            self._output.write(data)
            self._output.flush()
            self._writing = False
        except OSError:
            os._exit(0)  # The client has gone. Its servers end when the daemon sees the link close.
