"""Editing topics over HTTP and in the browser, and the tree's levels on the map."""

from playwright.sync_api import expect

from tests.explorer.browser_helpers import open_view, submit_name_dialog, wait_until_rendered


def click_topic_button(page, topic, action):
    row = page.locator(f'li[data-topic="{topic}"]')
    row.hover()
    row.locator(f'button[aria-label^="{action} "]').click()


def submit_dialog(page, button):
    page.get_by_role("dialog").get_by_role("button", name=button).click()
    page.wait_for_selector("dialog", state="detached")
    wait_until_rendered(page)


def read_topic_rows(page):
    return page.locator(".topics li").evaluate_all(
        """rows => Object.fromEntries(rows.map(row => [
            row.dataset.topic,
            [row.querySelector(".name").textContent, +row.querySelector(".count").textContent],
        ]))"""
    )


def test_edits_survive_add_refit_and_restart(page, serve_source, tickets):
    sizes = {topic.topic: topic.size for topic in tickets.topics()}
    open_view(page, serve_source(tickets))
    click_topic_button(page, 0, "Merge")
    page.get_by_role("dialog").get_by_role("combobox").select_option("1")
    submit_dialog(page, "Merge")
    expect(page.locator('li[data-topic="1"]')).to_have_count(0)
    click_topic_button(page, 2, "Split")
    page.get_by_label("Number of parts").fill("2")
    submit_dialog(page, "Split")
    expect(page.locator('li.broad[data-topic="2"]')).to_be_visible()
    click_topic_button(page, 0, "Rename")
    submit_name_dialog(page, "Merged")
    click_topic_button(page, 3, "Hide")
    expect(page.locator('.hidden-topics li[data-topic="3"]')).to_be_visible()
    page.get_by_role("button", name="Undo").click()
    expect(page.locator('.topics li[data-topic="3"]')).to_be_visible()
    rows = read_topic_rows(page)
    assert rows["0"] == ["Merged", sizes[0] + sizes[1]]

    tickets.refresh()
    row = tickets.table().filter(topic=0).row(0, named=True)
    tickets.add([{"key": "new", "title": row["title"], "description": row["description"] + " now"}])
    tickets.refit()
    open_view(page, serve_source(tickets))
    refitted_rows = read_topic_rows(page)
    assert refitted_rows["0"] == ["Merged", sizes[0] + sizes[1] + 1]
    assert {t: name for t, (name, _) in refitted_rows.items()} == {
        t: name for t, (name, _) in rows.items()
    }
    assert (
        sum(refitted_rows[str(t.topic)][1] for t in tickets.topics() if t.parent == 2) == sizes[2]
    )
    expect(page.locator(".label.topic", has_text="Merged")).to_be_visible()


def test_zoom_replaces_broad_labels_with_specific_ones(page, serve_source, tickets):
    tickets.save_topics(30)
    broad_topic = next(
        topic for topic in tickets.topics(tree=True) if topic.parent is not None
    ).parent
    tickets.rename_topic(broad_topic, "Broad")
    open_view(page, serve_source(tickets))
    label = page.locator(".label.topic", has_text="Broad")
    label.click()
    expect(page.get_by_role("heading", name="Broad")).to_be_visible()
    assert page.locator(".label.topic").count() <= 10
    page.get_by_role("button", name="Zoom in").click()
    expect(label).to_have_count(0)
    expect(page.locator(".label.topic").first).to_be_visible()


def test_routes_edit_list_and_predict(api, tickets):
    revision = api.get("/api/info").json()["maps"][0]["revision"]
    assert api.post("/api/topics/merge", json={"topics": [2, 0]}).json() == {"topics": [2]}
    assert api.post("/api/topics/hide", json={"topic": 1, "revision": revision}).status_code == 409
    assert api.post("/api/topics/split", json={"topic": 0}).status_code == 400
    tickets.refresh()
    assert [t["topic"] for t in api.get("/api/topics").json()] == [
        t.topic for t in tickets.topics()
    ]
    texts = ["the printer jams", None]
    assert (
        api.post("/api/predict", json={"texts": texts}).json() == tickets.predict(texts).to_dicts()
    )
    assert api.post("/api/topics/undo", json={}).json() == {"undone": "merge topics 2, 0"}
    assert api.post("/api/topics/save", json={"count": 3}).json() == {"topics": [0, 1, 2]}
