import asyncio
import json
import re
import socket

import pytest
from support import ADVICE, Response, completion, is_good, numbered, once, refusal, tool_calls

from reflexion import Budget, InputError, Lesson, ModelError, Reflexion, actors, reflectors
from reflexion.models import Cached, Hosted, Request, resolve
from reflexion.models.names import is_bare


def run(server, task="The task", budget=None, actor=(), **options):
    model = Hosted("m", base_url=server.url, **options)
    return Reflexion(actors.Prompt(model, **dict(actor)), is_good, numbered, budget=budget).run_sync(task)


def test_usage_and_cost_are_kept_by_role_and_the_critic_has_a_fresh_context(server):
    server.script = ["bad", ADVICE, "good"]
    actor, critic = (Hosted(name, base_url=server.url, price=price) for name, price in (("a", (1, 2)), ("c", (10, 20))))
    result = Reflexion(actors.Prompt(actor, instructions="Act."), is_good, reflectors.Critic(critic)).run_sync("t")
    assert {role: (usage.calls, usage.tokens, round(usage.cost * 1e6)) for role, usage in result.usage.items()} == {
        "actor": (2, 60, 80),
        "reflector": (1, 30, 400),
    }
    assert [request["model"] for request in server.requests] == ["a", "c", "a"]
    assert [message["role"] for message in server.requests[1]["messages"]] == ["user"]


def test_attempt_3_with_lessons_is_one_system_and_one_user_message(server):
    class Notes:
        def recall(self, so_far):
            return [Lesson("A lesson.")]

        def learn(self, result):
            pass

    server.script = ["a", "b", "good"]
    actor = actors.Prompt(Hosted("m", base_url=server.url), instructions="Act.", chain_of_thought=True)
    assert Reflexion(actor, is_good, numbered, memory=Notes()).run_sync("t").passed
    assert [message["role"] for message in server.requests[2]["messages"]] == ["system", "user"]
    assert "A lesson." in server.prompts[2]


def test_one_model_serves_one_event_loop_after_another(server):
    server.script = ["good"]
    loop = Reflexion(actors.Prompt(Hosted("m", base_url=server.url, retries=0)), is_good, numbered)
    assert all([loop.run_sync("t").passed, asyncio.run(loop.run("t")).passed, loop.run_sync("t").passed])


@pytest.mark.parametrize(
    ("response", "named"),
    [
        (completion(None), "empty"),
        (completion(""), "empty"),
        (completion("goo", "length"), "cut off"),
        (completion(None, "length"), "cut off"),
    ],
)
def test_an_empty_or_cut_off_reply_is_a_failed_attempt(server, response, named):
    server.script = [response, "good"]
    result = run(server)
    assert named in result.trials[0].verdict.feedback
    assert result.passed


@pytest.mark.parametrize(
    ("field", "message", "instead"),
    [
        ("temperature", "Unsupported value: 'temperature' does not support 0.3", None),
        ("seed", "unknown field seed", None),
        ("max_tokens", "max_tokens is too large", None),
        ("max_tokens", "'max_tokens' is not supported. Use 'max_completion_tokens' instead.", "max_completion_tokens"),
    ],
)
def test_a_refused_setting_is_adapted_once_and_remembered(server, field, message, instead):
    server.script = [lambda request: refusal(400, message) if field in request else f"bad {len(server.requests)}"]
    assert len(run(server, actor={"temperature": 0.3, "max_tokens": 50, "seed": 1}).trials) == 3
    assert [field in request for request in server.requests] == [True, False, False, False]
    assert not instead or server.requests[-1][instead] == 50


@pytest.mark.parametrize(
    ("status", "fix"), [(400, "no good"), (401, "put the server's key into REFLEXION_API_KEY"), (404, "model's name")]
)
def test_other_refusals_are_not_retried(server, status, fix):
    server.script = [refusal(status, "no good")]
    with pytest.raises(ModelError, match=fix):
        run(server)
    assert len(server.requests) == 1


def test_a_setting_that_is_named_but_was_not_sent_is_no_reason_to_retry(server):
    server.script = [refusal(400, "max_tokens, temperature and response_format are wrong")]
    with pytest.raises(ModelError):
        run(server, actor={"temperature": 1, "max_tokens": 9})
    assert len(server.requests) == 3


def test_passing_faults_are_retried_and_retry_after_is_honoured(server, pauses):
    broken = Response(body=b"{", headers={"Content-Length": 99})
    server.script = [
        refusal(429, "slow down", retry_after=7),
        refusal(503, "busy"),
        broken,
        Response(body=b"<html>"),
        "good",
    ]
    result = run(server)
    assert (result.passed, result.spent.calls, pauses[0]) == (True, 1, 7)
    assert len(server.requests) == 5


def test_the_pauses_of_an_outage_grow(server, pauses):
    server.script = [*[refusal(503, "busy")] * 4, "good"]
    assert run(server).passed
    assert (len(pauses), sorted(pauses)) == (4, pauses)


