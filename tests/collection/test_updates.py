"""Adding, removing and refitting, compared with an in-memory model and with fresh builds."""

import random
import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from textsom import Collection, hookimpl, storage
from textsom.collection import merge_policy
from textsom.errors import InputError, PluginError
from textsom.protocols import Stems
from textsom.registry import default_registry

TICKETS = Path(__file__).parents[2] / "corpora" / "tickets.csv"
WORDS = [
    "printer",
    "printers",
    "offline",
    "paper",
    "the",
    "jam",
    "vpn",
    "drops",
    "W-2",
    "password",
    "reset",
    "of",
    "disk",
    "full",
]


def get_scores(collection, query):
    return [(hit.id, hit.score) for hit in collection.search(query, k=1000, expand="none")]


def get_nodes(collection):
    return dict(collection.table().select("id", "node").rows())


def make_rows(texts):
    return {"id": list(texts), "text": list(texts.values())}


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    return Collection.build(TICKETS, tmp_path_factory.mktemp("built") / "tickets")


@pytest.fixture
def tickets(original, tmp_path):
    return Collection.open(shutil.copytree(original.directory, tmp_path / "tickets"))


@pytest.mark.parametrize("seed", range(3))
def test_random_updates_score_as_a_fresh_build(tmp_path, monkeypatch, full, seed):
    monkeypatch.setattr(
        merge_policy, "MERGE_POLICY", merge_policy.MergePolicy(min_segment_docs=[0, 4, 2000][seed])
    )
    rng = random.Random(seed)

    def generate_texts(count):
        words = [*WORDS, f"new{rng.randrange(30)}"]
        return {
            f"d{rng.randrange(90)}": " ".join(rng.choices(words, k=rng.randrange(8)))
            for _ in range(count)
        }

    model = generate_texts(60)
    collection = Collection.build(make_rows(model), tmp_path / "c", language="en")
    for _ in range(300 if full else 25):
        before, upserted_texts = get_nodes(collection), {}
        action = rng.choice(["add"] * 4 + ["remove", "remove", "prune", "reopen"])
        if action == "remove":
            ids = rng.sample(sorted(model), min(len(model) - 1, rng.randint(1, 6)))
            assert collection.remove(ids).removed == len(ids)
            model = {id_: text for id_, text in model.items() if id_ not in ids}
        elif action == "reopen":
            collection = Collection.open(collection.directory)
        else:
            upserted_texts = generate_texts(rng.choice([1, 1, 2, 9]))
            retained_texts = {id_: text for id_, text in model.items() if rng.random() < 0.9}
            input_texts = (retained_texts if action == "prune" else {}) | upserted_texts
            changes = collection.add(make_rows(input_texts), prune=action == "prune")
            assert changes.added == len(input_texts.keys() - model.keys())
            assert changes.unchanged == len(input_texts.items() & model.items())
            model = input_texts if action == "prune" else model | input_texts
            assert changes.documents == len(model)
        fresh = Collection.build(
            make_rows(model), tmp_path / "fresh", language="en", map=False, overwrite=True
        )
        for query in [*generate_texts(2).values(), " ".join(WORDS)]:
            assert get_scores(collection, query) == get_scores(fresh, query)
        assert dict(collection.table().select("id", "text").rows()) == model
        assert all(
            before[i] == node
            for i, node in get_nodes(collection).items()
            if i not in upserted_texts
        )
    collection.check()


def test_add_without_ids_is_idempotent(tmp_path):
    collection = Collection.build(["red apple", "green pear", "red apple"], tmp_path / "plain")
    assert collection.add(["blue plum", "fast car"]).added == 2
    assert collection.add(["fast car", "blue plum"]).unchanged == 2
    assert len(collection) == 5


def test_add_without_id_column_rejects_duplicates_and_prune(tickets):
    assert tickets.add(["the coffee machine leaks"]).added == 1
    assert tickets.add(["the coffee machine leaks"]).unchanged == 1
    rows = pl.read_csv(TICKETS)
    with pytest.raises(InputError, match="already indexed"):
        tickets.add(rows.drop("key"))
    with pytest.raises(InputError, match="they have 'id'"):
        tickets.add(rows.rename({"key": "id"}))
    with pytest.raises(InputError, match="--prune"):
        tickets.add(["another machine"], prune=True)
    assert tickets.add(rows.rename({"key": "id"}), id="id").replaced == 300
    assert len(tickets) == 301


