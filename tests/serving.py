"""A real server in a thread, with three jobs whose model is a script on loopback."""

import threading
from contextlib import contextmanager

import httpx
import openai
from support import eventually

from reflexion import jobs
from reflexion.server import tokens
from reflexion.server.listening import Server
from reflexion.server.service import Service, Settings
from reflexion.store import Store

RULE = 'The reply must end with "-- Support".'


def signs_if_told(request):
    return "Hello. -- Support" if "-- Support" in request["messages"][-1]["content"] else "Hello."


class Site:
    def __init__(self, server, service):
        self.url, self.app, self.service, self.store = server.url, server.app, service, service.store
        self.clients = []

    def token(self, user=None):
        return tokens.create(self.store, user)

    def client(self, user=None, token=None):
        """An admin's, unless `user` is given. An empty `token` sends none."""
        token = self.token(user) if token is None else token
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        self.clients.append(httpx.Client(base_url=self.url, headers=headers, timeout=60, trust_env=False))
        return self.clients[-1]

    def openai(self, user=None):
        """OpenAI's own client, with an admin's token unless `user` is given."""
        self.clients.append(openai.OpenAI(base_url=f"{self.url}/v1", api_key=self.token(user), max_retries=0))
        return self.clients[-1]


@contextmanager
def site_for(model, location=None, jobs_too=None, only=None, **settings):
    common = {"model": "m", "base_url": model.url, "reflect": "feedback", "lessons": {"embedder": "none"}}
    common |= {"prices": {"m": (1, 2)}, "extract": "text"}
    check = f"grep -q Support || {{ echo '{RULE}'; exit 1; }}"
    named = {
        "signed": common | {"check": check},
        "exact": common | {"expect": "{target}"},
        "graded": common | {"human": True},
    }
    if only:
        named = {}
    named |= {name: common | job for name, job in (only or jobs_too or {}).items()}
    model.script = [signs_if_told]
    service = Service(
        Store(location), {name: jobs.load(None, job) for name, job in named.items()}, Settings(**settings)
    )
    server = Server(service, "127.0.0.1", 0)
    thread = threading.Thread(target=server.listen, daemon=True)
    thread.start()
    site = Site(server, service)
    try:
        eventually(lambda: server.started)
        yield site
    finally:
        for client in site.clients:
            client.close()
        server.should_exit = True
        thread.join()


def run(client, task="Greet the customer.", job="signed", **fields):
    response = client.post("/api/runs", json={"task": task, "job": job, "wait": "result", **fields})
    assert response.status_code == 200, response.text
    return response.json()


def at_rest(client, run_id):
    eventually(lambda: client.get(f"/api/runs/{run_id}").json()["status"] != "running")
    return client.get(f"/api/runs/{run_id}").json()
