"""An agent loop that gives the model only the tools that fit each turn.

`respond` is your model: it takes OpenAI-style messages and tools, and returns the assistant's message. Run this file to
see which tools a few requests would get.
"""

import json

from toolsift import ToolIndex


def run_turn(index, messages, respond, call, tools_per_turn=8):
    """Answer the last user message, adding to `messages`. `call(server, name, arguments)` runs a tool."""
    # Whole sentences find their tool less often than short queries do, so offer more than five.
    hits = {}
    for hit in index.search(messages[-1]["content"], limit=tools_per_turn):
        hits.setdefault(hit.name, hit)  # a model cannot tell two tools of one name apart
    while True:
        reply = respond(messages, [hit.definition for hit in hits.values()])
        messages.append(reply)
        if not reply.get("tool_calls"):
            return reply["content"]
        for request in reply["tool_calls"]:
            hit, arguments = hits.get(request["function"]["name"]), json.loads(request["function"]["arguments"])
            result = call(hit.server, hit.name, arguments) if hit else "There is no such tool."
            messages.append({"role": "tool", "tool_call_id": request["id"], "content": result})


def function(name, description, *parameters):
    schema = {"type": "object", "properties": {parameter: {"type": "string"} for parameter in parameters}}
    return {"type": "function", "function": {"name": name, "description": description, "parameters": schema}}


def example_index():
    index = ToolIndex()
    index.add("weather", [function("get_forecast", "Get the weather forecast for a city.", "city")])
    index.add("calendar", [function("create_event", "Put a meeting in the calendar.", "title", "start")])
    index.add(
        "mail", [function("send_email", "Send an email.", "to", "body"), function("list_inbox", "List new mail.")]
    )
    return index


if __name__ == "__main__":
    index = example_index()
    for request in ("Will I need an umbrella in Oslo?", "Book an hour with the design team on Friday"):
        print(request, "->", [hit.name for hit in index.search(request, limit=2)])
