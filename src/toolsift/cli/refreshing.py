"""List servers on the user's request, and report on them."""

from toolsift.catalog import tokens
from toolsift.cli import output, waiting
from toolsift.cli.common import with_gateway
from toolsift.config.load import Config
from toolsift.gateway import status
from toolsift.gateway.gateway import Gateway
from toolsift.gateway.view import ServerView
from toolsift.text import count, first_sentence


def refresh(config: Config, names: list[str], *, as_json: bool = False, show_tools: bool = False) -> list[str]:
    """Also gets their tools ready for search. Returns why each that failed did."""

    async def run(gateway: Gateway) -> list[str]:
        servers = [gateway.servers[name] for name in names]
        await waiting.list_servers(gateway, [server for server in servers if server.usable])
        reports = [report for report in status.of_servers(gateway) if report["name"] in names]
        if as_json:
            output.json_data({"servers": reports})
        for report in reports:
            server = gateway.server(report["name"])
            server.stop()
            if server.failure:
                output.message(f"Error: {server.failure}")
            elif not as_json:
                _show(gateway.view(None).servers[server.name], show_tools)
                for note in report["warnings"]:
                    output.message(f"{server.name}: {note}")
        if any(not server.failure for server in servers):
            await waiting.prepare_search(gateway.finder.embeddings, gateway.view(None).tools)
        return [server.failure for server in servers if server.failure]

    return with_gateway(config, run)


def _show(server: ServerView, with_tools: bool) -> None:
    if not (with_tools and server.tools):
        output.data(f"{server.name}: {count(len(server.tools), 'tool')}")
        return
    costs = tokens.exact(tokens.definition_text(tool.definition) for tool in server.tools)
    output.data(
        f"{server.name}: {count(len(server.tools), 'tool')}, which would cost {sum(costs):,} tokens if listed\n"
    )
    rows = [
        (tool.name, f"{cost:,}", "read" if tool.read_only else "write", first_sentence(tool.description, 70))
        for tool, cost in zip(server.tools, costs, strict=True)
    ]
    output.table([("TOOL", "TOKENS", "EFFECT", "DESCRIPTION"), *rows], right=[1])
