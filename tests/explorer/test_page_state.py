"""What the page keeps, clears and hides as the user, or the data, changes its state."""

import json
from urllib.parse import unquote_plus

from playwright.sync_api import expect

from tests.explorer.browser_helpers import (
    open_view,
    read_hit_ids,
    read_url_state,
    submit_query,
    wait_until_rendered,
)

TOKEN = "a token; of 16+ letters"
EXACT_HITS = ":not(.related) > .hits li"


def ignore_failed_requests(page):
    page.errors[:] = [error for error in page.errors if "Failed to load resource" not in error]


def test_token_is_stored_for_one_port_only(page, serve_source, tickets):
    url, other_url = serve_source(tickets, TOKEN), serve_source(tickets)
    base_url = url.partition("?")[0]
    page.goto(base_url)
    expect(page.locator("#stage")).to_contain_text("This server needs its token")
    for address in (url, f"{base_url}?token=outdated", base_url):
        page.goto(address)
        expect(page.locator("#size")).to_have_text("300 documents")
        assert page.url == base_url
    with page.expect_request("**/api/info*") as request:
        page.goto(other_url)
    assert not {"cookie", "authorization"} & request.value.all_headers().keys()
    ignore_failed_requests(page)


def test_pasted_report_stays_out_of_urls(page, serve_source, tickets):
    urls, url = [], serve_source(tickets)
    page.on("request", lambda request: urls.append(request.url))
    open_view(page, url)
    for text in ("Zorbax cannot print. " * 9, "Zorbax cannot print.\nThe toner is low."):
        submit_query(page, text)
        hit_ids = read_hit_ids(page)
        urls += page.locator("a").evaluate_all("links => links.map(link => link.href)")
        page.locator(".document-link").first.click()
        expect(page.locator(".reader")).to_be_visible()
        page.go_back()
        page.reload()
        assert read_hit_ids(page) == hit_ids != []
        urls.append(search_url := page.url)
    page.get_by_role("link", name="Select all").click()
    expect(page.locator(".heading")).to_contain_text(f"{len(tickets.select(query=text))} doc")
    assert not [url for url in (*urls, page.url) if "Zorbax" in unquote_plus(url)]

    page.evaluate("sessionStorage.clear()")
    page.goto("about:blank")
    page.goto(search_url)
    expect(page.locator("#toast")).to_contain_text("Paste it again")


def test_selection_made_before_refit_is_not_exported_or_saved(page, serve_source, tickets):
    open_view(page, serve_source(tickets))
    page.locator(".topics .row").first.click()
    page.get_by_role("button", name="Export").click()
    tickets.remove([f"T-{number}" for number in range(1, 60)])
    tickets.refit()
    page.get_by_role("button", name="Download").click()
    expect(page.locator("dialog .problem")).to_contain_text("has changed since this selection")
    page.reload()
    expect(page.locator("#panel")).to_contain_text("has changed since this selection")
    ignore_failed_requests(page)


def test_comparison_takes_filter_and_survives_colouring(page, serve_source, tickets):
    sides = [f"opened<{date}" for date in ("2026-02-15", "2026-05-01")]
    open_view(page, serve_source(tickets), sel={"where": [sides[0]]}, tab="profile")
    page.locator(".compare").get_by_label("Filter").fill(sides[1])
    page.keyboard.press("Enter")
    profile = tickets.profile(tickets.select(sides[0]), tickets.select(sides[1]))
    expect(page.locator(".sides")).to_contain_text(f"{sides[1]} ({profile['rest_n']})")
    expect(page.locator(".legend")).to_contain_text("Commoner here")
    topics = sorted(
        profile["topics"]["text"], key=lambda topic: -abs(topic["share"] - topic["rest_share"])
    )
    expect(page.locator(".wide-names .category")).to_have_text([t["label"] for t in topics[:5]])

    page.locator(".variable .name", has_text="status").click()
    expect(page.locator(".legend")).to_contain_text("status")
    assert json.loads(read_url_state(page)["vs"]) == {"where": [sides[1]]}


