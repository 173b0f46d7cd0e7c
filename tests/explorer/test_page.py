"""Rendering of every view and state, narrow viewports, and escaping of user text."""

import json
import re

import numpy as np
from playwright.sync_api import expect

from tests.explorer.browser_helpers import (
    capture_canvas,
    find_overlapping_labels,
    open_view,
    read_url_state,
    submit_name_dialog,
    wait_until_rendered,
)
from textsom import Collection, Study

MARKUP = "<img src=x onerror=alert(1)><xmp>"


def collect_legends(page):
    """Select each colour mode in turn, and return the legend text by mode."""
    menu, legends = page.get_by_label("Colour by"), {}
    for value in menu.locator("option").evaluate_all("all => all.map(one => one.value)"):
        before = page.locator(".legend").inner_text()
        menu.select_option(value)
        if value:
            expect(page.locator(".legend")).not_to_have_text(before, use_inner_text=True)
            expect(page.locator(".legend strong")).to_be_visible()
        legends[value] = page.locator(".legend").inner_text()
    return legends


def test_every_colour_mode_renders_legend(page, serve_source, tickets):
    open_view(page, serve_source(tickets), q="printer")
    legends = collect_legends(page)
    assert {"", "count", "distance", "query", ":status", ":opened"} <= legends.keys()
    assert "solved" in legends[":status"]
    assert "2026-" in legends[":opened"]


def test_zoom_selects_finer_layers_without_label_overlap(page, serve_source, tmp_path):
    rng = np.random.default_rng(0)
    words = [
        first + second + third
        for first in "bdfgklmnprtv"
        for second in ("al", "or", "un")
        for third in ("ak", "ip")
    ]
    texts = [" ".join(np.roll(words, index)[rng.integers(0, 6, 8)]) for index in range(1500)]
    collection = Collection.build(texts, tmp_path / "c", language="en", layers=6)
    page.set_viewport_size({"width": 900, "height": 560})
    open_view(page, serve_source(collection))
    viewport, layers = page.locator(".viewport"), []
    for _ in range(3):
        expect(page.locator(".label.node").first).to_be_visible()
        assert find_overlapping_labels(page) == []
        layers.append(int(viewport.get_attribute("data-layer")))
        page.get_by_role("button", name="Zoom in").click()
        wait_until_rendered(page)
    assert layers == [4, 5, 6]


def test_study_views_render(page, serve_source, survey):
    url = serve_source(survey)
    open_view(page, url, color="items")
    expect(page.locator("[data-map=mood] .caption")).to_have_text("m1m2m3")
    expect(page.locator("[data-map=concluding] .caption")).to_have_text("moodfriends")
    open_view(page, url, color="variable", by="age")
    expect(page.locator(".legend")).to_contain_text("Mean age")

    open_view(page, url, sel={"where": ["year=2025"]})
    page.get_by_label("Compare with").select_option(label="year: 2021")
    expect(page.locator(".legend")).to_contain_text("Commoner here")
    expect(page.locator(".sides")).to_contain_text("year=2021 (100)")
    expect(page.locator("[data-map=mood] .label", has_text="high")).to_contain_text("100% vs 33%")

    open_view(page, url, q="lunch")
    expect(page.locator("[data-map=mood] .label", has_text="low")).to_contain_text("100%")
    page.locator(".hits .document-link").first.click()
    expect(page.locator(".reader h2")).to_contain_text("Respondent P")

    open_view(page, url)
    page.get_by_role("link", name="Enlarge mood").click()
    expect(page.locator(".viewport")).to_have_count(1)
    page.get_by_role("link", name="Links").click()
    expect(page.locator(".links li").first).to_contain_text("goes with")


def test_word_label_opens_concordance(page, serve_source, tickets):
    open_view(page, serve_source(tickets), view="words")
    assert find_overlapping_labels(page) == []
    label = page.locator(".label.word").first
    word = label.inner_text()
    label.click()
    expect(page.locator(".heading")).to_contain_text(f"{tickets.concordance(word).occurrences} t")
    page.locator(".kwic").first.click()
    expect(page.locator(".reader")).to_contain_text(word[:4], ignore_case=True)


