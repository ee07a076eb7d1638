"""A tool's result as one text to page through, and as one value to select from."""

from typing import Any

from toolsift import large_json
from toolsift.catalog import token_count
from toolsift.catalog.results import apart_from_notes, payload_of
from toolsift.catalog.tool import Json, as_object
from toolsift.results.notation import parsed, parsing_once
from toolsift.text import compact_json

_SUMMARY_RATIO = 20
"""Structured content this many times shorter than the text is no copy of it, however that is indented."""
_WORTH_SAVING_CHARS = 200
_REPEATED = "[repeated]"


def is_media(block: Json) -> bool:
    """Images, sound and other binary data, which a client does not feed to the model as text."""
    return block["type"] in ("image", "audio") or "blob" in as_object(block.get("resource"))


def unwrapped(value: Any) -> Any:
    """Servers wrap whatever is not an object in one with a single key, such as "result" or "content"."""
    return next(iter(value.values())) if isinstance(value, dict) and len(value) == 1 else value


def exceeds(result: Json, budget: int) -> bool:
    """Clients show the model either the text or the structured copy, so what is in both counts once."""
    texts = _texts(result)
    if token_count.exceeds("\n".join(texts), budget):
        return True
    if (structured := result.get("structuredContent")) is None:
        return False
    if large_json.is_large(structured) and not any(map(is_media, result["content"])):
        # If its beginning is far more than a copy of the text could be, the rest need not be written out.
        beginning = large_json.beginning(structured, 8 * budget)
        if token_count.exceeds(large_json.dumps(beginning, compact_json), 4 * budget):
            return True
    both = "\n".join([*texts, large_json.dumps(structured, compact_json)])
    return token_count.exceeds(both, budget) and token_count.exceeds(whole_text(result), budget)


def value_of(result: Json) -> Any:
    """Its structured content, else its text as JSON, else its text."""
    texts = _texts(apart_from_notes(result)[0])
    if (structured := result.get("structuredContent")) is not None:
        # The Python SDK puts whatever is not an object under "result", and shows it bare in the text.
        is_wrapper = as_object(structured).keys() == {"result"} and structured not in map(parsed, texts)
        return structured["result"] if is_wrapper else structured
    parts = list(map(parsed, texts))
    if len(parts) > 1 and not any(isinstance(part, str) for part in parts):  # a list, sent as a block per item
        return parts
    return parts[0] if len(parts) == 1 else "\n".join(texts)


def value_for_script(result: Json) -> object:
    """An image comes as its block, alone or after the text in a list, so that returning it gives an image again."""
    media = [block for block in result["content"] if is_media(block)]
    value = value_of(result)
    if not media or result.get("structuredContent") is not None:
        return value
    return [value, *media] if value != "" else media[0] if len(media) == 1 else media


def json_of(result: Json) -> Any:
    """Its value, looking harder for JSON: inside a string that a server wrapped, or beside prose or a summary."""
    result = apart_from_notes(result)[0]
    value, structured = value_of(result), result.get("structuredContent")
    texts = _texts({"content": [block for block in result["content"] if block["type"] != "resource_link"]})
    wrapped = unwrapped(value)
    is_summary = (
        texts
        and structured is not None
        and len(large_json.dumps(structured, compact_json)) * _SUMMARY_RATIO < sum(map(len, texts))
    )
    if isinstance(wrapped, str) and (wrapped is value or structured is not None):
        texts = texts or [wrapped]
    elif not is_summary:
        return value
    found = [part for part in map(parsed, texts) if not isinstance(part, str)]
    return (found[0] if len(found) == 1 else found) if found else value


@parsing_once()
def readings_of(result: Json) -> list[Any]:
    """What a path may mean: the JSON that was found in it or, as its preview shows, what a script would get."""
    found, value = json_of(result), value_for_script(result)
    if isinstance(value, dict) and len(value) == 1 and isinstance(next(iter(value.values())), str) and found != value:
        value = dict.fromkeys(value, found)
    return [each for each in ([found] if found == value else [found, value]) if not isinstance(each, str)]


def whole_text(result: Json) -> str:
    """Its text, followed by whatever in its structured content does not repeat that text or its media."""
    texts, structured = _texts(result), result.get("structuredContent")
    if structured is None:
        return "\n".join(texts)
    plain = value_of({"content": result["content"]})
    inner = unwrapped(structured)
    is_copy = plain in (structured, inner) or inner in (texts, [plain], "\n".join(texts))
    is_copy = is_copy or (not isinstance(inner, dict | list) and texts == [compact_json(inner)])  # a number, say
    if is_copy:
        return "\n".join(texts)
    rest = large_json.dumps(structured, compact_json)
    blocks = (payload_of(block) for block in result["content"] if is_media(block))
    for part in (*texts, *(block.get("data") or block["blob"] for block in blocks)):
        if isinstance(part, str) and _WORTH_SAVING_CHARS < len(part) < len(rest):
            rest = rest.replace(compact_json(part)[1:-1], _REPEATED, 1)
    return "\n".join([*texts, rest])


def _texts(result: Json) -> list[str]:
    blocks = (payload_of(block) for block in result["content"] if not is_media(block))
    return [text if isinstance(text := block.get("text"), str) else compact_json(block) for block in blocks]
