"""Reads document files of mixed formats as one table, skipping unreadable and unchanged files."""

import hashlib
import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl
import xxhash

from textsom.errors import InputError, LimitError, TextsomError, format_names
from textsom.progress import iter_with_progress
from textsom.protocols import Source
from textsom.sources import limits, streams
from textsom.sources.columns import find_columns
from textsom.sources.conversion import ConversionError, describe_failure
from textsom.sources.documents import compute_row_digests, generate_content_ids
from textsom.sources.files import (
    HTML_SUFFIXES,
    MARKDOWN_SUFFIXES,
    PLAIN_SUFFIXES,
    DocumentSource,
    FilesSource,
)
from textsom.sources.headers import deduplicate_names
from textsom.sources.paths import to_relative_path
from textsom.sources.type_conversion import concat_frames, format_cell, to_text

log = logging.getLogger(__name__)

_ROLE_COLUMNS = ("id", "title", "text")
_COLUMNS = (*_ROLE_COLUMNS, "author", "date", "to", "attachments", "path", "checksum")

type _Row = dict[str, str | None]


def make_file_id(root: Path, file: Path) -> str:
    """Return the POSIX path of `file` relative to `root`. It may start with `..`."""
    return str(format_cell(to_relative_path(file, root)))


def has_document_columns(sources: Mapping[Path, Source]) -> bool:
    """Return whether a plugin names its columns as the built-in documents do.

    The first readable file of `sources` decides.
    """
    for file, source in sources.items():
        with suppress(Exception):  # the actual read reports it
            rows = next(iter(source.read(file)))
            return "text" in rows.columns and {*find_columns(rows).names} <= {*_ROLE_COLUMNS}
    return False


class StoredFiles:
    """A collection's documents by file, and a record of those that a read did not yield again.

    Attributes
    ----------
    unchanged_docs, unreadable_docs : list of int
        The documents whose source has the stored checksum, and those whose source was skipped.
    """

    def __init__(self, skip_unchanged: bool = False) -> None:
        self.unchanged_docs: list[int] = []
        self.unreadable_docs: list[int] = []
        self._skip_unchanged = skip_unchanged
        self._documents: dict[str, list[tuple[int, str]]] = defaultdict(list)

    def register_rows(self, docs: Sequence[int], rows: pl.DataFrame) -> None:
        """Index `docs` by the `id` and the `path` of their `rows`."""
        for doc, row in zip(docs, rows.iter_rows(named=True), strict=True):
            for name in {row["id"], row.get("path")} - {None}:
                self._documents[str(name)].append((doc, str(row.get("checksum"))))

    def mark_if_unchanged(self, name: str, checksum: str) -> bool:
        """Return whether all rows of the file or message `name` are stored with `checksum`."""
        entries = self._documents.get(name, []) if self._skip_unchanged else []
        for expected, matches in _group_by_checksum(entries).items():
            if expected == _format_checksum(checksum, len(matches)):
                self.unchanged_docs += matches
                return True
        return False

    def mark_unreadable(self, name: str) -> None:
        self.unreadable_docs += [doc for doc, _ in self._documents.get(name, ())]


