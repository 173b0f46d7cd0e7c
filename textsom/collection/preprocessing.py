"""The preprocessing steps of a build: fit the preprocessors, then mask and index each segment."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import islice

import numpy as np

from textsom.collection.job import Job
from textsom.collection.manifest import SegmentEntry
from textsom.collection.snapshot import Snapshot
from textsom.index.passages import build_passage_arrays
from textsom.index.segment import build_term_arrays, build_text_arrays, read_stored_texts
from textsom.kernels.string_arrays import StringArray
from textsom.preprocessors.chain import NO_EDIT, apply_rewrites
from textsom.preprocessors.documents import analyze_edited_documents
from textsom.protocols import MaskedSpan, TextEdit
from textsom.sources.columns import Columns
from textsom.sources.documents import extract_documents

_COLUMN_SEPARATOR = "\n\n"
_MAX_SAMPLE_TEXTS = 20_000
_MAX_SAMPLE_CHARACTERS = 4_000_000
_MAX_SAMPLE_TEXT_LENGTH = 6_000
"""A longer text contributes its start and its end, where templates and signatures are."""


def fit_preprocessors(job: Job, snapshot: Snapshot, entries: Sequence[SegmentEntry]) -> Snapshot:
    """Fit the preprocessors on the texts of `entries`, which must have no deleted documents."""
    config = snapshot.manifest.preprocessing
    if not config.components:
        return snapshot
    chain = config.create_chain(snapshot.pipeline.language)
    chain.fit(_sample_texts(job, entries))
    arrays = chain.to_arrays()
    state_file = job.staging.write_arrays("preprocessors", arrays) if arrays else None
    fitted = snapshot.copy_with(preprocessing=replace(config, state_file=state_file))
    fitted.preprocessors.sample_edits = chain.sample_edits
    return fitted


def refit_preprocessors(job: Job, snapshot: Snapshot, reanalyze: bool = False) -> Snapshot:
    """Fit the preprocessors again, and reindex if their state changed or `reanalyze` is set."""
    new = fit_preprocessors(job, snapshot, snapshot.manifest.segments)
    if not reanalyze and new.manifest.preprocessing == snapshot.manifest.preprocessing:
        return new
    new = new.copy_with(pipeline=new.pipeline.with_analyzer_probe())
    with job.track_progress("Indexing"):
        return new.with_segments(job.run(analyze_segment, new.manifest.segments, new))


def analyze_segment(job: Job, entry: SegmentEntry, snapshot: Snapshot) -> SegmentEntry:
    """Build step: preprocess, tokenize and stem a segment's texts, and write its postings."""
    assert entry.files.texts is not None
    arrays = job.staging.read_arrays(entry.files.texts)
    titles, texts = StringArray.from_arrays(arrays, "titles"), read_stored_texts(arrays)
    map_columns = snapshot.manifest.preprocessing.map_text_columns
    if map_columns and snapshot.manifest.reader.title_column not in map_columns:
        title_spans = {
            row: [MaskedSpan(0, len(t), "excluded")] for row, t in enumerate(titles) if t
        }
    else:
        title_spans = snapshot.preprocessors.mask_titles(titles)
    edits = _edit_texts(job, entry, snapshot, texts)
    indexed_texts, texts_file = apply_rewrites(texts, edits), entry.files.texts
    if indexed_texts is not texts or "original_rows" in arrays:
        job.staging.discard_write(texts_file)
        text_arrays = build_text_arrays(titles, indexed_texts, texts, np.fromiter(edits, np.int64))
        texts_file = job.staging.write_arrays("texts", text_arrays)
    job.staging.start_write(texts_file)  # overlaps compression with the analysis
    entry = entry.with_files(texts=texts_file)
    documents = analyze_edited_documents(
        snapshot.analyzer, titles, indexed_texts, edits, title_spans, job.jobs
    )
    term_arrays = build_term_arrays(documents.stream, job.jobs, documents.mask)
    term_arrays |= build_passage_arrays(
        titles, indexed_texts, documents.stream, documents.mask, lambda: snapshot.analyzer
    )
    return entry.with_files(terms=job.staging.write_arrays("terms", term_arrays))


