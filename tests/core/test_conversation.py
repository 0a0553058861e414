import base64
import json
from pathlib import Path

import pytest
from support import PNG, once, outputs

from reflexion import InputError, Task, actors, evaluators
from reflexion.batch import read_tasks
from reflexion.journal import Journal, verbatim
from reflexion.memory import Lessons
from reflexion.testing import ScriptedModel

CHAT = [
    {"role": "system", "content": "You work for a bakery."},
    {"role": "user", "content": "When do you open on Saturday?"},
    {"role": "assistant", "content": "At 8."},
    {"role": "user", "content": [{"type": "text", "text": "And on Sunday?"}]},
]


def test_a_model_gets_the_conversation_as_turns_and_a_function_and_a_judge_get_it_as_text():
    model = ScriptedModel("At 11.", takes=["examples"])
    judge = ScriptedModel("Verdict: pass")
    assert once(actors.Prompt(model, instructions="Be brief."), Task(messages=CHAT), evaluators.Judge(judge)).passed
    (request,) = model.requests
    assert (request.system, request.prompt) == ("You work for a bakery.\n\nBe brief.", "And on Sunday?")
    assert [(one.prompt, one.answer) for one in request.examples] == [("When do you open on Saturday?", "At 8.")]
    once(actor := outputs("At 11."), Task(messages=CHAT))
    for text in (str(actor.briefs[0]), judge.prompts[0]):
        assert all(part in text for part in ("bakery", "Assistant: At 8.", "User: And on Sunday?"))


def test_it_is_kept_whole_and_its_example_has_what_a_short_question_needs():
    task, journal, memory = Task(messages=CHAT), Journal("s.db"), Lessons("s.db", embedder=None)
    result = once(outputs("At 11."), task, sinks=[journal], memory=memory)
    assert journal.result(result.run_id).task == task == verbatim.unpack_task(verbatim.pack_task(task))
    (example,) = memory.examples.list()
    assert ("Saturday" in example.prompt, "bakery" in example.prompt) == (True, False)


def test_a_prompt_goes_on_with_the_conversation_and_an_inline_image_is_the_tasks():
    assert Task("And on Sunday?", messages=CHAT[:3]) == Task(messages=CHAT)
    image = {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{base64.b64encode(PNG).decode()}"}}
    task = Task(messages=[{"role": "user", "content": [image, {"type": "text", "text": "What is it?"}]}])
    assert (task.prompt, task.images[0].data) == ("What is it?", PNG)


@pytest.mark.parametrize(
    ("messages", "fix"),
    [
        (CHAT[:3], "leave it out, or give it as the target"),
        (CHAT[:1], "none from the user"),
        ("Hello", "must be a list"),
        ([{"role": "customer", "content": "Hi"}], "is no role"),
        (
            [{"role": "user", "content": [{"type": "image_url", "image_url": {"url": "https://a.test/a"}}]}],
            "data: URLs",
        ),
    ],
)
def test_what_is_no_conversation_is_refused(messages, fix):
    with pytest.raises(InputError, match=fix):
        Task(messages=messages)


def test_a_task_file_holds_conversations_and_a_last_reply_is_the_target():
    rows = [{"messages": CHAT, "user": "ada"}, {"messages": CHAT[:3], "shop": 2}]
    Path("t.jsonl").write_text("\n".join(map(json.dumps, rows)))
    first, second = read_tasks("t.jsonl")
    assert first == Task(messages=CHAT, id=1, user="ada")
    assert (second.target, second.metadata, "At 8." in second.text) == ("At 8.", {"shop": 2}, False)
