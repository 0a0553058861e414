import json
import re
from pathlib import Path

import pytest

from reflexion import InputError
from reflexion.bench.parts.examples import read_labelled, read_pairs
from reflexion.bench.parts.marks import Marks, mark
from reflexion.bench.parts.ranking import ranking

PAIRS = read_pairs(None)
RANGE = next(pair for pair in PAIRS if pair.id == "range-end")
FEEDBACK = "assert sum_squares(3) == 14: sum_squares(3) gave 5"


def test_at_least_forty_pairs_are_shipped():
    assert len({pair.task for pair in PAIRS}) >= 40


@pytest.mark.parametrize("pair", PAIRS, ids=lambda pair: pair.id)
def test_the_planted_bug_is_what_fails_and_the_ideal_reflection_names_it(pair):
    exec(f"{pair.fixed}\n{pair.tests}", {})
    with pytest.raises((AssertionError, LookupError, TypeError, ZeroDivisionError)):
        exec(f"{pair.output}\n{pair.tests}", {})
    marks = mark(pair.reflection, pair, pair.tests)
    assert (marks.cause, marks.specific, marks.no_echo) == (True, True, True)
    assert not mark(f"{pair.task} {pair.tests}", pair, pair.tests).no_echo


def test_a_request_for_a_change_is_seen_unless_its_verb_also_opens_a_checks_report():
    missed = [pair.reflection for pair in PAIRS if not mark(pair.reflection, pair, pair.tests).actionable]
    assert len(missed) == 5
    assert all(re.search(r"\. (Test|Finish) ", reflection) for reflection in missed)
    assert not mark("Test 3 failed. Finished in 0.2 s.", RANGE, FEEDBACK).actionable


@pytest.mark.parametrize(
    ("reflection", "marks"),
    [
        ("The loop is off by one. Change it to range(1,n+1).", Marks(True, True, True, True)),
        ("Replace total with a list of cubes.", Marks(False, True, True, True)),
        ("The range stops before the last number.", Marks(True, True, False, True)),
        ("You should be more careful and try again.", Marks(False, False, False, False)),
        (FEEDBACK, Marks(False, False, False, False)),
    ],
)
def test_marks(reflection, marks):
    assert mark(reflection, RANGE, FEEDBACK) == marks


def test_a_ranking_counts_ties_as_half():
    scored = [(1, True), (1, True), (0.5, True), (0.5, False), (0, False), (0, False)]
    assert ranking([[one] for one in scored]).auc == pytest.approx(8.5 / 9)
    assert ranking([[(1, True)]] * 10) is None


def test_a_critic_is_scored_beside_the_ideal_and_the_baselines(cli, server):
    def reply(request):
        prompt = request["messages"][-1]["content"]
        pair = next(pair for pair in PAIRS if pair.task in prompt)
        if "MY PROMPT" in prompt:
            return "Rename the variables to something longer."
        return pair.fixed if pair.reflection in prompt else pair.output

    server.script = [reply]
    Path("critic.txt").write_text("MY PROMPT {task}")
    done = cli("bench", "reflections", *server.options, "--n", 3, "--prompt", "critic.txt", "--json")
    report = json.loads(done.stdout)
    figures = {name: (one["cause"], one["fixed"]) for name, one in report["sources"].items()}
    assert (figures["critic"], figures["ideal"], figures["retry"]) == ((0, 0), (3, 3), (None, 0))
    assert (report["prediction"]["critic"], report["prediction"]["all"]["auc"]) == (None, 1)
    assert "model-labelled" in done.stderr


def test_users_pairs_need_no_tests(cli, server):
    Path("pairs.csv").write_text(
        "Task;Output;Feedback;Reflection\nName the country.;France;Rejected.;Write its ISO code, FR.\n"
    )
    server.script = ["Use the ISO code in place of France."]
    done = cli("bench", "reflections", *server.options, "--data", "pairs.csv")
    assert re.search(r"critic +1\.00 +1 +1 +1 +1 +-", done.stdout)
    assert len(server.requests) == 1


@pytest.mark.parametrize(
    ("read", "text", "message"),
    [
        (read_pairs, "task,output,reflection\na,b,c\n", 'line 2: give "tests"'),
        (read_pairs, "task,output\na,b\n", 'line 2: there is no "reflection"'),
        (read_labelled, "task,output,passed\na,b,maybe\n", "line 2: .* must be true or false"),
    ],
)
def test_a_bad_example_is_named(read, text, message):
    Path("own.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        read("own.csv")


def test_a_lenient_judge_gets_a_higher_threshold(cli, server):
    rows = [(0.9566667, "yes")] * 6 + [(0.9, "no")] * 4 + [(0.2, "no")] * 2 + [("what", "no")]
    Path("own.csv").write_text("task,output,passed\n" + "".join(f"t,worth {score} here,{ok}\n" for score, ok in rows))
    server.script = [lambda request: "Fine. Score: " + re.search(r"worth (\S+)", request["messages"][-1]["content"])[1]]
    report = json.loads(cli("bench", "judge", *server.options, "--data", "own.csv", "--json").stdout)
    assert [report[name] for name in ("outputs", "errors", "agreed", "false_passes", "wrong")] == [13, 1, 8, 4, 6]
    assert (report["suggested"]["threshold"], report["suggested"]["false_passes"]) == (0.95, 0)


def test_a_judge_that_passes_everything_gets_no_threshold(cli, server):
    server.script = ["Fine. Score: 1"]
    done = cli("bench", "judge", *server.options)
    assert "44 of 44" in done.stdout
    assert done.stdout.splitlines()[-1].startswith("No threshold is suggested")
