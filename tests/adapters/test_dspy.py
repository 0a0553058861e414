"""The real dspy, against a model on loopback."""

import asyncio
import json
import os
from dataclasses import replace

import dspy
import pytest
from support import PNG, completion, is_good, once, refusal, steps_of, tool_calls

from reflexion import Budget, Halt, InputError, Reflexion, Task, adapters, reflectors


@pytest.fixture
def lm(server, tmp_path):
    dspy.configure_cache(enable_disk_cache=False, disk_cache_dir=str(tmp_path))
    model = dspy.LM("openai/gpt-4o", api_base=server.url, api_key="none", model_type="chat", num_retries=0)
    with dspy.context(lm=model):
        yield model


def fields(**values):
    return "\n".join(f"<{name}>\n{value}\n</{name}>" for name, value in values.items())


def calling(name, **arguments):
    return tool_calls((name, arguments))


def add(a: int, b: int) -> int:
    """Add two numbers."""
    if a < 0:
        raise Halt("no debts")
    return a + b


def react(**options):
    return adapters.DSPy(dspy.ReAct("question -> answer", [add], **options))


def test_the_brief_goes_in_and_the_answer_comes_out_with_its_cost(server, lm):
    server.script = [completion(fields(plan="Easy.", answer="5"), usage=(100_000, 0))]
    result = once(adapters.DSPy(dspy.ChainOfThought("question -> answer: int"), instructions="Be quick."), "2 + 3?")
    assert (result.output, result.spent.calls, result.spent.cost) == (5, 1, pytest.approx(0.25))
    assert "Be quick.\n\n2 + 3?" in server.prompts[0]


def test_a_model_on_ollama_has_no_price(server, lm):
    server.script = [fields(answer="5")]
    program = dspy.Predict("question -> answer")
    program.set_lm(dspy.LM("ollama_chat/deepseek-r1", api_base=server.url))
    result = once(adapters.DSPy(program))
    assert (result.spent.tokens, result.spent.cost) == (30, None)


def test_tools_are_steps(server, lm):
    server.script = [calling("add", a=2, b=3), calling("submit", answer="5")]
    result = once(react(max_iters=2))
    assert (result.output, steps_of(result)) == ("5", ["action: add(a=2, b=3)", "observation: 5"])
    assert (result.spent.calls, result.spent.tokens) == (2, 60)


def test_running_out_of_steps_fails_the_attempt_and_the_budget_ends_the_run(server, lm):
    server.script = [calling("add", a=2, b=3)]
    assert "ran out of turns" in once(react(max_iters=2)).trials[0].verdict.feedback
    assert (once(react(), budget=Budget(calls=3)).stop_reason, len(server.requests)) == ("budget", 5)


def test_a_tools_halt_ends_the_run(server, lm):
    server.script = [calling("add", a=-2, b=3)]
    assert (once(react()).stop_reason, len(server.requests)) == ("guardrail", 1)


@pytest.mark.parametrize("has_its_own_model", [False, True])
def test_a_retry_is_a_new_sample(server, lm, has_its_own_model):
    server.script = [fields(plan="Guess.", answer="bad"), fields(plan="Guess.", answer="good")]
    program = dspy.ChainOfThought("question -> answer")
    if has_its_own_model:
        program.set_lm(lm)
    assert Reflexion(adapters.DSPy(program), is_good, reflectors.Retry(), attempts=2).run_sync("t").passed
    assert server.requests[0] == server.requests[1]
    assert lm.cache


def test_an_unreadable_reply_fails_the_attempt_and_a_bad_key_is_an_error(server, lm):
    actor = adapters.DSPy(dspy.Predict("question -> answer"))
    result = once(actor)
    assert "output fields" in result.trials[0].verdict.feedback
    assert result.spent.calls == len(server.requests)
    server.script = [refusal(401, "bad key")]
    with pytest.raises(Exception, match="bad key"):
        once(actor)


def test_calls_in_the_programs_own_threads_count(server, lm):
    class Vote(dspy.Module):
        def __init__(self):
            self.ask = dspy.Predict("question -> answer")

        def forward(self, text):
            asked = [(self.ask, {"question": text})] * 3
            return dspy.Parallel(num_threads=2, disable_progress_bar=True)(asked)[0]

    server.script = [fields(answer="5")]
    result = once(adapters.DSPy(Vote()))
    assert (result.output, result.spent.calls, result.spent.tokens) == ("5", 3, 90)
    assert once(adapters.DSPy(Vote()), budget=Budget(calls=1)).stop_reason == "budget"


def test_several_completions_are_all_booked(server, lm):
    server.script = [fields(answer="5")]
    assert once(adapters.DSPy(dspy.Predict("question -> answer", n=2))).spent.tokens == 30 * len(server.requests)


def test_an_async_program_serves_concurrent_runs(server, lm):
    class Ask(dspy.Module):
        def __init__(self):
            self.ask = dspy.Predict("question -> answer")

        async def aforward(self, question):
            return await self.ask.acall(question=question)

    async def both():
        return await asyncio.gather(loop.run("one"), loop.run("two"))

    server.script = [lambda request: fields(answer=request["messages"][-1]["content"].split("\n")[1])]
    loop = Reflexion(adapters.DSPy(Ask()), is_good, reflectors.Retry(), attempts=1)
    assert [(result.output, result.spent.tokens) for result in asyncio.run(both())] == [("one", 30), ("two", 30)]


def test_several_fields_need_a_choice(server, lm):
    program = dspy.Predict("question, notes -> answer, source")
    with pytest.raises(InputError, match=r"'question', 'notes'.*input="):
        adapters.DSPy(program)
    with pytest.raises(InputError, match=r"'answer', 'source'.*output="):
        adapters.DSPy(program, input="question", output="anser")
    server.script = [fields(answer="5", source="me")]
    actor = adapters.DSPy(program, input=lambda brief: {"question": str(brief), "notes": ""}, output="source")
    assert once(actor).output == "me"


def test_images_need_a_field(server, lm):
    task = Task("t", images=[PNG])
    with pytest.raises(InputError, match=r"dspy\.Image"):
        once(adapters.DSPy(dspy.Predict("question -> answer")), task)
    server.script = [fields(answer="a cat")]
    program = dspy.Predict("photo: dspy.Image -> answer")
    once(adapters.DSPy(program, input=lambda brief: {"photo": dspy.Image(brief.task.images[0].url)}), task)
    assert "data:image/png;base64," in json.dumps(server.prompts[0])


def test_cancelling_stops_the_program(server, lm, cancel_after_a_call):
    server.script = [replace(calling("add", a=2, b=3), delay=0.3)]
    cancel_after_a_call(react())
    assert len(server.requests) == 1


def test_dspy_is_told_to_fetch_no_price_list(monkeypatch):
    monkeypatch.delenv("LITELLM_LOCAL_MODEL_COST_MAP", raising=False)
    react()
    assert os.environ["LITELLM_LOCAL_MODEL_COST_MAP"] == "True"
