"""`toolsift doctor`."""

import sqlite3
import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from support.helpers import tool


def findings(home, *arguments, code):
    report = home.json("doctor", *arguments, code=code)
    assert report["ok"] == (code == 0)
    found = {}
    for check in report["checks"]:
        found[check["subject"]] = found.get(check["subject"], "") + f"{check['status']}: {check['detail']}\n"
    return found


@pytest.fixture
def locked_door():
    """A local server that answers 401 to everything, and notes the paths asked for."""

    class Refuse(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            server.asked.append(self.path)
            self.send_response(401)
            self.send_header("WWW-Authenticate", "Bearer")
            self.send_header("Content-Length", "0")
            self.end_headers()

        do_GET = do_HEAD = do_POST  # noqa: N815

    with ThreadingHTTPServer(("127.0.0.1", 0), Refuse) as server:
        server.asked, server.url = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def test_warnings_do_not_fail_and_the_model_is_not_fetched(home, locked_door):
    home.env |= {"HF_HUB_OFFLINE": "0", "HF_ENDPOINT": locked_door.url}
    home.configure({"s": home.replay("s", [tool("echo")]) | {"autoApprove": []}})
    report = home.run("doctor").stdout
    assert "ok       s: lists 1 tool." in report and "ok       Store:" in report
    assert "autoApprove" in report and "`toolsift refresh` fetches it" in report
    assert report.endswith("0 problems, 2 warnings.\n")
    assert locked_door.asked == []


def test_each_servers_trouble_comes_with_its_fix(home, locked_door):
    flawed = [tool("twice", "One"), tool("twice", "Two"), tool("odd", properties={"n": {"type": "whole"}})]
    home.configure(
        {
            "good": home.replay("good", [tool("echo")]),
            "off": home.replay("off", []) | {"disabled": True},
            "missing": {"command": "no-such-program"},
            "typo": {"command": "x", "readonly": True},
            "private": {"url": f"{locked_door.url}/mcp"},
            "held": home.replay("held", [tool("echo")]) | {"approval": "strict"},
            "flawed": home.replay("flawed", flawed),
        }
    )
    found = findings(home, code=1)
    for name, (status, words) in {
        "good": ("ok", "1 tool"),
        "off": ("ok", "disabled"),
        "missing": ("problem", "Install it"),
        "typo": ("problem", 'Did you mean "readOnly"'),
        "private": ("problem", "Run `toolsift login private`"),
        "held": ("problem", "1 held. Run `toolsift pending`"),
        "flawed": ("warning", "listed twice"),
    }.items():
        assert found[name].startswith(status) and words in found[name], found[name]
    assert 'No valid input schema in "odd".' in found["flawed"]
    assert not home.events("off", "start")


def test_a_server_that_once_worked_is_started_again(home):
    home.configure({"s": home.replay("s", [tool("echo")])}, search={"semantic": False})
    assert all(text.startswith("ok") for text in findings(home, code=0).values())
    (home.folder / "s.catalog.json").unlink()
    assert findings(home, code=1)["s"].startswith("problem")


def test_a_broken_or_missing_config_is_a_finding(home):
    home.config.write_text('{\n"mode": "fast"}')
    found = findings(home, code=1)
    assert found["Config"].startswith("problem") and "line 2" in found["Config"]
    assert found["Store"].startswith("ok")
    assert "no config file" in findings(home, "--config", "absent.json", code=1)["Config"]


def test_damage_to_the_store_and_the_model_is_found_and_servers_are_still_checked(home):
    (model := home.folder / "model").mkdir()
    for name in ("tokenizer.json", "model.onnx"):
        (model / name).write_text("cut short")
    home.configure({"s": home.replay("s", [tool("echo")])}, search={"model": str(model)})
    home.run("token", "list")
    # Damage that opening the store does not notice.
    with closing(sqlite3.connect(file := home.config.parent / "toolsift.db")) as database:
        [(page,)] = database.execute("SELECT rootpage FROM sqlite_master WHERE name = 'vectors'")
        [(size,)] = database.execute("PRAGMA page_size")
    with file.open("r+b") as stream:
        stream.seek((page - 1) * size)
        stream.write(b"\xff" * size)
    found = findings(home, code=1)
    assert found["Store"].startswith("problem") and "Move it aside" in found["Store"]
    assert found["Search model"].startswith("problem")
    assert found["s"].startswith("ok")


def test_a_good_model_loads(semantic_home):
    assert findings(semantic_home, code=0)["Search model"].startswith("ok")
