import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile

import pytest
from hypothesis import HealthCheck, settings
from support.helpers import ROOT, Home, require, shared
from support.services import Postgres

os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
# A shell's background job ignores Ctrl-C, and every process that the tests start would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

collect_ignore = [] if sys.platform == "win32" else ["daemon/test_job_objects.py"]  # The Wine test runs it.

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, suppress_health_check=HealthCheck)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--daemon", action="store_true", help="serve every window through a daemon")
    parser.addoption("--cold", action="store_true", help="start every program afresh, not by a fork of a warm process")


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
def home(tmp_path, request):
    """With the parameter "postgres", its configs use a new PostgreSQL database."""
    on_postgres = getattr(request, "param", None) == "postgres"
    Home.uses_daemon = request.config.getoption("--daemon")
    yield (home := Home(tmp_path, request.getfixturevalue("postgres").new_database() if on_postgres else None))
    if (run := home.config.with_name("run")).exists():
        shutil.rmtree(run)  # A daemon leaves when its files are gone.


@pytest.fixture(scope="session", autouse=True)
def warm_start(request):
    if request.config.getoption("--cold") or sys.platform != "linux":  # elsewhere a fork is missing or unsafe
        yield
        return
    with tempfile.TemporaryDirectory() as folder:
        support, address = ROOT / "tests" / "support", f"{folder}/socket"
        command = [sys.executable, "-P", support / "warm.py", address]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as warm:
            assert warm.stdout.readline()
            Home.warm_start = [sys.executable, "-IS", str(support / "stand_in.py"), address]
            yield


@pytest.fixture(scope="session")
def postgres():
    server = Postgres()
    yield server
    server.remove()


@pytest.fixture(scope="session")
def model_cache():
    """The standard hub cache, with the default model in it."""
    from huggingface_hub import constants

    from toolsift.defaults import MODEL
    from toolsift.errors import ModelError
    from toolsift.search import model

    try:
        model.find(MODEL) or model.download(MODEL)
    except ModelError as error:
        require(False, f"the search model: {error}")
    return constants.HF_HUB_CACHE


@pytest.fixture
def semantic_home(home, model_cache):
    home.env["HF_HUB_CACHE"] = model_cache
    return home


@pytest.fixture(scope="session")
def real_catalogs():
    return {file.stem: json.loads(file.read_bytes()) for file in sorted(shared("servers").glob("*.json"))}
