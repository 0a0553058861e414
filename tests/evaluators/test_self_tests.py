import pytest
from support import RIGHT, WRONG, once, outputs, steps_of

from reflexion import ModelError, Reflexion, evaluators, reflectors
from reflexion.memory import Lessons
from reflexion.testing import ScriptedModel

TASK = "Write add(a, b)."


def test_tests_are_written_once_a_task_without_the_code_and_a_pass_is_self_checked():
    model = ScriptedModel(["```python\nassert add(2, 3) == 5\n```"])
    memory = Lessons(":memory:", embedder="none")
    loop = Reflexion(
        outputs(WRONG, RIGHT), evaluators.All(evaluators.SelfTests(model)), reflectors.Feedback(), memory=memory
    )
    result = loop.run_sync(TASK)
    assert result.summary == "Passed at attempt 2: self-checked, not verified."
    assert (result.to_dict()["self_checked"], result.learned, result.usage["evaluator"].calls) == (True, (), 1)
    assert "wanted 5, found -1" in result.reflections[0]
    assert ("def add(a, b)" in model.prompts[0], "a - b" in model.prompts[0]) == (True, False)
    assert loop.run_sync(TASK).spent.calls == 0


def test_invalid_tests_are_dropped():
    reply = """def test_add():
    assert add(1, 1) == 2  # kept
    assert add(1, 1) == 2
    assert add(1, 2 == 3
    assert True
    assert add(x, 1) == 2
    assert add(0, 0) == add(0, 0)
    assert add(0, 1) == 9 or True
    assert (add(0, 2) == 9, "always true")
    assert add(4, 4) == 8
    assert add(4, 4) == 9
    assert math.isclose(
        add(0.1, 0.2), 0.3)
    """
    result = once(outputs(RIGHT), TASK, evaluators.SelfTests(ScriptedModel([reply])))
    assert result.passed
    assert steps_of(result) == ["self-tests: assert add(1, 1) == 2\nassert math.isclose(add(0.1, 0.2), 0.3)"]


def test_no_valid_test_twice_is_an_error_and_never_a_pass():
    with pytest.raises(ModelError, match="twice wrote no valid test"):
        once(outputs(RIGHT), TASK, evaluators.SelfTests(ScriptedModel(["assert True", "Sorry."])))


def test_an_answer_that_defines_nothing_fails_at_no_cost():
    assert not once(outputs("I cannot."), TASK, evaluators.SelfTests(ScriptedModel([]))).passed
