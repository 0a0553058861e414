from pathlib import Path

import pydantic
import pytest
from support import verdict_on

from reflexion import InputError
from reflexion.evaluators import Schema

PERSON = {
    "type": "object",
    "properties": {
        "name": {"type": "string"},
        "age": {"type": "integer"},
        "tags": {"type": "array", "items": {"$ref": "#/$defs/tag"}},
        "born": {"type": "string", "format": "date"},
    },
    "required": ["name", "age"],
    "$defs": {"tag": {"enum": ["a", "b"]}},
}


class Person(pydantic.BaseModel):
    name: str
    age: int


def test_feedback_names_each_field_with_what_was_wanted_and_found():
    verdict = verdict_on(Schema(PERSON), 'Sure!\n```json\n{"name": "Ada", "tags": ["a", "z"], "born": "May"}\n```')
    assert verdict.score == 0.25
    assert verdict.feedback.splitlines() == [
        'tags[1]: wanted one of ["a", "b"], found "z"',
        'born: wanted text in the format date, found "May"',
        "age: is required, found nothing",
    ]


@pytest.mark.parametrize("schema", [PERSON, Person])
@pytest.mark.parametrize("output", ['{"name": "A", "age": 3}', {"name": "A", "age": 3}, Person(name="A", age=3)])
def test_text_and_structures_pass(schema, output):
    assert verdict_on(Schema(schema), output).passed


def test_a_pydantic_model_gives_partial_credit():
    verdict = verdict_on(Schema(Person), '{"name": "Ada", "age": "old"}')
    assert verdict.score == 0.5
    assert verdict.feedback.startswith("age: Input should be a valid integer")
    assert verdict.feedback.endswith('found "old"')


@pytest.mark.parametrize(
    "output", ["no idea", '{"name": "A", "age": NaN}', '{"name": "A",}', "[1]", "7", "[" * 99999], ids=range(6)
)
def test_what_is_not_the_right_kind_of_json_scores_0(output):
    verdict = verdict_on(Schema(PERSON), output)
    assert (verdict.passed, verdict.score) == (False, 0)
    assert verdict.feedback


def test_formats_prices_and_the_implied_object():
    schema = Schema({"properties": {"at": {"format": "date-time"}, "price": {"multipleOf": 0.01}}})
    outputs = ('{"at": "2026-01-02T03:04:05Z", "price": 19.99}', '{"at": "tuesday"}', '{"price": 0.005}', "See [1]")
    assert [verdict_on(schema, output).passed for output in outputs] == [True, False, False, False]


def test_missing_everything_earns_nothing_for_optional_fields():
    assert verdict_on(Schema(PERSON), "{}").score == 0


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"type": "object",}', "is not JSON: .* line 1"),
        ('{"type": "strng"}', "is not valid at type"),
        ('{"$ref": "#/parts/a", "parts": {"a": {"$ref": "#/parts/gone"}}}', "which is not in it"),
        ("[]", "must be a JSON object"),
        ('{"name": "Ada"}', "anything would pass"),
        ('{"properties": {"a": {"$ref": "#/$defs/gone"}}}', "which is not in it"),
    ],
)
def test_a_broken_schema_is_refused(text, message):
    Path("s.json").write_text(text)
    with pytest.raises(InputError, match=message):
        Schema("s.json")


def test_a_ref_never_reaches_the_network(server):
    with pytest.raises(InputError, match="which is not in it"):
        Schema({"$ref": f"{server.url}/schema.json"})
    assert server.requests == []


@pytest.mark.parametrize(
    ("output", "unique"),
    [
        ('[1, true, 0, false, null, "1", [1], [true], [], {}]', True),
        ("[[1, 2], [2, 1]]", True),
        ("[1, 1.0]", False),
        ('[{"a": 1, "b": [2]}, {"b": [2], "a": 1}]', False),
    ],
)
def test_unique_items_are_compared_as_json_and_not_in_pairs(monkeypatch, output, unique):
    draft = "http://json-schema.org/draft-07/schema#"
    schema = Schema({"$schema": draft, "uniqueItems": True, "items": {"$ref": "#"}})
    monkeypatch.delattr("jsonschema._keywords.uniq")
    assert verdict_on(schema, f"[{output}]").passed is unique


def test_each_missing_field_is_explained_once():
    schema = Schema({"items": {"required": ["a", "b", "c"]}})
    assert [fault.path for fault in schema._faults("", [{}, {"b": 1}])] == [
        [0, "a"],
        [0, "b"],
        [0, "c"],
        [1, "a"],
        [1, "c"],
    ]


@pytest.mark.parametrize("number", ["1e999", "1" + "0" * 400], ids=["infinite", "whole"])
def test_a_number_too_large_to_divide_fails_the_attempt(number):
    assert "a number is too large" in verdict_on(Schema({"multipleOf": 0.01}), number).feedback


@pytest.mark.parametrize(
    ("output", "passed"),
    [
        ('{"type": "object", "properties": {"name": {"type": "string"}}}', False),
        ('{"properties": {"name": "Ada"}}', False),
        ('{"person": {"name": 7}}', False),
        ('{"name": "Ada", "boss": {"name": "Bo"}}', True),
    ],
)
def test_an_echoed_schema_is_no_answer(output, passed):
    assert verdict_on(Schema({"type": "object", "properties": {"name": {"type": "string"}}}), output).passed == passed
