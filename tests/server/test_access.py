import json
import re
from pathlib import Path

import pytest
from serving import at_rest, run, site_for

from reflexion.server import api, pages, tokens
from reflexion.store import tables

OPEN = {"/login", "/healthz"}
ADMINS = {"/access", "/api/audit", "/tokens", "/tokens/{token_id}/revoke", "/proposals/approve", "/proposals/reject"}
ROUTES = [(min(route.methods), route.path) for router in (*api.ROUTERS, *pages.ROUTERS) for route in router.routes]
BODIES = {
    "feedback": {"passed": True},
    "rate": {"passed": True},
    "attempts": {"output": "x", "passed": True},
    "vote": {"direction": "down"},
    "edit": {"text": "Changed."},
    "{lesson_id}": {"text": "Changed."},
    "runs": {"task": "Greet.", "job": "graded"},
    "recall": {"task": "Greet one zebra softly."},
    "lessons": {"text": "Changed."},
    "approve": {"ids": "0" * 12, "seen": "x"},
    "reject": {"ids": "0" * 12},
    "completions": {"model": "signed", "messages": [{"role": "user", "content": "Greet one zebra softly."}]},
}


def call(client, method, path, ids, **extra):
    body = BODIES.get(path.rpartition("/")[2], {}) | (extra if path.count("{") == 0 else {})
    if path == "/v1/feedback":
        body = {"id": ids["run_id"], "correction": "Changed."}
    sent = {} if method == "GET" else {"json": body} if path.startswith(("/api", "/v1")) else {"data": body}
    return client.request(method, path.format(**ids), params={"q": "zebra", **extra}, **sent)


def theirs(store):
    with store.reading() as connection:
        return [
            connection.execute(table.select().where(table.c[column] == "ada")).all()
            for table, column in (
                (tables.runs, "user"),
                (tables.lessons, "scope"),
                (tables.tokens, "scope"),
                (tables.examples, "scope"),
            )
        ]


def test_every_route_with_no_token_a_revoked_one_and_another_users(any_site, server):
    site, ada = any_site, any_site.client("ada")
    ids = {"token_id": tokens.listing(site.store)[0].id, "run_id": run(ada, "Greet the zebra.", "graded")["run_id"]}
    ids["lesson_id"] = ada.post("/api/lessons", json={"text": "Greet a zebra softly."}).json()["id"]
    run(ada, "Count the zebra.", "exact", target=7)
    ids["example_id"] = run(ada, "Welcome the zebra.", "exact", target="Hello.")["example_id"]
    site.service.lessons.add("A zebra is pending.", user="ada", pending=True)
    tokens.revoke(site.store, revoked := site.token("ada"))
    before, bob = theirs(site.store), site.client("bob")
    documented = {
        (method.upper(), path) for path, item in ada.get("/openapi.json").json()["paths"].items() for method in item
    }
    assert len(documented) > 20
    assert documented <= set(ROUTES)
    strangers = [site.client(token=token) for token in ("", revoked, "rfx_wrong")]
    for method, path in [*ROUTES, ("GET", "/openapi.json"), ("GET", "/no/such/page")]:
        for client in strangers if path not in OPEN else ():
            assert call(client, method, path, ids).status_code == 401, (method, path)
    for method, path in (route for route in ROUTES if route[1] not in ("/login", "/logout")):
        for extra in ({"user": "ada"}, {}):
            response = call(bob, method, path, ids, **extra)
            assert not re.search(
                "the zebra|a zebra|A zebra|\\bada<",
                response.text.replace("Greet the zebra.", "", path == "/api/recall"),
            ), path
            assert ids["run_id"] not in response.text or "{run_id}" in path or path == "/v1/feedback"
            if path in ADMINS or "{" in path or path == "/v1/feedback":
                assert response.status_code == (403 if path in ADMINS else 404), (method, path)
            else:
                assert response.status_code < 400 or (extra and response.status_code == 403), (method, path)
    assert theirs(site.store) == before
    assert bob.get("/api/stats").json()["total"]["runs"] == 1  # his own chat
    assert re.findall(r"runs_total{.*} (\d+)", bob.get("/metrics").text) == ["1"]
    for method, path in (route for route in ROUTES if route[0] == "GET" and "{" in route[1]):
        assert "zebra" in call(ada, method, path, ids).text  # so the same requests do reach it for its owner