@dataclass(frozen=True)
class DocumentFiles:
    """Files that are read as documents. Iteration yields their paths.

    Attributes
    ----------
    sources : mapping of Path to Source
        The source of each file: a `DocumentSource`, or a plugin's.
    is_strict : bool
        Raise `InputError` for an unreadable file, instead of reporting and skipping it.
    stored : StoredFiles
    """

    sources: Mapping[Path, Source]
    is_strict: bool = False
    stored: StoredFiles = field(default_factory=StoredFiles)

    def __iter__(self) -> Iterator[Path]:
        return iter(self.sources)

    def read(self, root: Path) -> Iterator[pl.DataFrame]:
        """Yield batches of rows, with ids relative to `root`."""
        parts: list[_Row | pl.DataFrame] = []
        size = 0
        names_by_encoding: dict[tuple[str, str | None], list[str]] = defaultdict(list)
        for file, source in iter_with_progress(self.sources.items(), "Converting files"):
            path = make_file_id(root, file)
            try:
                for part in (
                    self._convert_parts(file, path, source, names_by_encoding)
                    if isinstance(source, DocumentSource)
                    else self._read_plugin_file(file, path, source)
                ):
                    parts.append(part)
                    is_row = isinstance(part, dict)
                    size += len(part["text"] or "") if is_row else int(part.estimated_size())  # type: ignore[union-attr]
                    if size > limits.BATCH_BYTES:
                        yield _build_batch(parts)
                        parts, size = [], 0
            except Exception as error:  # each library and plugin has its own exception types
                self._skip_unreadable(path, str(file), error, self.is_strict)
        for (encoding, requested), names in names_by_encoding.items():
            streams.report_encoding(format_names(names, 5), encoding, requested)
        yield _build_batch(parts)

    def _convert_parts(
        self,
        file: Path,
        path: str,
        source: DocumentSource,
        names_by_encoding: dict[tuple[str, str | None], list[str]],
    ) -> Iterator[_Row]:
        suffix = streams.get_format_suffix(file)
        is_text = isinstance(source, FilesSource)
        is_plain = is_text and suffix not in MARKDOWN_SUFFIXES + HTML_SUFFIXES
        for key, data in source.iter_parts(file):
            id_ = f"{path}#{key}" if key else path
            checksum = None if is_plain else xxhash.xxh3_64_hexdigest(data)
            if checksum and self.stored.mark_if_unchanged(id_, checksum):
                continue
            try:
                document = source.convert(data, file)
                if not (is_text or document.title or document.text.strip()):
                    raise ConversionError("has no text")
                _check_document_size(document.title, document.text)
            except Exception as error:
                if not key:
                    raise
                self._skip_unreadable(id_, f"{file}#{key}", error, is_strict=False)
                continue
            if document.warning:
                log.warning("%s %s.", file, document.warning)
            if document.encoding:
                requested = getattr(source, "encoding", None)
                names_by_encoding[document.encoding, requested].append(file.name)
            if (
                len(self.sources) == 1
                and suffix in PLAIN_SUFFIXES
                and document.text.count("\n") > 1
            ):
                log.warning(
                    "%s is read as one document. Pass --source lines for one per line, or "
                    "--source csv if it is a table.",
                    file,
                )
            row = {"id": id_, "title": document.title, "path": key and path, "checksum": checksum}
            cells = (row | document.metadata).items()
            yield {name: format_cell(cell) for name, cell in cells if cell} | {
                "text": document.text
            }

    def _read_plugin_file(self, file: Path, path: str, source: Source) -> Iterator[pl.DataFrame]:
        with file.open("rb") as stream:
            checksum = hashlib.file_digest(stream, xxhash.xxh3_64).hexdigest()
        if self.stored.mark_if_unchanged(path, checksum):
            return
        try:
            batches = [rows for rows in source.read(file) if rows.height]
        except TextsomError:
            raise
        except Exception as error:
            name = f"{type(source).__module__}.{type(source).__name__}"
            raise ConversionError(f"made the source {name} fail: {error!r:.200}") from error
        if batches:
            rows = concat_frames(batches)
            yield _assign_roles(rows, path, _format_checksum(checksum, len(rows)))

    def _skip_unreadable(self, name: str, location: str, error: Exception, is_strict: bool) -> None:
        message = describe_failure(location, error)
        if is_strict:
            raise (LimitError if isinstance(error, LimitError) else InputError)(message) from error
        log.warning("Skipped: %s", message)
        self.stored.mark_unreadable(name)


def _check_document_size(title: str, text: str) -> None:
    if len(title.encode()) + len(text.encode()) > limits.MAX_DOCUMENT_BYTES:
        raise limits.create_document_size_error("Its text")


def _format_checksum(checksum: str, row_count: int) -> str:
    """Append the row count, so that a file is read again if one of its rows was removed."""
    return checksum if row_count == 1 else f"{checksum}/{row_count}"


def _group_by_checksum(entries: Iterable[tuple[int, str]]) -> dict[str, list[int]]:
    docs_by_checksum = defaultdict(list)
    for doc, checksum in entries:
        docs_by_checksum[checksum].append(doc)
    return docs_by_checksum


def _assign_roles(rows: pl.DataFrame, path: str, checksum: str) -> pl.DataFrame:
    """Give a plugin's `rows` the columns of the built-in documents. Its own ids are retained."""
    columns = find_columns(rows)
    if columns.id:
        ids = to_text(rows[columns.id])
    elif len(rows) == 1:
        ids = pl.Series([path])
    else:
        ids = f"{path}#" + generate_content_ids(compute_row_digests(rows)).to_series()
    cells = {
        "id": ids,
        "title": to_text(rows[columns.title])
        if columns.title
        else pl.Series([None] * len(rows), dtype=pl.String),
        "text": to_text(rows[columns.text[0]]),
        "path": pl.repeat(path, len(rows), eager=True),
        "checksum": pl.repeat(checksum, len(rows), eager=True),
    }
    others = [column for column in rows if column.name not in columns.names]
    names = deduplicate_names([*cells, *(column.name for column in others)])
    return pl.DataFrame(dict(zip(names, [*cells.values(), *others], strict=True)))


def _build_batch(parts: Sequence[_Row | pl.DataFrame]) -> pl.DataFrame:
    rows = [part for part in parts if isinstance(part, dict)]
    names = {*_ROLE_COLUMNS}.union(*rows)
    frame = pl.DataFrame(rows, {name: pl.String for name in _COLUMNS if name in names})
    return concat_frames([frame, *(part for part in parts if isinstance(part, pl.DataFrame))])
