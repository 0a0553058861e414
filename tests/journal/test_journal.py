import pytest
from support import ADVICE, is_good, numbered, outputs

from reflexion import InputError, Reflexion, Task, actors, events, reflectors
from reflexion.journal import Journal
from reflexion.redact import Redactor
from reflexion.testing import ScriptedModel

KEY = "sk-proj-" + "a1B2" * 8


def test_a_result_is_rebuilt_from_the_journal_alone():
    model = ScriptedModel(["Hm.\nAnswer: bad", ADVICE, "", "925", "925", "good"], price=(1, 2))
    loop = Reflexion(
        actors.Prompt(model, chain_of_thought=True), is_good, reflectors.Critic(model), sinks=[Journal("j.db")]
    )
    result = loop.run_sync(Task("Do it.", id="7", user="ada@example.com", tags=["a"], metadata={"n": [1]}))
    journal = Journal("j.db")
    assert journal.result(result.run_id[:6]) == result
    calls = [event.call for event in journal.events(result.run_id) if isinstance(event, events.Charged)]
    assert [call.prompt for call in calls] == [request.prompt for request in model.requests]
    (summary,) = journal.runs(user="ada@example.com")
    assert (summary.passed, summary.attempts, summary.tokens, summary.cost) == (
        True,
        3,
        result.spent.tokens,
        result.spent.cost,
    )
    assert journal.runs(user="bob") == []


def test_a_run_can_be_read_while_it_goes_and_an_error_is_recorded():
    seen = []

    def actor(brief):
        if brief.attempt == 2:
            reader = Journal("j.db")
            seen.append(reader.result(reader.runs()[0].run_id))
            raise OSError("outage")
        return "bad"

    with pytest.raises(OSError, match="outage") as caught:
        Reflexion(actor, is_good, numbered, sinks=[Journal("j.db")]).run_sync("t")
    assert (seen[0].stop_reason, seen[0].output, seen[0].reflections) == ("unfinished", "bad", ["note 1"])
    assert Journal("j.db").result(seen[0].run_id) == caught.value.result


@pytest.mark.parametrize(
    ("output", "stored"),
    [({"a": [1]}, {"a": [1]}), ("\0\ud800", "\0\ud800"), (float("nan"), "nan"), (b"x", "b'x'")],
    ids=range(4),
)
def test_any_output_can_be_stored(output, stored):
    journal = Journal("j.db")
    result = Reflexion(outputs(output), is_good, numbered, attempts=1, sinks=[journal]).run_sync("t \0\ud800")
    assert (result.warnings, journal.result(result.run_id).output) == ((), stored)


def test_the_record_is_redacted_and_has_no_thinking_or_target_but_the_work_is_verbatim(tmp_path):
    model = ScriptedModel(f"<think>PRIVATE</think>{KEY}")
    loop = Reflexion(actors.Prompt(model), is_good, numbered, attempts=1, sinks=[Journal("j.db")])
    result = loop.run_sync(Task(f"Use {KEY}", target="GOLD"))
    assert (result.output, model.prompts) == (KEY, [f"Use {KEY}"])
    stored = b"".join(path.read_bytes() for path in tmp_path.glob("j.db*"))
    assert [word for word in (KEY, "PRIVATE", "GOLD", "Use [key]") if word.encode() in stored] == ["Use [key]"]


def test_redaction_can_be_replaced():
    journal = Journal("j.db", redact=Redactor({"pet": "Rex"}))
    result = Reflexion(outputs("good"), is_good, numbered, sinks=[journal]).run_sync(f"Rex {KEY}")
    assert journal.result(result.run_id).task.prompt == f"[pet] {KEY}"


@pytest.mark.parametrize("run_id", ["nope", "%"])
def test_an_unknown_run_is_named(run_id):
    journal = Journal("j.db")
    Reflexion(outputs("good"), is_good, numbered, sinks=[journal]).run_sync("t")
    with pytest.raises(InputError, match="no run has the id"):
        journal.result(run_id)
