import json
import random
import time

import pytest
from serving import site_for
from support import LoopbackServer, Response, eventually

from reflexion import InputError, Reflexion, Task, Usage, charge
from reflexion.journal import Journal, totals
from reflexion.memory import Lessons
from reflexion.monitoring import alerts, shifts, webhook
from reflexion.server import app
from reflexion.store import Store


def play(store, passes, tokens=100, memory=None, prompt="Greet the customer."):
    loop = Reflexion(
        lambda brief: charge(Usage(tokens)),
        lambda task, attempt: task.target,
        str,
        attempts=1,
        memory=memory,
        sinks=[Journal(store)],
    )
    for passed in passes:
        loop.run_sync(Task(prompt, target=passed, user="ada"))


def raised(store):
    alerts.update(store)
    return sorted(alert.kind for alert in alerts.recorded(store, None) if not alert.cleared_at)


def watched(series, look):
    return any(look(series[:count][::-1]) for count in range(30, len(series) + 1, 10))


@pytest.mark.parametrize("rate", [0.3, 0.8, 0.97])
def test_noise_raises_nothing_and_a_real_drop_does(rate):
    rng = random.Random(1)
    steady = [rng.random() < rate for _ in range(1500)]
    assert not watched(steady, shifts.drop)
    assert watched(steady + [rng.random() < rate - 0.25 for _ in range(200)], shifts.drop)


def test_one_huge_run_is_no_growth_and_doubled_runs_are():
    rng = random.Random(1)
    steady = [rng.lognormvariate(6, 0.7) for _ in range(1000)]
    assert not watched([*steady, 1e7, *steady[:9]], shifts.growth)
    assert watched(steady + [2 * tokens for tokens in steady[:100]], shifts.growth)


def test_each_kind_of_alert_is_raised_and_clears(shared_location):
    store = Store(shared_location)
    lessons = Lessons(store, embedder=None, withhold=False)
    lesson = lessons.add("Greet the customer warmly.", user="ada")
    play(store, [True] * 20, memory=lessons)
    assert raised(store) == []
    play(store, [False] * 20, tokens=300, memory=lessons)
    assert raised(store) == ["cost", "success", "usefulness"]
    assert ([one.subject for one in alerts.recorded(store, "ada")], alerts.recorded(store, "bob")) == ([lesson.id], [])
    play(store, [True] * 30, memory=lessons)
    lessons.import_({"text": f"Rule {number}."} for number in range(100))
    assert raised(store) == ["memory"]


def test_a_day_far_dearer_than_the_week_before_is_an_alert():
    store = Store(":memory:")
    for day, tokens, expected in (
        (3, 50_000, []),
        (2, 60_000, []),
        (4, 40_000, []),
        (0, 170_000, []),
        (0, 20_000, ["cost"]),
    ):
        with store.writing() as connection:
            totals.revise(connection, None, time.time() - day * 86_400, {}, {"tokens actor input": tokens})
        assert raised(store) == expected


def test_the_server_shows_an_alert_and_sends_it_until_the_webhook_takes_it(server, cli, monkeypatch):
    monkeypatch.setattr(app, "CHORES_EVERY", 0.05)
    play(Store(), [True] * 20 + [False] * 20, prompt="A private task.")
    with LoopbackServer() as hook:
        hook.script = [Response(500), Response(302, headers={"Location": f"{server.address}/elsewhere"}), Response()]
        with site_for(server, webhook=hook.address) as site:
            eventually(lambda: len(hook.requests) == 3)
            assert "Success has dropped" in site.client().get("/").text
            assert 'reflexion_alerts{kind="success"} 1' in site.client().get("/metrics").text
        webhook.send_new(site.store, hook.address)
    assert (len(hook.requests), server.requests) == (3, [])
    assert hook.requests[-1]["text"] == "Success has dropped: 0% in the last 20 runs, against 100% in the 20 before."
    found = json.loads(cli("stats", "--json").stdout)
    assert (found["total"]["runs"], found["total"]["passed"], found["alerts"][0]["kind"]) == (40, 20, "success")
    assert "20 of 40 (35% to 65%)" in cli("stats").stdout


@pytest.mark.parametrize("url", ["file:///etc/passwd", "example.org/hook", "http://", "http://a:b/", "http://u:p@a/"])
def test_a_webhook_must_be_a_web_address(url):
    with pytest.raises(InputError, match="http:// or https://"):
        webhook.require_address(url)
