"""From stored texts to indexed texts, their token stream and their content mask."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from textsom.kernels.string_arrays import StringArray, compute_row_starts, sort_unique
from textsom.preprocessors.chain import NO_EDIT, PreprocessorChain, apply_rewrites
from textsom.protocols import MASK_KINDS, MaskedSpan, TextEdit
from textsom.text.analyzer import Analyzer
from textsom.text.content import END, KIND, START, TOKEN_END, TOKEN_START, ContentMask, remove_spans
from textsom.text.multilingual import MultilingualAnalyzer
from textsom.text.stream import TextBatch, TokenStream

_UNMASKING_ORDER = ("code", "repeated", "quote", "boilerplate")
_KIND_INDICES = {kind: index for index, kind in enumerate(MASK_KINDS)}


@dataclass(frozen=True)
class PreparedDocuments:
    """Titles and indexed texts, the stream of all their tokens, and the mask over it."""

    titles: StringArray
    texts: StringArray
    stream: TokenStream
    mask: ContentMask

    def to_batch(self, jobs: int | None = None) -> TextBatch:
        """Return the content as the input of an encoder."""
        titles, texts = self.mask.apply_to_texts(self.titles, self.texts)
        return TextBatch(self.mask.apply_to(self.stream), titles, texts, jobs=jobs)


def prepare_documents(
    chain: PreprocessorChain,
    analyzer: Analyzer,
    texts: Sequence[str],
    titles: Sequence[str] | None = None,
    jobs: int | None = None,
) -> PreparedDocuments:
    """Preprocess and analyze raw `texts` and their `titles`."""
    packed_titles = StringArray.from_strings([""] * len(texts) if titles is None else titles)
    packed_texts = StringArray.from_strings(texts)
    edits, title_spans = chain.transform(packed_texts), chain.mask_titles(packed_titles)
    indexed_texts = apply_rewrites(packed_texts, edits)
    return analyze_edited_documents(
        analyzer, packed_titles, indexed_texts, edits, title_spans, jobs
    )


def extract_content(
    chain: PreprocessorChain, analyzer: Analyzer, title: str, text: str, keep_code: bool
) -> tuple[str, str]:
    """Return the content of one raw document, with its masked code if `keep_code` is set."""
    titles, texts = StringArray.from_strings([title]), StringArray.from_strings([text])
    edits, title_spans = chain.transform(texts), chain.mask_titles(titles)
    if not edits and not title_spans:
        return title, text
    texts = apply_rewrites(texts, edits)
    documents = analyze_edited_documents(analyzer, titles, texts, edits, title_spans, 1)
    mask = documents.mask.unmask_code() if keep_code else documents.mask
    content_titles, content_texts = mask.apply_to_texts(titles, documents.texts)
    return content_titles[0], content_texts[0]


def analyze_edited_documents(
    analyzer: Analyzer,
    titles: StringArray,
    texts: StringArray,
    edits: Mapping[int, TextEdit],
    title_spans: Mapping[int, Sequence[MaskedSpan]],
    jobs: int | None,
) -> PreparedDocuments:
    """Analyze `texts`, which are the result of `apply_rewrites`, and map the spans to tokens."""
    if edits and isinstance(analyzer, MultilingualAnalyzer):
        stream = analyzer.create_stream(texts, titles, jobs, remove_masked_text(texts, edits))
    else:
        stream = analyzer.create_stream(texts, titles, jobs)
    mask = _build_mask(titles, edits, title_spans)
    if not len(mask.spans):
        return PreparedDocuments(titles, texts, stream, mask)
    documents = PreparedDocuments(titles, texts, stream, mask)
    _fill_token_offsets(documents, analyzer, jobs)
    mask = _unmask_sole_content(mask.filter_spans(mask.token_counts > 0), stream)
    return PreparedDocuments(titles, texts, stream, mask)


def remove_masked_text(texts: Sequence[str], edits: Mapping[int, TextEdit]) -> list[str]:
    """Return the rewritten `texts` without their spans, unless that leaves no letter."""
    contents = list(texts)
    for row, edit in edits.items():
        if any(map(str.isalpha, content := remove_spans(contents[row], edit.spans))):
            contents[row] = content
    return contents


def _build_mask(
    titles: StringArray,
    edits: Mapping[int, TextEdit],
    title_spans: Mapping[int, Sequence[MaskedSpan]],
) -> ContentMask:
    """Return the mask of the spans, without their token offsets."""
    span_counts = np.zeros(len(titles), np.int64)
    values: list[int] = []
    for document in sorted({*edits, *title_spans}):
        fields = [(0, title_spans.get(document, ()))]
        fields.append((len(titles[document]), edits.get(document, NO_EDIT).spans))
        span_counts[document] = len(fields[0][1]) + len(fields[1][1])
        for offset, spans in fields:
            for start, end, kind in spans:
                values += (start + offset, end + offset, 0, 0, _KIND_INDICES[kind])
    table = np.array(values, np.int32).reshape(-1, KIND + 1)
    return ContentMask(compute_row_starts(span_counts), table)


def _fill_token_offsets(documents: PreparedDocuments, analyzer: Analyzer, jobs: int | None) -> None:
    """Set the spans' token offsets, by counting the tokens between their boundaries in bulk.

    If a boundary changes a document's token count, its tokens' own offsets are used instead.
    """
    mask = documents.mask
    rows, token_counts = np.flatnonzero(np.diff(mask.starts)), np.diff(documents.stream.starts)
    bounds, offsets = mask.spans[:, START : END + 1], mask.spans[:, TOKEN_START : TOKEN_END + 1]
    if analyzer.tokenizer.context_free:
        pieces, first_pieces, bound_pieces = _cut_documents(documents, rows)
        piece_starts = compute_row_starts(analyzer.count_tokens(pieces, jobs))
        document_starts = piece_starts[first_pieces]
        span_bases = np.repeat(document_starts[:-1], np.diff(mask.starts)[rows])
        offsets[:] = piece_starts[bound_pieces] - span_bases[:, None]
        rows = rows[np.diff(document_starts) != token_counts[rows]]
    for row in rows.tolist():
        title, spans = documents.titles[row], slice(mask.starts[row], mask.starts[row + 1])
        starts = analyzer.find_token_starts(title)
        starts += [len(title) + start for start in analyzer.find_token_starts(documents.texts[row])]
        offsets[spans] = np.searchsorted(starts, bounds[spans]).clip(max=token_counts[row])


def _cut_documents(
    documents: PreparedDocuments, rows: np.ndarray
) -> tuple[StringArray, np.ndarray, np.ndarray]:
    """Cut the documents `rows`, which have all the spans, after each title and at each boundary.

    Returns
    -------
    pieces : StringArray
    first_pieces : ndarray of shape (len(rows) + 1,)
        The first piece of each document, then the number of pieces.
    bound_pieces : ndarray of shape (span_count, 2)
        The pieces that start at each span's start and end.
    """
    fields = StringArray.concat([documents.titles.take(rows), documents.texts.take(rows)])
    fields = fields.take(np.arange(len(fields)).reshape(2, -1).T.reshape(-1))
    trail_bytes = np.flatnonzero(fields.data.view(np.int8) < -64)  # UTF-8's 10xxxxxx
    character_starts = fields.starts - trail_bytes.searchsorted(fields.starts)
    span_bases = np.repeat(character_starts[:-1:2], np.diff(documents.mask.starts)[rows])
    bounds = documents.mask.spans[:, START : END + 1] + span_bases[:, None]
    bounds += (trail_bytes - np.arange(len(trail_bytes))).searchsorted(bounds, "right")
    cuts = sort_unique(np.concatenate([fields.starts, bounds.reshape(-1)]))
    pieces = StringArray(fields.data, cuts)
    return pieces, cuts.searchsorted(fields.starts[::2]), cuts.searchsorted(bounds)


def _unmask_sole_content(mask: ContentMask, stream: TokenStream) -> ContentMask:
    """Unmask one kind after another in each document that has only stop words left."""
    documents = np.flatnonzero(np.diff(mask.starts))
    for kind in _UNMASKING_ORDER:
        content = mask.take(documents).apply_to(stream.take(documents))
        term_counts = np.diff(
            compute_row_starts(~content.word_stops[content.tokens])[content.starts]
        )
        documents = documents[term_counts == 0]
        if not len(documents):
            break
        is_unmasked = mask.match_kinds([kind]) & np.isin(mask.span_documents, documents)
        mask = mask.filter_spans(~is_unmasked)
    return mask
