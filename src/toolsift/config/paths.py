"""Where the config and the state live."""

import os
from pathlib import Path

import platformdirs


def home() -> Path | None:
    folder = os.environ.get("TOOLSIFT_HOME")
    return Path(folder).expanduser().absolute() if folder else None


def default_config() -> Path:
    return (home() or platformdirs.user_config_path("toolsift", appauthor=False, roaming=True)) / "config.json"


def state_folder() -> Path:
    return home() or platformdirs.user_data_path("toolsift", appauthor=False)


def model_source(name: str, base: Path) -> str | Path:
    """A model's folder, if `name` looks like one or is one under `base`; or else its name on the hub."""
    folder = base / os.path.expanduser(name)  # noqa: PTH111 - Path raises for an unknown user
    is_path = name.startswith((".", "~")) or Path(name).is_absolute() or os.path.isdir(folder)  # noqa: PTH112
    return folder if is_path else name
