"""Resolution of inputs (paths, globs, standard input, frames, lists) into batches of rows."""

import atexit
import glob
import io
import logging
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sized
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from pkgutil import resolve_name
from typing import IO, Any
from urllib.parse import unquote

import polars as pl

from textsom.errors import InputError, PluginError, create_unknown_name_error, format_names
from textsom.kernels.fork_guard import check_fork_safety
from textsom.protocols import Source, SupportsCodedRead, SupportsEncoding
from textsom.sources import REPLACEABLE_SOURCES, limits, streams, textsom_sources
from textsom.sources.binary import ParquetSource
from textsom.sources.column_metadata import CodedTable
from textsom.sources.document_files import DocumentFiles, has_document_columns
from textsom.sources.files import DocumentSource, FilesSource, list_files
from textsom.sources.headers import deduplicate_names, normalize_cell
from textsom.sources.paths import find_common_directory
from textsom.sources.records import from_pandas, from_records
from textsom.sources.type_conversion import concat_frames, format_cell, to_text

log = logging.getLogger(__name__)

Factories = Mapping[str, Callable[[], Source]]
"""Maps each source name to a function that creates the source with the user's settings."""


@dataclass(frozen=True, eq=False)
class Input:
    """A part of the input that can be read independently, also in another process.

    Attributes
    ----------
    name : str
        Identifies the input in messages.
    location : Path, optional
        The file or directory that `source` reads.
    source : Source, optional
        The reader. None for an in-memory `frame`, and for `files`.
    files : DocumentFiles, optional
        Document files of any formats, whose ids are their paths relative to `location`.
    frame : polars.DataFrame, optional
        In-memory rows.
    partition : tuple of (str, str or None)
        Column names and values that the file's directories give, as in `year=2024/part-0.parquet`.
    """

    name: str
    location: Path | None = None
    source: Source | None = None
    files: DocumentFiles | None = None
    frame: pl.DataFrame | None = None
    partition: tuple[tuple[str, str | None], ...] = ()


def resolve_inputs(
    sources: Any,
    *,
    source: str | None = None,
    encoding: str | None = None,
    components: Factories | None = None,
    expects_documents: bool | None = None,
) -> list[Input]:
    """Resolve a user's input into parts, and select a source for each.

    Parameters
    ----------
    sources : path, data frame, mapping or iterable
        A single string is a path, a glob, or `-` for standard input. A list of strings contains
        paths if each looks like a file name or at least half are files, and texts otherwise.
    source : str, optional
        Name of the source for all paths. By default, `Source.accepts` selects one.
    encoding : str, optional
        Character encoding of the text files that are not UTF-8. Detected by default.
    components : mapping of str to callable, optional
        The available sources. Defaults to the built-in ones.
    expects_documents : bool, optional
        Whether the collection that receives the rows was built from document files or from tables.

    Returns
    -------
    list of Input
    """
    check_fork_safety()
    items = _split_inputs(sources)
    if not any(isinstance(item, Path) for item in items):
        return [Input("the table", frame=_to_frame(item)) for item in items]
    selector = _SourceSelector(
        components or load_builtin_sources(), source, encoding, expects_documents
    )
    inputs, documents, roots = [], {}, []
    for item in items:
        if not isinstance(item, Path):
            inputs.append(Input("the table", frame=_to_frame(item)))
            continue
        with _convert_os_errors(item):
            root, parts = selector.resolve_path(item)
        for part in parts:
            if part.files:
                for file, file_source in part.files.sources.items():
                    documents[Path(os.path.abspath(file))] = file_source  # noqa: PTH100
                roots.append(os.path.abspath(root))  # noqa: PTH100
            else:
                inputs.append(part)
    if documents:
        root = find_common_directory(roots)
        is_strict = len(items) == 1 and not items[0].is_dir() and len(documents) == 1
        inputs.append(Input(str(root), root, files=DocumentFiles(documents, is_strict)))
    return inputs


def read_batches(input: Input) -> Iterator[pl.DataFrame]:
    """Yield at least one batch of rows, each of at most about `limits.BATCH_BYTES`."""
    empty = pl.DataFrame()
    batch_count = 0
    with _convert_os_errors(input.name):
        for rows in _iter_batches(input):
            if not isinstance(rows, pl.DataFrame):
                raise _create_protocol_error(input.source, rows)
            limits.check_columns(rows.width, input.name)
            rows = _normalize_frame(_add_partition_columns(rows, input))
            if rows.is_empty():
                empty = rows
            else:
                batch_count += 1
                yield rows
    if not batch_count:
        yield empty


