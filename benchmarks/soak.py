"""Put the daemon under load from several windows, in three parts. Exits with 1 if any of them breaks a rule.

    python benchmarks/soak.py [servers] [daemon] [heavy]

servers  Calls go on while servers are killed at random. Each must get its own answer or a clear error, no write may run
         twice, and the daemon's memory and open files must stay flat.
daemon   Calls go on while the daemon gets SIGKILL. Each window's next call must work, and no write may run twice.
heavy    One window sends heavy requests, while another makes small calls. With --mebibytes 63 they are the heaviest
         that the limits allow, which takes minutes.

No process may be left after any part. The servers are the tests' own, and keep a journal of what reached them.
"""

import argparse
import json
import random
import re
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path

import psutil

from toolsift import limits

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))

from support.helpers import HELLO, TOOLSIFT, Home
from support.servers.misbehaving_control import is_alive, set_quirks, stdio_server, survivors
from support.windows import daemon_pids

SERVERS = ("alpha", "bravo")
CALLS_PER_KILL = 100
CALLS_PER_SAMPLE = 50
DAEMON_LIFE_SECONDS = 2.5
"""A relay gives up on a daemon that keeps dying sooner."""
MOST_GROWTH_MB = 5
MOST_EXTRA_FILES = 8
LEAST_ANSWERED = 0.5
"""A gateway that failed every call would break no other rule."""
MOST_SLOWDOWN, MOST_KEPT = 20, 0.2
ROW_BYTES = 40
STORED = re.compile(r"\br_[\w-]{8,}")
ANSWERS = {"never": "limit", "path": "price|limit", "argument": "ignored", "": "stored as r_"}
"""What a heavy request must be answered with, by a word of its kind."""


class Window:
    """A relay, and the thinnest client for it."""

    def __init__(self, home, number):
        self.number = number
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        env = home.env | {"TOOLSIFT_DAEMON": "1", "WINDOW": str(number)}
        self.process = subprocess.Popen([*TOOLSIFT, "serve"], env=env, cwd=home.folder, **pipes)
        self.send(line(**HELLO))
        self.reply()
        self.send(line(method="notifications/initialized"))

    def send(self, data):
        self.process.stdin.write(data)
        self.process.stdin.flush()

    def reply(self):
        """The id, text and error flag of the next one."""
        while "method" in (message := json.loads(self.process.stdout.readline())):
            pass
        result = message.get("result", {"isError": True})
        return message["id"], "".join(block["text"] for block in result.get("content", ())), result.get("isError")

    def call(self, name, /, **arguments):
        self.send(call_line(0, name, **arguments))
        _, text, failed = self.reply()
        assert not failed, text
        return text


def line(**message):
    return json.dumps({"jsonrpc": "2.0", **message}, separators=(",", ":")).encode() + b"\n"


def call_line(key, name, /, **arguments):
    return line(id=key, method="tools/call", params={"name": name, "arguments": arguments})


class Stage:
    """A temporary home with some windows open, each with servers of its own."""

    def __init__(self, home, windows):
        self.home, self.seen = home, set()
        self.names = [f"{server}{number}" for server in SERVERS for number in range(windows)]
        for name in self.names:
            set_quirks(home, name)
        servers = {server: stdio_server(home, server + "${WINDOW}") for server in SERVERS}
        home.configure(servers, approval="off", search={"semantic": False})
        self.windows = [Window(home, number) for number in range(windows)]

    @property
    def daemon(self):
        (pid,) = daemon_pids(self.home)
        return psutil.Process(pid)

    def descendants(self):
        found = (daemon := self.daemon).children(recursive=True)
        self.seen |= {daemon, *found}
        return found

    def close(self):
        with suppress(ValueError):
            self.descendants()
        for window in self.windows:
            window.process.communicate()
        self.home.run("stop")
        self.left = lasting(
            lambda: (
                {p.pid for p in self.seen if p.is_running() and is_alive(p.pid)} | {*survivors(self.home, *self.names)}
            )
        )


