"""`add` on a directory of mixed formats, with a plugin's source among them."""

import polars as pl
import pytest

from tests.sources.document_builders import create_message, write_mailbox, write_pdf
from textsom import Collection, hookimpl
from textsom.registry import default_registry
from textsom.sources import files


class NoteSource:
    def accepts(self, location):
        return location.suffix == ".note"

    def read(self, location):
        yield pl.DataFrame({"body": location.read_text().splitlines(), "kind": "note"})


class TutorialMboxSource:
    def __init__(self, batch_size: int = 5000):
        self.batch_size = batch_size

    def accepts(self, location):
        return location.suffix == ".mbox"

    def read(self, location):
        yield pl.DataFrame({"title": ["Hello"], "sender": [f"n{self.batch_size}"], "text": ["Hi"]})


@pytest.fixture
def register_sources(request):
    request.addfinalizer(default_registry.cache_clear)

    def register(**sources):
        class Plugin:
            @hookimpl
            def textsom_sources(self):
                return sources

        default_registry().add(Plugin())

    return register


@pytest.fixture
def directory(tmp_path, register_sources):
    register_sources(note=NoteSource)
    directory = tmp_path / "kb"
    directory.mkdir()
    for name in ("vpn", "wifi", "desk"):
        (directory / f"{name}.md").write_text(f"# About {name}\n\nRestart the {name}.")
    write_pdf(directory / "toner.pdf", [["Shake the toner."]])
    write_mailbox(directory / "inbox.mbox", [create_message("Badge", "My badge is lost.")])
    (directory / "a.note").write_text("Parking is free\nLunch is at noon")
    return directory


def test_prune_retains_a_document_that_a_plugin_read(directory, tmp_path):
    collection = Collection.build(directory, tmp_path / "c", map=False)
    (directory / "b.note").write_text("Bicycles go in the cellar")
    changes = collection.add(directory / "b.note")
    assert (changes.added, changes.missing_columns) == (1, [])
    (directory / "desk.md").unlink()
    changes = collection.add(directory, prune=True)
    assert (changes.added, changes.removed, changes.unchanged) == (0, 1, 7)
    assert [hit.id for hit in collection.search("bicycles", expand="none")] == ["b.note"]


def test_directory_with_only_plugin_files_is_read_as_documents(tmp_path, register_sources):
    class MemoSource(NoteSource):
        def read(self, location):
            yield pl.DataFrame({"text": [location.read_text("utf-8")]})

    register_sources(memo=MemoSource)
    (directory := tmp_path / "kb").mkdir()
    (directory / "a.note").write_bytes(b"\xff")
    (directory / "b.note").write_text("Parking is free")
    collection = Collection.build(directory, tmp_path / "c", map=False)
    write_pdf(directory / "toner.pdf", [["Shake the toner."]])
    changes = collection.add(directory, prune=True)
    assert (changes.added, changes.unchanged) == (1, 1)
    assert sorted(collection.table()["id"]) == ["b.note", "toner.pdf"]


def test_unchanged_files_and_messages_are_not_converted(directory, tmp_path, monkeypatch, caplog):
    collection = Collection.build(directory, tmp_path / "c", map=False)
    with monkeypatch.context() as patch:
        for source in (files.PdfSource, files.FilesSource, files.EmlSource):
            patch.setattr(source, "convert", None)
        patch.setattr(NoteSource, "read", None)
        assert collection.add(directory, prune=True).unchanged == 7
    assert "Skipped" not in caplog.text
    messages = [create_message("Keys", "Found."), create_message("Badge", "My badge is lost.")]
    write_mailbox(directory / "inbox.mbox", messages)
    write_pdf(directory / "toner.pdf", [["Replace the toner."]])
    collection.remove([collection.search("parking")[0].id])
    changes = collection.add(directory, prune=True)
    assert (changes.added, changes.replaced, changes.unchanged, changes.removed) == (2, 1, 5, 0)


def test_prune_retains_the_earlier_version_of_a_damaged_file(directory, tmp_path, caplog):
    collection = Collection.build(directory, tmp_path / "c", map=False)
    (directory / "toner.pdf").write_bytes(b"%PDF-1.7 truncated")
    (directory / "a.note").write_bytes(b"\xff")
    assert collection.add(directory, prune=True).documents == 7
    assert "toner.pdf is damaged" in caplog.text and "NoteSource fail" in caplog.text


def test_pdf_files_do_not_displace_the_tables_of_a_collection(tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "data/rows.csv").write_text("id,text\n1,First ticket\n")
    collection = Collection.build(tmp_path / "data", tmp_path / "c", map=False)
    for name in ("a", "b"):
        write_pdf(tmp_path / f"data/{name}.pdf", [["Codebook"]])
    assert collection.add(tmp_path / "data", prune=True).unchanged == 1


def test_plugin_replaces_the_built_in_mbox_source(tmp_path, register_sources):
    register_sources(mbox=TutorialMboxSource)
    path = write_mailbox(tmp_path / "inbox.mbox", [])
    collection = Collection.build(path, tmp_path / "c", map=False, set={"mbox.batch_size": 9})
    assert collection.table()["sender"].to_list() == ["n9"] and not default_registry().problems
    assert collection.add(path, prune=True).unchanged == 1
