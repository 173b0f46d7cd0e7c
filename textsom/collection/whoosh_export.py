"""Export of a collection as a standalone Whoosh index, which does not require textsom."""

import logging
import tempfile
import unicodedata
from pathlib import Path

from whoosh import analysis, fields, index, lang

from textsom.collection.snapshot import Snapshot
from textsom.errors import StorageError
from textsom.storage import filesystem

log = logging.getLogger(__name__)


def export_whoosh(snapshot: Snapshot, output_directory: Path) -> None:
    """Index the live documents with Whoosh's analyzer, which will also analyze the queries.

    The index is written to a temporary directory, which is then renamed to `output_directory`.
    """
    if output_directory.exists():
        raise StorageError(f"{output_directory} already exists. Choose a new directory.")
    analyzer = analysis.RegexTokenizer() | analysis.LowercaseFilter()
    if lang.has_stemmer(snapshot.pipeline.language):
        analyzer |= analysis.StemFilter(lang=snapshot.pipeline.language)
    schema = fields.Schema(
        id=fields.ID(stored=True, unique=True),
        title=fields.TEXT(analyzer, stored=True),
        text=fields.TEXT(analyzer),
    )
    source_index, docs = snapshot.index, snapshot.index.live_docs
    log.info("Writing %s documents with Whoosh's own indexer, which is slow", f"{len(docs):,}")
    with (
        filesystem.translate_write_errors(output_directory),
        tempfile.TemporaryDirectory(dir=output_directory.parent) as temporary_directory,
    ):
        index_directory = Path(temporary_directory, "index")
        index_directory.mkdir()
        with index.create_in(str(index_directory), schema).writer(limitmb=512) as writer:
            for id_, *values in zip(
                source_index.get_ids(docs),
                source_index.get_titles(docs),
                source_index.get_stored_texts(docs),
                strict=True,
            ):
                title, text = (unicodedata.normalize("NFC", value) for value in values)
                writer.add_document(id=id_, title=title, text=f"{title}\n{text}")
        index_directory.rename(output_directory)
