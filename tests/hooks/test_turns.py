"""A conversation's hooks, with real git, ruff and pytest."""

import json
from pathlib import Path

import pytest

BAD = "import os\nfrom datetime import datetime\n\n\ndef receipt():\n    print(datetime.now())\n"
GOOD = "from datetime import UTC, datetime\n\n\ndef receipt():\n    return datetime.now(UTC)\n"
CODES = ("F401", "T201", "DTZ005")
NO_TODO = "! grep -rn --include=*.txt TODO ."


def test_three_house_rules_are_learned_and_told_to_the_next_conversation_in_this_repository_alone(new_repository):
    shop = new_repository()
    assert shop.start() == ""
    shop.ask()
    sent_back = shop.stop({"receipt.py": BAD})
    assert (sent_back.keys(), sent_back["decision"]) == ({"decision", "reason"}, "block")
    assert all(code in sent_back["reason"] for code in CODES)
    assert "Rule:" not in sent_back["reason"]
    assert "Learned" in shop.stop({"receipt.py": GOOD})["systemMessage"]
    told = shop.start("two")
    assert all(code in told for code in CODES)
    shop.ask("Add a refund.", "two")
    assert shop.stop({"refund.py": "AMOUNT = 1\n"}, "two") == {}
    first, second = shop.runs
    assert (first.task.prompt, first.attempt, len(first.learned), "+import os" in first.trials[0].attempt.text) == (
        "Add a receipt.",
        2,
        3,
        True,
    )
    assert (second.attempt, len(second.lessons), "receipt" in second.output) == (1, 3, False)
    assert [lesson.usefulness.shown_passed for lesson in shop.lessons.list()] == [1, 1, 1]
    assert (shop.git("diff", "--cached"), shop.git("count-objects").split()[0]) == ("", "5")
    assert new_repository("other").start() == ""


@pytest.mark.parametrize("agent", ["codex", "gemini"])
def test_without_findings_the_agent_states_the_rule_and_it_is_screened(new_repository, agent):
    check = "if grep -q '[0-9][.][0-9]' price.txt; then echo 'E: bad amount at 0x7f3a2c10 {ledger.c}'; exit 1; fi"
    shop = new_repository(agent=agent, check=check, files={"price.txt": "0"})
    shop.ask("Set the price of the Aurora lamp.")
    reason = shop.stop({"price.txt": "12.5"})["reason"]
    assert '"Rule: "' in reason
    shop.ask(reason)  # as an agent does that takes it for a new request
    shop.stop({"price.txt": "1250"}, says="Done.\n**Rule:** Amounts are whole cents.\nRule: Ask ann@example.com first.")
    assert [lesson.text for lesson in shop.lessons.list()] == ["Amounts are whole cents."]


def test_a_turn_that_changes_nothing_runs_no_check_and_leaves_no_run(new_repository):
    shop = new_repository(check="touch ../checked")
    shop.write({"draft.py": "the user's own"})
    shop.ask("What does total do?")
    assert shop.stop({"__pycache__/shop.pyc": "left by a test run"}) == {}
    assert (Path("../checked").exists(), shop.runs) == (False, [])


def test_what_failed_before_the_turn_is_not_blamed_on_it(new_repository):
    shop = new_repository(check="ruff check --no-cache .; pytest -q -p no:cacheprovider")
    shop.commit({"old.py": "import os\n"})
    shop.write({"test_old.py": "def test_old():\n    assert 1 == 2\n"})
    shop.ask()
    told = shop.stop({"old.py": "# moved down\nimport os\n"})
    assert (list(told), "not from this turn" in told["systemMessage"]) == (["systemMessage"], True)
    shop.ask()
    reason = shop.stop({"new.py": "import os\n", "shop.py": "def total(cents):\n    return 0\n"})["reason"]
    assert [name in reason for name in ("new.py", "test_total", "old.py", "test_old")] == [True, True, False, False]


