"""Opening a directory that may contain either a collection or a study."""

import os

from textsom import storage
lazy from textsom.collection.facade import Collection
lazy from textsom.survey.study import Study


def open_directory(directory: str | os.PathLike[str]) -> Collection | Study:
    """Open the latest committed state of `directory` as the class that its manifest specifies."""
    reader = storage.open_reader(directory)
    return Study.open(directory) if reader.kind == "study" else Collection(reader)
