"""The commands, typed as a user would."""

import json
import os
import stat
import subprocess
import sys
from pathlib import Path

import pytest
from support.helpers import TOOLSIFT, tool

import toolsift

ADD = tool(
    "add", "Add numbers.", {"a": {"type": "integer"}, "tags": {"type": "array"}, "id": {"type": "string"}}, ["a"]
)


def command_of(entry):
    return [entry["command"], *entry["args"]]


def test_from_add_to_remove(home):
    assert "toolsift add" in home.run("list").stderr
    added = home.run(
        "add", "calc", "--description", "Sums", "-e", "K=a=b", "--", *command_of(home.replay("calc", [ADD]))
    )
    assert "calc: 1 tool" in added.stdout
    assert home.events("calc", "start")[0]["env"]["K"] == "a=b"
    assert os.name == "nt" or stat.S_IMODE(home.config.stat().st_mode) == 0o600
    assert home.run("list").stdout.splitlines()[1].split() == ["calc", "ready", "1", "Sums"]

    assert [hit["id"] for hit in home.json("search", "add", "numbers")["hits"]] == ["calc.add"]
    assert home.json("describe", "calc.add")[0]["inputSchema"] == ADD["inputSchema"]
    called = home.run("call", "calc.add", "a=1", 'tags=["x"]', "id=007")
    assert json.loads(called.stdout) == {"a": 1, "tags": ["x"], "id": "007"}
    assert home.json("call", "add", '{"a": 2}') == {"content": [{"type": "text", "text": '{"a": 2}'}]}

    home.run("disable", "calc")
    assert "toolsift enable calc" in home.run("call", "calc.add", "a=1", code=1).stderr
    home.run("enable", "calc")
    assert home.json("refresh")["servers"][0]["tools"] == 1
    home.run("remove", "calc")
    assert home.json("list")["servers"] == []


@pytest.mark.parametrize("command", [["refresh"], ["teach", "--export"], ["login"]])
def test_the_advice_to_enable_a_server_names_the_config_in_use(home, command):
    other = home.folder / "other.json"
    other.write_text(json.dumps({"mcpServers": {"off": {"url": "http://127.0.0.1:1/mcp", "disabled": True}}}))
    said = home.run(*command, "off", "--config", other, code=1).stderr
    assert "`toolsift enable off --config " in said and "other.json" in said


def test_edits_keep_comments_order_links_and_permissions(home):
    original = '{\n\t// why\n\t"mcpServers": {\n\t\t"z": {"command": "x"} // last\n\t},\n\t"other": 1\n}\n'
    target = home.folder / "dotfiles.json"
    target.write_text(original)
    target.chmod(0o640)
    home.config.symlink_to(target)

    home.run("add", "a", "--", *command_of(home.replay("a", [])))
    assert '"z": {"command": "x"}, // last\n\t\t"a": {\n\t\t\t"command"' in target.read_text()
    home.run("remove", "a")
    assert target.read_text() == original
    assert home.config.is_symlink() and stat.S_IMODE(target.stat().st_mode) == 0o640


def test_edits_made_at_once_are_all_kept(home):
    names = [f"s{n}" for n in range(6)]
    home.configure({name: {"command": "x"} for name in names})
    edits = [
        subprocess.Popen([*home.toolsift, "disable", name], env=home.env, stderr=subprocess.DEVNULL) for name in names
    ]
    assert [edit.wait() for edit in edits] == [0] * 6
    assert {server["state"] for server in home.json("list")["servers"]} == {"disabled"}


def test_a_server_added_by_relative_path_works_from_anywhere(home):
    command = command_of(home.replay("s", [tool("t")]))
    home.run("add", "s", "--", *command[:3], "s.catalog.json")
    home.run("call", "s.t", cwd=home.config.parent)


def test_a_server_that_dies_at_start_is_kept_and_explained(home):
    failed = home.run("add", "s", "--", sys.executable, "-c", "raise SystemExit('set API_KEY')", code=1)
    assert "exited with code 1" in failed.stderr and "set API_KEY" in failed.stderr
    assert "set API_KEY" in home.json("list")["servers"][0]["error"]


