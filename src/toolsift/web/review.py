"""The review page: what waits for approval, and approving exactly the versions that were shown."""

from contextlib import suppress

import anyio

from toolsift.catalog.diff import CHANGES, diff_lines
from toolsift.catalog.quarantine import Pending
from toolsift.catalog.tool import Json
from toolsift.errors import StoreError, ToolsiftError
from toolsift.gateway.workspace import Workspace
from toolsift.web.context import PageContext

_CARDS = 20


async def page(context: PageContext) -> Json:
    def values() -> Json:
        # What the scan found comes first, and what is held before what only reads differently.
        waiting = sorted(_waiting(context.workspace), key=lambda pair: (not pair[1].findings, not pair[1].held))
        part = context.part(waiting, _CARDS)
        return {
            "part": part,
            "cards": [(server, item, CHANGES[item.change], diff_lines(item)) for server, item in part.items],
        }

    return await anyio.to_thread.run_sync(values)


def approve(context: PageContext, form: dict[str, list[str]]) -> None:
    waiting = {_ticket(server, item): (server, item) for server, item in _waiting(context.workspace)}
    if not (tickets := form.get("version")) or not all(ticket in waiting for ticket in tickets):
        raise ToolsiftError("That is no longer what is waiting, so nothing was approved. Look at the review again.")
    for server, item in map(waiting.__getitem__, tickets):
        context.workspace.gateway.store.approvals.approve((context.view.config.id, server), [item.definition])


def how_many(workspace: Workspace) -> int:
    with suppress(StoreError):  # An error page has the count too.
        return len(_waiting(workspace))
    return 0


def _waiting(workspace: Workspace) -> list[tuple[str, Pending]]:
    return [(name, item) for name, server in sorted(workspace.servers.items()) for item in server.pending()]


def _ticket(server: str, item: Pending) -> str:
    return f"{item.digest} {server}"
