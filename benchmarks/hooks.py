"""A hook's own time at 1,000 lessons, against a bare `python -c pass`. The check is a `grep`, which takes no time.

Usage: python benchmarks/hooks.py
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import chdir
from pathlib import Path

from scale import record

from reflexion.memory import Lessons

CHECK = "! grep -n TODO notes.txt"
times = defaultdict(list)


def timed(name, *arguments, stdin=""):
    started = time.perf_counter()
    printed = subprocess.check_output([sys.executable, *arguments], input=stdin, text=True)
    times[name].append(time.perf_counter() - started)
    return printed


def hook(name, event, session):
    fields = {"session_id": session, "cwd": str(Path.cwd()), "hook_event_name": event, "prompt": "Take a note."}
    timed("bare", "-c", "pass")
    answer = timed(name, "-m", "reflexion", "hook", "run", "claude", "--check", CHECK, stdin=json.dumps(fields))
    assert "stepped aside" not in answer, answer
    return answer


with tempfile.TemporaryDirectory() as home, tempfile.TemporaryDirectory() as repository, chdir(repository):
    os.environ["REFLEXION_HOME"] = home
    subprocess.run([sys.executable, "-m", "compileall", "-q", Path(__file__).parents[1] / "src"], check=True)
    subprocess.run(["git", "init", "-q"], check=True)
    Lessons(embedder=None).import_(map(record, range(1000)))
    for session in map(str, range(7)):
        assert "additionalContext" in hook("A conversation starts", "SessionStart", session)
        hook("A request", "UserPromptSubmit", session)
        hook("A stop with no change", "Stop", session)
        hook("A request", "UserPromptSubmit", session)
        Path("notes.txt").write_text(f"TODO {session}")
        assert "block" in hook("A stop that is sent back, with a copy of the project", "Stop", session)
        Path("notes.txt").write_text(f"Note {session}")
        hook("The last stop, which records and learns", "Stop", session)

bare = statistics.median(times.pop("bare"))
print(f"| Hook | ms | Against a bare Python, {bare * 1e3:.0f} ms |\n|---|---|---|")
for name, seconds in times.items():
    print(f"| {name} | {statistics.median(seconds) * 1e3:.0f} | {statistics.median(seconds) / bare:.1f} |")
