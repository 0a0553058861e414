import json
import re
from dataclasses import replace
from html.parser import HTMLParser

import pytest
from support import ADVICE, is_good

import reflexion
from reflexion import AttemptFailed, Budget, InputError, ModelError, Reflexion, Task, Usage, Verdict, actors, reflectors
from reflexion.batch import Compare
from reflexion.memory import Lessons, Playbook
from reflexion.testing import ScriptedModel

TASKS = [f"Task {number}." for number in range(20)]


def priced(answer, tokens=lambda brief: 100):
    """An actor that keeps its briefs, and is charged for each."""

    def actor(brief):
        actor.briefs.append(brief)
        reflexion.charge(Usage(tokens(brief), cost=0.01))
        return answer(brief)

    actor.briefs = []
    return actor


def compare(actor, arms="once,feedback", tasks=TASKS, check=is_good, attempts=3, **options):
    return Compare(Reflexion(actor, check, reflectors.Retry(), attempts=attempts), arms, **options).run_sync(tasks)


def heeds_feedback(brief):
    return "good" if brief.feedback else f"bad {brief.attempt}"


def test_first_attempts_are_paid_once_and_counted_in_every_arm():
    report = compare(actor := priced(heeds_feedback))
    assert sum(brief.attempt == 1 for brief in actor.briefs) == 20
    figures = {name: (arm.solved, arm.first_try, arm.tokens) for name, arm in report.arms.items()}
    assert figures == {"once": (0, 0, 2000), "retry": (0, 0, 6000), "feedback": (20, 0, 4000)}
    assert (report.paid.tokens, report.arms["feedback"].tokens_per_solved) == (8000, 200)
    assert report.arms["feedback"].cost_per_solved == pytest.approx(0.02)
    assert (report.recommended, report.summary[:13]) == ("feedback", "Use feedback:")


def test_an_arm_that_wins_by_attempt_loses_at_equal_spend():
    def answer(brief):
        return "good" if brief.attempt == 5 or (brief.feedback and brief.task.id in "12") else f"bad {brief.attempt}"

    report = compare(priced(answer, lambda brief: 500 if brief.feedback else 100), attempts=2)
    assert (report.arms["retry"].solved, report.arms["feedback"].solved) == (0, 3)
    assert [point.solved for point in report.arms["retry"].curve] == [0, 0, 0, 0, 20]
    assert (report.recommended, report.arms["feedback"].gain.high < 0) == ("retry", True)


def test_plain_retry_goes_on_only_until_it_has_spent_as_much():
    report = compare(priced(lambda brief: f"bad {brief.attempt}", lambda brief: 250 if brief.feedback else 100))
    assert [point.tokens for point in report.arms["retry"].curve] == [2000 * count for count in range(1, 7)]
    assert (report.arms["feedback"].gain.spend, report.paid.tokens) == (600, 20 * (600 + 500))
    assert (report.recommended, "cannot tell" in report.summary) == (None, True)


def test_a_small_sample_cannot_tell():
    assert compare(priced(heeds_feedback), tasks=TASKS[:2]).recommended is None


def test_where_nothing_fails_it_says_so():
    assert "no first attempt was followed" in compare(priced(lambda brief: "good")).summary


def test_the_critics_tokens_count_towards_the_attempt_that_they_serve():
    model = ScriptedModel(lambda request: ADVICE if "three sentences" in request.prompt else "bad")
    report = compare(actors.Prompt(model), "critic,panel", TASKS[:1], attempts=2)
    assert len({report.arms[name].curve[0] for name in ("retry", "critic", "panel")}) == 1
    assert report.arms["retry"].tokens < report.arms["critic"].tokens < report.arms["panel"].tokens


