import pytest
from support import verdict_on

from reflexion import InputError, Verdict
from reflexion.evaluators import Human


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        (True, Verdict(True)),
        ((0.4, "Too long."), Verdict(False, 0.4, "Too long.")),
        (("9/10", ""), Verdict(True, 0.9)),
        (Verdict(True, 0.1), Verdict(True, 0.1)),
    ],
)
def test_an_async_callback_gives_a_grade_and_a_comment(answer, expected):
    async def ask(task, attempt):
        return answer

    assert verdict_on(Human(ask), "an answer") == expected


@pytest.mark.parametrize("answer", [None, 7, "maybe", float("nan")])
def test_what_is_no_grade_is_an_error(answer):
    with pytest.raises(InputError, match="is no grade"):
        verdict_on(Human(lambda task, attempt: answer), "an answer")


def test_at_the_terminal_the_comment_reaches_the_next_attempt(cli, server):
    server.script = ["\x1b[2Jfirst", "second"]
    arguments = ("run", "Write.", *server.options, "--human", "--reflect", "feedback", "--no-memory")
    done = cli(*arguments, stdin="what?\n7\n3/10\nMake it shorter.\ny\n")
    assert (done.returncode, done.stdout, done.stderr.count("Is it good?")) == (0, "second\n", 4)
    assert "Make it shorter." in server.prompts[1]
    assert "\x1b" not in done.stderr
    assert (cli(*arguments, stdin="q\n").returncode, cli(*arguments).returncode) == (1, 2)
