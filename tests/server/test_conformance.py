"""The official conformance suite, run through the gateway against a server of the suite's own era."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
from support.helpers import SERVERS, TOOLSIFT, free_port, listening, node_program, require


@pytest.fixture(scope="module")
def suite():
    node, script = node_program("conformance/dist/index.js")
    version = subprocess.check_output([node, "--version"], text=True)
    require(int(version.lstrip("v").split(".")[0]) >= 22, "Node 22 or later")
    return node, Path(script)


def required_scenarios(script, revision):
    """The suite also runs scenarios that it does not score. Its own list says which ones count."""
    requirements = (script.parent.parent / "requirements" / f"{revision}.yaml").read_text(encoding="utf-8")
    return re.search(r"^server:\n((?:  - .+\n)+)", requirements, re.MULTILINE)[1].replace("  - ", "").split()


def checks_by_scenario(results):
    """Each scenario leaves a folder named server-SCENARIO-TIME."""
    return {
        re.fullmatch(r"server-(.+)-\d{4}-\d\d-\d\dT.+", file.parent.name)[1]: json.loads(file.read_bytes())
        for file in results.glob("*/checks.json")
    }


def faults(scenario, checks):
    """Stricter than the suite, which lets warnings and skips pass, and often takes an error's text for a result."""
    if not any(check["status"] == "SUCCESS" for check in checks):
        yield f"{scenario}: no check passed"
    for check in checks:
        details = check.get("details") or {}
        result = details.get("result") or {}
        if check["status"] not in ("SUCCESS", "INFO"):
            yield f"{scenario}: {check['id']}: {check['status']}: {check.get('errorMessage') or details}"
        elif result.get("isError") and result["content"] != [{"type": "text", "text": "The pot is cracked."}]:
            yield f"{scenario}: {check['id']}: an error that the server did not send: {result}"


@pytest.mark.parametrize(("revision", "era", "count"), [("2025-11-25", "legacy", 30), ("2026-07-28", "modern", 37)])
@pytest.mark.parametrize("through", ["one process", pytest.param("the daemon", marks=pytest.mark.slow)])
def test_every_required_server_scenario_passes(home, suite, revision, era, count, through):
    node, script = suite
    fixture = home.python_entry(SERVERS / f"conformance_{era}.py")
    fixture |= {"prefix": False, "sampling": True, "protocol": era}
    settings = {"mode": "direct", "approval": "off", "results": {"maxTokens": 0}}
    home.configure({"fixture": fixture}, **settings)
    home.run("refresh")
    if through == "the daemon":  # The suite speaks only HTTP, so a gateway in front turns that into a window.
        inner = home.config.rename(home.folder / "inner.json")
        relay = {"command": sys.executable, "args": [*TOOLSIFT[1:], "serve", "--config", str(inner)]}
        relay |= {"env": {"TOOLSIFT_HOME": home.env["TOOLSIFT_HOME"], "HF_HUB_OFFLINE": "1"}}
        home.configure({"window": fixture | relay}, **settings)
        home.run("refresh")
        assert home.json("status")["running"]

    port, results = free_port(), home.folder / "results"
    gateway = [*home.toolsift, "serve", "--drain", "0", "--http", f"127.0.0.1:{port}"]
    options = ["--url", f"http://127.0.0.1:{port}/mcp", "--requirements", revision, "--output-dir", results]
    place = {"env": home.env, "cwd": home.folder}
    with (home.folder / "gateway.log").open("w") as log, listening(gateway, port, stderr=log, **place):
        done = subprocess.run([node, script, "server", *options], capture_output=True, encoding="utf-8", **place)

    required, checks = required_scenarios(script, revision), checks_by_scenario(results)
    assert len(checks.keys() & required) == len(required) == count, done.stdout + done.stderr
    found = [fault for scenario in required for fault in faults(scenario, checks[scenario])]
    assert not found, "\n".join(found)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "Traceback" not in home.log, home.log
