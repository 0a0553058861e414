"""A `reflexion run` in a new process with many lessons, against one with none.

Usage: python benchmarks/cold_start.py [LESSONS]
The lessons are those of scale.py. Their vectors are made up too, under MiniLM's name; the task's is MiniLM's own.
"""

import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import chdir
from pathlib import Path

from scale import like, record, word_sums

from reflexion.memory import Lessons

count = int(sys.argv[1]) if sys.argv[1:] else 100_000
word_sums.name = "minilm"


def seconds(store, embedder):
    Path("job.toml").write_text(
        f'store = "{store}"\n[lessons]\nembedder = "{embedder}"\nexamples = 0\nwithhold = false'
    )
    command = ["run", like(7), "--job", "job.toml", "--agent", "cat", "--check", "true"]
    start = time.perf_counter()
    brief = subprocess.run([sys.executable, "-m", "reflexion", *command], capture_output=True, text=True, check=True)
    assert (record(7)["text"] in brief.stdout) == (store == "many.db"), brief.stderr
    return time.perf_counter() - start


with tempfile.TemporaryDirectory() as folder, chdir(folder):
    Lessons("many.db", embedder=None).import_(map(record, range(count)))
    Lessons("many.db", embedder=word_sums).reindex()
    print("| Matched by | No lessons, s | The run that builds the index | Later runs |\n|---|---|---|---|")
    for embedder in ("none", "minilm"):
        first = seconds("many.db", embedder)
        pairs = [(seconds("none.db", embedder), seconds("many.db", embedder)) for _ in range(3)]
        without, later = map(statistics.median, zip(*pairs, strict=True))
        print(f"| {embedder} | {without:.2f} | {first / without:.1f} times | {later / without:.2f} times |", flush=True)
