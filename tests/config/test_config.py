"""The config file as people write and save it."""

import json

import pytest
from support.helpers import tool

CLEAN = '{\n  // mine\n  "mcpServers": {\n    "café": {"command": "x", "disabled": true,}, /* soon */\n  },\n}\n'


@pytest.mark.parametrize(
    "data",
    [
        CLEAN.encode(),
        CLEAN.encode("utf-8-sig"),
        CLEAN.replace("\n", "\r\n").encode("utf-16"),
        CLEAN.encode("utf-16-be"),
        CLEAN.replace("\n", "\r").encode(),
        CLEAN.replace("  ", "\t").encode(),
        CLEAN.replace("  ", "\u00a0").encode(),
    ],
    ids=["plain", "bom", "powershell", "utf-16-be", "cr", "tabs", "no-break-spaces"],
)
def test_files_as_people_save_them_are_read_and_edited_in_place(home, data):
    home.config.write_bytes(data)
    assert [(s["name"], s["state"]) for s in home.json("list")["servers"]] == [("café", "disabled")]
    home.run("enable", "café")
    assert home.config.read_bytes() != data
    home.run("disable", "café")
    assert home.config.read_bytes() == data


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{\n"mcpServers": {\n"a": {"command": "x"}\n"b": {}}}', "line 3: a comma is missing"),
        ('{"mcpServers": {\n"a": {"command": "C:\\Users\\x"}}}', "line 2: this string has a bad escape"),
        ("{'mcpServers': {}}", "straight double quotes"),
        ('"mcpServers": {}', "Put { before it"),
        ('{"mcpServers": {', "Close every {"),
        ('{"mcpServers": {"a": {},\n"a": {}}}', 'line 2: "a" is already on line 1'),
        ('{"mcpServers": ["a"]}', "should be an object"),
        ('{"mcpservers": {}}', 'no "mcpServers"'),
        ('{"time": {"command": "uvx"}}', "Servers go inside it"),
        ('{\n"search": {"semantic": "maybe"}}', 'line 2: "search.semantic" should be true or false'),
        ("[" * 5000, "nested more than"),
        ('{"é": 1}'.encode("cp1252"), "Save the file as UTF-8"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "bytes",
)
def test_a_broken_file_is_explained_and_never_edited(home, content, message):
    data = content if isinstance(content, bytes) else content.encode()
    home.config.write_bytes(data)
    for command in (["serve"], ["add", "new", "http://127.0.0.1:1/mcp"]):
        error = home.run(*command, code=1).stderr
        assert str(home.config) in error and message in error
    assert home.config.read_bytes() == data


def test_a_bad_entry_disables_only_itself(home):
    bad = {
        "typo": ({"comand": "x"}, 'Did you mean "command"?'),
        "both": ({"command": "x", "url": "http://127.0.0.1:1"}, "Remove one"),
        "args": ({"command": "x", "args": "a b"}, "should be a list"),
        "unset": ({"command": "${NO_SUCH_VARIABLE}"}, "NO_SUCH_VARIABLE is not set"),
        "input": ({"command": "${input:key}"}, "cannot fill in"),
        "url": ({"url": "localhost:3000"}, "not a web address"),
        "header": ({"url": "http://127.0.0.1:1", "headers": {"A": "b\r\nC: d"}}, "on one line"),
        "time": ({"command": "x", "timeout": -1}, "greater than 0"),
        "glued": ({"command": "npx -y thing"}, 'the rest in "args"'),
        "folder": ({"command": "x", "cwd": "nowhere"}, "does not exist"),
        "envfile": ({"command": "x", "envFile": "nowhere.env"}, "Cannot read"),
        "text": ("npx", "should be an object"),
    }
    home.configure({"good": home.replay("good", [tool("t")])} | {name: entry for name, (entry, _) in bad.items()})
    home.run("call", "good.t")
    errors = {server["name"]: server["error"] for server in home.json("list")["servers"]}
    assert errors.pop("good") is None
    assert {name for name, (_, message) in bad.items() if message not in errors[name]} == set()


def test_variables_env_file_and_folder_reach_the_server(home):
    (home.folder / ".s.env").write_bytes('# keys\r\nexport FROM_FILE="a b" # why\r\nBOTH=file\r\n'.encode("utf-8-sig"))
    entry = home.replay("s", [tool("t")])
    entry["args"] += ["${workspaceFolder}", "${NOPE:-fallback}", "${env:GIVEN}", "${FROM_FILE}", "$GIVEN", 8080]
    home.configure({"s": entry | {"env": {"BOTH": "${GIVEN}", "PORT": 1}, "envFile": "~/.s.env"}})
    home.env |= {"GIVEN": "given", "UNRELATED_SECRET": "hush"}
    home.run("refresh")

    [start] = home.events("s", "start")
    assert start["args"] == [str(home.folder), "fallback", "given", "a b", "$GIVEN", "8080"]
    assert start["cwd"] == str(home.folder)
    assert {"FROM_FILE": "a b", "BOTH": "given", "PORT": "1"}.items() <= start["env"].items()
    assert "UNRELATED_SECRET" not in start["env"]


@pytest.mark.anyio
async def test_servers_start_in_the_workspace(home):
    project = home.folder / "project"
    project.mkdir()
    home.configure({"s": home.replay("s", [tool("t")])})
    async with home.client("--workspace", project) as client:
        await client.call_tool("s.t")
    assert home.events("s", "start")[0]["cwd"] == str(project)


def test_a_clients_own_file_works_as_it_is(home):
    file = home.folder / "mcp.json"
    entry = home.replay("s", [tool("t")]) | {"type": "stdio", "autoApprove": [], "env": None}
    file.write_text(json.dumps({"inputs": [], "servers": {"s": entry, "off": {"command": "x", "enabled": False}}}))
    done = home.run("--config", file, "call", "s.t")
    assert "autoApprove" in done.stderr and "inputs" not in done.stderr
    home.env["TOOLSIFT_CONFIG"] = str(file)
    assert [server["state"] for server in home.json("list")["servers"]] == ["ready", "disabled"]
    assert "There is no config file" in home.run("list", "--config", "typo.json", code=1).stderr
