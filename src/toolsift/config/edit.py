"""Edit the config file: one process at a time, atomically, keeping its comments, order and encoding."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import filelock

from toolsift.config import jsonc, jsonc_edit, paths
from toolsift.config.files import read_exactly, write_atomically
from toolsift.config.load import Config, from_text, servers_key
from toolsift.errors import ConfigError

_LOCK_SECONDS = 10


class Draft:
    """The text of a config while it is being edited."""

    def __init__(self, text: str, path: Path, workspace: Path) -> None:
        if jsonc.skip_blank(text, 0) == len(text):
            text += "\n{}\n" if text.strip() else "{}\n"
        self.text = text
        self._path = path
        self._workspace = workspace
        self.config()  # a broken file is reported, not edited
        self._servers = servers_key(jsonc.parse(text, str(path)).value)

    def config(self) -> Config:
        return from_text(self.text, self._path, self._workspace)

    def set(self, server: str, *keys: str, value: object) -> None:
        self.text = jsonc_edit.with_value(self.text, [self._servers, server, *keys], value)

    def remove(self, server: str, *keys: str) -> None:
        self.text = jsonc_edit.without(self.text, [self._servers, server, *keys])


@contextmanager
def editing(path: Path, workspace: Path) -> Iterator[Draft]:
    """Save the draft when the block ends, unless it raises."""
    # The lock is kept with our state, to leave no litter beside a file that may be a client's or in a repository.
    name = hashlib.sha256(bytes(path.resolve())).hexdigest()[:16]
    try:
        paths.state_folder().mkdir(mode=0o700, parents=True, exist_ok=True)
        with filelock.FileLock(paths.state_folder() / "locks" / name, timeout=_LOCK_SECONDS):
            text, encoding = read_exactly(path) if path.exists() else ("", "utf-8")
            draft = Draft(text, path, workspace)
            yield draft
            if draft.text != text:
                draft.config()
                path.parent.mkdir(parents=True, exist_ok=True)
                write_atomically(path, draft.text.encode(encoding))
    except filelock.Timeout:
        raise ConfigError(f"Another toolsift command is editing {path}. Try again when it has finished.") from None
    except OSError as error:
        raise ConfigError(f"Cannot write {path}: {error}. Check its permissions and the free space.") from None
    except UnicodeEncodeError:
        raise ConfigError(f"Cannot write {path}: the new value is not valid Unicode. Type it again.") from None
