import base64
from pathlib import Path

import pytest
from support import ADVICE, PNG, TINY_MODEL, once, refusal

from reflexion import InputError, Reflexion, Task, actors, evaluators, models, reflectors
from reflexion.journal import Journal
from reflexion.testing import ScriptedModel

ENCODED = base64.b64encode(PNG).decode()


def test_an_image_reaches_actor_judge_and_critic_but_not_the_journal(cli, server):
    Path("photo.jpg").write_bytes(PNG)
    server.script = ["a dog", "It is a cat. Verdict: fail", ADVICE, "a cat", "Verdict: pass"]
    done = cli(
        "run",
        "What is it?",
        *server.options,
        "--image",
        "photo.jpg",
        "--reflect",
        "critic",
        "--judge",
        "True.",
        "--no-memory",
    )
    assert (done.returncode, done.stdout) == (0, "a cat\n")
    assert [prompt[0]["image_url"]["url"] for prompt in server.prompts] == [f"data:image/png;base64,{ENCODED}"] * 5
    (image,) = (journal := Journal()).result(journal.runs()[0].run_id).task.images
    assert (image.name, image.media_type, image.data) == ("photo.jpg", "image/png", b"")
    assert "pixels" not in cli("runs", "export").stdout


def test_an_actor_or_a_judge_that_cannot_see_says_so_before_any_call(monkeypatch):
    monkeypatch.setenv("REFLEXION_ALLOW_WEAK_JUDGE", "1")
    seeing, task = ScriptedModel([]), Task("t", images=PNG)
    for actor, check in [(TINY_MODEL, seeing), (seeing, TINY_MODEL)]:
        with pytest.raises(InputError, match="135M-Instruct does not take images"):
            once(actors.Prompt(actor), task, evaluators.Judge(check))
    assert seeing.requests == []


def test_a_server_that_refuses_images_is_quoted_once(server):
    server.script = [refusal(500, "image input is not supported - hint: you may need to provide the mmproj")]
    with pytest.raises(InputError, match="does not take images"):
        once(actors.Prompt(models.Hosted("m", base_url=server.url)), Task("t", images=[PNG]))
    assert len(server.requests) == 1


def test_a_critic_that_cannot_see_warns_and_goes_on():
    critic = reflectors.Critic(ScriptedModel(ADVICE, takes=()))
    result = Reflexion(str, lambda task, attempt: False, critic, attempts=2).run_sync(Task("t", images=[PNG]))
    assert result.reflections == [ADVICE]
    assert "does not take images" in result.warnings[0]


@pytest.mark.parametrize(
    ("image", "message"),
    [
        ("missing.png", "cannot be read"),
        (b"%PDF-1.7", "not a PNG"),
        (b"", "not a PNG"),
        ("https://example.com/a.png", "cannot be a URL"),
        (3, "not int"),
    ],
)
def test_what_is_no_image_is_refused(image, message):
    with pytest.raises(InputError, match=message):
        Task("t", images=[image])


def test_an_image_over_the_limit_is_refused():
    with pytest.raises(InputError, match="20 MB"):
        Task("t", images=PNG + bytes(20_000_000))
