"""The thinnest MCP client, so that what is timed is the program at the other end of the pipes."""

import json
import subprocess
import time
from contextlib import suppress
from itertools import count
from pathlib import Path

import psutil

HELLO = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "benchmark", "version": "1"}}


def proportional_mebibytes(processes):
    return sum(process.memory_full_info().pss for process in processes) / 2**20


class Wire:
    def __init__(self, command, env, folder=None):
        self._home = env["TOOLSIFT_HOME"] if "serve" in command and "TOOLSIFT_DAEMON=0" not in command else None
        started, self._ids = time.perf_counter(), count(1)
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        self.process = subprocess.Popen(command, env=env, cwd=folder, bufsize=2**20, **pipes)
        self.instructions = self.request("initialize", HELLO).get("instructions") or ""
        self._write({"method": "notifications/initialized"})
        self.tools = self.request("tools/list", {})["tools"]
        self.seconds_to_list = time.perf_counter() - started

    def __enter__(self):
        return self

    def __exit__(self, *_):
        family = psutil.Process(self.process.pid).children(recursive=True)
        self.process.kill()
        self.process.communicate()
        for child in family:
            with suppress(psutil.NoSuchProcess):
                child.kill()

    def request(self, method, params):
        self._write({"id": next(self._ids), "method": method, "params": params})
        return self._result()

    def text_of(self, call):
        return "\n".join(block["text"] for block in self.request("tools/call", call)["content"])

    def seconds_for(self, call):
        started = time.perf_counter()
        self.request("tools/call", call)
        return time.perf_counter() - started

    def calls_per_second(self, call, in_flight, seconds):
        started, sent, answered = time.perf_counter(), 0, 0
        while (going := time.perf_counter() - started < seconds) or answered < sent:
            if going and sent - answered < in_flight:
                self._write({"id": next(self._ids), "method": "tools/call", "params": call})
                sent += 1
            else:
                self._result()
                answered += 1
        return answered / (time.perf_counter() - started)

    def processes(self):
        """With its daemon and any helper processes, but without the servers."""
        daemons = (
            [json.loads(file.read_bytes())["pid"] for file in Path(self._home).glob("run/*.json")] if self._home else []
        )
        roots = [psutil.Process(pid) for pid in (self.process.pid, *daemons)]
        helpers = (child for root in roots for child in root.children(recursive=True))
        return [*roots, *(helper for helper in helpers if "replay.py" not in " ".join(helper.cmdline()))]

    def wait_until_idle(self):
        """After its first list a gateway may go on working, to build its index for one."""
        used = None
        while used != (used := round(sum(sum(process.cpu_times()[:2]) for process in self.processes()), 2)):
            time.sleep(0.7)

    def mebibytes(self):
        """Resident."""
        return sum(process.memory_info().rss for process in self.processes()) / 2**20

    def _write(self, message):
        self.process.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
        self.process.stdin.flush()

    def _result(self):
        while "method" in (message := json.loads(self.process.stdout.readline())):
            pass
        if "error" in message or message["result"].get("isError"):
            raise RuntimeError(f"{self.process.args}: {str(message)[:500]}")
        return message["result"]
