"""The dashboard in a real Chromium."""

import threading
from pathlib import Path

from browsing import MARKUP, follow, press, shows
from playwright.sync_api import expect
from serving import RULE, at_rest, run, signs_if_told

from reflexion import Reflexion, Task, Verdict, record
from reflexion.server import tokens


def test_empty_pages_say_so_and_work_by_keyboard_in_both_themes(page):
    for name, text in {
        "Runs": "No runs yet",
        "Lessons": "No lessons yet",
        "Review": "Nothing waits",
        "Overview": "No run has",
    }.items():
        page.get_by_role("link", name=name, exact=True).press("Enter")
        shows(page, text)
    page.keyboard.press("Tab")
    expect(page.get_by_text("Skip to the content")).to_be_in_viewport()
    body = page.locator("body")
    page.emulate_media(color_scheme="dark")
    expect(body).to_have_css("background-color", "rgb(13, 17, 23)")
    press(page, "Light or dark")
    page.reload()
    expect(body).to_have_css("background-color", "rgb(245, 246, 248)")


def test_a_run_is_started_watched_and_read_as_a_story(page, server):
    go = threading.Event()
    server.script = ["Hello, Ada, and welcome.", lambda request: go.wait(60) and "Hello, Bob, and welcome. -- Support"]
    page.goto("/runs")
    page.get_by_text("Start a run").click()
    page.get_by_label("Task", exact=True).fill("Greet the customer.")
    press(page, "Start")
    shows(page, RULE)
    shows(page, "Under way")
    expect(page.locator("#prompts-1 pre").first).to_be_hidden()
    page.locator("#prompts-1 summary").click()
    go.set()
    shows(page, "Passed at attempt 2")
    expect(page.locator("#prompts-1 pre").first).to_be_visible()
    expect(page.locator("#prompts-1 summary")).to_be_focused()
    expect(page.locator(".diff del")).to_have_text("Ada")
    expect(page.locator(".diff ins").last).to_contain_text("-- Support")
    follow(page, "must end with")
    shows(page, "attempt 2 mended attempt 1")
    follow(page, "Overview")
    shows(page, "1 of 1 run")
    for title in ("first try, over time", "later attempts gained", "Tokens by", "Cost by"):
        expect(page.get_by_role("img", name=title).locator("circle, rect").first).to_be_attached()
    follow(page, "Day")
    expect(page.get_by_role("link", name="Day")).to_have_attribute("aria-current", "true")


def test_runs_are_searched_filtered_paged_and_exported(page, site):
    loop = Reflexion(str, lambda task, attempt: task.id != "3", str, attempts=1, sinks=[site.service.journal])
    for number in range(55):
        loop.run_sync(Task(f"Order number{number}.", id=number, user="ada" if number % 2 else "bob"))
    rows = page.locator("tbody tr")
    page.goto("/runs")
    expect(rows).to_have_count(50)
    follow(page, "Older")
    expect(rows).to_have_count(5)
    page.get_by_label("Status").select_option("failed")
    page.get_by_label("User").fill("ada")
    press(page, "Search")
    expect(rows).to_have_count(1)
    with page.expect_download() as download:
        follow(page, "CSV")
    assert Path(download.value.path()).read_text().count("Order number") == 110
    page.goto("/runs")
    page.keyboard.press("/")
    page.keyboard.type("number5\n")
    expect(rows).to_have_count(6)
    page.wait_for_load_state()
    for key in ("j", "j", "j", "k", "Enter"):
        page.keyboard.press(key)
    shows(page, "Passed at attempt 1")
    shows(page, "Order number53.")


def test_a_lesson_is_added_edited_voted_on_retired_and_restored(page):
    page.goto("/lessons")
    page.get_by_text("Add a lesson").click()
    page.get_by_label("One short rule").fill("Use metric units.")
    press(page, "Add")
    shows(page, "for everyone")
    page.get_by_text("Edit", exact=True).click()
    page.get_by_label("The lesson's text").fill("Use SI units.")
    for button, text in {
        "Save": "version 2",
        "Vote up": "+1",
        "Vote down": "voted down",
        "Retire": "retired: by hand",
        "Restore": "restored",
    }.items():
        press(page, button)
        shows(page, text)
    shows(page, "Use metric units.")
    page.goto("/lessons")
    page.get_by_label("Status").select_option("retired")
    press(page, "Search")
    shows(page, "No lesson matches")


