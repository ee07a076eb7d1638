"""A real Gitea, private to a test and on loopback: an HTTP API with a Swagger 2 spec, and an OAuth issuer."""

import os
import re
import subprocess
from contextlib import contextmanager
from dataclasses import dataclass

from support.helpers import ROOT, free_port, listening, require

PROGRAM = ROOT / ".tools" / "gitea" / "bin" / "gitea"
USER, PASSWORD = "tester", "gitea-test-password"
SETTINGS = """
WORK_PATH = {folder}
I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
OFFLINE_MODE = true
DISABLE_SSH = true
GRACEFUL_HAMMER_TIME = 1s
[database]
DB_TYPE = sqlite3
PATH = {folder}/gitea.db
[security]
INSTALL_LOCK = true
[cron]
ENABLED = false
[cron.update_checker]
ENABLED = false
[picture]
DISABLE_GRAVATAR = true
ENABLE_FEDERATED_AVATAR = false
[actions]
ENABLED = false
[oauth2]
JWT_SIGNING_ALGORITHM = ES256
[log]
LEVEL = Warn
"""


@dataclass(frozen=True)
class Gitea:
    url: str
    """Without a final slash."""
    token: str
    """An access token of the administrator, with every scope."""
    user: str = USER
    password: str = PASSWORD


@contextmanager
def gitea(folder, more_settings=""):
    """It takes several seconds to start, so a test that uses it is `slow`."""
    require(PROGRAM.exists(), "Gitea in .tools/gitea")
    folder.mkdir(parents=True, exist_ok=True)
    port = free_port()
    (folder / "app.ini").write_text(SETTINGS.format(folder=folder, port=port) + more_settings)
    command = [PROGRAM, "--work-path", folder, "--config", folder / "app.ini"]
    options = {"env": {"HOME": str(folder), "PATH": f"{PROGRAM.parent}{os.pathsep}{os.defpath}"}, "cwd": folder}

    def run(*arguments):
        done = subprocess.run([*command, *arguments], capture_output=True, text=True, **options)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    run("migrate")
    account = ["--username", USER, "--password", PASSWORD, "--email", "tester@example.com", "--admin"]
    created = run("admin", "user", "create", *account, "--must-change-password=false", "--access-token")
    with listening([*command, "web"], port, **options):
        yield Gitea(f"http://127.0.0.1:{port}", re.search(r"\b[0-9a-f]{40}\b", created)[0])
