"""Crash consistency: after any failure, a directory opens in its old state or its new one."""

import errno
import json
import os
import random
import shutil
import subprocess
import sys
import threading
import time
from itertools import count
from pathlib import Path

import pytest

from textsom import Collection
from textsom.errors import CorruptFileError, StorageError
from textsom.storage import filesystem, writer

OLD = {"a": "printer is offline", "b": "paper jam in the printer", "c": "reset my password"}
ADDED = {"a": "printer is back", "d": "disk is full"}


def make_rows(texts):
    return {"id": list(texts), "text": list(texts.values())}


def read_verified_texts(directory):
    """Verify all files and return the texts by id, or None if nothing is committed."""
    if not (directory / "manifest.json").exists():
        with pytest.raises(StorageError, match=r"no directory|not finished|not a collection"):
            Collection.open(directory)
        return None
    collection = Collection.open(directory)
    collection.check()
    return dict(collection.table().select("id", "text").rows())


def list_orphan_files(directory):
    if not (directory / "manifest.json").exists():
        return [directory] if directory.exists() else []
    data_files = json.loads((directory / "manifest.json").read_text())["files"]
    expected_names = {
        *data_files,
        "manifest.json",
        "write.lock",
        "names.lock",
        "names.json",
        "data",
        "whoosh",
    }
    return [
        path
        for path in directory.rglob("*")
        if path.name not in expected_names and path.suffix != ".toc"
    ]


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    collection = Collection.build(make_rows(OLD), tmp_path_factory.mktemp("built") / "c")
    collection.group("printers", ids=["a", "b"])
    return collection.directory


WRITES = {
    "build": (lambda f: Collection.build(make_rows(OLD), f), OLD),
    "overwrite": (lambda f: Collection.build(make_rows(ADDED), f, overwrite=True), ADDED),
    "add": (lambda f: Collection.open(f).add(make_rows(ADDED)), OLD | ADDED),
    "purge": (lambda f: Collection.open(f).remove(["a", "b"], purge=True), {"c": OLD["c"]}),
}


def reset_directory(original, write, directory):
    shutil.rmtree(directory, ignore_errors=True)
    if write != "build":
        shutil.copytree(original, directory)
    return None if write == "build" else OLD


def intercept_system_calls(patch, before_step):
    """Call `before_step(name, argument)` before each system call that modifies the disk."""
    lock = threading.RLock()
    for system_call in (os.fsync, os.replace, os.mkdir, os.unlink):

        def call_with_hook(first, *rest, system_call=system_call, **keywords):
            with lock:
                before_step(system_call.__name__, first)
                return system_call(first, *rest, **keywords)

        patch.setattr(os, system_call.__name__, call_with_hook)


@pytest.mark.parametrize("write", WRITES)
@pytest.mark.parametrize("cause", ["full disk", "Ctrl-C"])
def test_failure_at_any_system_call_is_atomic(original, tmp_path, monkeypatch, write, cause, full):
    if cause == "Ctrl-C" and write != "add" and not full:
        pytest.skip("repeats the steps of a full disk: set TEXTSOM_FULL=1")
    if write in ("build", "add"):  # so that writes in the background fail too
        monkeypatch.setattr(writer, "MIN_BACKGROUND_WRITE_BYTES", 1000)
    action, new = WRITES[write]
    directory, outcomes = tmp_path / "c", []
    for failing_step in count():
        old, steps = reset_directory(original, write, directory), []

        def inject_failure(name, _, steps=steps, failing_step=failing_step):
            if name != "unlink" and steps.append(name) is None and len(steps) == failing_step + 1:
                disk_full_error = OSError(errno.ENOSPC, "No space left on device")
                raise disk_full_error if cause == "full disk" else KeyboardInterrupt

        with pytest.MonkeyPatch.context() as patch:
            intercept_system_calls(patch, inject_failure)
            try:
                action(directory)
            except (StorageError, KeyboardInterrupt) as error:
                assert cause == "Ctrl-C" or "No space left" in str(error)
        outcomes.append(read_verified_texts(directory))
        assert outcomes[-1] in (old, new)
        assert outcomes[-1] == new or not list_orphan_files(directory)
        if len(steps) <= failing_step:
            break
    assert old in outcomes and outcomes[-1] == new and not list_orphan_files(directory)


def test_full_disk_during_write_preserves_old_file(tmp_path):
    def generate_chunks():
        yield b"half"
        raise OSError(errno.ENOSPC, "No space left on device")

    (tmp_path / "file").write_bytes(b"old")
    with pytest.raises(OSError, match="No space"):
        filesystem.write_file(tmp_path / "file", generate_chunks())
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]


