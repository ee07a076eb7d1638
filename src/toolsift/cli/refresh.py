"""List servers on the user's request, and report on them."""

from toolsift.catalog import token_count
from toolsift.cli import output
from toolsift.cli.common import with_workspace
from toolsift.config.load import Config
from toolsift.errors import UpstreamError
from toolsift.gateway import status
from toolsift.gateway.workspace import Workspace
from toolsift.shell import progress
from toolsift.text import count, first_sentence
from toolsift.view.servers import ServerView
from toolsift.wording import FOR_TERMINAL


def refresh_servers(
    config: Config, names: list[str], *, as_json: bool = False, show_tools: bool = False
) -> list[UpstreamError]:
    """List the servers, and get their tools ready for search. Returns the errors of those that failed."""

    async def run(workspace: Workspace) -> list[UpstreamError]:
        servers = [workspace.servers[name] for name in names]
        await progress.list_servers(output, [server for server in servers if server.usable])
        reports = [report for report in status.of_servers(workspace) if report["name"] in names]
        if as_json:
            output.json_data({"servers": reports})
        for report in reports:
            server = workspace.server(report["name"])
            server.stop()
            if server.failure:
                output.message(f"Error: {server.failure.worded(FOR_TERMINAL)}")
            elif not as_json:
                _show(workspace.view().servers[server.name], show_tools)
                for note in report["warnings"]:
                    output.message(f"{server.name}: {note}")
        if any(not server.failure for server in servers):
            await progress.prepare_search(output, workspace.index, workspace.view())
        return [server.failure for server in servers if server.failure]

    return with_workspace(config, run)


def _show(server: ServerView, with_tools: bool) -> None:
    if not (with_tools and server.tools):
        output.data(f"{server.name}: {count(len(server.tools), 'tool')}")
        return
    costs = token_count.exact(token_count.definition_text(tool.definition) for tool in server.tools)
    output.data(
        f"{server.name}: {count(len(server.tools), 'tool')}, which would cost {sum(costs):,} tokens if listed\n"
    )
    rows = [
        (tool.name, f"{cost:,}", "read" if tool.read_only else "write", first_sentence(tool.description, 70))
        for tool, cost in zip(server.tools, costs, strict=True)
    ]
    output.table([("TOOL", "TOKENS", "EFFECT", "DESCRIPTION"), *rows], right=[1])
    if unmarked := [tool for tool in server.tools if not tool.effect and "readOnlyHint" not in tool.annotations]:
        output.message(
            f'For {count(len(unmarked), "tool")}, "write" only means that the server does not say. To mark one that '
            'only reads, add "tools": {"NAME": {"effect": "read"}} to the server\'s entry.'
        )
