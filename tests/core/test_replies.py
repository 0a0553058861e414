import ast

import pytest
from hypothesis import given
from hypothesis import strategies as st

from reflexion.parsing import replies
from reflexion.parsing.replies.actions import first_move
from reflexion.parsing.replies.code import parse_python

CODE = "def f(x):\n    return x + 1"
WHOLE = f"import re\n\nLIMIT = 3\n\ndef helper():\n    return LIMIT\n\n{CODE}\n\nprint(f(1))"
TICKS = 'def f():\n    return "```"'
DOCUMENTED = 'def f():\n    """Use:\n```\nf()\n```\n    """\n    return 1'


@pytest.mark.parametrize("extract", [replies.python_code, replies.presented])
@pytest.mark.parametrize(
    ("reply", "solution"),
    [
        *((f"```{tag}\n{CODE}\n```", CODE) for tag in ("py", "Python", "python3", "")),
        (CODE, CODE),
        (f"Here it is:\n\n{CODE}\n\nThis adds one.\nIt is simple.", CODE),
        (f"Sure!\n```python\n{CODE}\n```\nThis adds one.", CODE),
        (f"Sure: ```python\n{CODE}```", CODE),
        (f"~~~python\n{CODE}\n~~~", CODE),
        (f"```python\n{CODE}", CODE),
        ("1. Write:\n   ```python\n   def f(x):\n       return x + 1\n   ```", CODE),
        (f"```python\n{CODE}\n```\nFor example:\n```python\nprint(f(1))\nassert f(2) == 4\n```", CODE),
        (f"```python\n{CODE}\n```\nFor example:\n```python\nresult = f(input())\n```", CODE),
        (f"```python\n{CODE}\n```\nUse:\n```\n>>> f(1)\n2\n```", CODE),
        (f"```python\n{CODE}\n```\n```python\ndef test_f():\n    assert f(1) == 2\n```", CODE),
        (f"```bash\npip install x\n```\n```python\n{CODE}\n```", CODE),
        (f"Before:\n```python\ndef f(x):\n    return x\n```\nAfter:\n```python\n{CODE}\n```", CODE),
        ("```python\ndef f(): re\n```\nwith\n```python\nimport re\n```", "def f(): re\n\n\nimport re"),
        (f"```python\n{CODE}\n```\r\nDone.\r\n", CODE),
        (f"```python\nresult = f(3)\n```\n```python\n{CODE}\n```", CODE),
        (f"```py\n{CODE}\n```\n```py\ndef demote(): pass\n```", f"{CODE}\n\n\ndef demote(): pass"),
        ("```py\nN: int = 1\ndef f(): pass\n```\n```py\ndef f(): N\n```", "N: int = 1\n\n\ndef f(): N"),
        (f"```python\n{TICKS}\n```", TICKS),
        (TICKS, TICKS),
        (f"Here:\n```python\n{DOCUMENTED}\n```\nDone.", DOCUMENTED),
        (f"```python\n{WHOLE}\n```", WHOLE),
        (f"The code follows.\n{WHOLE}\nHope it helps!", WHOLE),
        (f"The code follows.\n{CODE}\n\nthis should work now", CODE),
        ("```python\ndef f(:\n    pass\n```\n```python\nprint(f(1))\n```", "def f(:\n    pass"),
    ],
)
def test_the_solution_comes_out_whole(extract, reply, solution):
    assert extract(reply) == solution


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        ("Try this:\n```sql\nSELECT 1;\n```\nIt selects.", "SELECT 1;"),
        ('Here is the order: {"a": 1}\nAnything else?', '{"a": 1}'),
        ('<response>\n{"a": 1}\n</response>', '{"a": 1}'),
        ("```SELECT 1```", "SELECT 1"),
        *(
            (f"```{language}\n{inner}\n```", inner)
            for language, inner in (
                ("markdown", f"Use it:\n```python\n{CODE}\n```\nThat is all."),
                ("md", "Run\n```\nmake\n```\nThat is all."),
                ("", "Guide\n\n```sh\nmake\n```\nThat is all."),
                ("yaml", "help: |\n  ```\n  make\n  ```\nname: x"),
                ("rust", "/// ```\n/// f();\n/// ```\nfn f() {}"),
            )
        ),
        ("```sql\nSELECT 1;\n```\nIt gives:\n```\n1\n```", "SELECT 1;"),
        *(
            (text, text)
            for text in (
                'Dear Ada, the list ["a"] is short [1].',
                "# Guide\n\nRun:\n```sh\nmake\n```",
                "<response><id>1</id></response>",
            )
        ),
    ],
)
def test_what_a_reply_presents(reply, answer):
    assert replies.presented(reply) == answer


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        ("maybe 0.2</think>Score: 0.9", "Score: 0.9"),
        ("<think>\nhm\n</think>\n\n42", "42"),
        ('<think>hm</think>"Paris"', '"Paris"'),
        *((text, text) for text in ("# Drop all up to the </think> tag", "# Remove <think> blocks")),
        ("<think>it could be 42", ""),
        ("It may be 41.\n</think>\n\n42", "42"),
        ('<think>Say "</think>".</think>a <think>b</think>c', "a <think>b</think>c"),
        *((text, text) for text in ('{"name":"<thinking>a</thinking>rest"}', '{"name":"Tags: <think>"}')),
        *((text, text) for text in ('Here:\n```python\ns = "<think>a</think>b"\n```', 'print("a</think>b")')),
        *((text, text) for text in ("Models end with </think>. Then they answer.", "Use:\n```\n</think>\n```")),
        ('tags = ("<think>", "</think>")', 'tags = ("<think>", "</think>")'),
    ],
)
def test_thinking_is_dropped(reply, answer):
    assert replies.without_thinking(reply) == answer


