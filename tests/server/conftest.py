import pytest
from browsing import owners_page
from serving import site_for


@pytest.fixture
def site(server):
    with site_for(server) as running:
        yield running


@pytest.fixture
def page(site):
    with owners_page(site) as signed_in:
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
