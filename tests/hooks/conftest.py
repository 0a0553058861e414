import io
import json
import os
import shlex
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import pytest
from support import needs

from reflexion.hooks import answering, installing
from reflexion.hooks.agents import AGENTS
from reflexion.hooks.options import HookOptions
from reflexion.journal import Journal
from reflexion.memory import Lessons

CHECK = "ruff check --no-cache . && pytest -q -p no:cacheprovider"
PROJECT = {
    "ruff.toml": 'lint.select = ["F401", "T201", "DTZ005"]\n',
    "shop.py": "def total(cents):\n    return sum(cents)\n",
    "test_shop.py": "import shop\n\n\ndef test_total():\n    assert shop.total([1, 2]) == 3\n",
}


@dataclass
class Repository:
    """A git repository, and an agent that calls its hooks with the input that the agent's makers document."""

    root: Path
    agent: str = "claude"
    in_process: bool = False  # which is far quicker

    def write(self, files):
        for name, text in files.items():
            (self.root / name).parent.mkdir(exist_ok=True)
            (self.root / name).write_text(text)

    def git(self, *arguments):
        command = ["git", "-c", "user.name=t", "-c", "user.email=t@example.com", *arguments]
        return subprocess.check_output(command, cwd=self.root, text=True)

    def commit(self, files):
        self.write(files)
        self.git("add", "--all")
        self.git("commit", "-qm", "Work")

    def call(self, event, session="one", stdin=None, **fields):
        """Run the command that the settings hold, through a shell, as the agent does."""
        settings = json.loads((self.root / AGENTS[self.agent].settings).read_text())
        (command,) = {hook["command"] for group in settings["hooks"][event] for hook in group["hooks"]}
        fields = {"session_id": session, "cwd": str(self.root), "hook_event_name": event} | fields
        if self.in_process:
            with mock.patch("sys.stdin", io.TextIOWrapper(io.BytesIO(json.dumps(fields).encode()))):
                return answering._answer(shlex.split(command.removesuffix("|| exit 0"))[3:])
        done = subprocess.run(command, shell=True, input=stdin or json.dumps(fields).encode(), capture_output=True)
        assert (done.returncode, done.stderr) == (0, b"")
        return json.loads(done.stdout)

    def start(self, session="one"):
        """What the agent is told."""
        return self.call("SessionStart", session).get("hookSpecificOutput", {}).get("additionalContext", "")

    def ask(self, prompt="Add a receipt.", session="one", **fields):
        assert self.call(AGENTS[self.agent].on_prompt, session, prompt=prompt, **fields) == {}

    def stop(self, files=(), session="one", says="Done.", **fields):
        self.write(dict(files))
        return self.call(AGENTS[self.agent].on_stop, session, **{AGENTS[self.agent].last_words: says}, **fields)

    @property
    def lessons(self):
        return Lessons(embedder=None, project=str(self.root))

    @property
    def runs(self):
        return [Journal().result(run.run_id) for run in reversed(Journal().runs())]


@pytest.fixture
def new_repository(tmp_path, monkeypatch, cli):
    needs("git")
    programs = tmp_path / "bin"
    programs.mkdir()
    (programs / "reflexion").write_text(f'#!/bin/sh\nexec "{sys.executable}" -m reflexion "$@"\n')
    (programs / "reflexion").chmod(0o755)
    monkeypatch.setenv("PATH", os.pathsep.join([str(programs), str(Path(sys.executable).parent), os.environ["PATH"]]))

    def new(name="shop", agent="claude", check=CHECK, files=PROJECT, options=()):
        repository = Repository(tmp_path / name, agent)
        repository.root.mkdir()
        repository.git("init", "-q")
        repository.commit(files)
        monkeypatch.chdir(repository.root)
        if check:
            assert cli("hook", "install", agent, "--check", check, *options).returncode == 0
        return repository

    return new


@pytest.fixture
def quick_repository(new_repository):
    """A repository whose hooks are installed and run in this process."""

    def new(check, files, name="shop"):
        repository = new_repository(name, check=None, files=files)
        repository.in_process = True
        installing.install(repository.root, HookOptions("claude", check))
        return repository

    return new
