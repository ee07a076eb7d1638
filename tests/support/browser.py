"""Headless Chromium."""

import shutil
from contextlib import asynccontextmanager

from playwright.async_api import async_playwright, expect
from support.helpers import DEADLINE, require

expect.set_options(timeout=DEADLINE * 1_000)


@asynccontextmanager
async def chromium_browser():
    """Playwright's own arguments switch off the browser's background traffic."""
    require(shutil.which("chromium"), "Chromium")
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=shutil.which("chromium"), args=["--disable-gpu"])
        yield browser
        await browser.close()


@asynccontextmanager
async def chromium(**options):
    """Gives a page."""
    async with chromium_browser() as browser:
        yield await browser.new_page(**options)
