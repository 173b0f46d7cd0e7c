"""Format 1 is read as it is, and its first write migrates it atomically."""

import errno
import shutil
from pathlib import Path

import pytest
from polars.testing import assert_frame_equal

from textsom import Collection, storage
from textsom.errors import InputError, StorageError
from textsom.loader import open_directory

FORMAT_1_DIRECTORY = Path(__file__).with_name("format1")
NEW_ROWS = [{"key": "new", "title": "Printer offline", "description": "The printer is offline."}]


def copy_format_1(kind, tmp_path):
    return shutil.copytree(FORMAT_1_DIRECTORY / kind, tmp_path / kind)


def read_files(directory):
    paths = (path for path in directory.rglob("*") if path.is_file() and path.suffix != ".lock")
    return {path: path.read_bytes() for path in paths}


def list_group_members(corpus):
    return {
        name: sorted(corpus.dataset.ids.take(corpus.group(name).selection.rows))
        for name in storage.read_group_store(corpus.directory)["groups"]
    }


@pytest.mark.parametrize("kind", ["collection", "study"])
def test_reading_format_1_writes_nothing(kind, tmp_path):
    directory = copy_format_1(kind, tmp_path)
    paths, files = [directory, *directory.rglob("*")], read_files(directory)
    for path in paths:
        path.chmod(path.stat().st_mode & ~0o222)
    try:
        corpus = open_directory(directory)
        corpus.check()
        assert corpus.info()["format"] == 1
        assert len(corpus.table()) and list_group_members(corpus)
    finally:
        for path in paths:
            path.chmod(path.stat().st_mode | 0o200)
    assert {directory, *directory.rglob("*")} == {*paths} and read_files(directory) == files


def test_first_write_migrates_a_collection(tmp_path):
    collection = Collection.open(copy_format_1("collection", tmp_path))
    table, groups = collection.table(), list_group_members(collection)
    topics = [(topic.topic, topic.name, topic.keywords) for topic in collection.topics()]
    collection.add(NEW_ROWS)
    collection.check()
    assert collection.info()["format"] == 2
    assert_frame_equal(collection.table()[:-1], table)
    assert list_group_members(collection) == groups
    assert [(topic.topic, topic.name, topic.keywords) for topic in collection.topics()] == topics


def test_first_write_migrates_a_study(tmp_path):
    study = open_directory(copy_format_1("study", tmp_path))
    responses, groups = study.snapshot.responses.table, list_group_members(study)
    assignments = {name: m.assignments.groups for name, m in [*study.snapshot.maps.items()][1:]}
    study.conclude([])
    study = open_directory(study.directory)
    study.check()
    assert study.info()["format"] == 2
    assert_frame_equal(study.snapshot.responses.table, responses)
    assert list_group_members(study) == groups
    for name, expected in assignments.items():
        assert study.snapshot.maps[name].assignments.groups.tolist() == expected.tolist()


def test_failed_first_write_leaves_format_1(tmp_path, monkeypatch):
    def fail_commit(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    directory = copy_format_1("collection", tmp_path)
    files = read_files(directory)
    with pytest.raises(InputError, match="no document"):
        Collection.open(directory).remove("unknown")
    monkeypatch.setattr(storage.writer, "write_checksummed_json", fail_commit)
    with pytest.raises(StorageError, match="No space"):
        Collection.open(directory).add(NEW_ROWS)
    assert read_files(directory) == files
