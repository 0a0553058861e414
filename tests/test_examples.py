"""The examples run. A scripted model makes the mistakes, and mends them only once it has been told of them."""

import runpy
import tomllib

from serving import site_for
from support import ROOT, needs

from reflexion.testing import ScriptedModel


def run(name, script):
    return runpy.run_path(str(ROOT / "examples" / f"{name}.py"))["main"](ScriptedModel(script))


def test_code_repair():
    needs("git")
    result = run("code_repair", ["```python\ndef average(numbers):\n    return sum(numbers) / len(numbers)\n```"])
    assert result.passed
    assert "+    return sum(numbers) / len(numbers)" in result.output


def test_cited_answers():
    lookups = ['Action: look_up("Tern Bridge")', 'Action: look_up("Ilse Marrow")']
    answer = "Answer: It was designed by Ilse Marrow [Tern Bridge]. She was born in %s [Ilse Marrow]."
    result = run("cited_answers", [*lookups, answer % "Paris", *lookups, answer % "Oakhaven"])
    assert [trial.verdict.passed for trial in result.trials] == [False, True]
    assert 'lacks "Paris"' in result.reflections[0]


def test_text_game():
    def model(request):
        if "failed its check" in request.prompt:
            return "Going down in the dark ended the game. Start with light lamp."
        return "light lamp" if "Start with light lamp" in request.prompt and not request.turns else "go down"

    result = run("text_game", model)
    assert [trial.attempt.output.actions for trial in result.trials] == [("go down",), ("light lamp", "go down")]
    assert result.passed


def test_sql():
    query = "SELECT name FROM customers JOIN orders ON id = customer_id WHERE %s > 2000"
    result = run("sql", lambda request: query % ("cents" if "no such column: total" in request.prompt else "total"))
    assert (result.passed, len(result.trials)) == (True, 2)


def test_wrong_routing_is_corrected_and_stays_so():
    def model(request):
        told = "billing()" in request.prompt or "Use support, not billing" in request.prompt
        return "support" if told else "billing"

    results = run("supervisor", model)
    routes = [[step.name for trial in result.trials for step in trial.attempt.actions] for result in results]
    assert routes == [["billing", "support"], ["support"]]


def test_chat(server):
    upstream = tomllib.loads((ROOT / "examples/chat/chat.toml").read_text()) | {"model": "m"}
    with site_for(server, only={"chat": upstream}) as site:
        server.script = [lambda request: "At 11:30." if "11:30" in str(request) else "At 9."]
        main = runpy.run_path(str(ROOT / "examples/chat/client.py"))["main"]
        assert main(site.token(), f"{site.url}/v1") == ["At 9.", "At 11:30.", "At 9."]


def test_each_example_has_a_test():
    names = {path.stem for path in (ROOT / "examples").glob("*.py")}
    assert names == {"code_repair", "cited_answers", "text_game", "sql", "supervisor"}