def test_unspaced_long_query_uses_similar_and_empty_collection_renders(
    page, serve_source, tmp_path
):
    texts = ["打印机无法连接到网络", "忘记了密码无法登录邮箱"]
    rows = [{"id": str(index), "text": text} for index, text in enumerate(texts)]
    collection = Collection.build(rows, tmp_path / "c")
    url = serve_source(collection)
    for query, heading in (texts[0], texts[0]), (texts[0] * 6, "Like your text"):
        open_view(page, url, q=query)
        expect(page.locator(".heading")).to_contain_text(heading)
    open_view(page, url)
    collection.remove(["0", "1"])
    expect(page.locator("#panel")).to_contain_text("No documents")


def test_keyboard_navigation_selects_and_zooms(page, serve_source, tickets):
    open_view(page, serve_source(tickets), layer="1")
    for _ in range(20):
        page.keyboard.press("Tab")
        if page.locator(".viewport:focus").count():
            break
    for key in ("ArrowLeft", "ArrowUp"):
        page.keyboard.press(key)
    size = len(tickets.select(nodes=0, layer=1))
    expect(page.locator("#live-region")).to_contain_text(re.compile(f"column 1.*{size} doc", re.S))
    for key in ("Enter", "ArrowRight", "Shift+Enter"):
        page.keyboard.press(key)
    assert json.loads(read_url_state(page)["sel"])["nodes"] == [0, 1]
    page.keyboard.press("+")
    page.wait_for_url(re.compile("at="))
    page.keyboard.press("Escape")
    expect(page.locator("#panel h2")).to_have_text("Overview")


def test_narrow_viewport_has_no_horizontal_overflow(page, serve_source, tickets, survey):
    page.set_viewport_size({"width": 360, "height": 740})
    profile = {"sel": {"topics": [0]}, "tab": "profile"}
    for source, views in [
        (tickets, [profile, {"q": "printer"}, {"view": "words", "word": "printer"}]),
        (survey, [profile, {"map": "mood"}, {"view": "links"}]),
    ]:
        url = serve_source(source)
        for view in views:
            open_view(page, url, **view)
            assert page.evaluate("document.documentElement.scrollWidth") <= 360, view
            assert view == {"view": "links"} or find_overlapping_labels(page) == []


def test_empty_loading_and_error_states_render(page, serve_source, tickets, tmp_path):
    url, panel, pending_routes = serve_source(tickets), page.locator("#panel"), []
    page.route("**/api/info*", lambda route: pending_routes.append(route), times=1)
    page.goto(url)
    expect(page.get_by_text("Loading the map")).to_be_visible()
    while not pending_routes:
        page.wait_for_timeout(20)
    pending_routes[0].abort()
    expect(page.locator("#stage")).to_contain_text("The server does not answer")
    page.get_by_role("button", name="Try again").click()
    expect(page.locator(".label.topic").first).to_be_visible()

    for view, message in [
        ({"q": "zzzz"}, "No hits"),
        ({"sel": {"where": ["status=none"]}}, "No documents here"),
        ({"sel": {"group": "gone"}}, "There is no group named 'gone'"),
        ({"doc": "gone"}, "No document has the id 'gone'"),
        ({"view": "words", "word": "zzzz"}, "It is not used here"),
        ({"sel": "{", "at": "x", "layer": "99", "color": "constructor", "map": "?"}, "Overview"),
    ]:
        open_view(page, url, **view)
        expect(panel).to_contain_text(message)
        expect(page.locator(".label").first).to_be_visible()

    unmapped = Collection.build(["good food", "bad food"], tmp_path / "c", map=False)
    open_view(page, serve_source(unmapped), q="good")
    expect(page.locator("#stage")).to_contain_text("This collection has no map")
    expect(panel.locator(".hits li").first).to_contain_text("good food")
    page.errors[:] = [error for error in page.errors if "Failed to load resource" not in error]


