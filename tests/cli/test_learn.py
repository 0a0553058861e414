import csv
import json
import re
from pathlib import Path

import labelled
import pytest
from labelled import follows_examples, write
from support import completion, refusal

LEARN = ("learn", "rows.jsonl", "--playbook", "book", "--job", "job.toml")


@pytest.fixture(autouse=True)
def _files(monkeypatch, tmp_path):
    monkeypatch.setenv("REFLEXION_CACHE", str(tmp_path / "cache"))
    Path("job.toml").write_text(f'instructions = "{labelled.INSTRUCTIONS}"\n[lessons]\nembedder = "none"\n')
    write("rows.jsonl", labelled.rows(120))


def learn(cli, *options):
    done = cli(*LEARN, *options, "--json")
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def examples():
    return [json.loads(line) for line in Path("book/examples.jsonl").read_text().splitlines()]


def is_for_the_writer(request):
    return "An agent got these tasks wrong" in request["messages"][-1]["content"]


def test_labels_become_a_playbook_with_no_model_and_serve_with_no_check(cli, server):
    done = cli(*LEARN)
    assert "book holds 0 rules and 120 examples" in done.stdout
    assert re.search(r"0\.95 would answer \d+% of tasks with no model call", done.stdout)
    assert examples() == list(labelled.rows(120))
    server.script = [follows_examples]
    serving = ("--job", "job.toml", "--playbook", "book", "--no-check", *server.options)
    answer = cli("run", "courier parcel tracking", *serving)
    assert (answer.returncode, answer.stdout, len(server.requests)) == (0, "Q2\n", 1)
    assert "Answered with no check." in answer.stderr
    assert json.loads(cli("runs", "list", "--json").stdout)[0]["status"] == "unchecked"
    assert json.loads(cli("stats", "--json").stdout)["total"]["runs"] == 0
    assert cli("lessons", "list", "--examples", "--json").stdout == "[]\n"


def test_a_batch_answers_from_memory_resumes_and_notices_an_edited_playbook(cli, server):
    cli(*LEARN)
    write("new.jsonl", [*({"prompt": row["prompt"]} for row in labelled.rows(9, seed=1)), {"prompt": "A limerick."}])
    command = ("batch", "new.jsonl", "--job", "job.toml", "--playbook", "book", "--no-check", *server.options)
    command += ("--answer-from-memory", "0.9", "--out", "out.jsonl", "--csv", "out.csv", "--json")
    for resumed in (0, 10):
        done = cli(*command)
        totals = json.loads(done.stdout)
        assert (done.returncode, totals["unchecked"], totals["failed"], totals["resumed"]) == (0, 10, 0, resumed)
        assert totals["from_memory"] == 10 - len(server.requests) > 6
    table = list(csv.DictReader(Path("out.csv").read_text("utf-8-sig").splitlines()))
    assert [(row["output"], row["passed"]) for row in (table[0], table[-1])] == [("Q1", ""), ("ok", "")]
    Path("book/lessons.md").write_text("- A new rule.\n")
    assert "playbook changed since" in cli(*command).stderr


def test_with_a_model_the_choices_are_compared_and_the_report_is_text(cli, server):
    write("rows.jsonl", [{**row, "target": row["target"].replace("Q3", "<b>Q3")} for row in labelled.rows(120)])
    server.script = [
        lambda request: "Look at the <i>topic</i>." if is_for_the_writer(request) else follows_examples(request)
    ]
    report = learn(cli, *server.options)
    scores = {score["name"]: score for score in report["scores"]}
    assert list(scores) == ["nothing", "rules", "fixed examples", "nearest examples", "both"]
    assert (report["kept"], report["is_certain"], report["rules"]) == ("nearest examples", True, [])
    assert scores["nearest examples"]["right"] == scores["both"]["right"] == report["held_out"] == 24
    assert (scores["nothing"]["dropped"], scores["nothing"]["rows"] < 24) == (True, True)
    assert [point["examples"] for point in report["curves"]["the agent, with the nearest examples"]] == [0, 6, 24, 96]
    assert report["spent"]["calls"] == len(server.requests)
    page = Path("book-report.html").read_text()
    assert ("<svg" in page, "86% to 100%" in page, "<b>" in page) == (True, True, False)


