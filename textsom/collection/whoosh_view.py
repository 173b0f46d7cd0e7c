"""The read-only Whoosh view in `whoosh/`, through which `open_dir` reads a collection.

It consists of one table of contents (TOC) and no data. Its single segment opens the collection's
manifest for each new reader, so the view is never stale and can be rebuilt without data loss.
The TOC is a pickle: the import paths and attributes of `ViewSegment` and `ViewAnalyzer` are part of
the stored format.
"""

import json
import shutil
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any, NoReturn

import xxhash
from whoosh import analysis, fields
from whoosh.codec.base import Segment
from whoosh.filedb.filestore import RamStorage
from whoosh.index import TOC

from textsom.collection.pipeline_config import PipelineConfig
from textsom.collection.snapshot import Snapshot
from textsom.errors import StorageError
from textsom.index.whoosh_codec import ArrayCodec
from textsom.storage import filesystem
from textsom.storage.schema import from_json, to_json
from textsom.storage.writer import WHOOSH_VIEW_DIRECTORY
from textsom.text.analyzer import Analyzer
from textsom.text.normalization import fold_case, normalize_word

_INDEX_NAME = "MAIN"  # the index that `open_dir` opens by default
_CHECKSUM_BYTES = 16


class ViewSegment(Segment):
    """A Whoosh segment whose codec reads the collection's latest committed index."""

    def __init__(self) -> None:
        self.indexname, self.segid, self.compound = _INDEX_NAME, "textsom", False

    def codec(self) -> ArrayCodec:
        return ArrayCodec(
            lambda file_storage: Snapshot.open(Path(file_storage.folder).resolve().parent).index
        )

    # `Searcher.refresh` retains an old segment unless it equals a new one, and reuses the old
    # reader if their hashes are equal too. Identity hashing with inherited equality prevents both.
    __hash__ = object.__hash__

    def _reject_write(self, *arguments: Any, **keywords: Any) -> NoReturn:
        raise StorageError("This Whoosh index is read-only. Use `textsom add` or `textsom remove`.")

    doc_count_all = deleted_count = delete_document = _reject_write


class ViewAnalyzer(analysis.Analyzer):
    """Adapts the collection's analyzer to Whoosh's query parser and highlighter."""

    def __init__(self, pipeline: PipelineConfig) -> None:
        self.recipe = json.dumps(to_json(pipeline))

    def __call__(
        self,
        value: str,
        positions: bool = False,
        chars: bool = False,
        tokenize: bool = True,
        start_pos: int = 0,
        start_char: int = 0,
        mode: str = "",
        **ignored: Any,
    ) -> Iterator[analysis.Token]:
        if tokenize:
            analyzer = _load_analyzer(self.recipe)
            if mode == "query" and chars:  # a phrase, which needs one term per word
                analyzer = analyzer.select_analyzer(value)
            spans = [
                (start, end, dict.fromkeys(word.all_terms))
                for start, end, word in analyzer.analyze_spans(value)
            ]
        else:  # a prefix, a wildcard pattern or a range bound
            spans = [(0, len(value), {fold_case(normalize_word(value)): None})]
        for position, (start, end, terms) in enumerate(spans):
            for term in terms:
                token = analysis.Token(
                    positions, chars, mode=mode, text=term, pos=start_pos + position
                )
                token.original = value[start:end]
                token.startchar, token.endchar = start_char + start, start_char + end
                yield token


@lru_cache(maxsize=8)
def _load_analyzer(pipeline_json: str) -> Analyzer:
    return from_json(PipelineConfig, json.loads(pipeline_json)).create_analyzer()


def write_view(directory: Path, pipeline: PipelineConfig) -> None:
    """Write a TOC with the next generation number, which lets open searchers refresh."""
    view_directory = directory / WHOOSH_VIEW_DIRECTORY
    analyzer = ViewAnalyzer(pipeline)
    # With several languages, a query word has a token for each, and any of them may match.
    options = {"multitoken_query": "or"} if pipeline.other_languages else {}
    schema = fields.Schema(
        id=fields.ID(stored=True, unique=True),
        title=fields.TEXT(analyzer, **options),
        text=fields.TEXT(analyzer, **options),
    )
    with filesystem.translate_write_errors(directory):
        view_directory.mkdir(exist_ok=True)
        old_paths = list(view_directory.iterdir())
        generation = TOC._latest_generation([path.name for path in old_paths], _INDEX_NAME) + 1
        ram_storage = RamStorage()
        TOC(schema, [ViewSegment()], generation).write(ram_storage, _INDEX_NAME)
        [(name, content)] = ram_storage.files.items()
        # Whoosh stops reading at the end of its pickle, so a checksum can follow it.
        filesystem.write_file(view_directory / name, [content, xxhash.xxh3_128_digest(content)])
        filesystem.sync_directory(view_directory)
    for path in old_paths:
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path, ignore_errors=True)
        else:
            filesystem.remove_file(path)


def find_view_error(directory: Path) -> str | None:
    """Verify the TOC's checksum without unpickling it; return an error message or None."""
    view_directory = directory / WHOOSH_VIEW_DIRECTORY
    for _ in range(10):  # retry: a writer may replace the TOC between listing and reading
        generation = TOC._latest_generation(
            [path.name for path in view_directory.glob("*")], _INDEX_NAME
        )
        if generation < 0:
            break
        path = view_directory / TOC._filename(_INDEX_NAME, generation)
        with suppress(FileNotFoundError):
            content = path.read_bytes()
            if xxhash.xxh3_128_digest(content[:-_CHECKSUM_BYTES]) == content[-_CHECKSUM_BYTES:]:
                return None
            return f"{path} is corrupt, or another program has modified it."
    return f"{view_directory} has no table of contents."