def test_add_reports_what_changed(tickets, tmp_path, cli):
    rows = pl.read_csv(TICKETS, infer_schema=False)[1:]
    rows[0, "status"] = "reopened"
    new = {"key": "T-900", "description": "zebra crossing", "opened": "soon", "urgency": "3"}
    pl.concat([rows, pl.DataFrame([new])], how="diagonal").write_csv(tmp_path / "tonight.csv")
    report = cli("add", tickets.directory, tmp_path / "tonight.csv", "--prune", "--json").json()
    counts = [report[key] for key in ("added", "replaced", "unchanged", "removed", "documents")]
    assert counts == [1, 1, 298, 1, 300]
    assert report["new_columns"] == ["urgency"]
    assert report["changed_types"] == {"opened": ["dates", "text"]}
    assert tickets.refresh() and not tickets.refresh()
    assert [hit.id for hit in tickets.search("zebra")] == ["T-900"]
    assert [hit.id for hit in tickets.search("mail spam", where="status=reopened")] == ["T-2"]


def test_prune_rejects_empty_source(tickets, tmp_path):
    (tmp_path / "empty.csv").write_text("key,title,description\n")
    assert tickets.add(tmp_path / "empty.csv").documents == 300
    with pytest.raises(InputError, match="every document"):
        tickets.add(tmp_path / "empty.csv", prune=True)


def test_remove_with_unknown_id_commits_nothing(tickets, cli):
    assert "'T-0'" in cli("remove", tickets.directory, "T-1", "T-0", status=1).err
    assert not tickets.refresh()


@pytest.mark.parametrize("purge", [False, True])
def test_add_works_after_all_documents_are_removed(tickets, purge):
    tickets.remove(tickets.table()["id"], purge=purge)
    assert (len(tickets), len(tickets.table()), list(tickets.search("printer"))) == (0, 0, [])
    assert tickets.info()["documents"] == 0
    assert tickets.add(TICKETS).added == 300
    assert tickets.search("printer")


def test_merge_policy_bounds_segment_count(tickets, monkeypatch):
    monkeypatch.setattr(merge_policy, "MERGE_POLICY", merge_policy.MergePolicy(min_segment_docs=0))
    for index in range(40):
        tickets.add([{"key": f"N-{index}", "title": "x", "description": f"printer {index}"}])
        assert tickets.info()["segments"] <= 4


def test_remove_drops_stale_words_from_labels(tickets):
    table = tickets.table()
    tickets.remove(table.filter(product="vpn")["id"])
    labels = [*tickets.snapshot.labels.topics, *tickets.snapshot.labels.get_layer_keywords(2)]
    assert all(tickets.search(word, expand="none") for words in labels for word in words)


def test_purge_erases_document_from_all_files(tmp_path):
    rows = pl.read_csv(TICKETS, infer_schema=False)
    secret = {"key": "QX-77", "title": "xylophone", "description": "xylophone " * 9, "status": "zq"}
    collection = Collection.build([*rows.to_dicts(), secret], tmp_path / "c")
    collection.add([secret | {"description": "wombat burrow"}])
    collection.group("some", ids=["QX-77", "T-1"])

    def find_residual_strings():
        files = [path for path in collection.directory.rglob("*") if path.is_file()]
        tables = [pl.read_parquet(path).write_csv() for path in files if path.suffix == ".parquet"]
        stored_bytes = b"".join([*map(Path.read_bytes, files), *map(str.encode, tables)])
        return {word for word in (b"xylophon", b"wombat", b"QX-77", b",zq") if word in stored_bytes}

    collection.remove("QX-77")
    assert b"xylophon" in find_residual_strings()
    collection.remove("QX-77", purge=True)
    assert not find_residual_strings()
    assert len(collection.group("some")) == 1


