import asyncio
import os
import subprocess
import sys
from pathlib import Path

import pytest
from support import RIGHT, verdict_on

from reflexion import InputError
from reflexion.evaluators import Tests
from reflexion.sandbox import Sandbox


def with_bwrap(script):
    Path("bwrap").write_text(f"#!/bin/sh\n{script}\n")
    Path("bwrap").chmod(0o755)
    return {"PATH": f"{Path.cwd()}:{os.environ['PATH']}"}


FORBIDDEN = "echo 'bwrap: setting up uid map: Permission denied' >&2; exit 1"
PRETENDING = 'while [ "$2" != -E ]; do shift; done; exec "$@"'


@pytest.mark.parametrize("script", [FORBIDDEN, PRETENDING], ids=["forbidden", "pretending"])
def test_a_bubblewrap_that_does_not_confine_gives_way_to_landlock(script):
    code = "import asyncio; from reflexion.sandbox import Sandbox; print(asyncio.run(Sandbox().choose()))"
    assert subprocess.check_output([sys.executable, "-c", code], env=with_bwrap(script), text=True) == "landlock\n"


def test_with_no_sandbox_the_run_is_refused_before_any_token_and_names_the_fix_and_the_opt_out(cli, server):
    Path("t.py").write_text("assert add(1, 1) == 2")
    done = cli("run", "t", *server.options, "--tests", "t.py", "--sandbox", "bubblewrap", **with_bwrap(FORBIDDEN))
    assert (done.returncode, server.requests, done.stderr.count("\n")) == (3, [], 1)
    assert all(part in done.stderr for part in ("uid map", "install bubblewrap", "--sandbox none"))


def test_the_opt_out_works_and_warns(caplog):
    assert verdict_on(Tests("assert add(1, 1) == 2", sandbox=Sandbox("none")), RIGHT).passed
    assert "the sandbox is off" in caplog.text
    assert asyncio.run(Sandbox("none", seconds=0.5).run(["sleep", "99"])).limit == "the time limit of 0.5 s"


@pytest.mark.parametrize("backend", ["auto", "landlock"])
def test_pytest_and_installed_packages_run_in_it(backend):
    tests = Tests(
        "import numpy\ndef test_it(tmp_path):\n    assert add(numpy.ones(1), 1) == 2", sandbox=Sandbox(backend)
    )
    assert verdict_on(tests, RIGHT).passed


def test_an_unknown_backend_is_named():
    with pytest.raises(InputError, match='did you mean "bubblewrap"'):
        Sandbox("bubblewarp")
