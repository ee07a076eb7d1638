import json
import re
import signal
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from mcp import Client, StdioServerParameters
from ruamel.yaml import YAML
from support.helpers import ask, hit_ids, tool

from toolsift.config import jsonc

JSON = """// mine
{
\t"theme": "dark", // stays
\t"ROOT": {
\t\t"notes": {"command": CMD, "args": ARGS, "env": {"TOKEN": "REF"}},
\t\t// not installed
\t\t"broken": {"command": "no-such-program"},
\t},
}
"""
TOML = """# mine
theme = "dark"

[mcp_servers.notes]
command = CMD
args = ARGS
env_vars = ["TOKEN"]

[mcp_servers.notes.env]
MODE = "x"

# not installed
[mcp_servers.broken]
command = "no-such-program"
"""
GOOSE = """# mine
extensions:
  notes:
    type: stdio
    cmd: CMD
    args: ARGS
    envs:
      TOKEN: t0ken
  # not installed
  broken:
    cmd: no-such-program
theme: dark
"""
CONTINUE = """# mine
mcpServers:
- name: notes
  command: CMD
  args: ARGS
  env:
    TOKEN: t0ken
# not installed
- name: broken
  command: no-such-program
theme: dark
"""
OPENCODE = JSON.replace('CMD, "args": ARGS, "env"', 'WORDS, "environment"')
CLIENTS = {
    "claude-desktop": (".config/Claude/claude_desktop_config.json", JSON, "mcpServers", "t0ken"),
    "claude-code": (".claude.json", JSON, "mcpServers", "${TOKEN}"),
    "cursor": (".cursor/mcp.json", JSON, "mcpServers", "${env:TOKEN}"),
    "vscode": (".config/Code/User/mcp.json", JSON, "servers", "${env:TOKEN}"),
    "copilot": (".copilot/mcp-config.json", JSON, "mcpServers", "${TOKEN}"),
    "windsurf": (".codeium/windsurf/mcp_config.json", JSON, "mcpServers", "${env:TOKEN}"),
    "codex": (".codex/config.toml", TOML, "mcp_servers", ""),
    "gemini-cli": (".gemini/settings.json", JSON, "mcpServers", "$TOKEN"),
    "opencode": (".config/opencode/opencode.jsonc", OPENCODE, "mcp", "{env:TOKEN}"),
    "zed": (".config/zed/settings.json", JSON, "context_servers", "t0ken"),
    "cline": (".cline/data/settings/cline_mcp_settings.json", JSON, "mcpServers", "${env:TOKEN}"),
    "lm-studio": (".lmstudio/mcp.json", JSON, "mcpServers", "t0ken"),
    "goose": (".config/goose/config.yaml", GOOSE, "extensions", ""),
    "continue": (".continue/config.yaml", CONTINUE, "mcpServers", ""),
}
pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the paths here are Linux's")


def install(home, client, name="notes", encoding="utf-8", newline="\n"):
    """A client with one server that works only if it gets its token, and one that is broken."""
    path, template, root, reference = CLIENTS[client]
    server = home.replay(name, [tool(f"read_{name}", "Read.", read_only=True)])
    args = ["-c", '[ "$TOKEN" = t0ken ] && exec "$@"', "-", server["command"], *server["args"]]
    values = {"CMD": '"sh"', "ARGS": json.dumps(args), "WORDS": json.dumps(["sh", *args]), "ROOT": root}
    text = re.sub("|".join(values), lambda found: values[found[0]], template.replace("notes", name))
    file = home.folder / path
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(text.replace("REF", reference).replace("\n", newline).encode(encoding))
    file.chmod(0o640)
    home.env["TOKEN"] = "t0ken"
    return file


def entries(home, client, encoding="utf-8"):
    path, _, root, _ = CLIENTS[client]
    text = (home.folder / path).read_text(encoding=encoding)
    parse = {"toml": tomllib.loads, "yaml": YAML(typ="safe").load}.get(path[-4:], lambda t: jsonc.parse(t, "").value)
    servers = parse(text)[root]
    return {server["name"]: server for server in servers} if isinstance(servers, list) else servers


