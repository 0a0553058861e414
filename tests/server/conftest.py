import pytest
from browsing import chromium, owners_page
from serving import site_for


@pytest.fixture
def site(server):
    with site_for(server) as running:
        yield running


@pytest.fixture(scope="module")
def browser():
    with chromium() as started:
        yield started


@pytest.fixture
def page(browser, site):
    with owners_page(browser, site) as signed_in:
        yield signed_in


@pytest.fixture
def chat_site(server):
    """With one job, which has no check."""
    with site_for(server, only={"chat": {}}) as running:
        server.script = ["ok"]
        yield running


@pytest.fixture
def any_site(server, shared_location):
    with site_for(server, shared_location) as running:
        yield running