def test_map_labels_match_profile_when_sides_overlap(page, serve_source, survey):
    open_view(page, serve_source(survey), sel={"where": ["year=2025"]}, vs={"where": ["age>=10"]})
    expect(page.locator(".sides")).to_contain_text("age>=10 (100)")
    expect(page.locator("[data-map=mood] .label", has_text="high")).to_contain_text("100% vs 33%")


def test_exact_count_comes_first_and_related_hits_are_separate(page, serve_source, tickets):
    open_view(page, serve_source(tickets), q="toner")
    matching_ids = set(tickets.dataset.ids.take(tickets.select(query="toner").rows))
    expect(page.locator(".heading p")).to_have_text(f"{len(matching_ids)} documents with this word")
    exact_ids, related_ids = read_hit_ids(page, EXACT_HITS), read_hit_ids(page, ".related li")
    assert len(matching_ids.intersection(exact_ids)) == len(exact_ids) == min(20, len(matching_ids))
    assert related_ids
    assert matching_ids.isdisjoint(related_ids)


def test_filter_and_syntax_last_until_search_is_closed(page, serve_source, tickets):
    open_view(page, serve_source(tickets), q="printer", where="status=open", syntax="1")
    submit_query(page, "toner")
    assert read_url_state(page) == {"q": "toner", "where": "status=open", "syntax": "1"}
    page.get_by_role("link", name="Close").click()
    submit_query(page, "printer")
    assert read_url_state(page) == {"q": "printer"}


def test_marks_keep_loaded_pages_and_outlast_removed_hits(page, serve_source, tickets):
    open_view(page, serve_source(tickets), q="printer password mail laptop")
    page.get_by_role("button", name="Show more").first.click()
    hits = page.locator(EXACT_HITS)
    expect(hits).to_have_count(40)
    marked_ids = read_hit_ids(page, EXACT_HITS)[30:32]
    for count, marked_id in enumerate(marked_ids, start=1):
        page.locator(f"[data-key='yes {marked_id}']").click()
        expect(page.locator("#panel")).to_contain_text(f"{count} relevant")
        assert hits.count() == 40

    tickets.remove(marked_ids[0])
    page.reload()
    expect(page.locator("#panel")).to_contain_text("1 relevant")
    assert json.loads(read_url_state(page)["yes"]) == marked_ids[1:]
    assert hits.count() == 20


def test_back_restores_scroll_position_in_narrow_layout(page, serve_source, tickets):
    page.set_viewport_size({"width": 400, "height": 740})
    open_view(page, serve_source(tickets), q="printer")
    hit = page.locator(".hits li").nth(15)
    for link, go_back in [
        (hit.locator(".document-link"), page.get_by_role("link", name="Back", exact=True).click),
        (hit.locator(".document-link"), page.go_back),
        (hit.get_by_role("link", name="More like this"), page.go_back),
    ]:
        link.scroll_into_view_if_needed()
        top = link.bounding_box()["y"]
        link.click()
        wait_until_rendered(page)
        go_back()
        wait_until_rendered(page)
        assert abs(link.bounding_box()["y"] - top) < 2


def drag_fingers(page, viewport, *paths):
    """Move one finger along each of `paths`, a (start, end) pair of fractions of the diagonal."""
    box, session = viewport.bounding_box(), page.context.new_cdp_session(page)
    for step in range(5):
        fractions = [start + (end - start) * step / 4 for start, end in paths]
        points = [
            {"x": box["x"] + fraction * box["width"], "y": box["y"] + fraction * box["height"]}
            for fraction in fractions
        ]
        event = {"type": "touchMove" if step else "touchStart", "touchPoints": points}
        session.send("Input.dispatchTouchEvent", event)
    session.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    wait_until_rendered(page)


def test_one_finger_selects_and_two_zoom(page, serve_source, tickets, survey):
    page.set_viewport_size({"width": 400, "height": 740})
    viewport = page.locator(".viewport").first
    for source in (survey, tickets):
        open_view(page, serve_source(source))
        drag_fingers(page, viewport, (0.2, 0.8))
        assert len(json.loads(read_url_state(page)["sel"])["nodes"]) > 1
    selection = read_url_state(page)["sel"]
    drag_fingers(page, viewport, (0.4, 0.2), (0.6, 0.8))
    page.wait_for_url("**at=*")
    assert read_url_state(page)["sel"] == selection
