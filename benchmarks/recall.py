"""Recall on the paraphrase pairs of Spider's dev set (Yu et al. 2018, CC BY-SA 4.0).

Usage: python benchmarks/recall.py SPIDER_DEV.jsonl SANITIZED_MBPP.json HOTPOTQA.jsonl

One question of each pair is stored as a lesson's task, and the other is the query. Databases go alternately, by name,
to the tuning and the held-out split. The unrelated tasks are MBPP's (Austin et al. 2021) and HotpotQA's (Yang et al.
2018). A harder test of silence puts each query to the lessons of all other databases.
"""

import json
import sys
from collections import defaultdict
from functools import cache
from pathlib import Path

from reflexion.figures.intervals import rate
from reflexion.memory import Lessons, embedders

questions = defaultdict(list)
for row in map(json.loads, Path(sys.argv[1]).read_text().splitlines()):
    questions[row["db_id"], row["query"]].append(row["question"])
pairs = [(database, *same[:2]) for (database, _), same in questions.items() if len(same) > 1]
databases = sorted({database for database, *_ in pairs})
mbpp = [row["prompt"] for row in json.loads(Path(sys.argv[2]).read_text())]
hotpot = [json.loads(line)["question"] for line in Path(sys.argv[3]).read_text().splitlines()]
tuned_on = mbpp[::4] + hotpot[::2]
unrelated = {"tuning": tuned_on, "held out": [task for task in mbpp + hotpot if task not in tuned_on]}
minilm = cache(lambda text: embedders.MiniLM()([text])[0])


def store(embedder, leave_out=None):
    lessons = Lessons(":memory:", embedder=embedder)
    lessons.import_({"text": f"L{n}", "task": pair[1]} for n, pair in enumerate(pairs) if pair[0] != leave_out)
    return lessons


print("| Method | Split | First hit | In the first five | Silent on other databases | Silent on unrelated |")
print("|---" * 6 + "|")
for method, embedder in (("keywords", None), ("keywords and MiniLM", lambda texts: list(map(minilm, texts)))):
    whole, rows = store(embedder), []
    for database in databases:
        others = store(embedder, leave_out=database)
        for number, (_, _, query) in ((n, pair) for n, pair in enumerate(pairs) if pair[0] == database):
            found = [lesson.text for lesson in whole.search(query)]
            rows.append((database, found[:1] == [f"L{number}"], f"L{number}" in found, not others.search(query)))
    for split, names in (("tuning", databases[::2]), ("held out", databases[1::2])):
        columns = list(zip(*(row[1:] for row in rows if row[0] in names), strict=True))
        columns.append([not whole.search(task) for task in unrelated[split]])
        print(f"| {method} | {split} | " + " | ".join(rate(sum(column), len(column)) for column in columns) + " |")
