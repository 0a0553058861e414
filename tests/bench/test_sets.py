"""The sets here are made up, in the shapes of the real ones."""

import gzip
import io
import json
import sqlite3
import sys
import zipfile
from contextlib import closing
from pathlib import Path

import labelled
import pytest
from support import ADVICE, Loopback, Response, tool_calls

from reflexion import InputError, ReflexionError
from reflexion.bench.data import Data, Source
from reflexion.bench.experiment import sample
from reflexion.bench.suites import SUITES
from reflexion.bench.suites.alfworld import command_in
from reflexion.bench.suites.hotpotqa import Pages
from reflexion.cli.bench import SETS
from reflexion.jobs import Job

DOUBLE = {
    "task_id": "HumanEval/0",
    "prompt": 'import math\n\n\ndef double(x):\n    """Twice x."""\n',
    "entry_point": "double",
    "test": "def check(candidate):\n    assert candidate(2) == 4\n    assert candidate(7771) == 15542\n",
}
PAGES = [
    ["Orla Finch", ["Orla Finch is a painter.", " She was born in Tarnby."]],
    ["Tarnby (town)", ["Tarnby is on the Wend."]],
]


def jsonl(*rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


@pytest.fixture(autouse=True)
def _data(monkeypatch, tmp_path):
    monkeypatch.setenv("REFLEXION_CACHE", str(tmp_path / "cache"))
    Path("data/spider/database/shop").mkdir(parents=True)
    Path("data/HumanEval.jsonl.gz").write_bytes(gzip.compress(jsonl(DOUBLE).encode()))
    Path("data/visible_tests.jsonl").write_text(
        jsonl({"task_id": "HumanEval/0", "given_tests": ["assert double(2) == 4"]})
    )
    asserts = ["assert double(2) == 4", "assert double(7771) == math.floor(15542)"]
    mbpp = [
        {"task_id": id, "prompt": "Double it.", "test_imports": ["import math"], "test_list": asserts} for id in (2, 11)
    ]
    Path("data/sanitized-mbpp.json").write_text(json.dumps(mbpp))
    question = {"_id": "q", "question": "On which river was Orla Finch born?", "answer": "the Wend"}
    question |= {"context": [*PAGES, ["Noise", ["Unrelated."]]], "supporting_facts": [[title, 0] for title, _ in PAGES]}
    Path("data/hotpot_dev_distractor_v1.json").write_text(json.dumps([question]))
    query = {"db_id": "shop", "question": "How many lamps?", "query": "SELECT 7771 - 7771 + count(*) FROM lamp"}
    Path("data/spider/dev.json").write_text(json.dumps([query]))
    with closing(sqlite3.connect("data/spider/database/shop/shop.sqlite")) as database:
        database.executescript("CREATE TABLE lamp (id, maker REFERENCES maker(id)); INSERT INTO lamp VALUES (5, 6);")


@pytest.fixture
def bench(cli, server):
    def run(name, *options):
        done = cli("bench", name, "--data", "data", *server.options, "--attempts", 2, "--json", *options)
        assert done.returncode == 0, done.stderr
        assert "7771" not in json.dumps(server.requests), "the grader's data reached the model"
        report = json.loads(done.stdout)
        return report, {arm["name"]: arm["solved"] for arm in report["arms"]}

    return run


def answers(first, then):
    def reply(request):
        prompt = request["messages"][-1]["content"]
        if "Python tests" in prompt:
            return "assert double(2) == 4"
        return ADVICE if "three sentences" in prompt else then if "Add no remarks" in prompt else first

    return [reply]


@pytest.mark.parametrize("name", ["humaneval", "mbpp"])
def test_feedback_from_the_examples_is_graded_on_the_hidden_tests(bench, server, name):
    server.script = answers("def double(x):\n    return x", "```python\ndef double(x):\n    return 2 * x\n```")
    report, solved = bench(name, "--arms", "feedback")
    assert (solved, report["about"]["Signal"][:9], report["tasks"]) == ({"retry": 0, "feedback": 1}, "examples:", 1)


def test_self_written_tests_that_pass_wrong_code_are_counted(bench, server):
    server.script = answers("def double(x):\n    return x * x", "")
    report, solved = bench("humaneval", "--signal", "self-tests", "--arms", "feedback")
    assert (solved["feedback"], report["check"]["passed_wrong"]) == (0, 1)


def test_gold_triggered_retries_are_labelled_and_reveal_nothing(bench, server):
    server.script = answers("Hm.\nAnswer: Tarnby", "So.\nAnswer: Wend.")
    report, solved = bench("hotpotqa")
    assert solved == {"once": 0, "retry": 0, "feedback": 1, "critic": 1, "auto": 1}
    assert report["about"]["Signal"].startswith("gold-triggered")
    assert "Unrelated" not in server.prompts[0]
    assert not any("wend" in prompt.replace("is on the Wend", "").lower() for prompt in server.prompts)


def test_react_reads_the_questions_own_pages(bench, server):
    server.script = [tool_calls(("search", {"title": "tarnby"})), "Wend"]
    assert bench("hotpotqa", "--actor", "react", "--arms", "once")[1]["once"] == 1
    assert ("Wend" in server.prompts[0], "is on the Wend" in server.prompts[1]) == (False, True)


def test_search_and_lookup():
    pages = Pages(PAGES)
    assert pages.lookup("born").startswith("No page is open")
    assert "Similar titles: Orla Finch" in pages.search("Finch")
    assert pages.search("orla finch").endswith("in Tarnby.")
    assert [pages.lookup("born"), pages.lookup("born")] == ["(1 of 1) She was born in Tarnby.", "No more results."]


@pytest.mark.parametrize(("second", "right"), [("SELECT count(*) FROM lamp", 1), ("SELECT id FROM lamp", 0)])
def test_a_query_that_runs_need_not_be_right(bench, server, second, right):
    server.script = answers("SELECT nothing FROM lamp", f"```sql\n{second}\n```")
    report, solved = bench("spider", "--arms", "feedback")
    assert (solved["feedback"], report["check"]["passed_wrong"]) == (right, 1 - right)
    assert "lamp(id, maker)\nForeign keys: lamp.maker = maker.id" in server.prompts[0]


@pytest.mark.parametrize(
    ("said", "command"),
    [
        ("Next, I will go to the shelf 1 again", "go to shelf 1"),
        ("Take the mug 2 from the desk 1", "take mug 2 from desk 1"),
        ("inventory", "inventory"),
    ],
)
def test_the_game_gets_the_command_in_a_sentence(said, command):
    assert command_in(said) == command


def test_answers_made_elsewhere_are_graded(cli):
    right = ["    return 2 * x", "return math.floor(2 * x)", "Here:\n```python\ndef double(x):\n    return x + x\n```"]
    right += ["from __future__ import annotations\ndef double(x):\n    return x + x"]
    wrong = ["    return 4", "    return x\nraise SystemExit", "    import os; os._exit(0)", "    return (", ""]
    Path("a.jsonl").write_text(jsonl(*({"task_id": "HumanEval/0", "completion": code} for code in right + wrong)))
    score = json.loads(cli("bench", "humaneval", "--data", "data", "--score", "a.jsonl", "--json").stdout)
    assert (score["passed"], score["total"]) == (4, 9)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("humaneval", "--data", "data", "--score", "a.jsonl"), 'line 1: humaneval has no task "7"'),
        (("humaneval", "--data", "gone"), "does not exist"),
        (("mbpp", "--data", "data/spider"), "has no sanitized-mbpp.json"),
        (("mbpp", "--data", "data/visible_tests.jsonl"), 'line 1: there is no "prompt"'),
        (("spider", "--data", "data", "--signal", "examples"), "must be runs or gold"),
    ],
)
def test_wrong_input_is_explained(cli, server, arguments, message):
    Path("a.jsonl").write_text(jsonl({"task_id": 7, "completion": ""}))
    done = cli("bench", *arguments, *server.options)
    assert (done.returncode, message in done.stderr, server.requests) == (2, True, [])


