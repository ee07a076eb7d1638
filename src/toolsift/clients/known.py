"""The clients, as data. A new one needs an entry here, and a reader in `rules` if it has rules on tools."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from toolsift.clients import variables
from toolsift.clients.variables import Dialect

# Claude Code's limit on a call, which also stands for none at all.
_ENDLESS_SECONDS = 100_000


def _keys(own: str, usual: str = "type command args env url headers") -> frozenset[str]:
    return frozenset(f"{usual} {own}".split())


@dataclass(frozen=True)
class KnownClient:
    """Where a client keeps its servers, how it reads their entries, and what it gives them without being told."""

    id: str
    title: str
    user_files: tuple[str, ...]
    """Globs. `<app>` is the system's folder for settings, and `<NAME|default>` a place that a variable may move."""
    project_files: tuple[str, ...] = ()
    roots: tuple[tuple[str, ...], ...] = (("mcpServers",),)
    """Where in the file its servers may stand. The last is where a new entry goes if none is in use."""
    keys: frozenset[str] = _keys("")
    """Those that it reads in an entry and that we can translate, besides its time-outs."""
    dialect: Dialect = variables.LITERAL
    bare_url: str | None = None
    """The transport of a URL that has no type. None tries HTTP and then SSE."""
    timeouts: Mapping[str, tuple[str, int]] = field(default_factory=dict)
    """By the client's key: our key or "both", and how many of the client's units make a second."""
    timeout: float = 60
    """The seconds that it gives a call by default."""
    environment: Literal["all", "no secrets", "basic"] = "basic"
    """How much of its own environment it gives a server."""
    asks: bool = False
    """Whether it shows a server's question to the user, which `confirm` needs."""
    shows_apps: bool = False
    logins: str = ""
    """The file in which it notes the URLs that it is logged in to, unless it uses the system's keyring."""
    entry: Mapping[str, Any] = field(default_factory=dict)
    """What an entry in its file needs besides the command."""
    always_load: Mapping[str, Any] = field(default_factory=dict)
    """What makes it send toolsift's few tools with the first request, rather than defer them."""
    command_key: str = "command"
    args_key: str | None = "args"
    """None where the command is one list."""
    env_key: str = "env"
    forward_key: str = ""
    """The key that lists variables to pass on, where `env` cannot refer to them."""
    is_list: bool = False


