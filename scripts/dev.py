"""Set up a virtual environment in .venv, then run the demo, the tests or the linters. Needs only Python 3.11+.

python3 scripts/dev.py demo
python3 scripts/dev.py test [pytest options]
python3 scripts/dev.py lint
"""

import hashlib
import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
VENV = ROOT / ".venv"
BIN = VENV / ("Scripts" if os.name == "nt" else "bin")
NODE_PACKAGES = ROOT / "tests" / "node"
CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
WORKERS = min(CORES + 1, 8)  # one more than the cores, since tests often wait


def run(*command, cwd=ROOT):
    if code := subprocess.run([str(word) for word in command], cwd=cwd).returncode:
        sys.exit(code)


def once(stamp, inputs, action):
    """Do a set-up step unless it was done with the same input files."""
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in inputs) + bytes(ROOT)).hexdigest()
    if not stamp.exists() or stamp.read_text() != digest:
        action()
        stamp.write_text(digest)


def install(target):
    pins = ROOT / "requirements-dev.txt"

    def action():
        print(f"Installing {target} into .venv ...", file=sys.stderr)
        if not (BIN / "pip").exists() and not (BIN / "pip.exe").exists():
            venv.create(VENV, with_pip=True)
        run(BIN / "python", "-m", "pip", "install", "--quiet", "--constraint", pins, "--editable", target)

    once(VENV / f"installed{target}", [pins, ROOT / "pyproject.toml"], action)


def install_node_packages():
    """Without npm, the tests that need them skip."""
    if npm := shutil.which("npm"):
        command = [npm, "install", "--no-package-lock", "--no-audit", "--no-fund", "--ignore-scripts", "--silent"]
        stamp = NODE_PACKAGES / "node_modules" / ".installed"
        once(stamp, [NODE_PACKAGES / "package.json"], lambda: run(*command, "--no-update-notifier", cwd=NODE_PACKAGES))


def main(task="", *options):
    if sys.version_info < (3, 11):  # noqa: UP036 - this script is what an older Python meets first
        sys.exit("toolsift needs Python 3.11 or later.")
    if task not in ("demo", "test", "lint"):
        sys.exit(__doc__)
    install(".[dev]" if task != "demo" else ".")
    if task == "demo":
        run(BIN / "toolsift", "demo")
    elif task == "test":
        install_node_packages()
        run(BIN / "python", "-m", "pytest", f"--numprocesses={WORKERS}", "--dist=worksteal", *options)
    else:
        run(BIN / "ruff", "check", ".")
        run(BIN / "ruff", "format", "--check", ".")
        run(BIN / "mypy")
        run(BIN / "lint-imports")


if __name__ == "__main__":
    main(*sys.argv[1:])
