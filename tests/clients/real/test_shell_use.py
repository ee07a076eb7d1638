"""toolsift from a shell, with a real browser and with real coding agents."""

import json
import re
import shutil
import sys

import pytest
from support.helpers import require, tool
from support.real_clients.clients import CLIENTS
from support.real_clients.machine import PROGRAMS, Machine

pytestmark = [pytest.mark.slow, pytest.mark.timeout(600)]

PAGE = "<title>{0}</title><button onclick=\"this.textContent='Pressed in {0}'\">Press</button>"


def test_a_browser_keeps_its_page_between_commands_and_each_session_has_its_own(tmp_path):
    require(shutil.which("chromium") and (PROGRAMS / "playwright-mcp").exists(), "Chromium and Playwright's server")
    with Machine(tmp_path, CLIENTS["codex"]) as machine:
        options = ["--headless", "--isolated", "--no-sandbox", "--executable-path", shutil.which("chromium")]
        machine.configure({"playwright": {"command": "playwright-mcp", "args": options}}, search={"semantic": False})
        del machine.env["TMPDIR"]  # Chromium's socket needs a short path.
        for name in ("left", "right"):
            (machine.project / f"{name}.html").write_text(PAGE.format(name))
        assert machine.start(sys.executable, "-u", "-m", "http.server", "--bind", "127.0.0.1", "8000").readline()

        def browser(session, name, *arguments):
            return machine.run("call", f"playwright.browser_{name}", *arguments, "--session", session).stdout

        for name in ("left", "right"):
            browser(name, "navigate", f"url=http://127.0.0.1:8000/{name}.html")
        button = re.search(r'button "Press" \[ref=(\w+)\]', browser("left", "snapshot"))[1]
        browser("left", "click", f"target={button}")
        assert "Pressed in left" in browser("left", "snapshot")
        assert "Page Title: right" in (other := browser("right", "snapshot")) and "Pressed" not in other

        path = browser("left", "take_screenshot", "scale=css", "--save", "shots").splitlines()[-1]
        assert (machine.project / path).read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("client", ["claude-code", "codex"])
def test_an_agent_is_told_of_the_skill_and_calls_a_tool_from_its_shell(client, tmp_path):
    with Machine(tmp_path, CLIENTS[client]) as machine:
        machine.configure({"teashop": machine.replay("teashop", [tool("order")])}, search={"semantic": False})
        machine.run("skill", "install")
        machine.merge(".claude/settings.json", {"permissions": {"allow": ["Bash(toolsift call:*)"]}})
        command = "toolsift call teashop.order sku=SENCHA --max-tokens 500"
        with machine.conversation() as model:
            # With its default model, Codex lists only each skill's name and file.
            listed = "toolsift/SKILL.md" if client == "codex" else "one of their servers: teashop"
            assert listed in json.dumps(model.first_request)
            if client == "codex":
                arguments = json.dumps({"cmd": command, "login": False, "yield_time_ms": 30_000})
                script = f"text((await tools.exec_command({arguments})).output)"
                result = model.use("exec", f'// @exec: {{"yield_time_ms": 90000}}\n{script}')
            else:
                result = model.use("Bash", {"command": command})
        assert '{"sku": "SENCHA"}' in result
        assert len(machine.events("teashop", "call")) == 1