def _edit_texts(
    job: Job, entry: SegmentEntry, snapshot: Snapshot, texts: StringArray
) -> dict[int, TextEdit]:
    """Preprocess each text column separately, so that a signature or a quote ends with its cell."""
    reader, chain = snapshot.manifest.reader, snapshot.preprocessors
    map_columns = snapshot.manifest.preprocessing.map_text_columns
    columns = {reader.text_columns[0]: texts}
    if len(reader.text_columns) > 1 and (chain.preprocessors or map_columns):
        rows = job.staging.read_table(entry.rows_file, reader.text_columns)
        names = [name for name in reader.text_columns if name in rows.columns]

        def read_texts(*names: str) -> StringArray:
            return extract_documents(rows, Columns(names, None, None)).texts

        # The cells do not make up the texts if `add` read them from other columns.
        if not names or not np.array_equal(read_texts(*names).starts, texts.starts):
            return chain.transform(texts, job.jobs)
        columns = {name: read_texts(name) for name in names}
    column_edits = []
    for name, cells in columns.items():
        edits = chain.transform(cells, job.jobs)
        if map_columns and name not in map_columns:
            for row, cell in enumerate(cells):
                edit = edits.get(row, NO_EDIT)
                length = len(cell if edit.text is None else edit.text)
                edits[row] = replace(edit, spans=[MaskedSpan(0, length, "excluded")])
        column_edits.append((cells, edits))
    if len(column_edits) == 1:
        return column_edits[0][1]
    return {
        row: _join_edits([(cells[row], edits.get(row, NO_EDIT)) for cells, edits in column_edits])
        for row in {row for _, edits in column_edits for row in edits}
    }


def _join_edits(cell_edits: Sequence[tuple[str, TextEdit]]) -> TextEdit:
    """Convert the edits of a row's cells to an edit of their concatenation."""
    parts, spans, offset = [], [], 0
    for cell, edit in cell_edits:
        if text := cell if edit.text is None else edit.text:
            spans += [MaskedSpan(s.start + offset, s.end + offset, s.kind) for s in edit.spans]
            parts.append(text)
            offset += len(text) + len(_COLUMN_SEPARATOR)
    is_rewritten = any(edit.text is not None for _, edit in cell_edits)
    return TextEdit(_COLUMN_SEPARATOR.join(parts) if is_rewritten else None, spans)


def _sample_texts(job: Job, entries: Sequence[SegmentEntry]) -> list[str]:
    """Return distinct non-empty texts in hash order, independent of row order and segmentation."""
    samples = replace(job, quiet=True).run(_sample_segment, entries)
    texts = dict(sorted(pair for sample in samples for pair in sample))
    return [text for _, text in _limit_sample(texts.items())]


def _sample_segment(job: Job, entry: SegmentEntry) -> list[tuple[int, str]]:
    assert entry.files.texts is not None
    texts = read_stored_texts(job.staging.read_arrays(entry.files.texts))
    hashes, rows = np.unique(texts.compute_hashes(), return_index=True)
    pairs = zip(hashes.tolist(), rows.tolist(), strict=True)
    return _limit_sample((key, _shorten_text(text)) for key, row in pairs if (text := texts[row]))


def _limit_sample(pairs: Iterable[tuple[int, str]]) -> list[tuple[int, str]]:
    sample, size = [], 0
    for pair in islice(pairs, _MAX_SAMPLE_TEXTS):
        sample.append(pair)
        size += len(pair[1])
        if size >= _MAX_SAMPLE_CHARACTERS:
            break
    return sample


def _shorten_text(text: str) -> str:
    half = _MAX_SAMPLE_TEXT_LENGTH // 2
    return text if len(text) <= 2 * half else f"{text[:half]}\n{text[-half:]}"
