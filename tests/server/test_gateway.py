"""Chat requests through the gateway, from OpenAI's own clients."""

import json
import sqlite3
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import npm
import openai
import pytest
from serving import RULE, site_for
from support import Response, chunk, completion, eventually, free_port, refusal, streamed, tool_calls

from reflexion.server.gateway import chat_job, outages

HELLO = [{"role": "user", "content": "Greet the customer."}]
DONE = b"data: [DONE]\n\n"
WEATHER = [{"type": "function", "function": {"name": "weather", "parameters": {"type": "object"}}}]
CALL_IN_PIECES = (
    chunk(role="assistant", tool_calls=[{"index": 0, "id": "c1", "type": "function", "function": {"name": "weather"}}]),
    chunk(tool_calls=[{"index": 0, "function": {"arguments": '{"city": '}}]),
    chunk(tool_calls=[{"index": 0, "function": {"arguments": '"Oslo"}'}}]),
    chunk("tool_calls"),
    DONE,
)


def ask(client, messages=HELLO, model="chat", **options):
    return client.chat.completions.create(model=model, messages=messages, **options)


def recorded(site, run_id):
    assert site.service.gateway.journal.wait_for(run_id, 30)
    return site.service.journal.result(run_id)


def last_run(site):
    return recorded(site, eventually(site.service.journal.runs)[0].run_id)


def test_a_request_and_its_reply_pass_untouched_but_for_the_model_and_the_id(chat_site, server):
    picture = {"type": "image_url", "image_url": {"url": "https://example.com/a.png"}}
    messages = [
        {"role": "developer", "content": "Be kind."},
        {"role": "user", "content": [picture, {"type": "text", "text": "Was ist das? \u2028"}], "name": "a"},
    ]
    sent = {"messages": messages, "tools": WEATHER, "top_k": 3, "user": "ada", "new": {"field": [1.5, None]}}
    reply = completion("Ein Bild.")
    reply.body |= {"system_fingerprint": "fp", "odd": [1]}
    reply.body["usage"]["prompt_tokens_details"] = {"cached_tokens": 8}
    server.script = [reply]
    got = chat_site.client().post("/v1/chat/completions", json=sent | {"model": "gpt-4o"}).json()
    assert (server.requests, got) == ([sent | {"model": "m"}], reply.body | {"id": got["id"]})
    assert "rfx_" not in str(server.headers[0])
    run = recorded(chat_site, got["id"])
    assert (run.stop_reason, run.output, run.task.user) == ("unchecked", "Ein Bild.", "ada")
    assert (run.spent.tokens, run.spent.cached_tokens, run.spent.cost) == (30, 8, pytest.approx(40e-6))


def test_lessons_follow_the_system_message_and_come_from_what_varies(chat_site, server):
    lessons = chat_site.service.lessons
    lessons.add("Give opening hours in 24-hour time.", task="What are your opening hours?", user="*")
    lessons.add("Name the refund deadline.", task="Explain the refund policy for furniture.", user="*")
    system = {"role": "system", "content": "Explain the refund policy for furniture. " * 20}
    ask(chat_site.openai(), [system, {"role": "user", "content": "What are your opening hours?"}])
    first, last = server.requests[0]["messages"]
    assert first["content"].startswith(system["content"])
    assert ("24-hour" in first["content"], "deadline" in first["content"]) == (True, False)
    assert last["content"] == "What are your opening hours?"


def test_a_stream_goes_out_as_it_comes_with_all_its_events(chat_site, server):
    first_is_out = threading.Event()
    usage = {"id": "1", "choices": [], "usage": {"prompt_tokens": 7, "completion_tokens": 2, "total_tokens": 9}}

    def slowly():
        yield b": keep-alive\r\n\r\n" + chunk(content="Grü")[:30]
        yield chunk(content="Grü")[30:]
        assert first_is_out.wait(20)
        yield from (chunk(content="ß"), chunk("stop"), f"data: {json.dumps(usage)}\n\n".encode(), DONE)

    server.script = [Response(body=slowly())]
    chunks = []
    for one in ask(chat_site.openai(), stream=True, stream_options={"include_usage": True}):
        chunks.append(one)
        first_is_out.set()
    (run_id,) = {one.id for one in chunks}
    assert (len(chunks), chunks[-1].usage.total_tokens) == (4, 9)
    assert (recorded(chat_site, run_id).output, recorded(chat_site, run_id).spent.tokens) == ("Grüß", 9)


def test_a_plain_request_gets_the_first_answer_that_passes_and_the_usage_of_all(site, server):
    def signs_if_told(request):
        return "Hello. -- Support" if "-- Support" in json.dumps(request["messages"]) else "Hello."

    server.script = [signs_if_told]
    client = site.openai()
    reply = ask(client, model="signed", user="ada")
    assert (reply.choices[0].message.content, reply.usage.total_tokens) == ("Hello. -- Support", 60)
    assert [message["role"] for message in server.requests[1]["messages"]] == ["user", "assistant", "user"]
    assert [lesson.text for lesson in recorded(site, reply.id).learned] == [RULE]
    assert site.service.lessons.list("ada")[0].status == "active"


