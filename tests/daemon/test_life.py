"""Starting, finding and leaving."""

import json
import os
import shutil
import signal
import socket
import stat
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
from support.helpers import DEADLINE, TOOLSIFT, free_port, require, tool
from support.windows import Window, daemon_pids, is_gone, wait_until

import toolsift

posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals, modes or sockets")


@pytest.fixture(autouse=True)
def one_server(home):
    home.configure({"s": home.replay("s", [tool("echo")])}, search={"semantic": False})


def works(home, *arguments, **options):
    """Gives the window's stderr."""
    with Window(home, *arguments, **options) as window:
        assert window.call("s.echo", n=1) == '{"n": 1}'
    return window.stderr


def with_code(code):
    """The command for toolsift, after some Python that stands in for its circumstances."""
    return [sys.executable, "-c", f"{code}\nfrom toolsift.__main__ import main\nmain()"]


def test_it_can_be_switched_off_and_status_starts_nothing(home):
    assert works(home, variables={"TOOLSIFT_DAEMON": "0"}) == ""
    config = json.dumps(json.loads(home.config.read_text()) | {"daemon": False})
    home.config.write_text(f"// A comment\n{config}", encoding="utf-16")
    assert works(home) == ""
    assert home.json("status") == {"running": False, "pid": None, "clients": [], "others": []}
    assert "not running" in home.run("stop").stderr
    assert not home.config.with_name("run").exists()


def test_the_relay_imports_only_the_standard_library_and_the_folders_names(home):
    command = [sys.executable, "-X", "importtime", "-m", "toolsift"]
    lines = works(home, command=command).partition("| site\n")[2].splitlines()
    imported = {line.rpartition("|")[2].strip().partition(".")[0] for line in lines}
    assert imported - set(sys.stdlib_module_names) - {"org"} == {"toolsift", "platformdirs"}


def test_the_daemon_starts_without_the_validator_or_the_search_index():
    code = "import sys, toolsift.daemon.daemon; print({'jsonschema', 'numpy'} & sys.modules.keys())"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"


@posix
def test_it_starts_again_after_a_kill_whatever_is_left_and_only_its_owner_gets_in(home):
    run = home.config.with_name("run")
    for damage in (lambda file: file.unlink(), lambda file: file.write_text("[half")):
        works(home)
        os.kill(pid := daemon_pids(home)[0], signal.SIGKILL)
        wait_until(lambda pid=pid: is_gone(pid))
        damage(next(run.glob("*.json")))
    home.config.with_name("daemon.log").unlink()
    home.config.with_name("daemon.log").mkdir()  # so that it cannot be written
    assert works(home) == ""
    (pid,) = daemon_pids(home)
    assert stat.S_IMODE(run.stat().st_mode) == 0o700 and stat.S_IMODE(next(run.glob("*.json")).stat().st_mode) == 0o600
    assert not [file for file in psutil.Process(pid).open_files() if "window" in Path(file.path).name]

    subprocess.run([sys.executable, "-m", "toolsift.daemon"], env=home.env, capture_output=True, check=True)
    assert works(home) == "" and daemon_pids(home) == [pid]

    descriptor = next(run.glob("*.json"))
    descriptor.write_text((right := descriptor.read_text()).replace('"clientSecret": "', '"clientSecret": "0'))
    assert not home.json("status")["running"]
    descriptor.write_text(right)


@posix
def test_a_busy_daemon_is_left_alone_and_one_whose_files_have_gone_leaves_its_successor_s(home):
    works(home)
    os.kill(first := daemon_pids(home)[0], signal.SIGSTOP)
    impatient = with_code("from toolsift import limits; limits.DAEMON_ANSWER_SECONDS = limits.DAEMON_START_SECONDS = 1")
    assert "without the daemon: it did not answer" in works(home, command=impatient)
    assert daemon_pids(home) == [first]

    shutil.rmtree(home.config.with_name("run"))
    works(home)
    os.kill(first, signal.SIGCONT)
    wait_until(lambda: is_gone(first))
    assert home.json("status")["pid"] not in (None, first)


