"""After `setup`, a server behaves as it did in the client. What an older `setup` lost is found and mended."""

import hashlib
import json
import sys
import threading
import tomllib
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
import tomlkit
from support.helpers import ask, free_port, refusal, tool

TOOLS = [tool("look", "Look.", read_only=True), tool("pay", "Pay."), tool("drop", "Drop.")]
PROGRAM = str(Path(sys.executable).with_name("toolsift"))
VSCODE = ".config/Code/User/mcp.json"
pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the paths here are Linux's")


def write(home, name, content):
    (path := home.folder / name).parent.mkdir(parents=True, exist_ok=True)
    path.write_text(tomlkit.dumps(content) if path.suffix == ".toml" else json.dumps(content))
    return path


def read(path):
    return (tomllib if path.suffix == ".toml" else json).loads(path.read_text())


def about_clients(home, code, cwd=None):
    checks = home.json("doctor", code=code, cwd=cwd)["checks"]
    return "\n".join(f"{c['subject']} {c['status']}: {c['detail']}" for c in checks if c["check"] == "client")


@pytest.mark.anyio
async def test_claude_codes_rules_environment_and_patience_are_kept(home):
    server = home.replay("db", TOOLS)
    needs_variable = ["-c", '[ "$AWS_PROFILE" = sandbox ] && exec "$@"', "-", server["command"], *server["args"]]
    home.env["AWS_PROFILE"] = "sandbox"
    file = write(home, ".claude.json", {"mcpServers": {"db": {"command": "sh", "args": needs_variable}}})
    rules = {"deny": ["mcp__db__drop"], "ask": ["mcp__db__pay"], "allow": ["mcp__db__look"]}
    settings = write(home, ".claude/settings.json", {"permissions": rules})
    said = home.run("setup", "--yes").stdout
    assert "db moves: 2 tools" in said and read(settings) == {"permissions": rules}
    assert read(file)["mcpServers"]["toolsift"]["alwaysLoad"] is True
    assert read(home.config)["mcpServers"]["db"]["timeout"] == 100_000
    async with home.client("--profile", "claude-code") as gateway:
        await ask(gateway, "call_readonly_tool", name="db.look")
        await refusal(gateway, "call_tool", name="db.pay")
        await refusal(gateway, "call_tool", name="db.drop")
    assert len(home.events("db", "call")) == 1

    # The line allows no more than reading, and once it is there nothing is left to say.
    line = json.loads("[" + said.partition(f"{settings}:\n")[2].splitlines()[0] + "]")
    assert "mcp__toolsift__call_readonly_tool" in line and not {"mcp__toolsift", "mcp__toolsift__call_tool"} & {*line}
    assert "unattended" in about_clients(home, 0)
    write(home, settings, {"permissions": rules | {"allow": line}})
    assert about_clients(home, 0) == "Claude Code ok: its entry is sound."

    write(home, file, {"mcpServers": read(file)["mcpServers"] | {"wiki": home.replay("wiki", TOOLS)}})
    assert "wiki moves: 3 tools. The client will not ask before" in home.run("setup", "--dry-run").stdout

    write(home, file, read(file) | {"projects": {str(home.folder): {"disabledMcpServers": ["toolsift"]}}})
    assert "warning" in (found := about_clients(home, 0)) and "disabledMcpServers" in found


