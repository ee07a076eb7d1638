"""Time each page of the dashboard over the real catalogs, copied N times, with a full log.

python benchmarks/dashboard.py [COPIES]
"""

import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import httpx2
from replayed import TOOLSIFT, catalog_files, toolsift_home

from toolsift import limits
from toolsift.store.log import Entry
from toolsift.store.store import Store

PAGES = ["", "/tools", "/tools?query=create+issue", "/tool?server=github&name=list_issues", "/review", "/activity"]


def main(copies=10):
    with tempfile.TemporaryDirectory() as folder:
        env = toolsift_home(Path(folder), catalog_files(int(copies)), search={"semantic": False})
        steps = [("search", "github", "github.list_issues", "open bugs"), ("call", "github", "github.list_issues", "")]
        now = time.time()
        entries = [
            Entry(now - n / 2, "default", "", "c", *steps[n % 2], "ok", n % 900, 1) for n in range(limits.LOG_ENTRIES)
        ]
        with Store(Path(folder)) as store:
            store.log.append(entries, "default", 30)
        with subprocess.Popen([*TOOLSIFT, "ui", "--no-browser"], env=env, stdout=subprocess.PIPE, text=True) as ui:
            try:
                time_pages(ui.stdout.readline().strip())
            finally:
                ui.terminate()


def time_pages(address):
    with httpx2.Client(timeout=60) as browser:
        browser.get(address)
        for page in PAGES:
            url = address.partition("?")[0] + page
            first, *rest = (browser.get(url).raise_for_status().elapsed.total_seconds() * 1_000 for _ in range(6))
            print(f"/ui{page:<40} first {first:6,.0f} ms, then {statistics.median(rest):5,.0f} ms")
        form = {
            "token": re.search(r'name="token" value="(.+?)"', browser.get(url.replace("activity", "tools")).text)[1]
        }
        started, pin = time.perf_counter(), "switch?server=github&name=list_issues&rule=pin&to=on&back=/ui/tools"
        browser.post(url.replace("activity", pin), data=form, follow_redirects=True).raise_for_status()
        print(f"pinning a tool, with the page after it: {(time.perf_counter() - started) * 1_000:,.0f} ms")


if __name__ == "__main__":
    main(*sys.argv[1:])
