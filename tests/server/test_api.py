import asyncio
import json
import re
import subprocess
import sys
import threading
from pathlib import Path

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families
from pydantic import TypeAdapter
from serving import RULE, at_rest, run, signs_if_told, site_for
from support import eventually, refusal

from reflexion import Reflexion, Task
from reflexion.background import Background
from reflexion.journal import listing
from reflexion.server.api import bodies


def told(response):
    return [json.loads(line[6:]) for line in response.iter_lines() if line.startswith("data: ")]


def test_a_run_is_started_followed_and_read(any_site):
    ada = any_site.client("ada")
    started = ada.post("/api/runs", json={"task": "Greet the customer.", "job": "signed"})
    place = started.headers["Location"]
    kinds = [event["kind"] for event in told(ada.get(f"{place}/events"))]
    assert (started.status_code, kinds[0], kinds.count("judged"), kinds[-2:]) == (
        202,
        "started",
        2,
        ["learned", "ended"],
    )
    assert [event["kind"] for event in told(ada.get(f"{place}/events", headers={"Last-Event-ID": "2"}))] == kinds[3:]
    result = bodies.Run(**ada.get(place).json())
    assert (result.status, result.output, result.task.user) == ("passed", "Hello. -- Support", "ada")
    assert len(run(ada, "Greet the next customer.")["trials"]) == 1


def test_events_arrive_while_the_run_goes_on(site, server):
    go = threading.Event()
    server.script = [lambda request: go.wait(60) and "Support"]
    admin = site.client()
    run_id = admin.post("/api/runs", json={"task": "t", "job": "signed"}).json()["run_id"]
    with admin.stream("GET", f"/api/runs/{run_id}/events") as response:
        for line in response.iter_lines():
            if '"briefed"' in line:
                go.set()
    assert at_rest(admin, run_id)["passed"]


def test_who_waits_gets_the_output_verbatim_and_the_record_is_redacted(site, server):
    server.script = ["ada@example.com, Support"]
    admin = site.client()
    for wait in ("answer", "result"):
        answer = run(admin, wait=wait)
        assert (answer["output"], answer["passed"]) == ("ada@example.com, Support", wait == "result")
        assert at_rest(admin, answer["run_id"])["output"] == "[email], Support"


def test_feedback_by_run_id_resumes_a_run(any_site, server):
    server.script = ["41", "41", "41", "42"]
    ada = any_site.client("ada")
    failed = run(ada, "Six sevens?", "exact", target=42)
    heard = ada.post(f"/api/runs/{failed['run_id']}/feedback", json={"passed": False, "comment": "Add one."})
    assert (failed["status"], heard.json()["resumed"], at_rest(ada, failed["run_id"])["output"]) == (
        "failed",
        True,
        "42",
    )
    assert "Add one." in server.prompts[-1]


def test_a_job_takes_up_a_run_from_elsewhere_but_never_from_redacted_text(any_site, server):
    loop = Reflexion(
        lambda brief: "Hi.", lambda task, attempt: False, str, attempts=1, sinks=[any_site.service.journal]
    )
    whole, masked = (
        loop.run_sync(Task(text, user="a@example.com")).run_id for text in ("Greet.", "Greet a@example.com.")
    )
    client, hint = any_site.client("a@example.com"), {"passed": False, "comment": "End with -- Support."}
    tries = ((masked, "signed"), (whole, "exact"), (whole, "signed"))
    codes = [client.post(f"/api/runs/{one}/feedback", json=hint | {"job": job}).status_code for one, job in tries]
    assert (codes, at_rest(client, whole)["output"]) == ([409, 400, 202], "Hello. -- Support")
    assert list(any_site.service.journal.result(whole).usage) == ["actor", "memory"]  # the writer read the hint
    assert len(server.requests) == 2


def test_a_run_of_a_job_that_the_server_lacks_is_handed_to_one_that_it_has(site):
    loop = Reflexion(str, lambda task, attempt: False, str, attempts=1, sinks=[site.service.journal])
    run_id, admin = asyncio.run(Background(loop, name="gone").run("Greet a@example.com.")).run_id, site.client()
    assert "a process with the job gone" in admin.get("/review").text
    admin.post(f"/api/runs/{run_id}/feedback", json={"passed": False})
    assert "which this server does not have" in admin.get(f"/runs/{run_id}").text
    admin.post(f"/api/runs/{run_id}/feedback", json={"passed": False, "job": "signed"})
    assert at_rest(admin, run_id)["passed"]


def test_a_models_error_is_the_runs_ending(site, server):
    server.script = [refusal(401, "bad key")]
    assert run(site.client())["stop_reason"] == "error"


