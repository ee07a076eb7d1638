"""The Agent Skill that teaches a coding agent to use toolsift from its shell.

It pre-approves no command. Even `toolsift search` takes a `--config`, and a config says which programs to run.
"""

import json
import re
import shutil
import sys
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from toolsift.catalog import token_count
from toolsift.config.environment import with_home
from toolsift.config.files import read_text, write_atomically
from toolsift.config.load import Config
from toolsift.errors import ConfigError
from toolsift.text import command_line, one_line

_SERVERS_TOKENS, _SERVERS_CHARS = 130, 800
_DESCRIPTION = re.compile(r"^description: .*$", re.MULTILINE)
_CONFIG = re.compile(r"^  toolsift-config: (.*?)\r?$", re.MULTILINE)
_BODY = """\
# toolsift

Search first, and never guess an id or a parameter.

```sh
toolsift search "create issue"        # short English: action + object
toolsift search --server NAME         # browse one server
toolsift describe ID                  # the full schema, if a hit leaves doubt
toolsift call ID key=value n=3 tags='["a"]' --max-tokens 2000
echo '{"key": "long text"}' | toolsift call ID - --max-tokens 2000
```

A hit shows `id(parameters)`, where `?` marks an optional one. A failed call exits with 1, and its error says what to
change. If it says that the call may have run, check before you repeat it.

Give every `call` and `run` `--max-tokens`, or pipe it. A larger result is stored, and you get a preview with its id:

```sh
toolsift result RESULT_ID --grep 'error' --context 2
toolsift result RESULT_ID --path '$.rows[0:5]'
```

For many calls, or to filter or total a result, run one Python script. Only its prints and last value come back. It has
no files or network: tools are its only way out.

```sh
toolsift run - --max-tokens 2000 <<'EOF'
pages = await asyncio.gather(*[server.tool(page=n) for n in (1, 2)])
other = await call("server.odd-name", {"key": 1})
[row["id"] for page in pages for row in page]
EOF
```

A call gives parsed JSON, shaped as after a hit's `->`, or else text. `load_result("RESULT_ID")` gives a stored result.

Servers keep their state, such as a browser's page, between commands in one folder. `--session NAME` gives a separate
set that follows you between folders. `--save DIR` writes images to files and prints their paths.

Held tools, confirmations, logins and the config are the user's business: tell them the command, and do not run it.
"""


def files(environment: Mapping[str, str]) -> list[Path]:
    """Most agents read the first. Claude Code reads only its own."""
    claude = environment.get("CLAUDE_CONFIG_DIR") or "~/.claude"
    return [Path(with_home(folder, environment), "skills", "toolsift", "SKILL.md") for folder in ("~/.agents", claude)]


def text_for(config: Config) -> str:
    on_path = shutil.which("toolsift", path=config.environment.get("PATH"))
    program = command_line([*(["toolsift"] if on_path else [sys.executable, "-m", "toolsift"]), *config.options])
    in_full = "" if program == "toolsift" else f"\nRun `toolsift` as `{program}`.\n"
    head = ["---", "name: toolsift", _description(config), "metadata:", f"  toolsift-config: {json.dumps(config.id)}"]
    return "\n".join([*head, "---", _BODY + in_full])


def installed_for(file: Path) -> str | None:
    """The id of the config that the file was written for, as JSON. None if it is missing, or is not toolsift's."""
    with suppress(ConfigError):
        if found := _CONFIG.search(read_text(file)):
            return found[1]
    return None


def install(config: Config) -> list[Path]:
    places = files(config.environment)
    if others := [file for file in places if file.exists() and not installed_for(file)]:
        raise ConfigError(f"{others[0]} was not written by toolsift, so nothing was installed. Move it away first.")
    for file in places:
        try:
            file.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(file, text_for(config).encode())
        except OSError as error:
            raise ConfigError(f"Cannot write {file}: {error.strerror}. Check its folder's permissions.") from None
    return places


def remove(environment: Mapping[str, str]) -> list[Path]:
    for file in (own := [file for file in files(environment) if installed_for(file)]):
        try:
            file.unlink(missing_ok=True)  # One folder of skills is often a link to the other.
        except OSError as error:
            raise ConfigError(f"Cannot delete {file}: {error.strerror}. Check its folder's permissions.") from None
        with suppress(OSError):  # The user may keep something else there.
            file.parent.rmdir()
    return own


def keep_current(config: Config) -> None:
    """Only the description is rewritten, so that the user's own additions stay."""
    for file in own_files(config):
        with suppress(OSError, ConfigError):  # `doctor` reports a skill that is out of date.
            if (new := _DESCRIPTION.sub(lambda _: _description(config), old := read_text(file), count=1)) != old:
                write_atomically(file, new.encode())


def own_files(config: Config) -> list[Path]:
    return [file for file in files(config.environment) if installed_for(file) == json.dumps(config.id)]


def _description(config: Config) -> str:
    """Names first, as many as fit; then descriptions. It is quoted, or a colon in it would break the YAML."""
    servers = {name: entry.settings for name, entry in sorted(config.servers.items()) if not entry.settings.disabled}
    entries: dict[str, str] = {}

    def fits(name: str, entry: str) -> bool:
        listed = ", ".join((entries | {name: entry}).values())
        return len(listed) <= _SERVERS_CHARS and token_count.estimate(listed) <= _SERVERS_TOKENS

    for name in servers:
        if not fits(name, name):
            break
        entries[name] = name
    for name in entries:
        if (about := one_line(servers[name].description, 60)) and fits(name, f"{name} ({about})"):
            entries[name] = f"{name} ({about})"
    more = f" and {len(servers) - len(entries)} more" if len(servers) > len(entries) else ""
    listed = f": {', '.join(entries.values())}{more}" if entries else ""
    text = f"Find and call the user's MCP tools from the shell. Use it when a task needs one of their servers{listed}."
    return f"description: {json.dumps(text, ensure_ascii=False)}"
