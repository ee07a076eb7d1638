"""What the 34 catalogs cost in four real clients, without and with toolsift, beside what `setup` estimates.

It needs Linux and the clients that .ci/run installs. The model is a stand-in, so only the requests are real.
"""

import argparse
import json
import re
import statistics
import sys
import tempfile
from contextlib import redirect_stdout
from io import StringIO
from pathlib import Path

import replayed
import search_sets

from toolsift.catalog import token_count
from toolsift.text import compact_json

sys.path.insert(0, str(replayed.ROOT / "tests"))
from support.real_clients.clients import CLIENTS
from support.real_clients.machine import Machine

# Codex's default model has no search tool: it filters a list of the tools with JavaScript of its own.
OWN_SEARCH = {"claude-code": ("ToolSearch", ()), "codex": ("tool_search", ("--model", "gpt-5.5"))}
HEADER = ("Client", "No servers", "With the servers", "With toolsift", "Its own look-up", "toolsift's look-up")


def size(value):
    return token_count.exact([value if isinstance(value, str) else compact_json(value)])[0]


def first_request(model, servers):
    """Its tokens, less the definitions that Anthropic's API is told to keep from the model."""
    request = model.first_request
    text = compact_json(request | {"tools": [t for t in request.get("tools", ()) if not t.get("defer_loading")]})
    if late := [name for name in servers if not re.search(f'(mcp_+|"name":"){name.replace("-", ".")}', text)]:
        sys.exit(f"The first request came before these had connected: {', '.join(late)}.")
    return size(text)


def own_look_ups(machine, queries):
    """The tokens of the client's answer to each query, with the definitions that it loads."""
    name, options = OWN_SEARCH[machine.client.id]
    with machine.conversation(*options) as model:
        for query in queries:
            answer = model.use(name, {"query": query})
            if name == "tool_search":
                yield size(json.loads(answer))
            else:
                yield size(answer) + sum(size(model.tools[t]) for t in re.findall(r'"tool_name": "([^"]+)"', answer))


def measure(machine, files, queries):
    """A row of the table: each figure as measured, with `setup`'s estimate in brackets."""
    client = machine.client
    with machine.conversation() as model:
        bare = first_request(model, ())
    # With this variable, and with `required` in Codex, the first request waits for every server.
    machine.env["CLAUDE_CODE_MCP_STARTUP_WAIT_MS"] = "120000"
    for name, file in files.items():
        catalog = json.loads(file.read_bytes())
        machine.add_replay(name, catalog.pop("tools"), catalog, **({"required": True} if client.id == "codex" else {}))
    client.allow(machine, files)
    with machine.conversation() as model:
        without = first_request(model, files) - bare
    own = statistics.mean(own_look_ups(machine, queries)) if client.id in OWN_SEARCH else None

    said = machine.run("setup", "--yes").stdout
    estimates = re.search(r"Tokens: about (\S+) before, (\S+) after(?:.*loads about (\S+))?", said)
    client.allow(machine, ["toolsift"])
    with machine.conversation() as model:
        through = first_request(model, ["toolsift"]) - bare
        ours = statistics.mean(size(model.call("toolsift.search_tools", query=query)) for query in queries)
    figures = [f"+{without:,} ({estimates[1]})", f"+{through:,} ({estimates[2]})"]
    return [client.id, f"{bare:,}", *figures, f"{own:,.0f} ({estimates[3]})" if own else "", f"{ours:,.0f}"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clients", nargs="*", default=list(CLIENTS), help=f"any of {', '.join(CLIENTS)}")
    clients = parser.parse_args().clients
    queries = [each["query"] for each in search_sets.load(["real"])[0].queries["real"] if each["kind"] == "agent"]
    print(f"| {' | '.join(HEADER)} |\n{'|---' * len(HEADER)}|")
    for client in clients:
        with tempfile.TemporaryDirectory() as folder, Machine(Path(folder), CLIENTS[client]) as machine:
            with redirect_stdout(StringIO()):  # The harness prints each call, for a test that fails.
                row = measure(machine, replayed.catalog_files(), queries[::5])
            print("|", " | ".join(row), "|", flush=True)


if __name__ == "__main__":
    main()
