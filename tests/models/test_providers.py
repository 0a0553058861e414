"""Each provider's own way to refuse, break off and complain, through its real client."""

import asyncio
import json
import time
from email.utils import formatdate

import pytest
from support import Response, completion, once, refusal

from reflexion import ModelError, actors
from reflexion.models import Hosted, Request

CLAUDE, GEMINI, GPT = "anthropic:claude-haiku-4-5", "google:gemini-3.5-flash-lite", "openai:gpt-4o"


@pytest.fixture
def model(server, monkeypatch):
    for provider in ("ANTHROPIC", "GOOGLE", "OPENAI"):
        monkeypatch.setenv(f"{provider}_API_KEY", "key")
    for provider in ("ANTHROPIC", "GOOGLE_GEMINI", "OPENAI"):
        monkeypatch.setenv(f"{provider}_BASE_URL", server.url)
    return lambda name, **options: Hosted(name, base_url=None if ":" in name else server.url, **options)


@pytest.fixture
def pauses(monkeypatch):
    waited, sleep = [], asyncio.sleep
    monkeypatch.setattr(asyncio, "sleep", lambda seconds: sleep(waited.append(seconds) or 0) if seconds else sleep(0))
    return waited


def claude(text, reason="end_turn"):
    """Without `max_tokens`, its client asks for a stream. Without a `reason`, the stream ends too early."""
    usage = {"input_tokens": 20, "output_tokens": 10}
    events = [
        {"type": "message_start", "message": {"id": "1", "model": "claude-haiku-4-5", "content": [], "usage": usage}},
        {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": text}},
        {"type": "content_block_stop", "index": 0},
    ]
    if reason:
        events += [{"type": "message_delta", "delta": {"stop_reason": reason}, "usage": usage}]
        events += [{"type": "message_stop"}]
    stream = "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events)
    return Response(body=stream.encode(), headers={"Content-Type": "text/event-stream"})


def gemini(text=None, reason="STOP", **fields):
    candidates = [{"finishReason": reason, "content": {"role": "model", "parts": [{"text": text}] * bool(text)}}]
    usage = {"promptTokenCount": 20, "candidatesTokenCount": 10}
    return Response(body={"candidates": candidates, "usageMetadata": usage, **fields})


def gemini_error(code, status, **detail):
    return Response(code, {"error": {"code": code, "status": status, "message": "no", "details": [detail]}})


def gpt(**content):
    output = [{"type": "message", "id": "m", "role": "assistant", "content": [content]}]
    usage = {"input_tokens": 20, "output_tokens": 10, "total_tokens": 30}
    return Response(
        body={"id": "1", "created_at": 1, "model": "gpt-4o", "status": "completed", "output": output, "usage": usage}
    )


GOOD = {CLAUDE: claude("good"), GEMINI: gemini("good"), "m": completion("good")}


@pytest.mark.parametrize(
    ("name", "response", "why"),
    [
        (CLAUDE, claude("The first half", "refusal"), "refusal"),
        (GEMINI, gemini(reason="RECITATION"), "RECITATION"),
        (GEMINI, gemini(candidates=[], promptFeedback={"blockReason": "SAFETY"}), "SAFETY"),
        (GPT, gpt(type="refusal", refusal="Not that."), "Not that."),
        ("m", completion("The first half", "content_filter"), "content_filter"),
    ],
)
def test_a_filtered_reply_is_an_error_that_is_paid_for_and_not_scored(server, model, name, response, why):
    server.script = [response]
    with pytest.raises(ModelError, match=rf"content filter stopped the reply \({why}\)") as caught:
        once(actors.Prompt(model(name)))
    assert (caught.value.result.trials, caught.value.result.spent.tokens, len(server.requests)) == ((), 30, 1)


@pytest.mark.parametrize(
    ("name", "response"),
    [
        (CLAUDE, claude("The first half", None)),
        (CLAUDE, refusal(529, "Overloaded")),
        (GEMINI, Response(body={})),
        (GEMINI, gemini(reason="OTHER")),
        (GEMINI, Response(body=b"not packed", headers={"Content-Encoding": "gzip"})),
        ("m", completion("The first half", "error")),
        ("m", completion("The first half", "abort")),
        ("m", refusal(409, "locked")),
    ],
)
def test_a_reply_that_breaks_off_or_is_none_is_asked_for_again(server, model, pauses, name, response):
    server.script = [response, GOOD[name]]
    assert (once(actors.Prompt(model(name))).output, len(pauses)) == ("good", 1)


@pytest.mark.parametrize(
    ("name", "response", "named"),
    [
        (CLAUDE, claude("goo", "max_tokens"), "cut off"),
        (CLAUDE, claude(""), "empty"),
        (GEMINI, gemini(reason="MAX_TOKENS"), "cut off"),
        (GEMINI, gemini(reason="MALFORMED_FUNCTION_CALL"), "empty"),
    ],
)
def test_the_models_own_failure_is_a_failed_attempt(server, model, name, response, named):
    server.script = [response]
    assert named in once(actors.Prompt(model(name))).best.verdict.feedback


@pytest.mark.parametrize("name", [CLAUDE, GEMINI, GPT])
def test_no_providers_client_reads_a_huge_body(server, model, name):
    server.script = [Response(body=b" " * 33_000_000)]
    with pytest.raises(ModelError, match="over 32 MB"):
        once(actors.Prompt(model(name, retries=0), max_tokens=99))


def test_each_way_to_say_how_long_to_wait_is_honoured(server, model, pauses):
    date = formatdate(time.time() + 110, usegmt=True)
    server.script = [refusal(402, "held", retry_after=3), refusal(429, "later", retry_after=date), "good"]
    assert once(actors.Prompt(model("m"))).passed
    server.script = [gemini_error(429, "RESOURCE_EXHAUSTED", retryDelay="14s")] * 4 + [GOOD[GEMINI]]
    assert once(actors.Prompt(model(GEMINI))).passed
    assert (pauses[0], pauses[1] > 2, pauses[2]) == (3, True, 14)


@pytest.mark.parametrize(
    ("name", "response", "ending"),
    [
        (GEMINI, gemini_error(400, "INVALID_ARGUMENT", reason="API_KEY_INVALID"), "check the API key"),
        (CLAUDE, refusal(413, "too large"), "smaller images"),
        ("m", refusal(402, "no credit"), r"\(no credit\)"),
        ("m", refusal(429, "later", retry_after=3600), "wait 3,600 seconds"),
    ],
)
def test_what_another_try_cannot_mend_is_an_error_at_once(server, model, name, response, ending):
    server.script = [response]
    with pytest.raises(ModelError, match=f"{ending}$"):
        once(actors.Prompt(model(name)))
    assert len(server.requests) == 1


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("m", "request (9000 tokens) exceeds the available context size (4096 tokens), try increasing it"),
        ("m", "The decoder prompt (length 9000) is longer than the maximum model length of 4096."),
        ("m", "the input length exceeds the context length"),
        (CLAUDE, "prompt is too long: 210000 tokens > 200000 maximum"),
        (CLAUDE, "input length and `max_tokens` exceed context limit: 198000 + 8192 > 200000"),
    ],
)
def test_a_prompt_is_cut_in_whatever_words_it_is_too_long(server, model, name, message):
    too_long = Response(400, {"error": {"type": "invalid_request_error", "message": message}})
    server.script = [lambda request: too_long if len(str(request)) > 2500 else GOOD[name]]
    assert "was cut" in once(actors.Prompt(model(name)), "word " * 600).warnings[0]


def test_max_tokens_is_left_out_only_for_the_prompt_beside_which_it_does_not_fit(server, model):
    server.script = [refusal(400, "'max_tokens' is too large: 99. This model's maximum context length is 100"), "good"]
    actor = actors.Prompt(model("m"), max_tokens=99)
    assert all(once(actor).passed for _ in range(2))
    assert [request.get("max_tokens") for request in server.requests] == [99, None, 99]


def test_a_timeout_beyond_the_clients_own_reaches_the_client(server, model):
    asyncio.run(model("m", timeout=1800).complete(Request("Hello")))
    assert float(server.headers[0]["x-stainless-read-timeout"]) == 1800


@pytest.mark.parametrize("name", [GPT, "openai-chat:gpt-4o", "m"])
def test_openai_is_told_not_to_store_a_call(model, server, name):
    server.script = [refusal(401, "no")]
    with pytest.raises(ModelError):
        asyncio.run(model(name).complete(Request("Hello.")))
    assert server.requests[0].get("store") is (None if name == "m" else False)
