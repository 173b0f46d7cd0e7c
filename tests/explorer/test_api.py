"""The JSON API: agreement with the Python API, snapshot refresh and error responses."""

import io
import json
import shutil
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
import pytest

from textsom import Collection
from textsom.views.explorer.access_control import MAX_REQUEST_BYTES

JSON_HEADERS = {"content-type": "application/json"}


def get_json(api, path, **query):
    response = api.get(f"/api/{path}", params=query)
    assert response.status_code == 200, response.text
    return response.json()


def post_json(api, path, **body):
    response = api.post(f"/api/{path}", json=body)
    assert response.status_code == 200, response.text
    return response.json()


def get_ranking(body):
    return [(hit["id"], hit["score"]) for hit in body["hits"]]


def test_search_and_similar_match_python_api(api, tickets):
    options = {"k": 7, "where": ["status=solved"], "show": ["solution"]}
    for path, arguments in [
        ("search", {"query": "printer jam", "offset": 3}),
        ("search", {"query": "printer NOT jam", "syntax": True, "expand": "none"}),
        ("search", {"query": "printer jam", "model": "tfidf"}),
        ("similar", {"id": "T-17"}),
        ("similar", {"text": "my password has expired"}),
    ]:
        hits = getattr(tickets, path)(**arguments, **options)
        body = post_json(api, path, **arguments, **options)
        assert get_ranking(body) == [(hit.id, hit.score) for hit in hits]
        assert body["hits"][6]["snippet"] == hits[6].snippet.text
        assert body["hits"][6]["columns"] == hits[6].columns
        assert get_json(api, path, **arguments, **options) == body


def test_word_map_counts_match_concordance_counts(api, tickets):
    tickets.remove([hit.id for hit in tickets.search("toner", 300, expand="none")])
    tickets.add([{"key": key, "title": "Printer", "description": "printers"} for key in "ab"])
    word_map = get_json(api, "word-map")
    assert "toner" not in word_map["words"]
    assert word_map["counts"] == [tickets.concordance(w, 0).occurrences for w in word_map["words"]]
    assert get_json(api, "word", word="toner") == {"spelling": None, "neighbours": []}


def test_similar_pages_are_contiguous(api):
    pages = [
        get_ranking(get_json(api, "similar", id="T-1", k=5, offset=offset)) for offset in (0, 5)
    ]
    assert pages[0] + pages[1] == get_ranking(get_json(api, "similar", id="T-1"))


@pytest.mark.parametrize("query", ["", "zzzz", "\x00", "((("])
def test_empty_results_include_reason(api, query):
    for body in (
        post_json(api, "search", query=query, places=5),
        post_json(api, "similar", text=query),
    ):
        assert body["hits"] == []
        assert body["reason"]


def test_nested_criteria_match_python_api_and_rows_are_paginated(api, tickets):
    criteria = {"any": [{"query": "printer"}, {"topics": [0]}], "not": {"where": ["status=solved"]}}
    expected = (tickets.select(query="printer") | tickets.select(topic=0)) - tickets.select(
        "status=solved"
    )
    ids, distribution = (
        list(tickets.dataset.ids.take(expected.rows)),
        post_json(api, "select", selection=criteria),
    )
    nodes, counts = np.unique(tickets.dataset.get_map().nodes[expected.rows], return_counts=True)
    assert distribution["n"] == len(ids) > 7
    assert distribution["maps"]["text"]["nodes"] == nodes.tolist()
    assert distribution["maps"]["text"]["counts"] == counts.tolist()
    pages = [
        post_json(api, "rows", selection=criteria, k=7, offset=offset)
        for offset in range(0, len(ids), 7)
    ]
    assert sorted(row["id"] for page in pages for row in page["rows"]) == sorted(ids)
    assert post_json(api, "profile", selection=criteria) == tickets.profile(expected, keywords=12)
    assert post_json(api, "select", selection={"nodes": []})["n"] == 0


def test_study_aggregates_are_weighted_on_every_map(make_client, survey):
    api, table = make_client(survey), survey.table()
    body = post_json(api, "select", selection={"where": ["year=2021"]})
    assert (body["n"], body["share"]) == (100, pytest.approx(120 / 240))
    assert body["maps"].keys() == survey.dataset.maps.keys()
    assert sorted(body["maps"]["mood"]["topics"]) == pytest.approx([1 / 3, 2 / 3], abs=1e-4)
    assert sum(body["maps"]["why"]["counts"]) < 100

    ages, weights = (table[name].cast(float).to_numpy() for name in ("age", "weight"))
    nodes = survey.dataset.get_map("mood").get_row_nodes(2)
    for node, mean in enumerate(
        get_json(api, "plane", variable="age", map="mood", layer=2)["values"]
    ):
        is_on_node = nodes == node
        expected = (
            np.average(ages[is_on_node], weights=weights[is_on_node]) if is_on_node.any() else None
        )
        assert mean == pytest.approx(expected, abs=0.06)


