import csv
import json
import os
import signal
import subprocess
import sys
import threading
from pathlib import Path

import pytest
from support import ADVICE, eventually, refusal

EXPECT = ("--expect", "{target}")


@pytest.fixture(autouse=True)
def _tasks():
    Path("tasks.csv").write_text("Prompt;Target\n" + "".join(f"Say {number}.;{number}\n" for number in range(12)))


def says_it(request):
    return request["messages"][-1]["content"].partition("Say ")[2].partition(".")[0]


def needs_feedback(request):
    prompt = request["messages"][-1]["content"]
    return ADVICE if "three sentences" in prompt else says_it(request) if "failed its check" in prompt else "no"


def results():
    return [json.loads(line) for line in Path("out.jsonl").read_text().splitlines()]


def test_without_a_file_the_results_go_to_standard_output(cli, server):
    server.script = [says_it]
    done = cli(
        "batch",
        "-",
        *server.options,
        "--expect",
        "1",
        "--attempts",
        1,
        "--column",
        "prompt=q",
        stdin="q,a\nSay 1.,\nSay 2.,",
    )
    assert {row["id"]: row["passed"] for row in map(json.loads, done.stdout.splitlines())} == {"1": True, "2": False}
    assert (done.returncode, "Passed 1 of 2 tasks" in done.stderr) == (1, True)
    assert len(json.loads(cli("runs", "list", "--json").stdout)) == 2


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT])
def test_after_a_kill_only_what_was_in_flight_is_paid_again(cli, server, how):
    killed = threading.Event()
    server.script = [says_it] * 5 + [lambda request: killed.wait(60) and says_it(request)]
    command = (
        "batch",
        "tasks.csv",
        *server.options,
        *EXPECT,
        "--out",
        "out.jsonl",
        "--concurrency",
        "2",
        "--no-memory",
    )
    with subprocess.Popen([sys.executable, "-m", "reflexion", *command], stderr=subprocess.PIPE, text=True) as process:
        eventually(lambda: len(server.requests) == 7)
        os.kill(process.pid, how)
        said = process.stderr.read()
    killed.set()
    assert (len(results()), "7 not done" in said) == (5, how == signal.SIGINT)
    done = cli(*command, "--json")
    assert (done.returncode, json.loads(done.stdout)["resumed"], len(server.requests)) == (0, 5, 14)
    assert sorted(int(row["id"]) for row in results()) == list(range(1, 13))
    changed = cli(*command, "--instructions", "Be brief.")
    assert (changed.returncode, "job's actor changed" in changed.stderr, len(server.requests)) == (2, True, 14)


def test_a_dead_key_is_one_error_and_status_3(cli, server):
    server.script = [refusal(401, "bad key")]
    done = cli("batch", "tasks.csv", *server.options, *EXPECT, "--out", "out.jsonl", "--no-memory")
    assert (done.returncode, done.stderr.count("key into REFLEXION_API_KEY"), len(server.requests) <= 4) == (3, 1, True)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("batch", "tasks.csv", "--out", "tasks.csv"), "the task file itself"),
        (("batch", "tasks.csv", "--concurrency", "0"), "--concurrency should be greater than 0"),
        (("batch", "tasks.csv", "--column", "question"), "FIELD=NAME"),
        (("batch", "tasks.csv", "--total-money", "1", "--no-memory"), "needs a price"),
        (("compare", "tasks.csv", "--html", "gone/report.html"), "cannot be written"),
        (("compare", "tasks.csv", "--arms", "critik"), 'did you mean "critic"'),
    ],
)
def test_wrong_usage_costs_nothing(cli, server, arguments, message):
    done = cli(*arguments, *server.options, *EXPECT)
    assert (done.returncode, message in done.stderr, server.requests) == (2, True, [])


def test_another_slot_than_target_is_refused(cli, server):
    assert '--column "target=answer"' in cli("batch", "tasks.csv", *server.options, "--expect", "{answer}").stderr


