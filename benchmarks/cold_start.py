"""A `reflexion run` in a new process with many lessons, against one with none.

Usage: python benchmarks/cold_start.py [LESSONS]
The lessons are those of scale.py. Their vectors are made up too, but for that of the one which the run must find.
"""

import statistics
import subprocess
import sys
import time
from contextlib import chdir
from pathlib import Path

from common import RESULTS
from scale import record, word_sums

from reflexion.memory import Lessons, snapshots
from reflexion.memory.embedders import MiniLM
from reflexion.store import Store

count = int(sys.argv[1]) if sys.argv[1:] else 100_000
TASK = record(7)["task"]


def made_up_vectors(texts):
    return [MiniLM()([text])[0] if text == TASK else word_sums([text])[0] for text in texts]


made_up_vectors.name = "minilm"


def seconds(store, embedder):
    Path("job.toml").write_text(
        f'store = "{store}"\n[lessons]\nembedder = "{embedder}"\nexamples = 0\nwithhold = false'
    )
    command = ["run", TASK, "--job", "job.toml", "--agent", "cat", "--check", "true"]
    start = time.perf_counter()
    brief = subprocess.run([sys.executable, "-m", "reflexion", *command], capture_output=True, text=True, check=True)
    assert (record(7)["text"] in brief.stdout) == (store == "many.db"), brief.stderr
    return time.perf_counter() - start


folder = RESULTS / f"cold-start-{count}"
folder.mkdir(parents=True, exist_ok=True)
with chdir(folder):
    if not Path("many.db").exists():
        Lessons("many.db", embedder=None).import_(map(record, range(count)))
        Lessons("many.db", embedder=made_up_vectors).reindex()
    with Store("many.db").writing() as connection:
        snapshots.outdate_all(connection)
    print("| Matched by | No lessons, s | The run that builds the index | Later runs |\n|---|---|---|---|")
    for embedder in ("none", "minilm"):
        first = seconds("many.db", embedder)
        pairs = [(seconds("none.db", embedder), seconds("many.db", embedder)) for _ in range(3)]
        without, later = map(statistics.median, zip(*pairs, strict=True))
        print(f"| {embedder} | {without:.2f} | {first / without:.1f} times | {later / without:.2f} times |", flush=True)
