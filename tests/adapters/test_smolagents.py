"""The real smolagents, against a model on loopback."""

import asyncio
import io
import json
from dataclasses import replace

import PIL.Image
import pytest
import smolagents
from smolagents import tool
from support import PNG, Response, completion, is_good, once, refusal, steps_of, tool_calls

from reflexion import Budget, InputError, Reflexion, Task, adapters, reflectors


@tool
def add(a: int, b: int) -> int:
    """Add two numbers.

    Args:
        a: The first.
        b: The second.
    """
    if a < 0:
        raise ValueError("no debts")
    return a + b


def agent(server, kind=smolagents.ToolCallingAgent, **options):
    model = smolagents.OpenAIModel("m", api_base=server.url, api_key="none", client_kwargs={"max_retries": 0})
    return kind([add], model, verbosity_level=smolagents.LogLevel.OFF, **options)


def coder(server, **options):
    return adapters.Smolagents(agent(server, smolagents.CodeAgent, **options))


def adding(request):
    return tool_calls(("add", {"a": 2, "b": 3}))


def code(source):
    return f"<code>{source}</code>"


def test_tool_calls_mistakes_and_usage_are_captured(server):
    answer = tool_calls(("final_answer", {"answer": "It is 5."}))
    server.script = [adding, tool_calls(("add", {"a": -1, "b": 1})), tool_calls(("sub", {})), answer]
    result = once(adapters.Smolagents(agent(server), price=(1e6, 0)))
    *steps, unknown = steps_of(result)
    assert steps == [
        "action: add(a=2, b=3)",
        "observation: 5",
        "action: add(a=-1, b=1)",
        "observation: Error: no debts",
    ]
    assert unknown.startswith("observation: Error: Unknown tool sub")
    assert (result.output, type(result.output), result.spent.calls, result.spent.cost) == ("It is 5.", str, 4, 80)


def test_code_and_the_tools_that_it_calls_are_steps(server):
    server.script = [code("final_answer(add(2, b=3))")]
    result = once(coder(server))
    assert result.output == 5
    assert steps_of(result)[0] == "action: python_interpreter(final_answer(add(2, b=3)))"
    assert steps_of(result)[1:] == ["action: add(a=2, b=3)", "observation: 5"]


def test_running_out_of_steps_fails_the_attempt_and_the_next_has_no_variables(server):
    server.script = [code("x = 1"), code("print(x)"), code("print(x)"), code("final_answer('good')")]
    result = Reflexion(coder(server, max_steps=2), is_good, reflectors.Retry()).run_sync("t")
    assert "ran out of turns" in result.trials[0].verdict.feedback
    assert "`x` is not defined" in result.trials[1].attempt.steps[1].text
    assert (result.passed, len(server.requests)) == (True, 4)


def test_the_budget_covers_plans_and_managed_agents(server):
    server.script = ["A plan.", code("helper(task='Add.')"), adding]
    helper = agent(server, name="helper", description="Helps.")
    result = once(coder(server, managed_agents=[helper], planning_interval=9), budget=Budget(calls=4))
    assert (result.stop_reason, result.spent.calls, len(server.requests)) == ("budget", 4, 4)


def test_a_streamed_call_is_booked(server):
    chunks = [
        {"choices": [{"index": 0, "delta": {"content": code("final_answer(5)")}}]},
        {"choices": [], "usage": {"prompt_tokens": 20, "completion_tokens": 10}},
    ]
    body = "".join(f"data: {json.dumps(chunk)}\n\n" for chunk in chunks).encode()
    server.script = [Response(body=body, headers={"Content-Type": "text/event-stream"})]
    result = once(coder(server, stream_outputs=True))
    assert (result.output, result.spent.tokens) == (5, 30)


def test_concurrent_runs_share_nothing(server):
    def reply(request):
        if len(request["messages"]) > 2:
            return code("final_answer(x)")
        task = request["messages"][-1]["content"][0]["text"].split()[-1]
        return replace(completion(code(f"x = {task!r}")), delay=0.2)

    async def both():
        return await asyncio.gather(loop.run("one"), loop.run("two"))

    server.script = [reply]
    loop = Reflexion(coder(server), is_good, reflectors.Retry(), attempts=1)
    assert [(result.output, result.spent.calls) for result in asyncio.run(both())] == [("one", 2), ("two", 2)]


def test_an_executor_of_the_users_own_is_used(server):
    class Elsewhere(smolagents.local_python_executor.PythonExecutor):
        def send_tools(self, tools):
            assert tools["add"] is add

        def send_variables(self, variables):
            pass

        def __call__(self, source):
            return smolagents.local_python_executor.CodeOutput(f"ran {source}", "", is_final_answer=True)

    server.script = [code("1 + 1")]
    assert once(coder(server, executor=Elsewhere())).output == "ran 1 + 1"


def test_a_bad_key_is_an_error_also_at_the_last_step(server):
    server.script = [refusal(401, "bad key")]
    with pytest.raises(Exception, match="bad key"):
        once(coder(server, max_steps=1))


def test_images_reach_the_agent_unless_they_are_damaged(server):
    picture = io.BytesIO()
    PIL.Image.new("RGB", (1, 1)).save(picture, "PNG")
    server.script = [code("final_answer(1)")]
    once(coder(server), Task("t", images=[picture.getvalue()]))
    assert "data:image/png;base64," in json.dumps(server.prompts[0])
    with pytest.raises(InputError, match="damaged"):
        once(coder(server), Task("t", images=[PNG]))


def test_cancelling_stops_the_agent(server, cancel_after_a_call):
    server.script = [lambda request: replace(adding(request), delay=0.3)]
    cancel_after_a_call(adapters.Smolagents(agent(server)))
    assert len(server.requests) == 1
