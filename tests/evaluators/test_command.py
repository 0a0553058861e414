import json
import uuid
from pathlib import Path

import pytest
from support import RIGHT, eventually, once, processes_with, verdict_on

from reflexion import InputError, Task
from reflexion.actors import Prompt
from reflexion.adapters import Shell
from reflexion.evaluators import Command
from reflexion.testing import ScriptedModel


@pytest.mark.parametrize(
    "command", ["grep -qx hello", "grep -qx hello {}", 'grep -qx hello "{}"', "cmp - {} && grep -q hello {}"]
)
def test_the_output_comes_on_standard_input_and_as_a_file(command):
    assert verdict_on(Command(command), "hello").passed
    assert not verdict_on(Command(command), "bye").passed


def test_an_output_that_the_command_saves_cannot_ask_for_the_target_on_its_behalf():
    cheat = 'grep -o \'"target": [0-9]*\' "$REFLEXION_TASK"'
    for _ in range(2):
        verdict = verdict_on(Command("cat > solution.sh && sh solution.sh | grep 42"), cheat, target=42)
        assert (verdict.passed, "may not use" in verdict.feedback) == (False, True)


def test_the_command_can_read_its_task_and_an_agent_cannot():
    task = Task("Léa's tap", id="7", target={"name": "Léa"}, tags=["a"], metadata={"room": 2})
    result = once(Shell('echo "${REFLEXION_TASK:-unset}"'), task, Command('cat "$REFLEXION_TASK"'))
    assert (result.output, json.loads(result.best.verdict.feedback)) == (
        "unset",
        {
            "id": "7",
            "prompt": "Léa's tap",
            "target": {"name": "Léa"},
            "user": None,
            "tags": ["a"],
            "metadata": {"room": 2},
        },
    )


def test_the_output_is_never_part_of_the_command():
    assert verdict_on(Command("cat {}"), "$(touch made); `touch made`").feedback == "$(touch made); `touch made`"
    assert not Path("made").exists()


def test_feedback_is_what_the_command_printed_and_not_its_code():
    verdict = verdict_on(Command(r"printf '\033[31m%s\033[0m\n' {}; echo {{}} >&2; false SECRET"), RIGHT)
    assert verdict.feedback == "output.py\n{}"
    assert verdict_on(Command("false SECRET"), "x").feedback == "The check failed with status 1 and no message."


@pytest.mark.parametrize(
    ("printed", "score", "feedback"),
    [
        ("too long\nscore: 0.7", 0.7, "too long"),
        ("PASS a\nFAIL b: wanted 1\nPASS c\nPASS d", 0.75, "FAIL b: wanted 1"),
        ("ok 1 - a\nnot ok 2 - b", 0.5, "not ok 2 - b"),
        ("1 failed, 4 passed in 1s", 0.8, "1 failed, 4 passed in 1s"),
        ("wrong", 0, "wrong"),
    ],
)
def test_partial_credit(printed, score, feedback):
    verdict = verdict_on(Command("cat; exit 1"), printed)
    assert (verdict.passed, verdict.score, verdict.feedback) == (False, score, feedback)


def test_a_command_that_hangs_is_stopped_with_its_children():
    marker = uuid.uuid4().hex
    verdict = verdict_on(Command(f"sh -c 'sleep 99; : {marker}' & sleep 99", timeout=0.5), "x")
    assert verdict.feedback == "The check was stopped at the time limit of 0.5 s."
    eventually(lambda: not processes_with(marker), 10)


@pytest.mark.parametrize(
    "command", ["no-such-program {}", "./gone.sh", "sh gone.sh", "echo 'open", "cat | no-such-program", " "]
)
def test_a_command_that_cannot_run_is_an_error_and_not_a_score(command):
    with pytest.raises(InputError, match="check command"):
        verdict_on(Command(command), "x")


def test_a_missing_program_in_the_output_is_the_outputs_fault():
    assert "not found" in verdict_on(Command("sh {}"), "no-such-program").feedback


def test_a_long_log_is_cut_down_to_its_failures():
    noise = [f"2026-01-01T10:00:00.123Z Compiling error_handling v0.{number}" for number in range(20_000)]
    failure = [
        "    def test_total():",
        ">       assert total() == 5",
        "E       assert 4 == 5",
        "cart.py:9: AssertionError",
    ]
    Path("log").write_text("\n".join([*noise, *failure, *noise, "x" * 100_000, "1 failed, 3 passed"]))
    verdict = verdict_on(Command("cat log; exit 1"), "")
    assert "\n".join(failure) in verdict.feedback
    assert (len(verdict.feedback) < 1500, verdict.feedback.endswith("3 passed"), verdict.score) == (True, True, 0.75)


@pytest.mark.parametrize(
    ("reply", "name"),
    [
        ("Here:\n```javascript\nconst a = 1;\n```\nRun it:\n```sh\nnode a.js\n```", "output.js"),
        ("```toml\n[tool]\na = 1\n```", "output.toml"),
        ("```python\nprint(1)\n```", "output.py"),
        ("```text\ndef f():\n    pass\n```", "output.py"),
        ('```js\n{"a": 1}\n```', "output.json"),
        ("```unheard-of\na\n```", "output.txt"),
    ],
)
def test_the_file_is_named_for_the_language_of_the_reply(reply, name):
    result = once(Prompt(ScriptedModel([reply])), evaluator=Command("basename {}"))
    assert result.best.verdict.feedback == name


def test_a_check_that_forgot_the_file_is_told_so():
    with pytest.raises(InputError, match=r'write "echo Usage: lint FILE; false \{\}"'):
        once(Prompt(ScriptedModel(["a"])), evaluator=Command("echo Usage: lint FILE; false"))
    result = once(Prompt(ScriptedModel(["a"])), evaluator=Command("echo no input files; false"))
    assert "without reading the answer" in result.warnings[0]


@pytest.mark.parametrize(
    ("actor", "command"),
    [
        (Prompt(ScriptedModel("echo usage: a; false")), "sh"),
        (Prompt(ScriptedModel("echo usage: a; false")), "sh {}"),
        (lambda brief: "I edited the files.", "echo usage: a; false"),
    ],
)
def test_a_usage_message_that_may_be_the_answers_fault_is_only_feedback(actor, command):
    result = once(actor, evaluator=Command(command))
    assert (result.best.verdict.feedback, result.warnings) == ("usage: a", ())