def test_grading_the_sets_own_answers_is_pointed_out(cli):
    Path("a.jsonl").write_text(jsonl({"id": "q", "answer": "the Wend", "mine": "no"}))
    assert "the set's own answers" in cli("bench", "hotpotqa", "--data", "data", "--score", "a.jsonl").stderr


def test_missing_examples_are_named(cli, server):
    Path("data/visible_tests.jsonl").unlink()
    assert "has no visible_tests.jsonl" in cli("bench", "humaneval", "--data", "data", *server.options).stderr


def test_alfworld_names_its_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "alfworld", None)
    with pytest.raises(InputError, match="needs the alfworld extra"):
        SUITES["alfworld"](Path("data"), None).read()


def test_the_help_names_each_sets_choices():
    def names(text):
        return text.replace(" or ", ", ").split(", ")

    listed = {name: (names(signals), names(actors)) for name, (_, signals, actors) in SETS.items()}
    assert listed == {name: (list(suite.signals), list(suite.actors)) for name, suite in SUITES.items()}


def test_a_larger_sample_extends_a_smaller_one():
    assert sample(range(100), 5, 1) == sample(range(100), 20, 1)[:5] != sample(range(100), 5, 2)


class Files(Loopback):
    def __init__(self, *responses):
        self.responses = list(responses)

    def respond(self, handler):
        return self.responses.pop(0)