def test_each_entry_has_what_its_client_needs(home):
    db, slow = home.replay("db", TOOLS), home.replay("slow", TOOLS)
    elsewhere = home.replay("far", TOOLS) | {"experimental_environment": "remote"}
    odd = home.replay("odd", TOOLS) | {"tools": {"pay": {"approval_mode": "on-weekdays"}}}
    own = {"default_tools_approval_mode": "approve", "tool_timeout_sec": 900, "startup_timeout_ms": 200_000}
    codex = write(home, ".codex/config.toml", {"mcp_servers": {"db": db | own, "far": elsewhere, "odd": odd}})
    words = {"type": "local", "command": [slow["command"], *slow["args"]], "timeout": 300_000}
    opencode = write(home, ".config/opencode/opencode.json", {"mcp": {"slow": words}})
    home.env["GEMINI_CLI_HOME"] = str(home.folder / "moved")
    trusted = home.replay("g", TOOLS) | {"trust": True, "includeTools": ["pay(amount)"]}
    trusted["args"].append("pa$sword")
    gemini = write(home, "moved/.gemini/settings.json", {"mcpServers": {"g": trusted, "bare": home.replay("b", [])}})
    nested = {"transport": {"type": "stdio", **home.replay("c", TOOLS)}}
    cline = write(home, ".cline/data/settings/cline_mcp_settings.json", {"mcpServers": {"c": nested}})
    said = home.run("setup", "--yes").stdout
    servers = read(home.config)["mcpServers"]

    entry = read(codex)["mcp_servers"]["toolsift"]
    assert (entry["required"], entry["omit_tools_from"], entry["tool_timeout_sec"]) == (True, ["deferred"], 900)
    assert {"DBUS_SESSION_BUS_ADDRESS", "HTTPS_PROXY", "SSL_CERT_FILE"} <= set(entry["env_vars"])
    assert servers["db"]["startTimeout"] == 200 and "inheritEnv" not in servers["db"]
    assert '\n    default_tools_approval_mode = "approve"\n' in said and "default_tools_approval_mode" not in entry
    assert set(read(codex)["mcp_servers"]) == {"far", "odd", "toolsift"}
    assert f'"experimental_environment" in {codex}' in said and '"tools.pay.approval_mode"' in said

    assert read(opencode)["mcp"]["toolsift"]["timeout"] == 300_000 and servers["slow"]["timeout"] == 300
    assert "g moves: 1 tool" in said and "bare stays: it lists no tools" in said
    assert '\n    "trust": true\n' in said and "trust" not in read(gemini)["mcpServers"]["toolsift"]
    assert (servers["g"]["timeout"], servers["g"]["args"][-1]) == (600, "pa${sword:-$sword}")
    assert "no place for" not in said.partition("g moves")[2].splitlines()[0]
    assert list(read(cline)["mcpServers"]) == ["toolsift"]

    # With every definition in toolsift's list, the client's own deferral is what keeps them out of the context.
    write(home, home.config, read(home.config) | {"mode": "direct"})
    home.run("setup", "--yes", "--client", "codex")
    assert "omit_tools_from" not in read(codex)["mcp_servers"]["toolsift"]


def test_a_glob_still_guards_a_server_that_lists_the_tools_to_include(home):
    mail = home.replay("mail", TOOLS) | {"enabled_tools": ["pay"], "default_tools_approval_mode": "writes"}
    write(home, ".codex/config.toml", {"mcp_servers": {"mail": mail}})
    db = home.replay("db", TOOLS) | {"includeTools": ["look", "drop"]}
    write(home, ".gemini/settings.json", {"mcpServers": {"db": db}, "tools": {"exclude": ["mcp_db_dr*"]}})
    home.run("setup", "--yes")
    profiles = read(home.config)["profiles"]
    assert (profiles["codex"]["confirm"], profiles["gemini-cli"]["exclude"]) == (["mail.*"], ["db.dr*"])


def test_a_guarded_server_is_not_copied_to_where_the_users_own_entry_would_offer_it(home):
    own = {"command": PROGRAM, "args": ["serve", "--mode", "code"]}
    servers = {"toolsift": own, "db": home.replay("db", TOOLS), "wiki": home.replay("wiki", TOOLS)}
    write(home, ".claude.json", {"mcpServers": servers})
    write(home, ".claude/settings.json", {"permissions": {"deny": ["mcp__db__pay"]}})
    assert "db stays" in home.run("setup", "--yes").stdout
    assert list(read(home.config)["mcpServers"]) == ["wiki"]


