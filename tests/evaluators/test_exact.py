import pytest
from support import verdict_on

from reflexion import InputError
from reflexion.evaluators import Exact


@pytest.mark.parametrize(
    ("output", "target"),
    [
        ("$70,000.", 70000),
        ("29.00", "29"),
        ("so #### 5 or rather #### 18", 18),
        ("3 boxes of 6 make 18 eggs.", 18),
        (r"It is \boxed{1/2}", 0.5),
        (".5", "0.5"),
        ("−3", -3),
        (0, 0),
        ("  the Eiffel  tower. ", "Eiffel Tower"),
        ("Let me think.\n**Answer:** Paris", "paris"),
        ("The answer is (A).", "A"),
    ],
)
def test_equal(output, target):
    assert verdict_on(Exact(), output, target).passed


@pytest.mark.parametrize(
    ("output", "target"),
    [
        ("-3", 3),
        ("#### 5 ... #### 18", 5),
        (".5", 5),
        ("17 or 18", 18),
        ("16, 17, 18", 18),
        ("It is not 18", 18),
        ("180", 18),
        ("2134", "02134"),
        ("12345678901234567891", 12345678901234567890),
        ("C", "C++"),
        ("not Paris", "Paris"),
        ("B", "A"),
        ("", "..."),
    ],
)
def test_different(output, target):
    assert not verdict_on(Exact(target), output).passed


def test_overlap_earns_partial_credit_and_the_target_is_never_quoted():
    evaluator = Exact("Ada Lovelace")
    verdict = verdict_on(evaluator, "Ada Byron")
    assert (verdict.score, verdict.feedback) == (0.5, 'The answer "Ada Byron" is wrong.')
    assert "Lovelace" not in repr(evaluator)


def test_a_task_without_a_target_is_refused():
    with pytest.raises(InputError, match="no answer to compare with"):
        verdict_on(Exact(), "x")
