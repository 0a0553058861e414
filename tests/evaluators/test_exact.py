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
        (r"\boxed{\frac{1}{2}}", "1/2"),
        (r"\boxed{1{,}000}", 1000),
        ("The answer is 18 (9 eggs x $2).", 18),
        ("The answer is 18 because 9 x 2.", 18),
        ("25 cm^2", 25),
        ("5 million", 5_000_000),
        ("Final answer:\n$$\n18\n$$", 18),
        ("#### Step 1\nCount.\n#### Step 2\nSo she makes 18", 18),
        ("First \\boxed{5}. Wait.\nFinal answer: 7", 7),
        ("Answer: Paris\nI hope this answer is helpful!", "Paris"),
        ("The answer is Paris. It is the capital.", "Paris"),
        ("The answer is St. Louis.", "St. Louis"),
        ("<answer>Paris</answer>", "Paris"),
        (r"\boxed{\textbf{Paris}}", "Paris"),
        ("  the Eiffel  tower. ", "Eiffel Tower"),
        ("Let me think.\n**Answer:** Paris", "paris"),
        ("The answer is (A).", "A"),
        ("ANSWER: $B$", "B"),
        (r"\boxed{3\frac{1}{2}}", "3.5"),
        (r"She makes \boxed{\$18} a day", 18),
        ("She makes $18 a day.", 18),
        ("x = 5", 5),
        ("It weighs 5.0 KG.", "5 kg"),
        ("It is **$5**", "$5.00"),
        *((text, "Half of 8 is 4, plus 3.\n#### 7") for text in ("7", "Half of 8 is 4, plus 3.\n#### 7")),
        ("12", r"So there are $\boxed{12}$ ways."),
        *(
            ("Oslo", target)
            for target in (["Christiania", "Oslo"], '["Oslo", "Christiania"]', "['Oslo', 'Kristiania']")
        ),
        ("7.0", ["7"]),
        *((text, '{"a": 1, "b": 2}') for text in ('{"a":1,"b":2}', '```json\n{\n "b": 2.0,\n "a": 1\n}\n```')),
        ("[1, 2]", [1, 2]),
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
        *((text, 2) for text in (r"\boxed{\frac{1}{2}}", "x^2", "sqrt(2)", "The answer is 18 (9 x $2).")),
        *((text, 5) for text in ("5 million", "5k", "3-5 days", "less than 5", "–5")),
        *[("10:30 am", 30), ("1 1/2 cups", 0.5), ("1 234 km", 234)],
        *((text, 2) for text in (r"\boxed{3\sqrt{2}}", "√2", "√ 2", r"\boxed{2\pi}", r"\boxed{10^{2}}", "2x", "2 pi")),
        *(
            (text, 3)
            for text in ("$3M", "3 hundred", "3万", "3 万", "3 Millionen", "3%", "3 and a half", "3!", "3 (million)")
        ),
        *((text, 5) for text in ("minus 5", "negative 5", "- 5", "the square root of 5", "2 + 5", "1,5")),
        *[("3²", 32), (r"\boxed{3\frac{1}{2}}", 15.5), ("3½", 15.5), (r"\boxed{\frac{1+4}{2}}", 2)],
        *[("€5", "$5"), ("5", "5%"), ("5 g", "5 kg"), ("5 mW", "5 MW"), ("net", ".NET"), ("[1, 2)", "(1, 2)")],
        *[("[[1], [2, 3]]", "[[1, 2], [3]]"), ('{"n": 1}', '{"n": "1"}'), ('{"n": 1}', {"n": True}), ("1", [1, 2])],
        ("4", "Half of 8 is 4, plus 3.\n#### 7"),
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
