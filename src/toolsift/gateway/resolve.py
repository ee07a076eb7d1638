"""From the name that a caller used to the one tool that it means, or to an error that lists the candidates."""

from toolsift import limits
from toolsift.catalog.names import may_belong_to
from toolsift.catalog.tool import Tool
from toolsift.errors import RequestError, UpstreamError
from toolsift.gateway.gateway import Gateway
from toolsift.gateway.rendering import brief
from toolsift.gateway.view import View
from toolsift.text import quoted, some
from toolsift.upstream.caller import Caller


async def resolve(gateway: Gateway, caller: Caller, name: str) -> Tool:
    """Look a name up, first listing any server without which the answer could be wrong."""
    view, name = gateway.view(caller.profile), name.strip()
    if len(found := view.names.by_id(name)) == 1:
        return found[0]
    if len(name) > 2 * limits.NAME_CHARS:
        raise RequestError(f"{quoted(name, 40)} is too long to be a tool's name. Use an id from search_tools.")

    owners = [server for server in view.servers if may_belong_to(name, server)]
    if not any(tool.server in owners for tool in view.names.matches(name)):
        for server in map(gateway.server, owners):
            if not server.catalog:
                await server.upstream.start()
            elif caller.owner and not server.entry.settings.shared:  # the list in force may be another token's
                await server.start(caller.owner)
    if not gateway.view(caller.profile).names.by_id(name) and not any(name.startswith(f"{owner}.") for owner in owners):
        await gateway.wait_for_catalogs(gateway.view(caller.profile).servers)
    if not gateway.view(caller.profile).names.matches(name):
        await gateway.store_watch.look_if_remote()  # it may have been approved a moment ago
        await gateway.act_on_notices(owners or gateway.view(caller.profile).servers)

    view = gateway.view(caller.profile)
    starting = [name for name, server in view.servers.items() if not server.listed and gateway.is_starting(name)]
    if not view.names.matches(name) and starting and not owners:
        raise UpstreamError(f"No tool {quoted(name)} yet. Still starting: {some(starting)}. Try again shortly.")
    tool = lookup(view, name)
    if starting and name == tool.name:
        raise RequestError(
            f"{quoted(name)} may also be a tool of {some(starting)}, still starting, so nothing was run. "
            f"Use a full id, such as {tool.id}."
        )
    return tool


def lookup(view: View, name: str) -> Tool:
    found = view.names.matches(name)
    # Holding one of two tools with a name must not send calls by that name to the other.
    if len(found) == 1 and not (name == found[0].name and any(name in s.held_names for s in view.servers.values())):
        return found[0]
    if found:
        ids = some([view.names.unambiguous(tool) for tool in found], 20)
        raise RequestError(f"{quoted(name)} names more than one tool, so nothing was run. Use one of: {ids}.")
    if name in view.servers:
        raise RequestError(
            f"{quoted(name)} is a server, not a tool. search_tools(server={quoted(name)}) lists its tools."
        )
    view.refuse_if_disabled(name)
    owners = [server for server in view.servers.values() if may_belong_to(name, server.name)]
    missing = " ".join(
        filter(None, [f"There is no tool {quoted(name)}.", view.held_note(owners or view.servers.values())])
    )
    if any(view.config.servers[server.name].workflows for server in owners):
        missing += f" If its file is there, `{view.config.command('list')}` says why it was left out."
    if similar := view.names.similar(name):
        raise RequestError(f"{missing} Did you mean:\n" + "\n".join(map(brief, similar)))
    advice = "Use a listed name." if view.exposure.mode == "direct" else "Find the right id with search_tools."
    raise RequestError(f"{missing} {advice}")
