"""Runs in one library's environment, and solves the tasks on its standard input. Usage: solve.py LIBRARY URL

Each line either way is JSON. It sends {"check": OUTPUT} and reads the complaints, until it sends {"answer": OUTPUT}.
"""

import importlib
import json
import sys
from functools import cache

library, url = sys.argv[1:]
wire, sys.stdout = sys.stdout, sys.stderr


def send(**message):
    print(json.dumps(message), file=wire, flush=True)


def complaints(output):
    send(check=output)
    return json.loads(sys.stdin.readline())


@cache
def solver(instructions):
    """One for each class of task, so that it keeps what it learns."""
    return importlib.import_module(f"with_{library}").solver(url, instructions, complaints)


while line := sys.stdin.readline():
    instructions, task = json.loads(line)
    solve = solver(instructions)
    try:
        send(answer=solve(task))
    except Exception as error:  # dspy raises if it can parse none of the replies
        send(answer="", error=repr(error))