def test_a_secret_that_one_server_asks_for_does_not_reach_the_others(home):
    def checking(name, condition):
        server = home.replay(name, TOOLS)
        return {"command": "sh", "args": ["-c", f'{condition} && exec "$@"', "-", server["command"], *server["args"]]}

    git = checking("git", "printenv GIT_TOKEN >&2") | {"env": {"GIT_TOKEN": "$GIT_TOKEN", "ZONE": "$ZONE"}}
    wiki = checking("wiki", "printenv ZONE >&2 && { printenv GIT_TOKEN >>HOME/seen; true; }")
    wiki["args"][1] = wiki["args"][1].replace("HOME", str(home.folder))
    home.env |= {"GIT_TOKEN": "only-for-git", "ZONE": "north"}
    file = write(home, ".gemini/settings.json", {"mcpServers": {"git": git, "wiki": wiki}})
    home.run("setup", "--yes")
    entry = read(file)["mcpServers"]["toolsift"]
    withheld = {"TOOLSIFT_NOT_INHERITED": entry["env"].pop("TOOLSIFT_NOT_INHERITED")}
    write(home, file, {"mcpServers": {"toolsift": entry}})
    assert "lets every server inherit GIT_TOKEN" in about_clients(home, 0)

    (seen := home.folder / "seen").unlink()
    home.env |= withheld
    home.run("refresh")
    assert seen.read_text() == ""


def test_a_server_with_an_app_stays_where_apps_are_shown(home):
    server = home.replay("maps", [tool("show", _meta={"ui": {"resourceUri": "ui://map"}})])
    shows = write(home, VSCODE, {"servers": {"maps": server}})
    plain = write(home, ".claude.json", {"mcpServers": {"maps": server}})
    assert 'maps stays: VS Code shows an MCP App for "show"' in home.run("setup", "--yes").stdout
    assert (list(read(shows)["servers"]), list(read(plain)["mcpServers"])) == (["maps"], ["toolsift"])


@pytest.fixture
def open_list():
    """Servers that list their tools to anyone. The one at /offers says that it takes a login."""

    class Handler(BaseHTTPRequestHandler):
        def answer(self, status, body):
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(data := json.dumps(body).encode())))
            self.end_headers()
            self.wfile.write(data)

        def do_GET(self):
            offers = self.path == "/.well-known/oauth-protected-resource/offers"
            self.answer(200 if offers else 404, {"authorization_servers": [url]} if offers else {})

        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            hello = {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}}
            results = {
                "initialize": hello | {"serverInfo": {"name": "s", "version": "1"}},
                "tools/list": {"tools": TOOLS},
            }
            result = results.get(request["method"])
            reply = {"result": result} if result else {"error": {"code": -32601, "message": "No such method"}}
            self.answer(200 if "id" in request else 202, {"jsonrpc": "2.0", "id": request.get("id"), **reply})

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield url
        server.shutdown()


def test_a_server_that_the_client_logs_in_to_stays(home, open_list):
    servers = {name: {"type": "http", "url": f"{open_list}/{name}"} for name in ("offers", "noted", "set", "open")}
    servers["set"]["oauth"] = {"clientId": "abc"}
    file = write(home, ".claude.json", {"mcpServers": servers})
    write(home, ".claude/.credentials.json", {"mcpOAuth": {"noted|1": {"serverUrl": servers["noted"]["url"]}}})
    said = home.run("setup", "--yes").stdout
    assert set(read(file)["mcpServers"]) == {"offers", "noted", "set", "toolsift"}
    assert all(f"`toolsift login {name}`" in said for name in ("offers", "noted", "set"))


