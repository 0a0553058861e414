"""The dashboard's everyday jobs, and what it says of them, in a real Chromium."""

from browsing import agree, follow, press, shows
from playwright.sync_api import expect
from serving import run
from working import measured_lessons, work

from reflexion.server import lessons as callers_lessons


def test_lessons_are_sorted_filtered_and_cleared_out_in_a_few_steps(page, site):
    lessons = site.service.lessons
    measured_lessons(lessons, harmful=3, helpful=2, idle=2, new=1, unused=55)
    rows = page.locator("tbody tr")
    page.goto("/lessons?sort=worst")
    expect(page.locator("#total")).to_have_text("63 lessons")
    expect(rows.first).to_contain_text("harmful")
    follow(page, "No effect 2")
    follow(page, "The idle rule")
    press(page, "Vote up")
    shows(page, "You voted it up")
    follow(page, "Back to the list")
    expect(rows).to_have_count(2)
    rows.first.get_by_role("checkbox").check()
    press(page, "Retire the ticked ones")
    shows(page, "Retired 1 lesson.")
    expect(rows).to_have_count(1)
    follow(page, "Harmful 3")
    page.get_by_label("Tick all on this page").check()
    press(page, "Retire the ticked ones")
    follow(page, "Unused 55")
    late = lessons.add("One more that was never used.")
    agree(page)
    press(page, "Retire all 55 that match")
    shows(page, "Other lessons match now")
    follow(page, "Back to that page")
    asked = agree(page)
    press(page, "Retire all 56 that match")
    shows(page, "Retired 56 lessons")
    assert (asked, len(lessons.list(status="active"))) == (["Retire 56 lessons?"], 4)
    page.goto(f"/lessons?q={late.id}")
    expect(rows).to_contain_text(["Retired, by hand: unused"])


def test_a_user_retires_neither_shared_lessons_nor_anothers_in_bulk(site, monkeypatch):
    lessons, ada = site.service.lessons, site.client("ada")
    own, shared, other = (lessons.add(f"A rule for {user}.", user=user).id for user in ("ada", "*", "bob"))
    assert [ada.post("/lessons/retire", data={"ids": [own, one]}).status_code for one in (shared, other)] == [403, 404]
    assert "Retire all 1 that match" in ada.get("/lessons?effect=unused").text
    assert lessons.list(everyone=True, status="retired") == []
    monkeypatch.setattr(callers_lessons, "COUNTED", 1)
    assert "A rule for ada" in ada.get("/lessons").text


def test_adding_a_lesson_says_what_became_of_it_and_one_person_has_one_vote(page, site):
    def add(text, user="*"):
        page.goto("/lessons")
        page.get_by_text("Add a lesson").click()
        page.get_by_label("One short rule").fill(text)
        page.get_by_label("Whose it is").fill(user)
        press(page, "Add")

    site.token("zoe")
    add("  ")
    expect(page.locator("textarea:invalid")).to_be_visible()
    add("Write to ada@example.com.", "Zoe")
    shows(page, "was masked")
    shows(page, "No run or token has this user's name")
    add("Be brief.", "zoe")
    shows(page, "admin (the owner's browser)")
    expect(page.locator(".alert")).to_have_count(0)
    lessons, lesson_id = site.service.lessons, page.url.rpartition("/")[2]
    for _ in range(3):
        page.request.post(f"{page.url}/vote", form={"direction": "down"}, headers={"Origin": site.url})
    assert lessons.get(lesson_id).votes == -1
    page.reload()
    press(page, "Vote up")
    shows(page, "voted up")
    for voter in ("ann", "bo"):
        lessons.vote(lesson_id, "down", by=voter)
    page.reload()
    asked = agree(page)
    press(page, "Vote down")
    shows(page, "retired: voted down")
    assert "retires the lesson" in asked[0]
    add("Be brief.", "zoe")
    shows(page, "stays retired")


def test_the_page_makes_a_token_with_which_signing_in_keeps_the_filter_that_finds_a_long_task(page, site):
    for end in ("quokkas", "wombats"):
        work(site.store, [1], task="You are given a long preamble. " * 20 + f"Count the {end}.")
    page.goto("/access")
    page.get_by_text("Make a token").click()
    page.get_by_label("An admin's token").check()
    page.get_by_label("A label").fill("Grace")
    press(page, "Make the token")
    secret = page.locator("#secret").inner_text()
    page.context.clear_cookies()
    page.goto("/runs?q=the+quokkas")
    page.get_by_label("Token").fill(secret)
    press(page, "Sign in")
    expect(page.locator("tbody tr")).to_have_count(1)
    shows(page, "Count the quokkas.")
    follow(page, "Access")
    expect(page.locator("tr", has_text="signed in").first).to_contain_text("Grace")


def test_a_watched_run_keeps_a_draft_to_its_attempt_and_says_when_it_is_cut_off_or_dismissed(page, site):
    admin = site.client()
    run_id = run(admin, "Write a toast.", "graded")["run_id"]
    page.goto(f"/runs/{run_id}")
    page.get_by_label("Hint").fill("On the first attempt.")
    page.context.set_offline(True)
    expect(page.locator("#offline")).to_contain_text("cannot be reached")
    page.context.set_offline(False)
    admin.post(f"/api/runs/{run_id}/feedback", json={"passed": False, "comment": "Longer."})
    shows(page, "Waiting for a verdict on attempt 2")
    expect(page.get_by_label("Hint")).to_have_value("")
    expect(page.locator("#offline")).to_be_hidden()

    page.goto(f"/runs/{run(admin, 'Write a speech.', 'graded')['run_id']}")
    agree(page)
    press(page, "Dismiss")
    shows(page, "No one graded its output")
    press(page, "Start its task anew")
    shows(page, "Waiting for a verdict on attempt 1")
    page.context.clear_cookies()
    expect(page.locator("#offline")).to_contain_text("signed out")


def test_no_page_is_wider_than_a_phone_and_a_lesson_is_not_cut(page, site):
    ended = run(site.client())
    site.service.lessons.add("Give each price in cents, as a whole number, and never as a string with a sign.")
    page.set_viewport_size({"width": 390, "height": 800})
    for place in ("/", "/runs", f"/runs/{ended['run_id']}", "/examples", "/review", "/access", "/lessons"):
        page.goto(place)
        assert page.evaluate("document.documentElement.scrollWidth") == 390, place
    assert page.locator("td.wide").first.evaluate("cell => cell.scrollWidth <= cell.clientWidth")
