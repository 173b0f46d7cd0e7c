"""End-to-end user workflows in Chromium."""

import csv
import json
import re
from itertools import product
from math import hypot

from playwright.sync_api import expect

from benchmarks.explorer import run_server
from tests.explorer.browser_helpers import (
    capture_canvas,
    find_overlapping_labels,
    open_view,
    read_hit_ids,
    read_url_state,
    submit_name_dialog,
    wait_until_rendered,
)
from textsom import Study

TICKET_TEXT = (
    "The badge reader at the loading dock blinks amber and the gate stays shut for every lorry "
    "driver since the storm, although the same badges open the main door and the canteen."
)


def test_zoom_select_and_read_document(page, serve_source, tickets):
    open_view(page, serve_source(tickets))
    viewport, panel = page.locator(".viewport"), page.locator("#panel")
    expect(page.locator("#size")).to_have_text("300 documents")
    expect(panel.locator(".topics li")).to_have_count(len(tickets.topics(tree=True)))
    expect(page.locator(".label.node").first).to_be_visible()
    assert find_overlapping_labels(page) == []

    largest = max(tickets.topics(tree=True), key=lambda topic: topic.size)
    panel.locator(".topics .row").first.click()
    expect(panel.locator(".heading")).to_contain_text(f"{largest.size} documents")
    page.go_back()
    expect(panel.locator("h2")).to_have_text("Overview")

    unzoomed_image = capture_canvas(viewport)
    viewport.hover()
    page.mouse.wheel(0, -300)
    page.wait_for_url(re.compile("at="))
    wait_until_rendered(page)
    assert capture_canvas(viewport) != unzoomed_image
    assert find_overlapping_labels(page) == []

    box = viewport.bounding_box()
    page.mouse.move(box["x"] + 20, box["y"] + 20)
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] - 20, box["y"] + box["height"] - 20, steps=3)
    page.mouse.up()
    criteria = json.loads(read_url_state(page)["sel"])
    selection = tickets.select(nodes=criteria["nodes"], layer=criteria["layer"])
    assert 0 < len(selection) < 300
    expect(panel.locator(".heading")).to_contain_text(f"{len(selection)} documents")
    panel.get_by_role("link", name="Profile").click()
    expect(panel.locator(".chip").first).to_contain_text(
        tickets.profile(selection)["keywords"]["text"][0]
    )

    panel.get_by_role("link", name="Documents").click()
    panel.locator(".texts .document-link").first.click()
    expect(panel.locator(".reader")).to_be_visible()
    row = tickets.table().filter(id=read_url_state(page)["doc"]).row(0, named=True)
    assert row["id"] in list(tickets.dataset.ids.take(selection.rows))
    expect(panel.locator(".full")).to_have_text(row["description"])

    camera = read_url_state(page)["at"]
    page.reload()
    expect(panel.locator(".full")).to_have_text(row["description"])
    wait_until_rendered(page)
    assert capture_canvas(viewport) != unzoomed_image
    assert read_url_state(page)["at"] == camera


def test_pasted_ticket_finds_its_duplicate(page, serve_source, tickets):
    earlier_ticket = {
        "key": "T-900",
        "title": "Dock gate shut",
        "description": TICKET_TEXT,
        "status": "solved",
    }
    tickets.add([earlier_ticket | {"solution": "Dried the reader."}])
    open_view(page, serve_source(tickets))
    initial_image = capture_canvas(page.locator(".viewport"))

    page.keyboard.press("/")
    page.keyboard.insert_text(
        "Hello,\nno lorry can get in today. The gate of the loading dock stays shut when a driver "
        "shows a badge, and the reader only blinks amber. Could somebody look at it?\nThanks"
    )
    page.keyboard.press("Enter")
    top_hit = page.locator(".hits li").first
    expect(top_hit).to_have_attribute("data-id", "T-900")
    expect(top_hit.locator(".excerpt mark").first).to_have_text("badge")
    expect(top_hit).to_contain_text("In common:")
    expect(page.locator(".legend")).to_contain_text("Hit")
    assert capture_canvas(page.locator(".viewport")) != initial_image

    top_hit.locator(".document-link").click()
    expect(page.locator(".reader .full")).to_have_text(TICKET_TEXT)
    expect(page.locator(".reader .fields")).to_contain_text("Dried the reader.")

    page.get_by_role("link", name="More like this").click()
    expect(page.locator("#panel h2")).to_have_text("Like T-900")
    expect(top_hit).to_have_attribute("data-id", tickets.similar("T-900")[0].id)


