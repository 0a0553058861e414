"""The time to import reflexion, as a share of the time to import pydantic-ai's Agent.

Usage: python benchmarks/import_time.py
"""

import os
import statistics
import subprocess
import sys
import tempfile

STATEMENTS = (
    "import reflexion",
    "from reflexion import Reflexion, actors, evaluators, reflectors",
    "from pydantic_ai import Agent",
)

with tempfile.TemporaryDirectory() as cache:
    env = os.environ | {"PYTHONPYCACHEPREFIX": cache, "PYTHONDONTWRITEBYTECODE": ""}
    times = {statement: [] for statement in STATEMENTS}
    for _ in range(10):
        for statement in STATEMENTS:
            code = f"import time; start = time.perf_counter(); {statement}; print(time.perf_counter() - start)"
            times[statement].append(float(subprocess.check_output([sys.executable, "-c", code], env=env)))

medians = {statement: statistics.median(seconds[1:]) for statement, seconds in times.items()}  # the first compiles
for statement, median in medians.items():
    print(f"{median * 1000:5.0f} ms  {median / medians[STATEMENTS[-1]]:.2f}  {statement}")
