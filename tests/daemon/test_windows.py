"""Several windows on one daemon, each as if it had a process of its own."""

import json
import os
import shutil
import sys

import psutil
import pytest
from support.helpers import SERVERS, hit_ids, tool
from support.windows import Window, daemon_pids, is_gone, wait_until

from toolsift import limits
from toolsift.config import secrets
from toolsift.errors import ConfigError

KEYWORDS = {"search": {"semantic": False}}


def test_a_window_keeps_its_own_folder_variables_roots_questions_and_servers(home):
    for side in ("left", "right"):
        (folder := home.folder / side).mkdir()
        shutil.copy(SERVERS / "replay.py", folder / "server.py")
        (folder / "tools.json").write_text(json.dumps({"tools": [tool(f"{side}_only")]}))
    local = {"command": sys.executable, "args": ["-S", "./server.py", "tools.json", str(home.folder / "local.journal")]}
    servers = {"local": local | {"inheritEnv": True}, "chat": home.chatty("chat"), "keyed": {"command": "${PROGRAM}"}}
    home.configure(servers, approval="off", **KEYWORDS)

    def window(side, **variables):
        variables |= {"WHO": side, "PATH": f"{home.folder / side}{os.pathsep}{os.environ['PATH']}"}
        return Window(home, folder=home.folder / side, variables=variables, roots=[f"file:///{side}"]).open()

    with window("left", LEFT_ONLY="a value of the first") as left, window("right", PROGRAM="absent") as right:
        (daemon,) = daemon_pids(home)
        assert not {"WHO", "LEFT_ONLY"} & psutil.Process(daemon).environ().keys()
        assert not psutil.Process(daemon).cwd().startswith(str(home.folder))
        assert "PROGRAM is not set" in left.stderr and "PROGRAM is not set" not in right.stderr
        wait_until(lambda: "keyed could not start" in right.stderr)

        for side, one in (("left", left), ("right", right)):
            one.call(f"local.{side}_only")
            assert hit_ids(one.call("search_tools", query="left_only right_only")) == [f"local.{side}_only"]
            assert json.loads(one.call("chat.roots")) == {"roots": [{"uri": f"file:///{side}"}]}
        starts = {start["env"]["WHO"]: start for start in home.events("local", "start")}
        for side, start in starts.items():
            assert start["cwd"] == str(home.folder / side) == start["env"]["PATH"].split(os.pathsep)[0]
        assert len(home.events("local", "start")) == 2 and "LEFT_ONLY" not in starts["right"]["env"]

        keys = [one.start_call("chat.ask") for one in (left, right)]
        assert keys[0] == keys[1]
        for side, one in (("left", left), ("right", right)):
            one.send(id=one.next("elicitation/create")["id"], result={"action": "accept", "content": {"side": side}})
        assert [json.loads(one.text(keys[0]))["content"]["side"] for one in (left, right)] == ["left", "right"]
        assert "keyed could not start" not in left.stderr

        status = home.json("status")
        assert (status["running"], status["pid"], status["others"]) == (True, daemon, [])
        assert [(c["name"], c["folder"]) for c in status["clients"]] == [("t", str(home.folder / s)) for s in starts]
        chats = [server for client in status["clients"] for server in client["servers"] if server["name"] == "chat"]
        assert len({chat["pid"] for chat in chats}) == 2 and all(chat["memory"] > 2**20 for chat in chats)
        assert 'chat runs 2 times. If it keeps no state for a window, "perWindow": false' in home.run("status").stdout

        assert left.close() == 0
        assert is_gone(chats[0]["pid"]) and not is_gone(chats[1]["pid"])
        right.start_call("chat.hang")
        wait_until(lambda: home.events("chat", "hanging"))
        for process in psutil.Process(right.process.pid).children():  # On Windows, a venv's launcher is in between.
            process.kill()
        right.process.kill()
        wait_until(lambda: is_gone(chats[1]["pid"]))
    assert daemon_pids(home) == [daemon]


def test_per_window_false_shares_a_server_only_where_launch_folder_and_roots_agree(home, running_daemon):
    home.configure({"s": home.replay("s", [tool("echo")]), "chat": home.chatty("chat")}, perWindow=False, **KEYWORDS)
    home.run("refresh")
    (elsewhere := home.folder / "elsewhere").mkdir()

    def pids():
        return [next(s["pid"] for s in c["servers"] if s["name"] == "s") for c in home.json("status")["clients"]]

    a, b = (Window(home, roots=["file:///one"], variables={"NOT_INHERITED": side}).open() for side in "ab")
    other_roots, other_folder = Window(home, roots=["file:///two"]).open(), Window(home, folder=elsewhere).open()
    with a, b, other_roots, other_folder:
        for one in (a, b, other_roots, other_folder):
            one.call("s.echo")
        texts = {one: [f"{id(one)}-{n}" * 5_000 for n in range(3)] for one in (a, b)}
        keys = {one: [one.start_call("s.echo", text=text[:20_000]) for text in texts[one]] for one in texts}
        for one in texts:
            assert all(text[:30] in one.text(key) for key, text in zip(keys[one], texts[one], strict=True))
        first, second, *others = pids()
        assert first == second and len({first, *others}) == 3

        assert a.call("chat.roots") == b.call("chat.roots") == json.dumps({"roots": [{"uri": "file:///one"}]})
        a.roots = ["file:///moved"]
        a.send(method="notifications/roots/list_changed")
        daemon, uri = psutil.Process(daemon_pids(home)[0]), "toolsift://chat/note://a"
        before = set(daemon.children())
        wait_until(lambda: a.reply(a.start("resources/read", uri=uri)) and set(daemon.children()) - before)
        assert "moved" in a.call("chat.roots")
        assert "file:///one" in b.call("chat.roots")

        a.close()
        b.call("s.echo")
        assert pids()[0] == first
        b.close()
        assert is_gone(first)


