"""A window as its relay sees it: raw JSON-RPC on pipes, so that a test controls every id and sees every message."""

import json
import queue
import subprocess
import threading
import time
from contextlib import suppress
from itertools import count

import psutil
from support.helpers import DEADLINE, HELLO, TOOLSIFT


def wait_until(check):
    deadline = time.monotonic() + DEADLINE
    while not (outcome := check()):
        assert time.monotonic() < deadline, "it did not happen"
        time.sleep(0.02)
    return outcome


def is_gone(pid):
    """A killed process counts as a zombie while its other threads still hold its sockets open."""
    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(pid)
        return process.status() == psutil.STATUS_ZOMBIE and process.num_threads() <= 1
    return True


def daemon_pids(home):
    """By the descriptors, which is quicker than `toolsift status`."""
    pids = []
    for file in home.config.with_name("run").glob("*.json"):
        with suppress(OSError, ValueError):
            pids.append(json.loads(file.read_bytes())["pid"])
    return [pid for pid in pids if not is_gone(pid)]


class Window:
    def __init__(self, home, *arguments, folder=None, variables=(), roots=None, command=TOOLSIFT, **popen):
        self.roots, self.unasked, self._replies, self._ids = roots, [], {}, count(2)
        self._lines, self._stderr = queue.Queue(), home.folder / f"window-{id(self)}-{time.time_ns()}.log"
        env = home.env | {"TOOLSIFT_DAEMON": "1"} | dict(variables)
        with self._stderr.open("wb") as log:
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": log}
            self.process = subprocess.Popen(
                [*command, "serve", *map(str, arguments)], cwd=folder or home.folder, env=env, **pipes, **popen
            )
        self.reading = threading.Event()
        """A test clears it to be a client that has stopped reading."""
        self.reading.set()
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()
        capabilities = {"elicitation": {}} | ({"roots": {"listChanged": True}} if roots else {})
        self.send(**HELLO | {"params": HELLO["params"] | {"capabilities": capabilities}})
        self._opened = False

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    @property
    def stderr(self):
        return self._stderr.read_text("utf-8")

    def open(self):
        if not self._opened:
            self._opened = True
            assert "result" in self.reply(1)
            self.send(method="notifications/initialized")
        return self

    def close(self):
        self.reading.set()
        with suppress(OSError):
            self.process.stdin.close()
        code = self.process.wait(DEADLINE)
        self._reader.join(DEADLINE)
        self.process.stdout.close()
        assert "Traceback" not in self.stderr, self.stderr
        return code

    def send(self, **message):
        self.process.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
        self.process.stdin.flush()

    def start(self, method, **params):
        self.open().send(id=(key := next(self._ids)), method=method, params=params)
        return key

    def start_call(self, name, /, **arguments):
        return self.start("tools/call", name=name, arguments=arguments)

    def reply(self, key):
        while key not in self._replies:
            self._take()
        return self._replies[key]

    def text(self, key):
        return "\n".join(block["text"] for block in self.reply(key)["result"]["content"])

    def call(self, name, /, **arguments):
        """The text of a call that must succeed."""
        text = self.text(key := self.start_call(name, **arguments))
        assert not self.reply(key)["result"].get("isError"), text
        return text

    def next(self, method):
        """The next notification or question of that kind."""
        while not (found := [message for message in self.unasked if message["method"] == method]):
            self._take()
        self.unasked.remove(found[0])
        return found[0]

    def _take(self):
        try:
            message = self._lines.get(timeout=DEADLINE)
        except queue.Empty:
            raise AssertionError(f"Nothing came from the relay. {self.stderr}") from None
        assert message, f"The relay has ended. {self.stderr}"
        if "method" not in message:
            assert message["id"] not in self._replies and isinstance(message["id"], int), message
            self._replies[message["id"]] = message
        elif message["method"] == "roots/list":
            self.send(id=message["id"], result={"roots": [{"uri": uri} for uri in self.roots]})
        else:
            self.unasked.append(message)

    def _read(self):
        for line in self.process.stdout:
            self._lines.put(json.loads(line))
            self.reading.wait()
        self._lines.put(None)
