"""Fit a result to the client's era of the protocol, whichever era it came from."""

from mcp_types import SERVER_INFO_META_KEY
from mcp_types.version import MODERN_PROTOCOL_VERSIONS

from toolsift.catalog.tool import Json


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
    structured = result.get("structuredContent")
    if version not in MODERN_PROTOCOL_VERSIONS and not isinstance(structured, dict | None):
        result = {**result, "structuredContent": {"result": structured}}  # the older era allows only an object
    return result_for(version, result)
