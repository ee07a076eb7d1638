"""What particular clients need, beyond what the protocol asks for.

Most clients show the model only one half of a result, its text or its structured content. So each half is given what it
lacks of the other.
"""

from toolsift.catalog.results import NOTE_PREFIX, apart_from_notes, needs_input, text_block
from toolsift.catalog.tool import Json, as_list, as_object, as_text
from toolsift.results.document import whole_text
from toolsift.results.notation import parsed
from toolsift.text import compact_json

_GEMINI_CLI = "gemini-cli-mcp-client"
_SHOW_ONLY_TEXT = (_GEMINI_CLI, "opencode")
_SHOW_ONLY_STRUCTURED = ("claude-code", "codex-mcp-client")


def result_for(client_name: str, result: Json) -> Json:
    if needs_input(result):
        return result
    if result.get("structuredContent") is None:
        return _for_gemini(result) if client_name == _GEMINI_CLI else result
    own, notes = apart_from_notes(result)
    # The notes are toolsift's own, so they go into both halves for every client.
    added = {NOTE_PREFIX.strip(): "\n".join(note.removeprefix(NOTE_PREFIX) for note in notes)} if notes else {}
    content, structured = own["content"], own["structuredContent"]
    if client_name in _SHOW_ONLY_TEXT or not any(block.get("text", True) for block in content):
        content = [*content, *map(text_block, filter(None, [_only_in_structured(own)]))]
    elif client_name in _SHOW_ONLY_STRUCTURED and (text := _only_in_text(own)):
        added = {"[text]": text, **added}
    if added:
        structured = (structured if isinstance(structured, dict) else {"result": structured}) | added
    return result | {"content": [*content, *map(text_block, notes)], "structuredContent": structured}


def _only_in_structured(result: Json) -> str:
    return "" if result["structuredContent"] in map(parsed, _texts(result)) else _beyond_text(result)


def _only_in_text(result: Json) -> str:
    """Such as a warning beside the data. A text that is the same data, however it is laid out, is left out."""
    if not _beyond_text(result):
        return ""
    known, structured = compact_json(result["structuredContent"]), result["structuredContent"]
    texts = (text for text in _texts(result) if compact_json(text)[1:-1] not in known)
    return "\n".join(text for text in texts if parsed(text) != structured)


def _beyond_text(result: Json) -> str:
    """Nothing, if the two halves are copies of each other."""
    if result["content"] and result["content"] in as_object(result["structuredContent"]).values():
        return ""
    return whole_text(result).removeprefix(whole_text({"content": result["content"]})).strip()


def _texts(result: Json) -> list[str]:
    return [block["text"] for block in result["content"] if block["type"] == "text"]


def _for_gemini(result: Json) -> Json:
    """Gemini CLI fills in missing structured content from a text that is JSON, and then rejects all but an object.

    That would lose a script's number or list. Its model is shown only the text, so an empty object does no harm.
    """
    first = as_object(next(iter(as_list(result.get("content"))), None))
    text = as_text(first.get("text")).lstrip()
    return result | {"structuredContent": {}} if text and not text.startswith("{") else result
