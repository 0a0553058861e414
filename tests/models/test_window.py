"""Servers that refuse a long prompt in their own way, or cut it without a word."""

import json
from pathlib import Path

import pytest
from support import Response, completion, once, refusal, tool_calls

from reflexion import InputError, ModelError, actors
from reflexion.models import Hosted

LONG = "START " + "some words here " * 2000 + "END"


def hosted(server, **options):
    return Hosted("m", base_url=server.url, **options)


def tokens(messages):
    return sum(len(message.get("content") or "") // 3.5 + 4 for message in messages)


class Cutting:
    """Like Ollama, it drops the oldest messages but for the system's, and then the start of the last."""

    def __init__(self, window, answer=lambda kept: completion("good")):
        self._window, self._answer, self.read = window, answer, []

    def __call__(self, request):
        system = [message for message in request["messages"] if message["role"] == "system"]
        kept = request["messages"][len(system) :]
        while len(kept) > 1 and tokens(system + kept) > self._window:
            kept = kept[1:]
        count = int(min(tokens(system + kept), self._window))
        self.read.append(json.dumps(kept)[-4 * self._window :])
        response = self._answer(request)
        response.body["usage"] = {"prompt_tokens": count, "completion_tokens": 1, "total_tokens": count + 1}
        return response


@pytest.mark.parametrize(
    "response",
    [
        refusal(413, "Request too large for model `m` on tokens per minute (TPM): Limit 6000, Requested 11814"),
        refusal(429, "Request too large for m on tokens per min (TPM): Limit 30000, Requested 41000."),
        Response(200, {"error": {"message": "This model's maximum context length is 4096 tokens."}}),
        refusal(400, "输入内容过长"),
        refusal(422, "E1043"),
        refusal(500, "no user query found in messages"),
        Response(413, b"<html>nginx</html>"),
    ],
)
def test_a_prompt_is_cut_however_a_server_refuses_its_length(server, pauses, response):
    server.script = [lambda request: response if len(str(request)) > 14_000 else completion("good", usage=(2500, 1))]
    result = once(actors.Prompt(hosted(server)), LONG)
    assert (result.output, "was cut" in result.warnings[-1]) == ("good", True)
    assert all(part in server.prompts[-1] for part in ("START", "END"))


@pytest.mark.parametrize("is_refused", [lambda request: True, lambda request: "some words" in str(request)])
def test_a_long_prompt_that_is_refused_for_another_reason_is_not_cut(server, is_refused):
    server.script = [lambda request: refusal(400, "E1043") if is_refused(request) else "good"]
    with pytest.raises(ModelError, match="E1043"):
        once(actors.Prompt(hosted(server)), LONG)
    assert sum("START" in prompt for prompt in server.prompts) == 1


@pytest.mark.parametrize("window", [2048, 4096, 3000, 8192])
def test_a_prompt_that_the_server_cut_is_sent_again_with_its_start_and_its_end(server, window):
    server.script = [cutting := Cutting(window)]
    actor = actors.Prompt(hosted(server))
    result = once(actor, LONG)
    assert all(part in result.warnings[0] for part in ("the server cut the prompt", f"{window:,}", "--context"))
    assert all(part in cutting.read[-1] for part in ("START", "END"))
    assert result.spent.calls == len(server.requests)
    once(actor, LONG)
    assert len(server.requests) == result.spent.calls + 1


@pytest.mark.parametrize("size", [5800, 900])
def test_a_dialogue_never_loses_its_task(server, size):
    def page() -> str:
        return f"{len(server.requests)} " + "a page " * (size // 7)

    def answer(request):
        is_a_probe = request.get("max_tokens") == 16
        replies.append(not is_a_probe and "THE TASK" in cutting.read[-1])
        return tool_calls(("page", {})) if sum(replies) < 22 else completion("good")

    replies = []
    server.script = [cutting := Cutting(4096, answer)]
    result = once(actors.ReAct(hosted(server), [page], turns=22), "THE TASK")
    assert result.output == "good"  # so each of the 22 turns was answered by a model that had read the task
    assert any("the server cut the prompt" in warning for warning in result.warnings)


def test_a_server_that_reads_it_all_is_probed_once_and_nothing_is_cut(server):
    def counting(request):
        prompt = request["messages"][-1]["content"]
        return completion("good", usage=(len(prompt.split()), 1))

    server.script = [counting]
    actor = actors.Prompt(hosted(server))
    results = [once(actor, "incomprehensibilities " * 1000) for _ in range(3)]
    assert ([result.warnings for result in results], len(server.requests)) == ([()] * 3, 4)


def test_a_stated_context_counts_the_tools(server):
    def tool(number):
        def function() -> str: ...

        function.__name__, function.__doc__ = f"tool{number}", "It does things. " * 50
        return function

    once(actors.ReAct(hosted(server, context=4096), [*map(tool, range(8))]), "word " * 1000)
    assert len(json.dumps(server.requests[0])) < 4096 * 3
    with pytest.raises(InputError, match="30 tools take about"):
        once(actors.ReAct(hosted(server, context=4096), [*map(tool, range(30))]))


def test_context_and_effort_belong_to_one_model_and_a_job_may_set_those_of_another(server, cli):
    server.script = [LONG, "Verdict: pass"]
    Path("job.toml").write_text('[models]\njudge = { reasoning_effort = "high", options = { top_k = 3 } }')
    options = ("--context", 4096, "--reasoning-effort", "low", "--judge", "It is polite", "--judge-model", "judge")
    assert cli("run", "Greet Bo", "--job", "job.toml", *server.options, *options).returncode == 0
    assert LONG in server.prompts[1]
    assert [(one["reasoning_effort"], one.get("top_k")) for one in server.requests] == [("low", None), ("high", 3)]
