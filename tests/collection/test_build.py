"""Building a collection: determinism, edge cases, options and the commands that read it."""

import os
import random
import subprocess
import sys
import unicodedata
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from textsom import Collection
from textsom.errors import InputError, LimitError, StorageError

TICKETS = Path(__file__).parents[2] / "corpora" / "tickets.csv"


@pytest.fixture(scope="module")
def tickets(tmp_path_factory):
    return Collection.build(TICKETS, tmp_path_factory.mktemp("built") / "tickets")


def collect_results(collection):
    """Return the results that must not depend on how a build was executed."""
    assignments = collection.table().select("id", "node", "topic").sort("id").rows()
    hits = [[(h.id, h.score) for h in collection.search(q)] for q in ("printer jam", "disk drive")]
    layer = collection.snapshot.document_map.layer
    return (
        assignments,
        collection.topics(),
        collection.snapshot.labels.get_layer_keywords(layer),
        hits,
    )


def test_topics_are_pure_by_product(tickets):
    table = tickets.table(topics=7)
    majority = table.group_by("topic").agg(pl.col("product").unique_counts().max())
    assert majority["product"].sum() > 0.8 * len(table)
    topics = tickets.topics(7)
    assert [topic.size for topic in topics] == np.bincount(table["topic"]).tolist()
    assert any("printer" in " ".join(topic.keywords).lower() for topic in topics)
    topic_by_id = dict(table.select("id", "topic").rows())
    assert all(topic_by_id[example.id] == t.topic for t in topics for example in t.examples)


def test_export_retains_and_flags_rows_without_usable_text(tmp_path, cli):
    texts = ["good teacher", "", "the and", "bad food", "...", "good food"]
    pl.DataFrame({"text": texts, "age": list("abcdef")}).write_csv(tmp_path / "in.csv")
    cli("build", tmp_path / "in.csv", "-o", tmp_path / "c")
    readers = {"csv": pl.read_csv, "jsonl": pl.read_ndjson, "parquet": pl.read_parquet}
    for suffix, read in (readers | {"xlsx": pl.read_excel}).items():
        cli("export", tmp_path / "c", "-o", tmp_path / f"out.{suffix}")
        table = read(tmp_path / f"out.{suffix}")
        assert table["age"].to_list() == list("abcdef")
        assert table["text"].fill_null("").to_list() == texts
        assert table.filter(unplaced="no usable text")["age"].to_list() == list("bce")
        assert table.filter(pl.col("node").is_null())["age"].to_list() == list("bce")


@pytest.mark.parametrize("count", [1, 2, 5])
def test_tiny_collection_builds_and_searches(tmp_path, count):
    texts = ["red apple", "green apple", "fast car", "slow train", "cold winter"][:count]
    small = Collection.build(texts, tmp_path / "c")
    assert small.table()["node"].null_count() == 0
    assert sum(topic.size for topic in small.topics(20)) == count
    assert 0 < len(small.search("red apple", k=10)) <= min(count, 2)


def test_identical_documents_share_a_node(tmp_path):
    table = Collection.build(["printer is offline"] * 10, tmp_path / "c").table()
    assert table["id"].n_unique() == 10
    assert table["node"].n_unique() == 1


@pytest.mark.parametrize(("texts", "cause"), [([], "no rows"), (["the", "..."], "nothing to map")])
def test_failed_build_leaves_no_directory(tmp_path, texts, cause):
    with pytest.raises(InputError, match=cause):
        Collection.build(texts, tmp_path / "c")
    assert not list(tmp_path.iterdir())


def test_duplicates_do_not_affect_map_or_examples(tmp_path):
    distinct_texts = pl.read_csv(TICKETS)["description"].unique(maintain_order=True)[:40].to_list()
    with_duplicates = Collection.build(["no comment"] * 200 + distinct_texts, tmp_path / "many")
    without_duplicates = Collection.build(["no comment", *distinct_texts], tmp_path / "one")
    assert with_duplicates.table()["node"][199:].equals(without_duplicates.table()["node"])
    assert sum(topic.size for topic in with_duplicates.topics()) == 240
    examples = [example.text for topic in with_duplicates.topics() for example in topic.examples]
    assert examples.count("no comment") <= 1


@pytest.mark.parametrize("id_", ["key", ""])
def test_build_is_invariant_to_row_order_threads_and_segment_size(tmp_path, id_):
    rows = pl.read_csv(TICKETS, infer_schema=False)
    baseline = Collection.build(rows, tmp_path / "a", id=id_, jobs=1)
    shuffled = rows.sample(fraction=1, shuffle=True, seed=1)
    other = Collection.build(shuffled, tmp_path / "b", id=id_, jobs=2, segment_size=60)
    assert other.info()["segments"] == 5
    assert collect_results(other) == collect_results(baseline)


