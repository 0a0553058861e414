import random
import time

import pytest
from support import outputs

from reflexion import Reflexion, Task, Verdict, reflectors
from reflexion.background import review
from reflexion.journal import Journal
from reflexion.memory import Lessons, harm
from reflexion.memory.lesson import Outcome
from reflexion.memory.usefulness import Usefulness

TASK = "Round these prices"


def store(**options):
    return Lessons(":memory:", embedder=None, **options)


def simulate(lessons, with_it, without, runs, seed=0):
    """Runs whose first try passes at these rates. Returns the lesson, and whether each run was shown it."""
    lesson, rng = lessons.add("Round prices up"), random.Random(seed)
    loop = Reflexion(
        lambda brief: rng.random() < (with_it if brief.lessons else without),
        lambda t, a: a.output,
        str,
        attempts=1,
        memory=lessons,
    )
    seen = [bool(loop.run_sync(TASK).lessons) for _ in range(runs)]
    return lessons.get(lesson.id), seen


@pytest.mark.parametrize("seed", range(5))
def test_a_harmful_lesson_retires_itself_with_the_reason_and_is_not_taken_back(seed):
    lessons = store(seed=seed)
    lesson, seen = simulate(lessons, 0, 0.8, 60, seed)
    assert (lesson.status, seen[:3], lesson.recalls <= 40) == ("retired", [True] * 3, True)
    assert lesson.reason.startswith("harmful: ")
    assert "95% interval" in lesson.reason
    assert lessons.add("Round prices up").status == "retired"


@pytest.mark.parametrize("seed", range(3))
def test_a_helpful_lesson_survives(seed):
    lesson, _ = simulate(store(seed=seed), 0.6, 0.2, 200, seed)
    assert (lesson.status, lesson.recalls) == ("active", 200)
    assert lesson.usefulness.gain > 0


def test_withholding_is_rare_while_runs_pass_and_up_to_half_while_they_fail():
    assert simulate(store(), 1, 0, 200)[1].count(False) <= 10
    assert 75 <= simulate(store(), 0, 0, 200)[1].count(False) <= 120


def test_withholding_is_seeded_and_can_be_switched_off():
    first, again, other = (simulate(store(seed=seed), 0, 0, 30)[1] for seed in (1, 1, 2))
    assert first == again != other
    assert all(simulate(store(withhold=False), 0, 0, 30)[1])


def test_a_withheld_lesson_stays_away_for_the_whole_run():
    lessons = store()
    lessons.add("Round prices up")
    loop = Reflexion(lambda brief: brief.attempt, lambda t, a: False, reflectors.Retry(), memory=lessons)
    patterns = {tuple(bool(trial.brief.lessons) for trial in loop.run_sync(TASK).trials) for _ in range(20)}
    assert patterns == {(True,) * 3, (False,) * 3}


def test_a_lesson_that_the_check_asks_for_is_shown_at_once_and_seldom_withheld_again():
    def actor(brief):
        return "Dear Sam. Yours, Elm" if brief.lessons or brief.feedback else "Dear Sam."

    def check(task, attempt):
        faults = ['The letter must end with "Yours, Elm".'] * ("Elm" not in attempt.text)
        faults += ["The letter must rhyme."] * (task.id != "first")
        return Verdict(not faults, feedback="\n".join(faults))

    lessons = store()
    Reflexion(actor, check, reflectors.Feedback(), memory=lessons).run_sync(Task("Write a letter", id="first"))
    loop = Reflexion(actor, check, reflectors.Retry(), attempts=2, memory=lessons)
    seen = [[bool(trial.brief.lessons) for trial in loop.run_sync("Write a letter").trials] for _ in range(40)]
    (lesson,) = lessons.list()
    assert 1 <= seen.count([False, True]) == lesson.usefulness.needed == 40 - seen.count([True, True]) <= 3


def test_an_error_is_on_the_record_and_counts_for_nothing():
    lessons = store()
    lesson = lessons.add("Round prices up")
    with pytest.raises(OSError, match="outage"):
        Reflexion(outputs(OSError("outage")), lambda t, a: True, str, memory=lessons).run_sync(TASK)
    assert (lessons.outcomes(lesson.id)[0].outcome, lessons.get(lesson.id).usefulness.shown) == (None, 0)


def test_the_interval_matches_newcombes_worked_example():
    assert Usefulness(70, 56, 80, 48).interval == pytest.approx((0.0524, 0.3339), abs=1e-4)


def test_a_restored_or_edited_lesson_is_measured_afresh():
    lessons = store()
    lesson, _ = simulate(lessons, 0, 1, 30)
    assert lessons.approve(lesson.id).status == "active"
    lesson, _ = simulate(lessons, 1, 1, 2)
    assert (lesson.status, lesson.usefulness) == ("active", Usefulness(2, 2))


