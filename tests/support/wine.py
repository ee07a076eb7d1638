"""Windows Python under Wine, running this repository's source. `.ci/install-windows` puts it in .tools/windows.

To have a test run there too, mark it `windows`. It runs inside Windows Python, so its pipes, processes and job objects
are Windows ones. To try a few by hand:

    PYTHONPATH=tests .venv/bin/python -m support.wine -m pytest tests/cli/test_demo.py
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path, PureWindowsPath

from huggingface_hub.constants import HF_HUB_CACHE
from support.helpers import ROOT, require

INSTALLED = ROOT / ".tools" / "windows"
_LIBRARIES = (
    "ucrtbase,vcruntime140,vcruntime140_1,msvcp140,msvcp140_1=n,b",  # numpy crashes in Wine's own C runtime
    "mscoree,mshtml,winemenubuilder.exe,winedbg.exe=",  # they would offer a download, write menus or wait for a key
    "explorer.exe=",  # it keeps the stderr of whichever process happens to start it, so that pipe never ends
)
# The network has only loopback, and every process that is left over ends with the first.
_ISOLATED = ("unshare", "--map-root-user", "--net", "--pid", "--fork", "--kill-child", "--mount-proc")
_ENTER = 'ip link set lo up && cd "$WINEPREFIX/dosdevices/s:" && wine "$@"'


def windows_path(path):
    return str("Z:" / PureWindowsPath(Path(path).resolve()))


def run_python(folder, *arguments, variables=None):
    """Run `python.exe` in the repository, on a Windows of its own in `folder`. stdout has stderr too."""
    require(shutil.which("wine") and (INSTALLED / "installed").exists(), "Wine, and .ci/install-windows to have run")
    python = INSTALLED / "python"
    environment = {
        "HOME": str(folder),
        "TMPDIR": str(folder),
        "PATH": f"{os.environ['PATH']}:/usr/sbin",
        "LANG": "C.UTF-8",
        "WINEPREFIX": str(_prefix(folder / "prefix")),
        "WINEPATH": ";".join(map(windows_path, (python, python / "Library" / "bin"))),
        "HF_HUB_CACHE": windows_path(HF_HUB_CACHE),
        "HF_HUB_OFFLINE": "1",
        "LD_PRELOAD": str(INSTALLED / "ask-for-amx.so"),
        "WINEDEBUG": "-all",
        "WINEDLLOVERRIDES": ";".join(_LIBRARIES),
    }
    command = [*_ISOLATED, "sh", "-c", _ENTER, "sh", windows_path(python / "python.exe"), *arguments]
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}  # files won't do
    return subprocess.run(command, env=environment | (variables or {}), encoding="utf-8", errors="replace", **streams)


def _prefix(prefix):
    """It shares the installed system's large files, and has its own registry, user folders and drives."""
    installed = INSTALLED.resolve() / "prefix"
    (prefix / "dosdevices").mkdir(parents=True)
    (prefix / "drive_c").mkdir()
    (prefix / "drive_c" / "windows").symlink_to(installed / "drive_c" / "windows")
    shutil.copytree(installed / "drive_c" / "users", prefix / "drive_c" / "users", symlinks=True)
    for registry in installed.glob("*.reg"):
        shutil.copy(registry, prefix)
    (prefix / ".update-timestamp").write_text("disable\n")
    for drive, target in {"c:": prefix / "drive_c", "s:": ROOT, "z:": "/"}.items():
        (prefix / "dosdevices" / drive).symlink_to(target)
    return prefix


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        done = run_python(Path(temporary), *sys.argv[1:])
    print(done.stdout)
    sys.exit(done.returncode)
