"""What a client's files say about its servers outside their own entries: denials, questions, projects and agents.

`policy` holds the one test that decides whether such rules survive a move. Each other module reads one client's files
into a `Policy`, and decides nothing.
"""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from toolsift.clients.reading import ClientFile
from toolsift.clients.rules import claude_code, codex, gemini, opencode, others
from toolsift.clients.rules.policy import Policy

_READERS: dict[str, Callable[[Policy], None]] = {
    "claude-code": claude_code.read,
    "codex": codex.read,
    "copilot": others.read_copilot,
    "cursor": others.read_cursor,
    "cline": others.read_cline,
    "gemini-cli": gemini.read,
    "goose": others.read_goose,
    "opencode": opencode.read,
    "vscode": others.read_vscode,
    "windsurf": others.read_windsurf,
    "zed": others.read_zed,
}


def policy_of(file: ClientFile, folder: Path, moved: Mapping[str, Any] = {}) -> Policy:
    """The rules of the user, of the project in `folder`, and of each project that the client remembers.

    `moved` has the entries that an earlier `setup` took out of the file.
    """
    policy = Policy(file, {**moved, **file.entries}, folder)
    if reader := _READERS.get(file.place.client.id):
        reader(policy)
    policy.read_overrides()
    return policy