def test_doctor_tries_an_entry_that_connects_by_url(home, open_list):
    write(home, ".cursor/mcp.json", {"mcpServers": {"toolsift": {"url": f"{open_list}/mcp"}}})
    write(home, VSCODE, {"servers": {"toolsift": {"url": f"http://127.0.0.1:{free_port()}/mcp"}}})
    cursor, vscode = about_clients(home, 0).splitlines()
    assert cursor.startswith("Cursor ok") and "nothing answers" in vscode


def as_first_released(home, clients):
    """What version 0.1.0 left: bare copies of the servers, an entry with nothing but a command, and a journal."""
    steps, copies, originals = [], {}, {}
    for client, (name, root, servers, arguments) in clients.items():
        file = write(home, name, {root: servers})
        originals[file] = file.read_bytes()
        backup = write(home, f"toolsift/backups/{client}{file.suffix}", {root: servers})
        entry = {"command": PROGRAM, "args": ["serve", "--profile", client, *arguments]}
        written = hashlib.sha256(write(home, name, {root: {"toolsift": entry}}).read_bytes()).hexdigest()
        step = {"client": client, "path": str(file), "backup": backup.name, "written": written, "entry": "toolsift"}
        steps.append(step | {"moved": {name: name for name in servers}})
        copies |= {name: {"command": own["command"], "args": own["args"]} for name, own in servers.items()}
    write(home, "toolsift/backups/journal.json", {"version": 1, "steps": steps})
    profiles = {id_: {"excludeServers": sorted(copies.keys() - own[2].keys())} for id_, own in clients.items()}
    home.configure(copies, profiles=profiles, search={"semantic": False})
    return originals


def test_what_the_first_release_set_up_is_found_mended_and_can_be_restored(home):
    db, odd, notes, wiki = (home.replay(name, TOOLS) for name in ("db", "odd", "notes", "wiki"))
    originals = as_first_released(
        home,
        {
            "claude-code": (".claude.json", "mcpServers", {"db": db | {"timeout": 1_800_000}}, []),
            "codex": (".codex/config.toml", "mcp_servers", {"odd": odd, "notes": notes}, []),
            "vscode": (VSCODE, "servers", {"wiki": wiki}, ["--workspace", "${workspaceFolder}"]),
        },
    )
    write(home, ".claude/settings.json", {"permissions": {"deny": ["mcp__db__drop"]}})
    project = write(home, "shop/.codex/config.toml", {"mcp_servers": {"odd": {"enabled": False}}}).parents[1]
    found = about_clients(home, 1, project)
    for words in (
        "Claude Code problem: Its rules deny db.drop",
        "db does not get the variables",
        "db has a shorter timeout than the 1800 s",
        '"alwaysLoad": true',
        "Codex problem: odd is behind toolsift",
        '"required": true',
        "DBUS_SESSION_BUS_ADDRESS",
        "VS Code problem: Its entry uses ${workspaceFolder}",
    ):
        assert words in found

    assert "odd goes back to the client" in home.run("setup", "--yes", cwd=project).stdout
    config = read(home.config)
    assert config["mcpServers"]["db"] == db | {"inheritEnv": True, "timeout": 1800}
    assert config["profiles"]["claude-code"]["exclude"] == ["db.drop"]
    assert "odd" in config["profiles"]["codex"]["excludeServers"]
    assert read(home.folder / ".codex/config.toml")["mcp_servers"]["odd"] == odd
    assert about_clients(home, 0, project).count("ok: its entry is sound.") == 3
    assert "Nothing was changed" in home.run("setup", "--yes", cwd=project).stdout

    # A run that is killed before its last write leaves the server in both places, and the next one finishes.
    config["profiles"]["codex"]["excludeServers"].remove("odd")
    write(home, home.config, config)
    assert "both here and behind toolsift" in home.run("setup", "--yes", "--client", "codex", cwd=project).stdout
    assert "odd" in read(home.config)["profiles"]["codex"]["excludeServers"]

    home.run("restore")
    assert {file: file.read_bytes() for file in originals} == originals
