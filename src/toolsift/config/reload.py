"""Notice edits to the config. Looking costs a `stat` or two, so no watcher thread is needed and none can lag."""

import logging
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from toolsift.config import secrets, workflows
from toolsift.config.files import read_text
from toolsift.config.load import Config, from_text
from toolsift.errors import ConfigError
from toolsift.text import quoted

logger = logging.getLogger(__name__)

_CLOCK_STEP = 2 * 10**9
"""The coarsest file system keeps times to this many nanoseconds."""


class ConfigWatcher:
    """Reads a config again when it, or a file that its values come from, has changed."""

    def __init__(self, config: Config) -> None:
        self._config = config
        self.problem = ""
        """Why the file on disk is not the config in force, if it is not."""
        self.files = _files_of(config)
        self._had_text = any(entry.workflows is None for entry in config.servers.values())
        stamps = list(map(_stamp, self.files))
        # A file may have changed since it was loaded. If so, or if that is too close to tell, the first look reads it.
        self._seen = stamps if all(stamp[-1] < config.read_at - _CLOCK_STEP for stamp in stamps if stamp) else None

    def has_changed(self) -> bool:
        return list(map(_stamp, self.files)) != self._seen

    def newer_config(self) -> Config | None:
        """The config, if an edit has changed it. A broken edit, of the file or of one entry, changes nothing."""
        first_look, self._seen, before = self._seen is None, list(map(_stamp, self.files)), self._config
        good = self._config = _without_removed_secrets(before)
        try:
            # Editors save by emptying or replacing the file, so for a moment there is nothing in it.
            text = read_text(good.path) if good.path.exists() else ""
            is_saving = self._had_text and not text.strip()
            config = good if is_saving else from_text(text, good.path, good.workspace, good.environment)
            self._had_text |= bool(text.strip())
        except ConfigError as error:
            self.problem = f"{error} The last good config stays in force."
            logger.warning("%s", self.problem)
            return None if good == before else good

        servers, self.problem = dict(config.servers), ""
        for name, entry in config.servers.items():
            if entry.problem and name in good.servers and good.servers[name].address:
                self.problem = f"{entry.problem} Its last good settings stay in force."
                logger.warning("%s", self.problem)
                servers[name] = good.servers[name]
            elif entry.problem and not first_look:
                logger.warning("%s", entry.problem)
        for warning in set(config.warnings) - set(good.warnings):
            logger.warning("%s", warning)
        if config.store_url != good.store_url:
            logger.warning('"store" has changed. That takes effect at the next start.')
        self._config, self.files = replace(config, servers=servers, store_url=good.store_url), _files_of(config)
        return None if self._config == before else self._config


def _without_removed_secrets(config: Config) -> Config:
    """Old settings may stay in force after a broken edit, but a secret that the user has removed may not."""
    servers = dict(config.servers)
    with suppress(ConfigError):
        stored = secrets.places() if any(entry.secrets for entry in servers.values()) else {}
        for name, entry in config.servers.items():
            if removed := entry.secrets - stored.keys():
                problem = f"{config.path}: in server {quoted(name)}, {secrets.not_set(min(removed))}"
                servers[name] = replace(entry, address=None, problem=problem)
    return replace(config, servers=servers)


def _files_of(config: Config) -> list[Path]:
    files = [config.path, secrets.file(), workflows.folder_of(config.path)]
    for entry in config.servers.values():
        files += [*entry.files, *(file.path for file in entry.workflows or ())]
    return list(dict.fromkeys(files))


def _stamp(path: Path) -> tuple[int, ...]:
    try:
        status = path.stat()
    except OSError:
        return ()
    return status.st_ino, status.st_size, status.st_mtime_ns, max(status.st_mtime_ns, status.st_ctime_ns)
