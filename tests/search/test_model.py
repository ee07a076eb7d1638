"""The embedding model arrives in the background, and keywords answer until then."""

import hashlib
import shutil
import sqlite3
import threading
from contextlib import closing
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from support.helpers import ask, eventually, free_port, hit_ids, tool

from toolsift import ToolsiftError
from toolsift.catalog.tool import Tool
from toolsift.defaults import MODEL, MODEL_REVISION
from toolsift.search import model
from toolsift.search.passages import vector_key
from toolsift.store.store import Store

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
            failure = next((status for part, status in server.failing.items() if part in self.path), None)
            self.send_response(failure or (200 if body else 404))
            self.send_header("X-Repo-Commit", MODEL_REVISION)
            self.send_header("ETag", f'"{hashlib.sha256(body).hexdigest()}"')
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            return body

        def do_GET(self):
            self.wfile.write(self.do_HEAD())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.gate, server.asked, server.failing = threading.Event(), [], {}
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
        early = await ask(client, "search_tools", query="weather")
        assert hit_ids(early) == ["s.get_forecast"] and "By keywords alone" in early and "not ready yet" in early
        assert not await by_meaning()
        assert "keywords only" in home.run("list").stdout
        hub.gate.set()
        await eventually(by_meaning)
        assert "keywords alone" not in await ask(client, "search_tools", query="weather")

    assert all(f"/resolve/{MODEL_REVISION}/" in path for path in hub.asked), (
        "nothing but the model's files is asked for"
    )
    hub.asked.clear()
    assert home.json("list")["search"]["mode"] == "hybrid"
    async with home.client() as client:
        await eventually(by_meaning)
    assert not hub.asked


def test_with_no_network_keywords_answer(home):
    home.configure({"s": home.replay("s", TOOLS)})
    done = home.run("search", "weather")
    assert hit_ids(done.stdout) == ["s.get_forecast"] and "keywords only" in done.stderr
    assert "HF_HUB_OFFLINE" in done.stderr and "search by meaning is unavailable" in done.stdout
    assert home.json("list")["search"]["mode"] == "keywords"


def test_an_unreachable_hub_is_reported(home):
    home.env |= {"HF_HUB_OFFLINE": "0", "HF_ENDPOINT": f"http://127.0.0.1:{free_port()}"}
    home.configure({"s": home.replay("s", TOOLS)})
    assert "Connection refused" in home.run("search", "weather").stderr


def test_a_failed_download_names_its_cause_and_leaves_no_half_model(home, hub):
    hub.gate.set()
    home.configure({"s": home.replay("s", TOOLS)}, search={"model": "someone/another"})
    for failing, said in (({"another": 401}, "Check the name"), ({"1_Pooling": 403}, "connection to 127.0.0.1")):
        hub.failing = failing
        assert said in home.run("search", "weather").stderr
    assert not any(path.endswith(".onnx") for path in hub.asked)


def test_only_the_default_model_is_tuned_and_its_vectors_are_its_own(semantic_home):
    def cosine(**search):
        semantic_home.configure({"s": semantic_home.replay("s", TOOLS)}, search=search)
        return semantic_home.json("search", PARAPHRASE, "--explain")["hits"][0]["explain"]["cosine"]

    files = model.find(MODEL)
    plain = model.Model(replace(files, tuned=False))
    untuned = plain.embed_tool(Tool("s", TOOLS[0]))
    # An earlier version stored its vectors under the model's bare name.
    with Store(semantic_home.config.parent) as store:
        store.save_vectors({vector_key(MODEL, Tool("s", TOOLS[0])): untuned.tobytes()})
    tuned = model.Model(files)
    assert cosine() == pytest.approx(tuned.embed_tool(Tool("s", TOOLS[0])) @ tuned.embed(PARAPHRASE), abs=1e-5)
    assert cosine(model=str(files.tokenizer.parent)) == pytest.approx(untuned @ plain.embed(PARAPHRASE), abs=1e-5)
    assert tuned.embed(PARAPHRASE) @ plain.embed(PARAPHRASE) < 0.95


def test_damaged_weights_are_refused_rather_than_tuned(model_cache, tmp_path):
    files, damaged = model.find(MODEL), tmp_path / "model.onnx"
    damaged.write_bytes(files.weights.read_bytes()[:-1])
    with pytest.raises(ToolsiftError, match="not the file that the hub published"):
        model.Model(replace(files, weights=damaged))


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
    answer = home.run("search", PARAPHRASE).stdout
    assert not hit_ids(answer) and "keywords alone" not in answer
    assert "search.semantic" in home.run("list").stdout
    assert not hub.asked
