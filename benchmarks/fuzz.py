"""Fuzz one of our parsers with atheris. Anything but an answer or an InputError is a finding, and so is a slow input.

Usage: python benchmarks/fuzz.py TARGET [CPU_SECONDS]

Each kind of finding is printed once, with its input, and the search goes on. The last line counts the executions.
"""

import logging
import os
import random
import re
import sys
import tempfile
import time
import traceback
from contextlib import suppress
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["reflexion"]):
    from reflexion import InputError
    from reflexion.batch import read_tasks
    from reflexion.evaluators.sql.replies import query_in
    from reflexion.parsing import replies
    from reflexion.parsing.replies import actions, grades

SLOW = 0.5  # CPU seconds
TOOLS = {"search": ["query", "limit"], "stop": []}
SUFFIXES = (".jsonl", ".json", ".csv", ".tsv", ".txt", "")
# Coverage does not see into regular expressions, so the words that they look for are given.
WORDS = [
    *("```", "```python\n", "```json\n", "~~~", "def f():", "class A:", "import a\n", "x = ", "f'{", "0x", "1e999"),
    *("<think>", "</think>", "Answer:", "####", "\\boxed{", "\\frac{", "<answer>", "select ", "with a as ", "\\ud800"),
    *("Score:", "Verdict-123:", "pass", "not ", " out of ", "%", "Action:", "Action Input:", "Observation:", "finish"),
    *('"name":', '"arguments":', "null", "true", "prompt", "id", "target", "user", "tags", "images", "metadata"),
    *("\\u0000", "~a", "\ufeff", "[[[[[[[[", "]]]]]]]]", "+1" * 30, "f" * 60, "+1j", "\x01"),
]


def text_target(*parsers):
    return lambda data: [parse(data.decode(errors="replace")) for parse in parsers]


def task_file(data):
    if b"/" in data or b"002f" in data.lower():  # a row could name an image outside the scratch folder
        return
    path = Path("tasks" + SUFFIXES[data[0] % len(SUFFIXES) if data else 0])
    path.write_bytes(data[1:])
    with suppress(InputError):
        list(read_tasks(path))


TARGETS = {
    "code": (
        text_target(replies.python_code, replies.presented, query_in),
        [
            "Here:\n```python\nimport re\nN = 1+1\n```\n```py\ndef f():\n    return N, '''\n```\n'''\n```\nDone.",
            "```\nN = f'{\"a\"}'\n```\n```\ndef f(): N\n```",
            "```\nN = 0xff\n```\n```\ndef f(): return N\n```",
            "Sure.\ndef f():\n    pass\nThis is it.",
            "Corrected:\n```sql\nwith a as (select 1) select * from a;\n```",
        ],
    ),
    "json": (text_target(replies.json_text), ['See [1]: {"a": [1, "}"]}', '```json\n{"properties": {}}\n```']),
    "prose": (
        text_target(replies.without_thinking, replies.split_reasoning, replies.final_answer, replies.sentences),
        ["<think>a</think>So. B.\nAnswer: \\boxed{\\frac{1}{2}}", "- one\n2. two #### 18"],
    ),
    "ending": (text_target(replies.has_answered, replies.has_json), ['{"a": 1}\n', "So:\n```sql\nselect 1\n```\n"]),
    "grades": (
        text_target(grades.read_grade, grades.planted, lambda text: grades.read_grade(text, seal="123")),
        ["Reason: fine. Verdict-123: pass. Score: 9/10", "Correct. It is 85%", "**0.5 out of 1**"],
    ),
    "actions": (
        text_target(lambda text: actions.first_move(text, TOOLS), actions.is_past_first_action),
        [
            'Thought: a\nAction: search("a", limit: 0xff)\nObservation: b',
            'Action: search\nAction Input: {"query": "a"}',
            '<tool_call>{"name": "finish", "arguments": {"a": [1]}}',
            'Action: {"name": "stop", "arguments": "1"}',
            "Action: search(10+1j, 0xff)",
            "Action: none\nAnswer: finish[3]",
        ],
    ),
    "tasks": (
        task_file,
        [
            '\0{"prompt": "a", "id": 1.10, "tags": ["b"], "images": ["c"], "user": "d", "metadata": {"e": 1}}\n',
            '\1{"tasks": [{"prompt": "a", "target": [1]}]}',
            '\2prompt,id,images,metadata\n"a\nb",1,,"{""c"": 1}"\n',
            '\3prompt\ttags\n"a\tb;c\n',
            "\4```\none\ntwo\n```\n",
        ],
    ),
}


def mutate(data, longest, seed):
    """Half of the time, swap or repeat a whole word: changes of single bytes seldom leave JSON or Python valid."""
    draw, words = random.Random(seed), re.findall(rb"\w+|\W", data)
    if not words or draw.random() < 0.5:
        return atheris.Mutate(data, min(len(data) + 100, longest))
    start = draw.randrange(len(words))
    place = slice(start, start + draw.choice((0, 1, 1, 2)))
    words[place] = [draw.choice(WORDS).encode()] if draw.random() < 0.8 else words[place] * draw.choice((2, 500, 4000))
    return b"".join(words)[:longest]


def main(name, seconds="60"):
    (target, seeds), seen, runs = TARGETS[name], set(), 0
    deadline = time.process_time() + float(seconds)

    def run(data):
        nonlocal runs
        runs, started, finding = runs + 1, time.process_time(), None
        try:
            target(data)
        except Exception as error:
            ours = [frame for frame in traceback.extract_tb(error.__traceback__) if "reflexion" in frame.filename]
            finding = f"{type(error).__name__} in {ours[-1].name}"
        finding = finding or ("slow" if time.process_time() - started > SLOW else None)
        if finding and finding not in seen:
            seen.add(finding)
            print(f"{finding}: {data!r}", flush=True)
        if time.process_time() > deadline:  # libFuzzer would end the process without a word from us
            print(f"{name}: {runs:,} executions, {len(seen)} findings", flush=True)
            folder.cleanup()
            os._exit(bool(seen))

    logging.disable()
    os.chdir((folder := tempfile.TemporaryDirectory()).name)
    Path("corpus").mkdir()
    for number, seed in enumerate(seeds):
        Path("corpus", str(number)).write_text(seed)
    Path("words").write_text("".join('"' + "".join(f"\\x{byte:02x}" for byte in one.encode()) + '"\n' for one in WORDS))
    options = ["corpus", "-dict=words", "-max_len=8192", "-len_control=0", "-verbosity=0"]
    atheris.Setup([sys.argv[0], *options], run, custom_mutator=mutate)
    atheris.Fuzz()


if __name__ == "__main__":
    main(*sys.argv[1:])
