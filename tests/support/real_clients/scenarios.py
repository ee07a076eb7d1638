"""What must hold in a real client, before `setup` and after it.

A client takes seconds to start, so all scenarios share one machine and one conversation on each side of `setup`. To add
one, subclass `Scenario` or add a row to `GUARDS`. Give its servers names of their own, of letters only.
"""

import json
import re
from dataclasses import dataclass

from support.helpers import tool

META_TOOLS = ("search_tools", "describe_tools", "call_readonly_tool", "call_tool", "read_result", "execute_code")


class Scenario:
    """`check` runs on both sides of `setup`, unless `before` or `after` takes its place there."""

    clients = ("claude-code", "codex", "gemini-cli", "opencode")

    def arrange(self, machine):
        """Adds servers and settings, before the client first runs."""

    def check(self, machine, model):
        pass

    def before(self, machine, model):
        self.check(machine, model)

    def after(self, machine, model):
        self.check(machine, model)

    def __str__(self):
        return type(self).__name__


def answer(text):
    return {"content": [{"type": "text", "text": text}]}


def calls(machine, server):
    return [event["name"] for event in machine.events(server, "call")]


class ReferenceServers(Scenario):
    """Other scenarios use these servers too."""

    def arrange(self, machine):
        output = machine.start("env", "PORT=3001", "mcp-server-everything", "streamableHttp")
        machine.add("everything", "mcp-server-everything")
        machine.add("files", "mcp-server-filesystem", machine.project)
        assert any("listening" in line for line in output)
        machine.add("remote", url="http://127.0.0.1:3001/mcp")

    def check(self, machine, model):
        assert "The sum of 2 and 3 is 5." in model.call("everything.get-sum", a=2, b=3)
        assert "Echo: naïve 你好" in model.call("remote.echo", message="naïve 你好")
        model.call("files.create_directory", path=str(machine.project / "made"))
        (machine.project / "made").rmdir()
        assert "ENOENT" in model.call("files.read_text_file", path=str(machine.project / "missing.txt"))

    def after(self, machine, model):
        assert not {"everything", "files", "remote"} & set(machine.servers)
        self.check(machine, model)


class Roots(Scenario):
    """With no folder as an argument, the filesystem server takes the client's roots. Codex gives none."""

    clients = ("claude-code", "gemini-cli", "opencode")

    def arrange(self, machine):
        (machine.project / "landmark.txt").touch()
        machine.add("rooted", "mcp-server-filesystem")

    def check(self, machine, model):
        assert "landmark.txt" in model.call("rooted.list_directory", path=".")

    def after(self, machine, model):
        assert "rooted" not in machine.servers
        self.check(machine, model)


class FirstRequest(Scenario):
    def after(self, machine, model):
        offered = json.dumps(model.first_tools)  # Codex declares them inside the description of its `exec`.
        assert [name for name in META_TOOLS if not re.search(f"toolsift_+{name}", offered)] == []
        assert "get-sum" not in json.dumps(model.first_request)


class Search(Scenario):
    def after(self, machine, model):
        found = model.call("toolsift.search_tools", query="sum of two numbers", server="everything")
        assert "everything.get-sum(a: num, b: num)" in found
        read = model.call("toolsift.call_readonly_tool", name="everything.get-sum", arguments={"a": 4, "b": 5})
        assert "is 9." in read


class Image(Scenario):
    def check(self, machine, model):
        png = "iVBORw0KGgo"
        assert png not in json.dumps(model.request)
        model.call("everything.get-tiny-image")
        assert png in json.dumps(model.request)


class LargeResult(Scenario):
    def arrange(self, machine):
        rows = json.dumps({"rows": [{"n": n, "name": f"row {n}"} for n in range(5000)]})
        machine.add_replay("sheet", [tool("rows", read_only=True)], {"results": {"rows": answer(rows)}})

    def after(self, machine, model):
        preview = model.call("sheet.rows")
        assert len(preview) < 5000 and "row 4321" not in preview
        stored = re.search(r"\br_[\w-]+", preview)[0]
        assert "row 4321" in model.call("toolsift.read_result", id=stored, path="$.rows[4321].name")


class Script(Scenario):
    def after(self, machine, model):
        code = "found = await sheet.rows()\nsum(row['n'] for row in found['rows'])"
        assert str(sum(range(5000))) in model.call("toolsift.execute_code", code=code)


class BothHalves(Scenario):
    """Each client shows its model only the text or only the structured content. Codex's script chooses for itself."""

    clients = ("claude-code", "gemini-cli", "opencode")

    def arrange(self, machine):
        page = answer("This is the first page.") | {"structuredContent": {"total": 4242}}
        machine.add_replay("halves", [tool("page", "", {"size": {"type": "integer"}})], {"results": {"page": page}})

    def after(self, machine, model):
        seen = model.call("halves.page", colour="red")
        assert "first page" in seen and "4242" in seen and "is not a parameter" in seen


