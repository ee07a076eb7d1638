"""What waits for the user's approval. For people only: nothing here may reach a model."""

from toolsift.catalog.pinning import INSTRUCTIONS, Pending
from toolsift.gateway.gateway import Gateway
from toolsift.gateway.quarantine import judge
from toolsift.gateway.rules import is_included
from toolsift.gateway.servers import Server


def waiting_on(gateway: Gateway, server: Server) -> list[Pending]:
    """With what a gateway under the user's client has seen, whose variables, and so whose catalog, may be other."""
    approvals, waiting = gateway.store.approvals, list(server.review.pending if server.review else ())
    key = approvals.last_listing(server.whose)
    known_until = server.listed_at if server.entry.address and server.entry.address.key == key else 0
    if key and (elsewhere := gateway.store.catalog(key, known_until)) and elsewhere.catalog != server.catalog:
        waiting += judge(approvals, server.whose, server.entry.approval, elsewhere.catalog).pending
    wanted = (item for item in waiting if item.name == INSTRUCTIONS or is_included(item.name, server.entry.settings))
    return list({item.digest: item for item in wanted}.values())