def test_open_page_refreshes_after_add(page, serve_source, tickets):
    page.clock.install()
    open_view(page, serve_source(tickets))
    before = capture_canvas(page.locator(".viewport"))
    tickets.add(
        [{"key": f"N-{index}", "title": "", "description": "paper jam"} for index in range(9)]
    )
    page.clock.fast_forward(5000)
    expect(page.locator("#size")).to_have_text("309 documents")
    wait_until_rendered(page)
    assert capture_canvas(page.locator(".viewport")) != before


def assert_markup_is_escaped(page, url, views):
    for view in views:
        open_view(page, url, **view)
        if view.get("view") != "links":
            page.locator(".viewport").first.hover(position={"x": 30, "y": 30})
        expect(page.locator("main")).to_contain_text("<img")
        assert page.locator("xmp, img[src=x], .failure").count() == 0, view


def test_markup_in_collection_is_escaped(page, serve_source, tmp_path):
    column, rows = f"{MARKUP}team", []
    for index in range(30):
        text = f"{MARKUP} 😀 {('paper jam', 'slow network')[index % 2]} {index}"
        rows.append(
            {"id": f"{MARKUP}{index}", "title": text, "text": text, column: MARKUP[: 5 + index % 3]}
        )
    collection = Collection.build(rows, tmp_path / "c", language="en")
    collection.rename_topic(0, MARKUP)
    url = serve_source(collection)
    open_view(page, url, sel={"topics": [1]})
    page.get_by_role("button", name="Name as a group").click()
    submit_name_dialog(page, f"</h2>{MARKUP}")
    expect(page.locator("#panel h2")).to_have_text(f"</h2>{MARKUP}")

    group = {"group": f"</h2>{MARKUP}"}
    views = [
        {"color": "variable", "by": column},
        {"sel": group, "tab": "profile", "vs": {"where": [f"{column}=<img"]}},
        {"like": f"{MARKUP}1"},
        {"view": "words", "word": "jam"},
        {"q": MARKUP, "off": [MARKUP]},
        {"doc": f"{MARKUP}0", "q": "jam"},
    ]
    assert_markup_is_escaped(page, url, views)
    expect(page.locator(".full")).to_have_text(rows[0]["text"])
    expect(page.locator(".full mark")).to_have_text("jam")


def test_markup_in_study_is_escaped(page, serve_source, tmp_path):
    first, second, side_column, text_column = (
        f"{MARKUP}{name}" for name in ("a", "b", "side", "why")
    )
    lines = [f"id,{first},{second},{side_column},{text_column}"]
    for index in range(60):
        answer = 1 + index % 2 * 3
        lines.append(
            f"{MARKUP}{index},{answer},{answer},{MARKUP}{index % 2},{MARKUP} word{index % 2}"
        )
    (tmp_path / "a.csv").write_text("\n".join(lines))
    (tmp_path / "s.toml").write_text(
        f'data = "a.csv"\nid = "id"\nlanguage = "en"\nbackground = ["{side_column}"]\n'
        f'[blocks."{MARKUP}"]\nitems = ["{first}", "{second}"]\nscale = [1, 2, 3, 4]\n'
        f'[texts."{text_column}"]\ncolumn = "{text_column}"\n'
    )
    study = Study.run(tmp_path / "s.toml", tmp_path / "s")
    views = [
        {"color": "items", "sel": {"map": MARKUP, "topics": [0]}},
        {"map": MARKUP, "doc": f"{MARKUP}1"},
        {"view": "links"},
    ]
    assert_markup_is_escaped(page, serve_source(study), views)


def test_api_reference_lists_every_path(page, serve_source, tickets):
    url = serve_source(tickets)
    page.goto(f"{url}api.html")
    for path in page.request.get(f"{url}openapi.json").json()["paths"]:
        expect(page.locator("h2", has_text=path).first).to_be_visible()
