"""The capabilities that a server is told its client has. No I/O."""

from toolsift.catalog.apps import APPS_EXTENSION
from toolsift.catalog.tool import Json, as_object

_ANY_CLIENT: Json = {
    "elicitation": {"form": {}, "url": {}},
    "roots": {},
    "sampling": {},
    "extensions": {APPS_EXTENSION: {"mimeTypes": ["text/html;profile=mcp-app"]}},
}


def offer_for(client: Json | None, *, sampling: bool) -> Json:
    """What the client has and toolsift can relay.

    With no single client it is all that toolsift can relay, since a server's tools may depend on the offer.
    """
    has = _ANY_CLIENT if client is None else client
    names = ("elicitation", "roots", "sampling") if sampling else ("elicitation", "roots")
    offer = {name: has[name] for name in names if isinstance(has.get(name), dict)}
    if isinstance(apps := as_object(has.get("extensions")).get(APPS_EXTENSION), dict):
        offer["extensions"] = {APPS_EXTENSION: apps}
    return offer


def handshake_offer_for(client: Json | None, *, sampling: bool) -> Json:
    """toolsift announces a change of roots even for a client that does not."""
    offer = offer_for(client, sampling=sampling)
    return offer | {"roots": {"listChanged": True}} if "roots" in offer else offer


def plainer_offers(offer: Json) -> list[Json]:
    """First without the members and extensions that later revisions added, and then nothing at all."""
    bare: Json = {name: value if name == "roots" else {} for name, value in offer.items() if name != "extensions"}
    return ([bare] if bare and bare != offer else []) + ([{}] if offer else [])
