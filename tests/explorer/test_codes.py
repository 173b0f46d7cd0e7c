"""Codebooks over HTTP."""

import tomllib


def test_codebook_routes(api):
    draft = tomllib.loads(api.post("/api/codebooks/draft", json={}).json()["toml"])
    applied = api.post("/api/codebooks", json=draft).json()
    assert [code["name"] for code in applied["codes"]] == [*draft["codes"]]
    code = api.get("/api/codebooks?examples=1").json()[0]["codes"][0]
    row_id = code["examples"][0]["id"]
    request = {"code": code["name"], "ids": [row_id], "value": False}
    assert api.post("/api/codebooks/set", json=request).is_success
    (codebook,) = api.get("/api/codebooks", params={"id": row_id}).json()
    assert code["name"] not in codebook["assigned"]
    cells = api.post("/api/crosstab", json={"variable": "codes"}).json()
    assert cells[0]["count"] == codebook["codes"][0]["count"] == code["count"] - 1
    assert api.post("/api/codebooks/set", json=request | {"code": "absent"}).is_client_error
    assert api.delete("/api/codebooks?name=codes").is_success
    assert api.get("/api/codebooks").json() == []


def test_confirmation_overrides_every_rule_and_is_compared_with_it(api):
    toml = '[codes.printer]\nquery = "printer"\n[codes.vpn]\nquery = "vpn"\n[codes.other]\n'
    codebook = api.post("/api/codebooks/toml", json={"toml": toml}).json()
    assert codebook["agreement"] is None
    selection = {"query": "printer AND NOT vpn", "syntax": True}
    rows = api.post("/api/rows", json={"selection": selection, "k": 4}).json()["rows"]
    for row, codes in zip(
        rows, (["printer"], ["printer"], ["printer", "other"], ["vpn"]), strict=True
    ):
        reviewed = api.post("/api/codebooks/confirm", json={"id": row["id"], "codes": codes}).json()
        assert reviewed["assigned"] == codes
    scores = reviewed["agreement"]
    assert (scores["evaluated"], scores["accuracy"]) == (4, 0.75)
    assert [scores["classes"][code]["recall"] for code in ("printer", "vpn", "other")] == [
        1,
        0,
        None,
    ]
    assert scores["classes"]["printer"]["precision"] == 0.75
    assert reviewed["next_id"] not in {row["id"] for row in rows}
    assert "not valid TOML" in api.post("/api/codebooks/toml", json={"toml": "[a"}).json()["detail"]