@contextmanager
def staged(windows, seconds):
    """After `seconds` the relays are killed, so that a lost answer fails the run and does not hang it."""
    with tempfile.TemporaryDirectory() as folder:
        stage = Stage(Home(Path(folder)), windows)
        watchdog = threading.Timer(seconds, lambda: [window.process.kill() for window in stage.windows])
        watchdog.start()
        try:
            yield stage
        finally:
            stage.close()
            watchdog.cancel()


@dataclass
class Call:
    tag: int
    server: str
    tool: str
    arguments: dict
    sent_at: float
    seconds: float = 0.0
    answered: bool = False
    error: str = ""


class Traffic:
    """Reads and writes from every window, with some in flight from each."""

    def __init__(self, stage, options):
        self.stage, self.calls = stage, {window: [] for window in stage.windows}
        self.random, self._at_once, self._tags = random.Random(options.seed), options.at_once, count(2)

    @contextmanager
    def flowing(self, more):
        """`more` is asked before each call."""
        with ThreadPoolExecutor(len(self.calls)) as pool:
            flows = [pool.submit(self._flow, window, more) for window in self.calls]
            yield
        for flow in flows:
            flow.result()

    def _flow(self, window, more):
        waiting = {}
        with suppress(ValueError, OSError):  # The relay has ended, and its calls count as lost.
            while True:
                while len(waiting) < self._at_once and more(tag := next(self._tags)):
                    server, tool = self.random.choice(SERVERS), self.random.choice(("read", "write"))
                    arguments = {"do": "wait", "seconds": round(self.random.uniform(0, 0.02), 3), "tag": tag}
                    waiting[tag] = Call(tag, server, tool, arguments, time.monotonic())
                    self.calls[window].append(waiting[tag])
                    window.send(call_line(tag, f"{server}.{tool}", **arguments))
                if not waiting:
                    return
                tag, text, failed = window.reply()
                call = waiting.pop(tag)
                call.seconds, call.error = time.monotonic() - call.sent_at, text if failed else ""
                call.answered = not failed and text == json.dumps(call.arguments)

    def findings(self):
        """The figures, and the counts that must be 0."""
        calls = [call for some in self.calls.values() for call in some]
        runs = Counter(event["tag"] for name in self.stage.names for event in self.stage.home.events(name, "call"))
        answered = sum(call.answered for call in calls)
        failed = [call for call in calls if call.server in call.error or "was restarted" in call.error]
        writes = [call for call in calls if call.tool == "write"]
        times = [call.seconds * 1000 for call in calls]
        return {
            "Calls": f"{len(calls):,} from {len(self.calls)} windows",
            "Time per call": f"median {statistics.median(times):.0f} ms, 99th percentile {p99(times):.0f} ms",
            "Own answer": f"{answered:,}",
            "Clear error": f"{len(failed):,}, of which {sum('may have run' in c.error for c in failed):,} may have run",
            "Reads that ran twice": sum(runs[call.tag] == 2 for call in calls if call.tool == "read"),
        }, {
            "Calls with no answer, a wrong one or an unclear error": len(calls) - answered - len(failed),
            "Writes that ran twice": sum(runs[call.tag] > 1 for call in writes),
            "Writes that ran, with an error that hides it": sum(
                runs[call.tag] > 0 and bool(call.error) and "may have run" not in call.error for call in writes
            ),
            f"Under {LEAST_ANSWERED:.0%} answered": answered < LEAST_ANSWERED * len(calls),
        }


