"""The overview and the playbooks' page, in a real Chromium."""

from pathlib import Path

from browsing import MARKUP, follow, owners_page, shows
from playwright.sync_api import expect
from serving import run, site_for
from working import work

from reflexion import Example
from reflexion.memory.playbook import writing
from reflexion.memory.playbook.contents import Section


def test_the_overview_answers_for_all_work_a_project_and_a_kind(page, site):
    orders = {"project": "/srv/shop", "instructions": MARKUP}
    work(site.store, [1] * 20, memory=True, **orders)
    work(site.store, [2] * 20, days_ago=3, **orders)
    work(site.store, [1] * 3, project="/srv/shop", check="coding agent", tokens=0)
    work(site.store, [3], project="/srv/reports", tokens=100_000)
    page.goto("/")
    shows(page, "44 of 44 runs")
    shows(page, "$3,060.00")
    shows(page, "not a controlled experiment")
    assert "e+" not in page.locator("main").text_content()
    choice = page.get_by_label("Project and kind of work")
    for label, text in {
        "All work in shop": "43 of 43 runs",
        "Coding agents": "none were reported",
        MARKUP: "100% of runs pass at the first try, up from 0% without it, and a solved task takes 50% fewer tokens.",
    }.items():
        choice.select_option(label=label)
        shows(page, text)
    shows(page, "the last 40 runs")
    expect(page.locator("main img, #own")).to_have_count(0)
    follow(page, "Day")
    shows(page, "20 runs had it and 0 did not")
    shows(page, "the last 20 runs")


def test_unchecked_and_rejected_chats_drown_neither_the_overview_nor_the_review(page, site):
    work(site.store, [1] * 9 + ["attempts"], task="A checked task.", days_ago=1)
    work(site.store, ["unchecked"] * 60 + ["rejected"] * 40, task="A chat.", checked=False, instructions="Chat.")
    page.goto("/")
    expect(page.locator("#groups")).to_contain_text("9 of 10")
    expect(page.locator("#groups")).to_contain_text("111")  # tokens per solved task
    shows(page, "Left out: 100 runs")
    shows(page, "the last 10 runs")
    page.get_by_label("Project and kind of work").select_option(label="Chat.")
    shows(page, "the figures are people's ratings")
    follow(page, "Review")
    expect(page.locator("article .item")).to_have_text(["A checked task.", "A chat.", "A chat.", "A chat."])


def test_a_run_leads_to_its_playbook_whose_examples_only_an_admin_lists(server, browser):
    examples = [Example("Greet Ada.", MARKUP), Example("Thank Bob.", "Thanks.")]
    writing.write(Path("book"), [Section(rules=["End with -- Support."], examples=examples)])
    job = {"playbook": str(Path("book").resolve()), "check": "grep -q Support"}
    with site_for(server, only={"support": job}) as site, owners_page(browser, site) as page:
        page.goto(f"/runs/{run(site.client(), job='support')['run_id']}")
        follow(page, "used the playbook of support")
        for text in ("1 rule and 2 examples", "End with -- Support.", MARKUP):
            shows(page, text)
        page.get_by_label("Search examples").fill("bob")
        page.keyboard.press("Enter")
        expect(page.locator("tbody tr")).to_have_count(1)
        seen = site.client("ada").get("/playbooks").text
        assert ("End with" in seen, "Thank Bob" in seen) == (True, False)
