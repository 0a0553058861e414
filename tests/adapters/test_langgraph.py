"""Sync and async graphs, their context, their turns and their prices, with the real LangGraph."""

from dataclasses import dataclass, replace

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import ModelRetryMiddleware, wrap_model_call, wrap_tool_call
from langchain.tools import ToolRuntime
from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langchain_core.messages import AIMessage
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import MessagesState, StateGraph
from support import completion, once, steps_of, tool_calls

from reflexion import Budget, InputError, adapters


class SyncSaver(InMemorySaver):
    """Has no async methods, like SqliteSaver."""

    aget_tuple = BaseCheckpointSaver.aget_tuple
    aput = BaseCheckpointSaver.aput
    aput_writes = BaseCheckpointSaver.aput_writes


@wrap_model_call
def around_the_model(request, handler):
    return handler(request)


@wrap_tool_call
def around_a_tool(request, handler):
    return handler(request)


@wrap_tool_call
async def around_a_tool_async(request, handler):
    return await handler(request)


def ping() -> str:
    """Answer."""
    return "pong"


def pinging(request):
    return tool_calls(("ping", {}))


def model(server, name="m", **options):
    return ChatOpenAI(model=name, base_url=server.url, api_key="none", max_retries=0, **options)


def around(node):
    return StateGraph(MessagesState).add_node("n", node).set_entry_point("n").compile()


@pytest.mark.parametrize("wrap", [lambda graph: graph, around], ids=["alone", "as a subgraph"])
@pytest.mark.parametrize(
    "options",
    [
        {"middleware": [around_the_model]},
        {"middleware": [around_a_tool]},
        {"middleware": [ModelRetryMiddleware(), around_the_model]},
        {"checkpointer": SyncSaver()},
        {"middleware": [around_a_tool_async]},
    ],
)
def test_a_graph_that_is_only_sync_or_only_async_does_everything_once(server, options, wrap):
    server.script = [pinging, "42"]
    result = once(adapters.LangGraph(wrap(create_agent(model(server), [ping], **options))))
    assert (result.output, steps_of(result)) == ("42", ["action: ping()", "observation: pong"])
    assert (result.spent.calls, len(server.requests)) == (2, 2)


def test_async_tools_and_nodes_work_also_beside_a_node_that_invokes_a_sync_graph(server):
    async def ping() -> str:
        """Answer."""
        return "pong"

    async def nothing(state):
        return {}

    server.script = [pinging, "42"]
    assert once(adapters.LangGraph(create_agent(model(server), [ping]))).output == "42"
    inner = create_agent(model(server), middleware=[around_the_model])
    builder = StateGraph(MessagesState).add_sequence([("a", nothing), ("b", lambda state: inner.invoke(state))])
    assert once(adapters.LangGraph(builder.set_entry_point("a").compile())).output == "42"


@pytest.mark.parametrize("sync", [False, True])
def test_tools_get_the_runtime_context(server, sync):
    @dataclass
    class Context:
        user: str

    def who(runtime: ToolRuntime[Context]) -> str:
        """Name the user."""
        return runtime.context.user

    server.script = [tool_calls(("who", {})), "done"]
    graph = create_agent(model(server), [who], context_schema=Context)
    assert steps_of(once(adapters.LangGraph(graph, context=Context("Bo"), sync=sync)))[1] == "observation: Bo"


@pytest.mark.parametrize(
    ("built_in", "options", "calls"),
    [
        ({}, {}, 25),
        ({}, {"turns": 2, "sync": True}, 2),
        ({}, {"turns": 2, "config": {"recursion_limit": 100}}, 2),
        ({}, {"config": {"recursion_limit": 25}}, 13),
        ({}, {"config": {"recursion_limit": 54}}, 27),
        ({"recursion_limit": 54}, {}, 27),
    ],
)
def test_an_endless_agent_fails_at_our_limit_or_at_the_users(server, built_in, options, calls):
    server.script = [pinging]
    graph = create_agent(model(server), [ping]).with_config(built_in)
    result = once(adapters.LangGraph(graph, **options))
    assert "ran out of turns" in result.trials[0].verdict.feedback
    assert len(server.requests) == calls


def test_turns_must_be_a_count(server):
    with pytest.raises(InputError, match="turns must be"):
        adapters.LangGraph(create_agent(model(server)), turns=0)


@pytest.mark.parametrize("sync", [False, True])
def test_a_budget_stop_is_neither_logged_nor_retried(server, caplog, sync):
    server.script = [pinging]
    graph = create_agent(model(server), [ping], middleware=[ModelRetryMiddleware()], checkpointer=InMemorySaver())
    result = once(adapters.LangGraph(graph, sync=sync), budget=Budget(calls=2))
    assert (result.stop_reason, len(server.requests), caplog.text) == ("budget", 2, "")


def test_cancelling_stops_a_sync_graph(server, cancel_after_a_call):
    server.script = [lambda request: replace(pinging(request), delay=0.3)]
    cancel_after_a_call(adapters.LangGraph(create_agent(model(server), [ping], middleware=[around_the_model])))
    assert len(server.requests) == 1


@pytest.mark.parametrize(
    ("name", "written", "cost"),
    [
        ("claude-sonnet-4-6", 100_000, 0.375),
        ("anthropic/claude-sonnet-4-6", 0, 0.3),
        ("openai/gpt-4o", 0, 0.25),
        ("deepseek-r1", 0, None),  # it runs on this machine
    ],
)
def test_prices(server, name, written, cost):
    reply = completion("ok", usage=(100_000, 0))
    reply.body["usage"]["prompt_tokens_details"] = {"cache_write_tokens": written}
    server.script = [reply]
    assert once(adapters.LangGraph(create_agent(model(server, name)))).spent.cost == pytest.approx(cost)


def test_a_cache_write_for_an_hour_costs_more():
    used = {"input_tokens": 100_000, "output_tokens": 0, "total_tokens": 100_000}
    used["input_token_details"] = {"ephemeral_1h_input_tokens": 100_000}

    class Claude(GenericFakeChatModel):
        model: str = "claude-sonnet-4-6"

    graph = create_agent(Claude(messages=iter([AIMessage("ok", usage_metadata=used)])))
    assert once(adapters.LangGraph(graph)).spent.cost == pytest.approx(0.6)
