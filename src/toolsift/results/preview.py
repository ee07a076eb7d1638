"""What the model gets in place of a result that is over the limit."""

import re
from itertools import islice

from toolsift import limits
from toolsift.catalog import token_count
from toolsift.catalog.results import NOTE_PREFIX, apart_from_notes, text_block
from toolsift.catalog.signature import OMITTED
from toolsift.catalog.tool import Json
from toolsift.results.document import is_media, json_of, value_for_script, whole_text
from toolsift.results.notation import parsing_once
from toolsift.results.shape import shape
from toolsift.text import compact_json, count
from toolsift.wording import FOR_MODEL, Wording

_SAMPLE_CHARS = 1_600
"""The estimate is made for English and JSON. This holds the preview down in other languages too."""
_COUNTED_CHARS = 20_000
_SHAPE_CHARS = 600
_LINKS, _LINK_CHARS = 5, 400
"""So many links stay blocks that a client can follow. All of them are in the stored text."""
_BASE64 = re.compile(r"[A-Za-z0-9+/=]{200,}")
_MORE_BASE64 = re.compile(r"[A-Za-z0-9+/=]{1,100000}")
"""It takes a piece at a time, since a match stops every other thread."""
_MARGIN = 0.7
"""The estimate can be this far under the true count, on text as dense as base64."""


@parsing_once()
def preview(result: Json, result_id: str, budget: int, *, scripts: bool = True, wording: Wording = FOR_MODEL) -> Json:
    text, value, found = whole_text(result), value_for_script(result), json_of(result)
    length = count(text.count("\n") + 1, "line")
    lines = [
        f"{NOTE_PREFIX}This result is large, so it was stored as {result_id}: {len(text):,} characters, "
        f"{length}, about {token_count.estimate(text, _COUNTED_CHARS):,} tokens."
    ]
    outline = shape(value, _SHAPE_CHARS)
    if scripts:
        lines.append(f'In {wording["execute_code"]}, load_result("{result_id}") gives: {outline}')
    is_shown = scripts and (found == value or "the JSON text of" in outline)
    if isinstance(found, dict | list) and not is_shown:
        lines.append(f"JSON shape, for path: {shape(found, _SHAPE_CHARS)}")
    argument, read = wording["argument"].format, wording["read_result"].format(result_id)
    path = f"{argument('path')} (JSONPath), " if isinstance(found, dict | list) else ""
    paging = f"{argument('offset')} (<0 from the end) and {argument('limit')}, in characters"
    lines += [f"Use {read} with {path}{argument('grep')}, or {paging}. It begins:", ""]
    room = int(min(budget, limits.PREVIEW_TOKENS) * _MARGIN) - token_count.estimate(head := "\n".join(lines))
    return _in_place_of(result, head + token_count.prefix(_without_binary(text), max(room, 20)) + OMITTED)


def beginning(result: Json, budget: int) -> Json:
    """For when the whole could not be stored."""
    text = whole_text(result)
    kept = token_count.prefix(text, max(int(budget * 0.9) - 60, 20))
    outcome = "ran" if result.get("isError") else "succeeded"
    note = (
        f"{NOTE_PREFIX}The call {outcome}, but its result was too large and could not be stored. These are the first "
        f"{len(kept):,} of {len(text):,} characters; the rest was not kept."
    )
    return _in_place_of(result, kept, note)


def _in_place_of(result: Json, *texts: str) -> Json:
    rest = {key: value for key, value in result.items() if key != "structuredContent"}
    notes = map(text_block, apart_from_notes(result)[1])
    links = (b for b in result["content"] if b["type"] == "resource_link" and len(compact_json(b)) < _LINK_CHARS)
    kept = [*filter(is_media, result["content"]), *islice(links, _LINKS)]
    return {**rest, "content": [*map(text_block, texts), *kept, *notes]}


def _without_binary(text: str) -> str:
    """Its beginning. Base64 costs many tokens and says nothing."""
    sample, start = "", 0
    while run := _BASE64.search(text, start, start + _SAMPLE_CHARS - len(sample)):
        if run[0].lower() == run[0] or run[0].upper() == run[0]:
            break
        end = run.end()
        while more := _MORE_BASE64.match(text, end):
            end = more.end()
        sample, start = f"{sample}{text[start : run.start()]}[{end - run.start():,} characters of base64]", end
    return (sample + text[start : start + _SAMPLE_CHARS])[:_SAMPLE_CHARS]