def test_old_lines_of_a_plain_log_are_not_blamed_either(new_repository):
    shop = new_repository(check=NO_TODO, files={"a.txt": "TODO old\n"})
    shop.ask()
    reason = shop.stop({"a.txt": "first\nTODO old\n", "b.txt": "TODO new\n"})["reason"]
    assert ("TODO new" in reason, "TODO old" in reason) == (True, False)
    assert "decision" not in shop.stop({"b.txt": "done\n"})


@pytest.mark.parametrize(
    ("changes", "ending"),
    [(["TODO a", "TODO b", "TODO c"], "attempts"), (["TODO a"] * 3, "stalled"), (["TODO a", "ok"], "gave_up")],
)
def test_the_agent_is_let_go_by_the_usual_rules_and_nothing_is_learned(new_repository, changes, ending):
    shop = new_repository(check=NO_TODO, files={"a.txt": "ok"})
    shop.ask()
    blocked = ["decision" in shop.stop({"a.txt": text}) for text in changes]
    assert blocked == [True] * (len(changes) - 1) + [False]
    assert ([run.stop_reason for run in shop.runs], shop.lessons.list()) == ([ending], [])


def test_a_turn_that_the_user_interrupts_is_recorded_at_the_next(new_repository):
    shop = new_repository(check=NO_TODO, files={"a.txt": "ok"})
    shop.ask()
    shop.stop({"a.txt": "TODO"})
    shop.ask("Never mind.")
    assert [run.stop_reason for run in shop.runs] == ["interrupted"]


def test_two_agents_in_one_repository_answer_each_for_their_own_files(new_repository, tmp_path):
    shop = new_repository(check=NO_TODO, files={"a.txt": "ok"})
    logs = {name: tmp_path / f"{name}.jsonl" for name in ("one", "two", "three")}
    for name, log in logs.items():
        log.write_text(json.dumps({"earlier": "one.txt two.txt"}))
        shop.ask(f"Task {name}", name, transcript_path=str(log))
        if name != "three":
            log.write_text(log.read_text() + json.dumps({"file_path": str(shop.root / f"{name}.txt")}))
    shop.write({"one.txt": "fine", "two.txt": "TODO"})
    answers = {name: shop.stop((), name, transcript_path=str(log)) for name, log in logs.items()}
    assert ["decision" in answer for answer in answers.values()] == [False, True, False]
    assert [(run.task.prompt, "two.txt" in run.output) for run in shop.runs] == [("Task one", False)]


def test_a_fault_of_ours_lets_the_agent_go_on_and_is_told_once(new_repository, tmp_path):
    shop = new_repository(check="no-such-program --all")
    answers = []
    for text in ("a", "b"):
        shop.ask()
        answers.append(shop.stop({"a.txt": text}))
    assert (answers[0].keys(), "no-such-program" in answers[0]["systemMessage"]) == ({"systemMessage"}, True)
    assert answers[1] == {}
    (tmp_path / "home/reflexion.db").write_text("no database" * 100)
    assert "stepped aside" in shop.call("SessionStart")["systemMessage"]
    assert "stepped aside" in shop.call("Stop", stdin=b"not JSON")["systemMessage"]


def test_the_start_has_the_playbook_and_lessons_of_any_wording_within_the_agents_limit(new_repository):
    shop = new_repository(files={"playbook/lessons.md": "- Name each migration by its date.\n"})
    shop.lessons.import_({"text": f"Give the widget called number {number} its own label."} for number in range(400))
    shop.lessons.add("Money must be integer cents.")
    fields = {"session_id": "s", "cwd": str(shop.root / "playbook"), "hook_event_name": "SessionStart"}
    answer = shop.call("SessionStart", stdin=b"\xef\xbb\xbf" + json.dumps(fields).encode())
    told = answer["hookSpecificOutput"]["additionalContext"]
    assert ("by its date" in told, "integer cents" in told, 3000 < len(told) < 8000) == (True, True, True)
