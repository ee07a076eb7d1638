"""As much of four model APIs as a client needs: which tools a request offers, what a call gave, and how to answer."""

import json
from dataclasses import dataclass


@dataclass(frozen=True)
class Call:
    """A model's call of a tool. Only the Responses API has namespaces, and tools that take text for arguments."""

    id: str
    name: str
    arguments: dict | str
    namespace: str | None = None


def text_of(content):
    """A result's blocks as one text. A block that is not text stays JSON."""
    if isinstance(content, str):
        return content
    blocks = content if isinstance(content, list) else [content]
    return "\n".join(block["text"] if "text" in block else json.dumps(block) for block in blocks)


class AnthropicMessages:
    path = "/messages"

    def tools(self, request):
        return {tool["name"]: tool for tool in request.get("tools", ())}

    def result(self, request, call):
        blocks = (
            block for turn in request["messages"] if isinstance(turn["content"], list) for block in turn["content"]
        )
        return next(text_of(block.get("content", "")) for block in blocks if block.get("tool_use_id") == call.id)

    def events(self, call):
        if call:
            block = {"type": "tool_use", "id": call.id, "name": call.name, "input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(call.arguments)}
        else:
            block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": "Done."}
        usage = {"input_tokens": 1, "output_tokens": 1}
        message = {"id": f"msg_{call.id if call else 'end'}", "role": "assistant", "model": "stand-in", "usage": usage}
        return [
            {"type": "message_start", "message": {"type": "message", "content": [], **message}},
            {"type": "content_block_start", "index": 0, "content_block": block},
            {"type": "content_block_delta", "index": 0, "delta": delta},
            {"type": "content_block_stop", "index": 0},
            {"type": "message_delta", "delta": {"stop_reason": "tool_use" if call else "end_turn"}, "usage": usage},
            {"type": "message_stop"},
        ]


class OpenAIResponses:
    path = "/responses"

    def tools(self, request):
        """A tool in a namespace is named `namespace.name`."""
        found = {}
        for holder in (request, *request["input"]):
            for tool in holder.get("tools") or ():
                if tool["type"] == "namespace":
                    found |= {f"{tool['name']}.{member['name']}": member for member in tool["tools"]}
                else:
                    found[tool.get("name", tool["type"])] = tool
        return found

    def result(self, request, call):
        item = next(i for i in request["input"] if i.get("call_id") == call.id and i["type"].endswith("_output"))
        return text_of(item["output"]) if "output" in item else json.dumps(item["tools"])

    def events(self, call):
        if not call:
            item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Done."}]}
        elif call.name == "tool_search":
            item = {"type": "tool_search_call", "call_id": call.id, "execution": "client", "arguments": call.arguments}
        else:
            item = {"call_id": call.id, "name": call.name, "namespace": call.namespace}
            if isinstance(call.arguments, str):
                item |= {"type": "custom_tool_call", "input": call.arguments}
            else:
                item |= {"type": "function_call", "arguments": json.dumps(call.arguments)}
        response = {"id": f"resp_{call.id if call else 'end'}"}
        return [
            {"type": "response.created", "response": response},
            {"type": "response.output_item.done", "output_index": 0, "item": item},
            {"type": "response.completed", "response": response},
        ]


class OpenAIChat:
    path = "/chat/completions"

    def tools(self, request):
        return {tool["function"]["name"]: tool["function"] for tool in request.get("tools", ())}

    def result(self, request, call):
        return next(text_of(turn["content"]) for turn in request["messages"] if turn.get("tool_call_id") == call.id)

    def events(self, call):
        delta = {"content": "Done."}
        if call:
            function = {"name": call.name, "arguments": json.dumps(call.arguments)}
            delta = {"tool_calls": [{"index": 0, "id": call.id, "type": "function", "function": function}]}
        choice = {
            "index": 0,
            "delta": {"role": "assistant", **delta},
            "finish_reason": "tool_calls" if call else "stop",
        }
        return [{"object": "chat.completion.chunk", "choices": [choice]}]


class Gemini:
    path = ":streamGenerateContent"

    def tools(self, request):
        return {
            tool["name"]: tool for group in request.get("tools", ()) for tool in group.get("functionDeclarations", ())
        }

    def result(self, request, call):
        parts = (part for turn in request["contents"] for part in turn["parts"])
        response = [part["functionResponse"]["response"] for part in parts if "functionResponse" in part][-1]
        return text_of(response.get("output", response.get("error", response)))

    def events(self, call):
        part = {"functionCall": {"name": call.name, "args": call.arguments}} if call else {"text": "Done."}
        candidate = {"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}
        return [{"candidates": [candidate], "usageMetadata": {"promptTokenCount": 1, "totalTokenCount": 2}}]


APIS = (AnthropicMessages(), OpenAIResponses(), OpenAIChat(), Gemini())
