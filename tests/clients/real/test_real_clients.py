"""The main job in each real client: use servers, run `setup`, use them through toolsift, and `restore`.

Most of the checks are in support/real_clients/scenarios.py.
"""

import json
import re
from pathlib import Path

import pytest
from support.helpers import tool
from support.real_clients.clients import CLIENTS
from support.real_clients.machine import Machine
from support.real_clients.scenarios import calls, scenarios_for

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]


def set_up(machine):
    """Runs `setup`, and gives each line that it says to add for unattended runs, with where it goes."""
    done = machine.run("setup", "--yes")
    print(said := done.stdout + done.stderr)
    return re.findall(r"add this (.*?) (/\S+):\n +(.+)", said)


def follow(machine, advice):
    """Does as a user would with those lines."""
    for where, path, line in advice:
        if where == 'to "permissions.allow" in':
            machine.merge(path, {"permissions": {"allow": json.loads(f"[{line}]")}})
        elif where == 'to the entry "toolsift" in':
            machine.merge(path, {"mcpServers": {"toolsift": json.loads(f"{{{line}}}")}})
        elif where == 'at the end of "permission" in':
            machine.merge(path, {"permission": json.loads(f"{{{line}}}")})
        elif where == "to a new file":
            Path(path).parent.mkdir(exist_ok=True)
            Path(path).write_text(line)
        else:
            header = re.fullmatch(r"under (\[.*\]) in", where)[1]
            Path(path).write_text(Path(path).read_text().replace(header, f"{header}\n{line}"))


@pytest.mark.parametrize("client", CLIENTS)
def test_setup_leaves_the_user_no_worse_off(client, tmp_path, subtests):
    scenarios = scenarios_for(client)

    def play(side):
        with machine.conversation() as model:
            for scenario in scenarios:
                with subtests.test(f"{scenario}, {side} setup"):
                    getattr(scenario, side)(machine, model)

    with Machine(tmp_path, CLIENTS[client]) as machine:
        for scenario in scenarios:
            scenario.arrange(machine)
        machine.client.allow(machine, machine.servers)
        play("before")
        servers = machine.servers

        follow(machine, set_up(machine))
        play("after")
        assert machine.json("status")["running"], "The client's window did not go through the daemon."
        with subtests.test("doctor"):
            machine.run("doctor")

        machine.run("restore")
        assert machine.servers == servers
        with machine.conversation() as model:
            assert "is 5." in model.call("everything.get-sum", a=2, b=3)
            assert not re.search("toolsift_+call_tool", json.dumps(model.request))


_LOOK = {"mcpName": "notes", "toolName": "look", "decision": "allow", "priority": 100}
ONLY_READING = {
    "claude-code": (".claude/settings.json", {"permissions": {"allow": ["mcp__notes__look"]}}),
    "codex": (".codex/config.toml", {}),  # It asks about every tool that does not say it is read-only.
    "gemini-cli": (".gemini/policies/mine.toml", {"rule": [_LOOK]}),
    "opencode": (".config/opencode/opencode.json", {"permission": {"*": "deny", "notes_look": "allow"}}),
}


@pytest.mark.parametrize("client", CLIENTS)
def test_a_run_that_could_only_read_can_still_only_read(client, tmp_path):
    with Machine(tmp_path, CLIENTS[client]) as machine:
        machine.add_replay("notes", [tool("look", read_only=True), tool("erase")])
        machine.merge(*ONLY_READING[client])
        follow(machine, set_up(machine))
        with machine.conversation() as model:
            if "notes" in machine.servers:
                model.call("notes.look")
                model.attempt("notes.erase")
            else:
                model.call("toolsift.call_readonly_tool", name="notes.look")
                model.attempt("toolsift.call_tool", name="notes.erase")
                model.attempt("toolsift.execute_code", code="await notes.erase()")
        assert calls(machine, "notes") == ["look"]


def test_codex_with_full_access_does_not_confirm_for_the_user(tmp_path):
    with Machine(tmp_path, CLIENTS["codex"]) as machine:
        tools = [tool("look"), tool("erase"), tool("pay", _meta={"anthropic/requiresUserInteraction": True})]
        machine.add_replay("notes", tools)
        set_up(machine)
        machine.merge(machine.config, {"mcpServers": {"notes": {"confirm": ["erase"]}}})
        with machine.conversation("--dangerously-bypass-approvals-and-sandbox") as model:
            model.call("notes.look")
            assert "could not be asked" in model.call("notes.erase")
            assert "could not be asked" in model.call("notes.pay")
            assert "could not be asked" in model.call("toolsift.execute_code", code="await notes.erase()")
        assert calls(machine, "notes") == ["look"]
