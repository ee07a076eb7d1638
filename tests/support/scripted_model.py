"""An OpenAI-compatible chat endpoint on loopback, whose model is a function of the test's."""

import json
from contextlib import contextmanager

from support.api_server import api_server


def calls(name, /, **arguments):
    return calls_with(name, json.dumps(arguments))


def calls_with(name, arguments):
    call = {"id": "call", "type": "function", "function": {"name": name, "arguments": arguments}}
    return {"content": None, "tool_calls": [call]}


def says(text):
    return {"content": text}


@contextmanager
def scripted_model(reply, prompt_tokens=lambda request: len(json.dumps(request)) // 4):
    """`reply` takes a request, and gives a message or (status, headers, body). The server has `requests`."""

    def complete(received):
        server.requests.append(request := json.loads(received.body))
        if not isinstance(message := reply(request), dict):
            return message
        for at, call in enumerate(message.get("tool_calls", ())):
            call["id"] = f"call_{len(server.requests)}_{at}"
        ending = message.pop("finish_reason", "tool_calls" if "tool_calls" in message else "stop")
        choice = {"index": 0, "finish_reason": ending, "message": {"role": "assistant", **message}}
        counted = prompt_tokens(request)
        usage = counted and {"prompt_tokens": counted, "completion_tokens": 1, "total_tokens": counted + 1}
        return {"id": "1", "object": "chat.completion", "created": 1, "model": "m", "choices": [choice], "usage": usage}

    with api_server() as server:
        server.requests, server.routes["/v1/chat/completions"] = [], complete
        server.url += "/v1"
        yield server
