import gc
import os
import signal

import forking
import postgres
import pytest
import temporal
from hypothesis import settings
from support import LoopbackServer, lacking

# So low that a few dozen tasks in one history would end its workflow.
LIMITS = ("limit.historyCount.suggestContinueAsNew=40", "limit.historyCount.error=100", "limit.blobSize.error=2000")

pytest.register_assert_rewrite("reflexion.testing.conformance")
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=100, database=None)
settings.load_profile("seeded")
# A shell's background job ignores Ctrl-C, and would pass that on to the commands that the tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_collection_finish():
    """Keep the garbage collector from going over all the loaded libraries again and again."""
    gc.collect()
    gc.freeze()


@pytest.fixture(autouse=True)
def _light_on_the_cores(monkeypatch):
    """Other tests run beside this one. llama.cpp's threads would spin while they wait for each other."""
    monkeypatch.setattr("reflexion.models.local._cores", lambda: 1)
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "1")
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")


@pytest.fixture(autouse=True)
def _apart_from_the_user(tmp_path, monkeypatch):
    monkeypatch.setenv("REFLEXION_HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)
    for name in os.environ:
        if name.endswith(("_API_KEY", "_BASE_URL")) or name in ("FORCE_COLOR", "REFLEXION_DEBUG", "REFLEXION_KEY"):
            monkeypatch.delenv(name)


@pytest.fixture
def server():
    with LoopbackServer() as running:
        yield running


@pytest.fixture(scope="session")
def cli():
    return forking.run


@pytest.fixture(scope="session")
def postgres_server():
    """Shared by the tests of one process, which take turns. One that crashes it must start it again."""
    if not (programs := postgres.programs()):
        lacking("install PostgreSQL with pgvector, or micromamba")
    with postgres.Server(programs) as running:
        yield running


@pytest.fixture(scope="session")
def new_database(postgres_server):
    return postgres_server.new_database


@pytest.fixture(scope="session")
def temporal_address():
    if not (program := temporal.program()):
        lacking("install the Temporal CLI, or micromamba")
    with temporal.server(program, *LIMITS, "limit.blobSize.warn=2000") as address:
        yield address


@pytest.fixture(params=["sqlite", "postgres"])
def shared_location(request, tmp_path):
    return str(tmp_path / "store.db") if request.param == "sqlite" else request.getfixturevalue("new_database")()
