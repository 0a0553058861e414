import os
import subprocess
import sys

import pytest
from hypothesis import settings
from support import LoopbackServer

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=100, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _apart_from_the_user(tmp_path, monkeypatch):
    monkeypatch.setenv("REFLEXION_HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)
    for name in os.environ:
        if name.endswith(("_API_KEY", "_BASE_URL")) or name in ("FORCE_COLOR", "REFLEXION_DEBUG"):
            monkeypatch.delenv(name)


@pytest.fixture
def server():
    with LoopbackServer() as running:
        yield running


@pytest.fixture
def cli():
    def run(*arguments, stdin="", **env):
        command = [sys.executable, "-m", "reflexion", *map(str, arguments)]
        return subprocess.run(command, input=stdin, capture_output=True, text=True, env=os.environ | env, timeout=120)

    return run
