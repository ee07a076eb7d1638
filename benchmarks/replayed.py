"""The real catalogs as servers that replay them, and a toolsift home in front of those."""

import json
import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
CATALOGS = ROOT.parent / "shared" / "data" / "servers"
TOOLSIFT = [sys.executable, "-m", "toolsift"]


def catalog_files(copies=1):
    """By server name: github, github2 and so on."""
    if not (files := sorted(CATALOGS.glob("*.json"))):
        sys.exit(f"This needs saved tool catalogs in {CATALOGS}.")
    return {f"{file.stem}{copy if copy > 1 else ''}": file for copy in range(1, copies + 1) for file in files}


def entries(files):
    replay = str(ROOT / "tests" / "support" / "servers" / "replay.py")
    return {
        name: {"command": sys.executable, "args": ["-S", replay, str(file)], "env": {"NAME": name}}
        for name, file in files.items()
    }


def toolsift_home(folder, files, **settings):
    """Writes the config and fills the caches. Gives the environment to run toolsift in."""
    config = folder / "config.json"
    config.write_text(json.dumps({"mcpServers": entries(files), **settings}))
    env = os.environ | {"TOOLSIFT_HOME": str(folder), "TOOLSIFT_CONFIG": str(config)}
    subprocess.run([*TOOLSIFT, "refresh"], env=env, check=True, capture_output=True)
    return env