def test_an_outage_or_silence_ends_in_an_error_and_is_never_scored(server, pauses):
    server.script = ["bad", refusal(500, "down")]
    with pytest.raises(ModelError, match=r"answered 500 \(down\), 3 times") as caught:
        run(server, retries=2)
    assert (len(caught.value.result.trials), caught.value.result.output) == (1, "bad")
    server.script = [Response(delay=5)]
    with pytest.raises(ModelError, match="did not answer in time"):
        run(server, timeout=0.2, retries=1)


def test_a_slow_reply_is_asked_for_once_and_its_prompt_is_counted(server, cli):
    server.script = [Response(delay=5)]
    done = cli("run", "word " * 80, *server.options, "--expect", "good", "--timeout", 0.3, "--json")
    assert (done.returncode, len(server.requests), "raise --timeout" in done.stderr) == (3, 1, True)
    assert json.loads(done.stdout)["spent"]["input_tokens"] >= 100


def test_a_proxy_that_gives_up_on_a_slow_reply_is_asked_only_twice(server, pauses):
    server.script = [refusal(504, "Gateway Time-out")]
    with pytest.raises(ModelError, match="2 times"):
        run(server)


@pytest.mark.parametrize(
    ("response", "words"),
    [
        (Response(200, {"error": {"code": 403, "message": "Key limit reached"}}), "403 (Key limit reached)"),
        (Response(200, {"error": "Unexpected endpoint or method."}), "(Unexpected endpoint or method.)"),
        (Response(400, [{"error": {"code": 400, "message": "No such field"}}]), "(No such field)"),
        (Response(422, {"detail": "Field required"}), "(Field required)"),
        (
            Response(
                400, {"error": {"message": "Provider returned error", "metadata": {"raw": '{"message": "5 MB"}'}}}
            ),
            "(Provider returned error: 5 MB)",
        ),
    ],
)
def test_an_error_is_given_in_the_servers_own_words(server, response, words):
    server.script = [response]
    with pytest.raises(ModelError, match=re.escape(words)):
        run(server)
    assert len(server.requests) == 1


def test_an_address_without_a_path_and_a_wrong_key_each_have_their_fix(server):
    server.script = [Response(200, {"error": "Unexpected endpoint or method."}), refusal(401, "no")]
    with pytest.raises(ModelError, match="ends in /v1"):
        once(actors.Prompt(Hosted("m", base_url=server.address)))
    with pytest.raises(ModelError, match="check the API key in REFLEXION_API_KEY"):
        run(server, api_key="wrong")


def test_azures_address_works_as_its_portal_shows_it(server):
    address = f"{server.address}/openai/deployments/d/chat/completions?api-version=2024-10-21"
    assert once(actors.Prompt(Hosted("d", base_url=address, api_key="its-key"))).passed
    assert (server.address + server.paths[0], server.headers[0]["api-key"]) == (address, "its-key")


@pytest.mark.parametrize("words", ["System role not supported", "Developer instruction is not enabled for models/g"])
def test_a_model_without_a_system_role_gets_the_instructions_with_the_task(server, words):
    server.script = [lambda request: refusal(400, words) if request["messages"][0]["role"] == "system" else "bad"]
    assert len(run(server, actor={"instructions": "Be brief."}).trials) > 1
    assert [len(request["messages"]) for request in server.requests[:3]] == [2, 1, 1]
    assert server.prompts[1] == "Be brief.\n\nThe task"


def test_a_server_that_is_not_running_is_named():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        model = Hosted("m", base_url=f"http://127.0.0.1:{closed.getsockname()[1]}/v1", retries=0)
        with pytest.raises(ModelError, match="that the server is running"):
            Reflexion(actors.Prompt(model), is_good, numbered).run_sync("t")


LONG = "START " + "some words here " * 2000 + "END"


@pytest.mark.parametrize("context", [2048, None])
def test_a_prompt_that_is_too_long_is_cut_by_our_rule(server, context):
    too_long = Response(
        400, {"error": {"message": "maximum context length is 2048", "code": "context_length_exceeded"}}
    )
    server.script = [lambda request: too_long if len(str(request)) > 8000 else completion("good", usage=(1500, 1))]
    result = run(server, LONG, context=context)
    assert result.passed
    assert "was cut from 32,009" in result.warnings[0]
    assert all(part in server.prompts[-1] for part in ("START", "END", "characters cut"))
    assert not context or len(server.requests) == 1


def test_missing_usage_is_estimated_so_that_a_budget_still_holds(server):
    server.script = [completion("bad", usage=None)]
    result = run(server, "x" * 400, budget=Budget(tokens=100))
    assert (result.stop_reason, "estimated" in result.warnings[0]) == ("budget", True)


def test_a_money_cap_on_an_unpriced_model_is_refused_before_any_call(server):
    with pytest.raises(InputError, match="a money cap needs a price"):
        run(server, budget=Budget(money=1))
    assert server.requests == []


def test_a_server_gets_its_own_key_and_never_a_providers(server, monkeypatch):
    for name in ("API_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{name}", "the-providers")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "Authorization: Bearer the-providers\nX-Key: the-providers")
    run(server)
    monkeypatch.setenv("REFLEXION_API_KEY", "its-own")
    run(server)
    assert "the-providers" not in "".join(map(str, server.headers))
    assert server.headers[-1]["Authorization"] == "Bearer its-own"


