"""toolsift beside other gateways, on the same replayed catalogs. docs/benchmarks.md has the method. Linux only."""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections import Counter, defaultdict
from contextlib import ExitStack
from pathlib import Path
from statistics import fmean, median

import search_sets
from peer_installs import QUIET, programs_of
from replayed import TOOLSIFT, catalog_files, entries, toolsift_home
from wire import Wire

from toolsift.catalog import tokens
from toolsift.text import compact_json

HERE = Path(__file__).resolve().parent
SMALL = ("list_issues", {"owner": "acme", "repo": "shop"})
LARGE = ("get_me", {})
STARTS, ROUNDS, IN_FLIGHT, IDLE_SECONDS, PATIENCE_SECONDS = 21, 7, 16, 10, 8
COLUMNS = {
    "list": ("List, tokens", ",.0f"),
    "callable": ("List and look-up, tokens", ",.0f"),
    "found": ("Tool found, %", ".0f"),
    "start": ("First list, ms", ",.0f"),
    "added": ("Added per call, ms", ",.2f"),
    "rate": ("Calls/s", ",.1f"),
    "large": ("1 MB result, ms", ",.0f"),
    "memory": ("MiB", ",.0f"),
    "searched": ("MiB after searching", ",.0f"),
    "idle": ("Idle CPU, ms in 10 s", ",.1f"),
}


def call(tool, /, **arguments):
    return {"name": tool, "arguments": arguments}


CALLS = {
    "direct": lambda tool, arguments: call(tool, **arguments),
    "SDK proxy": lambda tool, arguments: call(f"github_{tool}", **arguments),
    "fastmcp": lambda tool, arguments: call("call_tool", name=f"github_{tool}", arguments=arguments),
    "fastmcp, by name": lambda tool, arguments: call(f"github_{tool}", **arguments),
    "mcp-compressor": lambda tool, arguments: call("github_invoke_tool", tool_name=tool, tool_input=arguments),
    "toolsift": lambda tool, arguments: call("call_tool", name=f"github.{tool}", arguments=arguments),
}


def write_catalogs(folder, copies):
    """Each server gets its tools that many times over, the copies under new names."""
    records = [{"id": n, "title": f"Record {n}", "state": "open", "body": "Some words. " * 4} for n in range(8_500)]
    files = {}
    for name, file in catalog_files().items():
        tools = json.loads(file.read_bytes())["tools"]
        tools += [tool | {"name": f"{tool['name']}_{copy}"} for copy in range(2, copies + 1) for tool in tools]
        results = {LARGE[0]: {"content": [{"type": "text", "text": json.dumps(records)}]}} if name == "github" else {}
        files[name] = folder / f"{name}.catalog.json"
        files[name].write_text(json.dumps({"tools": tools, "results": results}))
    return files


def commands(folder, files):
    servers, config = entries(files), folder / "servers.json"
    config.write_text(json.dumps({"mcpServers": servers}))
    return {
        "direct": [servers["github"]["command"], *servers["github"]["args"]],
        "SDK proxy": [sys.executable, HERE / "proxy_sdk.py", config],
        "fastmcp": [programs_of("fastmcp") / "python", HERE / "proxy_fastmcp.py", config],
        "mcp-compressor": [programs_of("mcp-compressor") / "mcp-compressor", "-c", "max", "--config", config],
        "toolsift": [*TOOLSIFT, "serve"],
    }


def milliseconds_to_output(*command):
    """Like a first list, this leaves out the time that Python takes to exit."""
    started = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline()
        taken = time.perf_counter() - started
        process.communicate()
    return taken * 1_000


def measure_starts(rows, gateways, env, files):
    """In turns, so that a slow minute is slow for all."""
    times = defaultdict(list)
    for turn in range(STARTS):
        times["import mcp"].append(milliseconds_to_output(sys.executable, "-c", "import mcp; print(flush=True)"))
        times["toolsift --help"].append(milliseconds_to_output(*TOOLSIFT, "--help"))
        for name, command in gateways.items():
            if name == "toolsift" or turn % 7 == 0:  # the peers take seconds, and no ratio rests on their starts
                with Wire(command, env) as wire:
                    times[name].append(wire.seconds_to_list * 1_000)
        with ExitStack() as restore:
            for file in files.values():
                restore.callback(file.write_text, file.read_text())
                file.write_text(json.dumps({"gate": str(file.with_name("never"))}))
            with Wire(gateways["toolsift"], env) as wire:
                times["toolsift, servers hung"].append(wire.seconds_to_list * 1_000)
    for name, taken in times.items():
        rows[name]["start"] = median(taken)


def sample(wire, request, seconds):
    until, taken = time.perf_counter() + seconds, []
    while not taken or time.perf_counter() < until:
        taken.append(wire.seconds_for(request) * 1_000)
    return median(taken)


def measure_rounds(wires, measure):
    """A gateway that takes seconds for a call gets fewer rounds."""
    results, spent = defaultdict(list), Counter()
    for _ in range(ROUNDS):
        for name in (name for name in wires if spent[name] < PATIENCE_SECONDS):
            started = time.perf_counter()
            results[name].append(measure(wires[name], CALLS[name]))
            spent[name] += time.perf_counter() - started
    return {name: median(own) for name, own in results.items()}


