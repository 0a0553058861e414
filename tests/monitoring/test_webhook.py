import json
import re

import pytest
from support import Loopback, LoopbackServer, Response

from reflexion.monitoring import bodies, webhook
from reflexion.store import Store
from reflexion.store.tables import alerts

MARKUP = "<!channel> <users/all> <@1> @everyone *bold* _it_ `code` [a](b) & "
SLACK = "https://hooks.slack.com/services/T0/B0/secret"
DISCORD = "https://discord.com/api/webhooks/1/secret"
GOOGLE = "https://chat.googleapis.com/v1/spaces/A/messages?key=k&token=secret"


def store_with(*messages):
    store = Store(":memory:")
    with store.writing() as connection:
        for number, message in enumerate(messages):
            row = {"kind": "cost", "subject": str(number), "scope": "*", "raised_at": number, "sent": False}
            connection.execute(alerts.insert(), {"message": message, **row})
    return store


def slack_takes(body, headers):
    return 0 < len(body.get("text", "")) <= 4000


def discord_takes(body, headers):
    return 0 < len(body.get("content", "")) <= 2000 and not headers["User-Agent"].startswith("Python-urllib")


def google_takes(body, headers):
    return set(body) == {"text"} and 0 < len(body["text"]) <= 4096


class Service(Loopback):
    def __init__(self, takes):
        self.takes, self.taken = takes, []

    def respond(self, handler):
        body = json.loads(handler.rfile.read(int(handler.headers["Content-Length"])))
        if not self.takes(body, handler.headers):
            return Response(400)
        self.taken.append(body)
        return Response()


@pytest.mark.parametrize(("url", "takes"), [(SLACK, slack_takes), (DISCORD, discord_takes), (GOOGLE, google_takes)])
def test_a_chat_service_takes_alerts_of_any_length(monkeypatch, url, takes):
    # The body is that for the service's address, and it goes to the mock.
    monkeypatch.setattr(webhook, "body_for", lambda _, *alert: bodies.body_for(url, *alert))
    with Service(takes) as service:
        webhook.send_new(store_with("Success has dropped.", "&" * 50_000, "*" * 50_000), service.address)
    assert len(service.taken) == 3
    assert "Success has dropped." in service.taken[0].values()


def test_no_text_pings_anyone_or_acts_as_markup():
    slack = bodies.body_for(SLACK, MARKUP, {})
    assert (slack["mrkdwn"], "<" in slack["text"], slack["text"].endswith("&amp;")) == (False, False, True)
    discord = bodies.body_for(DISCORD, MARKUP, {})
    assert discord["allowed_mentions"] == {"parse": []}
    assert not re.search(r"(?<!\\)[<*_`\[]", discord["content"])
    for url in (GOOGLE, f"{DISCORD}/slack"):
        assert not re.search(r"[<@*_`\[]", bodies.body_for(url, MARKUP, {})["text"])


@pytest.mark.parametrize("path", ["/hook", "/api/webhooks/1/a", "/hooks.slack.com/services/a"])
def test_any_other_address_gets_the_documented_body(path):
    with LoopbackServer() as hook:
        webhook.send_new(store_with(MARKUP), hook.address + path)
    assert hook.requests == [{"text": MARKUP, "kind": "cost", "subject": "0", "raised_at": 0}]


@pytest.mark.parametrize(("status", "posts"), [(400, 1), (403, 1), (404, 1), (410, 1), (408, 2), (429, 2), (503, 2)])
def test_a_lasting_refusal_is_given_up_and_any_other_is_tried_again(caplog, status, posts):
    store = store_with("first", "second")
    with LoopbackServer() as hook:
        hook.script = [Response(status, "no hook at /secret"), Response()]
        for _ in range(3):
            webhook.send_new(store, f"{hook.address}/secret")
    assert [request["text"] for request in hook.requests] == [*["first"] * posts, "second"]
    (warning,) = caplog.messages
    assert (str(status) in warning, "secret" in warning, "given up" in warning) == (True, False, posts == 1)
