"""Time `setup` on a small and a large `.claude.json` with the same servers. docs/benchmarks.md has the method."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROUNDS = 3
LARGE_BYTES = 8_000_000
SERVERS = {
    zone: {"type": "stdio", "command": sys.executable, "args": ["-m", "mcp_server_time", "--local-timezone", zone]}
    for zone in ("UTC", "Japan")
}


def claude_json(size):
    """Claude Code keeps each project's prompts beside the servers."""
    history = [
        {"display": f"Why does test {n} fail since the café's menu changed? 🙂", "pastedContents": {}}
        for n in range(100)
    ]
    project = {"allowedTools": [], "history": history, "mcpServers": {}, "hasTrustDialogAccepted": True}

    def text(count):
        projects = {f"/projects/{number}": project for number in range(count)}
        return json.dumps({"projects": projects, "mcpServers": SERVERS}, indent=2, ensure_ascii=False).encode()

    return text(-(-size // (len(text(2)) - len(text(1)))))


def time_setup(data):
    """Wall and CPU seconds, in a new home. CPU time includes the servers that `setup` starts."""
    with tempfile.TemporaryDirectory() as folder:
        (file := Path(folder, ".claude.json")).write_bytes(data)
        Path(folder, "config.json").write_text('{"search": {"semantic": false}}')
        env = {"HOME": folder, "TOOLSIFT_HOME": folder, "PATH": os.environ["PATH"], "TOOLSIFT_DAEMON": "0"}
        wall, cpu = time.perf_counter(), sum(os.times()[2:4])
        command = [sys.executable, "-m", "toolsift", "setup", "--yes"]
        subprocess.run(command, env=env, cwd=folder, check=True, capture_output=True)
        taken = time.perf_counter() - wall, sum(os.times()[2:4]) - cpu
        if list(json.loads(file.read_bytes())["mcpServers"]) != ["toolsift"]:
            sys.exit("The servers were not moved.")
        return taken


def main():
    files = [claude_json(0), claude_json(LARGE_BYTES)]
    rounds = [list(map(time_setup, files)) for _ in range(ROUNDS)]
    medians = [[statistics.median(times) for times in zip(*runs, strict=True)] for runs in zip(*rounds, strict=True)]
    for data, (wall, cpu) in zip(files, medians, strict=True):
        print(f"{len(data):>10,} bytes: {wall:.1f} s, {cpu:.1f} s of CPU")
    wall, cpu = (large / small for small, large in zip(*medians, strict=True))
    print(f"The large file takes {wall:.1f} times as long, and {cpu:.1f} times the CPU.")


if __name__ == "__main__":
    main()
