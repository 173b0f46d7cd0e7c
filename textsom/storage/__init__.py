"""Crash-safe storage: immutable data files, an atomically replaced manifest, and locks."""

from textsom.storage.group_store import edit_group_store, read_group_store
from textsom.storage.reader import DirectoryReader, open_reader
from textsom.storage.staging import StagingArea
from textsom.storage.writer import Writer, erase_unreferenced_files, open_writer

__all__ = [
    "DirectoryReader",
    "StagingArea",
    "Writer",
    "edit_group_store",
    "erase_unreferenced_files",
    "open_reader",
    "open_writer",
    "read_group_store",
]
