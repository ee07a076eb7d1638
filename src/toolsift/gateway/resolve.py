"""From the name that a client used to the one tool that it means, or to an error that lists the candidates."""

from toolsift import limits
from toolsift.catalog.names import may_belong_to
from toolsift.catalog.tool import Tool
from toolsift.errors import RequestError, UpstreamError
from toolsift.gateway.client import Client
from toolsift.text import quoted, some
from toolsift.view.rendering import brief
from toolsift.view.view import View
from toolsift.wording import NextStep


async def resolve(client: Client, name: str) -> Tool:
    """Look a name up, first listing any server without which the answer could be wrong."""
    workspace, view, name = client.workspace, client.view, name.strip()
    if len(found := view.names.by_id(name)) == 1:
        return found[0]
    if len(name) > 2 * limits.NAME_CHARS:
        raise RequestError(f"{quoted(name, 40)} is too long to be a tool's name.", step=NextStep("search"))

    name = _from_script_spelling(view, name)
    owners = [server for server in view.servers if may_belong_to(name, server)]
    if not any(tool.server in owners for tool in view.names.matches(name)):
        for server in map(workspace.server, owners):
            if not server.catalog:
                await server.start()
            elif client.owner and not server.entry.settings.shared:  # The list in force may be another token's.
                await server.start(client.owner)
    if not client.view.names.by_id(name) and not any(name.startswith(f"{owner}.") for owner in owners):
        await client.wait_for_catalogs()
    name = _from_script_spelling(client.view, name)
    if not client.view.names.matches(name):
        await workspace.gateway.sync.check_if_remote()  # It may have been approved a moment ago.
        await workspace.catch_up(owners or client.view.servers)

    view = client.view
    starting = [name for name, server in view.servers.items() if not server.listed and workspace.server(name).starting]
    if not view.names.matches(name) and starting and not owners:
        raise UpstreamError(f"No tool {quoted(name)} yet. Still starting: {some(starting)}. Try again shortly.")
    tool = lookup(view, name)
    if starting and name == tool.name:
        raise RequestError(
            f"{quoted(name)} may also be a tool of {some(starting)}, still starting, so nothing was run. "
            f"Use a full id, such as {tool.id}."
        )
    return tool


def _from_script_spelling(view: View, name: str) -> str:
    """Search shows how a script spells a tool, such as `time_.now`, and a model may use that anywhere."""
    server, _, function = name.partition(".")
    return name if not function or view.names.matches(name) else view.script_names.get(server, {}).get(function, name)


def lookup_for_app(view: View, name: str) -> Tool:
    if name not in view.tool_list.for_apps:
        raise RequestError(f"There is no tool {quoted(name)} for an App to call.")
    return view.tool_list.for_apps[name]


def lookup(view: View, name: str) -> Tool:
    found = view.names.matches(name)
    # Holding one of two tools with a name must not send calls by that name to the other.
    if len(found) == 1 and not (name == found[0].name and any(name in s.held_names for s in view.servers.values())):
        return found[0]
    if found:
        ids = some([view.names.unambiguous(tool) for tool in found], 20)
        raise RequestError(f"{quoted(name)} names more than one tool, so nothing was run. Use one of: {ids}.")
    if name in view.servers:
        raise RequestError(f"{quoted(name)} is a server, not a tool.", step=NextStep("browse", quoted(name)))
    if "://" in name and view.config.settings.results.max_tokens:
        raise RequestError(f"{quoted(name)} is a URI, not a tool.", step=NextStep("read", quoted(name, 500)))
    view.refuse_if_disabled(name)
    owners = [server for server in view.servers.values() if may_belong_to(name, server.name)]
    missing = f"There is no tool {quoted(name)}. {view.held_note(owners or view.servers.values())}".rstrip()
    if any(view.config.servers[server.name].workflows for server in owners):
        missing += f" If its file is there, `{view.config.command('list')}` says why it was left out."
    if similar := view.names.similar(name):
        raise RequestError(f"{missing} Did you mean:\n" + "\n".join(map(brief, similar)))
    if view.exposure.mode == "direct":
        raise RequestError(f"{missing} Use a listed name.")
    raise RequestError(missing, step=NextStep("search"))