def test_what_a_check_teaches_for_an_unnamed_user_waits_for_approval(site):
    reply = ask(site.openai(), model="signed")
    assert recorded(site, reply.id).passed
    assert [lesson.status for lesson in site.service.lessons.list(everyone=True)] == ["pending"]
    assert site.service.lessons.examples.list(everyone=True) == []


@pytest.mark.parametrize("later", ["No.", refusal(500, "down")])
def test_without_a_pass_the_best_answer_goes_out(site, server, later):
    server.script = ["Hello.", later]
    reply = ask(site.openai(), model="signed")
    assert (reply.choices[0].message.content, recorded(site, reply.id).passed) == ("Hello.", False)


def test_a_stream_is_checked_afterwards_and_never_asked_for_again(site, server):
    server.script = [streamed(chunk(content="Hello."), chunk("stop"), DONE)]
    run = recorded(site, {one.id for one in ask(site.openai(), model="signed", stream=True)}.pop())
    assert (len(server.requests), run.passed, run.trials[0].verdict.feedback) == (1, False, RULE)


def test_tool_calls_are_passed_on_and_never_retried_and_what_rests_on_them_is_no_example(site, server):
    server.script = [tool_calls(("weather", {"city": "Oslo"})), streamed(*CALL_IN_PIECES), "Rain. -- Support"]
    client = site.openai("ada")
    reply = ask(client, model="signed", tools=WEATHER)
    with client.chat.completions.stream(model="signed", messages=HELLO) as stream:
        whole = stream.get_final_completion()
    for one in (reply, whole):
        assert one.choices[0].message.tool_calls[0].function.arguments == '{"city": "Oslo"}'
        run = recorded(site, one.id)
        assert (run.stop_reason, str(run.unjudged.steps[0])) == ("unchecked", 'action: weather({"city": "Oslo"})')
    call = reply.choices[0].message
    result = {"role": "tool", "tool_call_id": call.tool_calls[0].id, "content": "rain"}
    run = recorded(site, ask(client, [*HELLO, call, result], "signed", tools=WEATHER).id)
    assert (run.passed, run.example_id, len(server.requests)) == (True, None, 3)


def test_the_client_for_node_streams_and_calls_tools(chat_site, server):
    folder = npm.install("openai", "7.79.0")
    server.script = ["Hello.", streamed(*CALL_IN_PIECES), refusal(429, "slow down")]
    script = """
        const OpenAI = require("openai");
        (async () => {
          const client = new OpenAI({ baseURL: process.argv[1], apiKey: process.argv[2], maxRetries: 0 });
          const request = { model: "any", messages: [{ role: "user", content: "Hi" }], user: "ada" };
          const reply = await client.chat.completions.create(request);
          const whole = await client.chat.completions.stream(request).finalChatCompletion();
          const error = await client.chat.completions.create(request).catch((error) => error);
          const heard = await client.post("/feedback", { body: { id: reply.id, passed: true } });
          const call = whole.choices[0].message.tool_calls[0].function;
          const models = (await client.models.list()).data.map((model) => model.id);
          const text = reply.choices[0].message.content;
          console.log(JSON.stringify([text, call.arguments, error.status, heard.repeated, models]));
        })();
    """
    printed = subprocess.check_output(["node", "-e", script, f"{chat_site.url}/v1", chat_site.token()], cwd=folder)
    assert json.loads(printed) == ["Hello.", '{"city": "Oslo"}', 429, False, ["chat"]]


@pytest.mark.parametrize("stream", [False, True])
def test_the_upstreams_error_is_passed_on_once(chat_site, server, stream):
    server.script = [refusal(429, "slow down", retry_after=7)]
    with pytest.raises(openai.RateLimitError) as caught:
        ask(chat_site.openai(), stream=stream)
    assert (caught.value.body, caught.value.response.headers["retry-after"]) == ({"message": "slow down"}, "7")
    assert (len(server.requests), last_run(chat_site).stop_reason) == (1, "error")


def test_the_upstreams_key_is_sent_and_never_shown(server, monkeypatch):
    monkeypatch.setenv("REFLEXION_API_KEY", "the-upstreams-own")
    with site_for(server, only={"chat": {}}) as site:
        server.script = [refusal(401, "the-upstreams-own is wrong")]
        response = site.client("ada").post("/v1/chat/completions", json={"messages": HELLO})
    assert (server.headers[0]["Authorization"], "upstreams-own" in response.text) == ("Bearer the-upstreams-own", False)


def test_a_stream_that_breaks_off_ends_in_an_error(chat_site, server):
    server.script = [streamed(chunk(content="Half"))]
    with pytest.raises(openai.APIError, match="broke off"):
        list(ask(chat_site.openai(), stream=True))
    assert last_run(chat_site).stop_reason == "error"


