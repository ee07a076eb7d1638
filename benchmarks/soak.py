"""Send many calls at once through `toolsift serve` while its servers are killed at random.

    python benchmarks/soak.py [--calls 10000] [--at-once 32]

Exits with 1 unless every call got its own answer or a clear error, no write ran twice, the gateway's memory and open
files stayed flat, and no process was left. The servers are the tests' own, and keep a journal of what reached them.
"""

import argparse
import json
import random
import statistics
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import anyio
import psutil

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))

from support.helpers import Home, text
from support.servers.misbehaving_control import gateway_process, is_alive, stdio_server, survivors

SERVERS = ("alpha", "bravo", "charlie", "delta")
CALLS_PER_KILL = 100
CALLS_PER_SAMPLE = 50
CALL_SECONDS = 30
MOST_GROWTH_MB = 5
MOST_EXTRA_FILES = 8
LEAST_ANSWERED = 0.5
"""A gateway that failed every call would break no other rule."""


@dataclass
class Call:
    tag: int
    server: str
    tool: str
    answered: bool = False
    error: str = ""
    seconds: float = 0.0


class Soak:
    def __init__(self, home, count, seed):
        self.home = home
        self.random = random.Random(seed)
        self.calls = [
            Call(tag, self.random.choice(SERVERS), self.random.choice(("read", "write"))) for tag in range(count)
        ]
        self.kills = 0
        self.megabytes, self.files = [], []
        self.descendants = set()

    async def run(self, at_once, seconds):
        self.home.configure({name: stdio_server(self.home, name) for name in SERVERS})
        async with self.home.client() as client:
            gateway, pending, started = gateway_process(self.home), iter(self.calls), time.monotonic()
            with anyio.move_on_after(seconds):
                async with anyio.create_task_group() as tasks:
                    for _ in range(at_once):
                        tasks.start_soon(self.work, client, gateway, pending)
            self.seconds = time.monotonic() - started
            self.zombies = await lasting(lambda: [child for child in gateway.children() if not is_alive(child.pid)])
            self.descendants |= {gateway, *gateway.children(recursive=True)}
        self.left = await lasting(lambda: [p for p in self.descendants if p.is_running() and is_alive(p.pid)])
        self.left = {process.pid for process in self.left} | set(survivors(self.home, *SERVERS))

    async def work(self, client, gateway, pending):
        for call in pending:
            if call.tag % CALLS_PER_SAMPLE == 0:
                self.sample(gateway)
            if self.random.random() < 1 / CALLS_PER_KILL:
                self.kill_a_server(gateway)
            await self.send(client, call)

    async def send(self, client, call):
        arguments = {"do": "wait", "seconds": round(self.random.uniform(0, 0.02), 3), "tag": call.tag}
        started = time.monotonic()
        with anyio.move_on_after(CALL_SECONDS):
            result = await client.call_tool("call_tool", {"name": f"{call.server}.{call.tool}", "arguments": arguments})
            call.answered = not result.is_error and text(result) == json.dumps(arguments)
            call.error = text(result) if result.is_error else ""
        call.seconds = time.monotonic() - started

    def sample(self, gateway):
        self.megabytes.append(gateway.memory_info().rss / 1e6)
        self.files.append(gateway.num_fds())

    def kill_a_server(self, gateway):
        """Whatever it is doing, even starting. Only the gateway's own descendants are candidates."""
        name, descendants = self.random.choice(SERVERS), gateway.children(recursive=True)
        self.descendants.update(descendants)
        for process in descendants:
            with suppress(psutil.NoSuchProcess):
                if process.cmdline()[-2:] == [str(self.home.folder), name]:
                    process.kill()
                    self.kills += 1

    def report(self):
        """Print the figures. True if no rule was broken."""
        runs = Counter(event["tag"] for name in SERVERS for event in self.home.events(name, "call"))
        starts = [event for name in SERVERS for event in self.home.events(name, "start")]
        answered = [call for call in self.calls if call.answered]
        failed = [call for call in self.calls if call.server in call.error and "Traceback" not in call.error]
        unsure = [call for call in failed if "may have run" in call.error]
        writes = [call for call in self.calls if call.tool == "write"]
        percentiles = statistics.quantiles([call.seconds * 1000 for call in self.calls], n=100)
        (memory_before, memory_after), (files_before, files_after) = drift(self.megabytes), drift(self.files)

        figures = {
            "Calls": f"{len(self.calls):,} in {self.seconds:.1f} s",
            "Time per call": f"median {percentiles[49]:.0f} ms, 99th percentile {percentiles[98]:.0f} ms",
            "Servers killed": self.kills,
            "Own answer": f"{len(answered):,}",
            "Clear error": f"{len(failed):,}, of which {len(unsure):,} say that a write may have run",
            "Reads that ran twice": sum(runs[call.tag] == 2 for call in self.calls if call.tool == "read"),
            "Gateway memory": f"{memory_before:.1f} MB, then {memory_after:.1f} MB",
            "Gateway open files": f"{files_before:g}, then {files_after:g}",
        }
        violations = {
            "Calls with no answer, a wrong one or an unclear error": len(self.calls) - len(answered) - len(failed),
            "Writes that ran twice": sum(runs[call.tag] > 1 for call in writes),
            "Writes that ran, with an error that hides it": sum(
                runs[call.tag] > 0 and bool(call.error) and "may have run" not in call.error for call in writes
            ),
            "Starts beside a running copy": sum(not start["alone"] for start in starts),
            "Children not reaped": len(self.zombies),
            "Processes left": len(self.left),
            f"Memory grew by over {MOST_GROWTH_MB} MB": memory_after - memory_before > MOST_GROWTH_MB,
            f"Open files grew by over {MOST_EXTRA_FILES}": files_after - files_before > MOST_EXTRA_FILES,
            f"Under {LEAST_ANSWERED:.0%} answered": len(answered) < LEAST_ANSWERED * len(self.calls),
            "No server was killed": not self.kills,
        }
        for label, value in (figures | violations).items():
            print(f"{label:<56}{('no', 'yes')[value] if isinstance(value, bool) else value}")
        return not any(violations.values())


def drift(samples):
    """The medians of the second fifth, by when the gateway is warm, and of the last."""
    fifth = max(len(samples) // 5, 1)
    return statistics.median(samples[fifth : 2 * fifth] or samples), statistics.median(samples[-fifth:])


async def lasting(find):
    """What `find` still finds after a few seconds' grace."""
    deadline = time.monotonic() + 5
    while (found := find()) and time.monotonic() < deadline:  # noqa: ASYNC110
        await anyio.sleep(0.05)
    return found


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--calls", type=int, default=10_000)
    parser.add_argument("--at-once", type=int, default=32)
    parser.add_argument("--seconds", type=float, default=240, help="calls not answered by then count as lost")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        soak = Soak(Home(Path(folder)), options.calls, options.seed)
        anyio.run(soak.run, options.at_once, options.seconds)
        passed = soak.report()
    print("Passed." if passed else "Failed.")
    sys.exit(0 if passed else 1)


if __name__ == "__main__":
    main()