_ALL = (
    KnownClient(
        "claude-desktop",
        "Claude Desktop",
        (
            "<app>/Claude/claude_desktop_config.json",
            "<LOCALAPPDATA|~/AppData/Local>/Packages/Claude_*/LocalCache/Roaming/Claude/claude_desktop_config.json",
        ),
        shows_apps=True,
    ),
    KnownClient(
        "claude-code",
        "Claude Code",
        ("<CLAUDE_CONFIG_DIR|~>/.claude.json",),
        (".mcp.json",),
        dialect=variables.CLAUDE_CODE,
        entry={"type": "stdio"},
        keys=_keys("oauth headersHelper"),
        timeouts={"timeout": ("timeout", 1000)},
        timeout=_ENDLESS_SECONDS,
        environment="all",
        asks=True,
        logins="<CLAUDE_CONFIG_DIR|~/.claude>/.credentials.json",
        always_load={"alwaysLoad": True},
    ),
    KnownClient(
        "cursor",
        "Cursor",
        ("~/.cursor/mcp.json",),
        (".cursor/mcp.json",),
        dialect=variables.EDITOR,
        keys=_keys("cwd envFile auth disabled"),
        environment="all",
        asks=True,
        shows_apps=True,
    ),
    KnownClient(
        "vscode",
        "VS Code",
        ("<app>/Code/User/mcp.json", "<app>/Code/User/profiles/*/mcp.json", "<app>/Code - Insiders/User/mcp.json"),
        (".vscode/mcp.json",),
        roots=(("servers",),),
        dialect=variables.EDITOR,
        entry={"type": "stdio"},
        keys=_keys("cwd envFile oauth"),
        timeout=_ENDLESS_SECONDS,
        environment="all",
        asks=True,
        shows_apps=True,
    ),
    KnownClient(
        "copilot",
        "GitHub Copilot",
        ("<COPILOT_HOME|~/.copilot>/mcp-config.json",),
        (".github/mcp.json",),
        dialect=variables.BRACES,
        entry={"type": "stdio", "tools": ["*"]},
        keys=_keys("cwd tools"),
        timeouts={"timeout": ("timeout", 1000)},
        environment="no secrets",
    ),
    KnownClient(
        "windsurf",
        "Windsurf",
        ("~/.codeium/windsurf/mcp_config.json", "~/.config/devin/mcp_config.json"),
        (".devin/mcp_config.local.json", ".devin/mcp_config.json"),
        dialect=variables.WINDSURF,
        keys=_keys("serverUrl transport disabled disabledTools"),
        environment="all",
    ),
    KnownClient(
        "codex",
        "Codex",
        ("<CODEX_HOME|~/.codex>/config.toml",),
        (".codex/config.toml",),
        roots=(("mcp_servers",),),
        bare_url="http",
        timeouts={
            "tool_timeout_sec": ("timeout", 1),
            "startup_timeout_ms": ("startTimeout", 1000),
            "startup_timeout_sec": ("startTimeout", 1),
        },
        forward_key="env_vars",
        keys=_keys(
            "env_vars cwd http_headers env_http_headers bearer_token_env_var http_headers_helper oauth scopes enabled "
            "oauth_resource enabled_tools disabled_tools tools default_tools_approval_mode experimental_environment",
            "command args env url",
        ),
        asks=True,
        logins="<CODEX_HOME|~/.codex>/.credentials.json",
        # Codex waits only for a server that is required, and gives up after 10 s, which a busy machine can take.
        entry={"required": True, "startup_timeout_sec": 60},
        always_load={"omit_tools_from": ["deferred"]},
    ),
    KnownClient(
        "gemini-cli",
        "Gemini CLI",
        ("<GEMINI_CLI_HOME|~>/.gemini/settings.json",),
        (".gemini/settings.json",),
        dialect=variables.GEMINI,
        timeouts={"timeout": ("timeout", 1000)},
        keys=_keys("httpUrl cwd oauth includeTools excludeTools"),
        timeout=600,
        environment="no secrets",
        logins="<GEMINI_CLI_HOME|~>/.gemini/mcp-oauth-tokens.json",
    ),
    KnownClient(
        "opencode",
        "opencode",
        ("<XDG_CONFIG_HOME|~/.config>/opencode/opencode.json", "<XDG_CONFIG_HOME|~/.config>/opencode/opencode.jsonc"),
        ("opencode.json", "opencode.jsonc", ".opencode/opencode.json", ".opencode/opencode.jsonc"),
        roots=(("mcp", "servers"), ("mcp",)),
        dialect=variables.OPENCODE,
        timeouts={"timeout": ("both", 1000)},
        entry={"type": "local"},
        args_key=None,
        env_key="environment",
        keys=_keys("environment cwd oauth enabled disabled", "type command url headers"),
        environment="all",
        logins="<XDG_DATA_HOME|~/.local/share>/opencode/mcp-auth.json",
    ),
    KnownClient(
        "zed",
        "Zed",
        ("<XDG_CONFIG_HOME|~/.config>/zed/settings.json", "<app>/Zed/settings.json"),
        (".zed/settings.json",),
        roots=(("context_servers",),),
        timeouts={"timeout": ("timeout", 1)},
        keys=_keys("enabled oauth"),
        environment="all",
    ),
    KnownClient(
        "cline",
        "Cline",
        (
            "<CLINE_MCP_SETTINGS_PATH|<CLINE_DIR|~/.cline>/data/settings/cline_mcp_settings.json>",
            "<app>/Code/User/globalStorage/saoudrizwan.claude-dev/settings/cline_mcp_settings.json",
        ),
        dialect=variables.CLINE,
        bare_url="sse",
        timeouts={"timeout": ("timeout", 1)},
        keys=_keys("cwd transport transportType disabled"),
    ),
    KnownClient("lm-studio", "LM Studio", ("~/.lmstudio/mcp.json", "~/.cache/lm-studio/mcp.json")),
    KnownClient(
        "goose",
        "Goose",
        ("<XDG_CONFIG_HOME|~/.config>/goose/config.yaml", "<app>/Block/goose/config/config.yaml"),
        roots=(("extensions",),),
        timeouts={"timeout": ("timeout", 1)},
        entry={"type": "stdio", "name": "toolsift", "enabled": True},
        command_key="cmd",
        env_key="envs",
        keys=_keys("envs env_keys cwd enabled available_tools", "type cmd args uri headers"),
        timeout=300,
        environment="all",
        shows_apps=True,
    ),
    KnownClient(
        "continue",
        "Continue",
        ("~/.continue/config.yaml",),
        (".continue/mcpServers/*.yaml", ".continue/mcpServers/*.json"),
        dialect=variables.CONTINUE,
        is_list=True,
        keys=_keys("cwd requestOptions"),
        timeouts={"connectionTimeout": ("startTimeout", 1000)},
    ),
)

CLIENTS = {client.id: client for client in _ALL}
ALL_KEYS = frozenset[str]().union(*(client.keys for client in _ALL))