def test_each_window_hears_once_that_a_shared_server_has_failed(home, running_daemon):
    program = shutil.copy(SERVERS / "replay.py", home.folder / "server.py")
    (home.folder / "tools.json").write_text(json.dumps({"tools": [tool("echo")]}))
    server = {"command": sys.executable, "args": ["-S", str(program), "tools.json", str(home.folder / "s.journal")]}
    home.configure({"s": server}, perWindow=False, **KEYWORDS)
    home.run("refresh")  # Otherwise the last process to start may be one that is only listed.
    with Window(home) as a, Window(home) as b:
        assert a.call("s.echo") == b.call("s.echo")
        program.unlink()
        psutil.Process(pid := home.events("s", "start")[-1]["pid"]).kill()
        wait_until(lambda: is_gone(pid) and "could not start" in a.text(a.start_call("s.echo")))
        wait_until(lambda: "could not start" in b.stderr)
    assert [one.stderr.count("could not start") for one in (a, b)] == [1, 1]


def test_windows_that_start_together_make_one_daemon_and_list_each_server_once(home):
    gate = home.folder / "gate"
    home.configure({name: home.replay(name, [tool("ping")], gate=str(gate)) for name in "ab"}, **KEYWORDS)
    windows = [Window(home) for _ in range(10)]
    for window in windows:
        window.open()
    gate.touch()
    for window in windows:
        wait_until(lambda window=window: hit_ids(window.call("search_tools", query="ping")) == ["a.ping", "b.ping"])
    assert [len(home.events(name, "start")) for name in "ab"] == [1, 1]
    assert home.config.with_name("daemon.log").read_text().count("has started") == 1
    assert [window.close() for window in windows] == [0] * 10


def test_a_slow_keyring_or_a_broken_config_holds_up_no_other_window(home):
    (backends := home.folder / "backends").mkdir()
    (backends / "gated.py").write_text(
        "import os, pathlib, time, keyring.backend\n"
        "class Keyring(keyring.backend.KeyringBackend):\n"
        "    priority = 1\n"
        "    def set_password(self, *_): pass\n"
        "    def get_password(self, *_):\n"
        "        pathlib.Path(os.environ['GATE'] + '.reached').touch()\n"
        "        while not os.path.exists(os.environ['GATE']): time.sleep(0.02)\n"
        "        return 'from-the-keyring'\n"
    )
    gate, slow_config, broken = (home.folder / name for name in ("gate", "slow.json", "broken.json"))
    home.env["PYTHONPATH"] = str(backends)
    keyring = {"PYTHON_KEYRING_BACKEND": "gated.Keyring", "GATE": str(gate)}
    home.config.with_name("secrets.json").write_text(json.dumps({"secrets": {"KEY": {"setAt": 1}}}))
    home.configure({"s": home.replay("s", [tool("echo")])}, **KEYWORDS)
    slow = home.replay("slow", [tool("echo")]) | {"env": {"KEY": "${secret:KEY}"}}
    slow_config.write_text(json.dumps({"mcpServers": {"slow": slow}, **KEYWORDS}))
    broken.write_text("{")

    with Window(home).open() as quick, Window(home, "--config", slow_config, variables=keyring) as waiting:
        wait_until(gate.with_name("gate.reached").exists)
        with Window(home, "--config", broken) as refused:
            assert refused.process.wait() == 1 and f"Error: {broken}, line 1" in refused.stderr
        assert quick.call("s.echo", n=1) == '{"n": 1}'
        gate.touch()
        waiting.call("slow.echo")
        assert home.events("slow", "start")[0]["env"]["KEY"] == "from-the-keyring"
        assert len(daemon_pids(home)) == 1


def test_a_keyring_that_never_answers_is_given_up(home, monkeypatch):
    (home.folder / "keyring.py").write_text("import time; time.sleep(600)")
    home.config.with_name("secrets.json").write_text(json.dumps({"secrets": {"KEY": {"setAt": 1}}}))
    monkeypatch.setenv("TOOLSIFT_HOME", str(home.config.parent))
    monkeypatch.setattr(limits, "KEYRING_SECONDS", 0.2)
    with pytest.raises(ConfigError, match=r"cannot be read here \(TimeoutExpired\)"):
        secrets.get("KEY", home.env | {"PYTHONPATH": str(home.folder)})


def test_a_keyring_that_had_no_value_is_asked_again_for_the_next_window(home):
    (home.folder / "late.py").write_text(
        "import os, keyring.backend\n"
        "class Keyring(keyring.backend.KeyringBackend):\n"
        "    priority = 1\n"
        "    def set_password(self, *_): pass\n"
        "    def get_password(self, *_): return os.environ.get('UNLOCKED')\n"
    )
    home.env |= {"PYTHONPATH": str(home.folder), "PYTHON_KEYRING_BACKEND": "late.Keyring"}
    home.config.with_name("secrets.json").write_text(json.dumps({"secrets": {"KEY": {"setAt": 1}}}))
    home.configure({"s": home.replay("s", [tool("echo")]) | {"env": {"KEY": "${secret:KEY}"}}}, **KEYWORDS)
    with Window(home).open() as early, Window(home, variables={"UNLOCKED": "a value"}) as later:
        assert "the secret KEY is not set" in early.stderr
        later.call("s.echo")
