import pytest

from evosearch.sources import open_catalog
from tests.harness.browser import chromium
from tests.unit.dashboard.served import Served, tab


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="module")
def only_tab(browser):
    """A new window costs seconds. Each test's server has its own port, and so its own storage."""
    with tab(browser) as page:
        yield page


@pytest.fixture
def page(only_tab):
    only_tab.set_viewport_size({"width": 1360, "height": 900})
    only_tab.emulate_media(color_scheme="light")
    yield only_tab
    only_tab.goto("about:blank")


@pytest.fixture
def served(tmp_path):
    with Served(open_catalog(tmp_path)) as served:
        yield served
