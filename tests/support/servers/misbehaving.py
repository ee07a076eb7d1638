"""An MCP server on stdio that goes wrong on request. It uses no SDK, so it starts at once.

    misbehaving.py FOLDER NAME

Its tools `read` (read-only) and `write` do whatever their argument `do` names: see the `do_` methods. What goes wrong
outside a call is set in FOLDER/NAME.quirks.json, which is read at each start. FOLDER/NAME.journal gets a JSON line for
each event.
"""

import fcntl
import json
import os
import resource
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

LONGEST_LIFE_SECONDS = 300
"""So that a failed test leaves nothing behind for long."""
BANNER = b'server v1.2.3\n\n[INFO] ready\n{"level": "info", "id": 1}\n{not json\n42\n'
LIST_CHANGED = {"jsonrpc": "2.0", "method": "notifications/tools/list_changed"}
TOOLS = [
    {"name": "read", "inputSchema": {"type": "object"}, "annotations": {"readOnlyHint": True}},
    {"name": "write", "inputSchema": {"type": "object"}},
]


class Request:
    def __init__(self, message, wire):
        self.id = message["id"]
        self.params = message.get("params") or {}
        self.wire = wire
        self.cancelled = threading.Event()

    def reply(self, result):
        self.wire.send({"jsonrpc": "2.0", "id": self.id, "result": result})

    def fail(self, code, message):
        self.wire.send({"jsonrpc": "2.0", "id": self.id, "error": {"code": code, "message": message}})

    def say(self, text):
        self.reply({"content": [{"type": "text", "text": text}]})