def test_no_held_out_row_reaches_the_writer_or_is_its_own_example(cli, server):
    server.script = [follows_examples]
    learn(cli, *server.options)
    with_examples = [request["messages"] for request in server.requests if len(request["messages"]) > 2]
    held_out = {messages[-1]["content"] for messages in with_examples}
    told = [one["content"] for messages in with_examples for one in messages[:-1]]
    told += [request["messages"][-1]["content"] for request in server.requests if is_for_the_writer(request)]
    assert (len(held_out), [prompt for prompt in held_out if prompt in "\n".join(told)]) == (24, [])
    assert "Right answer: Q" in told[-1]


def test_a_rule_is_kept_where_it_is_as_good_as_examples_and_cheaper(cli, server):
    write("rows.jsonl", [{"prompt": row["prompt"], "target": "OVER"} for row in labelled.rows(60)])

    def model(request):
        if is_for_the_writer(request):
            return "Always answer over.\nWrite to ann@example.com if in doubt."
        return "OVER" if "Always answer" in str(request) else follows_examples(request)

    server.script = [lambda request: completion_by_size(request, model(request))]
    report = learn(cli, *server.options)
    assert (report["kept"], examples()) == ("rules", [])
    assert report["notes"][0].startswith("A rule was refused, since it holds a secret or a personal detail: Write to ")
    assert "ann@" not in report["notes"][0]
    assert Path("book/lessons.md").read_text().endswith(f"## {labelled.INSTRUCTIONS}\n\n- Always answer over.\n")