def test_compare_ends_in_one_sentence_and_leaves_the_store_alone(cli, server):
    server.script = [needs_feedback]
    done = cli("compare", "tasks.csv", *server.options, *EXPECT, "--html", "report.html")
    assert (done.returncode, done.stderr.startswith("Estimate for 12 tasks")) == (0, True)
    assert done.stdout.splitlines()[-1].startswith("Use feedback")
    assert "auto+lessons" in done.stdout
    assert "<svg" in Path("report.html").read_text()
    assert not Path("home").exists()


def test_with_the_cache_a_second_comparison_is_free_and_the_same(cli, server):
    server.script = [needs_feedback]
    command = ("compare", "tasks.csv", *server.options, *EXPECT, "--cache", "--json")
    first, paid = json.loads(cli(*command).stdout), len(server.requests)
    second = json.loads(cli(*command).stdout)
    assert (len(server.requests), second["paid"]["calls"], first["paid"]["calls"]) == (paid, 0, paid)
    assert second["arms"] == first["arms"]


def test_an_estimate_calls_no_model(cli, server):
    done = cli("compare", "tasks.csv", *server.options, *EXPECT, "--estimate", "--json")
    assert (json.loads(done.stdout)["least"]["calls"], server.requests) == (12, [])


def test_the_table_has_each_task_in_order_with_its_fields_or_what_still_fails(cli):
    replies = ['{"name": "Léa", "tags": ["a"]}', '{"name": "=1+1", "age": null}', "no JSON", '{"age": 7}']
    Path("tasks.jsonl").write_text("".join(json.dumps({"prompt": reply}) + "\n" for reply in replies))
    check = "grep -q name || { echo 'it needs a name'; exit 1; }"
    command = ("batch", "tasks.jsonl", "--agent", "head -n 1", "--check", check, "--attempts", 1, "--out", "out.jsonl")
    assert "Task 3 did not pass: it needs a name\n  reflexion runs show " in cli(*command).stderr
    assert "Wrote 4 rows" in cli(*command, "--csv", "out.csv").stderr
    assert [row[2:-1] for row in csv.reader(Path("out.csv").read_text("utf-8-sig").splitlines())] == [
        ["passed", "output.name", "output.tags", "output.age", "output", "feedback", "attempts", "tokens"],
        ["True", "Léa", '["a"]', "", "", "", "1", "0"],
        ["True", "'=1+1", "", "", "", "", "1", "0"],
        ["False", "", "", "", "no JSON", "it needs a name", "1", "0"],
        ["False", "", "", "7", "", "it needs a name", "1", "0"],
    ]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--csv", "out.csv"), "add --out"),
        (("--out", "out.jsonl", "--csv", "out.jsonl"), "of its own"),
        (("--out", "out.jsonl", "--csv", "./tasks.csv"), "--csv is the task file"),
        (("--out", "out.jsonl", "--csv", "absent/out.csv"), "cannot be written"),
    ],
)
def test_a_table_that_could_not_be_written_is_refused_first(cli, options, message):
    done = cli("batch", "tasks.csv", "--agent", "touch asked", "--check", "true", *options)
    assert (done.returncode, message in done.stderr, Path("asked").exists()) == (2, True, False)


def test_the_table_ends_with_the_source_and_the_task_files_own_columns(cli):
    Path("tasks.csv").write_text("Ticket,prompt,target,Source,=A1\n900,Say 1.,1,mail,=2+2\n")
    cli("batch", "tasks.csv", "--agent", "echo 1", *EXPECT, "--no-memory", "--out", "out.jsonl", "--csv", "out.csv")
    assert [row[7:] for row in csv.reader(Path("out.csv").read_text("utf-8-sig").splitlines())] == [
        ["source", "target", "Ticket", "task.Source", "'=A1"],
        ["agent", "1", "900", "mail", "'=2+2"],
    ]


def test_a_comparison_without_a_check_suggests_only_what_it_takes(cli):
    said = cli("compare", "tasks.csv", "--agent", "cat").stderr
    assert ('"{target}"' in said, "--no-check" in said) == (True, False)
