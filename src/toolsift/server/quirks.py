"""What particular clients need, beyond what the protocol asks for."""

from toolsift.catalog.tool import Json, as_list, as_object, as_text

_GEMINI_CLI = "gemini-cli-mcp-client"


def result_for(client_name: str, result: Json) -> Json:
    """Gemini CLI fills in missing structured content from a text that is JSON, and then rejects all but an object.

    That would lose a script's number or list. Its model is shown only the text, so an empty object does no harm.
    """
    if client_name != _GEMINI_CLI or result.get("structuredContent") is not None:
        return result
    first = as_object(next(iter(as_list(result.get("content"))), None))
    text = as_text(first.get("text")).lstrip()
    return result | {"structuredContent": {}} if text and not text.startswith("{") else result
