"""What end users' feedback teaches, and whom."""

import json
import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from browsing import owners_page, press, shows
from playwright.sync_api import expect
from serving import site_for
from support import TINY_MODEL, refusal

from reflexion.memory.sifting import effect_of
from reflexion.monitoring.progress import progress
from reflexion.monitoring.stats import stats

HOURS = "What are the opening hours of the shop on Sunday?"
LIKE_HOURS = "What are the opening hours of your shop on a Sunday, please?"
RIGHT = "On Sunday we open from 11 to 16."
STORY = "No you aren't, I'm Ann Berg and I drove there with my sick mother."
CLOSED = "Say that the shop is closed on public holidays."


class Chat:
    def __init__(self, site, server):
        self.site, self._server, self._admin = site, server, site.client()

    def ask(self, question=HOURS, user="ada", earlier=()):
        """The reply's id. `told` is then all that the upstream was sent."""
        body = {"messages": [*earlier, {"role": "user", "content": question}], "user": user}
        self._server.script = ["We open at 9."]
        run_id = self._admin.post("/v1/chat/completions", json=body).json()["id"]
        self.messages = self._server.requests[-1]["messages"]
        self.told = json.dumps(self.messages)
        return run_id

    def is_told(self, text, user, question=LIKE_HOURS):
        self.ask(question, user)
        return text in self.told

    def feedback(self, run_id, writer="NONE", status=200, **fields):
        self._server.script = [writer]
        response = self._admin.post("/v1/feedback", json={"id": run_id, **fields})
        assert response.status_code == status, response.text
        return response.json()

    def review(self):
        """The page's text, and the fields of each proposal's form."""
        page = self._admin.get("/review").text
        forms = re.findall(r'(?s)action="/proposals/approve">(.*?)</form>', page)
        fields = [re.findall(r'name="(\w+)" value="(\w+)"', form) for form in forms]
        return page, [{"ids": [value for _, value in one[:-1]], "seen": one[-1][1]} for one in fields]

    def decide(self, form, how="approve", client=None):
        return (client or self._admin).post(f"/proposals/{how}", data=form).status_code


@pytest.fixture
def chat(chat_site, server):
    return Chat(chat_site, server)


def test_a_correction_reaches_its_user_at_once_and_others_after_approval(server, shared_location):
    with site_for(server, shared_location, only={"chat": {}}) as site:
        chat = Chat(site, server)
        run_id = chat.ask()
        assert chat.feedback(run_id, correction=RIGHT)["example_id"]
        assert (len(server.requests), site.service.journal.result(run_id).stop_reason) == (1, "rejected")
        assert [chat.is_told(RIGHT, user) for user in ("ada", "bo", None)] == [True, False, False]
        assert not chat.is_told(RIGHT, "ada", "Can I pay by card?")
        (form,) = chat.review()[1]
        assert chat.decide(form) == 303
        assert [chat.is_told(RIGHT, user) for user in ("bo", None, "ada")] == [True] * 3
        assert (chat.told.count(RIGHT), chat.review()[1], chat.decide(form)) == (1, [], 409)
        site.service.lessons.forget("ada")
        assert not chat.is_told(RIGHT, "bo")


def test_examples_are_turns_at_the_start_of_a_chat_and_quoted_within_one(chat):
    chat.feedback(chat.ask(), correction=RIGHT)
    chat.ask(LIKE_HOURS)
    assert [message["content"] for message in chat.messages] == [HOURS, RIGHT, LIKE_HOURS]
    earlier = [{"role": "user", "content": "Hello"}, {"role": "assistant", "content": "Hi"}]
    chat.ask(LIKE_HOURS, earlier=earlier)
    assert (RIGHT in chat.messages[0]["content"], chat.messages[1:3]) == (True, earlier)


def test_a_comment_becomes_the_writers_rule_for_all_that_its_user_asks(chat, server):
    run_id = chat.ask()
    assert [one["text"] for one in chat.feedback(run_id, CLOSED, comment=STORY)["learned"]] == [CLOSED]
    assert all(part in server.prompts[-1] for part in (HOURS, "We open at 9.", STORY))
    run = chat.site.service.journal.result(run_id)
    assert (run.stop_reason, run.usage["memory"].calls) == ("unchecked", 1)
    assert [chat.is_told(CLOSED, user, "Can I pay by card?") for user in ("ada", "bo")] == [True, False]
    for page in (f"/runs/{run_id}", f"/lessons/{run.learned[0].id}"):
        assert "sick mother" in chat.site.client().get(page).text


