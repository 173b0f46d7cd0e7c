from pathlib import Path

from textsom import TextsomError
from textsom.cli.output import print_table
lazy from textsom import Collection


def list_speakers(directory: Path, top: int = 10) -> None:
    """List who has the most cues in a collection that was built from transcripts."""
    table = Collection.open(directory).table()
    if "speaker" not in table.columns:
        raise TextsomError(f"{directory} has no column 'speaker'. Build it from a .vtt file.")
    counts = table.group_by("speaker").len().sort("len", "speaker", descending=[True, False])
    print_table(["Speaker", "Cues"], counts.drop_nulls().head(top).rows())
