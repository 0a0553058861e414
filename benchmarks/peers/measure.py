"""Runs in one library's environment, and prints its times as JSON. Usage: measure.py LIBRARY URL RUNS [JOURNAL]"""

import importlib
import json
import sys
import time

library, url, runs, *journal = sys.argv[1:]
checked = []


def complaints(output):
    checked.append(output)
    return ["The total is wrong."]


start = time.perf_counter()
module = importlib.import_module(f"with_{library}")
imported = time.perf_counter() - start
solve = module.solver(url, "Add up the order.", complaints, *journal)
solve("Two lamps at 30 and a desk at 120.")
answered = time.perf_counter() - start
checked.clear()
start = time.process_time()
for _ in range(int(runs)):
    solve("Two lamps at 30 and a desk at 120.")
cpu = time.process_time() - start
assert len(set(checked)) == 3 * int(runs), "each run must make three attempts"
print(json.dumps({"import": imported, "first run": answered, "cpu": cpu / len(checked)}))
