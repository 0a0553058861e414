import asyncio
import random
import runpy
import time
from dataclasses import replace

import pytest
from support import ROOT, outputs

from reflexion import Budget, ModelError, Reflection, Reflexion, Task, Usage, Verdict, reflectors
from reflexion.core import ambient, events
from reflexion.journal import Journal
from reflexion.memory import Lessons
from reflexion.models import Reply
from reflexion.testing import ScriptedModel

CHECKERS = runpy.run_path(str(ROOT / "benchmarks/checkers/cases.py"))
CASES = {title: case for title, case in CHECKERS["read"]("tuning").items() if case["rule"] != "NONE"}
WITHOUT_A_RULE = {title: case for title, case in CHECKERS["read"]("tuning").items() if title not in CASES}
LOG = "== report ==\nR7 | 3 | mean() raised on [] | tests/a/b.py\nAll Finished!"
RULE = "Return nothing for an empty list."
WRONG, RIGHT = (
    "def mean(xs):\n    return sum(xs) / len(xs)",
    "def mean(xs):\n    return sum(xs) / len(xs) if xs else None",
)


def store(writer="auto", **options):
    return Lessons(":memory:", embedder=None, writer=writer, **options)


def loop_with(lessons, reflector=None, feedback=LOG, **options):
    def check(task, attempt):
        return Verdict(True, feedback="All Finished!") if attempt.output == RIGHT else Verdict(False, feedback=feedback)

    return Reflexion(outputs(WRONG, RIGHT), check, reflector or reflectors.Feedback(), memory=lessons, **options)


def texts(result):
    return [lesson.text for lesson in result.learned]


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_a_real_checker_teaches_one_clean_rule_for_two_calls_at_most(case):
    writer = ScriptedModel(lambda request: case["rule"])
    _, shown = CHECKERS["teach"](case, store(writer))
    assert len(shown) == 1
    assert shown[0] == case["rule"] or (shown[0].startswith("Avoid this error: ") and not writer.requests)
    assert [junk for junk in case["never_in_a_lesson"] if junk in shown[0]] == []
    assert len(writer.requests) <= 2


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_without_a_model_a_real_checker_teaches_no_junk_or_says_why_nothing(case):
    lessons = store()
    results, _ = CHECKERS["teach"](case, lessons)
    kept = [lesson.text for lesson in lessons.list()]
    assert [junk for junk in case["never_in_a_lesson"] if junk in str(kept)] == []
    assert len(kept) == 1 or (not kept and all(result.not_learned for result in results))


@pytest.mark.parametrize("case", WITHOUT_A_RULE.values(), ids=WITHOUT_A_RULE)
def test_without_a_model_a_check_that_has_no_rule_teaches_nothing(case):
    assert CHECKERS["teach"](case, store())[1] == []


def test_the_writer_sees_the_fix_and_not_the_target_and_is_billed_to_the_memory():
    writer = ScriptedModel(f"- {RULE}")
    result = loop_with(store(writer)).run_sync(Task("Write mean(xs) for ada@example.com.", target="GOLD"))
    assert (texts(result), result.usage["memory"].calls) == ([RULE], 1)
    assert [part in writer.prompts[0] for part in (WRONG, LOG, RIGHT, "GOLD", "ada@")] == [True] * 3 + [False] * 2


def test_the_reflectors_model_is_the_writer_unless_that_is_switched_off():
    assert texts(loop_with(store(), reflectors.Auto(ScriptedModel(RULE))).run_sync("Write mean.")) == [RULE]
    assert texts(loop_with(store(None), reflectors.Auto(ScriptedModel(RULE))).run_sync("Write mean.")) == []


@pytest.mark.parametrize("reply", ["NONE", "**NONE**", "None.", "NONE\nThe fault is this answer's alone."])
def test_none_leaves_nothing_and_the_journal_says_so(reply):
    journal = Journal(":memory:")
    result = loop_with(store(ScriptedModel(reply)), feedback="It is just not right", sinks=[journal]).run_sync(
        "Write it."
    )
    assert texts(result) == []
    assert [one.reason for one in journal.result(result.run_id).not_learned] == ["the writer found no general rule"]


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        ("Never write return sum(xs) / len(xs) alone.", "part of one answer"),
        ("Guard mean against empty input.", "this task's alone"),
        ("Ask Ann Berg about empty lists.", "this task's alone"),
        ("Tell [email] about empty lists.", "personal detail"),
        ("R7 | 3 | mean() raised on [] | tests/a/b.py", "check's log"),
        ("All Finished!", "too short"),
        ("Handle empty lists by returning (as the", "cut off"),
        (Reply("Handle empty lists by returning", Usage(), cut_off=True), "cut off"),
        ("Handle empty lists. " * 20, "over 300"),
    ],
)
def test_a_rule_that_holds_what_no_lesson_may_is_refused_with_the_reason(reply, reason):
    result = loop_with(store(ScriptedModel([reply]))).run_sync("Write mean(xs) for Ann Berg.")
    assert texts(result) == []
    assert reason in result.not_learned[0].reason


@pytest.mark.parametrize(
    ("task", "wrong", "right", "rule"),
    [
        ("田中様に返信してください。", "田中様、了解。", "田中様、承知しました。", "田中様には丁寧な言葉を使う。"),
        ("Ответь клиенту Иванову.", "Привет, друг.", "Добрый день, друг.", "Обращайся к Иванову вежливо."),
    ],
)
def test_a_name_from_the_task_is_seen_in_any_script(task, wrong, right, rule):
    check = lambda task, attempt: Verdict(attempt.output == right, feedback="x | y")  # noqa: E731
    loop = Reflexion(outputs(wrong, right), check, reflectors.Feedback(), memory=store(ScriptedModel(rule)))
    assert texts(loop.run_sync(task)) == []


