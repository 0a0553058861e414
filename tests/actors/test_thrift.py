"""What keeps prompts and replies short, and caches warm."""

import json

import pytest
from pydantic import BaseModel
from support import ADVICE, TINY_MODEL, Response, is_good, once, refusal

from reflexion import ModelError, Reflexion, Step, actors, record, reflectors
from reflexion.actors.shapes import shape_of
from reflexion.models import Hosted
from reflexion.parsing.replies import has_answered, has_json
from reflexion.reflectors.trace import trace
from reflexion.testing import ScriptedModel

TEXT = {"type": "string"}
ORDER = {
    "type": "object",
    "properties": {"country": TEXT | {"pattern": "^[A-Z]{2}$"}, "size": {"enum": ["S", "L"]}},
    "required": ["country", "size"],
}


def holding(part):
    return {"type": "object", "properties": {"a": part}}


@pytest.mark.parametrize(
    ("reply", "ended"),
    [
        ('{"a": {"b": 1}}\n', True),
        ('{"a": {"b": 1}\n', False),
        ("{} ", False),
        ('{"type": "object", "properties": {}}\n', False),
        ("```json\n[1]\n```\n", True),
        ("Here it is:\n\n```sql\nSELECT 1\n```\n\n", True),
        ("Example input:\n```json\n[1]\n```\n", False),
        ("```sql\nSELECT 1\n```", False),
        ("```python\ndef helper(): pass\n```\n", False),
        ("```sh\npip install x\n```\n", False),
        ("```markdown\nRun:\n```\n", False),
        ("# Guide:\n```sql\nSELECT 1\n```\n", False),
        ("<think>Perhaps:\n```sql\nSELECT 1\n```\n", False),
    ],
)
def test_the_end_of_an_answer(reply, ended):
    assert has_answered(reply) is ended


def test_where_json_is_wanted_no_other_block_ends_the_reply():
    assert [has_json(f"Here:\n```{language}\n1\n```\n") for language in ("csv", "json")] == [False, True]


def test_only_the_first_attempt_is_held_to_the_schema():
    model = ScriptedModel(["bad", "good"])
    once(actors.Prompt(model, schema=ORDER), evaluator=is_good, attempts=2)
    assert [bool(request.schema) for request in model.requests] == [True, False]


@pytest.mark.parametrize("options", [{"extract": "text"}, {"chain_of_thought": True}])
def test_prose_and_reasoning_are_neither_stopped_nor_held_to_a_schema(options):
    once(actors.Prompt(model := ScriptedModel(["{}"]), schema=ORDER, **options))
    assert (model.requests[0].enough, model.requests[0].schema) == (None, None)


def test_a_shape_leaves_values_to_the_check():
    assert shape_of(ORDER) == ORDER | {
        "properties": {"country": TEXT, "size": {"enum": ["S", "L"]}},
        "additionalProperties": False,
    }


@pytest.mark.parametrize(
    "schema",
    [
        {"type": "array", "items": TEXT},
        {"type": "object"},
        holding({}),
        holding(True),
        holding({"type": ["object", "null"]}),
        holding({"$ref": "#"}),
        holding(TEXT) | {"required": ["b"]},
        holding(TEXT) | {"additionalProperties": {}},
        holding(TEXT) | {"dependencies": {"a": ["b"]}},
        holding(TEXT | {"required": True}),
        holding(TEXT) | {"allOf": [{"required": ["b"]}]},
        holding(TEXT) | {"oneOf": [holding(TEXT)]},
    ],
)
def test_a_schema_that_leaves_keys_open_has_no_shape(schema):
    assert shape_of(schema) is None


def test_the_embedded_model_is_held_to_the_shape():
    class Line(BaseModel):
        quokkas: int

    class Order(BaseModel):
        line: Line
        rush: bool | None

    output = once(actors.Prompt(TINY_MODEL, schema=Order.model_json_schema(), max_tokens=80, seed=1)).output
    assert json.loads(output) == Order.model_validate_json(output).model_dump()


