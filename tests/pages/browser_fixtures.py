import pytest
from browsing import WIDE, Tab, chromium


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture
def visit(browser):
    """`visit(report's path or viewer's address)` opens a tab."""
    tabs = []

    def open_tab(place, width=WIDE):
        tabs.append(Tab(browser, place if isinstance(place, str) else place.as_uri(), width))
        return tabs[-1]

    yield open_tab
    problems = [problem for tab in tabs for problem in tab.problems]
    for tab in tabs:
        tab.page.close()
    assert problems == []
