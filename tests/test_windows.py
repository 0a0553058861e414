"""What can be tested of Windows on another system: life without Unix's modules, and cmd.exe's rules."""

import subprocess
import sys
from pathlib import Path

import pytest
from support import verdict_on

from reflexion import evaluators
from reflexion.core.errors import InputError, SandboxError
from reflexion.parsing import commands
from reflexion.parsing.reports import read_lines
from reflexion.recipes import fix
from reflexion.sandbox import Outcome, windows_shell

WITHOUT_UNIX = """
import os, signal, sys
# These know that they are not on Windows, so they take what they need first.
import mcp, numpy, platform, platformdirs, subprocess
platform.uname()
for name in ("resource", "fcntl", "pwd", "grp", "termios", "tty", "pty"):
    sys.modules[name] = None
for name in "fork killpg setsid getuid geteuid fchmod uname sched_getaffinity O_NOFOLLOW O_PATH WNOHANG".split():
    vars(os).pop(name, None)
for name in "SIGKILL SIGHUP SIGCHLD SIGPIPE SIGALRM".split():
    vars(signal).pop(name)
"""


def without_unix(code, *arguments):
    done = subprocess.run([sys.executable, "-c", WITHOUT_UNIX + code, *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_the_readmes_import_and_every_package_load_without_unix():
    code = """
from reflexion import Reflexion, actors, evaluators, reflectors
from reflexion.memory import Lessons
import importlib, pkgutil, reflexion
for module in pkgutil.iter_modules(reflexion.__path__, "reflexion."):
    if module.name != "reflexion.__main__":
        print(importlib.import_module(module.name).__name__)
"""
    assert {"reflexion.sandbox", "reflexion.jobs", "reflexion.mcp_server"} <= set(without_unix(code).split())


def test_the_command_starts_without_unix():
    assert "Usage: reflexion mcp" in without_unix("from reflexion.cli import main; main()", "mcp", "--help")


def test_doctor_does_not_fail_for_want_of_a_sandbox():
    # Only these two modules are told that this is Windows, since other libraries would then call its functions.
    code = """
import types
from reflexion.cli import doctor, main
from reflexion.sandbox import box
doctor.sys = box.sys = types.SimpleNamespace(platform="win32")
main()
"""
    (line,) = (line for line in without_unix(code, "doctor").splitlines() if line.startswith("sandbox"))
    assert "absent" in line
    assert "WSL 2" in line


def test_tests_and_fix_say_that_they_need_wsl(monkeypatch):
    tests = evaluators.Tests("assert add(1, 2) == 3")
    monkeypatch.setattr(sys, "platform", "win32")
    with pytest.raises(SandboxError, match="needs WSL 2"):
        verdict_on(tests, "")
    with pytest.raises(InputError, match="use WSL 2"):
        fix(check="pytest", agent="edit")


def test_a_command_of_several_lines_is_refused(monkeypatch):
    monkeypatch.setattr(sys, "platform", "win32")
    with pytest.raises(InputError, match="runs only the first"):
        verdict_on(evaluators.Command("echo one\nexit 1"), "")


def test_words_keep_their_backslashes(monkeypatch):
    monkeypatch.setattr(sys, "platform", "win32")
    assert commands.split(r'"C:\My tools\py.exe" checks\a.py') == [r"C:\My tools\py.exe", r"checks\a.py"]
    assert commands.quote(r"C:\Temp\output.py") == r"C:\Temp\output.py"
    assert commands.quote(r"C:\Ada & Bo\output.py") == r'"C:\Ada & Bo\output.py"'


@pytest.mark.parametrize(
    ("line", "missing"),
    [("check {}", None), ('"check" {}', None), ("ECHO.", None), ("%TOOL% {}", None), ("echoes {}", "echoes")],
)
def test_a_program_is_looked_for_as_cmd_does(line, missing):
    Path("check.BAT").touch()
    assert windows_shell.missing_program(line, Path(), {}) == missing


def test_a_program_that_cmd_did_not_find_is_no_verdict():
    said = "'ruff' is not recognized as an internal or external command,\noperable program or batch file.\n"
    assert windows_shell.refusal(Outcome(1, "", said)).startswith("'ruff' is not")
    assert windows_shell.refusal(Outcome(1, "", said + "1 failed\n")) is None


def test_a_finding_may_name_a_drive():
    (check,) = read_lines(r"C:\src\a.py:3:1: F401 os is imported but unused")
    assert "a.py:3:1" in check.name
