"""The gateway in front of other people's servers."""

import json
import shutil
import subprocess
from contextlib import ExitStack

import pytest
from mcp import Client, StdioServerParameters, stdio_client
from support.helpers import NODE, ask, free_port, hit_ids, listening, node_program, refusal, require

pytestmark = pytest.mark.anyio


@pytest.mark.parametrize("era", ["legacy", "auto"])
async def test_search_then_call_time_and_git(home, era):
    require(shutil.which("git"), "git")
    repo = home.folder / "repo"
    subprocess.run(["git", "init", "--quiet", repo], check=True, env=home.env)  # noqa: ASYNC221
    (repo / "plan.txt").write_text("tea")
    home.configure({name: home.python_entry("-m", f"mcp_server_{name}") for name in ("time", "git")})
    home.run("refresh")

    async with home.client(mode=era) as client:
        best = hit_ids(await ask(client, "search_tools", query="convert time between timezones"))[0]
        arguments = {"source_timezone": "UTC", "time": "12:00", "target_timezone": "Asia/Tokyo"}
        converted = json.loads(await ask(client, "call_readonly_tool", name=best, arguments=arguments))
        assert "T21:00" in converted["target"]["datetime"]

        add = {"repo_path": str(repo), "files": '["plan.txt"]'}
        assert "call_tool" in await refusal(client, "call_readonly_tool", name="git.git_add", arguments=add)
        assert "Untracked files" in await ask(client, "git.git_status", repo_path=str(repo))
        await ask(client, "call_tool", name="git.git_add", arguments=add)
        assert "new file:   plan.txt" in await ask(client, "git_status", repo_path=str(repo))


@pytest.fixture(scope="module")
def anyio_backend():
    return "asyncio"


@pytest.fixture(scope="module")
async def direct_results():
    node, script = node_program("server-everything/dist/index.js")
    calls = [
        ("echo", {"message": "naïve 茶 🍵"}),
        ("get-tiny-image", {}),
        ("get-structured-content", {"location": "Chicago"}),
        ("get-annotated-message", {"messageType": "error", "includeImage": True}),
        ("get-resource-links", {"count": 2}),
    ]
    direct_server = stdio_client(StdioServerParameters(command=node, args=[script]), errlog=subprocess.DEVNULL)
    async with Client(direct_server, mode="legacy") as direct:
        return [(call, await direct.call_tool(*call)) for call in calls]


@pytest.mark.parametrize(
    ("transport", "path", "declared"),
    [
        ("stdio", "", {}),
        ("streamableHttp", "/mcp", {}),
        ("streamableHttp", "/mcp", {"type": "streamable-http"}),
        ("sse", "/sse", {}),
        ("sse", "/sse", {"type": "sse"}),
    ],
)
async def test_everything_server_results_match_a_direct_connection(home, direct_results, transport, path, declared):
    node, script = node_program("server-everything/dist/index.js")
    with ExitStack() as stack:
        entry = {"command": node, "args": [script]}
        if path:
            port = free_port()
            command = [node, "--require", NODE / "loopback.cjs", script, transport]
            stack.enter_context(listening(command, port, env=home.env | {"PORT": str(port)}))
            entry = {"url": f"http://127.0.0.1:{port}{path}", **declared}
        home.configure({"everything": entry})

        async with home.client(mode="legacy") as client:
            for (name, arguments), wanted in direct_results:
                assert (
                    await client.call_tool("call_tool", {"name": f"everything.{name}", "arguments": arguments})
                    == wanted
                )
            assert hit_ids(await ask(client, "search_tools", query="sum of two numbers"))[0] == "everything.get-sum"
            assert "5" in await ask(client, "call_tool", name="everything.get-sum", arguments={"a": "2", "b": 3})
