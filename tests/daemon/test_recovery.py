"""The client never sees its server exit, and no call is sent twice."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import psutil
import pytest
from support.helpers import ask, eventually, text, tool
from support.windows import Window, daemon_pids, is_gone, wait_until

KEYWORDS = {"search": {"semantic": False}}


def kill_daemon(home):
    (pid,) = wait_until(lambda: daemon_pids(home))
    psutil.Process(pid).kill()
    wait_until(lambda: is_gone(pid))
    return pid


@pytest.mark.windows
def test_a_window_outlives_its_daemon(home, running_daemon):
    pay = home.replay("s", [tool("pay"), tool("echo")]) | {"confirm": ["pay"]}
    home.configure({"chat": home.chatty("chat"), "s": pay}, **KEYWORDS)
    with Window(home, roots=["file:///one"]) as window:
        assert "result" in window.reply(window.start("resources/subscribe", uri="toolsift://chat/note://a"))
        window.call("s.echo")
        hanging, paying = window.start_call("chat.hang"), window.start_call("s.pay", cents=1)
        old_question = window.next("elicitation/create")["id"]
        wait_until(lambda: home.events("chat", "hanging"))

        first = kill_daemon(home)
        for key in (hanging, paying):
            assert window.reply(key)["result"]["isError"] and "may have run" in window.text(key)
        assert window.next("notifications/cancelled")["params"]["requestId"] == old_question
        wait_until(lambda: is_gone(home.events("s", "start")[0]["pid"]))

        # A yes to the dead daemon's question must not count for the new one's, which it numbers alike.
        paying = window.start_call("s.pay", cents=1_000_000)
        new_question = window.next("elicitation/create")["id"]
        for stale in range(old_question + 3):
            window.send(id=stale, result={"action": "accept", "content": {}})
        window.send(id=new_question, result={"action": "decline"})
        assert "did not allow" in window.text(paying)
        assert [call["name"] for call in home.events("s", "call")] == ["echo"]

        wait_until(lambda: len(home.events("chat", "listening")) == 2)
        window.call("chat.touch")
        assert window.next("notifications/resources/updated")["params"]["uri"] == "toolsift://chat/note://a"
        assert "file:///one" in window.call("chat.roots") and len(home.events("chat", "hanging")) == 1

        (second,) = daemon_pids(home)
        assert "1 open window will start another" in home.run("stop").stderr
        assert is_gone(home.events("s", "start")[1]["pid"])
        assert window.call("s.echo", n=1) == '{"n": 1}'
        assert len({first, second, *daemon_pids(home)}) == 3
        assert not [message for message in window.unasked if message["method"] == "notifications/progress"]
    assert window.stderr == ""


def test_where_no_other_daemon_can_be_had_the_window_gets_a_process_of_its_own(home):
    home.configure({"s": home.replay("s", [tool("echo")])}, **KEYWORDS)
    with Window(home) as window:
        window.call("s.echo")
        (start := home.config.with_name("run") / "start").unlink()
        start.mkdir()
        kill_daemon(home)
        assert window.call("s.echo", n=2) == '{"n": 2}'
        assert "runs without the daemon" in window.stderr and not daemon_pids(home)
    assert all(is_gone(start["pid"]) for start in home.events("s", "start"))


def test_a_server_that_wants_a_login_costs_no_restart(home, running_daemon):
    class Refusing(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.send_error(401)

    with HTTPServer(("127.0.0.1", 0), Refusing) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/mcp"
        home.configure({"s": home.replay("s", [tool("echo")]), "web": {"url": url}}, **KEYWORDS)
        with Window(home) as window:
            window.call("s.echo")
            before = daemon_pids(home)
            assert "login" in window.text(window.start_call("web.pay"))
            window.call("s.echo")
            assert daemon_pids(home) == before and len(home.events("s", "start")) == 1
        server.shutdown()


def test_while_a_broken_config_prevents_a_restart_calls_say_so(home, running_daemon):
    home.configure({"chat": home.chatty("chat")}, **KEYWORDS)
    with Window(home) as window:
        hanging = window.start("tools/call", name="chat.hang", arguments={}, _meta=None)
        wait_until(lambda: home.events("chat", "hanging"))
        good = home.config.read_text()
        home.config.write_text("{")
        kill_daemon(home)
        assert "may have run" in window.text(hanging)
        assert f"this was not run. {home.config}, line 1" in window.text(window.start_call("chat.count"))
        home.config.write_text(good)
        wait_until(lambda: not window.reply(window.start_call("chat.count"))["result"].get("isError"))


@pytest.mark.anyio
async def test_a_client_of_the_newer_era_keeps_its_subscriptions(home, running_daemon):
    home.configure({"chat": home.chatty("chat", "modern")}, **KEYWORDS)
    home.warm_start = None
    async with home.client() as client, client.listen(resource_subscriptions=["note://a"]) as events:
        await eventually(
            lambda: len([e for e in home.events("chat", "listening") if "resourceSubscriptions" in e]) == 1
        )
        kill_daemon(home)
        await eventually(
            lambda: len([e for e in home.events("chat", "listening") if "resourceSubscriptions" in e]) == 2
        )
        assert json.loads(await ask(client, "chat.touch")) == "touch"
        assert (await anext(aiter(events))).uri == "note://a"
        assert "count" in text(await client.call_tool("chat.count", {}))
