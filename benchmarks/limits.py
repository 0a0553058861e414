"""How time and memory grow with each input, and what a refusal costs under a memory cap. Times are CPU times.

Usage: python benchmarks/limits.py [refusals] [replies] [growth] [hostile] [search]
"""

import gzip
import json
import os
import random
import resource
import subprocess
import sys
import tempfile
import time
import tracemalloc
from contextlib import chdir
from functools import partial
from pathlib import Path

from reflexion import Attempt, Reflexion, Task, actors, adapters, evaluators, jobs, reflectors
from reflexion.batch import read_tasks
from reflexion.batch.results import open_results
from reflexion.evaluators.sql.replies import query_in
from reflexion.journal import Journal
from reflexion.memory import Lessons
from reflexion.parsing import replies
from reflexion.parsing.replies import actions, grades
from reflexion.redact import Redactor
from reflexion.testing import ScriptedModel

CAP = 2 * 1024**3
PNG = b"\x89PNG\r\n\x1a\n"
PROSE = "Order 17 has two lamps, and goes to the second floor. "


def file(name, data):
    Path(name).write_bytes(data if isinstance(data, bytes) else data.encode())
    return name


def run(actor, task="a task"):
    loop = Reflexion(actor, lambda task, attempt: True, reflectors.Retry(), sinks=[Journal(":memory:")])
    return lambda: loop.run_sync(task() if callable(task) else task)


def fields(count):
    return {"properties": {f"field{number}": {"type": "integer"} for number in range(count)}}


def check(count, **rules):
    output = json.dumps([{"field0": number, "field1": 2} for number in range(count)])
    return partial(evaluators.Schema({"items": fields(3), **rules}), Task("a task"), Attempt(output))


def lacking(count):
    return partial(evaluators.Schema({"required": list(fields(count)["properties"])}), Task("a task"), Attempt("{}"))


