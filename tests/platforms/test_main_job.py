"""The main job on whichever system runs the tests, in one home whose path has a space and an accent."""

import json
import os
import re
import shlex
import subprocess

import anyio
import pytest
from mcp import Client, StdioServerParameters, stdio_client
from support.helpers import TOOLSIFT, Home, ask, eventually, hit_ids, refusal, tool, ungrouped
from support.servers.misbehaving_control import is_alive

pytestmark = pytest.mark.anyio

TOOLS = [tool("refund_order", "Give a customer their money back."), tool("echo", "Repeat the arguments.")]
LONG = {"content": [{"type": "text", "text": json.dumps([{"row": row, "tea": "чай"} for row in range(3_000)])}]}


@pytest.fixture
def home(tmp_path, model_cache):
    home = Home(tmp_path / "René Doe")
    home.env["HF_HUB_CACHE"] = model_cache
    return home


def install_launcher(home, name, server):
    """As npm does: a shell script, and beside it on Windows a .cmd file that starts the program as its child."""
    folder, command = home.folder / "bin", [server["command"], *server["args"]]
    folder.mkdir()
    (folder / name).write_text(f'#!/bin/sh\n{shlex.join(command)} "$@"\n', "utf-8")
    (folder / name).chmod(0o755)
    from_here = subprocess.list2cmdline(command).replace(str(home.folder), "%~dp0..")
    (folder / f"{name}.cmd").write_text(f"@{from_here} %*\n")
    home.env["PATH"] = f"{folder}{os.pathsep}{home.env['PATH']}"


@pytest.mark.windows
async def test_set_up_then_search_call_and_run_scripts_then_restore(home):
    install_launcher(home, "launcher", home.replay("shop", [*TOOLS, tool("list_rows")], results={"list_rows": LONG}))
    cursor = home.folder / ".cursor" / "mcp.json"
    cursor.parent.mkdir()
    before = json.dumps({"mcpServers": {"shop": {"command": "launcher", "args": ["R & D"]}}}, indent=2)
    cursor.write_bytes(before := before.replace("\n", "\r\n").encode())

    home.run("setup", "--client", "cursor", "--yes")
    [entry] = json.loads(cursor.read_bytes())["mcpServers"].values()
    home.run("refresh")
    assert home.json("list")["search"]["mode"] == "hybrid"

    arguments = [word.replace("${workspaceFolder}", str(home.folder)) for word in entry["args"]]
    gateway = StdioServerParameters(command=entry["command"], args=arguments, env=home.env | entry["env"])
    with (home.folder / "gateway.log").open("a") as log, ungrouped():
        async with Client(stdio_client(gateway, errlog=log), cache=None) as client:
            assert hit_ids(await ask(client, "search_tools", query="refund an order"))[0] == "shop.refund_order"
            assert json.loads(await ask(client, "shop.echo", word="чай ✓")) == {"word": "чай ✓"}

            python, lua = "(await shop.echo(n=20))['n'] + 1", "return shop.echo({n = 40}):await().n + 2"
            assert await ask(client, "execute_code", code=python, language="python") == "21"
            assert await ask(client, "execute_code", code=lua, language="lua") == "42"
            for language, endless in {"python": "while True: pass", "lua": "while true do end"}.items():
                assert "time" in await refusal(client, "execute_code", code=endless, language=language, timeout=1)

            [stored] = set(re.findall(r"r_[\w-]{16}", await ask(client, "shop.list_rows")))
            assert "чай" in await ask(client, "read_result", id=stored, path="$[2999].tea")
    assert "Traceback" not in home.log

    starts = home.events("shop", "start")
    assert starts[-1]["args"] == ["R & D"]
    await eventually(lambda: not any(is_alive(start["pid"]) for start in starts))

    home.run("restore")
    assert cursor.read_bytes() == before


async def test_a_killed_toolsift_takes_the_child_of_a_launcher_with_it(home):
    install_launcher(home, "launcher", home.replay("stuck", [], gate=str(home.folder / "never")))
    home.configure({"stuck": {"command": "launcher"}})
    async with await anyio.open_process([*TOOLSIFT, "refresh"], env=home.env) as toolsift:
        try:
            [start] = await eventually(lambda: home.events("stuck", "start"))
            assert is_alive(start["pid"])
        finally:
            toolsift.kill()
    await eventually(lambda: not is_alive(start["pid"]))
