"""Builds on a Dask scheduler with two worker processes, on loopback."""

import threading
import time
from pathlib import Path

import polars as pl
import pytest

from tests.collection.test_build import TICKETS, collect_results
from tests.retrieval.test_passages import create_manual
from tests.sources.document_builders import write_docx, write_pdf
from tests.text.test_mixed_languages import ROWS, TEXTS
from textsom import Collection, hookimpl
from textsom.errors import InputError, PluginError
from textsom.registry import default_registry
from textsom.text.stemmers import NoStemmer

distributed = pytest.importorskip("distributed", reason="needs the dask extra")


@pytest.fixture(scope="module")
def cluster():
    with distributed.LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
        memory_limit=None,
    ) as workers:
        yield workers


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    directory = tmp_path_factory.mktemp("inputs")
    for index, rows in enumerate(pl.read_csv(TICKETS, infer_schema=False).iter_slices(100)):
        rows.write_csv(directory / f"{index}.csv")
    return directory


@pytest.fixture(scope="module")
def local_results(files, tmp_path_factory):
    return collect_results(Collection.build(files, tmp_path_factory.mktemp("local") / "c"))


def test_dask_build_equals_local_build(cluster, files, local_results, tmp_path, cli, monkeypatch):
    # Workers must resolve the provisional names of the files that the client writes.
    monkeypatch.setattr("textsom.storage.writer.MIN_BACKGROUND_WRITE_BYTES", 1)
    cli("build", files, "-o", tmp_path / "c", "--scheduler", cluster.scheduler_address)
    collection = Collection.open(tmp_path / "c")
    assert collection.info()["segments"] == 3
    assert collect_results(collection) == local_results
    collection.check()


def test_dask_build_converts_and_splits_documents(cluster, tmp_path, caplog):
    (directory := tmp_path / "documents").mkdir()
    (directory / "a.md").write_text(create_manual(0, Toner="Shake the toner."))
    write_pdf(directory / "b.pdf", [["Welcome."], ["Order toner here."]])
    write_docx(directory / "c.docx", [("Waste", "Recycle the toner.")])
    write_pdf(directory / "scan.pdf", [[]])
    results = []
    for name, scheduler in (("local", None), ("dask", cluster.scheduler_address)):
        caplog.clear()
        collection = Collection.build(directory, tmp_path / name, map=False, scheduler=scheduler)
        assert "scan.pdf has no text layer" in caplog.text
        results.append(collection.search("toner", passages=True, facets=["id"]).to_dict())
    assert results[0] == results[1] and len(results[0]["facets"]["id"]) == 3


def test_dask_build_assigns_each_document_its_language(cluster, tmp_path):
    for code in TEXTS:
        pl.DataFrame([row for row in ROWS if row["id"][:2] == code]).write_csv(
            tmp_path / f"{code}.csv"
        )
    sources = sorted(tmp_path.glob("*.csv"))
    table = Collection.build(
        sources, tmp_path / "c", scheduler=cluster.scheduler_address, map=False
    ).table()
    assert table["language"].to_list() == [id_[:2] for id_ in table["id"]]


def test_dask_build_recovers_from_killed_worker(cluster, files, local_results, tmp_path):
    killed_before_commit = []

    def kill_worker_after_first_segment():
        while not any(Path(tmp_path, "c", "data").glob("terms-*")):
            time.sleep(0.001)
        process = cluster.workers[0].process.process
        process._process.kill()
        killed_before_commit.append(not (tmp_path / "c" / "manifest.json").exists())

    killer = threading.Thread(target=kill_worker_after_first_segment, daemon=True)
    killer.start()
    address = cluster.scheduler_address
    collection = Collection.build(files, tmp_path / "c", scheduler=address, segment_size=20)
    assert killed_before_commit == [True]
    assert collect_results(collection) == local_results
    collection.check()


def test_error_names_plugin_missing_on_worker(cluster, files, tmp_path, request):
    class Plugin:
        @hookimpl
        def textsom_stemmers(self):
            return {"mine": NoStemmer}

    request.addfinalizer(default_registry.cache_clear)
    default_registry().add(Plugin(), "textsom-mine")
    with pytest.raises(PluginError, match=r"worker tcp://.*textsom-mine"):
        Collection.build(files, tmp_path / "c", stemmer="mine", scheduler=cluster.scheduler_address)
    assert not (tmp_path / "c").exists()


def test_input_error_propagates_to_client(cluster, tmp_path):
    (tmp_path / "in.csv").write_text("a,b\n1,2\n")
    with pytest.raises(InputError, match="--text"):
        Collection.build(tmp_path / "in.csv", tmp_path / "c", scheduler=cluster.scheduler_address)
