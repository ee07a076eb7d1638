import json
import re

import pytest
from support.helpers import shared

from toolsift.config.address import Variables

SAMPLES = """claude-desktop/claude_desktop_config.json claude-code/dot-claude.json claude-code/dot-mcp.json
cursor/mcp.json vscode/mcp.json windsurf/mcp_config.json codex/config.toml gemini-cli/settings.json
opencode/opencode.jsonc opencode/opencode-v2.jsonc zed/settings.json cline/cline_mcp_settings.json lm-studio/mcp.json
goose/config.yaml continue/config.yaml""".split()  # noqa: SIM905
EXTRAS = {
    "cwd": "cwd",
    "env_file": "envFile",
    "include_tools": "include",
    "exclude_tools": "exclude",
    "confirm_tools": "confirm",
    "timeout_s": "timeout",
    "startup_timeout_s": "startTimeout",
}


@pytest.fixture
def demo(home, monkeypatch):
    """The samples' user, moved into a temporary home."""
    (home.folder / "shop").mkdir()
    (home.folder / "shop" / ".env").touch()
    (home.folder / "example-token.txt").write_text("example-token\n")
    home.env |= {"EXAMPLE_TOKEN": "example-token", "EXAMPLE_REGION": "eu"}
    monkeypatch.setenv("HOME", str(home.folder))
    return home


def sample(home, name):
    return shared(f"client-configs/{name}").read_text(encoding="utf-8").replace("/home/demo", str(home.folder))


def servers(home):
    return json.loads(home.config.read_text(encoding="utf-8"))["mcpServers"]


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content))
    return path


def check(home, reports, expected):
    imported = {report["name"]: report for report in reports if report["outcome"] != "skipped"}
    assert set(imported) == {server["name"] for server in expected}
    variables = Variables(home.folder / "shop", home.env)
    for want in expected:
        report, extra = imported[want["name"]], want.get("extra", {})
        entry, lacking = servers(home)[report["as"]], [item.split(":")[1] for item in extra.get("unresolved", ())]
        assert all(name in " ".join(report["notes"]) for name in lacking)

        def effective(value, lacking=lacking):
            if isinstance(value, list):
                return list(map(effective, value))
            if isinstance(value, dict):
                return {key: effective(item) for key, item in value.items()}
            if isinstance(value, str) and (name := next((name for name in lacking if f"{name}}}" in value), None)):
                return f"needs {name}"
            return variables.expand(value) if isinstance(value, str) else value

        def wanted(values, lacking=lacking):
            return {k: next((f"needs {n}" for n in lacking if re.search(rf"{n} ?}}", v)), v) for k, v in values.items()}

        got = effective(entry)
        if report["client"] == "goose":
            assert all(got["env"].pop(name) == f"needs {name}" for name in lacking)  # its keyring has the value
        assert (got.get("command"), got.get("args", []), got.get("url")) == (want["command"], want["args"], want["url"])
        assert (got.get("env", {}), got.get("headers", {})) == (wanted(want["env"]), wanted(want["headers"]))
        assert got.get("type", "stdio" if "command" in got else "auto") == want["transport"]
        assert got.get("disabled", False) != want["enabled"]
        assert {key: got.get(ours) for key, ours in EXTRAS.items() if ours in got or key in extra} == {
            key: extra.get(key) for key in EXTRAS if key in extra
        }