def launch(home, entry, afresh=True):
    """As a client does: with its own variables filled in, and next to nothing in the environment."""
    command = entry.get("cmd") or entry["command"]
    words = command if isinstance(command, list) else [command, *entry["args"]]
    env = entry.get("env") or entry.get("envs") or entry["environment"]
    env = {key: re.sub(r"\$?\{(env:)?TOKEN(:-)?\}", "t0ken", value) for key, value in env.items()}
    env |= {name: home.env[name] for name in entry.get("env_vars", ()) if name in home.env}
    env |= {"PATH": "/usr/bin:/bin", "HOME": str(home.folder), "HF_HUB_OFFLINE": "1"}
    assert words[0] == str(Path(sys.executable).with_name("toolsift"))
    if not afresh:  # The same script, arguments and variables, without the second that a new daemon takes.
        words, env = [*home.python, *words], env | {"TOOLSIFT_DAEMON": "0"}
    return Client(StdioServerParameters(command=words[0], args=words[1:], env=env, cwd="/"), cache=None)


@pytest.mark.anyio
@pytest.mark.parametrize("client", CLIENTS)
async def test_there_and_back_again(home, client):
    file = install(home, client)
    original = file.read_bytes()
    done = home.run("setup", "--yes")
    assert "broken stays" in done.stdout and re.search(r"Tokens: about \d+ before, \d+ after", done.stdout)
    assert "approvals" in done.stderr
    assert set(entries(home, client)) == {"broken", "toolsift"}
    assert all(kept in file.read_text() for kept in ("mine", "not installed", "dark"))
    assert file.stat().st_mode & 0o777 == 0o640
    starts = len(home.events("notes", "start"))
    async with launch(home, entries(home, client)["toolsift"], afresh=client in ("claude-code", "codex")) as gateway:
        assert hit_ids(await ask(gateway, "search_tools", query="read notes")) == ["notes.read_notes"]
        assert len(home.events("notes", "start")) == starts > 0  # setup filled the cache
        await ask(gateway, "call_tool", name="notes.read_notes")
    assert len(home.events("notes", "call")) == 1

    state = file.read_bytes(), home.config.read_bytes()
    assert "Nothing was changed" in home.run("setup", "--yes").stdout
    assert (file.read_bytes(), home.config.read_bytes()) == state
    (left_by_a_kill := file.with_name(f".{file.name}.toolsift-left")).touch()
    home.run("restore")
    assert file.read_bytes() == original and not left_by_a_kill.exists()


@pytest.mark.parametrize("client", ["cursor", "codex", "goose", "continue"])
def test_restore_keeps_later_edits_and_the_way_the_file_is_saved(home, client):
    file = install(home, client, encoding="utf-16", newline="\r\n")
    before = entries(home, client, "utf-16")
    home.run("setup", "--yes")
    file.write_bytes(file.read_bytes().decode("utf-16").replace("dark", "light").encode("utf-16"))
    home.run("restore")
    text = file.read_bytes().decode("utf-16")
    assert entries(home, client, "utf-16") == before
    assert "light" in text and "not installed" in text and text.count("\n") == text.count("\r\n")
    assert "nothing to restore" in home.run("restore").stdout


@pytest.mark.anyio
async def test_each_client_keeps_its_own_servers_and_gets_later_ones(home):
    install(home, "cursor")
    home.run("setup", "--yes")
    install(home, "codex", "mail")
    untouched = install(home, "zed", "wiki")
    home.run("setup", "--yes", "--client", "codex")
    assert "toolsift" not in untouched.read_text()
    later = home.replay("later", [tool("read_later", "Read.")])
    home.run("add", "later", "--", later["command"], *later["args"])
    for client, own in {"cursor": "notes.read_notes", "codex": "mail.read_mail"}.items():
        async with launch(home, entries(home, client)["toolsift"]) as gateway:
            assert set(hit_ids(await ask(gateway, "search_tools", query="read"))) == {own, "later.read_later"}


@pytest.mark.parametrize("client", CLIENTS)
def test_a_client_with_no_servers_is_shown_an_entry_in_its_own_format(home, client):
    (file := home.folder / CLIENTS[client][0]).parent.mkdir(parents=True, exist_ok=True)
    file.write_text(home.run("setup", "--yes", "--client", client, code=1).stderr.partition("this entry:\n")[2])
    [(name, entry)] = entries(home, client).items()
    words = entry["command"] if client == "opencode" else [entry.get("cmd") or entry["command"], *entry["args"]]
    assert (name, words) == ("toolsift", [str(Path(sys.executable).with_name("toolsift")), "serve"])


def test_a_dry_run_and_a_missing_terminal_change_nothing(home):
    file = install(home, "cursor")
    original = file.read_bytes()
    assert "--yes" in home.run("setup", code=1).stderr
    diff = home.run("setup", "--dry-run").stdout
    assert '-\t\t"notes"' in diff and '+\t\t"toolsift"' in diff
    assert file.read_bytes() == original and not home.config.exists()


