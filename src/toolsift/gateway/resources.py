"""Forward requests for prompts, resources and completions to the server that they belong to."""

import base64
from contextlib import suppress

from toolsift.catalog.results import needs_input, size_of, text_block, well_formed
from toolsift.catalog.tool import Json, as_list, as_object, as_text
from toolsift.errors import RequestError, RpcError, UpstreamError
from toolsift.gateway.client import Client, Request
from toolsift.gateway.log import Record
from toolsift.gateway.sending import in_words, send
from toolsift.upstream.interface import Upstream
from toolsift.view.resources import Resources
from toolsift.view.view import View

_LISTING_SECONDS = 3
"""Clients list prompts and resources as they start, and some allow only 5 s for all of it."""


async def listed(client: Client) -> Resources:
    await client.wait_for_catalogs(at_most=_LISTING_SECONDS)
    return client.view.resources


async def locate(client: Client, uri: str) -> tuple[str, str]:
    """The server of a resource, and its URI there."""
    server, own_uri = (await listed(client)).resource(uri, client.links.get(uri))
    _refuse_if_held(client.view, server)
    return server, own_uri


async def get_prompt(request: Request, params: Json) -> Json:
    record = Record("call", f"prompts/get {params['name']}", arguments=(arguments := params.get("arguments") or {}))
    with request.gateway.recorder.recording(request.author, record):
        record.server, name = (await listed(request.client)).prompt(params["name"])
        result = await _forward(request, record.server, "prompts/get", {"name": name, "arguments": arguments})
        messages = map(as_object, as_list(result.get("messages")))
        said = well_formed({"content": [message.get("content") for message in messages]})
        request.client.remember_links(record.server, said["content"])
        record.outcome, record.size = "" if needs_input(result) else "ok", size_of(said)
        return result


async def read_resource(request: Request, params: Json) -> Json:
    record = Record("call", f"resources/read {params['uri']}")
    with request.gateway.recorder.recording(request.author, record):
        record.server, uri = await locate(request.client, params["uri"])
        result = await _forward(request, record.server, "resources/read", {"uri": uri})
        parts = list(map(as_object, as_list(result.get("contents"))))
        if uri != params["uri"] and "contents" in result:
            result["contents"] = [{**part, "uri": params["uri"]} if part.get("uri") == uri else part for part in parts]
        record.outcome, record.size = "" if needs_input(result) else "ok", size_of({"content": parts})
        return result


async def read_as_result(request: Request, uri: str) -> Json:
    """A resource as a tool's result, for a model whose client gives it no other way to read one."""
    try:
        result = await read_resource(request, {"uri": uri})
    except RpcError as error:
        if request.rounds:
            raise
        raise UpstreamError(in_words((await locate(request.client, uri))[0], error)) from error
    if needs_input(result):
        return result
    return well_formed({"content": [_as_block(as_object(part)) for part in as_list(result.get("contents"))]})


def _as_block(part: Json) -> Json:
    if isinstance(part.get("text"), str):
        return text_block(part["text"])
    kind = as_text(part.get("mimeType")).partition("/")[0]
    if kind == "text" and as_text(part.get("blob")):  # No model reads base64, and `grep` would find nothing in it.
        with suppress(ValueError):
            return text_block(base64.b64decode(part["blob"]).decode())
    if kind in ("image", "audio") and "blob" in part:
        return {"type": kind, "data": part["blob"], "mimeType": part["mimeType"]}
    return {"type": "resource", "resource": part}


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
    async def attempt(upstream: Upstream) -> Json:
        _refuse_if_held(request.view, server)  # Starting the server may have been its first listing.
        return await upstream.request(method, params, request)

    return await send(request, server, attempt)


def _refuse_if_held(view: View, name: str) -> None:
    if name not in view.servers:
        raise RequestError(f"The server {name} is no longer offered.")
    if (review := view.servers[name].review) and review.all_held:
        ask = f"The user can review it with `{view.config.command('pending')}`."
        raise RequestError(f"The server {name} is held until the user approves it, so nothing was read. {ask}")
