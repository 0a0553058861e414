import random
import time

import pytest
from support import outputs

from reflexion import Reflexion, Task, Verdict, reflectors
from reflexion.memory import Lessons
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
    lesson, seen = simulate(lessons, 0.2, 0.8, 60, seed)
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
    assert (lessons.get(old.id).reason, teach(lessons, "USD").lessons) == (f"superseded by {new.id}", [new])


def test_in_approval_mode_a_lesson_waits_for_a_person():
    lessons = store(approval=True)
    (lesson,) = teach(lessons, "EUR").learned
    assert (teach(lessons, "EUR").lessons, lessons.get(lesson.id).status) == ([], "pending")
    lessons.approve(lesson.id, by="ada")
    assert (teach(lessons, "EUR").lessons, lessons.history(lesson.id)[-1].author) == ([lesson], "ada")


def fail_once(lessons, feedback, task=TASK):
    check = lambda task, attempt: Verdict(attempt.output == "yy", feedback=feedback)  # noqa: E731
    return Reflexion(outputs("x", "yy"), check, reflectors.Retry(), memory=lessons).run_sync(task)


def test_the_same_complaint_counts_on_the_same_lesson_after_an_edit_or_with_another_measurement():
    lessons = store(withhold=False)
    for length in (37, 41):
        fail_once(lessons, f"Price has {length} digits, maximum is 20")
    lessons.edit(lessons.list()[0].id, "Keep prices short.")
    fail_once(lessons, "Price has 50 digits, maximum is 20")
    assert [(lesson.text, lesson.count) for lesson in lessons.list()] == [("Keep prices short.", 3)]


def test_a_lesson_comes_to_apply_to_each_kind_of_task_that_teaches_it():
    lessons = store()
    for task in [f"alpha{n} beta{n}" for n in range(9)]:
        fail_once(lessons, "Prices must name their currency", task)
    assert fail_once(lessons, "Prices must name their currency", task).trials[0].brief.lessons


def test_a_test_case_is_shown_only_for_its_function():
    lessons = store()
    fail_once(lessons, "slug('A') == 'a': wanted 'a', found 'A'", "Write the Python function slug(text).")
    shown = [fail_once(lessons, "", f"Write the Python function {name}(text).").lessons for name in ("slug", "flip")]
    assert list(map(len, shown)) == [1, 0]