@pytest.mark.parametrize("file_format", ["csv", "xlsx", "jsonl", "parquet"])
def test_export_contains_selected_rows(make_client, survey, file_format):
    body = {"selection": {"ids": ["P3", "P155"]}, "format": file_format}
    content = io.BytesIO(make_client(survey).post("/api/export", json=body).content)
    readers = {"csv": pl.read_csv, "xlsx": pl.read_excel, "jsonl": pl.read_ndjson}
    assert readers.get(file_format, pl.read_parquet)(content)["id"].to_list() == ["P3", "P155"]


def test_groups_are_persisted(api, tickets):
    revision = get_json(api, "status")["revision"]
    post_json(api, "groups", name="a/b?", selection={"ids": ["T-1", "T-2"]})
    assert get_json(api, "status")["revision"] != revision
    duplicate_response = api.post(
        "/api/groups", json={"name": "a/b?", "selection": {"ids": ["T-3"]}}
    )
    assert duplicate_response.status_code == 400
    assert api.patch("/api/groups", json={"name": "a/b?", "new_name": "ä"}).json()["size"] == 2
    post_json(api, "topics", name="Mine", topic=2)
    assert get_json(api, "map")["topics"][2]["label"] == "Mine"
    tickets.refresh()
    assert [group.name for group in tickets.groups()] == ["ä", "Mine"]
    assert api.delete("/api/groups", params={"name": "Mine"}).status_code == 204
    assert not get_json(api, "map")["topics"][2]["named"]


def test_committed_changes_are_visible_without_restart(api, tickets):
    assert get_json(api, "search", query="zeppelin")["hits"] == []
    before = get_json(api, "map")
    tickets.add([{"key": "N-1", "title": "Zeppelin", "description": "The printer is jammed."}])
    assert get_json(api, "search", query="zeppelin")["hits"][0]["id"] == "N-1"
    after = get_json(api, "map")
    assert sum(after["counts"]) == sum(before["counts"]) + 1
    assert after["regions"] == before["regions"]
    tickets.remove("N-1")
    assert api.get("/api/document?id=N-1").status_code == 400
    assert get_json(api, "info")["size"] == 300


def test_stale_snapshots_are_released(api, tickets):
    snapshot_refs = []
    for index in range(4):
        tickets.add([{"key": f"N-{index}", "title": "Jam", "description": "paper jam"}])
        for path in ("info", "map", "plane?variable=opened", "search?query=jam&where=status=open"):
            assert api.get(f"/api/{path}").is_success
        post_json(api, "rows", selection={})
        snapshot_refs.append(weakref.ref(api.app.state.provider.get_source().snapshot))
    assert [snapshot_ref() for snapshot_ref in snapshot_refs[:2]] == [None, None]


def test_concurrent_clients_see_consistent_snapshots_during_adds(api, tickets, full):
    def run_client(number):
        sizes = []
        while not writer_future.done() or not sizes:
            assert post_json(api, "search", query="printer", where=["status=solved"], places=9)[
                "hits"
            ]
            assert post_json(api, "similar", id=f"T-{number + 1}", k=1)["hits"]
            assert post_json(api, "profile", selection={"topics": [0]})["n"]
            sizes.append(post_json(api, "select", selection={})["n"])
        return sizes

    def add_batches():
        for batch in range(30 if full else 2):
            row = {"title": "Jam", "description": "paper jam"}
            tickets.add([row | {"key": f"N-{batch}-{index}"} for index in range(10)])

    with ThreadPoolExecutor(9) as pool:
        writer_future = pool.submit(add_batches)
        for sizes in pool.map(run_client, range(8)):
            assert sizes == sorted(sizes)
            assert all(size % 10 == 0 for size in sizes)
        writer_future.result()


def test_missing_directory_returns_503_until_restored(api, tickets, tmp_path):
    shutil.move(tickets.directory, tmp_path / "away")
    response = api.get("/api/search?query=printer")
    assert response.status_code == 503
    assert "There is no directory" in response.json()["detail"]
    shutil.move(tmp_path / "away", tickets.directory)
    assert get_json(api, "search", query="printer")["hits"]


