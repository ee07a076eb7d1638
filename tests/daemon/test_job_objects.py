"""On Windows, many clients put their servers in a job object, and end the job with the window."""

import sys

import pytest
from support.helpers import tool
from support.windows import Window, daemon_pids, is_gone, wait_until

pytestmark = pytest.mark.windows


def window_in_job(home, *, may_leave):
    """The relay waits for a file, so that it is in the job before it starts anything."""
    import win32api
    import win32con
    import win32job

    job = win32job.CreateJobObject(None, "")
    limits = win32job.QueryInformationJobObject(job, win32job.JobObjectExtendedLimitInformation)
    flags = win32job.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE | (win32job.JOB_OBJECT_LIMIT_BREAKAWAY_OK * may_leave)
    limits["BasicLimitInformation"]["LimitFlags"] = flags
    win32job.SetInformationJobObject(job, win32job.JobObjectExtendedLimitInformation, limits)
    gate = home.folder / f"gate-{may_leave}-{len(list(home.folder.glob('gate-*')))}"
    code = f"import os, time\nwhile not os.path.exists({str(gate)!r}): time.sleep(0.02)"
    window = Window(home, command=[sys.executable, "-c", f"{code}\nfrom toolsift.__main__ import main\nmain()"])
    win32job.AssignProcessToJobObject(job, win32api.OpenProcess(win32con.PROCESS_ALL_ACCESS, False, window.process.pid))
    gate.touch()
    return window, lambda: win32job.TerminateJobObject(job, 1)


def test_the_daemon_outlives_the_job_of_the_window_that_started_it(home):
    home.configure({"s": home.replay("s", [tool("echo")])}, search={"semantic": False})
    confined, _keep_open = window_in_job(home, may_leave=False)
    with confined:
        confined.call("s.echo")
    assert "runs without the daemon" in confined.stderr and not daemon_pids(home)

    first, end_job = window_in_job(home, may_leave=True)
    with first:
        first.call("s.echo")
        (daemon,) = daemon_pids(home)
        second, _keep_open = window_in_job(home, may_leave=False)
        with second:
            second.call("s.echo")
            _, of_first, of_second = (start["pid"] for start in home.events("s", "start"))
            end_job()
            wait_until(lambda: is_gone(of_first))
            assert second.call("s.echo", n=1) == '{"n": 1}'
            assert daemon_pids(home) == [daemon] and not is_gone(of_second) and second.stderr == ""
