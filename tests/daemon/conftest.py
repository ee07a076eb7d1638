import subprocess
import sys

import pytest
from support.windows import daemon_pids, is_gone, wait_until

AS_A_RELAY_STARTS_IT = """
import os, runpy
from toolsift.relay.address import daemon_environment

variables = daemon_environment()
os.environ.clear()
os.environ.update(variables)
os.setsid()
runpy.run_module("toolsift.daemon", run_name="__main__")
"""


@pytest.fixture
def running_daemon(home):
    """For a test that is not about how a daemon starts. Without a warm process, its first command starts one."""
    if home.python != [sys.executable]:
        home.config.with_name("run").mkdir(mode=0o700)
        subprocess.run([*home.python, "-c", AS_A_RELAY_STARTS_IT], env=home.env, cwd="/", check=True)


@pytest.fixture(autouse=True)
def no_daemon_is_left(home):
    home.env["TOOLSIFT_DAEMON"] = "1"
    yield
    if pids := daemon_pids(home):
        home.run("stop")
        wait_until(lambda: all(map(is_gone, pids)))
    log = home.config.with_name("daemon.log")
    assert not log.is_file() or "Traceback" not in log.read_text("utf-8"), log.read_text("utf-8")
