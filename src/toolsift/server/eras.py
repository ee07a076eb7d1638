"""Fit a result to the client's revision of the protocol, whichever it came from."""

from mcp_types import SERVER_INFO_META_KEY
from mcp_types.methods import validate_server_result
from mcp_types.version import LATEST_HANDSHAKE_VERSION, MODERN_PROTOCOL_VERSIONS
from pydantic import ValidationError

from toolsift.catalog.results import text_block
from toolsift.catalog.tool import Json, as_list, as_object
from toolsift.text import compact_json

_LISTS = {
    "prompts/list": ("prompts", "name"),
    "resources/list": ("resources", "name", "uri"),
    "resources/templates/list": ("resourceTemplates", "name", "uriTemplate"),
}
_ESSENTIAL_FIELDS = ("type", "text", "data", "mimeType", "uri", "name", "resource")
_WITH_AUDIO, _WITH_STRUCTURE = "2025-03-26", "2025-06-18"
"""The first revisions with audio, and with structured content and resource links."""


def result_for(version: str, method: str, result: Json) -> Json:
    fitted, modern = without_server_info(result), version in MODERN_PROTOCOL_VERSIONS
    if method == "tools/call":
        fitted["content"] = [_acceptable(block) for block in result["content"]]
        if not modern and not isinstance(structured := result.get("structuredContent"), dict | None):
            fitted["structuredContent"] = {"result": structured}  # The older era allows only an object.
    if version < _WITH_STRUCTURE:
        fitted = _for_early_revision(version, method, fitted)
    if not modern:
        return {key: value for key, value in fitted.items() if key not in ("resultType", "ttlMs", "cacheScope")}
    if method.endswith(("/list", "/read")):  # What toolsift answers depends on the caller, so it is never public.
        fitted = {"ttlMs": 0, **fitted, "cacheScope": "private"}
    return {**fitted, "resultType": "complete"}


def listing_for(version: str, method: str, entries: list[Json]) -> Json:
    """A client rejects a whole list for one bad entry, so such an entry loses its optional fields."""
    field, *essential = _LISTS[method]
    if not _is_valid(method, {field: entries}):
        bare = [{key: str(entry[key]) for key in essential} for entry in entries]
        entries = [
            whole if _is_valid(method, {field: [whole]}) else less for whole, less in zip(entries, bare, strict=True)
        ]
    return result_for(version, method, {field: entries})


def without_server_info(result: Json) -> Json:
    """It says who is answering, and that is now toolsift."""
    meta = {key: value for key, value in as_object(result.get("_meta")).items() if key != SERVER_INFO_META_KEY}
    return {key: value for key, value in result.items() if key != "_meta"} | ({"_meta": meta} if meta else {})


def _for_early_revision(version: str, method: str, result: Json) -> Json:
    """A client rejects a whole result for a block of a type that it does not know."""
    if method == "tools/list":
        result["tools"] = [{key: v for key, v in tool.items() if key != "outputSchema"} for tool in result["tools"]]
    elif method == "prompts/get":
        messages = map(as_object, as_list(result.get("messages")))
        result["messages"] = [{**m, "content": _early_block(version, as_object(m.get("content")))} for m in messages]
    elif method == "tools/call":
        structured, blocks = result.pop("structuredContent", None), result["content"]
        if structured is not None and not any(block["type"] == "text" for block in blocks):
            blocks = [*blocks, text_block(compact_json(structured))]
        result["content"] = [_early_block(version, block) for block in blocks]
    return result


def _early_block(version: str, block: Json) -> Json:
    if block.get("type") == "resource_link":
        return text_block(compact_json(block))
    if block.get("type") == "audio" and version < _WITH_AUDIO:
        resource = {"uri": "toolsift:audio", "mimeType": block.get("mimeType"), "blob": block.get("data")}
        return {"type": "resource", "resource": resource}
    return block


def _is_valid(method: str, result: Json) -> bool:
    try:
        validate_server_result(method, LATEST_HANDSHAKE_VERSION, result)
    except ValidationError:
        return False
    return True


def _acceptable(block: Json) -> Json:
    """One bad optional field, such as a priority of 5, would cost the client the whole result of a call that ran."""
    if len(block) == 2 and block["type"] == "text":
        return block
    essentials = {key: value for key, value in block.items() if key in _ESSENTIAL_FIELDS}
    for candidate in (block, essentials):
        if _is_valid("tools/call", {"content": [candidate]}):
            return candidate
    return text_block(compact_json(block))