def test_steps_failures_and_the_checks_spending_are_shared_too():
    checked, seen = [], []

    def actor(brief):
        reflexion.record("looked")
        reflexion.charge(Usage(10))
        if brief.task.id == "1":
            raise AttemptFailed("out of turns")
        return "bad"

    def check(task, attempt):
        checked.append(task.id)
        reflexion.charge(Usage(5))
        return False

    def critic(trials):
        seen.append((trials[0].attempt.steps[0].text, trials[0].verdict.feedback))

    report = compare(actor, "mine", TASKS[:2], check, attempts=2, reflectors={"mine": critic}, concurrency=1)
    assert (checked, seen) == (["2", "2"], [("looked", "out of turns"), ("looked", "")])
    assert report.arms["mine"].tokens == report.arms["retry"].tokens == report.paid.tokens == 50


def test_arms_share_no_lessons_and_leave_the_users_alone():
    def check(task, attempt):
        return Verdict("FR" in attempt.text, feedback="country: write the ISO code, such as DE")

    made, heard, own = [], [], Lessons(":memory:", embedder="none")
    own.add("The country is an ISO code.", task="Extract the country from order 1.")
    actor = priced(lambda brief: json.dumps({"country": "FR" if "ISO" in str(brief) else "France"}))
    loop = Reflexion(actor, check, reflectors.Retry(), memory=own, sinks=[heard.append])

    def lessons():
        made.append(Lessons(":memory:", embedder="none", withhold=False))
        return made[-1]

    tasks = [f"Extract the country from order {number}." for number in range(6)]
    report = Compare(loop, "feedback,feedback+lessons,retry+lessons", lessons=lessons, concurrency=1).run_sync(tasks)
    first_tries = {name: arm.first_try for name, arm in report.arms.items()}
    assert first_tries == {"retry": 0, "feedback": 0, "feedback+lessons": 5, "retry+lessons": 0}
    assert (heard, [own.outcomes(lesson.id) for lesson in own.list()]) == ([], [[]])


def test_a_grader_decides_what_is_solved_and_shows_the_checks_false_passes():
    actor = priced(lambda brief: "good" if brief.task.id in "123" else "bad")
    report = compare(actor, tasks=TASKS[:4], grader=lambda task, attempt: task.id in "14")
    assert report.arms["retry"].solved == 2
    assert report.check == {"passed_right": 1, "passed_wrong": 2, "failed_right": 1, "failed_wrong": 0}
    assert any("2 of 3 (21% to 94%) of its passes were wrong" in note for note in report.notes)


def test_errors_stay_in_the_denominator_and_are_counted_apart():
    report = compare(priced(lambda brief: 1 / 0 if brief.task.id == "1" else "good"), tasks=TASKS[:4])
    assert (report.tasks, report.arms["feedback"].solved, report.arms["feedback"].errors) == (4, 3, 1)
    assert "ZeroDivisionError" in report.notes[-1]


def test_a_task_that_the_budget_cut_short_is_in_no_arm():
    report = compare(priced(heeds_feedback), budget=Budget(tokens=1100), concurrency=1)
    assert (report.tasks, report.planned, report.arms["retry"].tokens) == (2, 20, 600)
    assert report.notes[0].startswith("Only 2 of 20 tasks were finished: 1,100 of 1,100 tokens")


def test_a_cap_that_stops_plain_retry_from_catching_up_is_told():
    actor = priced(lambda brief: f"bad {brief.attempt}", lambda brief: 500 if brief.feedback else 100)
    report = compare(actor, tasks=TASKS[:2], budget=Budget(calls=11), concurrency=1)
    assert (report.tasks, report.arms["feedback"].gain.spend) == (2, 300)
    assert report.notes[1].startswith("Plain retry was stopped early: 11 of 11 model calls")


def test_where_every_run_errs_it_says_so():
    assert compare(lambda brief: 1 / 0, tasks=TASKS[:2]).summary.startswith("Every run ended in an error")


def test_the_report_so_far_survives_a_fatal_error():
    reports = []
    actor = priced(lambda brief: "good" if int(brief.task.id) < 4 else 1 / 0)
    loop = Reflexion(actor, is_good, reflectors.Retry())
    with pytest.raises(ModelError, match="in a row"):
        Compare(loop, concurrency=1).run_sync(TASKS, on_progress=reports.append)
    assert reports[-1].arms["retry"].solved == 3