def test_an_outside_agent_teaches_and_measures_lessons(any_site):
    ada = any_site.client("ada")

    def report(turn, output, **fields):
        body = {"output": output, "passed": "Support" in output, "feedback": RULE * ("Support" not in output), **fields}
        return ada.post(f"/api/runs/{turn['run_id']}/attempts", json=body)

    first = ada.post("/api/recall", json={"task": "Greet the customer."}).json()
    own = "Sign each reply in the name of our team."
    advice = bodies.NextAttempt(**report(first, "Hello.", reflection=own, usage={"input_tokens": 7}).json())
    assert (first["lessons"], advice.reflection, own in advice.prompt) == ([], own, True)
    learned = report(first, "Hello. -- Support").json()["learned"]
    assert [lesson["text"] for lesson in learned] == [RULE, own]
    lesson = learned[0]
    assert report(first, "Hello.").status_code == 409
    second = ada.post("/api/recall", json={"task": "Greet the new customer."}).json()
    assert {one["id"] for one in second["lessons"]} == {one["id"] for one in learned}
    assert report(second, "Hi.", final=True).json()["done"]
    past = TypeAdapter(bodies.LessonWithPast).validate_json(ada.get(f"/api/lessons/{lesson['id']}").content)
    assert ([one.outcome for one in past.outcomes], past.origin.run_id) == (["failed"], first["run_id"])
    total = ada.get("/api/stats").json()["total"]
    assert (total["runs"], total["passed"], total["tokens"]) == (2, 1, 7)


def test_lessons_are_managed_and_each_change_is_audited(any_site):
    ada, admin = any_site.client("ada"), any_site.client()
    place = "/api/lessons/" + ada.post("/api/lessons", json={"text": "Use metric units."}).json()["id"]
    assert ada.patch(place, json={"text": "Use SI units."}).json()["version"] == 2
    assert ada.post(f"{place}/vote", json={"direction": "up"}).json()["votes"] == 1
    assert ada.post(f"{place}/retire").json()["status"] == "retired"
    assert ada.get("/api/lessons/search", params={"q": "SI units"}).json() == []
    assert ada.post(f"{place}/approve").json()["status"] == "active"
    assert [one["text"] for one in ada.get("/api/lessons/search", params={"q": "SI units"}).json()] == ["Use SI units."]
    assert [len(ada.get("/api/lessons", params={"q": q}).json()) for q in ("si UNITS", "metric")] == [1, 0]
    log = [entry["action"] for entry in admin.get("/api/audit").json() if entry["user"] == "ada"]
    assert log == [f"lesson {did}" for did in ("approved", "retired", "voted up", "edited", "added")]


def test_paging_and_search_lose_and_repeat_nothing(any_site, monkeypatch):
    monkeypatch.setattr(listing, "SEARCHED", 5)
    loop = Reflexion(str, lambda task, attempt: "odd" in task.prompt, str, attempts=1, sinks=[any_site.service.journal])
    prompts = [f"Task {number} is {'odd' if number % 2 else 'even'}{' 100%' * (number == 0)}" for number in range(12)]
    ids = [loop.run_sync(Task(prompt, user="ada" if n < 6 else "bob")).run_id for n, prompt in enumerate(prompts)]
    admin = any_site.client()

    def numbers(**query):
        pages = [admin.get("/api/runs", params={"limit": 2, **query})]
        while pages[-1].links:
            pages.append(admin.get(pages[-1].links["next"]["url"]))
        return [ids.index(found["run_id"]) for page in pages for found in page.json()]

    assert numbers() == list(range(11, -1, -1))
    assert numbers(status="passed", user="ada") == [5, 3, 1]
    assert numbers(q="EVEN task") == [10, 8, 6, 4, 2, 0]
    assert (numbers(q="%"), numbers(q=ids[1][:8]), numbers(q="absent")) == ([0], [1], [])


@pytest.mark.parametrize("field", ["check", "agent", "tests", "model", "base_url", "images", "store", "schema"])
def test_a_client_sets_nothing_of_a_job(field):
    for body in (bodies.NewRun, bodies.Recall):
        with pytest.raises(ValueError, match="Extra inputs"):
            body(task="t", **{field: "x"})


def test_a_task_or_a_job_is_never_a_path(site, server):
    Path("secret.txt").write_text("the secret")
    admin = site.client()
    run(admin, "secret.txt")
    assert "the secret" not in str(server.requests)
    refused = admin.post("/api/runs", json={"task": "t", "job": "./signed.toml"})
    assert (refused.status_code, refused.json()["detail"][:15]) == (400, "there is no job")