def read_table(
    sources: Any,
    *,
    source: str | None = None,
    encoding: str | None = None,
    components: Factories | None = None,
) -> pl.DataFrame:
    """Read all rows into one frame. The parameters are those of `resolve_inputs`."""
    inputs = resolve_inputs(sources, source=source, encoding=encoding, components=components)
    return concat_frames([rows for input in inputs for rows in read_batches(input)])


def read_coded(input: Input) -> CodedTable:
    """Read a whole input with its column metadata, without replacing codes by labels."""
    if input.location is None or not isinstance(input.source, SupportsCodedRead):
        return CodedTable(concat_frames(list(read_batches(input))), {})
    with _convert_os_errors(input.name):
        table = input.source.read_coded(input.location)
    rows = _normalize_frame(_add_partition_columns(table.rows, input))
    return CodedTable(rows, table.column_metadata)


def load_builtin_sources() -> dict[str, Callable[[], Source]]:
    """Import the built-in source classes, by name."""
    return {name: resolve_name(str(target)) for name, target in textsom_sources().items()}


def _iter_batches(input: Input) -> Iterable[pl.DataFrame]:
    if input.frame is not None:
        batch_count = 1 + int(input.frame.estimated_size()) // limits.BATCH_BYTES
        return (
            input.frame.iter_slices(-(-len(input.frame) // batch_count))
            if batch_count > 1
            else [input.frame]
        )
    assert input.location is not None
    if input.files:
        return input.files.read(input.location)
    assert input.source is not None
    batches = input.source.read(input.location)
    if isinstance(batches, pl.DataFrame) or not isinstance(batches, Iterable):
        raise _create_protocol_error(input.source, batches)
    return batches


def _parse_partition(file: Path) -> tuple[tuple[str, str | None], ...]:
    """Parse the Hive-style `NAME=VALUE` directories directly above `file`, outermost first."""
    partition = []
    for directory in file.absolute().parents:
        if not (match := re.fullmatch(r"([\w%-]+)=(.*)", directory.name)):
            break
        is_null = match[2] in ("", "__HIVE_DEFAULT_PARTITION__")
        partition.append((unquote(match[1]), None if is_null else format_cell(unquote(match[2]))))
    return tuple(reversed(partition))


def _add_partition_columns(rows: pl.DataFrame, input: Input) -> pl.DataFrame:
    """Append the partition's columns, except those that the file itself has."""
    for name, value in input.partition if rows.width else ():
        if name not in rows.columns:
            rows = rows.with_columns(pl.lit(value, pl.String).alias(name))
    return rows


def _create_protocol_error(source: object, result: object) -> PluginError:
    return PluginError(
        f"The source {type(source).__module__}.{type(source).__name__} returned "
        f"{type(result).__name__!r}. Its `read` must yield Polars data frames, one batch at a time."
    )


def _normalize_frame(rows: pl.DataFrame) -> pl.DataFrame:
    """Normalize column names, and convert dtypes that are not portable to strings."""
    names = deduplicate_names(map(normalize_cell, rows.columns))
    unportable = (pl.Object, pl.Categorical, pl.Enum, pl.Null, pl.Struct)
    if names == rows.columns and not any(dtype in unportable for dtype in rows.dtypes):
        return rows
    columns = (to_text(column) if column.dtype in unportable else column for column in rows)
    return pl.DataFrame([column.alias(name) for column, name in zip(columns, names, strict=True)])


@contextmanager
def _convert_os_errors(input_name: object) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(
            f"{error.filename or input_name} cannot be read: {error.strerror or error}. "
            "Check its name and permissions."
        ) from error


def _is_table(item: Any) -> bool:
    is_polars = isinstance(item, pl.DataFrame | pl.LazyFrame | pl.Series)
    return is_polars or (hasattr(item, "iloc") and hasattr(item, "ndim"))


def _split_inputs(sources: Any) -> list:
    """Split `sources` into `Path` objects and objects that `_to_frame` accepts."""
    if isinstance(sources, str | os.PathLike):
        return [Path(sources)]
    if _is_table(sources) or isinstance(sources, Mapping):
        return [sources]
    if isinstance(sources, bytes | io.IOBase) or not isinstance(sources, Iterable):
        raise InputError(
            f"Rows cannot be read from a {type(sources).__name__}. Pass a path, a data frame, or "
            "a list of paths, texts or dictionaries."
        )
    items = list(sources)
    non_tables = [item for item in items if not _is_table(item)]
    if (
        items
        and all(isinstance(item, str | os.PathLike) for item in non_tables)
        and _are_paths(items)
    ):
        return [item if _is_table(item) else Path(item) for item in items]
    return [items]


def _are_paths(items: list) -> bool:
    """Test whether `items` are paths rather than texts, tolerating mistyped file names."""
    if not isinstance(items[0], str) or all(map(_can_be_path, items)):
        return True
    sample = [item for item in items[:100] if isinstance(item, str)]
    files = [item for item in sample if "." in item and os.path.isfile(item)]  # noqa: PTH113
    return 2 * len(files) >= len(sample)


def _can_be_path(item: Any) -> bool:
    """Test whether `item` is an existing path, or has the form of a supported file's name."""
    if not isinstance(item, str):
        return True
    if not item.strip("./") or len(item) > 1000 or "\n" in item or "\0" in item:
        return False
    if os.path.exists(item):  # noqa: PTH110 (Path.exists raises on a long name)
        return True
    return " " not in item and any(
        cls().accepts(Path(item[-200:])) for cls in load_builtin_sources().values()
    )


def _to_frame(item: Any) -> pl.DataFrame:
    if isinstance(item, pl.LazyFrame):
        return item.collect()
    if isinstance(item, pl.Series):
        return item.to_frame("text")
    if isinstance(item, pl.DataFrame):
        return item
    if _is_table(item):
        return from_pandas(item)
    if isinstance(item, Mapping):
        if not item or any(
            isinstance(v, str | bytes | Mapping) or not isinstance(v, Sized) for v in item.values()
        ):
            return from_records([item], "the dictionary")
        if len(lengths := {len(column) for column in item.values()}) > 1:
            raise InputError(
                f"The dictionary's columns have different lengths: {format_names(sorted(lengths))}."
            )
        item = [dict(zip(item, row, strict=True)) for row in zip(*item.values(), strict=True)]
    return from_records(item, "the list") if item else pl.DataFrame(schema={"text": pl.String})


class _SourceSelector:
    """Selects each path's source: `source_name` if set, else a plugin, else a built-in."""

    def __init__(
        self,
        components: Factories,
        source_name: str | None,
        encoding: str | None,
        expects_documents: bool | None,
    ) -> None:
        if source_name is not None and source_name not in components:
            raise create_unknown_name_error("source", source_name, components)
        if encoding is not None:
            streams.check_encoding(encoding)
        self.components, self.source_name, self.encoding = components, source_name, encoding
        self.expects_documents = expects_documents
        # Plugins are asked first, then the sources that a plugin may have replaced.
        builtin_names = textsom_sources()
        self._names = sorted(
            components, key=lambda name: (name in builtin_names, name not in REPLACEABLE_SOURCES)
        )
        self._instances: dict[str, Source] = {}
        self._failed_names: set[str] = set()

    def create(self, name: str) -> Source:
        if name not in self._instances:
            self._instances[name] = source = self.components[name]()
            if self.encoding and isinstance(source, SupportsEncoding) and source.encoding is None:
                source.encoding = self.encoding
        return self._instances[name]

    def select_source(self, location: Path) -> Source | None:
        for name in self._names:
            if name in self._failed_names:
                continue
            try:
                source = self.create(name)
            except PluginError as error:
                log.warning("%s. The other sources remain usable.", error)
                self._failed_names.add(name)
                continue
            if source.accepts(location):
                return source
        return None

    def resolve_path(self, path: Path) -> tuple[Path, list[Input]]:
        """Return the root directory for document ids, and the inputs that `path` denotes."""
        path = path.expanduser() if str(path).startswith("~/") else path
        if str(path) == "-":
            return self._copy_stream(sys.stdin.buffer, "standard input")
        if path.is_fifo():
            with path.open("rb") as pipe:
                return self._copy_stream(pipe, str(path))
        if path.exists():
            return (path if path.is_dir() else path.parent), self._resolve_existing_path(path)
        matches = sorted(map(Path, glob.glob(str(path), recursive=True)))  # noqa: PTH207
        if not matches:
            raise InputError(f"There is no file or directory {str(path)[:300]!r}. Check the path.")
        root = next(parent for parent in path.parents if not glob.has_magic(str(parent)))
        files = {
            file for match in matches for file in (list_files(match) if match.is_dir() else [match])
        }
        return root, self._select_files(sorted(files), path)

    def _resolve_existing_path(self, path: Path) -> list[Input]:
        source = (
            self.select_source(path) if self.source_name is None else self.create(self.source_name)
        )
        if path.is_dir() and (source is None or _is_builtin(source)):
            return self._select_files(list_files(path), path)
        if source is None:
            raise InputError(
                f"The format of {path} cannot be inferred from its extension. Save it as CSV, "
                f"Excel, JSON, Parquet, PDF, Word or text, or set --source to one of "
                f"{format_names(self.components)}."
            )
        if isinstance(source, DocumentSource) or (
            self.expects_documents and self._is_detected_plugin(source) and path.is_file()
        ):
            return [Input(str(path), path, files=DocumentFiles({path: source}))]
        partition = _parse_partition(path) if isinstance(source, ParquetSource) else ()
        return [Input(str(path), path, source, partition=partition)]

    def _select_files(self, files: list[Path], input_path: Path) -> list[Input]:
        """Select the document files if they are the majority, and the table files otherwise."""
        sources = {}
        for file in filter(Path.is_file, files):
            if (
                source := self.select_source(file)
                if self.source_name is None
                else self.create(self.source_name)
            ):
                sources[file] = source
        take_documents = self._is_document_set(sources)
        selected = {
            file: source
            for file, source in sources.items()
            if isinstance(source, DocumentSource) == take_documents
            or self._is_detected_plugin(source)
        }
        if not selected:
            contents = f" It has {format_names((file.name for file in files), 5)}." if files else ""
            raise InputError(
                f"{input_path} has no document or table files.{contents} "
                "To read every file as text, pass --source files."
            )
        if skipped := [file.name for file in files if file not in selected]:
            kind = "documents" if take_documents else "tables"
            log.warning(
                "%s: skipped files that are not %s: %s.", input_path, kind, format_names(skipped, 5)
            )
        if take_documents:
            return [Input(str(input_path), input_path, files=DocumentFiles(selected))]
        return [
            Input(str(file), file, source, partition=_parse_partition(file))
            for file, source in selected.items()
        ]

    def _is_detected_plugin(self, source: Source) -> bool:
        return self.source_name is None and not _is_builtin(source)

    def _is_document_set(self, file_sources: Mapping[Path, Source]) -> bool:
        """Test whether documents outnumber tables. A plugin's files may be of either kind."""
        sources = list(file_sources.values())
        if self.expects_documents is None and all(map(self._is_detected_plugin, sources)):
            return has_document_columns(file_sources)
        document_count = sum(isinstance(source, DocumentSource) for source in sources)
        other_count = len(sources) - document_count
        if self.expects_documents is False and other_count:
            # A PDF beside a collection's tables is their codebook, not their replacement.
            return sum(isinstance(source, FilesSource) for source in sources) > other_count
        if document_count or self.expects_documents:
            document_count += sum(map(self._is_detected_plugin, sources))
        return 2 * document_count > len(sources)

    def _copy_stream(self, stream: IO[bytes], name: str) -> tuple[Path, list[Input]]:
        """Copy a stream to a temporary file, which a source can open repeatedly."""
        directory = Path(tempfile.mkdtemp(prefix="textsom-"))
        atexit.register(shutil.rmtree, directory, ignore_errors=True)
        path = directory / "standard input"
        with path.open("wb") as file:
            shutil.copyfileobj(stream, file)
        head = next(streams.iter_raw_blocks(path, 4096), b"").lstrip(b"\xef\xbb\xbf \t\r\n")
        object_format = "json" if path.stat().st_size < limits.MAX_DOCUMENT_BYTES else "jsonl"
        signatures = {b"{": object_format, b"[": "json", b"PAR1": "parquet", b"PK\3\4": "excel"}
        format_name = next(
            (
                format_name
                for signature, format_name in signatures.items()
                if head.startswith(signature)
            ),
            "csv",
        )
        source = self.create(self.source_name or format_name)
        if isinstance(source, DocumentSource):
            return directory, [Input(name, path, files=DocumentFiles({path: source}))]
        return directory, [Input(name, path, source)]


def _is_builtin(source: Source) -> bool:
    return type(source).__module__.startswith("textsom.")
