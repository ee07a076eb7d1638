"""Every tool of six real servers, called straight and through toolsift. The outcomes must agree.

Each step is made with the least arguments that its tool needs, and then with all that the step gives.
"""

import json
import re
import shutil
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import anyio
import pytest
from mcp import Client, StdioServerParameters, stdio_client
from mcp.shared.exceptions import MCPError
from support.helpers import Home, require
from support.real_clients.machine import PROGRAMS

pytestmark = [pytest.mark.anyio, pytest.mark.slow, pytest.mark.timeout(600)]

ROUTES = ("straight", "search", "direct")
PAGE = """<title>Form</title><link rel=icon href="data:,"><h1>Order</h1><input id=name aria-label=Name>
<select id=size aria-label=Size><option>S<option>L</select> <button id=go onclick="console.log('go')">Go</button>
<button id=ask onclick="prompt('Sure?')">Ask</button> <input id=file type=file aria-label=File>
<p id=box draggable=true>Box</p><p id=bin ondragover="return false" ondrop="return false">Bin</p>"""
CLOCK = re.compile(r"\d\d[:-]\d\d[:-]\d\d([.-]\d+)?Z?|\d+:\d\d:\d\d\W*[AP]M|\d+ ?ms\b|\d\d:\d\d:\d\d \w+ \d{4}")


@dataclass
class Server:
    """`{root}` in its launch and its steps stands for a folder of each route's own, and `{site}` for a page's host."""

    command: list[str]
    steps: list[tuple[str, dict]]
    env: dict = field(default_factory=dict)
    prepare: Callable = lambda root, env: None


def npm(program, *arguments):
    return [str(PROGRAMS / program), *arguments]


def some_files(root, env):
    for name, text in {"a.txt": "tea\nmilk\n茶\n", "b.txt": "sugar", "index.html": PAGE, "code.js": "p => 2"}.items():
        (root / name).write_text(text)


def repository(root, env):
    git = partial(subprocess.run, cwd=root, env=env, check=True, stdout=subprocess.DEVNULL)
    some_files(root, env)
    git(["git", "init", "--initial-branch", "main"])
    git(["git", "add", "a.txt"])
    git(["git", "commit", "--message", "Begin"])
    (root / "a.txt").write_text("tea\n")


