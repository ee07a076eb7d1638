"""The demo: the real gateway in a temporary home, driven by a real MCP client."""

import json
import os
import sys
import tempfile
import textwrap
from collections.abc import Callable
from pathlib import Path

import anyio
from mcp import Client, StdioServerParameters

from toolsift.catalog import token_count
from toolsift.catalog.results import text_of
from toolsift.catalog.tool import Json
from toolsift.errors import ToolsiftError
from toolsift.metatools.search import NOT_READY
from toolsift.text import compact_json

SERVERS = {"shop": "A tea shop's products and orders", "notes": "Personal notes", "files": "A shared folder"}
_SCRIPT = {
    "code": """\
pages = await asyncio.gather(*[shop.list_orders(page=n) for n in range(1, 11)])
orders = [order for page in pages for order in page]
{"orders": len(orders), "cents": sum(order["total"] for order in orders if order["status"] != "refunded")}
"""
}
_SEARCH = {"query": "give a customer their money back"}
_MODEL_SECONDS = 60
_TOOLSIFT = ["-m", "toolsift"]

Say = Callable[[str], None]


def example_config(folder: Path) -> Json:
    servers = {
        name: {"command": sys.executable, "args": ["-m", f"toolsift.demo.{name}", str(folder)], "description": about}
        for name, about in SERVERS.items()
    }
    return {"mcpServers": servers}


async def tour(say: Say) -> None:
    with tempfile.TemporaryDirectory(prefix="toolsift-demo-") as home:
        config = Path(home, "config.json")
        await anyio.Path(config).write_text(json.dumps(example_config(Path(home))))
        env = {**os.environ, "TOOLSIFT_HOME": home, "TOOLSIFT_CONFIG": str(config), "TOOLSIFT_DAEMON": "0"}

        say(f"Starting three example servers behind toolsift: {', '.join(SERVERS)}.")
        await _run("refresh", env=env, cwd=home)
        catalog = await _catalog(env, home)
        gateway = StdioServerParameters(command=sys.executable, args=[*_TOOLSIFT, "serve"], env=env, cwd=home)
        async with Client(gateway) as client:
            failure = await _steps(client, catalog, say)
    if failure:
        raise failure
    say("\nNothing was left behind but the cached search model. Next, move your own servers: toolsift setup")


async def _steps(client: Client, catalog: list[Json], say: Say) -> ToolsiftError | None:
    async def step(title: str, tool: str, arguments: Json) -> str:
        code = textwrap.indent(arguments.get("code", ""), "   | ").rstrip()
        shown = f"{tool}\n{code}" if code else f"{tool} {json.dumps(arguments)}"
        say(f"\n{title}\n   > {shown}")
        result = await client.call_tool(tool, arguments)
        text = text_of(result.model_dump())
        say(textwrap.indent(text, "   "))
        if result.is_error:
            raise ToolsiftError("That step of the demo failed. Please report it, with the output above.")
        return text

    listed = [tool.model_dump(by_alias=True, exclude_none=True) for tool in (await client.list_tools()).tools]
    say(f"\n1. The model sees {len(listed)} tools instead of {len(catalog)}.")
    say(f"   {', '.join(tool['name'] for tool in listed)}")
    try:
        await _wait_for_model(client)
        found = await step("2. It searches in its own words.", "search_tools", _SEARCH)
        call = {"name": "shop.refund_order", "arguments": {"order_id": "42"}}
        await step('3. It calls the tool. The "42" should be a number, and toolsift repairs it.', "call_tool", call)
        await step("4. A script reads ten pages of orders, and only its answer comes back.", "execute_code", _SCRIPT)
    except ToolsiftError as failure:
        return failure

    without = sum(token_count.exact(map(token_count.definition_text, catalog)))
    listing, instructions, answer = token_count.exact([compact_json(listed), client.instructions or "", found])
    say("\n5. Tokens spent on tool definitions before the first message, in a client that sends them all:")
    say(f"   without toolsift {without:>6,}  and more with every tool that you add")
    say(f"   with toolsift    {listing + instructions:>6,}  and {answer} for the search above")
    say("   These servers are tiny. GitHub's 86 tools take about 19,000 tokens, and toolsift's six stay small.")
    say("   Claude Code and Codex defer tools themselves. For your own clients' figures: toolsift setup --dry-run")
    return None


async def _wait_for_model(client: Client) -> None:
    """A search waits only briefly for the model to load, and on a slow machine keywords would answer."""
    with anyio.move_on_after(_MODEL_SECONDS):
        while NOT_READY in text_of((await client.call_tool("search_tools", _SEARCH)).model_dump()):  # noqa: ASYNC110
            await anyio.sleep(0.2)


async def _catalog(env: dict[str, str], cwd: str) -> list[Json]:
    servers = json.loads(await _run("describe", "--json", *SERVERS, env=env, cwd=cwd))
    ids = [tool_id for server in servers for tool_id in server["tools"]]
    return list(json.loads(await _run("describe", "--json", *ids, env=env, cwd=cwd)))


async def _run(*command: str, env: dict[str, str], cwd: str) -> bytes:
    done = await anyio.run_process([sys.executable, *_TOOLSIFT, *command], stderr=None, env=env, cwd=cwd, check=False)
    if done.returncode:
        raise ToolsiftError("The demo's servers did not start. The message above says why.")
    return done.stdout
