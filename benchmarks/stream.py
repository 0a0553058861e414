"""A stream of tasks from an empty store, with memory and without, graded on the true answers. It resumes.

Usage: python benchmarks/stream.py DATA labels|form TASKS
`labels` is Banking77's training rows, with right or wrong as the only feedback, and is plotted. `form` is the hotel
messages under a schema, which never sees their true answers.
"""

import json
import subprocess
import sys
from pathlib import Path

from common import RESULTS

from reflexion.bench.suites import SUITES
from reflexion.compare import plots
from reflexion.compare.page import style
from reflexion.figures.intervals import rate
from reflexion.jobs import Job

data, stream, count = Path(sys.argv[1]), sys.argv[2], int(sys.argv[3])
PARTS = 4
PLOT = Path(__file__).parents[1] / "docs/images/stream.svg"
TIME, DATE = {"type": "string", "pattern": r"^\d\d:\d\d$"}, {"type": "string", "format": "date"}
SCHEMA = {"type": "object", "patternProperties": {"^time(_from|_to)?$": TIME, "^date(_from|_to)?$": DATE}}

suite = SUITES["banking77" if stream == "labels" else "hotels"](data, Job())
rows = suite.training[:count]
folder = RESULTS / f"stream-{stream}"
folder.mkdir(parents=True, exist_ok=True)
fields = ("id", "prompt", "target") if stream == "labels" else ("id", "prompt")
(folder / "tasks.jsonl").write_text("".join(json.dumps({name: row[name] for name in fields}) + "\n" for row in rows))
(folder / "schema.json").write_text(json.dumps(SCHEMA))


def run(arm, *options):
    command = [
        sys.executable,
        "-m",
        "reflexion",
        "batch",
        "tasks.jsonl",
        "--out",
        f"{arm}.jsonl",
        "--store",
        f"{arm}.db",
    ]
    command += ["--model", "local", "--seed", "1", "--max-tokens", "200", "--instructions", suite.instructions]
    command += ["--expect", "{target}"] if stream == "labels" else ["--schema", "schema.json"]
    subprocess.run([*command, "--reflect", "feedback", *options], cwd=folder, check=False)
    results = {line["id"]: line for line in map(json.loads, (folder / f"{arm}.jsonl").read_text().splitlines())}
    return [results[row["id"]] for row in rows]


def right_at_first(results):
    firsts = (result["trials"][0]["attempt"]["output"] or "" for result in results)
    return [suite.is_right(first, row["target"]) for first, row in zip(firsts, rows, strict=True)]


def draw(firsts):
    window = count // PARTS
    ends = range(window, count + 1, window // 3)
    lines = {arm: [(end, sum(right[end - window : end]) / window) for end in ends] for arm, right in firsts.items()}
    looks = {"memory": "arm c2", "no-memory": "arm c0"}
    axis = f"tasks so far; each point is the last {window}. Blue: with memory. Grey: without"
    figure = plots.curves(lines, looks, "Right at the first try", axis, whole=False)
    drawing = figure[figure.index("<svg") : figure.index("</svg>")]
    head, _, body = drawing.partition(">")
    font = "svg { font-family: sans-serif; }"
    PLOT.write_text(f'{head} xmlns="http://www.w3.org/2000/svg"><style>{style()}{font}</style>{body}</svg>\n')


arms = {"no-memory": run("no-memory", "--no-memory", "--attempts", "1"), "memory": run("memory")}
firsts = {arm: right_at_first(results) for arm, results in arms.items()}
size = count // PARTS
print("| Arm | Right at the first try | By quarter | Shown examples | Asked again |\n|---|---|---|---|---|")
for arm, results in arms.items():
    quarters = ", ".join(str(sum(firsts[arm][start : start + size])) for start in range(0, PARTS * size, size))
    trials = [result["trials"][0] for result in results]
    shown = sum(bool(trial["brief"]["examples"]) for trial in trials)
    again = sum(any(step["kind"] == "dropped answer" for step in trial["attempt"]["steps"]) for trial in trials)
    print(f"| {arm} | {rate(sum(firsts[arm]), count)} | {quarters} | {shown} | {again} |")
if stream == "labels":
    draw(firsts)
