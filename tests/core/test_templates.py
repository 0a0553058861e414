from hypothesis import given
from hypothesis import strategies as st

from reflexion import Brief, Lesson, Task
from reflexion.core.templates import Draft


def test_data_cannot_close_its_delimiters_or_fill_a_slot():
    prompt = str(Brief(Task("Say {feedback}"), lessons=(Lesson("````"),), last_output="```\ny", feedback="{task}"))
    assert all(part in prompt for part in ("`````\n- ````\n`````", "````\n```\ny\n````", "```\n{task}\n```"))
    assert "Say {feedback}" in prompt


def test_data_in_a_brief_is_bounded():
    huge = "x" * 1_000_000
    assert len(str(Brief(Task("t"), reflections=(huge + "y",), last_output=huge, feedback=huge))) < 32_000


@given(st.integers(0, 5000), st.integers(0, 5000), st.integers(300, 3000))
def test_a_cut_fits_and_keeps_the_ends_of_each_part(task, output, limit):
    parts = {"task": "A" + "t" * task + "B", "output": "C" + "o" * output + "D"}
    prompt = Draft("{task}\n\n{output}\n\nGo.", parts, limit).render()
    assert len(prompt) <= limit
    assert [letter for letter in prompt if letter in "ABCDG"] == list("ABCDG")
    assert ("characters cut" in prompt) == (task + output + 11 > limit)