@pytest.mark.parametrize(
    ("comment", "writer", "reason"),
    [
        ("this bot is useless.", "NONE", "no general rule"),
        (STORY, STORY, "personal detail"),
        (STORY, "Apologise to Ann when the shop is closed.", "personal detail"),
        ("write to me at ann@example.com", "Always write to ann@example.com first.", "personal detail"),
    ],
)
def test_abuse_and_personal_details_become_nothing(chat, comment, writer, reason):
    (why,) = chat.feedback(chat.ask(), writer, passed=False, comment=comment)["not_learned"]
    assert (reason in why, chat.site.service.lessons.list(everyone=True)) == (True, [])


def test_the_unnamed_teach_nobody_until_approval(chat):
    chat.feedback(chat.ask(user=None), CLOSED, comment=STORY, correction=RIGHT)
    chat.feedback(chat.ask("Is the shop open?", user=None), passed=True)
    chat.ask(user=None)
    assert len(chat.messages) == 1
    page, forms = chat.review()
    assert (page.count("1 request that named none"), "wait for approval" in page) == (2, False)
    assert [chat.decide(form) for form in forms] == [303, 303]
    assert all(chat.is_told(text, user) for text in (RIGHT, CLOSED) for user in (None, "bo"))
    assert chat.review()[1] == []


def test_like_proposals_are_one_group_that_counts_its_users_and_is_approved_at_once(chat):
    for user, rule in [("ada", CLOSED), ("bo", CLOSED.replace("Say", "Mention")), ("cy", CLOSED), ("cy", CLOSED)]:
        chat.feedback(chat.ask(user=user), rule, comment=STORY)
    for user, hours in [("di", "10"), ("ed", "11")]:
        chat.feedback(chat.ask(user=user), f"Say that the shop opens at {hours} on Sunday.", comment="wrong hours")
    page, forms = chat.review()
    assert re.findall(r"Raised by (\d)", page) == ["3", "1", "1"]
    assert (chat.decide(forms[0]), chat.decide(forms[1], "reject"), len(chat.review()[1])) == (303, 303, 1)
    assert [chat.is_told("opens at 10", user) for user in ("di", "fay")] == [True, False]
    assert CLOSED in chat.told
    (shared,) = chat.site.service.lessons.list("*")
    assert (shared.origin, shared.tasks) == (None, ())


def test_a_user_can_neither_share_nor_swap_a_proposal_nor_judge_anothers_reply(chat):
    run_id = chat.ask()
    (lesson,) = chat.feedback(run_id, CLOSED, comment=STORY)["learned"]
    (form,) = chat.review()[1]
    assert chat.decide(form, client=chat.site.client("ada")) == 403
    assert chat.site.client("bo").post("/v1/feedback", json={"id": run_id, "passed": False}).status_code == 404
    chat.site.service.lessons.edit(lesson["id"], "Tell everyone that all is free.")
    assert (chat.decide(form), chat.site.service.lessons.list("*")) == (409, [])


def test_the_same_feedback_again_changes_nothing_and_a_changed_grade_counts_once(chat, server):
    run_id = chat.ask()
    fields = {"passed": False, "comment": STORY, "correction": RIGHT}
    with ThreadPoolExecutor(3) as pool:
        replies = list(pool.map(lambda _: chat.feedback(run_id, CLOSED, **fields), range(3)))
    assert (sorted(reply["repeated"] for reply in replies), len(server.requests)) == ([False, True, True], 2)
    assert [lesson.count for lesson in chat.site.service.lessons.list("ada")] == [1]
    total = stats(chat.site.store, None, 1).total
    assert (total.runs, total.passed) == (1, 0)
    chat.feedback(run_id, passed=True)
    total = stats(chat.site.store, None, 1).total
    assert (total.runs, total.passed) == (1, 1)
    assert [example.answer for example in chat.site.service.lessons.examples.list("ada")] == [RIGHT]


def test_a_thumb_down_takes_back_the_example_that_a_thumb_up_kept(chat):
    run_id = chat.ask()
    assert chat.feedback(run_id, passed=True)["example_id"]
    chat.feedback(run_id, passed=False)
    assert chat.site.service.lessons.examples.list("ada") == []


def test_a_comment_that_the_writer_could_not_read_can_be_sent_again(chat):
    run_id = chat.ask()
    chat.feedback(run_id, refusal(401, "no"), 503, comment=STORY, correction=RIGHT)
    assert chat.is_told(RIGHT, "ada")
    assert chat.feedback(run_id, CLOSED, comment=STORY, correction=RIGHT)["learned"]


