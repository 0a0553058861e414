"""Peak memory and time of a batch, by its size. The actor is a function, so that only the batch itself is measured.

Usage: python benchmarks/batch_scale.py
"""

import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from reflexion import Reflexion, evaluators, reflectors
from reflexion.batch import Batch


async def actor(brief):
    return brief.task.prompt.split()[1]


if sys.argv[1:]:
    started, folder = time.monotonic(), Path(sys.argv[1])
    loop = Reflexion(actor, evaluators.Exact(), reflectors.Retry())
    summary = Batch(loop, concurrency=8).run_sync(folder / "tasks.csv", out=folder / "results.jsonl")
    assert summary.passed == summary.tasks
    print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024, time.monotonic() - started)
    sys.exit()

print(
    "| Tasks | Peak memory, MB | Against 1,000 | ms a task | Resuming: MB | Resuming: ms a task |\n" + "|---" * 6 + "|"
)
smallest = None
for size in (1_000, 10_000, 100_000):
    with tempfile.TemporaryDirectory() as name:
        with Path(name, "tasks.csv").open("w") as file:
            file.write("prompt,target\n")
            file.writelines(
                f"Say {number} and nothing else. {'Some context. ' * 30},{number}\n" for number in range(size)
            )
        runs = [map(float, subprocess.check_output([sys.executable, __file__, name]).split()) for _ in range(2)]
    (memory, seconds), (memory_again, seconds_again) = runs
    smallest = smallest or memory
    cells = (memory, memory / smallest, 1000 * seconds / size, memory_again, 1000 * seconds_again / size)
    print("| {:,} | {:.0f} | {:.2f} | {:.2f} | {:.0f} | {:.2f} |".format(size, *cells), flush=True)
