"""An MCP server that uses everything beyond plain tool calls, in one era only: chatty.py legacy|modern JOURNAL"""

import json
import queue
import sys
import threading
from itertools import count
from pathlib import Path

MODERN = sys.argv[1] == "modern"
NAMESPACE = "io.modelcontextprotocol/"
CAPABILITIES = {
    "tools": {"listChanged": True},
    "prompts": {"listChanged": True},
    "resources": {"listChanged": True, "subscribe": True},
    "logging": {},
    "completions": {},
}
QUESTIONS = {
    "ask": ("elicitation/create", {"message": "Colour?", "requestedSchema": {"type": "object", "properties": {}}}),
    "sample": ("sampling/createMessage", {"messages": [], "maxTokens": 5}),
    "roots": ("roots/list", {}),
}
tools = [*QUESTIONS, "count", "hang", "grow", "touch", "link", "meta"]
replies, subscribed, listening, ids, writing = {}, set(), {}, count(1), threading.Lock()


class RefusalError(Exception):
    pass


def send(**message):
    with writing:
        print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def record(event, **details):
    with Path(sys.argv[2]).open("a") as journal:
        journal.write(json.dumps({"event": event, **details}) + "\n")


def announce(method, wanted, **params):
    if not MODERN:
        send(method=method, params=params)
    for listen_id, filters in list(listening.items()):
        if wanted(filters):
            send(method=method, params={**params, "_meta": {f"{NAMESPACE}subscriptionId": listen_id}})


def call(params):
    name, meta = params["name"], params.get("_meta", {})
    value = name
    if name in QUESTIONS:
        method, question = QUESTIONS[name]
        if not MODERN:
            record("asking")
            replies[question_id := f"q{next(ids)}"] = queue.Queue()
            send(id=question_id, method=method, params=question)
            value = replies[question_id].get()
        elif params.get("requestState") == "mine":
            value = params["inputResponses"]["it"]
        else:
            record("asking")
            requests = {"it": {"method": method, "params": question}}
            return {"resultType": "input_required", "inputRequests": requests, "requestState": "mine"}
    elif name == "count":
        for step in (1, 2, 3):
            send(method="notifications/progress", params={"progressToken": meta["progressToken"], "progress": step})
        for level in ("debug", "error") if not MODERN or f"{NAMESPACE}logLevel" in meta else ():
            send(method="notifications/message", params={"level": level, "data": level})
    elif name == "hang":
        record("hanging")
        return None
    elif name == "grow":
        tools.append("grown")
        announce("notifications/tools/list_changed", lambda filters: filters.get("toolsListChanged"))
    elif name == "touch" and (MODERN or "note://a" in subscribed):
        uri = params["arguments"].get("uri", "note://a")
        announce("notifications/resources/updated", lambda filters: "resourceSubscriptions" in filters, uri=uri)
    elif name == "link":
        return {"content": [{"type": "resource_link", "uri": "secret://unlisted", "name": "it"}]}
    elif name == "meta":
        value = meta
    return {"content": [{"type": "text", "text": json.dumps(value)}]}


def answer(request_id, method, params):
    who = sys.argv[3] if len(sys.argv) > 3 else "chatty"
    if method == ("server/discover" if MODERN else "initialize"):
        record(
            "opened",
            capabilities=params["_meta"][f"{NAMESPACE}clientCapabilities"] if MODERN else params["capabilities"],
        )
        versions = {"supportedVersions": ["2026-07-28"]} if MODERN else {"protocolVersion": "2025-06-18"}
        return {**versions, "capabilities": CAPABILITIES, "serverInfo": {"name": "chatty", "version": "1"}}
    if method == "subscriptions/listen" and MODERN:
        listening[request_id] = params["notifications"]
        record("listening", **params["notifications"])
        send(method="notifications/subscriptions/acknowledged", params={"notifications": params["notifications"]})
        return None
    if method in ("resources/subscribe", "resources/unsubscribe") and not MODERN:
        (subscribed.discard if "un" in method else subscribed.add)(params["uri"])
        record("listening", **({"resourceSubscriptions": sorted(subscribed)} if subscribed else {}))
        return {}
    match method:
        case "tools/list":
            return {"tools": [{"name": name, "inputSchema": {"type": "object"}} for name in tools]}
        case "tools/call":
            return call(params)
        case "prompts/list":
            return {"prompts": [{"name": "greet", "arguments": [{"name": "who"}]}, {"name": "odd", "arguments": 7}]}
        case "prompts/get":
            text = f"{who}: {params['name']} {params['arguments'].get('who')}"
            return {"messages": [{"role": "user", "content": {"type": "text", "text": text}}]}
        case "resources/list":
            return {"resources": [{"uri": "note://a", "name": "a"}, {"uri": f"own://{who}", "name": "own"}]}
        case "resources/templates/list":
            return {"resourceTemplates": [{"uriTemplate": f"page://{who}/{{n}}", "name": "page"}]}
        case "resources/read":
            return {"contents": [{"uri": params["uri"], "text": f"{who}: {params['uri']}"}]}
        case "completion/complete":
            return {"completion": {"values": [f"{who}: {params['ref'].get('name') or params['ref']['uri']}"]}}
    raise RefusalError


def handle(request):
    try:
        if (result := answer(request["id"], request["method"], request.get("params", {}))) is not None:
            send(id=request["id"], result={"resultType": "complete", **result} if MODERN else result)
    except RefusalError:
        send(id=request["id"], error={"code": -32601, "message": "Method not found"})


for line in sys.stdin:
    message = json.loads(line)
    if "method" not in message:
        replies[message["id"]].put(message.get("result") or message["error"])
    elif "id" in message:
        threading.Thread(target=handle, args=[message], daemon=True).start()
    elif message["method"] == "notifications/cancelled" and not listening.pop(message["params"]["requestId"], None):
        record("cancelled")
