"""An MCP server that lists the tools in a JSON file and echoes each call. It uses no SDK, so it starts at once.

    replay.py CATALOG [JOURNAL]

The catalog may also hold "results", a fixed result by tool name, and "gate", a file to wait for before answering
anything. With "live", the file is read again for each listing. A result with "code" is an error.
"delays" has the seconds that a tool takes, by its name. "contents" has a resource's fields by its URI, and "prompts" a
prompt's one block by its name. "crashes" names the tools that end the process.
The journal gets a JSON line for the start and for each call.
"""

import json
import os
import sys
import time
from pathlib import Path


def record(**event):
    if len(sys.argv) > 2:
        with Path(sys.argv[2]).open("a") as journal:
            journal.write(json.dumps(event) + "\n")


def answer(catalog, method, params):
    if method == "initialize":
        return {
            "protocolVersion": min(params["protocolVersion"], "2025-11-25"),
            "capabilities": {"tools": {}} | {kind: {} for kind in ("resources", "prompts") if kind in catalog},
            "serverInfo": {"name": "replay", "version": "1"},
            "instructions": catalog.get("instructions") or "",
        }
    if method == "tools/list":
        return {"tools": (json.loads(Path(sys.argv[1]).read_bytes()) if catalog.get("live") else catalog)["tools"]}
    if method == "resources/list" and "resources" in catalog:
        return {"resources": catalog["resources"]}
    if method == "resources/read" and params["uri"] in catalog.get("contents", {}):
        record(event="read", uri=params["uri"])
        return {"contents": [{"uri": params["uri"], **catalog["contents"][params["uri"]]}]}
    if method == "prompts/list" and "prompts" in catalog:
        return {"prompts": [{"name": name} for name in catalog["prompts"]]}
    if method == "prompts/get":
        return {"messages": [{"role": "user", "content": catalog["prompts"][params["name"]]}]}
    if method == "tools/call":
        record(event="call", name=params["name"], arguments=params.get("arguments"))
        if params["name"] in catalog.get("crashes", ()):
            sys.exit("out of cheese")
        time.sleep(catalog.get("delays", {}).get(params["name"], 0))
        echo = {"content": [{"type": "text", "text": json.dumps(params.get("arguments"))}]}
        return catalog.get("results", {}).get(params["name"], echo)
    return None


def main():
    catalog = json.loads(Path(sys.argv[1]).read_bytes())
    record(event="start", pid=os.getpid(), cwd=str(Path.cwd()), env=dict(os.environ), args=sys.argv[3:])
    while "gate" in catalog and not Path(catalog["gate"]).exists():
        time.sleep(0.02)
    for line in sys.stdin.buffer:
        request = json.loads(line)
        if "id" in request and "method" in request:
            result = answer(catalog, request["method"], request.get("params", {}))
            result = {"code": -32601, "message": "Method not found"} if result is None else result
            body = {"error" if "code" in result else "result": result}
            print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **body}), flush=True)


if __name__ == "__main__":
    main()