@posix
def test_a_deep_state_folder_works_and_a_pipe_ends(home):
    (deep := home.folder / ("d" * 120)).mkdir()
    home.config = home.config.rename(deep / "config.json")
    home.env["TOOLSIFT_HOME"] = str(deep)
    reader, writer = os.pipe()
    done = subprocess.run([*TOOLSIFT, "serve"], env=home.env, input=b"", capture_output=True, pass_fds=[writer])
    os.close(writer)
    assert (done.returncode, done.stderr, os.read(reader, 1)) == (0, b"", b"") and len(daemon_pids(home)) == 1
    os.close(reader)
    assert works(home) == ""


def test_a_sandbox_that_forbids_sockets_changes_nothing(home, running_daemon):
    forbidding = with_code(
        "import sys\n"
        "def forbid(event, arguments):\n"
        "    if event == 'socket.connect' and sys._getframe(1).f_globals['__name__'].startswith('toolsift'):\n"
        "        raise PermissionError(1, 'Operation not permitted')\n"
        "    if event == 'socket.connect' and sys._getframe(1).f_code.co_name == 'create_connection':\n"
        "        raise PermissionError(1, 'Operation not permitted')\n"
        "sys.addaudithook(forbid)"
    )
    works(home)
    before = daemon_pids(home), sorted(home.config.with_name("run").iterdir())
    assert "without the daemon: [Errno 1] Operation not permitted" in works(home, command=forbidding)
    assert (daemon_pids(home), sorted(home.config.with_name("run").iterdir())) == before


@pytest.mark.skipif(sys.platform != "linux", reason="needs a mount namespace")
def test_a_full_disk_is_named_and_the_window_works(home):
    (run := home.config.with_name("run")).mkdir()
    mount = f'mount -t tmpfs -o size=4k none "{run}" && head -c 4096 /dev/zero > "{run}/full" && exec "$@"'
    command = ["unshare", "--map-root-user", "--mount", "sh", "-c", mount, "sh"]
    require(shutil.which("unshare") and subprocess.run([*command, "true"]).returncode == 0, "user namespaces")
    assert f"No space left on device: {run}" in works(home, command=[*command, *TOOLSIFT])


@posix
def test_a_store_that_is_damaged_or_lost_costs_a_new_window_nothing_more(home):
    store, log = home.config.with_name("toolsift.db"), home.config.with_name("daemon.log")
    store.write_text("not a database" * 100)
    with Window(home) as refused:
        assert refused.process.wait(DEADLINE) == 1 and refused.stderr.startswith(f"Error: {store} is damaged")
    assert log.read_text().count("has started") == 1 and "is damaged" in log.read_text()

    store.unlink()
    with Window(home) as old:
        old.call("s.echo")
        (pid,) = daemon_pids(home)
        for file in store.parent.glob("toolsift.db*"):
            file.unlink()
        assert works(home) == "" and store.exists()
        assert old.call("s.echo", n=1) == '{"n": 1}'
    wait_until(lambda: is_gone(pid))


@posix
def test_pipes_that_a_wrapper_left_non_blocking_work(home, running_daemon):
    assert works(home, command=with_code("import os; os.set_blocking(0, False); os.set_blocking(1, False)")) == ""


