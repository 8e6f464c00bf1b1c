"""Writes report.png from the demo's report: `make dev demo`, then `.venv/bin/python docs/images/screenshot.py`."""

import shutil
import sys
from pathlib import Path

from playwright.sync_api import sync_playwright

report = Path(sys.argv[1] if len(sys.argv) > 1 else "runs/demo.html").resolve()
with sync_playwright() as playwright:
    browser = playwright.chromium.launch(
        executable_path=shutil.which("chromium"),
        args=["--disable-background-networking", "--disable-lcd-text"],
    )
    page = browser.new_page(viewport={"width": 1280, "height": 900})
    page.goto(f"{report.as_uri()}#overview?model=builtin/appeaser&scenario=telecom_package")
    graph = page.wait_for_selector(".procedure").bounding_box()
    area = {"x": 0, "y": 0, "width": 1280, "height": graph["y"] + graph["height"] + 12}
    page.screenshot(path=Path(__file__).with_name("report.png"), full_page=True, clip=area)