def test_what_would_not_work_behind_toolsift_stays(home):
    works = home.replay("works", [tool("read")])
    user = {
        "works": works,
        "secret": {**works, "env": {"KEY": "${input:key}"}},
        "roots": {**works, "cwd": "${workspaceFolder:api}"},
        "folder": {**works, "env": {"AT": "${workspaceFolder}"}},
        "off": {**works, "env": {"A": "1"}, "disabled": True},
    }
    file, project = home.folder / CLIENTS["vscode"][0], home.folder / "shop/.vscode/mcp.json"
    for path, servers in {file: user, project: {"own": {**works, "env": {"B": "1"}}}}.items():
        path.parent.mkdir(parents=True)
        path.write_text(json.dumps({"servers": servers}))
    said = home.run("setup", "--yes", cwd=home.folder / "shop").stdout
    assert set(entries(home, "vscode")) == {"secret", "roots", "folder", "off", "toolsift"}
    assert "toolsift secret set key" in said and "own" not in json.loads(home.config.read_text())["mcpServers"]
    assert entries(home, "vscode")["toolsift"]["args"] == ["serve", "--profile", "vscode"]
    home.run("serve", "--workspace", "${workspaceFolder}")  # as an older entry has it, with no folder open


@pytest.mark.parametrize(
    ("client", "around", "own", "reason"),
    [
        ("gemini-cli", {"mcp": {"allowed": ["s"]}}, {}, "mcp.allowed"),
        ("gemini-cli", {"excludeTools": ["drop"]}, {}, '"drop" under "excludeTools"'),
        ("opencode", {"tools": {"*": False, "s_*": True}}, {}, '"toolsift_*": true'),
        ("opencode", {"permission": {"*_drop": "ask"}}, {}, "cannot ask"),
        ("cursor", {}, {"disabledTools": ["drop"]}, "disabledTools"),
        ("vscode", {}, {"sandboxEnabled": True}, "sandboxEnabled"),
    ],
)
def test_a_server_stays_where_moving_would_hide_it_or_lift_a_rule(home, client, around, own, reason):
    file = install(home, client)
    server = home.replay("s", [tool("drop")])
    server = {"command": [server["command"], *server["args"]]} if client == "opencode" else server
    file.write_text(json.dumps({**around, CLIENTS[client][2]: {"s": server | own}}))
    assert reason in home.run("setup", "--yes").stdout
    assert list(entries(home, client)) == ["s"]


def test_an_old_copy_does_not_undo_a_new_filter_and_diffs_hide_secrets(home):
    file, secret = install(home, "windsurf"), '{"Authorization": "Bearer ntn_12345678"}'
    server = home.replay("s", [tool("read"), tool("drop")]) | {"env": {"HEADERS": secret}}
    file.write_text(json.dumps({"OTHER_API_KEY": "key-12345678", "mcpServers": {"s": server}}))
    assert "12345678" not in home.run("setup", "--dry-run").stdout
    home.run("setup", "--yes")
    diff = home.run("restore", "--dry-run").stdout
    assert "HEADERS" in diff and "12345678" not in diff
    file.write_text(file.read_text().replace('"toolsift":', '"renamed":'))
    assert "changed since setup" in home.run("restore").stdout
    assert list(entries(home, "windsurf")) == ["s"]
    file.write_text(json.dumps({"mcpServers": {"s": server | {"disabledTools": ["drop"]}}}))
    home.run("setup", "--yes")
    assert json.loads(home.config.read_text())["profiles"]["windsurf"] == {"excludeServers": ["s"]}


def test_doctor_finds_an_entry_that_would_not_start(home):
    file = install(home, "cursor")
    home.run("setup", "--yes")
    home.run("remove", "broken")
    assert "Cursor" in home.run("doctor").stdout
    file.write_text(file.read_text().replace(entries(home, "cursor")["toolsift"]["command"], "/gone/toolsift"))
    assert "/gone/toolsift, which is not there" in home.run("doctor", code=1).stdout


DIE_AT_A_WRITE = """
import os, sys
left = int(sys.argv.pop(1))
def hook(event, arguments):
    global left
    if event == "os.rename" and "__pycache__" not in str(arguments[1]) and (left := left - 1) < 0:
        os.kill(os.getpid(), 9)
sys.addaudithook(hook)
from toolsift.cli import main
main()
"""


