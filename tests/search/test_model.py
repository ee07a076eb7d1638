"""The embedding model arrives in the background, and keywords answer until then."""

import hashlib
import shutil
import sqlite3
import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from support.helpers import ask, eventually, free_port, hit_ids, tool

from toolsift.defaults import MODEL
from toolsift.search import model

pytestmark = pytest.mark.anyio

TOOLS = [tool("get_forecast", "Get the weather forecast for a city."), tool("pay_invoice", "Pay a bill.")]
PARAPHRASE = "is it raining tomorrow"


@pytest.fixture
def hub(home, model_cache):
    """A model hub on loopback that answers nothing until its gate opens."""
    snapshot = model.find(MODEL).tokenizer.parent

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            server.asked.append(self.path)
            server.gate.wait()
            file = snapshot / self.path.partition("/resolve/")[2].partition("/")[2]
            body = file.read_bytes() if file.is_file() else b""
            self.send_response(200 if body else 404)
            self.send_header("X-Repo-Commit", "c" * 40)
            self.send_header("ETag", f'"{hashlib.sha256(body).hexdigest()}"')
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            return body

        def do_GET(self):
            self.wfile.write(self.do_HEAD())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.gate, server.asked = threading.Event(), []
        server.handle_error = lambda *_: None  # the gateway may hang up
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        home.env |= {"HF_HUB_OFFLINE": "0", "HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}"}
        yield server
        server.gate.set()
        server.shutdown()


async def test_the_model_downloads_once_in_the_background(home, hub):
    home.configure({"s": home.replay("s", TOOLS)})
    async with home.client() as client:

        async def by_meaning():
            return hit_ids(await ask(client, "search_tools", query=PARAPHRASE))[:1] == ["s.get_forecast"]

        await eventually(lambda: hub.asked)
        assert hit_ids(await ask(client, "search_tools", query="weather")) == ["s.get_forecast"]
        assert not await by_meaning()
        assert "keywords only" in home.run("list").stdout
        hub.gate.set()
        await eventually(by_meaning)

    assert all("/resolve/" in path for path in hub.asked), "nothing but the model's files is asked for"
    hub.asked.clear()
    assert home.json("list")["search"]["mode"] == "hybrid"
    async with home.client() as client:
        await eventually(by_meaning)
    assert not hub.asked


def test_with_no_network_keywords_answer(home):
    home.configure({"s": home.replay("s", TOOLS)})
    done = home.run("search", "weather")
    assert hit_ids(done.stdout) == ["s.get_forecast"] and "keywords only" in done.stderr
    assert home.json("list")["search"]["mode"] == "keywords"


def test_an_unreachable_hub_is_reported(home):
    home.env |= {"HF_HUB_OFFLINE": "0", "HF_ENDPOINT": f"http://127.0.0.1:{free_port()}"}
    home.configure({"s": home.replay("s", TOOLS)})
    assert "Connection refused" in home.run("search", "weather").stderr


def test_another_model_from_the_hub_or_a_folder(home, hub):
    hub.gate.set()
    servers = {"s": home.replay("s", TOOLS)}
    home.configure(servers, search={"model": "someone/another"})
    assert hit_ids(home.run("search", PARAPHRASE).stdout)[0] == "s.get_forecast"
    assert all(path.startswith("/someone/another/") for path in hub.asked)

    home.configure(servers, search={"model": "./mine"})
    assert "tokenizer.json" in home.run("search", PARAPHRASE).stderr
    folder, files = home.config.with_name("mine"), model.find(MODEL)
    folder.mkdir()
    shutil.copy(files.tokenizer, folder)
    (folder / "model.onnx").write_text("not a model")
    assert "Could not load" in home.run("search", PARAPHRASE).stderr
    shutil.copy(files.weights, folder / "model.onnx")
    assert hit_ids(home.run("search", PARAPHRASE).stdout)[0] == "s.get_forecast"


def test_only_a_changed_tool_is_embedded_again(semantic_home):
    def vectors():
        with closing(sqlite3.connect(semantic_home.config.with_name("toolsift.db"))) as db:
            return set(db.execute("SELECT rowid, key FROM vectors"))

    semantic_home.configure({"s": semantic_home.replay("s", TOOLS)}, approval="off")
    semantic_home.run("refresh")
    before = vectors()
    semantic_home.replay("s", [TOOLS[0], tool("pay_invoice", "Settle a debt.")])
    semantic_home.run("refresh")
    assert len(before) == 2 and len(vectors() - before) == 1


def test_semantic_search_can_be_switched_off(home, hub):
    hub.gate.set()
    home.configure({"s": home.replay("s", TOOLS)}, search={"semantic": False})
    home.run("refresh")
    assert not hit_ids(home.run("search", PARAPHRASE).stdout)
    assert "search.semantic" in home.run("list").stdout
    assert not hub.asked
