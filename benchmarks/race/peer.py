"""Runs one peer in its own environment. It talks to the race in lines of JSON, and never sees a test row's label.

It is told the plan, asks for grades while it tunes, says when it is ready, and then answers each prompt that comes.
"""

import importlib
import json
import sys
from urllib.request import Request, urlopen

race, sys.stdout = sys.stdout, sys.stderr  # the libraries print too


def exchange(message):
    print(json.dumps(message), file=race, flush=True)
    line = sys.stdin.readline()
    return json.loads(line) if line else sys.exit()


class Plan:
    def __init__(self, told):
        self.url = told["url"]
        self.method = told["method"]
        self.budget = told["budget"]
        self.name = told["name"]
        self.instructions = told["instructions"]
        self.training = told["training"]
        self.longest = told["longest"]

    def is_right(self, answer, target):
        return exchange({"grade": [str(answer).strip(), target]})

    def is_spent(self):
        return self._post("spent", None) >= self.budget

    def embed(self, texts):
        return self._post("embed", list(texts))

    def _post(self, route, value):
        with urlopen(Request(f"{self.url}/{route}", json.dumps(value).encode())) as response:
            return json.load(response)


plan = Plan(json.loads(sys.stdin.readline()))
answer = importlib.import_module(f"tune_{sys.argv[1]}").tuned(plan)
prompt = exchange({"ready": True})
while True:
    try:
        message = {"answer": str(answer(prompt))}
    except Exception as error:  # a reply that the library cannot read is a wrong answer
        message = {"answer": "", "error": repr(error)[:300]}
    prompt = exchange(message)
