"""What one window does, or fails to do, costs the others nothing."""

import os
import re
import signal
import time

import psutil
from support.helpers import TOOLSIFT
from support.servers.misbehaving_control import stdio_server
from support.windows import Window, daemon_pids, is_gone, wait_until

from toolsift import limits

KEYWORDS = {"search": {"semantic": False}}


def stored(window, **arguments):
    return re.search(r"r_[\w-]{8,}", window.call("s.read", **arguments))[0]


def flood(window, count):
    arguments = {"do": "flood_progress", "count": count}
    return window.start("tools/call", name="s.read", arguments=arguments, _meta={"progressToken": "p"})


def progress_of(window):
    found = [message["params"]["progress"] for message in window.unasked if message["method"].endswith("/progress")]
    window.unasked.clear()
    return found


def test_a_window_gets_only_its_share_of_queries_and_of_a_shared_server(home, running_daemon):
    home.configure({"s": stdio_server(home, "s")}, perWindow=False, **KEYWORDS)
    with Window(home) as greedy, Window(home) as modest:
        letters, rows = stored(greedy, do="large", size=300_000), stored(modest, do="rows", count=5_000)
        greps = [greedy.start_call("read_result", id=letters, grep="(x|xx)+z") for _ in range(44)]
        daemon = psutil.Process(daemon_pids(home)[0])
        wait_until(lambda: len(daemon.children()) >= 4)  # Two queries, the server, and the shell that would end it.
        assert modest.call("read_result", id=rows, path="$.rows[-1].id").startswith("4999")
        assert "s.read" in modest.call("search_tools", query="read")
        for key in greps:
            greedy.send(method="notifications/cancelled", params={"requestId": key})

        share = limits.CALLS_PER_SERVER // 2
        for _ in range(share):
            greedy.start_call("s.read", do="wait", tag="waits")
        wait_until(lambda: sum(call["tag"] == "waits" for call in home.events("s", "call")) == share)
        assert "this client has half of its calls in flight" in greedy.text(greedy.start_call("s.read"))
        assert modest.call("s.read", n=1) == '{"n": 1}'


def test_a_window_that_stops_reading_loses_only_progress_and_holds_up_nobody(home, running_daemon):
    home.configure({"s": stdio_server(home, "s")}, perWindow=False, **KEYWORDS)
    with Window(home) as deaf, Window(home) as other:
        other.call("s.read")
        deaf.reply(flood(deaf, 2_000))
        assert progress_of(deaf) == list(range(2_000))

        deaf.reading.clear()
        key = flood(deaf, 4_000)
        assert other.call("s.read", n=1) == '{"n": 1}'
        wait_until(lambda: len(home.events("s", "flooded")) == 2)
        deaf.reading.set()
        assert "flood_progress" in deaf.text(key)
        assert len(kept := progress_of(deaf)) < 4_000 and kept == sorted(kept)
        assert "that a client is not reading" in deaf.stderr + other.stderr

        deaf.reading.clear()
        flood(deaf, 1_000)
        wait_until(lambda: len(home.events("s", "flooded")) == 3)
        deaf.process.terminate()
        wait_until(lambda: is_gone(deaf.process.pid))
        assert other.call("s.read", n=2) == '{"n": 2}'


def test_the_daemon_raises_its_limit_on_open_files_but_no_server_gets_another_windows(home):
    names = [f"s{number}" for number in range(12)]
    home.configure({name: stdio_server(home, name) for name in names}, **KEYWORDS)

    def window(limit):
        return Window(home, command=["sh", "-c", f'ulimit -Sn {limit} && exec "$@"', "sh", *TOOLSIFT]).open()

    with window(48) as first, window(300) as second:
        assert {first.call(f"{name}.read", do="open_files") for name in names} == {"48"}
        assert second.call("s0.read", do="open_files") == "300"
        assert psutil.Process(daemon_pids(home)[0]).num_fds() > 48


def test_an_answer_that_came_while_the_daemon_slept_is_delivered(home, running_daemon):
    home.configure({"s": stdio_server(home, "s") | {"timeout": 1.5}}, **KEYWORDS)
    with Window(home) as window:
        window.call("s.read")
        (daemon,) = daemon_pids(home)
        key = window.start_call("s.read", do="wait", seconds=1, tag="slept")
        wait_until(lambda: home.events("s", "call")[-1]["tag"] == "slept")
        os.kill(daemon, signal.SIGSTOP)
        try:
            time.sleep(2)
        finally:
            os.kill(daemon, signal.SIGCONT)
        assert "slept" in window.text(key) and daemon_pids(home) == [daemon]