class Server:
    def __init__(self, folder, name):
        self.folder, self.name = Path(folder), name
        self.quirks = json.loads(self.file("quirks.json").read_bytes())
        self.tools = TOOLS + self.quirks.get("tools", [])
        if "no_hints" in self.quirks:
            self.tools = [tool | {"annotations": {}} for tool in self.tools]
        self.calls = {}
        self.roots = None

    def file(self, suffix):
        return self.folder / f"{self.name}.{suffix}"

    def record(self, event, **fields):
        with self.file("journal").open("a") as journal:
            journal.write(json.dumps({"event": event, "pid": os.getpid(), "at": time.monotonic(), **fields}) + "\n")

    def handle(self, message, wire):
        method = message.get("method")
        if method == "notifications/cancelled":
            if call := self.calls.get(message["params"]["requestId"]):
                self.record("cancelled", tag=call.params["arguments"].get("tag"))
                call.cancelled.set()
        elif method in ("notifications/initialized", "notifications/roots/list_changed"):
            if "roots" in self.quirks and "roots" in self.offer:
                wire.send({"jsonrpc": "2.0", "id": "roots", "method": "roots/list"})
            if "answers_notifications" in self.quirks:
                wire.send({"jsonrpc": "2.0", "id": None, "error": {"code": -32601, "message": "What is that?"}})
        elif message.get("id") == "roots":
            self.roots = [root["uri"] for root in message["result"]["roots"]]
        elif method and "id" in message:
            getattr(self, "on_" + method.replace("/", "_"), self.on_unknown)(Request(message, wire))

    def on_unknown(self, request):
        request.fail(-32601, "Method not found")

    def on_server_discover(self, request):
        self.record("probe")
        match self.quirks.get("probe"):
            case "exit":
                os._exit(1)
            case "invalid":
                request.fail(-32602, "Invalid request parameters")
            case "flood":
                complain("validation error\n" * 20_000)
            case "modern":
                request.reply({"supportedVersions": ["2026-07-28"], "capabilities": {"tools": {}}})
            case "silence":
                pass
            case _:
                self.on_unknown(request)

    def on_initialize(self, request):
        self.offer = request.params["capabilities"]
        self.record("initialize", offer=self.offer)
        if any(word in json.dumps(self.offer) for word in self.quirks.get("unknown_words", ())):
            request.fail(-32603, "Unrecognized field")
            return
        if "elicitation" in self.offer:
            self.tools = self.tools + self.quirks.get("asking_tools", [])
        capabilities = {"tools": {"listChanged": True}} | ({"prompts": {}} if "prompts" in self.quirks else {})
        info = {"name": "misbehaving", "version": "1"}
        request.reply({"protocolVersion": "2025-11-25", "capabilities": capabilities, "serverInfo": info})

    def on_tools_list(self, request):
        self.record("list")
        time.sleep(self.quirks.get("list_seconds", 0))
        if "empty_cursor" in self.quirks:
            request.reply(
                {"tools": TOOLS[1:]} if "cursor" in request.params else {"tools": TOOLS[:1], "nextCursor": ""}
            )
            return
        start, size = int(request.params.get("cursor", 0)), self.quirks.get("page", len(self.tools))
        if "stuck_cursor" in self.quirks:
            page = {"tools": self.tools, "nextCursor": "0"}
        else:
            page = {"tools": self.tools[start : start + size]}
            if start + size < len(self.tools) or "endless_cursor" in self.quirks:
                page["nextCursor"] = str(start + size)
        if self.quirks.get("add_while_listing") and len(self.tools) > len(TOOLS):
            # The notice overtakes a listing that is already out of date.
            self.add_tool(self.quirks.pop("add_while_listing"), request.wire)
        request.reply(page | ({"ttlMs": self.quirks["ttl"]} if "ttl" in self.quirks else {}))
        if "notice_after_listing" in self.quirks:
            request.wire.send(LIST_CHANGED)

    def on_prompts_list(self, request):
        def answer():
            while "gated_prompts" in self.quirks and not self.file("gate").exists():
                time.sleep(0.02)
            request.reply({"prompts": [{"name": name} for name in self.quirks["prompts"]]})

        threading.Thread(target=answer, daemon=True).start()

    def on_resources_subscribe(self, request):
        self.record("subscribe")
        request.reply({})

    def on_tasks_result(self, request):
        call = self.calls[request.params["taskId"]]
        progress = {"progressToken": call.params["_meta"]["progressToken"], "progress": 1}
        request.wire.send({"jsonrpc": "2.0", "method": "notifications/progress", "params": progress})
        if not call.params["arguments"].get("hang"):
            request.say("task done")

    def on_tasks_cancel(self, request):
        self.record("task cancelled")
        request.reply({})

    def on_tools_call(self, request):
        if "task" in request.params:
            self.calls[task := f"task {request.id}"] = request
            request.reply({"task": {"taskId": task, "status": "working"}})
            return
        if "no_meta" in self.quirks and "_meta" in request.params:
            request.fail(-32602, f"Unexpected member: {json.dumps(request.params['_meta'])}")
            return
        arguments = dict(request.params.setdefault("arguments", {}))
        action, tag = arguments.pop("do", "echo"), arguments.pop("tag", None)
        if arguments.pop("once", False) and any(call.get("tag") == tag for call in self.journal("call")):
            action = "echo"
        self.calls[request.id] = request
        self.record("call", name=request.params["name"], tag=tag)
        try:
            getattr(self, f"do_{action}")(request, **({} if action == "echo" else arguments))
        finally:
            self.calls.pop(request.id, None)

    def journal(self, event):
        entries = map(json.loads, self.file("journal").read_text().split("\n")[:-1])
        return [entry for entry in entries if entry["event"] == event]

    def add_tool(self, name, wire):
        self.tools = [*self.tools, {"name": name, "inputSchema": {"type": "object"}}]
        wire.send(LIST_CHANGED)

    def do_echo(self, request):
        request.say(json.dumps(request.params["arguments"]))

    def do_roots(self, request):
        request.say(json.dumps(self.roots))

    def do_add_in_silence(self, request, tool):
        self.tools = [*self.tools, {"name": tool, "inputSchema": {"type": "object"}}]
        self.do_echo(request)

    def do_notify(self, request, method, params):
        request.wire.send({"jsonrpc": "2.0", "method": f"notifications/{method}", "params": params})
        self.do_echo(request)

    def do_answer_when_let(self, request):
        while not self.file("gate").exists():
            time.sleep(0.02)
        self.do_echo(request)

    def do_pid(self, request):
        request.say(str(os.getpid()))

    def do_wait(self, request, seconds=LONGEST_LIFE_SECONDS):
        if not request.cancelled.wait(seconds):
            self.do_echo(request)

    def do_answer_too_late(self, request):
        request.cancelled.wait(LONGEST_LIFE_SECONDS)
        request.say("too late")
        self.record("late")

    def do_progress(self, request, seconds=LONGEST_LIFE_SECONDS):
        token, started = request.params.get("_meta", {}).get("progressToken"), time.monotonic()
        while (elapsed := time.monotonic() - started) < seconds:
            if token is not None:
                params = {"progressToken": token, "progress": elapsed, "message": "working"}
                request.wire.send({"jsonrpc": "2.0", "method": "notifications/progress", "params": params})
            if request.cancelled.wait(0.05):
                return
        self.do_echo(request)

    def do_raw(self, request, line, padding=0):
        """Send `line` byte for byte, with the request's id for $ID and `padding` letters for $PAD."""
        line = line.replace("$ID", json.dumps(request.id)).replace("$PAD", "x" * padding)
        request.wire.send_bytes(line.encode("latin-1"))

    def do_large(self, request, size):
        request.say("x" * size)

    def do_rows(self, request, count, error=False, as_text=False):
        rows = b",".join(b'{"id":%d,"name":"abc","price":1.5}' % number for number in range(count))
        if as_text:
            return request.say(f"[{rows.decode()}]")
        result = b'{"content":[],"isError":%s,"structuredContent":{"rows":[%s]}}' % (json.dumps(error).encode(), rows)
        request.wire.send_bytes(b'{"jsonrpc":"2.0","id":%s,"result":%s}' % (json.dumps(request.id).encode(), result))
        return None

    def do_ignore(self, request, value):
        request.say("ignored")

    def do_flood_progress(self, request, count):
        token = request.params["_meta"]["progressToken"]
        for done in range(count):
            params = {"progressToken": token, "progress": done, "message": "x" * 1_000}
            request.wire.send({"jsonrpc": "2.0", "method": "notifications/progress", "params": params})
        self.record("flooded")
        self.do_echo(request)

    def do_open_files(self, request):
        request.say(str(resource.getrlimit(resource.RLIMIT_NOFILE)[0]))

    def do_flood_stderr(self, request, line):
        complain(line * (2**18 // len(line)))
        self.do_echo(request)

    def do_crash(self, request):
        complain("early output\n" + "filler\n" * 20_000 + "fatal: out of cheese\n")
        os._exit(3)

    def do_add(self, request, tool):
        self.add_tool(tool, request.wire)
        self.do_echo(request)

    def do_notices(self, request, count):
        for _ in range(count):
            request.wire.send(LIST_CHANGED)
            time.sleep(0.002)
        self.do_echo(request)

    def do_close_stdout(self, request):
        os.close(1)


class Stdout:
    def __init__(self, banner):
        self.banner = banner
        self.lock = threading.Lock()

    def send(self, message):
        self.send_bytes(json.dumps(message).encode())

    def send_bytes(self, line):
        with self.lock:
            sys.stdout.buffer.write(self.banner + line + b"\n")
            sys.stdout.buffer.flush()


def complain(text):
    sys.stderr.write(text)
    sys.stderr.flush()


def start_worker(server):
    """A child that holds our pipes, ignores SIGTERM and never reads its input."""
    before = signal.signal(signal.SIGTERM, signal.SIG_IGN)
    worker = subprocess.Popen(["sleep", str(LONGEST_LIFE_SECONDS)], stdin=subprocess.DEVNULL)
    signal.signal(signal.SIGTERM, before)
    server.record("worker", pid=worker.pid)


def is_only_copy(lock):
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def main():
    server = Server(*sys.argv[1:])
    quirks, wire = server.quirks, Stdout(BANNER if "banner" in server.quirks else b"")
    signal.alarm(LONGEST_LIFE_SECONDS)
    if "stubborn" in quirks:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
    server.record("start", alone=is_only_copy(os.open(server.file("lock"), os.O_CREAT | os.O_RDWR)))
    if "worker" in quirks:
        start_worker(server)
    complain(quirks.get("stderr", ""))
    if "exit" in quirks:
        sys.exit(quirks["exit"])
    while "gated" in quirks and not server.file("gate").exists():
        time.sleep(0.02)

    for line in sys.stdin.buffer:
        message = json.loads(line)
        if message.get("method") != "tools/call":
            server.handle(message, wire)
        elif message["params"].get("arguments", {}).get("do") == "stop_reading":
            Request(message, wire).say("stopped")
            signal.pause()
        else:
            threading.Thread(target=server.handle, args=(message, wire), daemon=True).start()
    if "stubborn" in quirks:
        signal.pause()
    os._exit(0)


if __name__ == "__main__":
    main()
