"""The Python examples in the README and the docs run. The smallest embedded model stands in for the default."""

import re
from pathlib import Path

import pytest
from support import PAGES, ROOT, TINY_MODEL, code_blocks

from reflexion import jobs


def examples(language):
    return [pytest.param(code, id=page.name) for page in PAGES for code in code_blocks(language, page.read_text())]


@pytest.mark.parametrize("code", examples("python"))
def test_a_python_example_runs(code):
    exec(code.replace('"local"', f'"{TINY_MODEL}"'), {})


@pytest.mark.parametrize("text", examples("toml"))
def test_a_job_example_loads(text):
    Path("job.toml").write_text(text)
    assert jobs.load("job.toml").model_fields_set


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text().lower())
            assert anchor in [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings], path


def test_the_orders_example_fails_a_country_name_and_passes_its_code(cli, server):
    order = '{"customer": "Marie Dubois", "item": "desk lamp", "quantity": 3, "country": "%s"}'
    server.script = [order % "France", order % "FR"]
    example = ROOT / "examples/orders"
    done = cli("run", example / "first.txt", "--job", example / "job.toml", *server.options, "--reflect", "feedback")
    assert (done.returncode, "Passed at attempt 2" in done.stderr) == (0, True)