@pytest.mark.parametrize("name", SAMPLES)
def test_each_sample_imports_as_expected_however_it_is_saved(demo, name):
    expected, text = json.loads(sample(demo, "expected.json"))["files"][name], sample(demo, name)
    file = demo.folder / "copy" / name.split("/")[1]
    arguments = ("import", write(file, text), "--from", expected["client"])
    reports = demo.json(*arguments, cwd=demo.folder / "shop")["servers"]
    check(demo, reports, expected["servers"])
    assert {r["name"] for r in reports if r["outcome"] == "skipped"} == {s["name"] for s in expected["skipped"]}
    assert demo.config.read_text().count("example-token") <= text.count("example-token")  # no reference was filled in

    clean, untidy = demo.config.read_bytes(), text
    if expected["format"] != "yaml":
        untidy = re.sub(r"(?m)^(  )+", lambda indent: "\t" * (len(indent[0]) // 2), untidy)
    if expected["format"] == "json":
        untidy = re.sub(r'(["\]}e])(\n\s*})', r"\1,\2", untidy)
    for encoding in ("utf-8-sig", "utf-16"):
        demo.config.unlink()
        file.write_bytes(untidy.replace("\n", "\r\n").encode(encoding))
        demo.run(*arguments, cwd=demo.folder / "shop")
        assert demo.config.read_bytes() == clean


def test_claude_codes_scopes_and_its_question_about_a_projects_file(demo):
    write(demo.folder / ".claude.json", sample(demo, "claude-code/dot-claude.json"))
    write(demo.folder / "shop" / ".mcp.json", sample(demo, "claude-code/dot-mcp.json"))
    assert "pass --yes" in demo.run("import", cwd=demo.folder / "shop").stdout
    assert "lint" not in servers(demo)
    demo.config.unlink()
    reports = demo.json("import", "--yes", cwd=demo.folder / "shop")["servers"]
    check(demo, reports, json.loads(sample(demo, "expected.json"))["merged"]["claude-code"]["servers"])


def test_duplicates_merge_clashes_are_renamed_and_nothing_starts(home):
    same = home.replay("same", [])
    ours = {"command": "/usr/bin/python3", "args": ["-m", "toolsift", "serve"]}
    write(home.folder / ".cursor/mcp.json", {"mcpServers": {"a": same, "db": {"command": "one"}, "gateway": ours}})
    write(home.folder / ".config/zed/settings.json", {"context_servers": {"slow": same | {"timeout": 900}}})
    other = {"b": same, "db": {"command": "two", "alwaysLoad": True}, "sock": {"url": "unix:///run/x"}}
    write(home.folder / ".lmstudio/mcp.json", {"mcpServers": other})
    said = home.run("import").stdout
    assert list(servers(home)) == ["a", "db", "db-lm-studio"] and servers(home)["a"]["timeout"] == 900
    for part in ("b: already there as a", "toolsift itself", '"alwaysLoad"', "sock: skipped"):
        assert part in said
    before = home.config.read_bytes()
    home.run("import")
    assert home.config.read_bytes() == before and not (home.folder / "same.journal").exists()


def test_a_projects_relative_command_keeps_its_folder(home):
    write(home.folder / "shop/server.js", "")
    entry = {"command": "node", "args": ["server.js"], "timeout": "1500"}
    home.run("import", write(home.folder / "shop/.gemini/settings.json", {"mcpServers": {"app": entry}}))
    assert servers(home)["app"] == entry | {"cwd": str(home.folder / "shop"), "timeout": 1.5}


def test_a_file_is_recognised_unless_the_doubt_matters(home):
    home.run("import", write(home.folder / "x.toml", '[mcp_servers.a]\ncommand = "a"\nargs = ["${X}"]'))
    home.run("import", write(home.folder / "x.json", {"mcpServers": {"b": {"url": "https://example.com/mcp"}}}))
    assert servers(home) == {"a": {"command": "a", "args": ["${$}{X}"]}, "b": {"url": "https://example.com/mcp"}}
    doubtful = write(home.folder / "x.json", {"mcpServers": {"c": {"command": "c", "args": ["${X}"]}}})
    assert 'variables or the time-out in "c" differently' in home.run("import", doubtful, code=1).stderr


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("x.json", '{"mcpServers": {"a": {},\n"a": {}}}', '"a" is already on line 1'),
        ("x.yaml", "extensions:\n\ta: 1", "spaces, not tabs"),
        ("x.yaml", "extensions:\n  a: 1\n  a: 2", "line 3: found duplicate key"),
        ("x.toml", "[mcp_servers.a]\n[mcp_servers.a]", "twice"),
        ("x.toml", "model =\xa01", "no-break spaces"),
        ("x.json", '{"theme": 1}', "has no servers"),
    ],
)
def test_a_bad_file_names_the_cause(home, name, content, cause):
    assert cause in home.run("import", write(home.folder / name, content), code=1).stderr
    assert not home.config.exists()


