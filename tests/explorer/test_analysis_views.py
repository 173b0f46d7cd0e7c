"""The Tables, Trends and Coding views, on one server of synthetic tickets."""

from zipfile import ZipFile

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.explorer.browser_helpers import (
    open_view,
    read_url_state,
    run_server,
    wait_until_rendered,
)
from textsom import Collection

MARKUP = "<img src=x onerror=alert(1)>"
WORDS = {MARKUP: "printer toner paper jam tray", "network": "vpn wifi router cable signal"}


@pytest.fixture(scope="module")
def collection(tmp_path_factory):
    """Of 30 tickets a month, 3, 9, 15 and 21 are about printers."""
    rng, records = np.random.default_rng(0), []
    for month, index in np.ndindex(4, 30):
        team = MARKUP if index < 3 + 6 * month else "network"
        leading_word, *words = WORDS[team].split()
        text = " ".join([leading_word, *rng.choice(words, 3)])
        records.append({"text": text, "team": team, "opened": f"2026-0{month + 1}-15"})
    return Collection.build(records, tmp_path_factory.mktemp("views") / "tickets", language="en")


@pytest.fixture(scope="module")
def url(collection):
    with run_server(collection) as server_url:
        yield server_url


def assert_fits_phone(page):
    page.set_viewport_size({"width": 360, "height": 700})
    wait_until_rendered(page)
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_time_slider_selects_the_rows_of_a_rising_value(page, url):
    open_view(page, url, view="trends", rows="team", interval="month")
    rising = page.locator("[data-direction=rising] .row")
    expect(rising).to_have_text(f"{MARKUP}20% → 60%")
    expect(page.locator("[data-direction=falling] .name")).to_have_text("network")
    slider = page.get_by_role("slider")
    for _ in range(3):
        slider.press("ArrowRight")
    expect(slider).to_have_attribute("aria-valuetext", "2026-03, 30 documents")
    expect(rising.locator(".count")).to_have_text("50% (15)")
    expect(slider).to_be_focused()
    expect(page.locator(".legend")).to_contain_text("Selected")
    rising.click()
    expect(page.locator(".heading p")).to_contain_text("15 documents")
    page.keyboard.press("Escape")
    expect(rising).to_be_visible()
    assert_fits_phone(page)


def test_crosstab_cell_selects_its_rows_and_the_table_downloads(page, url):
    open_view(page, url, view="table", rows="team")
    page.get_by_label("Columns").select_option("opened")
    cells = page.locator(".crosstab tbody tr", has_text=MARKUP).locator("a")
    expect(cells).to_have_text(["40%", "▼10%", "30%", "50%", "▲70%"])
    cells.first.press("ArrowRight")
    page.keyboard.press("Enter")
    expect(page.locator(".heading p")).to_contain_text("3 documents")
    expect(cells.nth(1)).to_have_attribute("aria-current", "true")
    expect(cells.nth(1)).to_be_focused()
    with page.expect_download() as download:
        page.get_by_role("button", name="Excel").click()
    with ZipFile(download.value.path()) as workbook:
        assert b"Base (unweighted)" in workbook.read("xl/sharedStrings.xml")
    assert_fits_phone(page)


def test_keyboard_coding_updates_counts_and_agreement(page, url, collection):
    open_view(page, url, view="coding")
    page.get_by_role("button", name="Draft a codebook").click()
    toml = f'[codes."{MARKUP}"]\nquery = "printer OR vpn"\n[codes.urgent]\nquery = "urgent"'
    page.get_by_role("textbox", name="Codebook").fill(toml)
    page.get_by_role("dialog").get_by_role("button", name="Apply").click()
    page.get_by_role("link", name="Review rows").click()
    expect(page.locator(".code .name").first).to_have_text(MARKUP)
    first_id, figures = read_url_state(page)["doc"], page.locator(".codebook-summary dd")
    page.keyboard.press("y")
    expect(figures).to_have_text(["1", "100%", "–"])
    expect(page.locator(".reader")).not_to_have_attribute("data-id", first_id)
    second_id = read_url_state(page)["doc"]
    for key in "12y":
        page.keyboard.press(key)
    expect(page.locator(".code .count")).to_have_text(["119", "1"])
    expect(figures).to_have_text(["2", "50%", "0.00"])
    expect(page.locator(".codebook .agreement")).to_contain_text("kappa 0.00 on 2 rows")
    collection.refresh()
    urgent = collection.dataset.codebooks["codes"].codes["urgent"]
    assert (urgent.include, urgent.exclude) == ((second_id,), (first_id,))
    assert_fits_phone(page)


def test_classifier_is_trained_scored_and_applied(page, url):
    open_view(page, url, view="coding")
    page.get_by_role("button", name="Train a classifier").click()
    page.get_by_role("button", name="Train", exact=True).click()
    expect(page.locator(".classifier dd")).to_have_text(["100%", "1.00", "1.00", "120"])
    expect(page.locator(".classifier tbody th")).to_have_text([MARKUP, "network"])
    page.get_by_role("button", name="Predict a text").click()
    page.get_by_role("dialog").get_by_label("Text").fill("the printer has a paper jam")
    page.get_by_role("button", name="Predict", exact=True).click()
    expect(page.locator("dialog strong")).to_have_text(MARKUP)
    page.keyboard.press("Escape")
    page.get_by_role("link", name="Rows under 60% confidence").click()
    expect(page.locator(".heading p")).to_contain_text("0 documents")