@pytest.mark.skipif(sys.platform != "linux", reason="needs prctl")
def test_a_sandbox_without_a_namespace_gets_a_daemon_of_its_own():
    is_confined = "NoNewPrivs:\t1" in Path("/proc/self/status").read_text()
    code = (
        "import ctypes; from toolsift.relay.address import own_address\n"
        "before = own_address(); assert ctypes.CDLL(None).prctl(38, 1, 0, 0, 0) == 0; print(before == own_address())"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == f"{is_confined}\n"


@posix
def test_the_log_is_bounded_and_stays_private(home):
    code = (
        "from toolsift import limits; from toolsift.daemon import log\n"
        "limits.DAEMON_LOG_BYTES = 1_000; log.start([])\n"
        "for _ in range(200): log.own_log.info('a line')"
    )
    subprocess.run([sys.executable, "-c", code], env=home.env, umask=0o022, check=True)
    files = [file.stat() for file in home.config.parent.glob("daemon.log*")]
    assert [(stat.S_IMODE(file.st_mode), file.st_size <= 1_000) for file in files] == [(0o600, True)] * 2


def test_a_new_window_tries_the_model_again(home, running_daemon):
    (empty := home.folder / "model").mkdir()
    home.configure({"s": home.replay("s", [tool("echo")])}, search={"model": str(empty)})
    with Window(home).open() as first:
        wait_until(lambda: "keywords only" in first.stderr)
        with Window(home).open() as second:
            second.call("search_tools", query="echo")
            wait_until(lambda: "keywords only" in second.stderr)


def test_an_upgrade_is_served_by_new_code_and_the_old_daemon_keeps_its_windows(home):
    installed = home.folder / "installed"
    shutil.copytree(Path(toolsift.__file__).parent, installed / "toolsift")
    home.env["PYTHONPATH"] = str(installed)
    with Window(home).open() as old:
        (first,) = daemon_pids(home)
        (installed / "toolsift" / "version.py").write_text('__version__ = "99.0"\n')
        with Window(home).open() as new:
            assert new.reply(1)["result"]["serverInfo"]["version"] == "99.0"
            assert old.call("s.echo") == new.call("s.echo")
            status = home.json("status")
            assert status["version"] == "99.0" and [other["pid"] for other in status["others"]] == [first]


def test_the_old_daemon_runs_its_own_code_even_where_it_had_not_needed_that_yet(home):
    installed = home.folder / "installed" / "toolsift"
    shutil.copytree(Path(toolsift.__file__).parent, installed)
    home.env["PYTHONPATH"] = str(installed.parent)
    home.run("refresh")
    with Window(home).open() as old:
        shutil.rmtree(installed / "metatools")
        for module in installed.rglob("*.py"):
            module.write_text("from toolsift.text import a_name_of_the_next_release\n")
        try:
            assert old.call("search_tools", query="echo").startswith("s.echo(")
            assert old.call("s.echo") == "{}"
        finally:
            del home.env["PYTHONPATH"]


def test_it_leaves_when_it_has_had_no_client_for_a_while(home):
    (site := home.folder / "site").mkdir()
    (site / "sitecustomize.py").write_text("from toolsift import limits\nlimits.DAEMON_IDLE_SECONDS = 2\n")
    home.env["PYTHONPATH"] = str(site)
    with Window(home).open() as window:
        (pid,) = daemon_pids(home)
        window.call("execute_code", code="import asyncio\nawait asyncio.sleep(3.5)")
    wait_until(lambda: is_gone(pid))
    assert not list(home.config.with_name("run").glob("*.json"))
    assert "it has no clients" in home.config.with_name("daemon.log").read_text()


def test_the_model_is_fetched_through_the_window_s_proxy(home):
    home.configure({"s": home.replay("s", [tool("echo")])})
    del home.env["HF_HUB_OFFLINE"]
    with socket.create_server(("127.0.0.1", 0)) as proxy:
        proxy.settimeout(DEADLINE)
        home.env["HF_ENDPOINT"] = f"http://127.0.0.1:{free_port()}"
        variables = {"http_proxy": f"http://127.0.0.1:{proxy.getsockname()[1]}", "no_proxy": "", "NO_PROXY": ""}
        with Window(home, variables=variables).open(), proxy.accept()[0] as asking:
            assert home.env["HF_ENDPOINT"].encode() in asking.recv(1_000)
            assert "http_proxy" not in psutil.Process(daemon_pids(home)[0]).environ()
