"""The files in `workflows/` beside the config. They are only read here, never run."""

import re
from dataclasses import dataclass
from pathlib import Path

from toolsift.config.files import read_text
from toolsift.errors import ConfigError

SERVER = "workflows"
LANGUAGES = {".py": "python", ".lua": "lua"}


@dataclass(frozen=True)
class WorkflowFile:
    """One file's code, or the problem that kept it from being read."""

    path: Path
    code: str
    problem: str = ""

    @property
    def name(self) -> str:
        return self.path.stem

    @property
    def language(self) -> str:
        return LANGUAGES[self.path.suffix.lower()]


def folder_of(config_path: Path) -> Path:
    return config_path.with_name(SERVER)


def read_all(config_path: Path) -> tuple[WorkflowFile, ...]:
    try:
        paths = sorted(folder_of(config_path).iterdir())
    except OSError:
        return ()
    # Editors leave files that start with a dot or a hash.
    return tuple(_read(path) for path in paths if path.suffix.lower() in LANGUAGES and re.match(r"[^\W_]", path.name))


def read_code(path: Path) -> str:
    return re.sub(r"\r\n?", "\n", read_text(path))


def _read(path: Path) -> WorkflowFile:
    try:
        return WorkflowFile(path, read_code(path))
    except ConfigError as error:
        return WorkflowFile(path, "", str(error))
