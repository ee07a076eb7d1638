"""Make a call as a model wrote it, and give its outcome as a `Result`."""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from toolsift.catalog.arguments import from_envelope
from toolsift.catalog.results import error_result, payload_of
from toolsift.catalog.tool import Json
from toolsift.errors import ToolsiftError
from toolsift.gateway.client import Request
from toolsift.masking import masked
from toolsift.metatools.dispatch import dispatch
from toolsift.results.document import is_media, value_of, whole_text

_KEEP_TO_THE_BUDGET = ("describe_tools", "read_result", "execute_code")
"""These shape their answers to it themselves."""


@dataclass(frozen=True)
class Result:
    """The outcome of one call."""

    text: str
    """What to give the model. For a large result it is a preview, which says how to read the rest."""
    is_error: bool
    value: Any = field(repr=False)
    """For your own code, and never cut: the structured content, else a JSON object or list, else the text."""
    content: list[dict[str, Any]] = field(repr=False)
    """What `text` was made from, as MCP content blocks. Images and sound are only here."""


async def result_of(request: Request, name: str, arguments: str) -> Result:
    """`arguments` is JSON text. A call that is refused or fails gives a result too, which a model can act on."""
    client, workspace = request.client, request.workspace
    uncut = request if name in _KEEP_TO_THE_BUDGET else replace(request, max_tokens=0)
    try:
        call = partial(dispatch, uncut, name, from_envelope({"arguments": arguments}))
        shown = whole = await workspace.traffic.run(client.owner, call)
        if uncut is not request:
            scripts = "execute_code" in request.view.tool_list.definitions
            shown = await request.gateway.results.fit(
                whole, client.results_owner, request.budget, client.wording, scripts=scripts
            )
    except ToolsiftError as error:
        shown = whole = error_result(masked(error.worded(client.wording)))
    text = "\n".join(filter(None, [whole_text(shown), *map(_mention, filter(is_media, shown["content"]))]))
    return Result(text, bool(shown.get("isError")), value_of(whole), shown["content"])


def _mention(block: Json) -> str:
    """Without it, a model that gets only text would take a screenshot for an empty result."""
    kind = payload_of(block).get("mimeType") or "binary data"
    return f"[{block['type']}: {kind}]"