@pytest.mark.parametrize(
    ("command", "code", "message"),
    [
        (["add", "new", "--", "no-such-program"], 1, "Install it"),
        (["add", "calc", "--", "x"], 1, "already a server"),
        (["add", "", "--", "x"], 1, "cannot name a server"),
        (["add", "new", "ftp://127.0.0.1"], 1, "not a web address"),
        (["add", "new", "-e", "K", "--", "x"], 2, "NAME=VALUE"),
        (["remove", "calk"], 1, 'Did you mean "calc"'),
        (["call", "calc.ad"], 1, "calc.add("),
        (["call", "calc.add"], 1, 'missing "a"'),
        (["call", "calc.add", "1"], 2, "KEY=VALUE"),
        (["describe", "nothing"], 1, "`toolsift search`"),
        (["search", "x" * 100_000], 1, "limit is 2,000"),
    ],
    ids=lambda value: " ".join(value)[:30] if isinstance(value, list) else "",
)
def test_mistakes_name_the_fix_and_change_nothing(home, command, code, message):
    home.configure({"calc": home.replay("calc", [ADD])})
    before = home.config.read_text()
    done = home.run(*command, code=code)
    assert message in done.stderr and not done.stdout
    assert home.config.read_text() == before


def test_a_servers_text_cannot_steer_the_terminal(home):
    nasty = "a\x1b]0;title\x07 [bold]b[/bold] \x9b2J \u202ec\rd"
    result = {"content": [{"type": "text", "text": nasty}]}
    home.configure(
        {"s": home.replay("s", [tool("t", nasty)], results={"t": result}, instructions=nasty)}, approval="off"
    )
    for command in (["search", "t"], ["describe", "s.t", "s"], ["call", "s.t"], ["call", "s.t", "--json"]):
        printed = home.run(*command).stdout
        assert "[bold]b[/bold]" in printed and all(c.isprintable() or c == "\n" for c in printed)
    assert home.json("call", "s.t") == result


def test_help_imports_nothing_heavy(home):
    home.env["PYTHONPROFILEIMPORTTIME"] = "1"
    done = home.run("--help")
    imported = {line.rpartition("|")[2].strip().partition(".")[0] for line in done.stderr.splitlines()}
    assert "serve" in done.stdout and "click" in imported
    assert not imported & {"mcp", "mcp_types", "numpy", "pydantic", "rich"}


def test_the_public_names():
    assert sorted(toolsift.__all__) == ["Hit", "Result", "ToolIndex", "Toolbox", "ToolsiftError", "__version__"]


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
def test_a_full_disk_is_an_error_and_a_pipe_is_left_as_it_was_found(home):
    home.configure({})
    with Path("/dev/full").open("w") as full:
        done = subprocess.run([*TOOLSIFT, "list", "--json"], env=home.env, stdout=full, stderr=subprocess.PIPE)
    assert (done.returncode, done.stderr) == (1, b"Error: No space left on device. Free some space, and try again.\n")
    ours, theirs = os.pipe()
    with os.fdopen(ours), os.fdopen(theirs, "w"):
        subprocess.run([*TOOLSIFT, "serve"], env=home.env, stdin=subprocess.DEVNULL, stdout=theirs, check=True)
        assert os.get_blocking(theirs)


def test_every_hint_names_the_config_in_use(home):
    (other := home.folder / "an {other}.json").write_text(json.dumps({"search": {"semantic": False}}))
    option = f"--config '{other}'"
    assert f"toolsift add {option} NAME" in home.run("list", "--config", other).stderr
    assert f"toolsift token create NAME {option}" in home.run("token", "list", "--config", other).stderr

    servers = {"s": home.replay("s", [tool("read_note", "Read a note.")])}
    other.write_text(json.dumps({"mcpServers": servers, "search": {"semantic": False}}))
    assert f"`toolsift refresh {option}`" in home.run("list", "--config", other).stdout
    assert f"`toolsift {option} search`" in home.run("call", "zzzz", "--config", other, code=1).stderr
    assert f"`toolsift {option} describe`" in home.run("--config", other, "search", "--server", "s").stdout
    assert f"--import FILE {option}`" in home.run("teach", "--export", "--config", other).stdout
