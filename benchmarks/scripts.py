"""What scripts save and cost, through `toolsift serve`. Run as `scripts.py server`, it is its own upstream."""

import json
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import anyio
from mcp import Client, StdioServerParameters
from mcp.server.mcpserver import MCPServer

from toolsift.catalog import token_count

PAGES, PER_PAGE = 50, 40
TOTAL = {
    "python": f'sum(r["cents"] for n in range({PAGES}) for r in await api.page(number=n))',
    "lua": f"local sum = 0 for n = 0, {PAGES - 1} do for _, r in ipairs(api.page({{number = n}}):await()) do "
    "sum = sum + r.cents end end return sum",
}
PARALLEL = {
    "python": "len(await asyncio.gather(*[api.slow() for _ in range(20)]))",
    "lua": "local calls = {} for n = 1, 20 do calls[n] = api.slow() end "
    "for _, c in ipairs(calls) do c:await() end return #calls",
}
ONE_CALL = {"python": "await api.quick()", "lua": "return api.quick():await()"}


def serve():
    api = MCPServer("api", log_level="ERROR")

    @api.tool(structured_output=False)
    async def page(number: int) -> str:
        ids = range(number * PER_PAGE, (number + 1) * PER_PAGE)
        return json.dumps([{"id": n, "customer": f"customer {n % 97}", "cents": n * 37 % 5_000} for n in ids])

    @api.tool(structured_output=False)
    async def slow() -> str:
        await anyio.sleep(0.2)
        return "done"

    @api.tool(structured_output=False)
    async def quick() -> str:
        return "done"

    api.run()


async def measure(client):
    async def call(tool, **arguments):
        """The answer, the tokens of request and answer, and the milliseconds."""
        started = time.perf_counter()
        result = await client.call_tool(tool, arguments)
        took, text = (time.perf_counter() - started) * 1_000, result.content[-1].text
        if result.is_error:
            sys.exit(text)
        return text, sum(token_count.exact([json.dumps(arguments), text])), took

    async def milliseconds(times, tool, **arguments):
        await call(tool, **arguments)
        runs = []
        for _ in range(times):
            await anyio.sleep(0.05)  # a model never sends two scripts back to back
            runs.append((await call(tool, **arguments))[2])
        return median(runs)

    pages = [await call("call_tool", name="api.page", arguments={"number": n}) for n in range(PAGES)]
    right, by_calls = sum(r["cents"] for text, *_ in pages for r in json.loads(text)), sum(page[1] for page in pages)
    alone = await milliseconds(50, "call_tool", name="api.quick")
    print(f"{PAGES} calls cost {by_calls:,} tokens. One call alone takes {alone:.1f} ms.\n")
    print(
        "| Language | Totalling by script, tokens | 20 calls of 200 ms, ms | Added to one call, ms |\n|---|---|---|---|"
    )
    for language in TOTAL:
        answer, cost, _ = await call("execute_code", code=TOTAL[language], language=language)
        if answer != str(right):
            sys.exit(f"The {language} script got {answer}, not {right}.")
        parallel = await milliseconds(5, "execute_code", code=PARALLEL[language], language=language)
        added = await milliseconds(50, "execute_code", code=ONE_CALL[language], language=language) - alone
        print(f"| {language} | {cost} ({cost / by_calls:.2%}) | {parallel:.0f} | {added:.1f} |")


async def main(home):
    command = StdioServerParameters(
        command=sys.executable, args=["-m", "toolsift", "serve"], env={"TOOLSIFT_HOME": home}
    )
    async with Client(command) as client:
        await measure(client)


if __name__ == "__main__":
    if sys.argv[1:] == ["server"]:
        serve()
    else:
        with tempfile.TemporaryDirectory() as folder:
            servers = {"api": {"command": sys.executable, "args": [__file__, "server"]}}
            Path(folder, "config.json").write_text(json.dumps({"mcpServers": servers, "search": {"semantic": False}}))
            anyio.run(main, folder)
