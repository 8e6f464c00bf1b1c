"""Writes docs/images/report.png from the demo's report: `make dev demo`, then run this file."""

import sys
from pathlib import Path

from browsing import chromium

report = Path(sys.argv[1] if len(sys.argv) > 1 else "runs/demo.html").resolve()
with chromium("--disable-lcd-text") as browser:
    page = browser.new_page(viewport={"width": 1280, "height": 900})
    page.goto(f"{report.as_uri()}#overview?model=builtin/appeaser&scenario=telecom_package")
    graph = page.wait_for_selector(".procedure").bounding_box()
    area = {"x": 0, "y": 0, "width": 1280, "height": graph["y"] + graph["height"] + 12}
    page.screenshot(path=Path(__file__).parents[2] / "docs/images/report.png", full_page=True, clip=area)
