"""How each client is pointed at the stand-in, kept from calling home, given servers and run."""

import json


class Client:
    """`file` is the user's config, below the home, and `root` the key of its servers."""

    id: str
    file: str
    root = "mcpServers"
    run_command: tuple[str, ...]
    unknown_tool: str
    """Part of what it tells a model that calls a tool which it does not have."""

    def entry(self, command, args):
        return {"command": command, "args": args}

    def allow(self, machine, servers):
        """Lets these servers' tools run with nobody there to approve them, where the client would ask."""


class ClaudeCode(Client):
    id, file = "claude-code", ".claude.json"
    run_command = ("claude", "--print", "go")
    unknown_tool = "No such tool available"

    def prepare(self, machine):
        off = ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "DISABLE_TELEMETRY", "DISABLE_ERROR_REPORTING")
        machine.env |= dict.fromkeys((*off, "DISABLE_AUTOUPDATER"), "1")
        machine.env |= {"ANTHROPIC_BASE_URL": machine.model.url, "ANTHROPIC_API_KEY": "dummy"}
        # It waits only for a server with `alwaysLoad`, and for so few seconds that a busy machine would decide a test.
        machine.env |= dict.fromkeys(("MCP_CONNECT_TIMEOUT_MS", "MCP_TIMEOUT"), "120000")

    def allow(self, machine, servers):
        machine.merge(".claude/settings.json", {"permissions": {"allow": [f"mcp__{name}" for name in servers]}})

    def add_command(self, name, command):
        return ["claude", "mcp", "add", "--scope", "user", name, "--", *command]

    def add_url(self, name, url):
        return ["claude", "mcp", "add", "--scope", "user", "--transport", "http", name, url]

    def call(self, model, server, tool, arguments):
        name = f"mcp__{server}__{tool}"
        if name not in model.tools:
            model.use("ToolSearch", {"query": f"select:{name}"})
        return model.use(name, arguments)


class Codex(Client):
    """With its default model, which calls every tool from JavaScript."""

    id, file, root = "codex", ".codex/config.toml", "mcp_servers"
    run_command = ("codex", "exec", "--skip-git-repo-check", "go")
    unknown_tool = "is not a function"

    def prepare(self, machine):
        machine.env["STAND_IN_KEY"] = "dummy"
        provider = {"name": "stand-in", "base_url": f"{machine.model.url}/v1", "env_key": "STAND_IN_KEY"}
        settings = {
            "model_provider": "stand-in",
            "model_providers": {"stand-in": provider},
            "check_for_update_on_startup": False,
            "analytics": {"enabled": False},
            "feedback": {"enabled": False},
            "features": {"plugins": False, "apps": False},
            "projects": {str(machine.project): {"trust_level": "trusted"}},
        }
        machine.merge(self.file, settings)

    def allow(self, machine, servers):
        machine.merge(self.file, {self.root: {name: {"default_tools_approval_mode": "approve"} for name in servers}})

    def add_command(self, name, command):
        return ["codex", "mcp", "add", name, "--", *command]

    def add_url(self, name, url):
        return ["codex", "mcp", "add", name, "--url", url]

    def call(self, model, server, tool, arguments):
        name = f"mcp__{server}__{tool}".replace("-", "_")
        script = [
            '// @exec: {"yield_time_ms": 150000}',
            f"const result = await tools.{name}({json.dumps(arguments)});",
            "for (const block of result.content) text(block.text ?? block);",
        ]
        return model.use("exec", "\n".join(script))


class GeminiCli(Client):
    id, file = "gemini-cli", ".gemini/settings.json"
    run_command = ("gemini", "--model", "gemini-2.5-pro", "--prompt", "go")
    unknown_tool = "not found. Did you mean"

    def prepare(self, machine):
        machine.env |= {
            "GOOGLE_GEMINI_BASE_URL": machine.model.url,
            "GEMINI_API_KEY": "dummy",
            "GEMINI_CLI_TRUST_WORKSPACE": "true",
            "GEMINI_CLI_NO_RELAUNCH": "true",  # It would start a second time, only to get a larger heap.
        }
        settings = {
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "privacy": {"usageStatisticsEnabled": False},
            "telemetry": {"enabled": False},
            "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
            "model": {"disableLoopDetection": True},
        }
        machine.merge(self.file, settings)

    def allow(self, machine, servers):
        machine.merge(self.file, {self.root: {name: {"trust": True} for name in servers}})

    def add_command(self, name, command):
        return ["gemini", "mcp", "add", "--scope", "user", name, *command]

    def add_url(self, name, url):
        return ["gemini", "mcp", "add", "--scope", "user", "--transport", "http", name, url]

    def call(self, model, server, tool, arguments):
        return model.use(f"mcp_{server}_{tool}", arguments)


class Opencode(Client):
    id, file, root = "opencode", ".config/opencode/opencode.json", "mcp"
    run_command = ("opencode", "run", "--title", "test", "go")
    unknown_tool = "tried to call unavailable tool"

    def prepare(self, machine):
        off = ("AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS", "LSP_DOWNLOAD", "CLAUDE_CODE")
        machine.env |= {f"OPENCODE_DISABLE_{name}": "1" for name in off}
        provider = {
            "npm": "@ai-sdk/openai-compatible",
            "options": {"baseURL": f"{machine.model.url}/v1", "apiKey": "dummy"},
            "models": {"model": {"tool_call": True, "modalities": {"input": ["text", "image"], "output": ["text"]}}},
        }
        settings = {"provider": {"stand-in": provider}, "enabled_providers": ["stand-in"], "model": "stand-in/model"}
        machine.merge(self.file, {**settings, "share": "disabled"})

    def entry(self, command, args):
        return {"type": "local", "command": [command, *args]}

    def add_command(self, name, command):
        return ["opencode", "mcp", "add", name, "--", *command]

    def add_url(self, name, url):
        return ["opencode", "mcp", "add", name, "--url", url]

    def call(self, model, server, tool, arguments):
        return model.use(f"{server}_{tool}", arguments)


CLIENTS = {client.id: client for client in (ClaudeCode(), Codex(), GeminiCli(), Opencode())}
