"""Tool results, as the plain dicts that go over the wire."""

import json

from toolsift import large_json
from toolsift.catalog.tool import Json, as_list, as_object, as_text
from toolsift.text import compact_json

NOTE_PREFIX = "[toolsift] "
_NOTES_CHARS = 3_000
"""A server can write what looks like a note, and must not get a large text past the preview that way."""
_REQUIRED_TEXT = {
    "text": ("text",),
    "image": ("data", "mimeType"),
    "audio": ("data", "mimeType"),
    "resource_link": ("uri", "name"),
}


def text_block(text: str) -> Json:
    return {"type": "text", "text": text}


def text_result(text: str) -> Json:
    return {"content": [text_block(text)]}


def error_result(text: str) -> Json:
    return {"content": [text_block(text)], "isError": True}


def payload_of(block: Json) -> Json:
    """The object that holds a block's text or data, which an embedded resource has one level down."""
    return as_object(block.get("resource")) or block


def needs_input(result: Json) -> bool:
    """Whether this is not a result yet, but a server's request to repeat the call with some answers."""
    return result.get("resultType") == "input_required"


def with_note(result: Json, note: str) -> Json:
    """Add a word from toolsift, after everything that the server said."""
    return {**result, "content": [*as_list(result.get("content")), text_block(NOTE_PREFIX + note)]}


def apart_from_notes(result: Json) -> tuple[Json, list[str]]:
    """The result as it was before `with_note`, and the notes. They are for a reader, and no part of its value."""
    content, room = list(result["content"]), _NOTES_CHARS
    kept = 1 if result.get("structuredContent") is None else 0  # A note that is all there is, is the answer.
    while (
        len(content) > kept and (text := as_text(content[-1].get("text"))).startswith(NOTE_PREFIX) and len(text) <= room
    ):
        room -= len(content.pop()["text"])
    return {**result, "content": content}, [block["text"] for block in result["content"][len(content) :]]


def well_formed(result: Json) -> Json:
    """A valid result comes back as it is. In a sloppy one, whatever a client would choke on becomes text."""
    content = result.get("content")
    if content is None:
        stray = {
            key: value for key, value in result.items() if key not in ("content", "isError", "_meta", "resultType")
        }
        content = [result.get("structuredContent", stray)] if stray else []
    fixed = {**result, "content": [_block(block) for block in (content if isinstance(content, list) else [content])]}
    if not isinstance(fixed.get("isError", False), bool):
        fixed["isError"] = fixed["isError"] not in (None, 0, "", "false")
    if not isinstance(fixed.get("_meta", {}), dict):
        del fixed["_meta"]
    return fixed


def _block(block: object) -> Json:
    fields = as_object(block)
    kind, resource = str(fields.get("type")), as_object(fields.get("resource"))
    if kind in _REQUIRED_TEXT and all(isinstance(fields.get(key), str) for key in _REQUIRED_TEXT[kind]):
        return fields
    if kind == "resource" and "uri" in resource and isinstance(resource.get("text", resource.get("blob")), str):
        return fields
    value = fields["text"] if fields.keys() - {"type"} == {"text"} else block
    return text_block(value if isinstance(value, str) else large_json.dumps(value, compact_json))


def without_media_copies(result: Json, chars: int) -> Json:
    """Media over that size leaves the structured content, where a client would hand it to the model as base64 text."""
    blocks = map(payload_of, result["content"])
    large = {data for block in blocks if len(data := as_text(block.get("data") or block.get("blob"))) > chars}
    if not large or result.get("structuredContent") is None:
        return result
    text = compact_json(result["structuredContent"])
    for data in large:
        text = text.replace(compact_json(data), '"[in the content]"')
    return {**result, "structuredContent": json.loads(text)}


def size_of(result: Json) -> int:
    """In characters, near enough, without serialising what may be megabytes of text."""
    blocks = map(payload_of, result["content"])
    size = sum(
        len(value) for block in blocks for key in ("text", "data", "blob") if isinstance(value := block.get(key), str)
    )
    return size or len(large_json.dumps(result.get("structuredContent", ""), compact_json)) - 2


def text_of(result: Json) -> str:
    blocks = map(as_object, as_list(result.get("content")))
    return "\n".join(block["text"] for block in blocks if isinstance(block.get("text"), str))
