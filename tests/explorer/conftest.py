import csv
import shutil
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pytest
from fastapi.testclient import TestClient
from playwright.sync_api import expect, sync_playwright

from benchmarks.explorer import launch_chromium
from tests.explorer.browser_helpers import run_server
from textsom import Collection, Study
from textsom.views.explorer.app import create_app

TICKETS = Path(__file__).parents[2] / "corpora/tickets.csv"
TIMEOUT_MS = 120_000
"""The first request may include Numba compilation."""


@pytest.fixture(scope="session")
def built_tickets(tmp_path_factory):
    return Collection.build(TICKETS, tmp_path_factory.mktemp("c") / "tickets", id="key").directory


@pytest.fixture(scope="session")
def built_survey(tmp_path_factory):
    """A synthetic survey of all-positive and all-negative respondents, weighted 2 and 1."""
    directory, rng = tmp_path_factory.mktemp("s"), np.random.default_rng(0)
    with (directory / "answers.csv").open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(
            ["pupil", "weight", "year", "age", "m1", "m2", "m3", "f1", "f2", "f3", "why"]
        )
        for row in range(160):
            is_positive = row % 2
            words = (
                "kind teachers help friends games" if is_positive else "cold lunch noise queue rain"
            )
            answer = " ".join(rng.permutation(words.split())[:4]) if row < 150 else ""
            items = rng.integers(1, 3, 6) + 2 * is_positive
            year = 2025 if is_positive and row % 8 > 1 else 2021
            writer.writerow([f"P{row}", 1 + is_positive, year, 10 + row % 15, *items, answer])
    (directory / "survey.toml").write_text(
        'data = "answers.csv"\nid = "pupil"\nweight = "weight"\nlanguage = "en"\n'
        'background = ["year", "age"]\n'
        '[blocks.mood]\nitems = ["m1", "m2", "m3"]\nscale = [1, 2, 3, 4]\n'
        '[blocks.friends]\nitems = ["f1", "f2", "f3"]\nscale = [1, 2, 3, 4]\n'
        '[texts.why]\ncolumn = "why"\n'
    )
    return Study.run(directory / "survey.toml", directory / "survey").directory


@pytest.fixture
def tickets(built_tickets, tmp_path):
    """A copy of the collection that a test may modify."""
    return Collection.open(shutil.copytree(built_tickets, tmp_path / "tickets"))


@pytest.fixture
def survey(built_survey, tmp_path):
    return Study.open(shutil.copytree(built_survey, tmp_path / "survey"))


@pytest.fixture
def make_client():
    """A factory of in-process test clients, which use no socket."""
    with ExitStack() as stack:
        yield lambda source, **options: stack.enter_context(
            TestClient(create_app(source.directory, **options), base_url="http://localhost:8765")
        )


@pytest.fixture
def api(make_client, tickets):
    return make_client(tickets)


@pytest.fixture(scope="module")
def browser():
    """Module-scoped, because Playwright occupies this thread's event loop while it runs."""
    with sync_playwright() as playwright:
        chromium = launch_chromium(playwright)
        if chromium is None:
            pytest.skip("needs Chromium: install it, or run `playwright install chromium`")
        yield chromium
        chromium.close()


@pytest.fixture
def serve_source():
    """Serve a collection or a study until the test ends."""
    with ExitStack() as stack:
        yield lambda source, token=None: stack.enter_context(run_server(source, token))


@pytest.fixture
def page(browser, serve_source):
    """A page that fails the test on console errors, alerts or requests to other hosts."""
    page = browser.new_page(viewport={"width": 1280, "height": 800}, has_touch=True)
    page.set_default_timeout(TIMEOUT_MS)
    expect.set_options(timeout=TIMEOUT_MS)
    errors = page.errors = []
    page.on(
        "console",
        lambda message: message.type in ("error", "warning") and errors.append(message.text),
    )
    page.on("pageerror", lambda error: errors.append(error.stack))
    page.on("dialog", lambda dialog: (errors.append(dialog.message), dialog.dismiss()))
    page.on("request", lambda request: "//127.0.0.1:" in request.url or errors.append(request.url))
    yield page
    page.close()
    assert errors == []