def measure_calls(rows, wires):
    for name, wire in wires.items():
        assert "acme" in wire.text_of(CALLS[name](*SMALL)), f"{name} did not pass the call on"
    taken = measure_rounds(wires, lambda wire, request: sample(wire, request(*SMALL), 0.5))
    rates = measure_rounds(wires, lambda wire, request: wire.calls_per_second(request(*SMALL), IN_FLIGHT, 0.5))
    for name, wire in wires.items():
        rows[name] |= {"added": taken[name] - taken["direct"], "rate": rates[name], "memory": wire.mebibytes()}


def measure_large(rows, wires, config):
    def measure(wire, request):
        return sample(wire, request(*LARGE), 0.2)

    for name, taken in measure_rounds(wires, measure).items():
        rows[name]["large"] = taken
    config.write_text(json.dumps(json.loads(usual := config.read_text()) | {"results": {"maxTokens": 0}}))
    rows["toolsift, results uncut"]["large"] = measure_rounds({"toolsift": wires["toolsift"]}, measure)["toolsift"]
    config.write_text(usual)


def names_the_tool(answer, query):
    """Any copy of an expected tool counts, on any server, since the gateways spell ids in different ways."""
    names = "|".join(re.escape(expected.partition("/")[2]) for expected in query["expected"])
    return bool(re.search(rf"(?:{names})(?:_\d+)?[(\"<:]", answer))


def has_model(wire):
    return "onnxruntime" in Path(f"/proc/{wire.process.pid}/maps").read_text()


def measure_tokens(rows, wires, files, copies):
    def look_up(name, query):
        if name != "mcp-compressor":
            return [call("search_tools", query=query["query"])]
        server, _, tool = query["expected"][0].partition("/")  # it has no search, so it is told the server
        return [call(f"{server}_list_tools"), call(f"{server}_get_tool_schema", tool_name=tool)]

    queries = [query for query in search_sets.load(["real"])[0].queries["real"] if query["kind"] == "agent"][::copies]
    for name, wire in wires.items():
        listed, answers = sum(tokens.exact([compact_json(wire.tools), wire.instructions])), [0]
        if name == "direct":
            listed = sum(tokens.exact(compact_json(json.loads(file.read_text())["tools"]) for file in files.values()))
        elif name != "SDK proxy":
            texts = ["\n".join(map(wire.text_of, look_up(name, query))) for query in queries]
            answers, rows[name]["found"] = tokens.exact(texts), 100 * fmean(map(names_the_tool, texts, queries))
            rows[name]["searched"] = wire.mebibytes()
        rows[name] |= {"list": listed, "callable": listed + fmean(answers)}


def measure_idling(rows, wires):
    def used(wire):
        threads = Path(f"/proc/{wire.process.pid}/task").iterdir()
        return {thread.name: int((thread / "schedstat").read_text().split()[0]) / 1e6 for thread in threads}

    time.sleep(IDLE_SECONDS)  # for what the last call left to do
    before = {name: used(wire) for name, wire in wires.items()}
    time.sleep(IDLE_SECONDS)
    for name, wire in wires.items():
        rows[name]["idle"] = sum(now - before[name].get(thread, 0) for thread, now in used(wire).items())


def run(copies):
    rows = defaultdict(dict, {name: {} for name in CALLS})
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as stack:
        files = write_catalogs(folder := Path(scratch), copies)
        env = toolsift_home(folder, files)
        gateways = commands(folder, files)
        measure_starts(rows, gateways, env, files)
        wires = {name: stack.enter_context(Wire(command, env)) for name, command in gateways.items()}
        measure_calls(rows, wires | {"fastmcp, by name": wires["fastmcp"]})
        early = has_model(wires["toolsift"])
        measure_tokens(rows, wires, files, copies)
        print(f"toolsift had its model before a search: {early}; after it: {has_model(wires['toolsift'])}")
        measure_large(rows, wires, folder / "config.json")
        measure_idling(rows, wires)
    return {name: row for name, row in rows.items() if row}


def report(rows):
    cells = (
        [name, *(format(row[key], form) if key in row else "" for key, (_, form) in COLUMNS.items())]
        for name, row in rows.items()
    )
    search_sets.print_table(["", *(title for title, _ in COLUMNS.values())], cells)
    ours, proxy, bare = rows["toolsift"], rows["SDK proxy"], rows["import mcp"]["start"]
    fewest = min(row["callable"] for name, row in rows.items() if "callable" in row and row is not ours)
    slower_start = max(ours["start"], rows["toolsift, servers hung"]["start"])
    ratios = [
        ("List and one search, to the best peer's", 0.8, ours["callable"] / fewest),
        ("Added per call, to the SDK proxy's", 1.2, ours["added"] / proxy["added"]),
        ("Added per call, to fastmcp's best", 1, ours["added"] / rows["fastmcp, by name"]["added"]),
        ("First list, the slower of the two, to `import mcp`", 1.25, slower_start / bare),
        ("Memory before a search, to the SDK proxy's", 1.3, ours["memory"] / proxy["memory"]),
        ("`--help`, to `import mcp`", 0.25, rows["toolsift --help"]["start"] / bare),
    ]
    search_sets.print_table(["Ratio", "Target", "Measured"], ([what, most, f"{got:.2f}"] for what, most, got in ratios))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--copies", type=int, nargs="+", default=[1, 10], help="how many times the tools")
    options = parser.parse_args()
    os.environ.update(QUIET)
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # pip compiles the peers, so toolsift must not go without
    for copies in options.copies:
        print(f"\n{copies} times the tools")
        report(run(copies))
