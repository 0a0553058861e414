"""Nested agents and hosted tools, with the real OpenAI Agents SDK."""

import agents
import pytest
from openai import AsyncOpenAI
from support import Response, completion, once, steps_of, tool_calls

from reflexion import Budget, adapters

OWN_CONFIG = {"run_config": agents.RunConfig(tracing_disabled=True)}


def client(server):
    return AsyncOpenAI(base_url=server.url, api_key="none", max_retries=0)


def agent(server, model="m", tools=()):
    return agents.Agent(model, model=agents.OpenAIChatCompletionsModel(model, client(server)), tools=list(tools))


@agents.function_tool
def ping() -> str:
    """Answer."""
    return "pong"


def team(server, **options):
    inner = agent(server, tools=[ping])
    return adapters.OpenAIAgents(agent(server, tools=[inner.as_tool("ask", "Ask.", **options)]))


def asking(request):
    return tool_calls(("ask", {"input": "?"}))


@pytest.mark.parametrize("options", [{}, OWN_CONFIG])
def test_a_nested_agent_is_booked_and_ends_the_run_at_the_cap(server, options):
    server.script = [asking, completion("inner", usage=(50_000, 5_000)), "outer"] * 2
    result = once(team(server, **options))
    assert (result.output, result.spent.calls, result.spent.tokens) == ("outer", 3, 55_060)
    result = once(team(server, **options), budget=Budget(tokens=1000))
    assert (result.stop_reason, result.spent.tokens, len(server.requests)) == ("budget", 55_030, 5)


@pytest.mark.parametrize("options", [{}, OWN_CONFIG])
def test_the_budget_stops_a_nested_agent_between_its_calls(server, caplog, options):
    server.script = [asking, lambda request: tool_calls(("ping", {}))]
    result = once(team(server, **options), budget=Budget(calls=3))
    assert (result.stop_reason, result.spent.calls, len(server.requests), caplog.text) == ("budget", 3, 3, "")


def test_nested_agents_that_run_at_once_are_priced_by_their_own_models(server):
    def reply(request):
        tokens = {"gpt-4o": 100_000, "claude-sonnet-4-6": 10_000}.get(request["model"], 0)
        return completion("ok", usage=(tokens, 0))

    first = tool_calls(("a", {"input": "?"}), ("b", {"input": "?"}))
    first.body["usage"] = {"prompt_tokens": 0, "completion_tokens": 0, "total_tokens": 0}
    server.script = [first, reply]
    tools = [agent(server, "gpt-4o").as_tool("a", "A."), agent(server, "claude-sonnet-4-6").as_tool("b", "B.")]
    assert once(adapters.OpenAIAgents(agent(server, "gpt-4o-mini", tools))).spent.cost == pytest.approx(0.25 + 0.03)


def test_the_users_context_and_input_filter_still_apply(server):
    def sign(data):
        data.model_data.instructions = data.context
        return data.model_data

    options = {"context": "Be Bo.", "run_config": {"tracing_disabled": True, "call_model_input_filter": sign}}
    once(adapters.OpenAIAgents(agent(server), options=options))
    assert server.requests[0]["messages"][0]["content"] == "Be Bo."


def test_a_hosted_tool_leaves_steps(server):
    search = {"type": "web_search_call", "id": "w", "status": "completed", "action": {"type": "search", "query": "q"}}
    text = {"type": "output_text", "text": "Oslo", "annotations": []}
    message = {"type": "message", "id": "m", "role": "assistant", "status": "completed", "content": [text]}
    server.script = [Response(body={"id": "r", "object": "response", "model": "m", "output": [search, message]})]
    model = agents.OpenAIResponsesModel("m", client(server))
    result = once(adapters.OpenAIAgents(agents.Agent("a", model=model, tools=[agents.WebSearchTool()])))
    assert result.output == "Oslo"
    assert steps_of(result) == ['action: web_search(type="search", query="q")', "observation: completed"]
