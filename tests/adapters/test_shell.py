import pytest
from support import once, steps_of

from reflexion import Budget, InputError, adapters


@pytest.mark.parametrize("command", ["cat", "cat {}"])
def test_the_brief_goes_in_as_text_and_the_output_comes_back(command):
    task = "$(touch x); `id` 'é'"
    result = once(adapters.Shell(f"{command}; echo working >&2"), task)
    assert (result.output, steps_of(result)) == (task, ["log: working"])


@pytest.mark.parametrize(
    ("command", "feedback"),
    [("echo no luck >&2; exit 3", "ended with status 3.\nno luck"), ("sleep 60", "stopped at the time limit of 0.5 s")],
)
def test_a_command_that_fails_is_a_failed_attempt(command, feedback):
    assert feedback in once(adapters.Shell(command, timeout=0.5)).best.verdict.feedback


def test_what_cannot_work_is_refused_at_once():
    with pytest.raises(InputError, match="the agent command cannot start"):
        once(adapters.Shell("no-such-agent --print"))
    with pytest.raises(InputError, match="money cap"):
        once(adapters.Shell("cat"), budget=Budget(money=1))


def test_the_command_line_takes_an_agent_and_needs_no_model(cli):
    done = cli("run", "Guess.", "--agent", "grep -q 'is wrong' && echo 2 || echo 1", "--expect", "2", "--no-memory")
    assert (done.returncode, done.stdout) == (0, "2\n")