LINT = {
    "tabs": ("T1 | {n} | tab found near '{word}'", "Indent with spaces, never with tabs."),
    "long": ("L2 | {n} | statement '{word}' spans {n} lines", "Keep each statement on few lines."),
    "case": ("C3 | {n} | name '{word}' has capitals", "Write every name without capitals."),
}


def test_a_hundred_tasks_that_break_three_rules_cost_six_calls_at_most():
    rng = random.Random(0)
    writer = ScriptedModel(
        lambda request: "\n".join(rule for line, rule in LINT.values() if line[:4] in request.prompt) or "NONE"
    )
    lessons = store(writer, withhold=False)

    def check(task, attempt):
        broken = () if attempt.output == "clean" else task.tags
        lines = [LINT[name][0].format(n=rng.randrange(99), word=attempt.output) for name in broken]
        return Verdict(attempt.output == "clean", feedback="\n".join([f"== {attempt.output} ==", *lines, "Done!"]))

    async def all_at_once(loop, tasks):
        await asyncio.gather(*map(loop.run, tasks))

    loop = Reflexion(lambda brief: "clean" if brief.feedback else f"v{brief.task.id}", check, str, memory=lessons)
    tasks = [Task(f"Job {n}", id=n, tags=rng.sample(sorted(LINT), rng.randint(1, 3))) for n in range(100)]
    for start in range(0, 100, 4):
        asyncio.run(all_at_once(replace(loop, reflector=reflectors.Feedback()), tasks[start : start + 4]))
    assert sorted(lesson.text for lesson in lessons.list()) == sorted(rule for _, rule in LINT.values())
    assert len(writer.requests) <= 6


def test_a_check_that_never_holds_a_rule_is_asked_about_less_and_less():
    writer = ScriptedModel(lambda request: "NONE")
    lessons = store(writer)
    for number in range(40):
        loop_with(lessons, feedback=f"x | expected {'abcdefgh'[number % 8] * (3 + number)}").run_sync(f"Task {number}")
    assert len(writer.requests) <= 6


def test_a_new_complaint_beside_a_known_one_is_asked_about():
    writer = ScriptedModel([RULE, "Give every function a docstring."])
    lessons = store(writer)
    loop_with(lessons).run_sync("Write it.")
    result = loop_with(lessons, feedback=f"{LOG}\nD1 | 1 | docstring is missing").run_sync("Write another.")
    assert (texts(result), RULE in writer.prompts[1]) == ([RULE, "Give every function a docstring."], True)


@pytest.mark.parametrize("budget", [Budget(calls=1), Budget(seconds=0.5)])
def test_the_writer_keeps_to_the_budget_and_the_pass_stands(budget):
    class Slow(ScriptedModel):
        async def complete(self, request):
            await asyncio.sleep(30)

    def actor(brief):
        if brief.attempt == 2:
            ambient.book(Usage(5))
        return RIGHT if brief.attempt == 2 else WRONG

    started = time.monotonic()
    result = replace(loop_with(store(Slow([])), budget=budget), actor=actor).run_sync("Write it.")
    assert (result.passed, result.warnings, "memory" in result.usage) == (True, (), False)
    assert "budget" in result.not_learned[0].reason
    assert time.monotonic() - started < 25, "it waited for the writer"


def test_a_writer_that_is_down_costs_a_warning_and_is_asked_again_next_time():
    lessons = store(ScriptedModel([ModelError("it is down"), RULE]))
    first, second = (loop_with(lessons).run_sync("Write it.") for _ in range(2))
    assert ("the writer failed" in first.warnings[0], texts(first), texts(second)) == (True, [], [RULE])


def test_a_run_that_is_killed_after_the_writers_reply_does_not_pay_again():
    heard = []
    loop_with(store(ScriptedModel(RULE)), sinks=[heard.append]).run_sync("Write it.")
    paid = next(n for n, event in enumerate(heard) if isinstance(event, events.Charged) and event.role == "memory")
    writer = ScriptedModel([])
    result = asyncio.run(loop_with(store(writer)).resume(heard[0].task, heard[: paid + 1]))
    assert (texts(result), writer.requests, result.usage["memory"].calls) == ([RULE], [], 1)


def test_a_critics_reflection_goes_to_the_writer_or_without_one_is_kept():
    critic = lambda trials: Reflection(RULE, source="critic")  # noqa: E731
    writer = ScriptedModel("Handle empty input first.")
    assert texts(loop_with(store(), critic).run_sync("Write it.")) == [RULE]
    assert texts(loop_with(store(writer), critic).run_sync("Write it.")) == ["Handle empty input first."]
    assert RULE in writer.prompts[0]


def test_an_outside_agents_reflection_stands_in_for_the_writer():
    writer = ScriptedModel([])
    result = loop_with(store(writer), lambda trials: Reflection(RULE, source="agent")).run_sync("Write it.")
    assert (texts(result), writer.requests) == ([RULE], [])


def test_a_complaint_that_got_poor_replies_is_asked_about_again_later():
    writer = ScriptedModel(["NONE", "NONE", RULE])
    lessons = store(writer)
    learned = [texts(loop_with(lessons).run_sync(f"Task {number}")) for number in range(9)]
    assert (learned, len(writer.requests)) == ([*[[]] * 8, [RULE]], 3)
