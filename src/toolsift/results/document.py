"""A tool's result as one text to page through, and as one value to select from."""

from typing import Any

from pydantic_core import from_json

from toolsift.catalog import tokens
from toolsift.catalog.tool import Json, as_object
from toolsift.text import compact_json

_SUMMARY_RATIO = 20
"""Structured content this many times shorter than the text is no copy of it, however that is indented."""


def is_media(block: Json) -> bool:
    """Images, sound and other binary data, which a client does not feed to the model as text."""
    return block["type"] in ("image", "audio") or "blob" in as_object(block.get("resource"))


def exceeds(result: Json, budget: int) -> bool:
    """A client may show the model both the text and the structured copy, so they share the budget."""
    structured = [compact_json(result["structuredContent"])] if result.get("structuredContent") is not None else []
    return tokens.exceeds("\n".join([*_texts(result), *structured]), budget)


def value_of(result: Json) -> Any:
    """Its structured content, else its text as JSON, else its text."""
    texts = _texts(result)
    if (structured := result.get("structuredContent")) is not None:
        # The Python SDK puts whatever is not an object under "result", and shows it bare in the text.
        is_wrapper = as_object(structured).keys() == {"result"} and structured not in map(_parsed, texts)
        return structured["result"] if is_wrapper else structured
    parsed = list(map(_parsed, texts))
    if len(parsed) > 1 and not any(isinstance(part, str) for part in parsed):  # a list, sent as a block per item
        return parsed
    return parsed[0] if len(parsed) == 1 else "\n".join(texts)


def json_of(result: Json) -> Any:
    """Its value, looking harder for JSON: inside a string that a server wrapped, or beside prose or a summary."""
    value, structured = value_of(result), result.get("structuredContent")
    texts = _texts({"content": [block for block in result["content"] if block["type"] != "resource_link"]})
    wrapped = next(iter(value.values())) if isinstance(value, dict) and len(value) == 1 else value
    is_summary = structured is not None and len(compact_json(structured)) * _SUMMARY_RATIO < sum(map(len, texts))
    if isinstance(wrapped, str) and (wrapped is value or structured is not None):
        texts = texts or [wrapped]
    elif not is_summary:
        return value
    found = [part for part in map(_parsed, texts) if not isinstance(part, str)]
    return (found[0] if len(found) == 1 else found) if found else value


def whole_text(result: Json) -> str:
    """Its text, followed by its structured content unless that only repeats the text."""
    texts, structured = _texts(result), result.get("structuredContent")
    if structured is None:
        return "\n".join(texts)
    plain = value_of({"content": result["content"]})
    # Servers wrap whatever is not an object, under "result" or "content".
    inner = next(iter(structured.values())) if isinstance(structured, dict) and len(structured) == 1 else structured
    is_copy = plain in (structured, inner) or inner in (texts, [plain], "\n".join(texts))
    return "\n".join(texts if is_copy else [*texts, compact_json(structured)])


def _texts(result: Json) -> list[str]:
    blocks = (as_object(block.get("resource")) or block for block in result["content"] if not is_media(block))
    return [text if isinstance(text := block.get("text"), str) else compact_json(block) for block in blocks]


def _parsed(text: str) -> Any:
    """Only objects and arrays: "007" or "1.10" is more likely text than a number."""
    if text.lstrip()[:1] not in ("{", "["):
        return text
    try:
        return from_json(text, allow_inf_nan=False)
    except ValueError:
        return text
