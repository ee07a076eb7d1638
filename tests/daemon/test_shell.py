"""Commands from a shell, in sessions of the daemon."""

import base64
import json
import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
from support.helpers import TOOLSIFT, tool
from support.windows import daemon_pids, is_gone, wait_until

KEYWORDS = {"search": {"semantic": False}}
PICTURE = b"\x89PNG hush"
ROWS = [{"id": n, "note": f"row number {n}"} for n in range(4_000)]


def blocks(*content, **more):
    return {"content": list(content), **more}


def test_a_session_keeps_its_servers_between_commands(home, running_daemon):
    server = home.replay("s", [tool("echo", "", {"zip": {"type": "string"}})]) | {"inheritEnv": True}
    home.configure({"s": server}, **KEYWORDS)
    (elsewhere := home.folder / "elsewhere").mkdir()

    def starts():
        return [Path(start["cwd"]).name for start in home.events("s", "start")]

    assert home.run("call", "s.echo", "zip=01234").stdout == '{"zip": "01234"}\n'
    home.env |= {"OLDPWD": "/before", "SHLVL": "7"}
    done = home.run("call", "s.echo", "-", stdin='{"zip": "é"}')
    assert (json.loads(done.stdout), done.stderr, starts()) == ({"zip": "é"}, "", [home.folder.name])

    home.run("call", "s.echo", cwd=elsewhere)
    home.run("call", "s.echo", "--session", "named")
    home.env["TOOLSIFT_SESSION"] = "named"
    assert home.run("run", "-", stdin="(await s.echo(zip='1'))['zip']", cwd=elsewhere).stdout == "1\n"
    assert starts() == [home.folder.name, "elsewhere", home.folder.name]
    assert [(c["kind"], c["name"]) for c in home.json("status")["clients"]] == [
        ("session", n) for n in ("", "", "named")
    ]

    home.env["AWS_PROFILE"] = "production"
    assert "Restarted s, whose settings or variables have changed" in home.run("call", "s.echo").stderr
    assert home.events("s", "start")[-1]["env"]["AWS_PROFILE"] == "production"
    # The daemon writes its log in batches, a moment after it has answered.
    wait_until(lambda: [entry["client"] for entry in home.json("log", "--tool", "s.echo")] == ["cli"] * 6)

    home.env["TOOLSIFT_SESSION"] = "moved"
    (short_lived := home.folder / "short-lived").mkdir()
    home.run("call", "s.echo", cwd=short_lived)
    shutil.rmtree(short_lived, ignore_errors=True)  # Windows keeps a folder that a process is in.
    before = len(starts())
    home.run("call", "s.echo"), home.run("call", "s.echo")
    assert len(starts()) <= before + 1

    home.run("stop")
    assert all(is_gone(start["pid"]) for start in home.events("s", "start"))