def test_expired_stale_and_surplus_lessons_are_retired_with_the_reason(monkeypatch):
    lessons, now = store(stale_days=100, cap=3), time.time()
    brief, idle = lessons.add("Rule one", ttl_days=1), lessons.add("Rule two")
    monkeypatch.setattr(time, "time", lambda: now + 101 * 86_400)
    assert [(one.id, one.reason) for one in lessons.prune()] == [
        (brief.id, "expired"),
        (idle.id, "stale: not used for 100 days"),
    ]
    assert lessons.add("Rule two").status == "active", "a lesson that is confirmed again comes back"
    disliked = lessons.vote(lessons.add("Rule three").id, "down")
    for text in ("Rule four", "Rule five"):
        lessons.add(text)
    assert (lessons.get(disliked.id).reason, len(lessons.list(status="active"))) == ("over the cap of 3", 3)


def test_three_votes_down_retire():
    lessons = store()
    lesson = lessons.add("Rule")
    assert [lessons.vote(lesson.id, "down").status for _ in range(3)] == ["active", "active", "retired"]


def teach(lessons, ending):
    rule = f'end with "{ending}"'
    loop = Reflexion(
        lambda brief: f"5 {ending}" if rule in str(brief) else "5",
        lambda task, attempt: Verdict(ending in attempt.output, feedback=rule),
        reflectors.Feedback(),
        memory=lessons,
    )
    return loop.run_sync(TASK)


def test_a_newer_confirmed_lesson_supersedes_an_older_one():
    lessons = store()
    (old,), (new,) = teach(lessons, "EUR").learned, teach(lessons, "USD").learned
    assert lessons.get(old.id).reason.startswith("superseded")
    assert teach(lessons, "USD").lessons == [new]


def test_in_approval_mode_a_lesson_waits_for_a_person():
    lessons = store(approval=True)
    (lesson,) = teach(lessons, "EUR").learned
    assert (teach(lessons, "EUR").lessons, lessons.get(lesson.id).status) == ([], "pending")
    lessons.approve(lesson.id, by="ada")
    assert (teach(lessons, "EUR").lessons, lessons.history(lesson.id)[-1].author) == ([lesson], "ada")


def fail_once(lessons, feedback, task=TASK, wrong="x"):
    check = lambda task, attempt: Verdict(attempt.output == "yy", feedback=feedback)  # noqa: E731
    return Reflexion(outputs(wrong, "yy"), check, reflectors.Retry(), memory=lessons).run_sync(task)


def test_the_same_complaint_counts_on_the_same_lesson_after_an_edit_or_with_another_measurement():
    lessons = store(withhold=False)
    for length in (37, 41):
        fail_once(lessons, f"Price has {length} digits, maximum is 20", wrong="x" * length)
    lessons.edit(lessons.list()[0].id, "Keep prices short.")
    fail_once(lessons, "Price has 50 digits, maximum is 20", wrong="x" * 50)
    assert [(lesson.text, lesson.count) for lesson in lessons.list()] == [("Keep prices short.", 3)]


def test_a_lesson_that_does_nothing_is_seldom_called_harmful_though_it_is_tested_after_every_run():
    def is_ever_harmful(seed):
        rng, seen = random.Random(seed), []
        for number in range(60):  # the tasks get harder, which must not be put down to the lesson
            passed = rng.random() < 0.9 - number / 80
            seen.append(Outcome("", 0, 1, rng.random() >= 0.5, "passed" if passed else "failed", chance=0.5))
            if harm.is_shown_by(seen, 0):
                return True
        return False

    assert sum(map(is_ever_harmful, range(300))) <= 3


def report_as(lessons, user, harmed):
    loop = Reflexion(
        lambda brief: not (harmed and brief.lessons), lambda t, a: a.output, str, attempts=1, memory=lessons
    )
    return bool(loop.run_sync(Task(TASK, user=user)).lessons)


def test_one_users_reports_take_a_shared_lesson_from_that_user_alone():
    lessons = store()
    lesson = lessons.add("Round prices up", user="*")
    seen = [(report_as(lessons, "eve", True), report_as(lessons, "ada", False)) for _ in range(60)]
    by_eve, by_ada = zip(*seen, strict=True)
    assert lessons.get(lesson.id).status == "active"
    assert not any(by_eve[40:])
    assert by_ada.count(False) <= 4


def test_a_shared_lesson_that_harms_several_users_is_retired():
    lessons = store()
    lesson = lessons.add("Round prices up", user="*")
    for number in range(45):
        report_as(lessons, f"user {number % 3}", True)
    assert lessons.get(lesson.id).reason.startswith("harmful")


@pytest.mark.parametrize(("other_runs", "status"), [(0, "retired"), (1, "active")])
def test_an_overruled_pass_takes_its_lesson_along_unless_another_run_confirmed_it(other_runs, status):
    journal = Journal("s.db")
    lessons = Lessons(journal.store, embedder=None)
    check = lambda task, attempt: Verdict(attempt.output == "yy", feedback="Prices must name their currency")  # noqa: E731
    loop = Reflexion(outputs("x", "yy"), check, reflectors.Retry(), memory=lessons, sinks=[journal])
    first, *_ = [loop.run_sync(TASK) for _ in range(1 + other_runs)]
    review.feedback(journal, lessons, first.run_id, Verdict(False), None)
    lessons.learn(journal.result(first.run_id))
    (lesson,) = lessons.list()
    assert (lesson.status, lesson.count) == (status, other_runs)
    loop.run_sync(TASK)
    assert [one.status for one in lessons.list()] == ["active"], "a new confirmation brings it back"