def reply(size):
    code = "".join(f"def f{number}(a):\n    return a + 1\n" for number in range(size // 30))
    return run(actors.Prompt(ScriptedModel(lambda request: f"Here it is:\n```python\n{code}```")))


def image(size):
    name = file("a.png", PNG + bytes(size))
    return lambda: Task("a task", images=name).images[0].url


def lessons(count):
    name = file("lessons.txt", "".join(f"Give order {number} its own label.\n" for number in range(count)))
    return lambda: Lessons(":memory:", embedder=None).import_(name)


def results(size):
    line = {"id": "1", "usage": {}, "spent_before": None, "stop_reason": "passed", "fingerprint": "", "done": True}
    name = file(
        "results.jsonl", json.dumps(line | {"passed": True, "run_id": "1", "trials": [], "output": "x" * size}) + "\n"
    )

    def resume():
        with open_results(name):
            pass

    return resume


def request(size):
    from reflexion.core.limits import require_shallow_text
    from reflexion.server.api.bodies import NewRun

    body = json.dumps({"task": "a task", "metadata": {"rows": [{"a": PROSE}] * (size // 64)}}).encode()
    return lambda: (require_shallow_text(body, "the request"), NewRun(**json.loads(body)).as_task())


def answer(brief):
    return "an answer"


ROW = json.dumps({"prompt": PROSE, "target": 2}) + "\n"
# Each makes the work for a size, outside the measurement.
GROWTH = {
    "A prompt, characters": (100_000, lambda n: run(answer, PROSE * (n // len(PROSE)))),
    "Metadata, values": (5_000, lambda n: run(answer, lambda: Task("a task", metadata={"rows": [PROSE] * n}))),
    "An image, bytes": (1_500_000, image),
    "A JSONL task file, rows": (1_000, lambda n: partial(read_tasks, file("tasks.jsonl", ROW * n))),
    "A CSV task file, rows": (1_000, lambda n: partial(read_tasks, file("t.csv", "prompt\n" + f'"{PROSE}"\n' * n))),
    "One row, characters": (500_000, lambda n: partial(read_tasks, file("t.jsonl", json.dumps({"prompt": "x" * n})))),
    "A reply with code, characters": (10_000, reply),
    "An agent command's output, bytes": (100_000, lambda n: run(adapters.Shell(f"yes {PROSE} | head -c {n}"))),
    "A schema, fields": (100, lambda n: partial(evaluators.Schema, fields(n))),
    "An output against a schema, objects": (500, check),
    "An output with unique items, objects": (500, partial(check, uniqueItems=True)),
    "An output that lacks required fields, fields": (500, lacking),
    "A job file, rules": (
        1_000,
        lambda n: partial(jobs.load, file("j.toml", "[rules]\n" + "".join(f'r{k} = "{PROSE}"\n' for k in range(n)))),
    ),
    "A lessons import, lessons": (100, lessons),
    "A results file's line, bytes": (1_000_000, results),
    "A request's body, bytes": (90_000, request),
}

first_move = partial(actions.first_move, tools={"f": ["a"]})
# The parser, and the text before the run, in it and after it.
HOSTILE = {
    "Redaction: starts of tokens": (Redactor(), "", "éeyJ", ""),
    "Redaction: parts of card numbers": (Redactor(), "", "4111 ", ""),
    "Code: broken blocks": (replies.presented, "", "```\n(\n", ""),
    "Code: statements, then prose": (replies.presented, "", "x = 1\n", "This is a def\n" * 8),
    "Code: one-letter lines": (replies.presented, "", "a\n", ""),
    "Code: an f-string's fields": (replies.python_code, "f'", "{a}", "'"),
    "Code: a dotted name": (replies.python_code, "import ", "a.", "a"),
    "JSON: opening brackets": (replies.json_text, "", "[", ""),
    "A short answer: markers": (replies.final_answer, "", "####1", ""),
    "Thinking: closing tags": (replies.without_thinking, "", "</think>", ""),
    "The ending: blank lines": (replies.has_answered, "```a\nb\n```", "\n", "x```"),
    "A grade: labels": (grades.read_grade, "", "Score: 1 ", ""),
    "An action: spaces": (first_move, "", " ", ""),
    "An action: a call that never closes": (first_move, "Action: f(", "a,", "(" * 60 + ")" * 50),
    "SQL: spaces after a correction": (query_in, "```\nselect 1\n```\n" + "fixed " * 13, " ", "x"),
}


def cost(work):
    """The least CPU seconds of three runs, and the peak of what Python allocates."""
    seconds = []
    for _ in range(3):
        started = time.process_time()
        work()
        seconds.append(time.process_time() - started)
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return min(seconds), peak


def ratios(title, cases):
    print(f"\n| {title} | Size | ms | At ten times, ms | Time ratio | Memory ratio |\n" + "|---" * 6 + "|")
    for name, (size, make) in cases.items():
        (short, small), (long, large) = cost(make(size)), cost(make(10 * size))
        print(
            f"| {name} | {size:,} | {short * 1e3:,.1f} | {long * 1e3:,.1f} | {long / short:.1f} | {large / small:.1f} |"
        )


def growth():
    ratios("Input", GROWTH)


def hostile():
    def make(parse, before, unit, after, size):
        return partial(parse, before + unit * (size // len(unit)) + after)

    ratios("Hostile text, characters", {name: (100_000, partial(make, *case)) for name, case in HOSTILE.items()})


PIECES = [
    *" \n\t\r\\`~\"'()[]{}<>.,:;=-+*#_@/|%!$01aAfé",
    *("```", "```\n", "```python\n", "```json\n", "def f():", "class A:", "import a", "x = ", "f'", "'''", "lambda:"),
    *(
        "<think>",
        "</think>",
        "Answer:",
        "####",
        "\\boxed{",
        "<answer>",
        "</answer>",
        "select ",
        "with ",
        " as ",
        "fixed ",
    ),
    *("Score:", "Verdict: pass", "not ", "Action: ", "Action: f(", "Action Input:", "Observation:", "Thought:", '"a":'),
    *("sk-", "eyJ", "Bearer ", "://", "token=", "-----BEGIN PRIVATE KEY-----", "4111 ", "a@a.", "hf_", "AIza", "+1 "),
]
PARSERS = {
    "redaction": Redactor(),
    "first_move": first_move,
    **{
        parse.__name__: parse
        for parse in (
            *(replies.presented, replies.python_code, replies.json_text, replies.has_answered, replies.final_answer),
            *(replies.without_thinking, replies.split_reasoning, replies.sentences, replies.substance),
            *(grades.read_grade, grades.planted, actions.is_past_first_action, query_in),
        )
    },
}


def search(texts=1_500, size=10_000):
    """Random texts of one long run. A fuzzer's inputs are too short to show what grows by the square."""

    def seconds(parse, size):
        text, started = before + unit * (size // len(unit)) + after, time.process_time()
        parse(text)
        return time.process_time() - started

    draw, found = random.Random(0), 0
    for _ in range(texts):
        before, unit, after = (
            "".join(draw.choices(PIECES, k=draw.choice(k))) for k in ((0, 1, 2), (1, 1, 2, 3), (0, 1))
        )
        for name, parse in PARSERS.items():
            # Four times the text takes four times as long, or sixteen.
            if (short := seconds(parse, size)) > 0.01 and all(seconds(parse, 4 * size) > 10 * short for _ in range(2)):
                found += 1
                print(f"{name} grows faster than its text: {before!r} + {unit!r} * n + {after!r}", flush=True)
    print(f"\n{texts:,} texts through {len(PARSERS)} parsers: {found} grew faster than their text")


def long_line(name, before="", megabytes=200):
    """Written in pieces, because a child starts with its parent's peak of memory."""
    with (gzip.open if name.endswith(".gz") else open)(name, "wb") as stream:
        stream.write(before.encode())
        stream.writelines(b"x" * 1_000_000 for _ in range(megabytes))
    return name


def doubling(levels):
    parts = {str(n): {"allOf": [{"$ref": f"#/$defs/{n + 1}"}] * 2} for n in range(levels)}
    return json.dumps({"$ref": "#/$defs/0", "$defs": parts | {str(levels): {"type": "object"}}})


def refused():
    """Each case's name and arguments, and the file for its standard input if it has one."""
    agent = ["--agent", "touch called", "--no-memory"]
    one, many = ["run", *agent, "--check", "true"], ["batch", *agent, "--check", "true", "--out", "out.jsonl"]
    problem = {"task_id": "a", "prompt": "def f():\n", "canonical_solution": "", "test": "", "entry_point": "f"}
    score = ["bench", "humaneval", "--data", file("set.jsonl", json.dumps(problem)), "--score"]
    for name, before in {
        "t.jsonl": '{"prompt": "',
        "t.json": '["',
        "t.csv": "prompt,id\n",
        "t.tsv": "prompt\tid\n",
    }.items():
        yield f"A 200 MB line: tasks as {name[2:].upper()}", [*many, long_line(name, before)]
        Path(name).unlink()
    line = long_line("line.txt")
    yield "A 200 MB line: tasks as text", [*many, line]
    yield "A 200 MB line: tasks, gzipped", [*many, long_line("t.txt.gz")]
    yield "A 200 MB line: tasks on standard input", [*many, "-"], line
    yield "A 200 MB line: one task", [*one, line]
    yield "A 200 MB line: one task on standard input", [*one, "-"], line
    yield "A 200 MB line: a schema", [*one, "a task", "--schema", line]
    yield "A 200 MB line: a job file", [*one, "a task", "--job", line]
    yield "A 200 MB line: an image", [*one, "a task", "--image", line]
    yield "A 200 MB line: lessons", ["lessons", "import", line]
    yield "A 200 MB line: answers", [*score, line]
    yield "A 200 MB line: results", [*many, file("ok.txt", "a task"), "--out", line]
    for levels in (200_000, 300):
        deep, title = "[" * levels + "]" * levels, f"{levels:,} brackets"
        row = f'{{"prompt": "a", "text": "a", "task_id": "a", "output": "a", "metadata": {{"a": {deep}}}}}'
        yield f"{title}: tasks as JSONL", [*many, file("t.jsonl", row)]
        yield f"{title}: tasks as JSON", [*many, file("t.json", f"[{row}]")]
        yield f"{title}: tasks as CSV", [*many, file("t.csv", f"prompt,metadata\na,{deep}\n")]
        yield f"{title}: tasks as TSV", [*many, file("t.tsv", f"prompt\tmetadata\na\t{deep}\n")]
        yield f"{title}: tasks, gzipped", [*many, file("t.gz", gzip.compress(row.encode()))]
        yield f"{title}: tasks on standard input", [*many, "-"], "t.jsonl"
        yield f"{title}: a schema", [*one, "a task", "--schema", file("s.json", f'{{"const": {deep}}}')]
        yield f"{title}: a job file", [*one, "a task", "--job", file("j.toml", f"tags = {deep}")]
        yield f"{title}: lessons", ["lessons", "import", "t.jsonl"]
        yield f"{title}: answers", [*score, "t.jsonl"]
    yield "A job file's key of 200,000 parts", [*one, "a task", "--job", file("j.toml", "a." * 200_000 + "a = 1")]
    yield "A schema that doubles 30 times", [*one, "a task", "--schema", file("s.json", doubling(30))]
    yield "A row of 3 million lists", [*many, file("t.jsonl", '{"prompt": "a", "a": [' + "[]," * 3_000_000 + "1]}")]
    yield (
        "A row of 2 million fractions",
        [*many, file("t.jsonl", '{"prompt": "a", "a": [' + "0.5," * 2_000_000 + "1]}")],
    )
    yield "Six images of 19 MB", [*one, "a task", *["--image", file("a.png", PNG + bytes(19_000_000))] * 6]
    yield "A million lessons", ["lessons", "import", file("l.txt", "Label it.\n" * 1_000_000)]
    yield "3 GB of gzipped tasks", [*many, file("t.gz", gzip.compress(b"x" * 10_000_000) * 300)]


def under_the_cap(arguments, stdin=os.devnull):
    with Path(stdin).open("rb") as given:
        child = subprocess.Popen(
            [sys.executable, "-m", "reflexion", *arguments],
            stdin=given,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            env=os.environ | {"REFLEXION_HOME": str(Path("home").absolute())},
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (CAP, CAP)),
        )
    with child.stderr:
        said = " ".join(child.stderr.read().decode().split())
    _, status, usage = os.wait4(child.pid, 0)
    child.returncode = os.waitstatus_to_exitcode(status)
    return child.returncode, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, said


def refusals():
    print("\n| Under a cap of 2 GB | Exit status | Seconds | Peak memory, MB | Message |\n" + "|---" * 5 + "|")
    row = "| {} | {} | {:.1f} | {:,.0f} | {:.140} |".format
    print(row("A run that passes", *under_the_cap(["run", "a task", "--agent", "echo a", "--check", "true"])))
    for name, *command in refused():
        print(row(name, *under_the_cap(*command)), flush=True)
        assert not Path("called").exists(), "the agent was called"


def replies_at_the_limit():
    """Each hostile text, a million characters long, as a model's reply to a run in a new process."""
    code = """
import resource, sys, time
from reflexion import Reflexion, actors, reflectors, testing
actor = actors.Prompt(testing.ScriptedModel([sys.stdin.read()]))
start = time.process_time()
Reflexion(actor, lambda task, attempt: True, reflectors.Retry(), attempts=1).run_sync("a task")
print(f"{time.process_time() - start:.2f} | {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:,.0f} |")
"""
    print("\n| A reply of a million characters | Seconds | Peak memory, MB |\n" + "|---" * 3 + "|")
    cases = {name: case[1:] for name, case in HOSTILE.items() if name.startswith(("Code", "JSON"))}
    cases["Code: one-letter lines after a function"] = ("def f(): pass\n", "a\n", "")
    for name, (before, unit, after) in cases.items():
        text = before + unit * (999_000 // len(unit)) + after
        print(f"| {name} |", subprocess.check_output([sys.executable, "-c", code], input=text, text=True), end="")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for part in (refusals, replies_at_the_limit, growth, hostile, search):
            if part.__name__.partition("_")[0] in sys.argv[1:] or not sys.argv[1:]:
                part()
