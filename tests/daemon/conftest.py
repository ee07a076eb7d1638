import pytest
from support.windows import daemon_pids, is_gone, wait_until


@pytest.fixture(autouse=True)
def no_daemon_is_left(home):
    home.env["TOOLSIFT_DAEMON"] = "1"
    yield
    if pids := daemon_pids(home):
        home.run("stop")
        wait_until(lambda: all(map(is_gone, pids)))
    log = home.config.with_name("daemon.log")
    assert not log.is_file() or "Traceback" not in log.read_text("utf-8"), log.read_text("utf-8")