def kill_servers(options):
    megabytes, files, killed = [], [], []
    with staged(options.windows, options.seconds) as stage:
        traffic, daemon = Traffic(stage, options), stage.daemon

        def more(tag):
            if tag % CALLS_PER_SAMPLE == 0:
                megabytes.append(daemon.memory_info().rss / 1e6)
                files.append(daemon.num_fds())
            if traffic.random.random() < 1 / CALLS_PER_KILL:  # Whatever it is doing, even starting.
                name = traffic.random.choice(stage.names)
                for process in stage.descendants():
                    with suppress(psutil.NoSuchProcess):
                        if process.cmdline()[-1:] == [name]:
                            process.kill()
                            killed.append(name)
            return tag < options.calls + 2

        with traffic.flowing(more):
            pass
        zombies = lasting(lambda: [child for child in daemon.children() if not is_alive(child.pid)])
        figures, violations = traffic.findings()
        starts = [event for name in stage.names for event in stage.home.events(name, "start")]
    (memory_before, memory_after), (files_before, files_after) = drift(megabytes), drift(files)
    return figures | {
        "Servers killed": len(killed),
        "Daemon's memory": f"{memory_before:.1f} MB, then {memory_after:.1f} MB",
        "Daemon's open files": f"{files_before:g}, then {files_after:g}",
    }, violations | {
        "Starts beside a running copy": sum(not start["alone"] for start in starts),
        "Children not reaped": len(zombies),
        "Processes left": len(stage.left),
        f"Memory grew by over {MOST_GROWTH_MB} MB": memory_after - memory_before > MOST_GROWTH_MB,
        f"Open files grew by over {MOST_EXTRA_FILES}": files_after - files_before > MOST_EXTRA_FILES,
        "No server was killed": not killed,
    }


def kill_daemon(options):
    done, next_calls = threading.Event(), []
    with staged(options.windows, options.seconds) as stage:
        traffic = Traffic(stage, options)

        def first_calls_after(moment):
            """Each window's first call since it heard of the loss, once all of those have ended."""
            found = []
            for calls in traffic.calls.values():
                heard = [c.sent_at + c.seconds for c in calls if c.error and c.sent_at + c.seconds > moment]
                found.append(next((c for c in calls if heard and c.sent_at > min(heard)), None))
            return found if all(call and call.seconds for call in found) else []

        with traffic.flowing(lambda _: not done.is_set()):
            try:
                for _ in range(options.kills):
                    time.sleep(DAEMON_LIFE_SECONDS)
                    stage.descendants()
                    killed_at = time.monotonic()
                    stage.daemon.kill()
                    while not (calls := first_calls_after(killed_at)) and time.monotonic() < killed_at + 60:
                        time.sleep(0.1)
                    next_calls += calls
            finally:
                done.set()
        figures, violations = traffic.findings()
    worked = [call.seconds for call in next_calls if call.answered]
    return figures | {
        "Daemons killed": options.kills,
        "A window's next call": f"median {statistics.median(worked or [0]):.2f} s",
    }, violations | {
        "Next calls that failed": options.kills * options.windows - len(worked),
        "Processes left": len(stage.left),
    }