def test_the_review_queue_takes_grades_approvals_and_hints(page, site, server):
    admin, lessons = site.client(), site.service.lessons
    graded = run(admin, "Write a toast.", "graded")["run_id"]
    page.goto("/review")
    page.get_by_label("Hint").fill("Make it longer.")
    press(page, "Fail and try again")
    shows(page, "Waiting for a verdict on attempt 2")
    page.goto("/review")
    press(page, "Pass")
    shows(page, "Nothing waits")
    assert at_rest(admin, graded)["passed"]

    for button, status in (("Approve", "active"), ("Reject", "retired")):
        lesson = lessons.add(f"A rule to {button}.", pending=True)
        page.reload()
        press(page, button)
        shows(page, "Nothing waits")
        assert lessons.get(lesson.id).status == status

    server.script = [lambda request: "42" if "Add one." in str(request) else "41"]
    for button, status in (("Dismiss", "dismissed"), ("Accept the output", "passed"), ("Try again", "passed")):
        failed = run(admin, "Six sevens?", "exact", target=42)["run_id"]
        page.goto("/review")
        page.get_by_label("Hint").fill("Add one." * (button == "Try again"))
        press(page, button)
        shows(page, "Passed at attempt 4" if button == "Try again" else "Nothing waits")
        assert at_rest(admin, failed)["status"] == status
    page.get_by_label("Job").select_option("")
    press(page, "Send back")
    shows(page, "a person rejected the answer")
    server.script = [signs_if_told]
    page.get_by_label("Hint").fill("End with -- Support.")
    page.get_by_label("Job").select_option("signed")
    press(page, "Try again")
    shows(page, "Passed at attempt 5")

    masked = run(admin, "Greet ada@example.com.")["run_id"]
    page.goto(f"/runs/{masked}")
    shows(page, "only its redacted record is kept")
    press(page, "Mark as wrong")
    page.get_by_label("Hint").fill("Show the sum.")
    press(page, "Propose as a lesson")
    follow(page, "Review")
    shows(page, "Lessons that wait for approval")


def test_signing_out_and_in_and_revoking(page, site):
    token = site.token("ada")
    ada = page.context.browser.new_context(base_url=site.url).new_page()
    ada.goto("/lessons")
    for given, text in (("wrong", "unknown, expired or revoked"), (token, "No lessons yet")):
        ada.get_by_label("Token").fill(given)
        press(ada, "Sign in")
        shows(ada, text)
    expect(ada.get_by_role("link", name="Access")).to_have_count(0)
    follow(page, "Access")
    page.once("dialog", lambda dialog: dialog.accept())
    press(page, "Revoke")
    shows(page, "token revoked")
    ada.reload()
    shows(ada, "Sign in")
    page.once("dialog", lambda dialog: "works only once" in dialog.message and dialog.accept())
    press(page, "Sign out")
    shows(page, "Sign in")
    page.goto("/runs")
    shows(page, "Sign in")


def test_markup_shows_as_text_everywhere(page, site):
    def actor(brief):
        record(MARKUP)
        return MARKUP * brief.attempt

    lessons = site.service.lessons
    shown, pending = (
        lessons.add(MARKUP, MARKUP, MARKUP, tags=[MARKUP], by=MARKUP),
        lessons.add(f"{MARKUP} too", pending=True),
    )
    check, sinks = lambda task, attempt: Verdict(False, feedback=MARKUP), [site.service.journal]
    loop = Reflexion(actor, check, lambda trials: MARKUP, memory=lessons, sinks=sinks)
    run_id = loop.run_sync(Task(MARKUP, user=MARKUP, tags=[MARKUP])).run_id
    tokens.create(site.store, MARKUP, MARKUP)
    places = (
        "/runs",
        f"/runs/{run_id}",
        "/lessons",
        f"/lessons/{shown.id}",
        f"/lessons/{pending.id}",
        "/review",
        "/access",
    )
    for place in (*places, f"/runs?q={MARKUP}&user={MARKUP}"):
        page.goto(place)
        shows(page, MARKUP)
        expect(page.locator("main img, #own")).to_have_count(0)
    page.goto(f"/runs/{MARKUP[:10]}")
    shows(page, f'There is no run "{MARKUP[:10]}"')


def failed_thrice(site, server):
    server.script = ["One.", "Two.", "Three."]
    return run(site.client())["run_id"]