@pytest.mark.skipif(not Path("/proc/self/fd").exists(), reason="needs /proc to see what is synced")
@pytest.mark.parametrize("write", WRITES)
def test_power_loss_at_any_system_call_is_atomic(original, tmp_path, write):
    """Unsynced file content is zeroed, and each directory may lose its unsynced entries."""
    action, new = WRITES[write]
    directory = tmp_path / "c"
    old = reset_directory(original, write, directory)

    def list_files(subdirectory):
        return {
            p.name: (p.stat().st_ino, p.read_bytes()) for p in subdirectory.glob("*") if p.is_file()
        }

    subdirectories = [directory, directory / "data", directory / "whoosh"]
    durable = {subdirectory: list_files(subdirectory) for subdirectory in subdirectories}
    synced = {file for files in durable.values() for file in files.values()}
    crash_states = []

    def record_state(name, argument):
        crash_states.append(
            (
                {subdirectory: list_files(subdirectory) for subdirectory in subdirectories},
                dict(durable),
                {*synced},
            )
        )
        if name == "fsync" and (path := Path(f"/proc/self/fd/{argument}").resolve()).is_dir():
            durable[path] = list_files(path)
        elif name == "fsync":
            synced.add((path.stat().st_ino, path.read_bytes()))

    with pytest.MonkeyPatch.context() as patch:
        intercept_system_calls(patch, record_state)
        action(directory)
    record_state("end", None)
    for index, (current_entries, durable_entries, synced_files) in enumerate(crash_states):
        for reverted_directories in ([], [directory], subdirectories[1:], subdirectories):
            recovered_directory = tmp_path / "after"
            shutil.rmtree(recovered_directory, ignore_errors=True)
            for subdirectory in subdirectories:
                (copy := recovered_directory / subdirectory.relative_to(directory)).mkdir()
                for name, file in (
                    durable_entries if subdirectory in reverted_directories else current_entries
                )[subdirectory].items():
                    (copy / name).write_bytes(
                        file[1] if file in synced_files else bytes(len(file[1]))
                    )
            if old is None and not any(path.is_file() for path in recovered_directory.rglob("*")):
                shutil.rmtree(recovered_directory)
            assert read_verified_texts(recovered_directory) in (
                [new] if index == len(crash_states) - 1 else [old, new]
            )


WRITER_SCRIPT = """if True:
    import sys, textsom
    def write():
        collection = textsom.Collection.open(sys.argv[1])
        turn = str(int(collection.table()["text"][-1].split()[-1]) + 1)
        collection.add({"id": ["x", "y"], "text": ["printer turn " + turn] * 2})
    while True:
        write()
        print(flush=True)
"""


def test_killed_writer_leaves_consistent_state(original, tmp_path, full):
    directory = shutil.copytree(original, tmp_path / "c")
    Collection.open(directory).add({"id": ["x", "y"], "text": ["printer turn 0"] * 2})
    rng, turn = random.Random(0), 0
    for _ in range(100 if full else 3):
        with subprocess.Popen(
            [sys.executable, "-c", WRITER_SCRIPT, directory], stdout=subprocess.PIPE
        ) as p:
            assert p.stdout.readline()
            deadline = time.monotonic() + rng.uniform(0, 0.15)
            while time.monotonic() < deadline:
                index = Collection.open(directory).snapshot.index
                assert len({*index.get_texts(index.find_documents(["x", "y"]))}) == 1
            p.kill()
        texts = read_verified_texts(directory)
        assert texts == OLD | {"x": texts["y"], "y": texts["x"]}
        assert turn < (turn := int(texts["x"].split()[-1]))
    Collection.open(directory).add(make_rows(ADDED))
    assert not list_orphan_files(directory)


def test_check_detects_bit_flip_in_any_file(original, tmp_path, full):
    directory, rng = shutil.copytree(original, tmp_path / "c"), random.Random(0)
    files = [path for path in directory.rglob("*") if path.is_file() and path.stat().st_size]
    assert len(files) > 10
    for path in files:
        content = path.read_bytes()
        offsets = rng.sample(range(len(content)), min(len(content), 200 if full else 8))
        for offset in [0, len(content) - 1, *offsets]:
            flipped = content[offset] ^ (1 << rng.randrange(8))
            path.write_bytes(content[:offset] + bytes([flipped]) + content[offset + 1 :])
            with pytest.raises(StorageError):
                Collection.open(directory).check()
        path.write_bytes(content)
    assert read_verified_texts(directory) == OLD


def test_errors_distinguish_truncation_missing_files_and_newer_format(original, tmp_path, cli):
    directory = shutil.copytree(original, tmp_path / "c")
    manifest, terms = directory / "manifest.json", next(directory.glob("data/terms-*"))
    terms.write_bytes(terms.read_bytes()[:100])
    assert "truncated" in cli("search", directory, "printer", status=1).err
    terms.unlink()
    assert "missing" in cli("check", directory, status=1).err
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"format": 3}))
    assert "later version" in cli("info", directory, status=1).err
    manifest.write_text(manifest.read_text()[:50])
    assert "manifest.json is truncated" in cli("info", directory, status=1).err
    manifest.unlink()
    with pytest.raises(CorruptFileError, match="no manifest"):
        Collection.open(directory)
    with pytest.raises(StorageError, match="--overwrite"):
        Collection.build(make_rows(OLD), directory)
    assert len(Collection.build(make_rows(OLD), directory, overwrite=True).group("printers")) == 2


def test_open_reader_is_isolated_from_overwrite(original, tmp_path):
    directory = shutil.copytree(original, tmp_path / "c")
    reader = Collection.open(directory)
    Collection.build(make_rows(ADDED), directory, overwrite=True)
    assert dict(reader.table().select("id", "text").rows()) == OLD
    assert reader.search("password")[0].id == "c"