def test_killing_setup_at_each_write_loses_no_server(home):
    file = install(home, "cursor")
    original, kills = file.read_bytes(), 0
    while True:
        command = [*home.python, "-c", DIE_AT_A_WRITE, str(kills), "setup", "--yes"]
        code = subprocess.run(command, env=home.env, cwd=home.folder, capture_output=True).returncode
        assert "notes" in entries(home, "cursor") or "notes" in json.loads(home.config.read_text())["mcpServers"]
        home.run("restore")
        assert file.read_bytes() == original
        if code != -signal.SIGKILL:
            break
        for state in (home.config, home.config.with_name("imported.json")):
            state.unlink(missing_ok=True)
        kills += 1
    assert (code, kills) == (0, 5)  # our config, its origins, the backup, the journal and the client's file


def test_editing_our_copy_does_not_make_the_clients_look_new(home):
    file = install(home, "cline")
    home.run("import")
    config = json.loads(home.config.read_text())
    config["mcpServers"]["notes"]["confirm"] = ["*"]
    config["mcpServers"]["broken"] = home.replay("mended", [tool("read")])
    home.config.write_text(json.dumps(config))
    home.run("setup", "--yes")
    assert json.loads(home.config.read_text())["mcpServers"] == config["mcpServers"]
    assert list(entries(home, "cline")) == ["toolsift"]

    file.write_text("{}")
    assert "entry is gone" in home.run("doctor", code=1).stdout


def test_a_server_that_was_imported_first_still_ends_up_in_its_own_client_only(home):
    install(home, "cursor")
    home.run("setup", "--yes")
    install(home, "zed", "wiki")
    home.run("import")
    home.run("setup", "--yes")
    assert "wiki" in json.loads(home.config.read_text())["profiles"]["cursor"]["excludeServers"]
    home.run("remove", "wiki")
    wiki = home.replay("wiki", [tool("read")])
    assert "in these profiles: cursor" in home.run("add", "wiki", "--", wiki["command"], *wiki["args"]).stderr


def test_servers_cannot_move_into_the_file_that_they_are_in(home):
    file = install(home, "cursor")
    original = file.read_bytes()
    assert "Name another config" in home.run("setup", "--yes", "--config", file, code=1).stderr
    assert file.read_bytes() == original


def edit_config(home, change):
    config = json.loads(home.config.read_text())
    change(config)
    home.config.write_text(json.dumps(config))
    return config


def give(home, client, **servers):
    (file := home.folder / CLIENTS[client][0]).parent.mkdir(parents=True, exist_ok=True)
    file.write_text(json.dumps({"mcpServers": servers}))


def test_an_edited_copy_stands_only_for_the_entry_that_it_came_from(home):
    prod = {"command": "db", "env": {"ON": "prod"}}
    home.configure({"db": prod})
    give(home, "gemini-cli", db=prod | {"timeout": 600_000})
    home.run("import")
    edit_config(home, lambda config: config["mcpServers"]["db"].update(env={"ON": "staging"}, timeout=20))
    assert "db: already there. toolsift's copy has been edited" in home.run("import").stdout
    assert json.loads(home.config.read_text())["mcpServers"]["db"]["timeout"] == 20

    give(home, "claude-code", proddb=prod)
    assert "proddb: added" in home.run("import", "--from", "claude-code").stdout
    assert "db: already there. toolsift's copy" in home.run("import", "--from", "gemini-cli").stdout

    edit_config(home, lambda config: config.update(mcpServers={}))
    other = home.replay("other", [tool("read")])
    home.run("add", "db", "--", other["command"], *other["args"])
    assert "db: added as db-gemini-cli" in home.run("import", "--from", "gemini-cli").stdout


def test_setup_after_restore_keeps_what_the_user_shared(home):
    install(home, "cursor")
    install(home, "zed", "wiki")
    home.run("setup", "--yes")
    shared = edit_config(home, lambda config: config["profiles"]["zed"]["excludeServers"].remove("notes"))
    home.run("restore", "--client", "cursor")
    home.run("setup", "--yes", "--client", "cursor")
    assert json.loads(home.config.read_text())["profiles"]["zed"] == shared["profiles"]["zed"]


@pytest.mark.parametrize("damage", ["[" * 200_000, '{"CONFIG": {"db": 3}}', None], ids=["deep", "typed", "folder"])
def test_a_damaged_note_of_origins_stops_nothing(home, damage):
    give(home, "cursor", db={"command": "db"})
    home.run("import")
    (note := home.config.with_name("imported.json")).unlink()
    if damage:
        note.write_text(damage.replace("CONFIG", str(home.config)))
    else:
        note.mkdir()
    result = home.run("import")
    assert "already there" in result.stdout
    assert ("Cannot write" in result.stderr) == (not damage)
