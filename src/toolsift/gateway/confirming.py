"""Ask the user before a call. Anything but a plain yes is a no."""

import json

from toolsift import limits
from toolsift.catalog.scan import revealed
from toolsift.catalog.tool import Json, Tool, as_object
from toolsift.errors import RequestError, ToolsiftError
from toolsift.masking import masked_json
from toolsift.upstream.caller import Caller


async def confirm(caller: Caller, tool: Tool, arguments: Json) -> None:
    shown = revealed(json.dumps(masked_json(arguments), indent=2, ensure_ascii=False))
    refused = f"{tool.id} needs the user's confirmation, so nothing was run:"
    if len(shown) > limits.CONFIRMED_CHARS:  # to show only a part would let the rest slip through
        raise RequestError(f"{refused} its arguments are over {limits.CONFIRMED_CHARS:,} characters, too long to show.")
    question = {
        "method": "elicitation/create",
        "params": {
            "message": f"Allow a call to {tool.id} with these arguments?\n{shown}",
            "requestedSchema": {"type": "object", "properties": {}},
        },
    }
    if not caller.can_answer(question):
        raise RequestError(f"{refused} this client cannot ask for it. The user can make the call with `toolsift call`.")
    try:
        answer = (await caller.ask({"confirm": question}))["confirm"]
    except ToolsiftError as error:
        raise RequestError(f"{refused} asking failed. {error}") from error
    if answer.get("action") != "accept" or any(value is False for value in as_object(answer.get("content")).values()):
        raise RequestError(f"The user did not allow this call to {tool.id}, so nothing was run. Ask them what to do.")
