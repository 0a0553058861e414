"""Recall on the paraphrase pairs of Spider's dev set (Yu et al. 2018, CC BY-SA 4.0).

Usage: python benchmarks/recall.py DEV.jsonl     (rows with db_id, question and query)

One question of each pair is stored as a lesson's task, and the other is the query. For silence, each query is put to
the lessons of all other databases. Databases go alternately, by name, to the tuning and the held-out split.
"""

import json
import sys
from collections import defaultdict
from functools import cache
from pathlib import Path

from common import rate

from reflexion.memory import Lessons, embedders

questions = defaultdict(list)
for row in map(json.loads, Path(sys.argv[1]).read_text().splitlines()):
    questions[row["db_id"], row["query"]].append(row["question"])
pairs = [(database, *same[:2]) for (database, _), same in questions.items() if len(same) > 1]
databases = sorted({database for database, *_ in pairs})
minilm = cache(lambda text: embedders.MiniLM()([text])[0])


def store(embedder, leave_out=None):
    lessons = Lessons(":memory:", embedder=embedder)
    lessons.import_({"text": f"L{n}", "task": pair[1]} for n, pair in enumerate(pairs) if pair[0] != leave_out)
    return lessons


print("| Method | Split | First hit | In the first five | Silent on unrelated |\n|---|---|---|---|---|")
for method, embedder in (("keywords", None), ("keywords and MiniLM", lambda texts: list(map(minilm, texts)))):
    whole, rows = store(embedder), []
    for database in databases:
        others = store(embedder, leave_out=database)
        for number, (_, _, query) in ((n, pair) for n, pair in enumerate(pairs) if pair[0] == database):
            found = [lesson.text for lesson in whole.search(query)]
            rows.append((database, found[:1] == [f"L{number}"], f"L{number}" in found, not others.search(query)))
    for split, names in (("tuning", databases[::2]), ("held out", databases[1::2]), ("all", databases)):
        columns = list(zip(*(row[1:] for row in rows if row[0] in names), strict=True))
        print(f"| {method} | {split} | " + " | ".join(rate(sum(column), len(column)) for column in columns) + " |")