def test_a_set_is_downloaded_once_and_whole():
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        archive.writestr("set/dev.json", "[]")
    whole, page = packed.getvalue(), Response(body=b"<html>", headers={"Content-Type": "text/html"})
    faults = [Response(404), Response(body=whole[:20], headers={"Content-Length": len(whole)}), page]
    with Files(*faults, Response(body=whole)) as site:
        source = Source(["dev.json"], f"{site.address}/set.zip", "set.zip")
        for _ in faults:
            with pytest.raises(ReflexionError, match=r"could not be downloaded .* use --data"):
                Data("set").find(source)
        assert Data("set").find(source) == Data("set").find(source)
        assert Data("set").find(source).read_text() == "[]"


def test_a_labelled_set_is_run_with_and_without_a_playbook_of_its_training_rows(cli, server, tmp_path):
    Path("banking").mkdir()
    for split, seed in (("train", 0), ("test", 1)):
        lines = [f"{row['prompt']},{row['target']}\n" for row in labelled.rows(30, seed)]
        Path(f"banking/{split}.csv").write_text("text,category\n" + "".join(lines))
    Path("job.toml").write_text('[lessons]\nembedder = "none"\n')
    server.script = [labelled.follows_examples]
    options = ("--data", "banking", "--n", "6", "--attempts", "1", "--job", "job.toml", "--json", *server.options)
    done = cli("bench", "banking77", *options, REFLEXION_CACHE=str(tmp_path / "cache"))
    arms = {arm["name"]: arm for arm in json.loads(done.stdout)["arms"]}
    assert (arms["once"]["solved"], arms["once+lessons"]["solved"]) == (0, 6)
    assert server.requests[0]["messages"][0]["content"].endswith("Q1, Q2, Q3")


def test_the_hotels_slots_become_one_object_and_only_that_is_right():
    slots = {
        "date": {"text": "May 2", "value": {"day": 2, "month": 5, "year": 2022}},
        "time": {"text": "7", "value": {"hour": 7, "minute": 0}},
        "date_period": {"text": "a week", "values": {"days": 7}},
    }
    for fold in range(20):
        Path(f"fold{fold}.json").write_text(json.dumps([{"text": "Hi"}, {"text": "Book.", "slots": slots}]))
    suite = SUITES["hotels"](Path(), Job())
    right = '{"time": "07:00", "date": "2022-05-02", "date_period": "a week"}'
    target = suite.rows["fold12-1"]["target"]
    assert (len(suite.training), len(suite.rows)) == (12, 8)
    assert [suite.is_right(answer, target) for answer in (right, right.replace("07", "7"), "no")] == [
        True,
        False,
        False,
    ]


def test_formula_compares_numbers_as_ace_does():
    suite = SUITES["formula"](None, Job())
    assert [suite.is_right(answer, "1200.0") for answer in ("1,200.00", "1200.01", "$1200")] == [True, False, False]
