"""Codebooks of a collection, on synthetic feedback."""

import shutil
import tomllib

import numpy as np
import pytest

from textsom import Collection, TextsomError
from textsom.analysis.code_review import find_next_id
from textsom.collection.codebook_purge import _format_query
from textsom.index.query_parser import parse_query
from textsom.text.wordings import is_same_root

THEMES = {
    "price": "price expensive fee discount invoice",
    "delivery": "delivery parcel courier shipping warehouse",
    "support": "support rude agent phone queue",
}
CODEBOOK = {
    "codes": {
        "price": {"query": "price", "include": [1], "exclude": ["0"]},
        "parcel or phone": {"query": "parcel OR phone"},
    }
}


def generate_records():
    rng, records = np.random.default_rng(0), []
    for row in range(90):
        leading_word, *words = [*THEMES.values()][row % 3].split()
        text = " ".join([leading_word, *rng.choice(words, 2, replace=False)])
        records.append({"id": str(row), "team": "ab"[row % 2], "text": text})
    return [*records, {"id": "case-777", "team": "a", "text": "price of Zorblatt"}]


@pytest.fixture(scope="module")
def built_collection(tmp_path_factory):
    directory = tmp_path_factory.mktemp("codes") / "feedback"
    return Collection.build(generate_records(), directory, language="en").directory


@pytest.fixture
def collection(built_collection, tmp_path):
    return Collection.open(shutil.copytree(built_collection, tmp_path / "feedback"))


def list_ids(collection, code):
    return {*collection.dataset.ids.take(collection.select({"codes": code}).rows)}


def test_codes_are_variables_of_filters_crosstabs_and_exports(collection):
    assert collection.apply_codebook(CODEBOOK) == "codes"
    expected = {str(row) for row in range(3, 90, 3)} | {"1", "case-777"}
    assert list_ids(collection, "price") == expected
    table = collection.table()
    assert {*table.filter("codes [price]")["id"]} == expected
    assert table.filter(id="0")["codes"].to_list() == [[]]
    for variable, value in (("codes", "price"), ("price", "yes")):
        cells = collection.crosstab(variable, by="team").filter(value=value, by="b")
        assert cells.select("count", "base").rows() == [(16, 45)]
    assert collection.profile(where="team=a")["variables"]["codes"]["role"] == "code"


def test_codes_apply_to_new_rows_and_survive_refit_and_rebuild(collection):
    collection.apply_codebook(CODEBOOK)
    expected, record = list_ids(collection, "price"), {"id": "new", "text": "Prices rose"}
    collection.add([record])
    collection.refit()
    assert list_ids(collection, "price") == expected | {"new"}
    rebuilt = Collection.build(generate_records(), collection.directory, overwrite=True)
    assert list_ids(rebuilt, "price") == expected


def test_refresh_loads_another_writers_codes_and_invalidates_the_filter(collection):
    collection.apply_codebook(CODEBOOK)
    assert not collection.search("rude", where="codes=price")
    Collection.open(collection.directory).set_code("price", [str(r) for r in range(2, 90, 3)])
    assert collection.refresh()
    assert collection.search("rude", where="codes=price")
    collection.group("some", where="team=a")
    assert not collection.refresh()


def test_draft_round_trips_and_never_replaces_an_edited_codebook(collection, cli, tmp_path):
    path = tmp_path / "codes.toml"
    cli("codebook", "init", collection.directory, "-o", path)
    assert {*tomllib.loads(path.read_text())["codes"]} == {*THEMES}
    path.write_text(path.read_text() + '\n[codes."älä"]\nquery = \'"rude agent"\'\n', "utf-8-sig")
    codes = cli("codebook", "apply", collection.directory, path, "--json").json()
    assert {code["name"]: code["count"] for code in codes}["delivery"] == 30
    cli("codebook", "init", collection.directory, "-o", path, "--fresh", status=1)
    cli("codebook", "init", collection.directory, "-o", tmp_path / "current.toml")
    assert "älä" in tomllib.loads((tmp_path / "current.toml").read_text("utf-8"))["codes"]