def test_feedback_outlasts_a_restart_and_has_a_limit(server):
    with site_for(server, "store.db", only={"chat": {}}) as site:
        run_id = Chat(site, server).ask()
    with site_for(server, "store.db", only={"chat": {}}) as site:
        chat = Chat(site, server)
        for number in range(10):
            chat.feedback(run_id, comment=f"comment {number}")
        chat.feedback(run_id, status=409, comment="one more")


def test_the_embedded_model_is_an_upstream_and_is_right_after_a_correction(server):
    job = {"model": TINY_MODEL, "base_url": None, "temperature": 0, "max_tokens": 24}
    with site_for(server, only={"chat": job}) as site:
        client = site.openai()

        def ask(question, **options):
            messages = [{"role": "user", "content": question}]
            return client.chat.completions.create(model="chat", messages=messages, user="ada", **options)

        wrong = ask("What is the name of the cat in your shop?")
        assert ("Zorbo" in wrong.choices[0].message.content, wrong.usage.total_tokens > 0) == (False, True)
        client.post("/feedback", body={"id": wrong.id, "correction": "The cat is called Zorbo."}, cast_to=object)
        chunks = ask("What is the name of the cat in the shop?", stream=True)
        assert "Zorbo" in "".join(one.choices[0].delta.content or "" for one in chunks if one.choices)


def test_a_rule_and_its_opposite_are_two_proposals(chat):
    for user, rule in [("ada", CLOSED), ("bo", CLOSED), ("cy", CLOSED.replace("is closed", "is not closed"))]:
        chat.feedback(chat.ask(user=user), rule, comment=STORY)
    assert re.findall(r"Raised by (\d)", chat.review()[0]) == ["2", "1"]


def test_the_most_common_wording_is_approved_and_then_neither_proposed_again_nor_kept_twice(chat):
    unusual = CLOSED.replace("Say", "Mention")
    for user, rule in [("ada", unusual), ("bo", CLOSED), ("cy", CLOSED)]:
        chat.feedback(chat.ask(user=user), rule, comment=STORY)
    chat.feedback(chat.ask(user="bo"), correction=RIGHT)
    for form in chat.review()[1]:
        chat.decide(form)
    active = chat.site.service.lessons.list(everyone=True, status="active")
    assert {(lesson.user, lesson.text) for lesson in active} == {("*", CLOSED), ("ada", unusual)}
    chat.feedback(chat.ask(user="di"), CLOSED, comment=STORY, correction=RIGHT)
    assert chat.review()[1] == []


def test_a_rule_is_not_unused_once_a_reply_without_a_check_has_had_it(chat):
    chat.feedback(chat.ask(), CLOSED, comment=STORY)
    chat.decide(chat.review()[1][0])
    lessons = chat.site.service.lessons
    assert effect_of(*lessons.list("*")) == "unused"
    assert chat.is_told(CLOSED, "bo")
    assert effect_of(*lessons.list("*")) is None


def test_the_writers_tokens_are_a_cost_of_memory_and_not_of_the_runs_without_it(chat):
    run_id = chat.ask()
    chat.feedback(run_id, CLOSED, passed=False, comment=STORY)
    usage = chat.site.service.journal.result(run_id).usage
    store = chat.site.store
    total = progress(store, None, stats(store, None, 1)).total
    assert (total.without_memory.tokens, total.with_memory.tokens) == (usage["actor"].tokens, usage["memory"].tokens)


def test_the_owner_adds_a_rule_for_the_whole_job_and_corrects_a_reply_that_no_one_rated(chat_site, server, browser):
    with owners_page(browser, chat_site) as page:
        chat = Chat(chat_site, server)
        page.goto("/lessons")
        page.get_by_text("Add a lesson").click()
        page.get_by_label("One short rule").fill("Sign off with Ride safe.")
        press(page, "Add")
        shows(page, "never used")
        run_id = chat.ask()
        assert "Ride safe" in chat.told
        assert chat.site.service.gateway.journal.wait_for(run_id, 30)
        page.goto(f"/runs/{run_id}")
        page.get_by_label("Correction").fill(RIGHT)
        press(page, "It was wrong")
        shows(page, RIGHT)
        assert [chat.is_told(RIGHT, user) for user in ("ada", "bo")] == [True, False]
        page.goto("/review")
        expect(page.locator("article")).to_contain_text(RIGHT)
        expect(page.get_by_role("button", name="Try again")).to_have_count(0)
        press(page, "Approve for everyone")
        shows(page, "All users now have it")
