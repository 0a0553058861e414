"""A real Chromium, and the steps that tests take in it."""

import shutil
from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright
from support import lacking

from reflexion.server import tokens

MARKUP = '<img src=x onerror="document.title=1"></textarea></pre><b id=own>{{7*7}}'
expect.set_options(timeout=30_000)


@contextmanager
def chromium():
    found = filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome")))
    if not (program := next(found, None)):
        lacking("install Chromium")
    # Left alone, Chromium looks up its maker's hosts.
    options = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=program, args=options) as browser:
        yield browser


@contextmanager
def owners_page(browser, site, url=None):
    """Signed in as the owner. A script's error or a breach of the content policy fails the test."""
    url = url or site.url
    with browser.new_context(base_url=url, ignore_https_errors=True) as context:
        page, faults = context.new_page(), []
        page.on("pageerror", faults.append)
        page.on("console", lambda message: "Content Security" in message.text and faults.append(message.text))
        page.on("request", lambda request: request.url.startswith(url) or faults.append(request.url))
        page.goto(f"/login?code={tokens.owners_link(site.store)}")
        yield page
    assert faults == []


def press(page, name):
    page.get_by_role("button", name=name, exact=True).first.click()


def follow(page, name):
    page.get_by_role("link", name=name).first.click()


def shows(page, text):
    expect(page.locator("main")).to_contain_text(text)


def agree(page):
    """Answer the next question with yes, and return a list that then holds it."""
    asked = []
    page.once("dialog", lambda dialog: asked.append(dialog.message) or dialog.accept())
    return asked