def test_saved_survey_group_persists_after_restart(page, survey):
    friends, panel = page.locator("[data-map=friends] .viewport"), page.locator("#panel")
    with run_server(survey.directory) as url:
        open_view(page, url)
        expect(page.locator(".card h2")).to_have_text(list(survey.dataset.maps))
        initial_image = capture_canvas(friends)

        page.locator("[data-map=mood] .label.topic", has_text="high").click()
        expect(panel.locator(".heading")).to_contain_text("80 respondents · 67% of all, by weight")
        expect(panel.locator(".variable.clear", has_text="friends")).to_be_visible()
        page.get_by_role("button", name="Name as a group").click()
        submit_name_dialog(page, "Glad pupils")
        expect(panel.locator("h2")).to_have_text("Glad pupils")
        expect(friends.locator(".label.topic", has_text="high")).to_contain_text("100%")
        highlighted_image = capture_canvas(friends)
        assert highlighted_image != initial_image
        page.goto("about:blank")

    assert len(Study.open(survey.directory).group("Glad pupils")) == 80
    with run_server(survey.directory) as url:
        open_view(page, url)
        panel.locator(".row", has_text="Glad pupils").click()
        expect(panel.locator(".heading")).to_contain_text("80 respondents")
        wait_until_rendered(page)
        assert capture_canvas(friends) == highlighted_image
        page.goto("about:blank")


def test_relevance_feedback_and_term_removal_match_python_api(page, serve_source, tickets):
    open_view(page, serve_source(tickets), q="printer jam")
    matching_ids = set(tickets.dataset.ids.take(tickets.select(query="printer jam").rows))

    def get_shown_ids():
        return read_hit_ids(page, ":not(.related) > .hits li")

    def get_expected_ids(**options):
        hits = tickets.search("printer jam", 300, **options)
        return [hit.id for hit in hits if hit.id in matching_ids][:20]

    assert get_shown_ids() == get_expected_ids()
    word = page.locator(".term").first.inner_text()
    page.locator(".term").first.click()
    expect(page.locator(".term[aria-pressed=false]")).to_have_text(word)
    assert get_shown_ids() == get_expected_ids(without=[word])

    relevant_id, non_relevant_id = get_shown_ids()[5], get_shown_ids()[0]
    page.locator(f"[data-id='{relevant_id}']").get_by_role(
        "button", name="Relevant", exact=True
    ).click()
    expect(page.locator("#panel")).to_contain_text("1 relevant, 0 not")
    page.locator(f"[data-id='{non_relevant_id}']").get_by_role(
        "button", name="Not relevant"
    ).click()
    expect(page.locator("#panel")).to_contain_text("1 relevant, 1 not")
    assert get_shown_ids() == get_expected_ids(
        without=[word], relevant=[relevant_id], not_relevant=[non_relevant_id]
    )


def test_clicking_pin_opens_hit(page, serve_source, tickets):
    open_view(page, serve_source(tickets), q="print queue", where="key=T-17", color="count")
    viewport, side = page.locator(".viewport"), 2 ** tickets.dataset.get_map().depth
    (hit,), box = tickets.search("print queue", where="key=T-17"), viewport.bounding_box()
    row, column = divmod(hit.node, side)
    x, y = (column + 0.5) * box["width"] / side, (row + 0.5) * box["height"] / side
    # The pin may be displaced from its node to avoid a label.
    for dx, dy in sorted(product(range(-48, 49, 12), repeat=2), key=lambda step: hypot(*step)):
        page.mouse.move(box["x"] + x + dx, box["y"] + y + dy)
        if page.locator(".viewport.clickable").count() and not page.locator(".label:hover").count():
            break
    page.mouse.down()
    page.mouse.up()
    assert read_url_state(page)["doc"] == "T-17"


def test_rename_topic_and_export_rows(page, serve_source, tickets):
    open_view(page, serve_source(tickets), sel={"map": "text", "topics": [1]})
    page.get_by_role("button", name="Rename the topic").click()
    submit_name_dialog(page, "Ask Facilities")
    expect(page.locator(".label.topic", has_text=re.compile(r"Ask\sFacilities"))).to_be_visible()
    tickets.refresh()
    assert tickets.topics()[1].name == "Ask Facilities"

    page.get_by_role("button", name="Export").click()
    page.get_by_label("CSV").check()
    with page.expect_download() as download:
        page.get_by_role("button", name="Download").click()
    assert download.value.suggested_filename == "Ask-Facilities.csv"
    with download.value.path().open(encoding="utf-8-sig", newline="") as file:
        exported = [row["id"] for row in csv.DictReader(file)]
    assert exported == tickets.table().filter(topic=1)["id"].to_list()
