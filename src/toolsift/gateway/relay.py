"""Forward requests for prompts, resources and completions to the server that they belong to."""

from toolsift.catalog.tool import Json, as_list, as_object
from toolsift.gateway.directory import Directory, directory_of
from toolsift.gateway.gateway import Gateway
from toolsift.gateway.sending import send
from toolsift.upstream.caller import Caller

_LISTING_SECONDS = 3
"""Clients list prompts and resources as they start, and some allow only 5 s for all of it."""


async def directory(gateway: Gateway, caller: Caller) -> Directory:
    await gateway.wait_for_catalogs(gateway.view(caller.profile).servers, _LISTING_SECONDS)
    return directory_of(gateway.view(caller.profile))


async def locate(gateway: Gateway, caller: Caller, uri: str) -> tuple[str, str]:
    return (await directory(gateway, caller)).resource(uri, gateway.hub.links.get(uri))


async def get_prompt(gateway: Gateway, caller: Caller, params: Json) -> Json:
    server, name = (await directory(gateway, caller)).prompt(params["name"])
    return await send(
        gateway, caller, server, "prompts/get", {"name": name, "arguments": params.get("arguments") or {}}
    )


async def read_resource(gateway: Gateway, caller: Caller, params: Json) -> Json:
    server, uri = await locate(gateway, caller, params["uri"])
    result = await send(gateway, caller, server, "resources/read", {"uri": uri})
    if uri != params["uri"] and "contents" in result:
        parts = map(as_object, as_list(result["contents"]))
        result["contents"] = [{**part, "uri": params["uri"]} if part.get("uri") == uri else part for part in parts]
    return result


async def complete(gateway: Gateway, caller: Caller, params: Json) -> Json:
    reference = dict(params["ref"])
    if reference["type"] == "ref/prompt":
        server, reference["name"] = (await directory(gateway, caller)).prompt(reference["name"])
    else:
        server, reference["uri"] = await locate(gateway, caller, reference["uri"])
    if "completions" not in gateway.view(caller.profile).servers[server].capabilities:  # not worth starting it for
        return {"completion": {"values": []}}
    asked: Json = {key: params[key] for key in ("argument", "context") if key in params}
    return await send(gateway, caller, server, "completion/complete", {"ref": reference, **asked})