def test_build_is_invariant_to_python_hash_seed(tickets, tmp_path):
    command = [sys.executable, "-m", "textsom", "build", TICKETS, "-o", tmp_path / "c"]
    subprocess.run(command, env=os.environ | {"PYTHONHASHSEED": "7"}, check=True)
    assert collect_results(Collection.open(tmp_path / "c")) == collect_results(tickets)


def assert_place_matches_build(collection, rows, single_call_count):
    nodes = dict(collection.table().select("id", "node").rows())
    ids, titles, texts = (rows[:, index].fill_null("").to_list() for index in range(3))
    assert collection.place(texts, titles) == [nodes[id_] for id_ in ids]
    for index in random.Random(0).sample(range(len(ids)), single_call_count):
        assert collection.place([texts[index]], [titles[index]]) == [nodes[ids[index]]]


def test_place_returns_the_nodes_of_the_build(tickets):
    assert_place_matches_build(
        Collection.open(tickets.directory), pl.read_csv(TICKETS), single_call_count=300
    )
    assert tickets.place(["", "zzz qqq"]) == [None, None]


def test_newsgroups_build_is_deterministic(data, full, tmp_path):
    rows = pl.read_ndjson(data / "topics" / "20newsgroups.jsonl.zst").select("id", "title", "text")
    rows = rows if full else rows.sample(500, seed=0)
    first = Collection.build(rows, tmp_path / "a", jobs=1)
    second = Collection.build(rows.reverse(), tmp_path / "b", jobs=2, segment_size=len(rows) // 5)
    assert collect_results(first) == collect_results(second)
    assert_place_matches_build(second, rows, single_call_count=len(rows) if full else 50)


def test_non_ascii_words_are_preserved_in_labels_and_search(tmp_path):
    texts = [
        unicodedata.normalize("NFD", "nälänhätä ja kuivuus uhkaavat"),
        "nälänhätä ja sota jatkuvat",
        "sää on kylmä ja sateinen",
        "hän saa palkan ja lomaa",
        "Größe ja paino",
        "我在东京大学学习",
    ]
    rows = {"id": list("abcdef"), "text": texts}
    collection = Collection.build(rows, tmp_path / "c", language="fi")
    ids = {
        q: {h.id for h in collection.search(q, expand="none")} for q in ("nälänhätä", "sää", "大学")
    }
    assert ids == {"nälänhätä": {"a", "b"}, "sää": {"c"}, "大学": {"f"}}
    words = {
        w
        for count in (1, 6)
        for t in collection.topics(count)
        for w in " ".join(t.keywords).split()
    }
    assert {"nälänhätä", "Größe"} <= words
    assert "ja" not in words


@pytest.mark.slow
def test_large_vocabulary_on_large_map_uses_under_1_gib(tmp_path):
    script = """if True:
        import random, sys, textsom
        rng = random.Random(0)
        make_terms = lambda doc: [f"t{10 * doc + i}" for i in range(10)]
        texts = [
            " ".join(make_terms(doc) + make_terms(rng.randrange(500))[:3]) for doc in range(20_000)
        ]
        info = textsom.Collection.build(texts, sys.argv[1], layers=6, jobs=2).info()
        assert (info["terms"], info["map"]["finest"]) == (200_000, "64x64")
        print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
    """
    if not Path("/proc/self/status").exists():
        pytest.skip("needs /proc to read the peak memory")
    assert int(subprocess.check_output([sys.executable, "-c", script, tmp_path / "c"])) < 2**20


def test_build_requires_overwrite_and_never_replaces_foreign_files(tmp_path):
    first = Collection.build({"id": ["a", "b"], "text": ["red apple", "fast car"]}, tmp_path / "c")
    first.group("cars", ids=["b"])
    with pytest.raises(StorageError, match="--overwrite"):
        Collection.build(["other text"], tmp_path / "c")
    with pytest.raises(InputError):
        Collection.build([], tmp_path / "c", overwrite=True)
    assert len(Collection.open(tmp_path / "c")) == 2
    rebuilt = Collection.build({"id": ["b"], "text": ["old car"]}, tmp_path / "c", overwrite=True)
    assert len(rebuilt) == len(rebuilt.group("cars")) == 1

    (tmp_path / "mine").mkdir()
    (tmp_path / "mine" / "manifest.json").write_text("{}")
    with pytest.raises(StorageError, match="other files"):
        Collection.build(["some text"], tmp_path / "mine", overwrite=True)
    assert [path.name for path in (tmp_path / "mine").iterdir()] == ["manifest.json"]


def test_table_renames_input_columns_that_collide_with_result_columns(tmp_path):
    rows = {"key": ["a"], "id": ["7"], "topic": ["mine"], "unplaced": ["x"], "text": ["red car"]}
    [row] = Collection.build(rows, tmp_path / "c", id="key").table().to_dicts()
    assert (row["id"], row["topic"]) == ("a", 0)
    assert (row["input_id"], row["input_topic"], row["unplaced"]) == ("7", "mine", "x")


def test_stop_words_and_settings_reach_the_components(tmp_path, cli):
    (tmp_path / "stop.txt").write_text("printer\nPaper\n")
    options = ["--stop-words", tmp_path / "stop.txt", "--stop-word", "vpn", "--layers", 2]
    cli("build", TICKETS, "-o", tmp_path / "c", *options, "--set", "lsi.dimensions=8")
    collection = Collection.open(tmp_path / "c")
    words = (
        " ".join(word for topic in collection.topics() for word in topic.keywords).lower().split()
    )
    assert words and not {"printer", "paper", "vpn"} & {*words}
    assert collection.snapshot.document_map.tree.get_prototypes().shape == (16, 8)
    assert collection.search("printer")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--set", "lsi.dimension=3"], "Did you mean 'dimensions'"),
        (["--set", "lsi"], "COMPONENT.KEY=VALUE"),
        (["--set", "lsi.dimensions=many"], "dimensions"),
        (["--set", "words.coding=x"], "spelling"),
        (["--set", "csv.sep=;"], "separator"),
        (["--encoder", "lsa"], "'lsi'"),
        (["--language", "klingon"], "klingon"),
        (["--text", "body"], "'description'"),
        (["--layers", "40"], "1 to 10"),
        (["--jobs", "0"], "jobs"),
    ],
)
def test_invalid_option_is_named_in_the_error(tmp_path, cli, options, message):
    assert message in cli("build", TICKETS, "-o", tmp_path / "c", *options, status=1).err
    assert not (tmp_path / "c").exists()


