"""Each provider's own way to refuse, break off and complain, through its real client."""

import asyncio
import json
import re
import time
from email.utils import formatdate

import pytest
from support import Response, completion, once, refusal

from reflexion import ModelError, actors, evaluators
from reflexion.models import Cached, Hosted, Request

CLAUDE, GEMINI, GPT = "anthropic:claude-haiku-4-5", "google:gemini-3.5-flash-lite", "openai:gpt-4o"


@pytest.fixture
def model(server, monkeypatch):
    for provider in ("ANTHROPIC", "GOOGLE", "OPENAI"):
        monkeypatch.setenv(f"{provider}_API_KEY", "key")
    for provider in ("ANTHROPIC", "GOOGLE_GEMINI", "OPENAI"):
        monkeypatch.setenv(f"{provider}_BASE_URL", server.url)
    return lambda name, **options: Hosted(name, base_url=None if ":" in name else server.url, **options)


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
        (GEMINI, gemini(reason="SAFETY"), "SAFETY"),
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
        (GEMINI, gemini(reason="RECITATION")),
        ("m", completion("The first half", "abort")),
        ("m", completion("The first half", "insufficient_system_resource")),
        ("m", Response(body={"error": {"code": 429, "message": "Provider returned error"}})),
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
    assert (pauses[0], pauses[1] > 2, pauses[2]) == (3, True, pytest.approx(14))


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
        ("m", "The number of tokens to keep from the initial prompt is greater than the context length"),
        ("m", "Trying to keep the first 9000 tokens when context the overflows."),
        ("m", "The input (9000 tokens) is longer than the model's context length (4096 tokens)."),
        ("m", "This model's maximum prompt length is 4096 but the request contains 9000 tokens."),
        ("m", "prompt is too long: 9000 tokens > 4096 maximum"),
        ("m", "Your request exceeded model token limit"),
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


def thinking_only():
    response = gpt()
    usage = {"input_tokens": 20, "output_tokens": 200, "output_tokens_details": {"reasoning_tokens": 200}}
    response.body |= {"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}}
    response.body |= {"output": [{"type": "reasoning", "id": "r", "summary": []}], "usage": usage}
    return response


@pytest.mark.parametrize(
    ("name", "response"),
    [
        ("openai:gpt-5.1", thinking_only()),
        ("m", completion("<think>First I", "length", usage=(20, 200))),
        ("m", completion(None, "length", usage=(20, 200))),
    ],
)
def test_thinking_that_leaves_no_room_for_an_answer_is_named_at_once(server, model, name, response):
    server.script = [response]
    with pytest.raises(ModelError, match=r"thinking used all 200 tokens .* raise --max-tokens") as caught:
        once(actors.Prompt(Cached(model(name)), max_tokens=200), attempts=3)
    assert (len(server.requests), caught.value.result.spent.tokens) == (1, 220)
    with pytest.raises(ModelError, match="thinking used all"):
        once(actors.Prompt(Cached(model(name)), max_tokens=200))


def test_thinking_that_only_the_total_reports_is_counted_and_priced(server, model):
    server.script = [completion("good", usage=(20, 424))]
    server.script[0].body["usage"]["total_tokens"] = 1016
    spent = once(actors.Prompt(model("m", price=(1, 10)))).spent
    assert (spent.tokens, spent.cost) == (1016, pytest.approx(0.00998))


def sent_by(server, actor=None, **options):
    server.script = [refusal(401, "no")]
    with pytest.raises(ModelError):
        once(actor or (lambda brief: "an answer"), **options)
    return server.requests[-1]


@pytest.mark.parametrize(
    ("name", "effort", "sent"),
    [
        ("m", "none", '"reasoning_effort": "none"'),
        ("openai:gpt-5.1", "low", '"effort": "low"'),
        (CLAUDE, "low", '"budget_tokens"'),
        (GEMINI, "low", '"LOW"'),
    ],
)
def test_the_reasoning_effort_reaches_each_provider_in_its_own_terms(server, model, name, effort, sent):
    assert sent not in json.dumps(sent_by(server, actors.Prompt(model(name))))
    assert sent in json.dumps(sent_by(server, actors.Prompt(model(name, reasoning_effort=effort))))


def test_a_model_that_cannot_think_answers_without_the_effort(server, model):
    server.script = [refusal(400, '"m" does not support thinking'), "good"]
    (warning,) = once(actors.Prompt(model("m", reasoning_effort="low"))).warnings
    assert ("no reasoning effort" in warning, "reasoning_effort" in server.requests[1]) == (True, False)


@pytest.mark.parametrize("name", ["m", GPT, CLAUDE])
def test_a_providers_own_options_are_sent(server, model, name):
    options = {"its_own": {"a": 1}, "extra_headers": {"X-Team": "shop"}}
    assert sent_by(server, actors.Prompt(model(name, options=options)))["its_own"] == {"a": 1}
    assert server.headers[0]["X-Team"] == "shop"


def test_a_cache_tells_one_effort_from_another(server, model):
    for effort in ("low", "high", "low"):
        once(actors.Prompt(Cached(model("m", reasoning_effort=effort))))
    assert len(server.requests) == 2


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize(
    ("name", "temperature"),
    [
        (GPT, 0),
        ("openai:gpt-6.1-sol", None),
        ("anthropic:claude-sonnet-5-5", None),
        ("google:gemini-3.1-pro-preview", None),
        ("deepseek-r1", None),
    ],
)
def test_a_judge_is_greedy_only_on_a_model_that_does_not_think(server, model, name, temperature):
    sent = sent_by(server, evaluator=evaluators.Judge(model(name), "It is polite."))
    assert sent.get("generationConfig", sent).get("temperature") == temperature


def test_a_librarys_warning_is_one_line_at_the_terminal(server, model, cli):
    server.script = [gpt(type="output_text", text="42", annotations=[])]
    done = cli("run", "6x7?", "--model", "openai:o3", "--expect", 42)
    assert done.returncode == 0
    assert re.search(r"(?m)^.*warning.*o3", done.stderr)
    assert ".py" not in done.stderr