A, REPO = {"path": "{root}/a.txt"}, {"repo_path": "{root}"}
RELATION = {"relations": [{"from": "Tea", "to": "Milk", "relationType": "takes"}]}
AUTHOR = {"NAME": "Test", "EMAIL": "test@example.com", "DATE": "2026-01-01T12:00:00 +0000"}
GO, BIN = {"target": "#go", "element": "Go"}, {"target": "#bin", "element": "Bin"}
MEDIA = {
    "colorScheme": "dark",
    "reducedMotion": "reduce",
    "forcedColors": "none",
    "contrast": "more",
    "media": "screen",
}
SERVERS = {
    "everything": Server(
        npm("mcp-server-everything"),
        [
            ("echo", {"message": "naïve 茶"}),
            ("get-annotated-message", {"messageType": "error", "includeImage": True}),
            ("get-env", {}),
            ("get-resource-links", {"count": 2}),
            ("get-resource-reference", {"resourceType": "Text", "resourceId": 2}),
            ("get-structured-content", {"location": "Chicago"}),
            ("get-sum", {"a": 2, "b": 0.5}),
            ("get-tiny-image", {}),
            ("gzip-file-as-resource", {"name": "a.gz", "data": "data:text/plain,tea", "outputType": "resource"}),
            ("toggle-simulated-logging", {}),
            ("toggle-subscriber-updates", {}),
            ("trigger-long-running-operation", {"duration": 0.1, "steps": 2}),
            ("simulate-research-query", {"topic": "tea", "ambiguous": False}),
        ],
        {"MARK": "set", "GZIP_ALLOWED_DOMAINS": "localhost"},
    ),
    "filesystem": Server(
        npm("mcp-server-filesystem", "{root}"),
        [
            ("read_file", A | {"head": 1, "tail": 1}),
            ("read_text_file", A | {"head": 1, "tail": 1}),
            ("read_text_file", A | {"head": 1}),
            ("read_media_file", A),
            ("read_multiple_files", {"paths": ["{root}/a.txt", "{root}/none.txt"]}),
            ("write_file", {"path": "{root}/c.txt", "content": '{"n": 1}\n'}),
            ("edit_file", A | {"edits": [{"oldText": "tea", "newText": "green tea"}], "dryRun": True}),
            ("create_directory", {"path": "{root}/more"}),
            ("move_file", {"source": "{root}/b.txt", "destination": "{root}/more/b.txt"}),
            ("list_directory", {"path": "{root}"}),
            ("list_directory_with_sizes", {"path": "{root}", "sortBy": "size"}),
            ("directory_tree", {"path": "{root}", "excludePatterns": ["more"]}),
            ("search_files", {"path": "{root}", "pattern": "**/*.txt", "excludePatterns": ["a.*"]}),
            ("get_file_info", A),
            ("list_allowed_directories", {}),
        ],
        prepare=some_files,
    ),
    "memory": Server(
        npm("mcp-server-memory"),
        [
            (
                "create_entities",
                {"entities": [{"name": n, "entityType": "drink", "observations": []} for n in ("Tea", "Milk")]},
            ),
            ("create_relations", RELATION),
            ("add_observations", {"observations": [{"entityName": "Tea", "contents": ["hot", "7"]}]}),
            ("search_nodes", {"query": "hot"}),
            ("open_nodes", {"names": ["Tea", "Milk"]}),
            ("delete_observations", {"deletions": [{"entityName": "Tea", "observations": ["hot"]}]}),
            ("delete_relations", RELATION),
            ("delete_entities", {"entityNames": ["Milk"]}),
            ("read_graph", {}),
        ],
        {"MEMORY_FILE_PATH": "{root}/memory.jsonl"},
    ),
    "git": Server(
        [sys.executable, "-m", "mcp_server_git"],
        [
            ("git_status", REPO),
            ("git_diff_unstaged", REPO | {"context_lines": 0}),
            ("git_add", REPO | {"files": ["a.txt"]}),
            ("git_reset", REPO),
            ("git_add", REPO | {"files": ["b.txt"]}),
            ("git_diff_staged", REPO | {"context_lines": 1}),
            ("git_commit", REPO | {"message": "Add sugar"}),
            ("git_create_branch", REPO | {"branch_name": "side", "base_branch": "main"}),
            ("git_checkout", REPO | {"branch_name": "side"}),
            ("git_diff", REPO | {"target": "main", "context_lines": 1}),
            ("git_log", REPO | {"max_count": 1, "start_timestamp": "2025-01-01", "end_timestamp": "2026-02-01"}),
            ("git_show", REPO | {"revision": "HEAD"}),
            ("git_branch", REPO | {"branch_type": "local", "contains": "HEAD", "not_contains": "HEAD~1"}),
        ],
        {f"GIT_{who}_{key}": value for who in ("AUTHOR", "COMMITTER") for key, value in AUTHOR.items()},
        repository,
    ),
    "time": Server(
        [sys.executable, "-m", "mcp_server_time"],
        [
            ("get_current_time", {"timezone": "Asia/Tokyo"}),
            ("get_current_time", {"timezone": "Nowhere"}),
            ("convert_time", {"source_timezone": "UTC", "time": "12:00", "target_timezone": "Asia/Tokyo"}),
        ],
    ),
    "playwright": Server(
        [
            *npm("playwright-mcp", "--headless", "--isolated", "--no-sandbox", "--allowed-origins", "{site}"),
            *(
                "--executable-path",
                str(shutil.which("chromium")),
                "--timeout-settle",
                "50",
                "--timeout-action",
                "60000",
            ),
        ],
        [
            ("browser_navigate", {"url": "{site}/a.txt"}),
            ("browser_navigate", {"url": "{site}/"}),
            ("browser_resize", {"width": 400, "height": 300}),
            ("browser_emulate_media", MEDIA),
            ("browser_snapshot", {"target": "body", "filename": "page.md", "depth": 3, "boxes": True}),
            ("browser_take_screenshot", GO | {"scale": "css", "type": "png", "filename": "go.png", "fullPage": False}),
            ("browser_find", {"text": "Go", "regex": "G.", "maxResults": 1, "filename": "found.md"}),
            ("browser_find", {"text": "Go"}),
            ("browser_click", GO | {"doubleClick": True, "button": "left", "modifiers": ["Shift"]}),
            ("browser_hover", GO),
            ("browser_type", {"target": "#name", "text": "7", "element": "Name", "submit": True, "slowly": True}),
            ("browser_fill_form", {"fields": [{"target": "#name", "name": "Name", "type": "textbox", "value": "茶"}]}),
            ("browser_select_option", {"target": "#size", "values": ["L"], "element": "Size"}),
            ("browser_press_key", {"key": "Tab"}),
            ("browser_drag", {"startTarget": "#box", "endTarget": "#bin", "startElement": "Box", "endElement": "Bin"}),
            ("browser_drop", BIN | {"paths": ["{root}/a.txt"], "data": {"text/plain": "tea"}}),
            ("browser_evaluate", GO | {"function": "() => document.title", "filename": "title.json"}),
            ("browser_run_code_unsafe", {"code": "async page => page.title()", "filename": "code.js"}),
            ("browser_wait_for", {"time": 0.1, "text": "Order", "textGone": "Nothing"}),
            ("browser_console_messages", {"level": "debug", "all": True, "filename": "console.log"}),
            ("browser_network_requests", {"static": True, "filter": "/", "all": True, "filename": "network.log"}),
            ("browser_network_request", {"index": 1, "part": "response-body", "filename": "body.html"}),
            ("browser_click", {"target": "#ask"}),
            ("browser_handle_dialog", {"accept": True, "promptText": "yes"}),
            ("browser_click", {"target": "#file"}),
            ("browser_file_upload", {"paths": ["{root}/a.txt"]}),
            ("browser_navigate_back", {}),
            ("browser_tabs", {"action": "new", "index": 0, "url": "{site}/", "isolatedContext": "other"}),
            ("browser_close", {}),
        ],
        prepare=some_files,
    ),
}
ALWAYS_GIVEN = {"gzip-file-as-resource": ["data"]}
"""Its default is an address on the internet."""


