"""Each peer in a virtual environment of its own, under .tools/."""

import os
import subprocess
import venv
from pathlib import Path

VERSIONS = {"fastmcp": "4.2.10", "mcp-compressor": "0.38.2", "mcporter": "0.12.3", "ratel-ai": "0.12.0"}
BESIDE = {"ratel-ai": ["mcp>=1.30,<2"]}
QUIET = {
    "DO_NOT_TRACK": "1",
    "FASTMCP_CHECK_FOR_UPDATES": "off",
    "FASTMCP_TELEMETRY_MODE": "off",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "HF_HUB_DISABLE_UPDATE_CHECK": "1",
    "OTEL_SDK_DISABLED": "true",
    "PIP_DISABLE_PIP_VERSION_CHECK": "1",
}
TOOLS = Path(__file__).resolve().parent.parent / ".tools"


def programs_of(package):
    """The folder with its python and its commands."""
    folder = TOOLS / f"{package}-{VERSIONS[package]}"
    programs = folder / ("Scripts" if os.name == "nt" else "bin")
    if not (folder / "installed").exists():
        venv.create(folder, with_pip=True)
        wanted = [f"{package}=={VERSIONS[package]}", *BESIDE.get(package, ())]
        subprocess.run([programs / "python", "-m", "pip", "install", "-q", *wanted], check=True)
        (folder / "installed").touch()
    return programs


def mcporter_command():
    """It needs Node 24 or later on the PATH."""
    folder = TOOLS / f"mcporter-{VERSIONS['mcporter']}"
    if not (program := folder / "node_modules" / ".bin" / "mcporter").exists():
        options = ["--no-package-lock", "--no-audit", "--no-fund", "--ignore-scripts", "--silent"]
        subprocess.run(["npm", "install", "--prefix", folder, *options, f"mcporter@{VERSIONS['mcporter']}"], check=True)
    return [program]
