"""Each framework's real library, against a model on loopback."""

import asyncio
from typing import TypedDict

import agents
import pydantic_ai
import pytest
from langchain.agents import create_agent
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import StateGraph
from langgraph.types import interrupt
from openai import AsyncOpenAI
from pydantic import BaseModel
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.ollama import OllamaProvider
from pydantic_ai.providers.openai import OpenAIProvider
from support import PNG, completion, is_good, once, refusal, steps_of, tool_calls

from reflexion import Budget, InputError, Reflexion, Task, adapters, reflectors


def add(a: int, b: int) -> int:
    """Add two numbers."""
    return a + b


def client(server):
    return AsyncOpenAI(base_url=server.url, api_key="none", max_retries=0)


def pydantic_agent(server, **options):
    return pydantic_ai.Agent(OpenAIChatModel("m", provider=OpenAIProvider(openai_client=client(server))), **options)


def sdk_agent(server, name="a", **options):
    return agents.Agent(name, model=agents.OpenAIChatCompletionsModel("m", client(server)), **options)


def on_pydantic_ai(server, **options):
    limits = {"usage_limits": pydantic_ai.UsageLimits(request_limit=3)}
    return adapters.PydanticAI(pydantic_agent(server, tools=[add]), options=limits, **options)


def on_langgraph(server, **options):
    model = ChatOpenAI(model="m", base_url=server.url, api_key="none", max_retries=0)
    graph = create_agent(model, [add], checkpointer=InMemorySaver())
    return adapters.LangGraph(graph, config={"recursion_limit": 6}, **options)


def on_the_agents_sdk(server, **options):
    agent = sdk_agent(server, tools=[agents.function_tool(add)])
    return adapters.OpenAIAgents(agent, options={"max_turns": 3}, **options)


@pytest.fixture(params=[on_pydantic_ai, on_langgraph, on_the_agents_sdk])
def adapt(request, server):
    return lambda **options: request.param(server, **options)


def adding(request):
    return tool_calls(("add", {"a": 2, "b": 3}))


def test_tool_calls_and_usage_are_captured(adapt, server):
    server.script = [adding, "It is 5."]
    result = once(adapt(price=(1e6, 0)))
    assert (result.output, steps_of(result)) == ("It is 5.", ["action: add(a=2, b=3)", "observation: 5"])
    assert (result.spent.input_tokens, result.spent.output_tokens, result.spent.calls) == (40, 20, 2)
    assert (result.spent.cost, result.models) == (40, {"actor": "m"})


def test_the_turn_limit_is_a_failed_trial_and_the_next_starts_anew(adapt, server):
    server.script = [adding, adding, adding, "good"]
    result = Reflexion(adapt(instructions="Be quick."), is_good, reflectors.Feedback()).run_sync("t")
    first = result.trials[0]
    assert (result.passed, len(first.attempt.actions), result.spent.calls) == (True, 3, 4)
    assert "ran out of turns" in first.verdict.feedback
    (message,) = server.requests[3]["messages"]
    assert message["content"].startswith("Be quick.")
    assert "ran out of turns" in message["content"]


def test_our_budget_stops_the_agent_before_its_next_call(adapt, server):
    server.script = [adding]
    result = once(adapt(), attempts=3, budget=Budget(calls=2))
    assert (result.stop_reason, result.spent.calls, len(server.requests)) == ("budget", 2, 2)


def test_a_bad_key_is_an_error_and_no_score(adapt, server):
    server.script = [refusal(401, "bad key")]
    with pytest.raises(Exception, match="bad key") as caught:
        once(adapt())
    assert caught.value.result.trials == ()


def test_a_money_cap_needs_a_price(adapt):
    with pytest.raises(InputError, match="price="):
        once(adapt(), budget=Budget(money=1))


def test_one_adapter_serves_run_after_run_and_a_running_loop(adapt):
    actor = adapt()
    assert [once(actor).output for _ in range(3)] == ["ok"] * 3
    assert asyncio.run(Reflexion(adapt(), is_good, reflectors.Retry(), attempts=1).run("t")).output == "ok"


def test_images_reach_the_agent(adapt, server):
    once(adapt(), Task("t", images=[PNG]))
    assert server.prompts[0][0]["image_url"]["url"].startswith("data:image/png;base64,")


@pytest.mark.parametrize("adapter", ["PydanticAI", "LangGraph", "OpenAIAgents", "DSPy", "Smolagents"])
def test_something_else_is_refused(adapter):
    with pytest.raises(InputError, match="not str"):
        getattr(adapters, adapter)("an agent")


def test_pydantic_ais_structured_output_comes_back_and_its_token_limit_ends_the_run(server):
    class City(BaseModel):
        name: str

    server.script = [lambda request: tool_calls(("final_result", {"name": "Oslo"}))]
    result = once(adapters.PydanticAI(pydantic_agent(server, output_type=City)))
    assert (result.output, steps_of(result)) == (City(name="Oslo"), [])
    limits = {"usage_limits": pydantic_ai.UsageLimits(total_tokens_limit=5)}
    result = once(adapters.PydanticAI(pydantic_agent(server), options=limits), attempts=3)
    assert (result.stop_reason, result.spent.tokens) == ("budget", 30)


def test_pydantic_ais_model_on_ollama_has_no_price(server):
    server.script = [completion("ok")]
    server.script[0].body["model"] = "deepseek-r1"
    model = OpenAIChatModel("deepseek-r1", provider=OllamaProvider(openai_client=client(server)))
    assert once(adapters.PydanticAI(pydantic_ai.Agent(model))).spent.cost is None


def test_pydantic_ais_retry_of_a_tool_is_an_error_observation(server):
    server.script = [tool_calls(("add", {"a": "x", "b": 1})), "done"]
    assert steps_of(once(on_pydantic_ai(server)))[1].startswith("observation: Error:")


def test_the_sdks_handoff_is_a_delegation_and_its_tripwire_a_guardrail(server):
    server.script = [tool_calls(("transfer_to_billing", {})), "paid"]
    result = once(adapters.OpenAIAgents(sdk_agent(server, handoffs=[sdk_agent(server, "billing")])))
    assert (result.output, steps_of(result)) == ("paid", ["delegation: billing()"])
    trip = agents.output_guardrail(lambda context, agent, output: agents.GuardrailFunctionOutput(None, True))
    assert once(adapters.OpenAIAgents(sdk_agent(server, output_guardrails=[trip]))).stop_reason == "guardrail"


def test_a_graph_with_a_state_of_its_own():
    class State(TypedDict):
        question: str
        answer: str

    def graph(node):
        return StateGraph(State).add_node("n", node).set_entry_point("n").compile(InMemorySaver())

    shout = graph(lambda state: {"answer": state["question"].upper()})
    mapping = {"input": lambda brief: {"question": str(brief)}, "output": lambda state: state["answer"]}
    assert once(adapters.LangGraph(shout, **mapping), "hi").output == "HI"
    assert once(adapters.LangGraph(graph(lambda state: interrupt("ok?")), **mapping)).stop_reason == "guardrail"
    with pytest.raises(InputError, match="give input="):
        adapters.LangGraph(shout)
