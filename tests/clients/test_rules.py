"""Whether a client's rules on a server's tools survive a move, for each kind of rule that a client has."""

import json
import os
import sqlite3
from contextlib import closing

import pytest
from support.helpers import ELSEWHERE, tool

from toolsift.clients import places, reading
from toolsift.clients.known import CLIENTS
from toolsift.clients.rules import policy_of

TOOLS = [tool("look", read_only=True), tool("pay"), tool("drop_table"), tool("drop_row")]
FILES = {
    "claude-code": ".claude.json",
    "codex": ".codex/config.toml",
    "copilot": ".copilot/mcp-config.json",
    "cursor": ".cursor/mcp.json",
    "gemini-cli": ".gemini/settings.json",
    "goose": ".config/goose/config.yaml",
    "opencode": ".config/opencode/opencode.json",
    "vscode": ".config/Code/User/mcp.json",
    "windsurf": ".codeium/windsurf/mcp_config.json",
    "zed": ".config/zed/settings.json",
}
CLAUDE, CODEX, GEMINI, OPENCODE, ZED = (FILES[id_] for id_ in ("claude-code", "codex", "gemini-cli", "opencode", "zed"))
SETTINGS, POLICY = ".claude/settings.json", ".gemini/policies/mine.toml"
PLUGIN = ".claude/plugins/cache/shop/safe/1.0.0/hooks/hooks.json"
KNOWS_OTHER = {"projects": {"HOME/other": {}}}


