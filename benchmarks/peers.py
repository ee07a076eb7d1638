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
from itertools import pairwise
from pathlib import Path
from statistics import fmean, median

import search_sets
from peer_installs import QUIET, mcporter_command, programs_of
from replayed import TOOLSIFT, catalog_files, entries, toolsift_home
from wire import Wire, proportional_mebibytes

from toolsift.catalog import token_count
from toolsift.text import compact_json

HERE = Path(__file__).resolve().parent
SMALL = ("list_issues", {"owner": "acme", "repo": "shop"})
LARGE = ("get_me", {})
STARTS, ROUNDS, IN_FLIGHT, IDLE_SECONDS, PATIENCE_SECONDS = 15, 7, 16, 5, 8
WINDOWS = 8
COLUMNS = {
    "list": ("List, tokens", ",.0f"),
    "callable": ("List and look-up, tokens", ",.0f"),
    "found": ("Tool found, %", ".0f"),
    "search": ("Look-up, ms", ",.1f"),
    "start": ("First list, ms", ",.0f"),
    "added": ("Added per call, ms", ",.2f"),
    "rate": ("Calls/s", ",.1f"),
    "large": ("1 MB result, ms", ",.0f"),
    "memory": ("MiB", ",.0f"),
    "searched": ("MiB after searching", ",.0f"),
    "one": ("PSS of one window, MiB", ",.0f"),
    "eight": ("PSS of eight, MiB", ",.0f"),
    "shell call": ("Shell call, ms", ",.0f"),
    "shell search": ("Shell search, ms", ",.0f"),
    "idle": ("Idle CPU, ms in 5 s", ",.1f"),
}


def call(tool, /, **arguments):
    return {"name": tool, "arguments": arguments}


CALLS = {
    "direct": lambda tool, arguments: call(tool, **arguments),
    "SDK proxy": lambda tool, arguments: call(f"github_{tool}", **arguments),
    "fastmcp": lambda tool, arguments: call("call_tool", name=f"github_{tool}", arguments=arguments),
    "fastmcp, by name": lambda tool, arguments: call(f"github_{tool}", **arguments),
    "mcp-compressor": lambda tool, arguments: call("github_invoke_tool", tool_name=tool, tool_input=arguments),
    "ratel-ai": lambda tool, arguments: call("invoke_tool", toolId=f"github__{tool}", args=arguments),
    "toolsift": lambda tool, arguments: call("call_tool", name=f"github.{tool}", arguments=arguments),
}
CALLS["toolsift, no daemon"] = CALLS["toolsift"]


def search(gateway, query):
    return call("search_capabilities" if gateway == "ratel-ai" else "search_tools", query=query)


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
        "ratel-ai": [programs_of("ratel-ai") / "python", HERE / "proxy_ratel.py", config],
        "toolsift": [*TOOLSIFT, "serve"],
        "toolsift, no daemon": ["env", "TOOLSIFT_DAEMON=0", *TOOLSIFT, "serve"],
    }


def milliseconds_to_output(*command):
    """Like a first list, this leaves out the time that Python takes to exit."""
    started = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline()
        taken = time.perf_counter() - started
        process.communicate()
    return taken * 1_000


def stop_daemon(env):
    subprocess.run([*TOOLSIFT, "stop"], env=env, check=True, capture_output=True)


def measure_starts(rows, gateways, env):
    """In turns, so that a slow minute is slow for all."""
    times = defaultdict(list)
    for turn in range(STARTS):
        times["import mcp"].append(milliseconds_to_output(sys.executable, "-c", "import mcp; print(flush=True)"))
        times["toolsift --help"].append(milliseconds_to_output(*TOOLSIFT, "--help"))
        for name, command in gateways.items():
            if name.startswith("toolsift") or turn % 7 == 0:  # The peers take seconds, and no ratio rests on that.
                with Wire(command, env) as wire:
                    times[name].append(wire.seconds_to_list * 1_000)
                    if name == "toolsift":
                        wire.wait_until_idle()
                        with Wire(command, env) as further:
                            times["toolsift, a further window"].append(further.seconds_to_list * 1_000)
                if name == "toolsift":
                    stop_daemon(env)
    for name, taken in times.items():
        rows[name]["start"] = median(taken)


def measure_windows(rows, gateways, env):
    """Each window is in a folder of its own, and has searched or listed. Returns what toolsift's each added."""
    added = []
    for name in filter(gateways.get, ("fastmcp", "mcp-compressor", "ratel-ai", "toolsift, no daemon", "toolsift")):
        asked = call("github_list_tools") if name == "mcp-compressor" else search(name, "create issue")
        with ExitStack() as stack:
            wires, totals = [], []
            for _ in range(WINDOWS):
                wires.append(
                    stack.enter_context(Wire(gateways[name], env, stack.enter_context(tempfile.TemporaryDirectory())))
                )
                wires[-1].text_of(asked)
                totals.append(proportional_mebibytes({process for wire in wires for process in wire.processes()}))
        rows[name] |= {"one": totals[0], "eight": totals[-1]}
        added = [after - before for before, after in pairwise(totals)]
    stop_daemon(env)
    return added