def test_login_settings_are_translated_or_named(home):
    url = "https://example.com/"
    claude = {
        "type": "http",
        "url": url + "a",
        "oauth": {"clientId": "a", "callbackPort": 3118, "scopes": "read write"},
    }
    claude["oauth"]["authServerMetadataUrl"] = url + ".well-known/oauth-authorization-server/team"
    write(home.folder / ".claude.json", {"mcpServers": {"a": claude}})
    write(
        home.folder / ".codex/config.toml",
        f'[mcp_servers.b]\nurl = "{url}b"\nscopes = ["read"]\noauth.client_id = "b"\noauth_resource = "api://b"',
    )
    login = {"enabled": True, "redirectUri": "http://localhost:7777/back", "tokenUrl": url + "token"}
    login |= {"issuer": url + "c", "audiences": ["x", "y"]}
    write(home.folder / ".gemini/settings.json", {"mcpServers": {"c": {"httpUrl": url + "c", "oauth": login}}})
    assert 'c: added. toolsift has no place for "oauth.tokenUrl".' in home.run("import").stdout
    a, b, c = (server["oauth"] for server in servers(home).values())
    assert (a["scopes"], a["redirectUri"]) == (["read", "write"], "http://localhost:3118/callback")
    assert a["issuer"] == url + "team"
    assert b == {"clientId": "b", "scopes": ["read"], "resource": "api://b"}
    assert c == {"redirectUri": login["redirectUri"], "issuer": url + "c", "authorizationParams": {"audience": "x y"}}


def test_a_projects_servers_mean_the_same_in_any_folder(home):
    shop = home.folder / "shop"
    entry = {"command": "run", "args": ["${workspaceFolder}/data"], "cwd": "./", "envFile": ".env"}
    home.run("import", write(shop / ".cursor/mcp.json", {"mcpServers": {"app": entry}}))
    assert servers(home)["app"] == entry | {"args": [f"{shop}/data"], "cwd": str(shop), "envFile": str(shop / ".env")}
    home.run("import", write(shop / ".mcp.json", {"plugin": {"command": "echo"}}))
    assert servers(home)["plugin"] == {"command": "echo"}


def test_keys_and_references_mean_what_the_files_own_client_takes_them_for(home):
    entries = {
        "@aws/docs": {"command": "a", "excludeTools": ["x"], "env": {"KEY": "${NOTES_KEY}"}},
        "off": {"command": "b", "disabled": True},
    }
    write(home.folder / ".cursor/mcp.json", {"mcpServers": entries, "projects": {"/x": {"mcpServers": entries}}})
    write(home.folder / ".claude.json", {"mcpServers": {"on": {"command": "c", "disabled": True, "args": ["${NO:-}"]}}})
    said = home.run("import").stdout
    assert "exclude" not in servers(home)["aws-docs"] and "disabled" not in servers(home)["on"]
    assert 'Cursor is not known to read "excludeTools"' in said and "does not fill in NOTES_KEY" in said
    assert "off: added. It is switched off" in said and "NO is not set here, so it is empty" in said
    assert "/x" not in said
    assert "is empty" in home.run("import", write(home.folder / "x.json", ""), "--from", "zed", code=1).stderr


def test_no_server_is_called_after_another_client(home):
    write(home.folder / ".claude.json", {"mcpServers": {"db": {"command": "one"}}})
    write(home.folder / ".cursor/mcp.json", {"mcpServers": {"db": {"command": "two"}}})
    write(home.folder / ".lmstudio/mcp.json", {"mcpServers": {"db": {"command": "two"}}})
    for _ in range(2):
        home.run("import")
        assert list(servers(home)) == ["db", "db-cursor", "db-lm-studio"]
