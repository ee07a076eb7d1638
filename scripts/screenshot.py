"""Take the README's screenshot of the dashboard, over the demo's servers. Needs the dev install and Chromium."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

from toolsift.demo.tour import example_config

TOOLSIFT = [sys.executable, "-m", "toolsift"]

with tempfile.TemporaryDirectory() as home, sync_playwright() as playwright:
    Path(home, "config.json").write_text(json.dumps(example_config(Path(home)) | {"search": {"semantic": False}}))
    env = os.environ | {"TOOLSIFT_HOME": home, "TOOLSIFT_CONFIG": str(Path(home, "config.json"))}
    subprocess.run([*TOOLSIFT, "refresh"], env=env, check=True)
    with subprocess.Popen([*TOOLSIFT, "ui", "--no-browser"], env=env, stdout=subprocess.PIPE, text=True) as ui:
        try:
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
            page = browser.new_page(viewport={"width": 1200, "height": 1190})
            page.goto(ui.stdout.readline().strip())
            page.screenshot(path=Path(__file__).parent.parent / "docs" / "dashboard.png")
        finally:
            ui.terminate()