@pytest.mark.parametrize(
    ("reply", "data"),
    [
        ('As in [1], it is {"a": "}"} as asked.', '{"a": "}"}'),
        ('```JSON\n[1, 2]\n```\nor\n```json\n{"b": 1}\n```', "[1, 2]"),
        ('Before: {"age": "ten years"} Fixed: {"age": 10}', '{"age": 10}'),
        ('```json\n{"type": "object", "properties": {}}\n```\n```json\n{"a": 1}\n```', '{"a": 1}'),
        ('{"a": {"b": 1},}', '{"a": {"b": 1},}'),
        ('Here: {"a": {"b": 1}, "c": ', '{"a": {"b": 1}, "c":'),
        ('{"code": "```\\nx\\n```"}', '{"code": "```\\nx\\n```"}'),
    ],
)
def test_json_is_found_and_broken_json_stays_broken(reply, data):
    assert replies.json_text(reply) == data


def test_a_label_within_code_is_not_the_answer():
    code = "```python\ndef f():\n    answer: int = 1\n```"
    assert replies.split_reasoning(f"Hm.\nAnswer:\n{code}") == ("Hm.", code)


@given(st.lists(st.sampled_from(["```", "py", "\n", "def f():", " pass", "{", "]", '"', "</think>", "\0", "Answer:"])))
def test_no_reply_breaks_the_readers(pieces):
    reply = "".join(pieces)
    for read in (replies.python_code, replies.presented, replies.json_text, replies.final_answer):
        assert set(read(reply)) <= set(reply) | {"\n"}


@pytest.mark.parametrize(
    "value",
    ["1" + "+1" * 600, "0x" + "f" * 4000, "f'{\"\x01\"}'", '(\n    "é",\n)'],
    ids=["a long sum", "a long number", "a control character", "several lines"],
)
def test_a_constant_from_another_block_is_kept_as_written(value):
    solution = "def f():\n    return N"
    reply = f"```\nprint('é'); N = {value}; print(N)\n```\n```\n{solution}\n```"
    assert replies.python_code(reply) == f"N = {value}\n\n\n{solution}"


@pytest.mark.parametrize("number", ["0x" + "f" * 4000, "1" + "0" * 400 + "+1j"], ids=["hexadecimal", "complex"])
def test_an_argument_too_large_for_a_number_is_text(number):
    assert first_move(f"Action: search({number})", {"search": ["query"]}).arguments == f'{{"query": "{number}"}}'


@pytest.mark.parametrize(("arguments", "answer"), [("3", "3"), ('"3"', "3"), ("[1]", "[1]"), ("null", None)])
def test_finish_takes_arguments_that_are_no_object(arguments, answer):
    assert first_move(f'Action: {{"name": "finish", "arguments": {arguments}}}', {}).answer == answer


@pytest.mark.parametrize(
    ("before", "unit", "after"), [("import ", "a.", "a"), ("f'", "{a}", "'")], ids=["dotted name", "f-string"]
)
def test_code_on_which_pythons_parser_is_quadratic_is_not_parsed(before, unit, after):
    assert parse_python(before + unit * 100 + after)
    assert parse_python(before + unit * 20_000 + after) is None


def test_code_too_long_to_parse_still_comes_back_whole():
    code = "def f():\n    return 1\n" + "x = 1\n" * 30_000 + "y = 2"
    assert parse_python(code) is None
    for reply in (code, f"Here it is:\n```python\n{code}\n```"):
        assert replies.python_code(reply) == replies.presented(reply) == code


@pytest.mark.parametrize(
    ("read", "reply"),
    [
        (replies.python_code, "x = 1\n" * 30_000 + "This is a def\n" * 8),
        (lambda reply: first_move(reply, {"f": ["a"]}), "Action: f(" + "a," * 90_000 + "(" * 60 + ")" * 50),
    ],
    ids=["where code ends", "where a call ends"],
)
def test_guesses_go_through_a_long_reply_only_a_few_times(monkeypatch, read, reply):
    def parse(code):
        parsed.append(len(code))
        raise SyntaxError

    parsed = []
    with monkeypatch.context() as patch:
        patch.setattr(ast, "parse", parse)
        patch.setattr(replies.code, "_MOST_TOKENS", len(reply))
        read(reply)
    assert len(reply) < sum(parsed) < 10 * len(reply)