def measure_shell(rows, env, folder):
    """A command after a first one has warmed the daemon. mcporter is told to keep its server alive too."""
    servers = json.loads((folder / "servers.json").read_text())["mcpServers"]
    kept = {name: entry | {"lifecycle": "keep-alive"} for name, entry in servers.items()}
    (config := folder / "mcporter.json").write_text(json.dumps({"mcpServers": kept, "imports": []}))
    mcporter, words = [*mcporter_command(), "--config", config], ["github.list_issues", "owner=acme", "repo=shop"]
    commands = {
        ("toolsift", "shell call"): ([*TOOLSIFT, "call", *words], env),
        ("toolsift", "shell search"): ([*TOOLSIFT, "search", "create issue"], env),
        ("mcporter", "shell call"): ([*mcporter, "call", *words], isolated := env | {"HOME": str(folder)}),
        ("mcporter", "shell search"): ([*mcporter, "list", "github"], isolated),  # It has no search.
        ("import mcp", "shell call"): ([sys.executable, "-c", "import mcp"], env),
    }
    times = defaultdict(list)
    try:
        for _ in range(STARTS):
            for key, (command, variables) in commands.items():
                started = time.perf_counter()
                subprocess.run(command, env=variables, cwd=folder, check=True, capture_output=True)
                times[key].append((time.perf_counter() - started) * 1_000)
    finally:
        subprocess.run([*mcporter, "daemon", "stop"], env=isolated, cwd=folder, capture_output=True)
        stop_daemon(env)
    for (name, column), taken in times.items():
        rows[name][column] = median(taken[1:])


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
    return any("onnxruntime" in Path(f"/proc/{process.pid}/maps").read_text() for process in wire.processes())


def measure_tokens(rows, wires, files, copies):
    def look_up(name, query):
        if name != "mcp-compressor":
            return [search(name, query["query"])]
        server, _, tool = query["expected"][0].partition("/")  # it has no search, so it is told the server
        return [call(f"{server}_list_tools"), call(f"{server}_get_tool_schema", tool_name=tool)]

    queries = [query for query in search_sets.load(["real"])[0].queries["real"] if query["kind"] == "agent"][::copies]
    for name, wire in wires.items():
        listed, answers = sum(token_count.exact([compact_json(wire.tools), wire.instructions])), [0]
        if name == "direct":
            listed = sum(
                token_count.exact(compact_json(json.loads(file.read_text())["tools"]) for file in files.values())
            )
        elif name != "SDK proxy":
            texts, taken = [], []
            for query in queries:
                started = time.perf_counter()
                texts.append("\n".join(map(wire.text_of, look_up(name, query))))
                taken.append((time.perf_counter() - started) * 1_000)
            answers, rows[name]["found"] = token_count.exact(texts), 100 * fmean(map(names_the_tool, texts, queries))
            rows[name] |= {"search": median(taken), "searched": wire.mebibytes()}
        rows[name] |= {"list": listed, "callable": listed + fmean(answers)}


def measure_idling(rows, wires):
    def used(wire):
        threads = (thread for process in wire.processes() for thread in Path(f"/proc/{process.pid}/task").iterdir())
        return {thread.name: int((thread / "schedstat").read_text().split()[0]) / 1e6 for thread in threads}

    time.sleep(IDLE_SECONDS)  # for what the last call left to do
    before = {name: used(wire) for name, wire in wires.items()}
    time.sleep(IDLE_SECONDS)
    for name, wire in wires.items():
        rows[name]["idle"] = sum(now - before[name].get(thread, 0) for thread, now in used(wire).items())


def run(copies, kept, with_fastmcp):
    rows = defaultdict(dict, {name: {} for name in CALLS})
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as stack:
        (folder := kept.absolute() / str(copies) if kept else Path(scratch)).mkdir(parents=True, exist_ok=True)
        files = write_catalogs(folder, copies)
        env = toolsift_home(folder, files)
        gateways = {name: words for name, words in commands(folder, files).items() if with_fastmcp or name != "fastmcp"}
        measure_starts(rows, gateways, env)
        rows["toolsift, a further window"]["one"] = max(measure_windows(rows, gateways, env))
        measure_shell(rows, env, folder)
        stack.callback(stop_daemon, env)
        wires = {name: stack.enter_context(Wire(command, env)) for name, command in gateways.items()}
        measure_calls(rows, wires | ({"fastmcp, by name": wires["fastmcp"]} if with_fastmcp else {}))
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
    fewest = min(row["callable"] for name, row in rows.items() if "callable" in row and "toolsift" not in name)
    further, whole_import = rows["toolsift, a further window"], rows["import mcp"]["shell call"]
    ratios = [
        ("List and one search, tokens", 800, ours["callable"]),
        ("List and one search, to the best peer's", 0.8, ours["callable"] / fewest),
        ("Added per call, to the SDK proxy's", 0.8, ours["added"] / proxy["added"]),
        ("The first window's first list, to `import mcp`", 1.4, ours["start"] / bare),
        ("A further window's, to `import mcp`", 0.15, further["start"] / bare),
        ("PSS of eight windows, MiB", 300, ours["eight"]),
        ("The most that a further window added, MiB", 16, further["one"]),
        ("A warm shell call, to `import mcp`", 0.2, ours["shell call"] / whole_import),
        ("A warm shell search, to `import mcp`", 0.2, ours["shell search"] / whole_import),
        ("Memory before a search, to the SDK proxy's", 1.3, ours["memory"] / proxy["memory"]),
        ("`--help`, to `import mcp`", 0.25, rows["toolsift --help"]["start"] / bare),
    ]
    if "fastmcp" in rows:
        ratios.append(("Added per call, to fastmcp's best", 1, ours["added"] / rows["fastmcp, by name"]["added"]))
    search_sets.print_table(["Ratio", "Target", "Measured"], ([what, most, f"{got:.2f}"] for what, most, got in ratios))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--copies", type=int, nargs="+", default=[1, 10], help="how many times the tools")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="keep the catalogs and vectors here, for the next run")
    parser.add_argument("--no-fastmcp", action="store_true", help="leave out the peer that takes most of the time")
    options = parser.parse_args()
    os.environ.update(QUIET)
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # pip compiles the peers, so toolsift must not go without
    for copies in options.copies:
        print(f"\n{copies} times the tools")
        report(run(copies, options.keep, not options.no_fastmcp))
