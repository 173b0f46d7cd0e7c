"""The JSON API returns the same rows and ranks across pages, sides and map revisions."""

import pytest

from tests.explorer.test_api import get_json, post_json


def test_stale_map_revision_returns_409_and_stores_nothing(api, tickets):
    (map_info,) = get_json(api, "info")["maps"]
    topic = {"topics": [1], "revision": map_info["revision"]}
    nodes = {"nodes": [0], "layer": 1, "revision": map_info["revision"]}
    tickets.remove([f"T-{number}" for number in range(1, 60)])
    assert post_json(api, "select", selection=topic)["n"] == len(tickets.select(topic=1))

    tickets.refit()
    for selection in (topic, {"any": [{"not": nodes}]}):
        for path, fields in [("export", {}), ("groups", {"name": "mine"}), ("rows", {})]:
            response = api.post(f"/api/{path}", json={"selection": selection} | fields)
            assert response.status_code == 409, path
    rename = {"name": "mine", "topic": 1, "revision": map_info["revision"]}
    assert api.post("/api/topics", json=rename).status_code == 409
    assert tickets.groups() == []


@pytest.mark.parametrize("against", [{"where": ["age>=18"]}, {"ids": ["P0", "P2"]}])
def test_overlapping_sides_are_the_same_on_map_and_in_profile(make_client, survey, against):
    api = make_client(survey)
    sides = {"selection": {"where": ["year=2021"]}, "against": against}
    summary, profile = post_json(api, "select", **sides), post_json(api, "profile", **sides)
    assert (summary["n"], summary["against"]["n"]) == (profile["n"], profile["rest_n"])
    for side, key in (summary, "share"), (summary["against"], "rest_share"):
        shares = {topic["topic"]: topic[key] for topic in profile["topics"]["mood"]}
        assert dict(enumerate(side["maps"]["mood"]["topics"])) == pytest.approx(shares, abs=1e-4)


@pytest.mark.parametrize("query", ["toner", "printer jam", "password"])
def test_sections_partition_the_ranking(api, tickets, query):
    matching_ids = set(tickets.dataset.ids.take(tickets.select(query=query).rows))
    ranking = list(enumerate((hit.id for hit in tickets.search(query, 300)), start=1))
    for section in ("exact", "related"):
        expected = [hit for hit in ranking if (hit[1] in matching_ids) == (section == "exact")]
        pages = [
            post_json(api, "search", query=query, section=section, k=15, offset=offset)
            for offset in range(0, len(expected) + 1, 15)
        ]
        assert expected
        assert [(hit["rank"], hit["id"]) for page in pages for hit in page["hits"]] == expected
