"""Where the config and the state live."""

import os
from pathlib import Path

import platformdirs


def _home() -> Path | None:
    home = os.environ.get("TOOLSIFT_HOME")
    return Path(home).expanduser().absolute() if home else None


def default_config() -> Path:
    return (_home() or platformdirs.user_config_path("toolsift", appauthor=False, roaming=True)) / "config.json"


def state_folder() -> Path:
    return _home() or platformdirs.user_data_path("toolsift", appauthor=False)