def test_an_upstream_that_is_down_is_a_bad_gateway(server):
    with site_for(server, only={"chat": {"base_url": f"http://127.0.0.1:{free_port()}/v1"}}) as site:
        response = site.client().post("/v1/chat/completions", json={"messages": HELLO})
    assert (response.status_code, response.json()["error"]["type"]) == (502, "server_error")


def test_a_client_that_leaves_a_stream_closes_the_upstreams(chat_site, server):
    closed = threading.Event()

    def endless():
        try:
            while True:
                yield chunk(content="more ")
                time.sleep(0.02)
        finally:
            closed.set()

    server.script = [Response(body=endless())]
    with ask(chat_site.openai(), stream=True) as chunks:
        next(iter(chunks))
    assert closed.wait(20)
    assert (last_run(chat_site).stop_reason, last_run(chat_site).spent.calls) == ("interrupted", 1)


def test_a_client_that_stops_waiting_cancels_the_upstream_call(chat_site, server):
    never = threading.Event()
    server.script = [lambda request: never.wait(120) and "late"]
    with pytest.raises(openai.APITimeoutError):
        ask(chat_site.openai(), timeout=1)
    assert last_run(chat_site).stop_reason == "interrupted"
    never.set()


def test_streams_at_once_are_not_mixed(chat_site, server):
    def echo(request):
        return streamed(*(chunk(content=letter) for letter in request["messages"][-1]["content"]), chunk("stop"), DONE)

    def one(text):
        chunks = list(ask(client, [{"role": "user", "content": text}], stream=True, user=text))
        return "".join(part.choices[0].delta.content or "" for part in chunks), recorded(chat_site, chunks[0].id).output

    server.script, client = [echo], chat_site.openai()
    texts = [f"text number {number}" for number in range(12)]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(one, texts)) == [(text, text) for text in texts]


@pytest.mark.parametrize(
    ("path", "body", "status", "words"),
    [
        ("chat/completions", b"{", 400, "not JSON"),
        ("chat/completions", b"[]", 400, '"messages"'),
        ("chat/completions", b'{"messages": [{"role": "user", "content": NaN}]}', 400, "NaN"),
        ("chat/completions", {"messages": ["Hi"], "model": "signed"}, 400, "each message"),
        ("chat/completions", {"messages": [{"role": "user", "content": 1}], "model": "signed"}, 400, "content"),
        ("chat/completions", {"messages": HELLO, "model": "signed", "user": "*"}, 400, "cannot be a run's user"),
        ("chat/completions", {"messages": HELLO, "model": "signd"}, 404, 'did you mean "signed"'),
        ("chat/completions", {"messages": HELLO, "model": "graded"}, 400, "waits for a person"),
        ("chat/completions", b" " * 25_000_001, 413, "25,000,000 bytes"),
        ("feedback", {"id": "chatcmpl-1", "passed": True}, 404, "no run"),
        ("feedback", {"id": "a", "passed": "perhaps"}, 400, "passed"),
        ("feedback", {"id": "a"}, 400, "empty"),
        ("embeddings", {}, 404, "Not Found"),
    ],
    ids=lambda value: str(value)[:20] if not isinstance(value, bytes) else len(value),
)
def test_a_bad_request_gets_an_error_in_openais_shape(site, server, path, body, status, words):
    content = body if isinstance(body, bytes) else json.dumps(body)
    response = site.client().post(f"/v1/{path}", content=content, headers={"Content-Type": "application/json"})
    assert (response.status_code, server.requests) == (status, [])
    assert words in response.json()["error"]["message"]


def test_only_a_token_gets_in_and_only_an_admin_names_the_user(chat_site):
    with pytest.raises(openai.AuthenticationError):
        ask(chat_site.openai().with_options(api_key="sk-other"))
    with pytest.raises(openai.PermissionDeniedError):
        ask(chat_site.openai("ada"), user="bo")
    assert recorded(chat_site, ask(chat_site.openai("ada")).id).task.user == "ada"


def test_with_the_store_down_requests_go_through_and_are_recorded_later(
    server, new_database, postgres_server, monkeypatch
):
    monkeypatch.setattr(outages, "REST", 0.2)
    with site_for(server, new_database(), only={"chat": {}}) as site:
        client, stranger = site.openai(), site.openai().with_options(api_key="rfx_unknown")
        site.service.known_tokens.refresh()
        postgres_server.crash()
        try:
            reply = ask(client, user="ada")
            with pytest.raises(openai.InternalServerError):
                ask(stranger)
        finally:
            postgres_server.start()
        assert "no lessons are shown" in recorded(site, reply.id).warnings[0]


def test_a_locked_store_holds_up_no_reply(server, monkeypatch):
    monkeypatch.setattr(chat_job, "RECALL_SECONDS", 0.2)
    with site_for(server, "store.db", only={"chat": {"check": "true"}}) as site:
        site.service.lessons.add("Greet the customer by name.", user="*")
        client = site.openai()
        with closing(sqlite3.connect(Path("store.db"), isolation_level=None)) as other:
            other.execute("BEGIN IMMEDIATE")
            reply = ask(client, timeout=20)
        assert recorded(site, reply.id).passed
