"""`toolsift teach`, with a scripted endpoint, with files, and with a real llama-server."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from support.helpers import free_port, tool
from support.llama import MODEL, llama_server

TOOLS = [
    tool("set_valve", "Set a valve's position.", {"valve": {"type": "string"}}),
    tool("read_probe", "Read a soil probe."),
    tool("vent_roof", "Move the roof vents."),
]
WORDS = {"farm.set_valve": "sprinkle", "farm.read_probe": "moisture", "farm.vent_roof": "stuffy"}


class Scripted(BaseHTTPRequestHandler):
    """Answers with what the test put in `server.script`, and after that with a tool's word."""

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        asked = json.loads(request["messages"][-1]["content"])["id"]
        self.server.seen.append({"id": asked, "key": self.headers["Authorization"], **request})
        word = WORDS.get(asked, "word")
        usual = json.dumps({"keywords": word, "message": f"is it {word}?", "paraphrase": f"about {word}"})
        answer = (self.server.script.pop(0) if self.server.script else None) or usual
        self.send_response(answer if isinstance(answer, int) else 200)
        self.send_header("Retry-After", "0")
        self.end_headers()
        body = {"choices": [{"message": {"content": answer}}]} if isinstance(answer, str) else {"error": "no"}
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def endpoint():
    with ThreadingHTTPServer(("127.0.0.1", 0), Scripted) as server:
        server.script, server.seen = [], []
        server.options = ["--endpoint", f"http://127.0.0.1:{server.server_port}", "--model", "m"]
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        yield server
        server.shutdown()


@pytest.fixture
def farm(home):
    home.configure({"farm": home.replay("farm", TOOLS)}, search={"semantic": False})
    return home


def found(home, query):
    return [hit["id"] for hit in home.json("search", query)["hits"]]


def untaught(home, *servers):
    return [entry["id"] for entry in json.loads(home.run("teach", *servers, "--export").stdout)["tools"]]


@pytest.mark.parametrize("home", ["sqlite", "postgres"], indirect=True)
def test_teaching_goes_on_where_it_stopped_and_can_be_forgotten(farm, endpoint):
    farm.env["TOOLSIFT_ENDPOINT_KEY"] = "dummy-key-123456"
    endpoint.script = [None, 500]
    stopped = farm.run("teach", *endpoint.options, code=1)
    assert "Taught 1 of 3 tools" in stopped.stdout and "HTTP 500" in stopped.stderr
    assert farm.run("teach", *endpoint.options).stdout == "Taught 2 of 2 tools.\n"
    assert "already" in farm.run("teach", *endpoint.options).stdout
    first, second, third = WORDS
    assert [request["id"] for request in endpoint.seen] == [first, second, second, third]
    assert {(request["key"], request["model"]) for request in endpoint.seen} == {("Bearer dummy-key-123456", "m")}

    assert found(farm, "moisture") == ["farm.read_probe"]
    assert "moisture" not in farm.run("describe", "farm.read_probe").stdout
    assert "farm" in farm.run("teach", "fram", "--forget", code=1).stderr
    assert farm.run("teach", "--forget").stdout == "Forgot the example requests of 3 tools.\n"
    assert found(farm, "moisture") == []


def test_only_new_and_changed_tools_without_built_in_requests_are_asked_about(home, endpoint):
    browser = [tool(f"puppeteer_{verb}") for verb in ("navigate", "click", "fill", "select", "hover")]
    servers = {"farm": home.replay("farm", TOOLS), "web": home.replay("web", browser)}
    home.configure(servers, search={"semantic": False})
    home.run("teach", *endpoint.options)
    assert [request["id"] for request in endpoint.seen] == list(WORDS)

    home.replay("farm", [*TOOLS[:2], tool("vent_roof", "Open or close the roof."), tool("feed_hens", "Feed them.")])
    home.run("refresh", "farm")
    home.run("approve", "farm", "--yes")
    home.configure(servers, search={"semantic": False, "examples": False})
    assert untaught(home, "farm") == ["farm.vent_roof", "farm.feed_hens"]
    assert len(untaught(home, "web")) == 5


def test_a_busy_or_plain_endpoint_and_a_useless_answer(farm, endpoint):
    endpoint.script = [429, 400, None, "I cannot help with that."]
    done = farm.run("teach", *endpoint.options, code=1)
    assert "Taught 2 of 3 tools" in done.stdout and "nothing usable for farm.read_probe." in done.stderr
    assert ["response_format" in request for request in endpoint.seen] == [True, True, False, False, False]
    assert untaught(farm) == ["farm.read_probe"]


def test_mistakes_name_their_fix(home, endpoint):
    assert "no tools to teach" in home.run("teach", "--export", code=1).stderr
    home.configure({"many": home.replay("many", [tool(f"t{number}") for number in range(9)])})
    for script, message in [([401], "TOOLSIFT_ENDPOINT_KEY"), ([200], "no chat completion"), (["?"] * 5, "in a row")]:
        endpoint.script, endpoint.seen = list(script), []
        assert message in home.run("teach", *endpoint.options, code=1).stderr
        assert len(endpoint.seen) == len(script)
    closed = f"http://127.0.0.1:{free_port()}"
    assert "is running" in home.run("teach", "--endpoint", closed, "--model", "m", code=1).stderr
    assert "go together" in home.run("teach", "--endpoint", closed, code=2).stderr
    assert "one of" in home.run("teach", "--export", "--forget", code=2).stderr


def test_an_agent_teaches_through_files(farm):
    exported = json.loads(farm.run("teach", "--export").stdout)
    assert exported["tools"][0] == {
        "id": "farm.set_valve",
        "description": "Set a valve's position.",
        "parameters": ["valve"],
    }
    assert "--import" in exported["instructions"]
    file = farm.folder / "requests.json"
    file.write_text(json.dumps({"farm.set_valve": ["water the tomatoes"], "farm.read_prob": ["is it dry"]}))
    assert 'Did you mean "farm.read_probe"?' in farm.run("teach", "--import", file, code=1).stderr
    assert untaught(farm) == list(WORDS), "a refused file teaches nothing"

    exported["tools"][0]["examples"] = ["water the tomatoes", "sprinkle"]
    file.write_text(json.dumps(exported))
    done = farm.run("teach", "--import", file)
    assert done.stdout == "Taught 1 tool with 2 requests. `toolsift teach --export` has 2 more.\n"
    assert found(farm, "tomatoes") == ["farm.set_valve"]


@pytest.mark.slow
def test_a_real_llama_server_teaches(farm):
    with llama_server("--temp", "0") as url:
        assert farm.run("teach", "--endpoint", url, "--model", MODEL).stdout == "Taught 3 of 3 tools.\n"
    assert untaught(farm) == []