@pytest.mark.parametrize(
    ("reply", "output"),
    [
        ('<think>Hm.</think>\nTAGS = ("<think>", "</think>")', 'TAGS = ("<think>", "</think>")'),
        ('OPEN = "<think>"', 'OPEN = "<think>"'),
        ("<think>Perhaps 4, or", None),
        ("<thought>Perhaps 3.</thought>4", "4"),
        ("<reasoning>\nPerhaps 3.\n</reasoning>\n4", "4"),
        ("<reasoning>It is data.</reasoning>", "<reasoning>It is data.</reasoning>"),
    ],
)
def test_only_real_thinking_is_dropped_and_none_of_it_is_an_answer(server, reply, output):
    server.script = [reply]
    assert once(actors.Prompt(Hosted("m", base_url=server.url), extract="text")).output == output


def test_a_server_is_sent_the_schema_whoever_made_the_model(server):
    schema = {"type": "object", "properties": {"a": {"type": "string"}}, "additionalProperties": False}
    asyncio.run(Hosted("Qwen/Qwen3-8B", base_url=server.url).complete(Request("t", schema=schema)))
    assert server.requests[0]["response_format"]["json_schema"]["schema"] == schema


def test_a_dialogue_goes_on_from_a_tool_call_that_came_from_the_cache(server):
    def stock() -> str:
        return next(counts)

    counts = iter(["3 left", "2 left"])
    server.script = [tool_calls(("stock", {})), "Three.", "Two."]
    actor = actors.ReAct(Cached(Hosted("m", base_url=server.url, retries=0)), [stock])
    assert [once(actor).output for _ in range(2)] == ["Three.", "Two."]
    assert server.requests[2]["messages"][:-1] == server.requests[1]["messages"][:-1]


ANTHROPIC = {
    "id": "1",
    "type": "message",
    "role": "assistant",
    "model": "claude-haiku-4-5",
    "stop_reason": "end_turn",
    "content": [{"type": "thinking", "thinking": "hm", "signature": "s"}, {"type": "text", "text": "good"}],
    "usage": {"input_tokens": 20, "output_tokens": 10},
}
OPENAI = {
    "id": "1",
    "object": "response",
    "created_at": 1,
    "model": "gpt-4o",
    "status": "completed",
    "output": [
        {
            "type": "message",
            "id": "m",
            "role": "assistant",
            "content": [{"type": "output_text", "text": "good", "annotations": []}],
        }
    ],
    "usage": {"input_tokens": 20, "output_tokens": 10, "total_tokens": 30},
}


@pytest.mark.parametrize(
    ("name", "body", "cost"), [("openai:gpt-4o", OPENAI, 150e-6), ("anthropic:claude-haiku-4-5", ANTHROPIC, 70e-6)]
)
def test_a_providers_own_protocol_and_price(server, monkeypatch, name, body, cost):
    provider = name.partition(":")[0].upper()
    monkeypatch.setenv(f"{provider}_API_KEY", "key")
    monkeypatch.setenv(f"{provider}_BASE_URL", server.url)
    server.script = [Response(body=body)]
    result = Reflexion(actors.Prompt(name, max_tokens=99), is_good, numbered, budget=Budget(money=1)).run_sync("t")
    assert (result.output, result.spent.tokens, result.spent.cost) == ("good", 30, pytest.approx(cost))


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("gpt4o", 'did you mean "openai:gpt-4o"'),
        ("opnai:gpt-4o", 'did you mean "openai:gpt-4o"'),
        ("locl", 'did you mean "local"'),
        ("my-own", "with --base-url"),
        ("openai:gpt-4o", "set the environment variable OPENAI_API_KEY"),
        ("anthropic:claude-haiku-4-5", "ANTHROPIC_API_KEY"),
        ("cohere:command", r'pip install "pydantic-ai-slim\[cohere\]"'),
        ("local:gone.gguf", "cannot be read"),
        ("local:nonsense", "local:OWNER/REPOSITORY"),
    ],
)
def test_a_model_that_cannot_work_is_refused_with_the_fix(name, message):
    with pytest.raises(InputError, match=message):
        resolve(name)


def test_a_name_with_a_tag_is_bare():
    names = ["llama3", "qwen2.5:7b", "mistral:7b", "mistral:latest", "mistral:mistral-large", "openai:gpt-4o", "local"]
    assert list(filter(is_bare, names)) == names[:4]


def test_calls_that_the_server_leaves_as_a_list_in_the_text_are_made(server):
    def stock(item: str) -> str:
        return f"37 of {item}"

    server.script = ['[{"arguments": {"item": "lamp"}, "name": "stock"}]', '[{"name": "lamp", "count": 37}]']
    result = once(actors.ReAct(Hosted("m", base_url=server.url), [stock]))
    assert ("37 of lamp" in server.prompts[1], result.output) == (True, server.script[1])
