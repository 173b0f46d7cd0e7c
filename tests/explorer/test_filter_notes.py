"""A filter value that no row has is reported to the client, and not in the server's log."""

import pytest
from playwright.sync_api import expect

from tests.explorer.browser_helpers import open_view

WHERE = ["status=sloved"]
NOTE = "No row has 'sloved' in 'status'. Its values are"


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("search", {"query": "printer", "where": WHERE}),
        ("similar", {"text": "printer", "where": WHERE}),
        ("select", {"selection": {"where": WHERE}}),
        ("rows", {"selection": {"where": WHERE}}),
        ("profile", {"selection": {"where": [*WHERE, "status=solved"]}}),
    ],
)
def test_response_reports_absent_value(api, caplog, path, body):
    for _ in range(2):  # the second request uses the cached filter
        note = api.post(f"/api/{path}", json=body).json()["notes"][0]
        assert note.startswith(NOTE) and "'solved'" in note
    assert "No row has" not in caplog.text
    assert api.post("/api/select", json={"selection": {}}).json()["notes"] == []


def test_page_shows_absent_value(page, serve_source, tickets):
    url = serve_source(tickets)
    for view in ({"sel": {"where": WHERE}}, {"q": "printer", "where": WHERE[0]}):
        open_view(page, url, **view)
        expect(page.get_by_role("note")).to_contain_text(NOTE)