def test_output_errors_and_hints(home, running_daemon):
    image = {"type": "image", "mimeType": "image/png", "data": base64.b64encode(PICTURE).decode()}
    blob = {"type": "resource", "resource": {"uri": "file:///../../evil.sh?hush-hush-hush", "blob": image["data"]}}
    results = {
        "rows": blocks({"type": "text", "text": json.dumps(ROWS, indent=1)}),
        "picture": blocks({"type": "text", "text": "key: hush-hush-hush"}, image, blob),
        "csv": blocks({"type": "text", "text": "a,b\r\n1,2\r"}),
        "broken": blocks({"type": "text", "text": "no luck"}, isError=True),
    }
    server = home.replay("s", [tool(name, f"A {name} tool.") for name in results], results=results)
    home.configure({"s": server | {"env": {"TOKEN": "hush-hush-hush"}, "confirm": ["x"]}}, **KEYWORDS)

    assert json.loads(home.run("call", "s.rows").stdout) == ROWS
    preview = home.run("call", "s.rows", "--max-tokens", 300).stdout
    stored = re.search(r"Use `toolsift result (r_[\w-]+)` with --path \(JSONPath\), --grep, or --offset", preview)[1]
    assert len(preview) < 1_200 and json.loads(home.run("result", stored).stdout) == ROWS
    assert json.loads(home.run("result", stored, "--path", "$[7]").stdout) == ROWS[7]
    found = home.run("result", stored, "--grep", "number 12", "--limit", 1, "--context", 0)
    assert found.stdout.count("row number") == 1 and re.search(r"More matches: --offset \d+", found.stderr)
    assert home.run("result", stored, "--offset", -6).stdout.split() == ['"', "}", "]"]
    assert len(home.run("result", stored, "--path", "$[*]", "--max-tokens", 0).stdout.splitlines()) == len(ROWS)
    page = home.run("result", stored, "--max-tokens", 300)
    assert 0 < len(page.stdout) < 1_200 and "Next: --offset" in page.stderr
    assert home.run("call", "s.csv").stdout == "a,b\n1,2\n"

    shown = home.run("call", "s.picture")
    assert "evil.sh?***" in shown.stdout
    assert "key: ***\n[image image/png: --json shows it whole]" in shown.stdout and "--save DIR" in shown.stderr
    _, *paths = home.run("call", "s.picture", "--save", "out").stdout.splitlines()
    assert [(Path(path).parent, Path(path).suffix) for path in paths] == [
        (home.folder / "out", s) for s in (".png", ".bin")
    ]
    assert [Path(path).read_bytes() for path in paths] == [PICTURE, PICTURE]

    assert home.run("call", "s.broken", code=1).stderr == "no luck\n"
    assert "Find the right id with `toolsift search`" in home.run("call", "zzz.zzz", code=1).stderr
    assert "stdin was empty" in home.run("call", "s.rows", "-", code=2).stderr
    said = [
        home.run(*command).stdout
        for command in (["search"], ["search", "tool", "--limit", "1"], ["search", "zebra"], ["describe", "s"])
    ]
    for hint, text in zip(
        ("Pass --server", "--offset 1", "`toolsift search` with", "search --server"), said, strict=True
    ):
        assert hint in text and "_tools" not in text

    home.config.write_text("{")
    assert f"{home.config}, line 1" in home.run("call", "s.rows", code=1).stderr


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal and signals")
def test_confirm_asks_at_the_terminal_and_ctrl_c_cancels(home, running_daemon):
    home.configure(
        {"s": home.replay("s", [tool("pay")]) | {"confirm": ["pay"]}, "chat": home.chatty("chat")}, **KEYWORDS
    )
    assert "there is no terminal to ask on" in home.run("call", "s.pay", stdin="y\n", code=1).stderr
    for answer, code in ((b"n\n", 1), (b"y\n", 0)):
        keyboard, terminal = os.openpty()
        os.write(keyboard, answer)
        done = subprocess.run(
            [*TOOLSIFT, "call", "s.pay", "n=1"], env=home.env, cwd=home.folder, stdin=terminal, capture_output=True
        )
        os.close(keyboard), os.close(terminal)
        assert done.returncode == code and b"Allow a call to s.pay" in done.stderr
    assert len(home.events("s", "call")) == 1

    def hang():
        before = len(home.events("chat", "hanging"))
        pipes = {"stdin": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}
        process = subprocess.Popen([*TOOLSIFT, "call", "chat.hang"], env=home.env, cwd=home.folder, **pipes)
        wait_until(lambda: len(home.events("chat", "hanging")) > before)
        return process

    with hang() as process:
        process.send_signal(signal.SIGINT)
        assert process.wait() == 130
    wait_until(lambda: home.events("chat", "cancelled"))

    with hang() as process:
        psutil.Process(daemon_pids(home)[0]).kill()
        assert "It may have run" in process.stderr.read() and process.wait() == 1
    assert home.json("call", "chat.touch")["content"][0]["text"] == '"touch"'
    assert len(home.events("chat", "hanging")) == 2


def test_without_a_socket_a_command_works_and_says_that_state_will_not_last(home):
    home.configure({"s": home.replay("s", [tool("echo")])}, **KEYWORDS)
    home.config.with_name("run").write_text("in the way")
    done = home.run("call", "s.echo", "n=1", "--json")
    assert json.loads(done.stdout)["content"][0]["text"] == '{"n": "1"}' and "state will not last" in done.stderr
    assert is_gone(home.events("s", "start")[0]["pid"])
    home.config.with_name("run").unlink()
    home.env["TOOLSIFT_DAEMON"] = "0"
    assert "A session needs the daemon" in home.run("call", "s.echo", "--session", "named").stderr


def test_an_idle_session_ends(home):
    (site := home.folder / "site").mkdir()
    (site / "sitecustomize.py").write_text("from toolsift import limits\nlimits.SESSION_IDLE_SECONDS = 0.5\n")
    home.env["PYTHONPATH"] = str(site)
    home.configure({"s": home.replay("s", [tool("echo")], delays={"echo": 1})}, **KEYWORDS)
    assert home.run("call", "s.echo").stdout == "{}\n"
    wait_until(lambda: is_gone(home.events("s", "start")[0]["pid"]))
    assert home.json("status")["clients"] == []
