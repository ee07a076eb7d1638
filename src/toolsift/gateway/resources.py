"""Forward requests for prompts, resources and completions to the server that they belong to."""

from toolsift.catalog.tool import Json, as_list, as_object
from toolsift.gateway.client import Client, Request
from toolsift.gateway.sending import send
from toolsift.view.resources import Resources

_LISTING_SECONDS = 3
"""Clients list prompts and resources as they start, and some allow only 5 s for all of it."""


async def listed(client: Client) -> Resources:
    await client.wait_for_catalogs(at_most=_LISTING_SECONDS)
    return client.view.resources


async def locate(client: Client, uri: str) -> tuple[str, str]:
    """The server of a resource, and its URI there."""
    return (await listed(client)).resource(uri, client.links.get(uri))


async def get_prompt(request: Request, params: Json) -> Json:
    server, name = (await listed(request.client)).prompt(params["name"])
    return await _forward(request, server, "prompts/get", {"name": name, "arguments": params.get("arguments") or {}})


async def read_resource(request: Request, params: Json) -> Json:
    server, uri = await locate(request.client, params["uri"])
    result = await _forward(request, server, "resources/read", {"uri": uri})
    if uri != params["uri"] and "contents" in result:
        parts = map(as_object, as_list(result["contents"]))
        result["contents"] = [{**part, "uri": params["uri"]} if part.get("uri") == uri else part for part in parts]
    return result


async def complete(request: Request, params: Json) -> Json:
    reference = dict(params["ref"])
    if reference["type"] == "ref/prompt":
        server, reference["name"] = (await listed(request.client)).prompt(reference["name"])
    else:
        server, reference["uri"] = await locate(request.client, reference["uri"])
    if "completions" not in request.view.servers[server].capabilities:  # It is not worth starting the server for.
        return {"completion": {"values": []}}
    asked: Json = {key: params[key] for key in ("argument", "context") if key in params}
    return await _forward(request, server, "completion/complete", {"ref": reference, **asked})


async def _forward(request: Request, server: str, method: str, params: Json) -> Json:
    return await send(request, server, lambda upstream: upstream.request(method, params, request))