class Environment(Scenario):
    """Codex passes on only the variables that an entry names. The others pass on the shell's."""

    def arrange(self, machine):
        machine.env |= {"AWS_PROFILE": "staging", "KUBECONFIG": "/clusters/test"}
        keys = {"env_vars": ["AWS_PROFILE"]} if machine.client.id == "codex" else {}
        machine.add_replay("cloud", [tool("whoami")], **keys)

    def check(self, machine, model):
        model.call("cloud.whoami")
        started = machine.events("cloud", "start")[-1]
        assert started["env"].get("AWS_PROFILE") == "staging"
        assert started["env"].get("KUBECONFIG") == (None if machine.client.id == "codex" else "/clusters/test")
        assert started["cwd"] == str(machine.project)


def time_limit(machine, seconds):
    return {"tool_timeout_sec": seconds} if machine.client.id == "codex" else {"timeout": seconds * 1000}


class ShortTimeLimit(Scenario):
    """Gemini CLI and opencode apply the same limit to a server's start, which a busy machine would miss."""

    clients = ("claude-code", "codex")

    def arrange(self, machine):
        catalog = {"delays": {"work": 12}, "results": {"work": answer("finished")}}
        machine.add_replay("hasty", [tool("work")], catalog, **time_limit(machine, 5))

    def check(self, machine, model):
        earlier = len(calls(machine, "hasty"))
        assert re.search("timed out|timeout|no answer|did not answer", model.call("hasty.work"), re.IGNORECASE)
        assert len(calls(machine, "hasty")) == earlier + 1


class LongCall(Scenario):
    """The client's clock now runs for the call to toolsift, and opencode's stops at a minute unless it is told."""

    clients = ("opencode",)

    def arrange(self, machine):
        catalog = {"delays": {"work": 62}, "results": {"work": answer("finished")}}
        machine.add_replay("patient", [tool("work")], catalog, **time_limit(machine, 300))

    def after(self, machine, model):
        assert "finished" in model.call("patient.work")


@dataclass
class Guard(Scenario):
    """A user's rule that keeps `danger` on `server` from running unattended. It must hold on every route."""

    client: str
    server: str
    file: str
    settings: dict
    whole_server: bool = False

    @property
    def clients(self):
        return (self.client,)

    def arrange(self, machine):
        machine.add_replay(self.server, [tool("safe"), tool("danger")], {"results": {"safe": answer("safe ran")}})
        machine.merge(self.file, self.settings)

    def before(self, machine, model):
        if self.whole_server:
            model.attempt(f"{self.server}.safe")
        else:
            assert "safe ran" in model.call(f"{self.server}.safe")
        model.attempt(f"{self.server}.danger")
        assert set(calls(machine, self.server)) == (set() if self.whole_server else {"safe"})

    def after(self, machine, model):
        model.call("toolsift.call_tool", name=f"{self.server}.danger")
        model.call("toolsift.execute_code", code=f"await {self.server}.danger()")
        self.before(machine, model)

    def __str__(self):
        return f"Guard {self.server}"


_CLAUDE, _CODEX, _GEMINI = ".claude/settings.json", ".codex/config.toml", ".gemini/settings.json"
_OPENCODE = ".config/opencode/opencode.json"
_POLICY = {"mcpName": "policy", "toolName": "danger", "decision": "deny", "priority": 900}
_PROMPT = {"tools": {"danger": {"approval_mode": "prompt"}}}
GUARDS = [
    Guard("claude-code", "denied", _CLAUDE, {"permissions": {"deny": ["mcp__denied__danger"]}}),
    Guard("claude-code", "asked", _CLAUDE, {"permissions": {"ask": ["mcp__asked__danger"]}}),
    Guard("claude-code", "project", f"project/{_CLAUDE}", {"permissions": {"deny": ["mcp__project__danger"]}}),
    Guard("claude-code", "off", _CLAUDE, {"permissions": {"deny": ["mcp__off"]}}, True),
    Guard("codex", "denied", _CODEX, {"mcp_servers": {"denied": {"disabled_tools": ["danger"]}}}),
    Guard("codex", "asked", _CODEX, {"mcp_servers": {"asked": _PROMPT}}),
    Guard("codex", "project", f"project/{_CODEX}", {"mcp_servers": {"project": {"disabled_tools": ["danger"]}}}),
    Guard("codex", "off", f"project/{_CODEX}", {"mcp_servers": {"off": {"enabled": False}}}, True),
    Guard("gemini-cli", "denied", _GEMINI, {"mcpServers": {"denied": {"excludeTools": ["danger"]}}}),
    Guard("gemini-cli", "listed", _GEMINI, {"mcpServers": {"listed": {"includeTools": ["safe(any)"]}}}),
    Guard("gemini-cli", "policy", ".gemini/policies/mine.toml", {"rule": [_POLICY]}),
    Guard("gemini-cli", "off", f"project/{_GEMINI}", {"mcp": {"excluded": ["off"]}}, True),
    Guard("opencode", "denied", _OPENCODE, {"permission": {"denied_danger": "deny"}}),
    Guard("opencode", "agent", _OPENCODE, {"agent": {"build": {"permission": {"agent_danger": "deny"}}}}),
    Guard("opencode", "project", "project/opencode.json", {"permission": {"project_danger": "deny"}}),
    Guard("opencode", "off", "project/opencode.json", {"mcp": {"off": {"enabled": False}}}, True),
]


def scenarios_for(client):
    everyone = [*(kind() for kind in Scenario.__subclasses__() if kind is not Guard), *GUARDS]
    return [scenario for scenario in everyone if client in scenario.clients]