def completion_by_size(request, text):
    return completion(text, usage=(len(str(request["messages"])) // 4, 1))


def test_if_nothing_helps_it_says_so_and_keeps_examples_only_to_answer_from_memory(cli, server):
    labels = {row["prompt"]: row["target"] for row in labelled.rows(120)}
    server.script = [lambda request: labels[request["messages"][-1]["content"]]]
    assert "Nothing helps" in cli(*LEARN, *server.options).stdout
    assert examples() == []
    learn(cli, *server.options, "--answer-from-memory", "0.9")
    assert [example["show"] for example in examples()] == [False] * 120


def test_the_estimate_comes_first_and_is_not_exceeded(cli, server):
    server.script = [follows_examples]
    estimate = learn(cli, *server.options, "--estimate")
    assert (server.requests, Path("book").exists()) == ([], False)
    assert cli(*LEARN, *server.options).stderr.startswith("Estimate: at most")
    assert estimate["calls"] / 3 < len(server.requests) <= estimate["calls"]


@pytest.mark.parametrize("cap", ["--total-calls", "--budget-calls"])
def test_it_keeps_to_its_budget_and_goes_on_with_a_higher_one(cli, server, cap):
    server.script = [follows_examples]
    report = learn(cli, *server.options, cap, "40", "--concurrency", "1")
    assert (len(server.requests), "The budget lasted for" in " ".join(report["notes"])) == (40, True)
    report = learn(cli, *server.options)
    assert (report["resumed"] >= 35, report["scores"][-1]["rows"]) == (True, 24)
    paid = len(server.requests)
    assert (learn(cli, *server.options)["scores"], len(server.requests)) == (report["scores"], paid)


def test_a_budget_that_lasts_for_a_few_rows_does_not_empty_the_playbook(cli, server):
    labels = {row["prompt"]: row["target"] for row in labelled.rows(120)}
    server.script = [lambda request: labels[request["messages"][-1]["content"]]]
    report = learn(cli, *server.options, "--total-calls", "25", "--concurrency", "1")
    assert ([score["right"] for score in report["scores"]], len(examples())) == ([5, 5, 5], 120)
    assert "cannot tell the choices apart" in report["summary"]


def test_what_was_paid_for_outlasts_a_dead_key(cli, server):
    server.script = [follows_examples] * 30 + [refusal(401, "bad key")]
    assert cli(*LEARN, *server.options, "--concurrency", "1").returncode == 3
    server.script = [follows_examples]
    assert learn(cli, *server.options)["resumed"] == 30


def test_comments_become_rules_without_their_writers(cli, server):
    comment = "I'm Ann Berg, and prices must be in EUR."
    write("rows.jsonl", [{"prompt": "How much?", "output": "12", "comment": comment}])
    assert "add --model" in cli(*LEARN).stderr
    server.script = ["Give prices in EUR.\nBe kind to Ann Berg."]
    assert learn(cli, *server.options)["rules"] == ["Give prices in EUR."]


def test_tasks_with_a_check_and_no_labels_are_solved_first(cli, server):
    write("rows.jsonl", [{"prompt": row["prompt"]} for row in labelled.rows(30)])
    assert "no row has a right answer" in cli(*LEARN, *server.options).stderr
    server.script = [lambda request: "5 EUR" if "EUR" in str(request) and not is_for_the_writer(request) else "NONE"]
    report = learn(cli, *server.options, "--check", "grep -q EUR || { echo Say EUR; exit 1; }", "--reflect", "feedback")
    assert (report["kept"], {example["target"] for example in examples()}) == ("nearest examples", {"5 EUR"})


def test_a_schema_alone_does_not_decide_what_is_right(cli, server):
    write("rows.jsonl", [{**row, "target": {"queue": row["target"]}} for row in labelled.rows(60)])
    Path("schema.json").write_text('{"required": ["queue"]}')
    server.script = ['{"queue": "none"}']
    report = learn(cli, *server.options, "--schema", "schema.json")
    assert [score["right"] for score in report["scores"]] == [0] * len(report["scores"])
    assert report["confusions"] == [{"right": "a value for queue", "given": "another", "times": 12}]


def test_no_edit_and_no_input_is_overwritten(cli):
    assert [cli(*LEARN).returncode, cli(*LEARN).returncode] == [0, 0]
    Path("book/lessons.md").write_text("- Mine.\n")
    refused = cli(*LEARN)
    assert (refused.returncode, "add --yes" in refused.stderr) == (2, True)
    assert Path("book/lessons.md").read_text() == "- Mine.\n"
    assert "the task file itself" in cli("learn", "book/examples.jsonl", "--playbook", "book", "--yes").stderr
    assert cli(*LEARN, "--yes").returncode == 0


def test_secrets_stay_out_of_the_playbook(cli):
    rows = [{"prompt": "I am ann@example.com", "target": "hello"}, {"prompt": "Who?", "target": "bo@example.com"}]
    write("rows.jsonl", rows)
    assert "Left out: 1 row whose answer" in cli(*LEARN).stdout
    assert examples() == [{"prompt": "I am [email]", "target": "hello"}]


def test_compare_measures_a_playbook(cli, server):
    cli(*LEARN)
    server.script = [follows_examples]
    options = ("--job", "job.toml", "--playbook", "book", "--expect", "{target}", "--arms", "once,once+lessons")
    done = cli("compare", write("new.jsonl", labelled.rows(6, seed=1)), *options, *server.options, "--json")
    arms = {arm["name"]: arm for arm in json.loads(done.stdout)["arms"]}
    assert (arms["once"]["solved"], arms["once+lessons"]["solved"]) == (0, 6)


def test_an_export_freezes_each_kind_of_work_and_no_single_users_memory(cli):
    agent = ("--agent", "grep -q currency && echo 12 EUR || echo 12", "--job", "job.toml")
    check = ("--check", "grep -q EUR || { echo Prices must name their currency.; exit 1; }")
    cli("run", "Quote a lamp.", *agent, *check)
    cli("run", "Quote a secret.", *agent, *check, "--user", "ada")
    cli("run", "Say twelve.", *agent, "--expect", "12", "--instructions", "Count in digits.")
    done = cli("lessons", "export", "--playbook", "book")
    assert ("Wrote 1 rule and 2 examples" in done.stderr, "Left out 2" in done.stderr) == (True, True)

    def told(*options):
        result = json.loads(cli("run", "Quote a desk.", *agent, "--playbook", "book", *options, "--json").stdout)
        brief = result["trials"][0]["brief"]
        return len(brief["lessons"]), [example["prompt"] for example in brief["examples"]], len(result["warnings"])

    assert told(*check) == (1, ["Quote a lamp."], 0)
    assert told("--expect", "12", "--instructions", "Count in digits.") == (0, ["Say twelve."], 0)
    assert told("--expect", "12", "--instructions", "Sing a song.") == (0, [], 1)


def test_examples_are_listed_retired_exported_and_imported(cli):
    cli("run", "Say twelve.", "--agent", "echo 12", "--expect", "12")
    (example,) = json.loads(cli("lessons", "list", "--examples", "--json").stdout)
    assert "Say twelve." in cli("lessons", "show", example["id"]).stdout
    cli("lessons", "export", "--out", "all.jsonl")
    assert "and 1 new example" in cli("lessons", "import", "all.jsonl", "--store", "other.db").stdout
    assert "(retired)" in cli("lessons", "retire", example["id"][:8]).stdout
    assert cli("lessons", "list", "--examples", "--json").stdout == "[]\n"