@pytest.mark.parametrize(
    "texts", [["one text"], ["same text"] * 10, ["good teacher", "", "the and", "bad food", "..."]]
)
def test_routes_handle_tiny_collections(make_client, tmp_path, texts):
    api = make_client(Collection.build(texts, tmp_path / "c", language="en"))
    (map_info,) = get_json(api, "info")["maps"]
    assert sum(get_json(api, "map")["counts"]) + map_info["unplaced"] == len(texts)
    for layer in range(map_info["depth"] + 1):
        assert len(get_json(api, "labels", layer=layer)["labels"]) == 4**layer
        assert len(get_json(api, "distances", layer=layer)["values"]) == 4**layer
    assert post_json(api, "profile", selection={})["n"] == len(texts)
    rows = post_json(api, "rows", selection={})["rows"]
    assert [get_json(api, "document", id=row["id"])["id"] for row in rows] == [
        r["id"] for r in rows
    ]
    assert len(rows) == len(texts)


def make_nested_selection(depth):
    return '{"selection": ' + '{"not": ' * depth + "{}" + "}" * (depth + 1)


BAD_REQUESTS = [
    ("search", None, 422, "query"),
    ("search?query=a&k=0", None, 422, "k"),
    ("search?query=a&k=1001", None, 422, "1000"),
    ("search?query=a&colour=red", None, 422, "colour"),
    ("search?query=a&where=stats%3Dsolved", None, 400, "status"),
    ("search?query=a&expand=magic", None, 400, "magic"),
    ("search?query=a&show=nothing", None, 400, "nothing"),
    ("search?query=printer&relevant=nobody", None, 400, "nobody"),
    ("similar", None, 400, "an id or a text"),
    ("similar?id=nobody", None, 400, "nobody"),
    ("map?map=other", None, 400, "'text'"),
    ("labels?layer=-1", None, 400, "has layers 0 to"),
    ("distances?layer=99999999999999999999", None, 400, "has layers 0 to"),
    ("plane?variable=status", None, 400, "'solved'"),
    ("shares?variable=opened", None, 400, "not a single-choice"),
    ("nothing", None, 404, "Not Found"),
    ("search", "{", 422, "JSON"),
    ("search", '{"query": "\\ud800"}', 422, "query"),
    ("search", '{"query": "a", "\\ud800": 1}', 422, "does not match the schema"),
    ("search", json.dumps({"query": "a" * 1_000_001}), 422, "1000000"),
    ("search", json.dumps({"query": "a", "where": ["status=a"] * 201}), 422, "200"),
    ("search", " " * (MAX_REQUEST_BYTES + 1), 413, "4 MiB"),
    ("search", [b" " * MAX_REQUEST_BYTES, b" "], 413, "4 MiB"),
    ("select", '{"selection": {"nodes": [99999999999999999999]}}', 400, "is out of range"),
    ("select", '{"selection": {"topics": [-1]}}', 400, "is out of range"),
    ("select", json.dumps({"selection": {"any": [{}] * 200}}), 400, "200 clauses"),
    ("select", make_nested_selection(220), 400, "200 clauses"),
    ("select", make_nested_selection(400), 422, "does not match the schema"),
    ("select", make_nested_selection(100_000), 400, "parsing"),
    ("profile", '{"selection": {"ids": []}}', 400, "Broaden the criteria"),
    ("export", '{"selection": {}, "format": "../x"}', 422, "parquet"),
    ("groups", '{"selection": {}, "name": " "}', 400, "from 1 to 200"),
]


def test_bad_requests_return_short_error_details(api):
    for path, body, status, expected_text in BAD_REQUESTS:
        content = iter(body) if isinstance(body, list) else body
        method = "GET" if body is None else "POST"
        response = api.request(method, f"/api/{path}", content=content, headers=JSON_HEADERS)
        assert response.status_code == status, (path, response.text)
        assert expected_text in response.json()["detail"], path
        assert len(response.text) < 600, path


def test_openapi_describes_every_operation(api):
    paths = api.get("/openapi.json").json()["paths"]
    assert {"get", "post"} == paths["/api/search"].keys() == paths["/api/similar"].keys()
    assert all(
        operation["description"]
        for operations in paths.values()
        for operation in operations.values()
    )
    content = paths["/api/search"]["post"]["responses"]["200"]["content"]["application/json"]
    assert content["schema"]["$ref"].endswith("/ResultsSchema")
