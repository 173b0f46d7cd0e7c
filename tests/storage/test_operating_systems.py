"""Resource limits, forks and failed deletions; and Windows and macOS behaviour, with fakes."""

import errno
import ntpath
import os
import signal
import subprocess
import sys
import types
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from textsom import Collection, Study, TextsomError
from textsom.errors import CorruptFileError, StorageError
from textsom.storage import filesystem
from textsom.views.exports import write_table

resource = pytest.importorskip("resource", reason="needs POSIX resource limits")
fcntl = pytest.importorskip("fcntl", reason="needs POSIX file control")

FORMAT_1_STUDY = Path(__file__).with_name("format1") / "study"
ROWS = {
    "id": ["a", "b", "c"],
    "text": ["printer is offline", "paper jam in the printer", "reset my password"],
    "team": ["x", "y", "x"],
}


@pytest.fixture
def collection(tmp_path):
    return Collection.build(ROWS, tmp_path / "c", map=False)


@contextmanager
def limit_resource(kind, soft_limit):
    previous = resource.getrlimit(kind)
    resource.setrlimit(kind, (soft_limit, previous[1]))
    try:
        yield
    finally:
        resource.setrlimit(kind, previous)


def test_open_directories_hold_no_file_descriptors(tmp_path):
    texts = [f"printer number {index}" for index in range(20)]
    Collection.build(texts, tmp_path / "c", map=False, segment_size=1).search("printer")
    with limit_resource(resource.RLIMIT_NOFILE, len(list(Path("/dev/fd").iterdir())) + 15):
        collection, study = Collection.open(tmp_path / "c"), Study.open(FORMAT_1_STUDY)
        assert len(collection.search("printer", k=30)) == 20
        assert collection.add(["one more printer"]).documents == 21
        assert study.info()["documents"] > 0


def test_bit_flip_in_a_large_file_is_reported_before_use(tmp_path):
    words = np.random.default_rng(0).integers(2**60, size=(4_000, 40)).astype(str)
    directory = Collection.build(list(map(" ".join, words)), tmp_path / "c", map=False).directory
    path = next(directory.glob("data/terms-*"))
    content = bytearray(path.read_bytes())
    assert len(content) > 4 << 20
    content[-1] ^= 64
    path.write_bytes(content)
    for operation in (Collection.refit, lambda c: c.search_many([words[0, 0]])):
        with pytest.raises(CorruptFileError, match="textsom check"):
            operation(Collection.open(directory))


def test_purge_fails_if_a_file_cannot_be_deleted(collection, cli):
    texts_path, unlink = next(collection.directory.glob("data/texts-*")), os.unlink

    def refuse_deletion(path, **keywords):
        if Path(path) == texts_path:
            raise PermissionError(errno.EPERM, "Operation not permitted")
        unlink(path, **keywords)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(os, "unlink", refuse_deletion)
        message = cli("remove", collection.directory, "c", "--purge", status=1).err
    assert texts_path.name in message and "not permitted" in message
    cli("refit", collection.directory)
    assert not texts_path.exists()


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".jsonl", ".parquet", ".xlsx"])
def test_full_disk_during_an_export_gives_one_message(tmp_path, monkeypatch, suffix):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    frame = pl.DataFrame({"text": [f"row {index**5}" for index in range(5_000)]})
    write_table(frame[:1], path := tmp_path / f"rows{suffix}")
    content = path.read_bytes()
    with (
        pytest.raises(StorageError, match="cannot be written: File too large"),
        limit_resource(resource.RLIMIT_FSIZE, 10_000),
    ):
        write_table(frame, path)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [content]


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_full_disk_on_standard_output_gives_one_message():
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONUNBUFFERED"}
    with Path("/dev/full").open("w") as output:
        command = [sys.executable, "-m", "textsom", "--version"]
        process = subprocess.run(command, stdout=output, stderr=subprocess.PIPE, env=environment)
    assert process.returncode == 1
    assert process.stderr == b"Error: Standard output cannot be written: No space left on device.\n"


def run_in_fork(operation):
    """Return "works", "fails" for a `TextsomError` that names the cause, or an exit code."""
    if not (pid := os.fork()):
        exit_code = 2
        try:
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            signal.alarm(10)
            operation()
            exit_code = 0
        except TextsomError as error:
            exit_code = 1 if "forked" in str(error) else 2
        finally:
            os._exit(exit_code)
    exit_code = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    return {0: "works", 1: "fails"}.get(exit_code, exit_code)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_forked_worker_searches_and_rejects_polars_operations(collection, tmp_path):
    study = Study.open(FORMAT_1_STUDY)
    mapped_collection = Collection.open(FORMAT_1_STUDY.with_name("collection"))
    searches = [lambda: collection.search("printer")[0].snippet, lambda: study.search("school")]
    polars_operations = [
        collection.table,
        study.table,
        lambda: mapped_collection.predict(["printer"]),
        lambda: collection.search("printer").to_frame(),
        lambda: mapped_collection.topics().to_frame(),
        lambda: collection.select("team = x"),
        lambda: collection.search("printer", show="team")[0].columns,
        lambda: Collection.build(ROWS, tmp_path / "new", map=False, overwrite=True),
    ]
    for operation in [*searches, *polars_operations]:
        operation()
        assert run_in_fork(operation) == ("works" if operation in searches else "fails")


@pytest.mark.parametrize("method", ["replace", "read_bytes"])
def test_windows_sharing_violation_is_retried(collection, monkeypatch, method):
    original, failures = getattr(Path, method), [PermissionError(errno.EACCES, "Denied")] * 3

    def deny_manifest_access(*paths):
        if paths[-1].name == "manifest.json" and failures:
            raise failures.pop()
        return original(*paths)

    monkeypatch.setattr(Path, method, deny_manifest_access)
    assert collection.remove("a").documents == len(Collection.open(collection.directory)) == 2
    assert not failures


def test_paths_on_different_windows_drives(monkeypatch):
    from textsom.sources import document_files, paths

    monkeypatch.setattr(paths, "os", types.SimpleNamespace(path=ntpath, sep="\\"))
    assert document_files.make_file_id("C:\\docs", "C:\\docs\\a\\1.txt") == "a/1.txt"
    assert document_files.make_file_id("C:\\docs", "D:\\new\\1.txt") == "D:/new/1.txt"
    directory = paths.find_common_directory(["C:\\docs\\a", "D:\\new", "c:\\docs\\b"])
    assert str(directory) == "C:\\docs"


@pytest.mark.parametrize("error_number", [None, errno.ENOTSUP, errno.EIO])
def test_macos_flushes_the_drive_cache(tmp_path, monkeypatch, error_number):
    calls = []

    def control_file(_, command):
        calls.append(command)
        if error_number:
            raise OSError(error_number, os.strerror(error_number))

    monkeypatch.setattr(fcntl, "F_FULLFSYNC", "full", raising=False)
    monkeypatch.setattr(fcntl, "fcntl", control_file)
    monkeypatch.setattr(os, "fsync", lambda _: calls.append("plain"))
    if error_number == errno.EIO:
        with pytest.raises(OSError, match="Input/output"):
            filesystem.write_file(tmp_path / "file", [b"data"])
    else:
        filesystem.write_file(tmp_path / "file", [b"data"])
        filesystem.sync_directory(tmp_path)
        assert calls == (["full", "plain"] if error_number else ["full"]) * 2