def test_only_an_admin_writes_shared_lessons_and_a_user_sees_no_ones_traces_on_them(site):
    admin, ada, bob = site.client(), site.client("ada"), site.client("bob")
    body = {"text": "Greet the customer by name.", "user": "*"}
    assert ada.post("/api/lessons", json=body).status_code == ada.post("/lessons", data=body).status_code == 403
    ids = {"lesson_id": admin.post("/api/lessons", json=body).json()["id"]}
    for method, path in (route for route in ROUTES if "{lesson_id}" in route[1] and route[0] != "GET"):
        assert call(ada, method, path, ids).status_code == 403
    run_id = run(ada)["run_id"]
    for place in ("/api/lessons/{lesson_id}", "/lessons/{lesson_id}"):
        assert [run_id in one.get(place.format(**ids)).text for one in (admin, ada, bob)] == [True, True, False]


def test_a_cookie_works_from_the_servers_own_pages_alone_and_ends_with_its_token(site):
    browser, token, elsewhere = site.client(token=""), site.token("ada"), {"Origin": "http://127.0.0.1:1"}
    assert browser.post("/login", data={"token": token}, headers=elsewhere).status_code == 403
    signed_in = browser.post("/login", data={"token": token, "then": "//example.org"})
    assert signed_in.headers["Location"] == "/"
    assert re.search("HttpOnly.*SameSite=lax", signed_in.headers["Set-Cookie"])
    assert token not in signed_in.headers["Set-Cookie"]
    origins = ({}, elsewhere, {"Origin": "null"}, {"Authorization": "Basic x"}, {"Origin": site.url})
    codes = [browser.post("/lessons", data={"text": "Be brief."}, headers=one).status_code for one in origins]
    assert codes == [403, 403, 403, 401, 303]
    tokens.revoke(site.store, token)
    assert browser.get("/").status_code == 401


def test_host_size_and_rate_are_checked_and_every_reply_has_the_policy(server):
    with site_for(server, hosts=["reflexion.example"], rate=5) as site:
        ada, bob = site.client("ada"), site.client("bob")
        replies = [ada.get("/", headers={"Host": host}) for host in ("other.example", "reflexion.example:443")]
        replies += [ada.post("/api/lessons", content=body) for body in (b"x" * 1_000_001, iter([b"x" * 500_001] * 2))]
        assert [reply.status_code for reply in replies] == [400, 200, 413, 413]
        replies += [ada.get("/api/jobs") for _ in range(20)]
        assert (replies[-1].status_code, int(replies[-1].headers["Retry-After"]) > 0) == (429, True)
        assert bob.get("/api/jobs").status_code == 200
        stranger = site.client(token="wrong")
        assert [stranger.get("/api/jobs").status_code for _ in range(20)][-1] == 429
        assert all("default-src 'none'" in reply.headers["Content-Security-Policy"] for reply in replies)


def test_a_forgotten_user_leaves_no_token_and_no_name(site):
    ada = site.client("ada-lovelace")
    at_rest(ada, run(ada, wait="answer")["run_id"])
    site.service.lessons.forget("ada-lovelace")
    assert ada.get("/api/runs").status_code == 401
    assert not any(b"ada-lovelace" in file.read_bytes() for file in Path("home").glob("reflexion.db*"))


def test_tokens_are_made_listed_and_revoked_and_only_their_hashes_are_kept(cli):
    token = cli("token", "create", "--user", "ada", "--label", "laptop").stdout
    assert re.fullmatch(r"rfx_\w{64}\n", token)
    assert not any(token[4:30].encode() in file.read_bytes() for file in Path("home").iterdir())
    (listed,) = json.loads(cli("token", "list", "--json").stdout)
    assert cli("token", "revoke", listed["id"][:6]).returncode == 0
    assert re.search(r"ada +revoked .* laptop", cli("token", "list").stdout)
    assert cli("token", "create").returncode == 2


@pytest.mark.parametrize("user", ["", " ", "*", "a\x1b[2J"])
def test_a_blank_or_starred_name_makes_no_token(site, user):
    with pytest.raises(ValueError, match=r"cannot be|one line"):
        site.token(user)


def test_a_token_expires(site):
    assert site.client(token=tokens.create(site.store, "ada", days=1e-9)).get("/api/runs").status_code == 401