def test_the_embedded_model_does_without_a_schema_that_it_cannot_use():
    result = once(actors.Prompt(TINY_MODEL, schema=holding({"$ref": "#/$defs/gone"}), max_tokens=3, seed=1))
    assert result.spent.output_tokens == 3


@pytest.mark.parametrize("answer", [refusal(400, "No such option."), refusal(500, "Failed to parse grammar.")])
def test_a_server_that_refuses_a_schema_is_not_sent_it_again(server, answer):
    server.script = [answer, "one", "two"]
    actor = actors.Prompt(Hosted("m", base_url=server.url), schema=ORDER)
    assert [once(actor).output, once(actor).output] == ["one", "two"]
    assert ["response_format" in request for request in server.requests] == [True, False, False]
    assert server.requests[0]["response_format"]["json_schema"]["schema"] == shape_of(ORDER)


def test_a_refusal_for_another_reason_leaves_the_schema_in_use(server):
    server.script = [refusal(400, "Flagged."), refusal(400, "Flagged."), "one"]
    actor = actors.Prompt(Hosted("m", base_url=server.url), schema=ORDER)
    with pytest.raises(ModelError, match="Flagged"):
        once(actor)
    assert (once(actor).output, "response_format" in server.requests[-1]) == ("one", True)


def test_anthropic_is_asked_to_cache_the_instructions_and_to_keep_to_the_shape(server, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "key")
    monkeypatch.setenv("ANTHROPIC_BASE_URL", server.url)
    body = {"id": "1", "type": "message", "role": "assistant", "model": "claude-haiku-4-5", "stop_reason": "end_turn"}
    body |= {"content": [{"type": "text", "text": "{}"}], "usage": {"input_tokens": 2, "output_tokens": 1}}
    server.script = [Response(body=body)] * 2
    once(actors.Prompt("anthropic:claude-haiku-4-5", instructions="Be exact.", schema=ORDER, max_tokens=99))
    (request,) = server.requests
    assert ["cache_control" in json.dumps(request[part]) for part in ("system", "messages")] == [True, False]
    assert request["output_config"]["format"]["schema"]["required"] == ["country", "size"]
    untyped = holding({"properties": {"b": TEXT}})  # its client turns this one down
    assert once(actors.Prompt("anthropic:claude-haiku-4-5", schema=untyped, max_tokens=99)).output == "{}"


def test_a_retry_starts_with_the_whole_of_the_first_prompt():
    model = ScriptedModel(["bad", "worse", "good"])
    Reflexion(actors.Prompt(model, instructions="Be exact."), is_good, reflectors.Feedback()).run_sync("The task.")
    assert [request.text.startswith(model.requests[0].text) for request in model.requests] == [True] * 3


def test_a_trace_keeps_the_order_of_events():
    steps = [Step("observation", text) for text in ("failed", "passed", "failed")]
    assert trace(steps).split()[1::2] == ["failed", "passed", "failed"]


def test_the_critic_reads_a_repeated_move_once_and_only_the_last_long_result_whole():
    def actor(brief):
        for number, (action, result) in enumerate(
            [("read", "x" * 3000), *[("wait", "Nothing.")] * 5, ("go", "y" * 3000)]
        ):
            for step in (Step("thought", f"idea {number}"), Step("action", action), Step("observation", result)):
                record(step)
        record("A closing note.")
        return "bad"

    critic = ScriptedModel([ADVICE])
    Reflexion(actor, is_good, reflectors.Critic(critic), attempts=2).run_sync("The task.")
    (prompt,) = critic.prompts
    assert "action: wait\nobservation: Nothing.\n(That happened 5 times.)\nthought: idea 6" in prompt
    assert (prompt.count("action: wait"), "x" * 1000 in prompt, "y" * 3000 in prompt) == (1, False, True)
