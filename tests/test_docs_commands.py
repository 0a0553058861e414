"""The commands in the README and the docs run, page by page, among the files that they name.

A script on loopback answers for every model, and each address becomes that of a server started here. The commands
that install, test or measure are left out, and faults/test_backups.py runs those that back up.
"""

import gzip
import json
import os
import re
import shlex
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest
from forking import Command
from support import PAGES, RIGHT, WRONG, Response, code_blocks, eventually, free_port, needs

SLUGIFY = "def slugify(text):\n    return text.lower()"
PROBLEM = {"task_id": "H/0", "prompt": 'def add(a, b):\n    """Sum."""\n', "entry_point": "add"}
FILES = {
    "task.txt": "Two lamps for Ada.",
    "tasks.csv": 'prompt,target\nTwo lamps for Ada.,"{""lamps"": 2}"\n',
    "labels.csv": "prompt,target\n" + "".join(f"Order {count} lamps.,lamps\n" for count in range(20)),
    "unseen.csv": 'prompt,target\nOrder lamps.,"{""lamps"": 2}"\n',
    "messages.csv": "prompt\nOrder a lamp.\n",
    "order.json": '{"required": ["lamps"]}',
    "job.toml": 'model = "openai:gpt-4o"\nschema = "order.json"',
    "orders.toml": 'model = "openai:gpt-4o"\nschema = "order.json"',
    "chat.toml": 'model = "openai:gpt-4o"',
    "check.py": "import sys\nassert 'lamps' in open(sys.argv[1]).read()",
    "test_slug.py": "def test_lower():\n    assert slugify('A') == 'a'",
    "answers.jsonl": json.dumps({"task_id": "H/0", "completion": RIGHT}),
    "critic.txt": "{task}\n\n{output}\n\n{feedback}\n\nWhat is wrong?",
    "graded.csv": "task,output,passed\nGreet.,Good day.,true\nGreet.,Go away.,false\n",
    "cache/data/humaneval/visible_tests.jsonl": json.dumps({"task_id": "H/0", "given_tests": ["assert add(1, 1)"]}),
    "repository/sums.py": WRONG + "\n",
    "repository/test_sums.py": "from sums import add\n\n\ndef test_add():\n    assert add(2, 3) == 5\n",
    "bin/npm": "#!/bin/sh\ngrep -q UTC sums.py",
    "bin/claude": "#!/bin/sh\necho '# UTC' >> sums.py",
}


def commands_of(page):
    lines = "".join(code_blocks("sh", page.read_text())).replace("\\\n", "").splitlines()
    return [re.sub(r"\s+# .*", "", line) for line in lines if line.startswith(("reflexion ", "curl "))]


def text_for(asked):
    if "sums.py" in asked:
        return f"```python\n{RIGHT}\n```"
    if "polite" in asked:
        return f"So it is. Score: {int('Good day' in asked)}"
    return SLUGIFY if "slugify" in asked else RIGHT if "def add" in asked else '{"lamps": 2}'


def answer(request):
    """`openai:` models are asked through the Responses API, and those at a `--base-url` through Chat Completions."""
    if "messages" in request:
        return text_for(json.dumps(request["messages"]))
    part = {"type": "output_text", "text": text_for(json.dumps(request["input"])), "annotations": []}
    message = {"type": "message", "id": "m", "role": "assistant", "status": "completed", "content": [part]}
    body = {"id": "r", "object": "response", "created_at": 1, "model": request["model"], "status": "completed"}
    return Response(body=body | {"output": [message], "usage": {"input_tokens": 20, "output_tokens": 10}})


@pytest.fixture
def shell(server, cli, monkeypatch):
    for name, text in FILES.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)
        Path(name).chmod(0o755)
    problem = PROBLEM | {"test": "def check(add):\n    assert add(2, 3) == 5"}
    Path("cache/data/humaneval/HumanEval.jsonl.gz").write_bytes(gzip.compress(json.dumps(problem).encode()))
    server.script = [answer]
    monkeypatch.setenv("PATH", f"{Path.cwd()}/bin:{Path(sys.executable).parent}:{os.environ['PATH']}")
    monkeypatch.setenv("REFLEXION_CACHE", str(Path("cache").absolute()))
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    monkeypatch.setenv("OPENAI_API_KEY", "any")
    monkeypatch.setenv("no_proxy", "127.0.0.1")

    def run(command, cold=False):
        folder = "repository" if re.search(" fix | hook |--agents-md", command) else "."
        if folder != "." or command.startswith("curl "):
            needs("curl" if folder == "." else "git")
        if " hook " in command:
            subprocess.run(["git", "init", "-q", folder], check=True)
        if cold or re.search(r"^curl | > ", command):
            done = subprocess.run(
                command, shell=True, cwd=folder, input="", capture_output=True, text=True, timeout=300
            )
        else:
            done = cli(*shlex.split(command, comments=True)[1:], cwd=folder)
        assert done.returncode == 0, (command, done.stderr)
        return done.stdout

    return run


WITH_COMMANDS = [page for page in PAGES if commands_of(page) and page.parent.name != "benchmarks"]


@pytest.mark.parametrize("page", WITH_COMMANDS, ids=lambda page: page.name)
def test_the_commands_run(page, shell, server, request, monkeypatch):
    port = free_port()
    changes = {
        "--model local": "--model openai:gpt-4o",
        "http://localhost:11434/v1": server.url,
        "reflexion serve": f"reflexion serve --port {port}",
        "127.0.0.1:8765": f"127.0.0.1:{port}",
        "curl ": "curl --fail ",
        "--n 50": "--n 1",
        "bench reflections": "bench reflections --n 2",
    }
    with ExitStack() as stack:
        if page.name == "fleet.md":
            changes["postgresql://me@localhost/reflexion"] = f"'{request.getfixturevalue('new_database')()}'"
            changes["localhost:7233"] = request.getfixturevalue("temporal_address")
            monkeypatch.setenv("TEMPORAL_ADDRESS", changes["localhost:7233"])
        if page.name in ("server.md", "stores.md"):
            monkeypatch.setenv("TOKEN", shell("reflexion token create --user ada").strip())
            shell("reflexion token create --user ada --label spare")
            spare = next(one for one in json.loads(shell("reflexion token list --json")) if one["label"] == "spare")
            changes |= {"revoke ID": f"revoke {spare['id']}", "lessons forget": "lessons forget --yes"}
        for command in commands_of(page):
            for written, here in changes.items():
                command = command.replace(written, here)
            if command.startswith(("reflexion serve", "reflexion worker")):
                service = stack.enter_context(Command(*shlex.split(command)[1:]))
                eventually(lambda up=service: re.search("http://|Working on", up.stdout + up.stderr), 60)
            else:
                shell(command, cold=page.name == "README.md")