def test_bad_requests_get_a_reason_and_odd_text_is_kept(any_site):
    admin, as_json = any_site.client(), {"Content-Type": "application/json"}
    deep = '{"task": "t", "metadata": {"a": ' + "[" * 100_000 + "]" * 100_000 + "}}"
    for body in ("{", "[]", deep, '{"task": " "}', '{"task": "t", "user": "*"}', '{"task": "t", "user": "\\u0000"}'):
        response = admin.post("/api/recall", content=body, headers=as_json)
        assert (response.status_code in (400, 422), len(response.json()["detail"]) < 300) == (True, True), body[:40]
    for query in ("before=x", "limit=0", "status=nice", "user=%00"):
        assert admin.get(f"/api/runs?{query}").status_code in (400, 422)
    assert admin.get("/api/runs/%00").status_code == admin.get("/api/lessons/%00").status_code == 404
    odd = json.dumps({"task": "nul \0 and 空", "metadata": {"half": "\ud83d"}})
    run_id = admin.post("/api/recall", content=odd, headers=as_json).json()["run_id"]
    assert admin.get(f"/api/runs/{run_id}").json()["task"]["prompt"] == "nul \0 and 空"
    assert admin.get(f"/runs/{run_id}").status_code == 200


def test_metrics_are_prometheus_text_and_never_go_down(any_site):
    ada = any_site.client("ada")

    def samples():
        families = text_string_to_metric_families(ada.get("/metrics").text)
        return {(one.name, *one.labels.values()): one.value for family in families for one in family.samples}

    run_id = run(ada)["run_id"]
    run(any_site.client("bob"))
    before = samples()
    assert before["reflexion_runs_total", "passed"] == before["reflexion_lessons", "active"] == 1
    assert [before["reflexion_attempts_to_pass_bucket", le] for le in ("1", "2", "+Inf")] == [0, 1, 1]
    assert before["reflexion_tokens_total", "actor", "input"] == 40
    assert before["reflexion_cost_dollars_total", "actor"] == pytest.approx(80e-6)
    ada.post(f"/api/runs/{run_id}/feedback", json={"passed": False})
    gone_down = [key for key, value in before.items() if samples()[key] < value]
    assert gone_down == [("reflexion_lessons", "active")], "a gauge, which loses the overruled pass's lesson"
    assert ada.get("/api/stats").json()["total"]["stop_reasons"] == {"rejected": 1}


def test_the_command_prints_a_link_once_and_its_queue_survives_a_restart(cli, server):
    Path("greet.toml").write_text(f'model = "m"\nbase_url = "{server.url}"\ncheck = "grep -q Hello"\nmemory = false')
    go = threading.Event()
    server.script = [lambda request: go.wait(60) and signs_if_told(request)]

    def serve():
        command = [sys.executable, "-m", "reflexion", "serve", "--port", "0", "--job", "greet.toml"]
        process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
        return process, process.stdout.readline() + process.stdout.readline()

    process, said = serve()
    with process, httpx.Client(trust_env=False, follow_redirects=True) as browser:
        try:
            link = re.search(r"http://127.0.0.1:\d+/login\S+", said)[0]
            assert "Overview" in browser.get(link).text
            assert httpx.get(link, trust_env=False).status_code == 401
            headers = {"Authorization": "Bearer " + cli("token", "create", "--admin").stdout.strip()}
            place = browser.post(httpx.URL(link).join("/api/runs"), json={"task": "t"}, headers=headers).headers[
                "Location"
            ]
            eventually(lambda: server.requests)
        finally:
            process.terminate()
    go.set()
    assert process.returncode == 0
    process, said = serve()
    with process:
        try:
            assert "/login" not in said
            url = re.search(r"http://[\d.:]+", said)[0] + place
            eventually(lambda: httpx.get(url, headers=headers, trust_env=False).json()["passed"])
        finally:
            process.terminate()


def test_a_job_with_a_playbook_and_no_check_answers_and_learns_nothing(server):
    Path("book").mkdir()
    Path("book/lessons.md").write_text(f"- {RULE}\n")
    with site_for(server, jobs_too={"frozen": {"playbook": "book", "no_check": True}}) as site:
        admin = site.client()
        result = run(admin, job="frozen")
        assert (result["output"], result["status"]) == ("Hello. -- Support", "unchecked")
        assert (admin.get("/api/examples").json(), admin.get(f"/runs/{result['run_id']}").status_code) == ([], 200)
        admin.post(f"/api/runs/{result['run_id']}/feedback", json={"passed": False, "comment": "Be warmer."})
        again = at_rest(admin, result["run_id"])
        assert (again["status"], again["attempt"], "Be warmer." in server.prompts[-1]) == ("unchecked", 2, True)
