import json

from support import completion, refusal, tool_calls


def findings(cli, server):
    done = cli("doctor", *server.options, "--json")
    return done.returncode, {one["name"].removeprefix("model's "): one for one in json.loads(done.stdout)[-4:]}


def test_a_model_that_does_it_all_takes_four_calls(cli, server):
    server.script = ["hello", '{"city": "Oslo"}', tool_calls(("weather", {"city": "Oslo"})), "It rains."]
    status, found = findings(cli, server)
    assert (status, [one["status"] for one in found.values()], len(server.requests)) == (0, ["ok"] * 4, 4)
    assert "20 tokens in and 10 out" in found["usage"]["detail"]


def test_what_a_model_lacks_is_named_with_the_way_around_it(cli, server):
    server.script = [completion("hello", usage=None), "Oslo", refusal(400, "m does not support tools")]
    status, found = findings(cli, server)
    assert (status, [one["status"] for one in found.values()]) == (0, ["ok", "absent", "absent", "absent"])
    assert 'protocol="text"' in found["tools"]["detail"]


def test_a_model_that_does_not_answer_fails_after_one_call(cli, server):
    server.script = [refusal(401, "no")]
    status, found = findings(cli, server)
    assert (status, len(server.requests), "REFLEXION_API_KEY" in found["answers"]["detail"]) == (3, 1, True)