def test_new_subject_sets_refit_due_and_refit_preserves_orientation(tmp_path):
    rows = pl.read_csv(TICKETS, infer_schema=False)
    old, new_subject = rows.filter(pl.col("product") != "payroll"), rows.filter(product="payroll")
    collection = Collection.build(old[40:], tmp_path / "c", layers=3)
    collection.add(old[:40])
    assert not collection.info()["refit_due"]
    collection.refit()
    collection.add(new_subject)
    assert collection.info()["refit_due"]
    before = collection.table()["node"][: len(old)].to_numpy()
    collection.refit()
    assert not collection.info()["refit_due"]
    after = collection.table()["node"][: len(old)].to_numpy()
    y, x = np.divmod(after, 8)
    symmetries = [(a, b) for p, q in ((y, x), (x, y)) for a in (p, 7 - p) for b in (q, 7 - q)]
    displacements = [np.mean((a - before // 8) ** 2 + (b - before % 8) ** 2) for a, b in symmetries]
    assert np.argmin(displacements) == 0


def test_add_exits_with_status_75_on_write_lock_timeout(tickets, cli):
    with storage.open_writer(tickets.directory):
        assert "busy" in cli("add", tickets.directory, TICKETS, "--wait", 0.1, status=75).err
        assert Collection.open(tickets.directory).search("printer")
    cli("add", tickets.directory, TICKETS)


class PrefixStemmer:
    length = 4

    def stem(self, words):
        return Stems([word[: PrefixStemmer.length] for word in words])

    @hookimpl
    def textsom_stemmers(self):
        return {"prefix": PrefixStemmer}


def test_changed_stemmer_requires_reanalyze_and_missing_one_names_plugin(
    tmp_path, monkeypatch, request
):
    request.addfinalizer(default_registry.cache_clear)
    default_registry().add(PrefixStemmer(), "textsom-prefix")
    directory = Collection.build(TICKETS, tmp_path / "c", stemmer="prefix").directory
    monkeypatch.setattr(PrefixStemmer, "length", 5)
    with pytest.raises(PluginError, match="refit DIR --reanalyze"):
        Collection.open(directory).add(["new printer"])
    Collection.open(directory).refit(reanalyze=True)
    assert Collection.open(directory).add(["new printer"]).added == 1

    default_registry.cache_clear()
    assert (
        len(Collection.open(directory).table())
        == Collection.open(directory).info()["documents"]
        == 301
    )
    with pytest.raises(PluginError, match="Install the plugin textsom-prefix"):
        Collection.open(directory).search("printer")


def test_long_texts_on_new_subject_set_refit_due(data, tmp_path):
    posts = pl.read_ndjson(data / "topics/20newsgroups.jsonl.zst").sample(
        3000, seed=0, shuffle=True
    )
    new_subject = pl.col("label").is_in(["rec.sport.hockey", "sci.crypt"])
    old, new = posts.filter(~new_subject), posts.filter(new_subject)
    collection = Collection.build(old[:1000], tmp_path / "c")
    collection.add(old[1000:1100])
    assert not collection.info()["refit_due"]
    collection.add(new[:200])
    info = collection.info()
    assert info["refit_due"]
    assert {"hockey", "encryption"} & {word.lower() for word in info["map"]["new_words"]}


def write_text_files(path, **texts):
    for name, text in texts.items():
        file = path / f"{name.replace('_', '/')}.txt"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)
    return path


def test_file_ids_are_relative_to_source_root(tmp_path):
    monday = write_text_files(tmp_path / "monday", a="red fox", b="blue whale", sub_c="grey owl")
    collection = Collection.build(monday, tmp_path / "c", map=False)

    def read_texts():
        return dict(collection.table().select("id", "text").rows())

    write_text_files(monday, sub_c="snowy owl")
    assert collection.add(monday / "sub/c.txt").replaced == 1
    tuesday = write_text_files(tmp_path / "tuesday", a="green frog", b="black cat")
    assert (collection.add(tuesday).added, collection.add(tuesday).unchanged) == (2, 2)
    assert read_texts() == {
        "a.txt": "red fox",
        "b.txt": "blue whale",
        "sub/c.txt": "snowy owl",
        "../tuesday/a.txt": "green frog",
        "../tuesday/b.txt": "black cat",
    }

    moved = write_text_files(monday.rename(tmp_path / "moved"), a="arctic fox")
    changes = collection.add(moved)
    assert (changes.added, changes.replaced, changes.unchanged) == (0, 1, 2)
    collection.add(write_text_files(tmp_path / "export", a="fennec"), prune=True)
    assert read_texts() == {"a.txt": "fennec"}


def test_source_paths_record_the_build_and_every_add(tickets, tmp_path):
    assert tickets.source_paths == (TICKETS.resolve(),)
    copy_path = Path(shutil.copy(TICKETS, tmp_path))
    (tmp_path / "link.csv").symlink_to(copy_path)
    assert tickets.add(tmp_path / "link.csv").unchanged == 300
    tickets.add(TICKETS)
    tickets.add(["a text without a path"])
    expected = (TICKETS.resolve(), copy_path.resolve())
    assert Collection.open(tickets.directory).source_paths == expected
    assert tickets.subset(None, tmp_path / "vpn", where="product=vpn").source_paths == expected
