"""Fit a result to the client's era of the protocol, whichever era it came from."""

from contextlib import suppress

from mcp_types import SERVER_INFO_META_KEY
from mcp_types.methods import validate_server_result
from mcp_types.version import LATEST_HANDSHAKE_VERSION, MODERN_PROTOCOL_VERSIONS
from pydantic import ValidationError

from toolsift.catalog.results import text_block
from toolsift.catalog.tool import Json
from toolsift.text import compact_json

_ESSENTIAL_FIELDS = ("type", "text", "data", "mimeType", "uri", "name", "resource")


def result_for(version: str, result: Json) -> Json:
    fitted = {key: value for key, value in result.items() if key != "resultType"}
    if SERVER_INFO_META_KEY in result.get("_meta", ()):  # it says who is answering, and that is now toolsift
        meta = {key: value for key, value in fitted.pop("_meta").items() if key != SERVER_INFO_META_KEY}
        fitted |= {"_meta": meta} if meta else {}
    return {**fitted, "resultType": "complete"} if version in MODERN_PROTOCOL_VERSIONS else fitted


def listing_for(version: str, result: Json) -> Json:
    hints = {"ttlMs": 0, "cacheScope": "private"} if version in MODERN_PROTOCOL_VERSIONS else {}
    return result_for(version, result) | hints


def tool_result_for(version: str, result: Json) -> Json:
    result = {**result, "content": [_acceptable(block) for block in result["content"]]}
    structured = result.get("structuredContent")
    if version not in MODERN_PROTOCOL_VERSIONS and not isinstance(structured, dict | None):
        result["structuredContent"] = {"result": structured}  # the older era allows only an object
    return result_for(version, result)


def _acceptable(block: Json) -> Json:
    """One bad optional field, such as a priority of 5, would cost the client the whole result of a call that ran."""
    if len(block) == 2 and block["type"] == "text":
        return block
    essentials = {key: value for key, value in block.items() if key in _ESSENTIAL_FIELDS}
    for candidate in (block, essentials):
        with suppress(ValidationError):
            validate_server_result("tools/call", LATEST_HANDSHAKE_VERSION, {"content": [candidate]})
            return candidate
    return text_block(compact_json(block))
