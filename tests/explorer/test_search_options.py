"""The options of the search route, and the page's facets and completions."""

import pytest
from playwright.sync_api import expect


def test_k1_and_b_match_python_api(api, tickets):
    arguments = {"query": "printer jam", "k1": 2.0, "b": 0.3}
    expected = [hit.score for hit in tickets.search(**arguments)]
    assert expected != [hit.score for hit in tickets.search("printer jam")]
    for response in (
        api.get("/api/search", params=arguments),
        api.post("/api/search", json=arguments),
    ):
        assert [hit["score"] for hit in response.json()["hits"]] == expected


@pytest.mark.parametrize(
    ("parameters", "status", "message"),
    [
        ("k1=-1", 422, "k1"),
        ("k1=nan", 422, "k1"),
        ("b=1.5", 422, "less than or equal to 1"),
        ("rerank=cross-encoder&set=reranker.model=other", 422, "set"),
        ("expand=rm3&set=rm3.terms=0", 400, "terms must be"),
        ("b=0.5&model=tfidf", 400, "BM25 parameter"),
    ],
)
def test_invalid_bm25_parameter_is_rejected(api, parameters, status, message):
    response = api.get(f"/api/search?query=jam&{parameters}")
    assert response.status_code == status
    assert message in response.text


def test_facets_sort_and_settings_match_python_api(api, tickets):
    arguments = {
        "query": "print*",
        "facets": ["status", "topic"],
        "sort": "-opened",
        "expand": "rm3",
    }
    expected = tickets.search(**arguments, set={"rm3.terms": 3})
    response = api.get("/api/search", params=arguments | {"set": "rm3.terms=3"}).json()
    assert [(h["id"], h["score"]) for h in response["hits"]] == [(h.id, h.score) for h in expected]
    facets = {f["name"]: {v["value"]: v["count"] for v in f["values"]} for f in response["facets"]}
    assert facets == expected.facets


def test_study_has_facets_and_completions(make_client, survey):
    api = make_client(survey)
    response = api.get("/api/search?query=lunch&facets=year&sort=-age&places=1&map=why").json()
    assert response["facets"][0]["values"] == [{"value": "2021", "count": response["matching"]}]
    assert api.get("/api/complete?prefix=lu&map=why").json() == ["lunch"]


def test_server_applies_its_synonym_file(make_client, tickets, tmp_path):
    (tmp_path / "synonyms.txt").write_text("mfp => printer")
    api = make_client(tickets, synonyms=tmp_path / "synonyms.txt")
    response = api.get("/api/search?query=mfp&section=exact").json()
    assert "printer" in response["hits"][0]["title"].lower() + response["hits"][0]["snippet"]
    expected_count = len(tickets.select(query="printer"))
    assert api.get("/api/search?query=mfp&places=1").json()["matching"] == expected_count
    criteria = {"selection": {"any": [{"query": "mfp"}]}}
    assert api.post("/api/rows", json=criteria).json()["total"] == expected_count


def test_page_completes_word_and_filters_by_facet(page, serve_source, tickets):
    page.goto(serve_source(tickets))
    page.locator("#query").press_sequentially("printe")
    expect(page.get_by_role("option", name="printer", exact=True)).to_be_visible()
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    expect(page.locator("#query")).to_have_value("printer")
    count = tickets.search("printer", facets="status").facets["status"]["solved"]
    chip = page.locator('[data-key="facet status=solved"]')
    expect(chip).to_have_text(f"solved{count}")
    chip.click()
    expect(page.locator("#panel")).to_contain_text(f"{count} documents with this word")
    expect(chip).to_have_attribute("aria-pressed", "true")