def test_applying_an_older_file_retains_manual_coding(collection):
    collection.apply_codebook(CODEBOOK)
    collection.set_code("price", "2")
    collection.set_code("price", "3", False)
    collection.apply_codebook(CODEBOOK)
    assert list_ids(collection, "price") & {"2", "3"} == {"2"}
    with pytest.raises(TextsomError, match="coded manually"):
        collection.apply_codebook({"codes": {"cost": {"query": "price"}}})
    collection.apply_codebook(CODEBOOK, overwrite=True)
    assert list_ids(collection, "price") & {"2", "3"} == {"3"}


@pytest.mark.parametrize("is_removed_first", [False, True])
def test_purge_leaves_no_trace(collection, is_removed_first):
    codes = {
        "Zorblatt": {"query": "zorblatt"},
        "price": {"query": "(zorbl* OR price OR unseen) AND NOT id:case-777"},
        "other": {"exclude": ["case-777"], "include": ["5"]},
    }
    collection.apply_codebook({"codes": codes})
    if is_removed_first:
        collection.remove("case-777")
    collection.remove("case-777", purge=True)
    stored = (collection.directory / "names.json").read_text().lower()
    assert "zorbl" not in stored and "case-777" not in stored and "unseen" in stored
    assert {c.name: c.count for c in collection.codes()} == {"price": 30, "other": 1, "code 1": 0}


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("a OR x OR b", "a OR b"),
        ("a x", ""),
        ("a ANDNOT x", "a"),
        ("x ANDNOT a", ""),
        ('(a OR x) NOT title:"b c"~2', '(a) AND (NOT title:"b c"~2)'),
    ],
)
def test_stale_clause_is_false(query, expected):
    assert _format_query(parse_query(query), lambda clause: clause == "x") == expected


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ({"qurey": "a"}, "query"),
        ({"query": "(price"}, "'code'.*character"),
        ({"include": ["absent"]}, "no document has"),
        ({"include": ["1"], "exclude": [1]}, "both"),
        ({"learn": True}, "needs examples"),
        ({"query": ["a"]}, "one string"),
    ],
)
def test_invalid_codebook_changes_nothing(collection, rule, message):
    collection.apply_codebook(CODEBOOK)
    with pytest.raises(TextsomError, match=message):
        collection.apply_codebook({"codes": {"code": rule}})
    assert len(Collection.open(collection.directory).codes()) == 2


def test_input_column_named_like_the_codebook_is_retained(collection):
    collection.apply_codebook(CODEBOOK)
    collection.add([{"id": "new", "text": "price", "codes": "E17"}])
    assert collection.table().filter(id="new").select("input_codes", "codes").rows() == [
        ("E17", ["price"])
    ]


def test_learned_code_finds_similar_rows(collection):
    rule = {"include": ["1", "4", "7", "10", "13"], "exclude": ["0"], "learn": True}
    collection.apply_codebook({"codes": {"delivery": rule}})
    collection.add([{"id": "new", "text": "delivery courier parcel"}])
    assert list_ids(collection, "delivery") == {*map(str, range(1, 90, 3)), "new"}


def test_review_of_a_learned_code_starts_with_the_ambiguous_row(collection):
    rule = {"include": [*range(1, 30, 3)], "exclude": [*range(0, 75, 3), *range(2, 77, 3)]}
    collection.apply_codebook({"codes": {"delivery": rule | {"learn": True}}})
    collection.add([{"id": "mixed", "text": "delivery parcel price fee"}])
    assert find_next_id(collection.dataset, "codes") == "mixed"
    assert collection.compute_code_agreement()["kappa"] == 1
    collection.confirm_codes("80", "delivery")  # The row is about support.
    assert collection.compute_code_agreement()["classes"]["delivery"]["recall"] < 1


def test_search_prints_codes_as_text(collection, cli):
    collection.apply_codebook(CODEBOOK)
    output = cli("search", collection.directory, "delivery parcel", "--show", "codes").out
    assert "codes: parcel or phone\n" in output


@pytest.mark.parametrize(
    ("first", "second", "language", "expected"),
    [
        ("crime", "crimin", "en", True),
        ("care", "career", "en", False),
        ("state", "static", "en", False),
        ("counti", "countri", "en", False),
        ("lyödä", "lyöminen", "fi", True),
        ("sota", "soda", "fi", True),
        ("sota", "soda", "en", False),
        ("ilmasto", "ilmastonmuutos", "fi", True),
    ],
)
def test_wordings_with_one_root(first, second, language, expected):
    assert is_same_root(first, second, [language]) == expected