def test_accepting_takes_the_last_attempt_and_counts_as_no_first_try(page, site, server):
    run_id = failed_thrice(site, server)
    page.goto(f"/runs/{run_id}")
    shows(page, "job signed")
    press(page, "Accept the output")
    shows(page, "Passed at attempt 3")
    assert at_rest(site.client(), run_id)["output"] == "Three."
    assert site.client().get("/api/stats").json()["total"]["passed_first_try"] == 0


def test_a_run_without_an_output_cannot_be_accepted(page, site, server):
    server.script = [""]
    run_id = run(site.client())["run_id"]
    page.goto(f"/runs/{run_id}")
    expect(page.get_by_role("button", name="Accept the output")).to_have_count(0)
    assert site.client().post(f"/api/runs/{run_id}/feedback", json={"passed": True}).status_code == 409


def test_a_pass_goes_back_to_its_own_job_loses_its_lesson_and_cannot_pass_unchanged(page, site):
    site.service.adopting.reverse()  # so that another job is the first on offer
    ended = run(site.client())
    page.goto(f"/runs/{ended['run_id']}")
    page.get_by_label("Hint").fill("Never sign as -- Support")
    press(page, "Send back")
    shows(page, "A person has rejected this answer")
    assert at_rest(site.client(), ended["run_id"])["status"] == "failed"
    page.goto("/review")
    shows(page, "job signed")
    page.goto(f"/lessons/{ended['learned'][0]['id']}")
    shows(page, "retired: overruled")


def test_a_comment_outlives_another_card_a_colleague_and_being_signed_out(page, site):
    mine, other = (run(site.client(), task, "graded")["run_id"] for task in ("Greet Ada.", "Greet Bo."))
    comment = page.locator(f"#comment-{mine}")
    card = page.locator("article", has=comment)
    page.goto("/review")
    comment.fill("Too cold.")
    page.locator("article", has=page.locator(f"#comment-{other}")).get_by_role("button", name="Pass").click()
    expect(page.locator("article")).to_have_count(1)
    expect(comment).to_have_value("Too cold.")

    page.context.clear_cookies()
    card.get_by_role("button", name="Fail and try again").click()
    shows(page, "that was not saved")
    page.get_by_label("Token").fill(site.token())
    press(page, "Sign in")
    expect(comment).to_have_value("Too cold.")

    site.client().post(f"/api/runs/{mine}/feedback", json={"passed": True})
    card.get_by_role("button", name="Fail and try again").click()
    shows(page, "This has changed since you opened the page")
    shows(page, "You wrote: Too cold.")
    assert at_rest(site.client(), mine)["passed"]


def test_a_stale_tab_changes_no_lesson_and_an_unchanged_edit_makes_no_version(page, site):
    lessons = site.service.lessons
    lesson = lessons.add("Use metric units.", pending=True)
    page.goto(f"/lessons/{lesson.id}")
    page.get_by_text("Edit", exact=True).click()
    press(page, "Save")
    shows(page, "version 1")
    page.goto("/review")
    lessons.retire(lesson.id)
    press(page, "Approve")
    shows(page, "This has changed")
    assert (lessons.get(lesson.id).status, lessons.get(lesson.id).version) == ("retired", 1)


def test_a_form_that_is_sent_twice_counts_once(page, site):
    page.goto("/runs")
    form = {"task": "Greet.", "job": "signed", "stamp": page.locator("[name=stamp]").input_value()}
    first, second = (page.request.post("/runs", form=form, headers={"Origin": site.url}).url for _ in range(2))
    assert (first, len(site.service.journal.runs())) == (second, 1)
    lesson = site.service.lessons.add("Use metric units.")
    page.goto(f"/lessons/{lesson.id}")
    page.get_by_role("button", name="Retire").dblclick(delay=100)
    shows(page, "retired: by hand")
    assert [change.action for change in site.service.lessons.history(lesson.id)] == ["added", "retired"]


def test_an_example_is_found_read_as_text_retired_and_restored(page, site):
    admin = site.client()
    run(admin, f"Greet {MARKUP}", "exact", target="Hello.")
    later = run(admin, f"Greet {MARKUP} again", "exact", target="Bye.")
    page.goto(f"/runs/{later['run_id']}")
    follow(page, "Greet <img")
    shows(page, MARKUP)
    press(page, "Retire")
    follow(page, "Examples")
    shows(page, "retired")
    follow(page, "Greet <img")
    press(page, "Restore")
    assert ([one["status"] for one in admin.get("/api/examples").json()], page.locator("#own").count()) == (
        ["active"],
        0,
    )