@pytest.fixture
def site(tmp_path):
    class Quiet(SimpleHTTPRequestHandler):
        def log_message(self, *_):
            pass

    (tmp_path / "site").mkdir()
    some_files(tmp_path / "site", {})
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Quiet, directory=tmp_path / "site")) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@asynccontextmanager
async def connected(route, home, entry):
    if route == "straight":
        launch = StdioServerParameters(**entry | {"env": home.env | entry["env"]})
        async with Client(stdio_client(launch, errlog=subprocess.DEVNULL), mode="legacy", cache=None) as client:
            yield client
    else:
        home.configure({"s": entry}, mode=route, search={"semantic": False})
        async with home.client(mode="legacy") as client:
            await client.call_tool("describe_tools", {"names": ["s"]})  # This waits for the first listing.
            yield client


def calls_of(steps, schemas):
    for name, arguments in steps:
        schema = schemas[name]
        needed = [key for key in schema.get("required", ()) if "default" not in schema["properties"][key]]
        least = {key: arguments[key] for key in (*needed, *ALWAYS_GIVEN.get(name, ()))}
        yield from ([(name, least)] if least != arguments else [])
        yield name, arguments


async def outcome_of(client, route, name, arguments):
    asked = {
        "straight": (name, arguments),
        "search": ("call_tool", {"name": f"s.{name}", "arguments": arguments}),
        "direct": (f"s__{name}", arguments),
    }
    try:
        result = (await client.call_tool(*asked[route])).model_dump(by_alias=True, exclude_none=True, mode="json")
    except MCPError as error:
        return {"isError": True, "refusal": error.message}
    if name == "get-env":
        return {"MARK": json.loads(result["content"][0]["text"])["MARK"]}
    return result


@pytest.mark.parametrize("name", SERVERS)
async def test_every_tool_gives_what_it_gives_without_toolsift(name, tmp_path, site):
    server, outcomes, schemas, listed = SERVERS[name], {}, {}, anyio.Event()
    require(shutil.which(server.command[0]) and shutil.which("node"), "Node and the servers that .ci/run installs")
    require(shutil.which("git") and shutil.which("chromium"), "git and Chromium")

    async def run(route):
        def filled(value):
            return json.loads(json.dumps(value).replace("{root}", str(root)).replace("{site}", site))

        home = Home(tmp_path / route)
        (root := home.folder / "root").mkdir()
        server.prepare(root, home.env | server.env)
        entry = filled({"command": server.command[0], "args": server.command[1:], "env": server.env, "cwd": "{root}"})
        async with connected(route, home, entry) as client:
            if route == "straight":
                schemas.update({tool.name: tool.input_schema for tool in (await client.list_tools()).tools})
                listed.set()
            await listed.wait()
            found = [await outcome_of(client, route, *call) for call in calls_of(filled(server.steps), schemas)]
        outcomes[route] = json.loads(
            CLOCK.sub("TIME", json.dumps(found, ensure_ascii=False).replace(str(root), "{root}"))
        )

    async with anyio.create_task_group() as group:
        for route in ROUTES:
            group.start_soon(run, route)

    calls = list(calls_of(server.steps, schemas))
    assert {
        tool for tool, given in calls if given.keys() == schemas[tool].get("properties", {}).keys()
    } == schemas.keys()
    worked, differences = set(), []
    for (tool, given), straight, *others in zip(calls, *map(outcomes.get, ROUTES), strict=True):
        worked |= set() if straight.get("isError") else {tool}
        if tool == "simulate-research-query":  # It needs a task, which toolsift starts and this client does not.
            assert straight["isError"] and others[0] == others[1] and "Research Report" in str(others[0])
            worked.add(tool)
        else:
            differences += [(tool, given, straight, other) for other in others if other != straight]
    assert differences == [] and worked == schemas.keys()
