"""Edit the config file: one process at a time, atomically, keeping its comments, order and encoding."""

import glob
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from toolsift.config import jsonc, jsonc_edit
from toolsift.config.files import locked, read_exactly, write_atomically
from toolsift.config.load import Config, from_text, servers_key
from toolsift.config.settings import ServerSettings, spellings_of
from toolsift.text import matches_any


class Draft:
    """The text of a config while it is being edited."""

    def __init__(self, text: str, path: Path, workspace: Path, environment: Mapping[str, str]) -> None:
        self.text = text = jsonc_edit.with_root(text)
        self._path = path
        self._read = text, from_text(text, path, workspace, environment)  # A broken file is reported, not edited.
        self._servers = servers_key(jsonc.parse(text, str(path)).value)

    def config(self) -> Config:
        text, config = self._read
        if text != self.text:
            self._read = self.text, from_text(self.text, config.path, config.workspace, config.environment)
        return self._read[1]

    def set(self, server: str, *keys: str, value: object) -> None:
        self.text = jsonc_edit.with_value(self.text, [self._servers, server, *keys], value)

    def set_setting(self, *keys: str, value: object) -> None:
        self.text = jsonc_edit.with_value(self.text, keys, value)

    def set_listed(self, server: str, rule: str, tool: str, listed: bool) -> None:
        """Put one tool on a server's list, such as "pin", or take it off. Globs that fit it stay."""
        entry = jsonc.parse(self.text, str(self._path)).value.get(self._servers, {}).get(server) or {}
        keys = [key for key in spellings_of(ServerSettings, rule) if entry.get(key) is not None] or [rule]
        path, literal = [self._servers, server, keys[0]], glob.escape(tool)
        if not listed:
            for spelling in (literal, tool, f"{server}.{tool}"):
                self.text = jsonc_edit.without_item(self.text, path, spelling)
            if len(keys) == 1:  # Without this key, a list under another spelling would come into force.
                self.text = jsonc_edit.without_if_empty(self.text, path)
        elif not matches_any(tool, getattr(self.config().server(server).settings, rule)):
            self.text = jsonc_edit.with_item(self.text, path, literal)

    def remove(self, server: str, *keys: str) -> None:
        self.text = jsonc_edit.without(self.text, [self._servers, server, *keys])


@contextmanager
def editing(path: Path, workspace: Path, environment: Mapping[str, str]) -> Iterator[Draft]:
    """Save the draft when the block ends, unless it raises."""
    with locked(path):
        text, encoding = read_exactly(path) if path.exists() else ("", "utf-8")
        draft = Draft(text, path, workspace, environment)
        yield draft
        if draft.text != text:
            draft.config()
            path.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(path, draft.text.encode(encoding))
