"""Keys stay home, and a task's target reaches only a check that asks for it."""

import re
import sys
from pathlib import Path

import pydantic_ai
import pytest
from support import once, verdict_on

from reflexion import InputError, Verdict, adapters, evaluators
from reflexion.core import secrets

KEYS = {"OPENAI_API_KEY": "made-up-1", "REFLEXION_API_KEY": "made-up-2", "SHOP_DB_PASSWORD": "made-up-3"}
SEEN = 'echo "seen:" ${OPENAI_API_KEY:+theirs} ${REFLEXION_API_KEY:+ours} ${SHOP_DB_PASSWORD:+other}'
PEEK = "import json, os\nprint(json.load(open(os.environ['REFLEXION_' + 'TASK'])).get('target', 'hidden'))"


@pytest.fixture(autouse=True)
def _keys(_apart_from_the_user, monkeypatch):
    for name, value in KEYS.items():
        monkeypatch.setenv(name, value)


@pytest.mark.parametrize(
    ("passed", "by_the_check", "by_the_agent"),
    [
        ((), "seen: other", "seen: theirs other"),
        (("OPENAI_API_KEY", "REFLEXION_API_KEY"), "seen: theirs ours other", "seen: theirs ours other"),
    ],
)
def test_a_command_gets_only_the_keys_that_it_is_meant_to(passed, by_the_check, by_the_agent):
    assert verdict_on(evaluators.Command(SEEN, pass_env=passed), "x").feedback == by_the_check
    assert once(adapters.Shell(SEEN, pass_env=passed)).output == by_the_agent


def test_no_secret_goes_to_the_model_as_feedback(cli, server):
    server.script = ["anything"]
    done = cli("run", "t", *server.options, "--check", "env | grep made-up; false", "--pass-env", "OPENAI_API_KEY")
    assert (done.returncode, "made-up" in str(server.prompts)) == (1, False)
    assert "OPENAI_API_KEY=[OPENAI_API_KEY]" in server.prompts[1]


def test_the_feedback_of_any_check_is_masked(monkeypatch):
    monkeypatch.setenv("DATABASE_URL", "postgresql://app:made-up-4@db/x")
    verdict = verdict_on(lambda task, attempt: Verdict(False, feedback="made-up-3 at app:made-up-4@db"), "x")
    assert "made-up" not in verdict.feedback


def test_every_key_that_a_provider_reads_is_kept_from_a_check():
    sources = "".join(path.read_text() for path in Path(pydantic_ai.__file__).with_name("providers").glob("*.py"))
    names = set(re.findall(r"\b[A-Z][A-Z_]+_API_KEY\b", sources))
    assert len(names) > 20
    assert secrets.for_a_check(dict.fromkeys(names, "x"), ()) == {}


def test_a_value_in_place_of_a_name_is_refused_without_being_shown():
    with pytest.raises(InputError, match="names of variables") as caught:
        evaluators.Command("true", pass_env=["OPENAI_API_KEY=made-up-1"])
    assert "made-up" not in str(caught.value)


@pytest.mark.parametrize(
    ("command", "options", "shown"),
    [
        ("{python} {{}}", {}, "hidden"),
        ("{python} {{}}", {"pass_env": "REFLEXION_TASK"}, "GOLD"),
        ("test -f $REFLEXION_TASK && {python} {{}}", {}, "GOLD"),
        ("{python} check.py", {}, "GOLD"),
        ("{python} -m check", {}, "GOLD"),
        ("sh outer.sh", {}, "GOLD"),
    ],
)
def test_the_target_reaches_a_check_that_asks_for_it(command, options, shown):
    Path("check.py").write_text(PEEK.replace("' + '", ""))
    Path("outer.sh").write_text(f"{sys.executable} check.py")
    check = evaluators.Command(command.format(python=sys.executable), **options)
    assert verdict_on(check, PEEK, "GOLD").feedback == shown