@pytest.fixture
def policy(tmp_path, monkeypatch):
    """Writes a user's files, and reads the client's rules from the folder `here`."""
    for name in [name for name in os.environ if name.startswith(ELSEWHERE)]:
        monkeypatch.delenv(name)
    for name, folder in {"HOME": ".", "USERPROFILE": ".", "TOOLSIFT_SYSTEM_CONFIG": "etc"}.items():
        monkeypatch.setenv(name, str(tmp_path / folder))

    def read(client, files):
        for name, content in {FILES[client]: "", "other/README": "", **files}.items():
            (path := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            text = content if isinstance(content, str) else json.dumps(content)
            path.write_text(text.replace("HOME", tmp_path.as_posix()))
        return policy_of(reading.read(places.Place(CLIENTS[client], tmp_path / FILES[client])), tmp_path / "here")

    return read


def permissions(**lists):
    return {"permissions": lists}


def rule(decision, priority=100, **keys):
    lines = (
        f"{key} = {json.dumps(value)}" for key, value in {"decision": decision, "priority": priority, **keys}.items()
    )
    return "[[rule]]\n" + "\n".join(lines) + "\n"


def hook(event, matcher, command="log"):
    return {"hooks": {event: [{"matcher": matcher, "hooks": [{"type": "command", "command": command}]}]}}


CARRIED = [
    ("claude-code", {SETTINGS: permissions(deny=["mcp__db__pay", "Bash(rm *)"])}, ["pay"], []),
    ("claude-code", {SETTINGS: permissions(deny=["mcp__db__drop_*", "mcp__db__gone"])}, ["drop_*", "gone"], []),
    ("claude-code", {SETTINGS: permissions(deny=["mcp__db__pay"], ask=["mcp__db"])}, ["pay"], ["*"]),
    ("claude-code", {SETTINGS: permissions(ask=["mcp__*"], deny=["mcp__db2", "mcp__d"])}, [], []),
    ("claude-code", {"etc/claude-code/managed-settings.json": permissions(deny=["mcp__db__pay"])}, ["pay"], []),
    ("claude-code", {SETTINGS: hook("PreToolUse", "*"), "here/" + SETTINGS: hook("PreToolUse", "Bash|Edit")}, [], []),
    ("claude-code", {"here/.mcp.json": "{broken", ".claude/agents/a.md": "---\ntools: Read\n---\nmcp__db"}, [], []),
    ("claude-code", {SETTINGS: hook("PreToolUse", "*", "sh ~/log.sh"), "log.sh": "grep mcp__wiki__ >log"}, [], []),
    (
        "claude-code",
        {SETTINGS: {"enabledPlugins": {"safe@shop": False}}, PLUGIN: hook("PreToolUse", "mcp__.*")},
        [],
        [],
    ),
    ("cursor", {".cursor/hooks.json": {"hooks": {"afterFileEdit": [{}], "beforeMCPExecution": []}}}, [], []),
    (
        "codex",
        {CODEX: '[mcp_servers.db]\ndefault_tools_approval_mode = "writes"'},
        [],
        ["pay", "drop_table", "drop_row"],
    ),
    ("cursor", {".cursor/cli-config.json": permissions(deny=["Mcp(db:pay)", "Shell(rm)"])}, ["pay"], []),
    ("cursor", {".cursor/mcp.json": {"mcp": {"excluded": ["db"]}, "tools": {"db_pay": False}}}, [], []),
    ("gemini-cli", {POLICY: rule("deny", mcpName="db", toolName="pay")}, ["pay"], []),
    ("gemini-cli", {POLICY: rule("deny", toolName=["mcp_db_drop_*", "run_shell_command"])}, ["drop_*"], []),
    ("gemini-cli", {POLICY: rule("deny", mcpName="*", toolName="pay") + rule("allow", 200, mcpName="db")}, [], []),
    ("gemini-cli", {POLICY: rule("ask_user", mcpName="*", toolName="*")}, [], []),
    ("gemini-cli", {GEMINI: {"tools": {"exclude": ["pay"]}}}, ["pay"], []),
    ("goose", {".config/goose/permission.yaml": "user:\n  never_allow: [db__pay]"}, ["pay"], []),
    ("opencode", {OPENCODE: {"permission": {"db_drop_*": "deny", "db_drop_row": "allow"}}}, ["drop_table"], []),
    ("opencode", {OPENCODE: {"permission": {"db_pay": "deny", "*": "ask"}}}, [], []),
    ("opencode", {OPENCODE: {"tools": {"db_pay": False}, "agent": {"plan": {"tools": {"*": False}}}}}, ["pay"], []),
    ("zed", {ZED: {"agent": {"tool_permissions": {"tools": {"mcp:db:pay": {"default": "deny"}}}}}}, ["pay"], []),
    ("zed", {ZED: {"agent": {"profiles": {"ask": {"enable_all_context_servers": False}}}}}, [], []),
]


@pytest.mark.parametrize(("client", "files", "exclude", "confirm"), CARRIED)
def test_a_rule_that_holds_everywhere_is_carried_over(policy, client, files, exclude, confirm):
    verdict = policy(client, files).judge("db", TOOLS, "toolsift")
    assert (verdict.stays, verdict.exclude, verdict.confirm) == ("", exclude, confirm)


KEPT = [
    ("claude-code", {CLAUDE: KNOWS_OTHER, "other/" + SETTINGS: permissions(deny=["mcp__db__pay"])}, "mcp__db__pay"),
    ("claude-code", {CLAUDE: KNOWS_OTHER, "other/.mcp.json": {"mcpServers": {"db": {}}}}, "replaces"),
    ("claude-code", {CLAUDE: {"projects": {"HOME/other": {"disabledMcpServers": ["db"]}}}}, "disabledMcpServers"),
    ("claude-code", {CLAUDE: {"projects": {"HOME/other": {"disabledMcpServers": ["toolsift"]}}}}, "hides"),
    ("claude-code", {SETTINGS: permissions(deny=["mcp__db"])}, "no tools"),
    ("claude-code", {SETTINGS: permissions(deny=["mcp__db__pay(amount:*)"])}, "amount"),
    ("claude-code", {SETTINGS: hook("PreToolUse", "mcp__.*__pay")}, "PreToolUse"),
    ("claude-code", {SETTINGS: hook("PreToolUse", "", "grep mcp__db__pay")}, "PreToolUse"),
    (
        "claude-code",
        {"my guard": "grep mcp__db", SETTINGS: hook("PreToolUse", "*", "sh 'HOME/my guard'")},
        "PreToolUse",
    ),
    (
        "claude-code",
        {"here/guard": "grep mcp__db__pay", "here/" + SETTINGS: hook("PreToolUse", "", '"$CLAUDE_PROJECT_DIR"/guard')},
        "PreToolUse",
    ),
    (
        "claude-code",
        {SETTINGS: {"enabledPlugins": {"safe@shop": True}}, PLUGIN: hook("PreToolUse", "mcp__db__pay")},
        "PreToolUse",
    ),
    ("claude-code", {SETTINGS: "{broken"}, "cannot be read"),
    ("claude-code", {".claude/agents/a.md": "---\ndescription: a: b\ndisallowedTools: mcp__db\n---"}, "agent"),
    ("claude-code", {"etc/claude-code/managed-settings.json": {"allowedMcpServers": []}}, "allowedMcpServers"),
    ("codex", {CODEX: '[projects."HOME/other"]', "other/" + CODEX: "[mcp_servers.db]\nenabled = false"}, "adjusts"),
    ("codex", {CODEX: "[profiles.ci.mcp_servers.db]\nenabled = false"}, "profile ci"),
    ("copilot", {".copilot/settings.json": {"disabledMcpServers": ["db"]}}, "disabledMcpServers"),
    ("gemini-cli", {POLICY: rule("ask_user", mcpName="db", toolName="pay")}, "cannot ask"),
    ("gemini-cli", {POLICY: rule("deny", mcpName="db", toolName="pay", argsPattern="all")}, "argsPattern"),
    ("gemini-cli", {POLICY: rule("deny", mcpName="db", toolName="pay", modes=["plan"])}, "only some"),
    ("gemini-cli", {POLICY: rule("deny", mcpName="*") + rule("allow", 200, mcpName="db")}, 'mcpName = "toolsift"'),
    ("gemini-cli", {GEMINI: hook("BeforeTool", "mcp_db_.*")}, "BeforeTool"),
    (
        "gemini-cli",
        {".gemini/projects.json": KNOWS_OTHER, "other/" + GEMINI: {"mcp": {"excluded": ["db"]}}},
        "mcp.excluded",
    ),
    ("opencode", {OPENCODE: {"agent": {"build": {"permission": {"db_pay": "deny"}}}}}, "agent build"),
    ("opencode", {OPENCODE: {"tools": {"db*": False}, "agent": {"mine": {"tools": {"db*": True}}}}}, "agent mine"),
    ("opencode", {".config/opencode/agents/a.md": "---\npermission:\n  db_*: deny\n---\n"}, "agent a"),
    ("opencode", {"here/opencode.json": {"mcp": {"db": {"enabled": False}}}}, "adjusts"),
    ("opencode", {OPENCODE: {"permission": {"db_pay": "sometimes"}}}, "sometimes"),
    ("vscode", {"here/.github/agents/a.agent.md": "---\ntools: ['search', 'db/look']\n---"}, "agent"),
    ("zed", {ZED: {"agent": {"profiles": {"work": {"context_servers": {"db": {"tools": {"look": True}}}}}}}}, "work"),
]


@pytest.mark.parametrize(("client", "files", "words"), KEPT)
def test_any_other_keeps_the_server_and_is_named_with_its_file(policy, tmp_path, client, files, words):
    rules = policy(client, files)
    reason = rules.judge("db", TOOLS, "toolsift").stays
    assert words in reason and str(tmp_path / list(files)[-1]) in reason
    if not any(whole in reason for whole in ("hides", "cannot be read", "allowedMcpServers")):
        assert not rules.judge("mail", [tool("send")], "toolsift").stays


@pytest.mark.parametrize(
    ("client", "files"),
    [
        ("claude-code", {"guard": "grep 'mcp__.*__drop'", SETTINGS: hook("PreToolUse", "*", "~/guard")}),
        ("cursor", {".cursor/hooks.json": {"hooks": {"beforeMCPExecution": [{"command": "guard"}]}}}),
        ("cursor", {"here/.cursor/hooks.json": {"hooks": {"preToolUse": [{"command": "x", "matcher": "MCP:pay"}]}}}),
        ("windsurf", {".codeium/windsurf/hooks.json": {"hooks": {"pre_mcp_tool_use": [{"command": "guard"}]}}}),
    ],
)
def test_a_hook_that_judges_any_mcp_call_keeps_every_server(policy, tmp_path, client, files):
    assert str(tmp_path / list(files)[-1]) in policy(client, files).judge("db", TOOLS, "toolsift").stays


@pytest.mark.parametrize(
    ("client", "files"),
    [
        ("claude-code", {SETTINGS: permissions(deny=["mcp__my_db__rows_drop"])}),
        ("gemini-cli", {POLICY: rule("deny", toolName="mcp_my_db_rows_drop")}),
        ("gemini-cli", {POLICY: rule("deny", mcpName="my db", toolName="rows_drop")}),
        ("opencode", {OPENCODE: {"permission": {"my_db_rows_drop": "deny"}}}),
    ],
)
def test_a_rule_names_a_tool_as_the_client_spells_it(policy, client, files):
    verdict = policy(client, files).judge("my db", [tool("rows/list"), tool("rows/drop")], "toolsift")
    assert "rows/drop" in verdict.exclude and "rows/list" not in verdict.exclude


def test_the_projects_in_opencodes_database_count(policy, tmp_path):
    (folder := tmp_path / ".local/share/opencode").mkdir(parents=True)
    with closing(sqlite3.connect(folder / "opencode.db")) as database, database:
        database.execute("CREATE TABLE project AS SELECT ? AS worktree", [str(tmp_path / "other")])
    rules = policy("opencode", {"other/opencode.json": {"permission": {"db_pay": "deny"}}})
    assert "only some projects" in rules.judge("db", TOOLS, "toolsift").stays


def test_after_a_move_only_the_rules_that_name_a_server_count(policy):
    rules = policy("opencode", {OPENCODE: {"permission": {"*": "deny", "toolsift_*": "allow", "db_pay": "deny"}}})
    verdict = rules.judge("db", TOOLS, "toolsift", moved=True)
    assert (verdict.stays, verdict.exclude) == ("", ["pay"])
    rules = policy("claude-code", {SETTINGS: hook("PreToolUse", "*", "grep mcp__db__pay")})
    assert "PreToolUse" in rules.judge("db", TOOLS, "toolsift", moved=True).stays
