"""The clients, as data. A new one needs only an entry here."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from toolsift.clients import variables
from toolsift.clients.variables import Dialect


@dataclass(frozen=True)
class Client:
    id: str
    title: str
    user_files: tuple[str, ...]
    """Globs. `<app>` is the system's folder for settings, and `<NAME|default>` a place that a variable may move."""
    project_files: tuple[str, ...] = ()
    roots: tuple[tuple[str, ...], ...] = (("mcpServers",),)
    """Where in the file its servers may stand. The last is where a new entry goes if none is in use."""
    dialect: Dialect = variables.LITERAL
    bare_url: str | None = None
    """The transport of a URL that has no type. None tries HTTP and then SSE."""
    timeouts: Mapping[str, tuple[str, int]] = field(default_factory=dict)
    """Its key, our key, and how many of its units make a second."""
    workspace: str = ""
    """Its variable for the open project."""
    entry: Mapping[str, Any] = field(default_factory=dict)
    """What each entry of its needs besides the command."""
    command_key: str = "command"
    args_key: str | None = "args"
    """None where the command is one list."""
    env_key: str = "env"
    forward_key: str = ""
    """The key that lists variables to pass on, where `env` cannot refer to them."""
    is_list: bool = False


_ALL = (
    Client(
        "claude-desktop",
        "Claude Desktop",
        (
            "<app>/Claude/claude_desktop_config.json",
            "<LOCALAPPDATA|~/AppData/Local>/Packages/Claude_*/LocalCache/Roaming/Claude/claude_desktop_config.json",
        ),
    ),
    Client(
        "claude-code",
        "Claude Code",
        ("<CLAUDE_CONFIG_DIR|~>/.claude.json",),
        (".mcp.json",),
        dialect=variables.CLAUDE_CODE,
        entry={"type": "stdio"},
    ),
    Client(
        "cursor",
        "Cursor",
        ("~/.cursor/mcp.json",),
        (".cursor/mcp.json",),
        dialect=variables.EDITOR,
        workspace="${workspaceFolder}",
    ),
    Client(
        "vscode",
        "VS Code",
        ("<app>/Code/User/mcp.json", "<app>/Code/User/profiles/*/mcp.json", "<app>/Code - Insiders/User/mcp.json"),
        (".vscode/mcp.json",),
        roots=(("servers",),),
        dialect=variables.EDITOR,
        workspace="${workspaceFolder}",
        entry={"type": "stdio"},
    ),
    Client(
        "copilot",
        "GitHub Copilot",
        ("<COPILOT_HOME|~/.copilot>/mcp-config.json",),
        dialect=variables.BRACES,
        entry={"type": "stdio", "tools": ["*"]},
    ),
    Client(
        "windsurf",
        "Windsurf",
        ("~/.codeium/windsurf/mcp_config.json", "~/.config/devin/mcp_config.json"),
        (".devin/mcp_config.local.json", ".devin/mcp_config.json"),
        dialect=variables.WINDSURF,
    ),
    Client(
        "codex",
        "Codex",
        ("<CODEX_HOME|~/.codex>/config.toml",),
        (".codex/config.toml",),
        roots=(("mcp_servers",),),
        bare_url="http",
        timeouts={"tool_timeout_sec": ("timeout", 1), "startup_timeout_sec": ("startTimeout", 1)},
        forward_key="env_vars",
    ),
    Client(
        "gemini-cli",
        "Gemini CLI",
        ("~/.gemini/settings.json",),
        (".gemini/settings.json",),
        dialect=variables.GEMINI,
        timeouts={"timeout": ("timeout", 1000)},
    ),
    Client(
        "opencode",
        "opencode",
        ("<XDG_CONFIG_HOME|~/.config>/opencode/opencode.json", "<XDG_CONFIG_HOME|~/.config>/opencode/opencode.jsonc"),
        ("opencode.json", "opencode.jsonc", ".opencode/opencode.json", ".opencode/opencode.jsonc"),
        roots=(("mcp", "servers"), ("mcp",)),
        dialect=variables.OPENCODE,
        timeouts={"timeout": ("startTimeout", 1000)},
        entry={"type": "local"},
        args_key=None,
        env_key="environment",
    ),
    Client(
        "zed",
        "Zed",
        ("<XDG_CONFIG_HOME|~/.config>/zed/settings.json", "<app>/Zed/settings.json"),
        (".zed/settings.json",),
        roots=(("context_servers",),),
        timeouts={"timeout": ("timeout", 1)},
    ),
    Client(
        "cline",
        "Cline",
        (
            "<CLINE_MCP_SETTINGS_PATH|~/.cline/data/settings/cline_mcp_settings.json>",
            "<app>/Code/User/globalStorage/saoudrizwan.claude-dev/settings/cline_mcp_settings.json",
        ),
        dialect=variables.CLINE,
        bare_url="sse",
        timeouts={"timeout": ("timeout", 1)},
    ),
    Client("lm-studio", "LM Studio", ("~/.lmstudio/mcp.json", "~/.cache/lm-studio/mcp.json")),
    Client(
        "goose",
        "Goose",
        ("<XDG_CONFIG_HOME|~/.config>/goose/config.yaml", "<app>/Block/goose/config/config.yaml"),
        roots=(("extensions",),),
        timeouts={"timeout": ("timeout", 1)},
        entry={"type": "stdio", "name": "toolsift", "enabled": True},
        command_key="cmd",
        env_key="envs",
    ),
    Client(
        "continue",
        "Continue",
        ("~/.continue/config.yaml",),
        (".continue/mcpServers/*.yaml", ".continue/mcpServers/*.json"),
        dialect=variables.CONTINUE,
        is_list=True,
    ),
)

CLIENTS = {client.id: client for client in _ALL}
