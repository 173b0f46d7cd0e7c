import numpy as np
import polars as pl
import pytest
from sklearn.datasets import load_iris

from textsom import Collection

FAST_OPTIONS = ("--shape", "3x2", "--repeats", "2", "--json")


@pytest.fixture
def iris():
    data = load_iris()
    table = pl.DataFrame(data.data, ["a", "b", "c", "d"])
    return table.with_columns(species=data.target_names[data.target]).with_row_index("n")


@pytest.fixture
def write_table(tmp_path):
    def write_csv(table):
        table.write_csv(tmp_path / "table.csv")
        return tmp_path / "table.csv"

    return write_csv


def test_validate_recommends_shape_and_reports_excluded_columns(cli, iris, write_table):
    path = write_table(iris.with_columns(year=2020))
    run = cli("validate", path, "--shape", "7x7", "--shape", "12x4", "--radius", "3:1")
    assert "Use 12x4" in run.out
    assert all(name in run.err for name in ("'species'", "'n'", "'year'"))
    square, elongated = cli("validate", path, "--shape", "7x7", "--shape", "12x4", "--json").json()
    assert (elongated["shape"], elongated["recommended"], square["rank"]) == ("12x4", True, 2)
    assert elongated["apparent"] < elongated["bootstrap"] < elongated["split_half"]


def test_result_is_invariant_to_scale_row_order_and_ignored_columns(cli, iris, write_table):
    expected = cli("validate", write_table(iris), *FAST_OPTIONS).json()
    transformed = iris.reverse().with_columns(pl.col("a") * 1024, kind=pl.col("n") // 50)
    assert (
        cli("validate", write_table(transformed), "--ignore", "kind", *FAST_OPTIONS).json()
        == expected
    )
    raw = cli("validate", write_table(transformed), "--no-standardize", *FAST_OPTIONS).json()
    assert raw[0]["apparent"] > 1000


def test_validate_proposes_shapes_for_table_with_missing_values(cli, iris, write_table):
    incomplete = iris.with_columns(pl.when(pl.col("n") % 9 > 0).then(pl.col("b")))
    results = cli("validate", write_table(incomplete), "--repeats", "1", "--json").json()
    assert len(results) >= 4
    assert sum(row["recommended"] for row in results) == 1


def test_validate_reports_when_no_map_beats_single_node(cli, write_table):
    noise = pl.DataFrame(np.random.default_rng(0).standard_normal((200, 20)))
    assert (
        "single node" in cli("validate", write_table(noise), "--shape", "5x5", "--repeats", "2").out
    )


@pytest.mark.parametrize(
    ("transform", "options", "message"),
    [
        (lambda t: t, ("--shape", "12"), "such as 12x4"),
        (lambda t: t, ("--shape", "900x900"), "at most 4,096 nodes"),
        (lambda t: t, ("--radius", "1:3"), "such as 3:1"),
        (lambda t: t, ("--ignore", "specie"), "Did you mean 'species'"),
        (lambda t: t.select("species"), (), "no column of numbers"),
        (lambda t: t.head(3), (), "requires 4 rows"),
        (lambda t: t.with_columns(e=1 / (pl.col("n") - 6.0)), (), "Row 7, column 'e' holds inf"),
    ],
)
def test_invalid_input_exits_with_descriptive_error(
    cli, iris, write_table, transform, options, message
):
    run = cli("validate", write_table(transform(iris)), *options, status=1)
    assert message in run.err


def test_validate_compares_layers_of_collection(cli, tmp_path):
    rng = np.random.default_rng(0)
    words = np.array([[f"{a}{b}x" for b in "abcdefghij"] for a in ("cat", "dog", "elk", "owl")])
    texts = [" ".join(rng.choice(words[i % 4], 6)) for i in range(300)]
    collection = Collection.build(texts, tmp_path / "pets", language="en")
    results = cli("validate", collection.directory, "--repeats", "1", "--json").json()
    (best,) = (row for row in results if row["recommended"])
    assert best["message_bits"] == min(row["message_bits"] for row in results)
    assert f"Use {best['shape']}" in cli("validate", collection.directory, "--repeats", "1").out
    assert [
        row["shape"] for row in cli("validate", collection.directory, *FAST_OPTIONS).json()
    ] == ["3x2"]