def test_an_agent_without_tokens_is_held_to_equal_attempts():
    report = compare(heeds_feedback)
    assert (report.unit, report.arms["feedback"].gain.spend, report.recommended) == ("attempts", 2, "feedback")


def test_two_priced_models_are_held_to_equal_money():
    critic = ScriptedModel(lambda request: ADVICE, price=(30, 60))
    critic.name = "dear"
    actor = actors.Prompt(ScriptedModel(lambda request: "bad", price=(1, 2)))
    assert compare(actor, "critic", TASKS[:1], reflectors={"critic": reflectors.Critic(critic)}).unit == "money"


def test_the_estimate_calls_no_model_and_spans_the_real_cost():
    model = ScriptedModel(lambda request: f"The plus sign {len(model.requests)} is wrong. " * 30, price=(1, 2))
    plan = Compare(Reflexion(actors.Prompt(model), lambda task, attempt: Verdict(False, 0, "No."), reflectors.Retry()))
    guess = plan.estimate(TASKS[:3])
    assert model.requests == []
    paid = plan.run_sync(TASKS[:3]).paid
    assert guess.least.cost < paid.cost < guess.most.cost < 3 * paid.cost


@pytest.mark.parametrize(
    ("arms", "message"), [("feedbak", 'did you mean "feedback"'), ("critic", "needs a model"), ("x", "choose from")]
)
def test_a_wrong_arm_is_refused_at_once(arms, message):
    with pytest.raises(InputError, match=message):
        Compare(Reflexion(str, is_good, str), arms)


def test_the_page_stands_alone_and_shows_text_as_text():
    tags = []

    class Tags(HTMLParser):
        def handle_starttag(self, tag, attributes):
            tags.append(tag)

    markup = "<script>$alert(1)</script>"
    report = compare(
        priced(heeds_feedback), [markup], [Task("t", id=markup)], reflectors={markup: lambda trials: "Go."}
    )
    Tags().feed(page := replace(report, about={markup: markup}).to_html())
    assert (tags.count("figure"), {"script", "link", "img"} & set(tags)) == (3, set())
    assert not re.search(r"https?:|src=|url\(|nan", page.replace("tabular", ""))


def test_a_printed_report_is_its_table_and_its_sentence():
    lines = str(report := compare(priced(heeds_feedback), ["feedback"])).splitlines()
    assert (lines[0].split()[:2], lines[-1]) == (["Arm", "Solved"], report.summary)
    assert any(line.startswith("feedback  ") for line in lines)


def test_no_arm_is_called_the_best_when_none_solves_anything():
    report = compare(priced(lambda brief: "bad"))
    assert (report.recommended, report.summary[:23]) == (None, "No arm solved any task,")


def test_a_report_of_no_tasks_can_be_shown():
    report = compare(priced(heeds_feedback), budget=Budget(calls=1), concurrency=1)
    assert json.dumps(report.to_dict(), allow_nan=False)
    assert "No task was finished" in report.to_html()


def test_it_says_why_an_arm_that_solves_more_is_behind_and_names_the_arms_that_are():
    def answer(brief):
        return "good" if brief.attempt == 3 or brief.feedback else "bad"

    actor = priced(answer, lambda brief: 2000 if brief.feedback else 100)
    report = compare(actor, "feedback,same", attempts=2, reflectors={"same": reflectors.Retry()})
    assert (report.arms["retry"].solved, report.arms["feedback"].solved, report.recommended) == (0, 20, None)
    assert "solves more than feedback. This sample of 20 tasks cannot tell it from same" in report.summary
    assert "up to 3 attempts, and then solved 20." in report.notes[1]
    assert report.notes[2].startswith("Plain retry spent less in all than feedback.")


def test_lessons_from_a_playbook_are_not_said_to_start_empty(tmp_path):
    (tmp_path / "lessons.md").write_text("- Be good.")
    report = compare(lambda brief: "good", "once+lessons", TASKS[:1], lessons=lambda: Playbook(tmp_path, embedder=None))
    assert report.notes[-1] == "The arms with lessons use the playbook, and learn nothing new."