def test_layer_limit_is_checked_before_reading(tmp_path):
    with pytest.raises(LimitError):
        Collection.build("no such file.csv", tmp_path / "c", layers=11)


@pytest.mark.parametrize("form", ["array", "column", "file"])
def test_precomputed_vectors_determine_the_map(tmp_path, form):
    vectors = np.repeat(np.eye(2, 4), 10, axis=0) + np.random.default_rng(0).normal(
        0, 0.01, (20, 4)
    )
    rows = pl.DataFrame({"id": [f"d{index}" for index in range(20)], "text": ["same words"] * 20})
    np.save(tmp_path / "v.npy", vectors)
    vector_source = {"array": vectors, "column": "v", "file": tmp_path / "v.npy"}[form]
    rows = rows.with_columns(v=pl.Series(vectors)) if form == "column" else rows
    collection = Collection.build(rows, tmp_path / "c", vectors=vector_source, segment_size=7)
    topics = collection.table(topics=2)["topic"].to_list()
    assert len({*topics[:10]}) == len({*topics[10:]}) == 1 and topics[0] != topics[10]
    with pytest.raises(InputError, match=r"vector|column"):
        collection.add([{"id": "new", "text": "more words"}])
    collection.add([{"id": "new", "text": "more words"}], vectors=vectors[-1:])
    assert collection.table(topics=2)["topic"][-1] == topics[-1]


def test_subset_preserves_ids_and_columns(tickets, tmp_path):
    printers = tickets.subset(tickets.select("product=printer"), tmp_path / "p")
    columns = ["id", "description", "status"]
    assert printers.table()[columns].equals(tickets.table().filter(product="printer")[columns])


def test_command_output_matches_python_api(tickets, cli):
    assert cli("info", tickets.directory, "--json").json() == tickets.info()
    assert "documents: 300" in cli("info", tickets.directory).out
    topics = cli("topics", tickets.directory, "-n", 4, "--json").json()
    assert [topic["keywords"] for topic in topics] == [t.keywords for t in tickets.topics(4)]
    assert {"csv", "snowball", "lsi"} <= {row["name"] for row in cli("plugins", "--json").json()}


def test_terminal_escapes_and_markup_are_not_interpreted(tmp_path, cli):
    Collection.build({"id": ["\x1b[2J"], "text": ["[bold]red \x1b[31m alarm"]}, tmp_path / "c")
    for command in (["topics"], ["topics", "--json"], ["search", "alarm"]):
        output = cli(command[0], tmp_path / "c", *command[1:]).out
        assert "\x1b" not in output and "[bold]" in output


def test_demo_prints_topics_and_search_results(tmp_path, cli):
    output = cli("demo", "-o", tmp_path / "demo").out
    assert "csgraph.shortest_path" in output.split("A search for")[1]
    assert "serve" in output.split("Try next")[1]
    assert len(Collection.open(tmp_path / "demo")) > 1000
