import time

import pytest
from support import once, refusal

from reflexion import ModelError, Reflexion, actors, reflectors
from reflexion.batch import Batch
from reflexion.models import Hosted, rate_limits

EXHAUSTED = refusal(429, "Resource exhausted. Please try again later.")


def actor(server, **options):
    return actors.Prompt(Hosted("m", base_url=server.url, **options))


def test_a_limit_of_minutes_that_names_no_wait_is_outlasted_with_few_requests(server, pauses):
    server.script = [lambda request: EXHAUSTED if sum(pauses) < 300 else "good"]
    result = once(actor(server))
    assert (result.output, len(result.warnings), result.spent.calls) == ("good", 1, 1)
    assert len(server.requests) < 20


def test_a_limit_that_never_ends_is_an_error_after_ten_minutes_and_the_next_task_does_not_wait_again(server, pauses):
    server.script = [EXHAUSTED]
    for _ in range(2):
        with pytest.raises(ModelError, match=r"Resource exhausted.*lower --rate"):
            once(actor(server))
    assert 600 < sum(pauses) < 700


def test_the_time_at_which_openrouter_resets_is_honoured(server, pauses):
    server.script = [refusal(429, "later", x_ratelimit_reset=int(time.time() + 142) * 1000), "good"]
    assert once(actor(server)).passed
    assert 100 < pauses[0] <= 142


def test_with_no_retries_a_limit_is_not_waited_out(server):
    server.script = [EXHAUSTED]
    with pytest.raises(ModelError, match="429"):
        once(actor(server, retries=0))


def test_the_workers_of_a_batch_slow_down_together_and_lose_no_task(server, monkeypatch):
    """Alone, each of the eight would soon be refused its share. Together, they take turns at one growing pause."""
    monkeypatch.setattr(rate_limits, "FIRST_PAUSE", 0.02)
    refused_at = []

    def limited(request):
        if len(refused_at) >= 13:
            return "good"
        refused_at.append(time.monotonic())
        return EXHAUSTED

    server.script = [limited]
    loop = Reflexion(actor(server, retries=1), lambda task, attempt: True, reflectors.Retry())
    summary = Batch(loop, concurrency=8).run_sync([f"task {number}" for number in range(30)])
    assert (summary.passed, summary.errors) == (30, 0)
    assert refused_at[-1] - refused_at[0] > 0.02 * 2**3
