import pytest
from support import verdict_on

from reflexion import InputError, Step
from reflexion.evaluators import Heuristics


def steps(*pairs):
    return [step for action, seen in pairs for step in (Step("action", action), Step("observation", seen))]


@pytest.mark.parametrize(
    ("options", "pairs", "feedback"),
    [
        ({}, [("next", "page 1"), ("next", "page 2"), ("next", "page 3")], ""),
        ({}, [("north", "hall"), ("south", "yard")] * 3, '"north" had the same result 3 times'),
        ({"max_repeats": None}, [("wait", "")] * 5, ""),
        ({"max_actions": 1}, [("a", "1"), ("b", "2")], "at most 1 actions, not 2"),
        ({"min_actions": 1}, [], "at least 1 action"),
        ({}, [(name, "Error: no") for name in "abc"], "3 actions in a row failed"),
        ({}, [("a", "Error"), ("b", "Error"), ("c", "fine"), ("d", "Error")], ""),
        ({"forbidden": {r"rm -rf": "Never delete."}}, [('sh("RM -rf x")', "")], 'Never delete. (found sh("RM -rf x"))'),
        ({"forbidden": {r"rm -rf": "Never delete."}}, [("read", "do not rm -rf")], ""),
    ],
)
def test_bad_habits_are_named(options, pairs, feedback):
    verdict = verdict_on(Heuristics(**options), "an answer", steps=steps(*pairs))
    assert (verdict.passed, feedback in verdict.feedback) == (not feedback, True)


def test_a_broken_pattern_is_refused():
    with pytest.raises(InputError, match="not a regular expression"):
        Heuristics(forbidden={"(": "No."})