def heavy_requests(window, size):
    """For each kind, the requests to send at once. They are written out beforehand, which would hold up the timing."""
    rows, is_full = size // ROW_BYTES, size > 2**20
    letters = STORED.search(window.call("alpha.read", do="large", size=200_000))[0]
    argument = call_line(0, "alpha.read", do="ignore", value=[]).replace(
        b"[]", b"[%s]" % b",".join(b'{"id":%d,"name":"abc","price":1.5}' % number for number in range(rows))
    )
    loop = {"code": "while True: pass", "timeout": 3} if is_full else {"code": "1"}
    pattern = "(x|xx)+z" if is_full else "x+"
    return {
        "A result of text": [call_line(0, "alpha.read", do="large", size=size)],
        "A result of rows": [call_line(0, "alpha.read", do="rows", count=rows)],
        "A result of rows as text": [call_line(0, "alpha.read", do="rows", count=rows * 5 // 6, as_text=True)],
        "An error of rows": [call_line(0, "alpha.read", do="rows", count=rows, error=True)],
        "An argument of text": [call_line(0, "alpha.read", do="ignore", value="x" * size)],
        "An argument of rows": [argument],
        "A path into the rows": [call_line(0, "read_result", id="LATEST", path="$.rows[-1]")],
        "Greps that never end": [call_line(key, "read_result", id=letters, grep=pattern) for key in range(2)],
        "Scripts that never end": [call_line(key, "execute_code", **loop) for key in range(limits.PARALLEL_SCRIPTS)],
    }


def small_calls(window, until):
    """One after another, in milliseconds."""
    times = []
    while not (times and until(times)):
        started = time.perf_counter()
        window.call("alpha.read")
        times.append((time.perf_counter() - started) * 1000)
    return times


def heavy_beside_small(options):
    figures, loaded, stored = {}, [], [""]
    with staged(2, options.seconds) as stage, ThreadPoolExecutor(1) as pool:
        (small, heavy), daemon = stage.windows, stage.daemon

        def send(requests):
            for request in requests:
                heavy.send(request.replace(b"LATEST", stored[-1].encode()) if len(request) < 200 else request)
            answers = [heavy.reply()[1] for _ in requests]
            stored.extend(STORED.findall(answers[0]))
            return answers

        def mebibytes():
            return sum(p.memory_info().rss for p in (daemon, psutil.Process(heavy.process.pid))) / 2**20

        for requests in heavy_requests(heavy, 200_000).values():  # So that all the code is loaded.
            send(requests)
        quiet = small_calls(small, lambda times: sum(times) > 5_000)
        before, peak = mebibytes(), 0
        figures["Small calls, with nothing else"] = summary(quiet)
        for kind, requests in heavy_requests(heavy, int(options.mebibytes * 2**20)).items():
            sending = pool.submit(send, requests)
            loaded += (times := small_calls(small, lambda _, sending=sending: sending.done()))
            answer, peak = sending.result()[0], max(peak, mebibytes())
            assert re.search(next(ANSWERS[word] for word in ANSWERS if word in kind), answer), answer
            figures[f"  {kind}"] = summary(times)
            print(f"{kind}: done, at {mebibytes():.0f} MiB", file=sys.stderr)
        kept = lasting(lambda: mebibytes() > before * (1 + MOST_KEPT), seconds=30)
        after = mebibytes()
    slowdown = p99(loaded) / p99(quiet)
    return figures | {
        "Small calls, beside all of those": f"{summary(loaded)}: {slowdown:.1f} times the quiet p99",
        "Memory of the daemon and that relay": f"{before:.0f} MiB, then {after:.0f} MiB; up to {peak:.0f} in between",
    }, {
        f"The p99 grew over {MOST_SLOWDOWN} times": slowdown > MOST_SLOWDOWN,
        f"Memory stayed over {MOST_KEPT:.0%} higher": kept,
        "Processes left": len(stage.left),
    }


def p99(values):
    return sorted(values)[int(len(values) * 0.99)]


def summary(times):
    return f"{len(times):,} in {sum(times) / 1000:.1f} s, p99 {p99(times):.1f} ms, longest {max(times):.0f} ms"


def drift(samples):
    """The medians of the second fifth, by when the daemon is warm, and of the last."""
    fifth = max(len(samples) // 5, 1)
    return statistics.median(samples[fifth : 2 * fifth] or samples), statistics.median(samples[-fifth:])


def lasting(find, seconds=5):
    """What `find` still finds after some grace."""
    deadline = time.monotonic() + seconds
    while (found := find()) and time.monotonic() < deadline:
        time.sleep(0.05)
    return found


PARTS = {"servers": kill_servers, "daemon": kill_daemon, "heavy": heavy_beside_small}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; by default all")
    parser.add_argument("--windows", type=int, default=4)
    parser.add_argument("--at-once", type=int, default=8, help="calls in flight from each window")
    parser.add_argument("--calls", type=int, default=10_000, help="while servers are killed")
    parser.add_argument("--kills", type=int, default=3, help="of the daemon")
    parser.add_argument("--mebibytes", type=float, default=16, help="of a heavy message; the limit allows 63")
    parser.add_argument("--seconds", type=float, default=900, help="a part that takes longer has lost some calls")
    parser.add_argument("--seed", type=int, default=0)
    options, passed = parser.parse_args(), True
    if set(options.parts) - PARTS.keys():
        parser.error(f"the parts are {', '.join(PARTS)}")
    for name in options.parts or PARTS:
        started = time.monotonic()
        figures, violations = PARTS[name](options)
        print(f"{name}, in {time.monotonic() - started:.0f} s")
        for label, value in (figures | violations).items():
            print(f"  {label:<56}{('no', 'yes')[value] if isinstance(value, bool) else value}", flush=True)
        passed &= not any(violations.values())
    print("Passed." if passed else "Failed.")
    sys.exit(0 if passed else 1)


if __name__ == "__main__":
    main()
