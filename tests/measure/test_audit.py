"""`toolsift audit`."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from support.helpers import ask, free_port, shared, tool

from toolsift.defaults import MODEL

TOOLS = [tool("used", "Naïve words. " * 200, {"a": {"type": "string"}}), tool("unused", "Other words.")]


def test_the_real_catalogs(home):
    report = home.json("audit", *sorted(shared("servers").glob("*.json")), "--context", "64k")
    assert (report["tools"], report["tokens"], len(report["servers"])) == (1187, 348_131, 34)
    assert report["share"] == 348_131 / 64_000 and report["heaviest"][0]["tokens"] == 6_371
    direct = {row["detail"]: row["definitionTokens"] for row in report["modes"] if row["mode"] == "direct"}
    print(direct)
    assert direct["lite"] <= 0.35 * direct["full"] and direct["lean"] < direct["full"]
    # Beside these stand the requests of the real clients, from benchmarks/clients.py.
    claude_code, codex = report["deferring"]
    assert (claude_code["client"], claude_code["without"]) == ("Claude Code", pytest.approx(15_572, rel=0.1))
    assert (codex["client"], codex["without"]) == ("Codex", pytest.approx(476, rel=0.1))
    assert [claude_code["lookUp"], codex["lookUp"]] == pytest.approx([1_472, 2_768], rel=0.2)


def test_lean_costs_no_more_than_full_where_there_is_nothing_to_trim(home):
    detail = {"type": "string", "description": "详细程度 (简要)", "enum": ["brief", "full"]}
    points = {"type": "array", "description": "坐标 [x, y, z]", "items": {"type": "number"}}
    tools = [tool(f"draw{n}", "绘图。", {"detail": detail, "points": points}) for n in range(8)]
    (home.folder / "s.json").write_text(json.dumps(tools))
    direct = {row["detail"]: row["tokens"] for row in home.json("audit", "s.json")["modes"]}
    assert direct["lean"] == direct["full"]


def test_saved_answers_in_any_wrapping_and_encoding(home):
    home.configure({"a/b": home.replay("s", TOOLS)})
    live = home.json("audit", "--save", "saved")
    [saved] = (home.folder / "saved").iterdir()
    wrapped = json.dumps({"jsonrpc": "2.0", "id": 1, "result": {"tools": TOOLS}}, indent=1, ensure_ascii=False)
    (home.folder / "powershell.json").write_bytes(wrapped.replace("\n", "\r\n").encode("utf-16"))
    (home.folder / "bare.json").write_bytes(json.dumps(TOOLS).encode("utf-8-sig"))

    servers = home.json("audit", saved, "powershell.json", "bare.json")["servers"]
    assert [(s["name"], s["tokens"]) for s in servers] == [
        (name, live["tokens"]) for name in ("a/b", "powershell", "bare")
    ]
    (home.folder / "other.json").write_text('{"error": {}}')
    assert "has no list of tools" in home.run("audit", "other.json", code=1).stderr


@pytest.mark.anyio
async def test_advice_from_the_log_can_be_merged_into_the_config(home):
    entry = home.replay("s", TOOLS)
    home.configure({"s": entry}, budget=0)
    async with home.client() as client:
        for _ in range(20):
            await ask(client, "call_tool", name="s.used")
    shown = home.run("audit").stdout
    advice = [json.loads(line)["mcpServers"]["s"] for line in shown.splitlines() if line.startswith("  {")]
    assert "█" in shown and advice == [{"exclude": ["unused"]}, {"pin": ["used"]}]
    home.configure({"s": entry | advice[0] | advice[1]}, budget=0)
    assert list(home.json("audit")["advice"][0]["config"]["mcpServers"]["s"]["tools"]) == ["used"]


def test_advice_to_list_every_tool_spares_the_clients_that_defer_them(home):
    home.configure({"s": home.replay("s", TOOLS)}, profiles={"claude-code": {}, "cursor": {}})
    advice = home.json("audit")["advice"][0]["config"]
    assert advice == {"mode": "auto", "detail": "full", "profiles": {"claude-code": {"mode": "search"}}}


def test_another_tokenizer(semantic_home):
    semantic_home.configure({"s": semantic_home.replay("s", TOOLS)})
    counts = [semantic_home.json("audit", *more)["tokens"] for more in ([], ["--tokenizer", MODEL])]
    assert counts[0] != counts[1] and counts[1] > 600, "whole, not cut at the model's own length"
    assert "Could not load" in semantic_home.run("audit", "--tokenizer", "nonesuch.json", code=1).stderr


@pytest.fixture
def endpoint():
    """Counts a token for every four characters of the tools. The model's name says how it misbehaves."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            tools = request.get("tools", [])
            usage = {"prompt_tokens": 9 + len(json.dumps(tools)) // 4}
            if request["model"] == "caching":
                usage = {"prompt_tokens": 9, "prompt_tokens_details": {"cached_tokens": 5}}
            status = (
                404
                if self.path != "/v1/chat/completions"
                else 400
                if request["model"] == "small" and len(tools) == 2
                else 200
            )
            self.send_response(status)
            self.end_headers()
            self.wfile.write(json.dumps({} if request["model"] == "silent" else {"usage": usage}).encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_measuring_on_an_endpoint(home, endpoint):
    (home.folder / "s.json").write_text(json.dumps(TOOLS))

    def measured(model):
        return home.json("audit", "s.json", "--endpoint", endpoint, "--model", model)["endpoint"]

    honest = measured("honest")
    assert 9 == honest["promptTokens"]["none"] < honest["promptTokens"]["gateway"] < honest["promptTokens"]["all"]
    assert honest["warnings"] == []
    for model, warning in {"caching": "cached", "silent": "no usage.prompt_tokens", "small": "does not fit"}.items():
        assert warning in measured(model)["warnings"][0]
    closed = f"http://127.0.0.1:{free_port()}"
    assert "is running" in home.run("audit", "s.json", "--endpoint", closed, "--model", "m", code=1).stderr


def test_the_effect_rules_that_it_proposes_mark_only_the_reading_tools(home):
    names = ["get_user", "get_team", "list_users", "list_and_purge", "delete_user"]
    servers = {"s": home.replay("s", [*map(tool, names)]), "t": home.replay("t", [tool("get_lock", read_only=False)])}
    home.configure(servers, search={"semantic": False})

    def proposed():
        return [advice["config"] for advice in home.json("audit")["advice"] if "hint" in advice["text"]]

    rules = {"tools": {"get_*": {"effect": "read"}, "list_users": {"effect": "read"}}}
    assert proposed() == [{"mcpServers": {"s": rules}}]
    home.configure(servers | {"s": servers["s"] | rules}, search={"semantic": False})
    assert proposed() == []
