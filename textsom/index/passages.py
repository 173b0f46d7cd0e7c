"""The passage index: the tokens of an index, regrouped so that each passage is a document.

It has the same terms as the document index, so one query and one ranker serve both. Only the
passage table is stored, and only for a segment of long documents; the rest is derived in memory.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from textsom.index.index import Docs, Index
from textsom.index.segment import Arrays, Segment, build_term_arrays
from textsom.kernels.literal_search import match_literals
from textsom.kernels.string_arrays import StringArray, compute_row_starts, gather_rows
from textsom.text.analyzer import Analyzer
from textsom.text.content import ContentMask
from textsom.text.passages import PARAMETERS, STRUCTURE_MARKS, Heading, split_passages
from textsom.text.stream import TokenStream

DOCUMENT, START, END = range(3)
TOKENS, HEADING_TOKENS, PARENT_TOKENS = slice(3, 5), slice(5, 7), slice(7, 9)
"""The columns of a passage table, which has a row for each passage of each document that has
several: the segment-local document, character offsets into its indexed text, and the ranges of its
body tokens that make up the passage, its heading and that heading's parent."""
_COLUMN_COUNT = 9


@dataclass(frozen=True)
class LongDocumentParameters:
    """Set by hand, so that manuals qualify and tickets with pasted logs do not; not tuned.

    Attributes
    ----------
    min_token_count : int
        A document is long if it has this many content tokens, about two pages.
    min_token_share : float
        Passages are ranked by default if long documents have this share of all content tokens.
    """

    min_token_count: int = 1_000
    min_token_share: float = 0.5


_LONG = LongDocumentParameters()


def has_long_documents(index: Index) -> bool:
    """Return whether most of the live content of `index` is in long documents."""
    counts = [_count_content_tokens(s.stream, s.mask)[s.live] for s in index.segments]
    return _is_mostly_long(np.concatenate(counts))


def build_passage_arrays(
    titles: StringArray,
    texts: StringArray,
    stream: TokenStream,
    mask: ContentMask,
    get_analyzer: Callable[[], Analyzer],
) -> Arrays:
    """Build the passage table of a segment of long documents. Other segments store nothing.

    They do not call `get_analyzer`, so a removal need not load a plugin's analyzer for them.
    """
    if not _is_mostly_long(_count_content_tokens(stream, mask)):
        return {}
    return {"passages": _build_passage_table(titles, texts, mask, get_analyzer())}


class PassageIndex(Index):
    """An index whose documents are the passages of `document_index`, in document order.

    A passage's title field is its heading, or else its document's title. Its body also has the
    document's title and the parent heading, which often name its subject.

    Parameters
    ----------
    document_index : Index
    analyzer : Analyzer
        The analyzer that built `document_index`.
    with_vectors : bool
        Give each passage its document's vector.

    Attributes
    ----------
    documents : ndarray of shape (size,)
        Each passage's number in `document_index`.
    spans : ndarray of shape (size, 2)
        Each passage's character offsets; -1 if it is a whole document.
    """

    def __init__(self, document_index: Index, analyzer: Analyzer, with_vectors: bool) -> None:
        segments, documents, spans = [], [], []
        for segment, offset in zip(document_index.segments, document_index.offsets, strict=False):
            table = segment.arrays.get("passages")
            if table is None:
                table = _build_passage_table(segment.titles, segment.texts, segment.mask, analyzer)
            is_split = len(table) > 0
            table = _add_whole_documents(np.asarray(table, np.int64), segment.stream)
            segments.append(_regroup_segment(segment, table, with_vectors) if is_split else segment)
            documents.append(table[:, DOCUMENT] + offset)
            spans.append(table[:, START : END + 1])
        super().__init__(segments)
        self.document_index = document_index
        self.documents, self.spans = np.concatenate(documents), np.concatenate(spans)

    @cached_property
    def id_ranks(self) -> np.ndarray:
        order = np.argsort(self.document_index.id_ranks[self.documents], kind="stable")
        return np.argsort(order).astype(np.int32)

    @cached_property
    def _vocabulary(self) -> tuple[StringArray, list[np.ndarray]]:
        return self.document_index.terms, self.document_index.to_global

    def get_ids(self, docs: Docs) -> StringArray:
        return self.document_index.get_ids(self.documents[docs])

    def get_titles(self, docs: Docs) -> StringArray:
        return self.document_index.get_titles(self.documents[docs])

    def get_texts(self, docs: Docs) -> StringArray:
        texts = []
        for document, (start, end) in zip(self.documents[docs], self.spans[docs], strict=True):
            segment, local_doc = self.document_index.locate_document(document)
            text = segment.texts[local_doc]
            texts.append(text if start < 0 else text[start:end])
        return StringArray.from_strings(texts)


def _count_content_tokens(stream: TokenStream, mask: ContentMask) -> np.ndarray:
    counts = np.diff(stream.starts)
    if len(mask.spans):
        counts = counts - np.diff(compute_row_starts(mask.token_counts)[mask.starts])
    return counts


def _is_mostly_long(token_counts: np.ndarray) -> bool:
    long_count = token_counts[token_counts >= _LONG.min_token_count].sum()
    return bool(long_count > _LONG.min_token_share * token_counts.sum())


def _build_passage_table(
    titles: StringArray, texts: StringArray, mask: ContentMask, analyzer: Analyzer
) -> np.ndarray:
    """Split the texts, and align the cuts with the token stream by counting each piece's tokens."""
    is_candidate = np.diff(texts.starts) > PARAMETERS.max_length
    is_candidate |= match_literals(texts, STRUCTURE_MARKS)
    rows: list[tuple[int, ...]] = []
    pieces: list[str] = []
    for doc in np.flatnonzero(is_candidate).tolist():
        text = texts[doc]
        passages = split_passages(text, mask.get_spans(doc, len(titles[doc])))
        if len(passages) == 1:
            continue
        ranges = [
            (start, end, *_get_span(heading), *_get_span(heading and heading.parent))
            for start, end, heading in passages
        ]
        cuts = sorted({0}.union(*ranges))
        piece_indices = {cut: len(pieces) + index for index, cut in enumerate(cuts)}
        rows += [
            (doc, *row[:2], *map(piece_indices.__getitem__, row), len(pieces)) for row in ranges
        ]
        pieces += [text[start:end] for start, end in pairwise(cuts)]
    if not rows:
        return np.empty((0, _COLUMN_COUNT), np.int32)
    table = np.array(rows)  # the last column is the document's first piece
    token_starts = compute_row_starts(analyzer.count_tokens(pieces, jobs=1))
    table[:, TOKENS.start :] = token_starts[table[:, TOKENS.start :]] - token_starts[table[:, -1:]]
    return table[:, :_COLUMN_COUNT].astype(np.int32)


def _get_span(heading: Heading | None) -> tuple[int, int]:
    return (heading.start, heading.end) if heading else (0, 0)


def _add_whole_documents(table: np.ndarray, stream: TokenStream) -> np.ndarray:
    """Add a row for each document that is one passage, and sort the rows by document."""
    docs = np.setdiff1d(np.arange(len(stream)), table[:, DOCUMENT])
    rows = np.zeros((len(docs), _COLUMN_COUNT), np.int64)
    rows[:, DOCUMENT], rows[:, START : END + 1] = docs, -1
    rows[:, TOKENS.start + 1] = (np.diff(stream.starts) - stream.title_lengths)[docs]
    table = np.concatenate([table, rows])
    return table[np.argsort(table[:, DOCUMENT], kind="stable")]


def _regroup_segment(segment: Segment, table: np.ndarray, with_vectors: bool) -> Segment:
    docs = table[:, DOCUMENT]
    stream = _regroup_tokens(segment.stream, table)
    empty = StringArray(np.zeros(0, np.uint8), np.zeros(len(docs) + 1, np.int64))
    arrays = build_term_arrays(stream) | {"id_order": np.arange(len(docs), dtype=np.int32)}
    for name in ("ids", "titles", "texts"):  # `PassageIndex` reads these from the documents
        arrays |= empty.to_arrays(name)
    for name in segment.arrays.keys() & {"nodes", "errors", *["vectors"] * with_vectors}:
        arrays[name] = np.asarray(segment.arrays[name])[docs]
    if not segment.live.all():
        arrays["deleted"] = np.packbits(~segment.live[docs])
    return Segment(arrays)


def _regroup_tokens(stream: TokenStream, table: np.ndarray) -> TokenStream:
    """Gather each passage's heading, document title, parent heading and remaining tokens."""
    docs = table[:, DOCUMENT]
    document_starts, document_ends = stream.starts[docs, None], stream.starts[docs + 1, None]
    body_starts = document_starts + stream.title_lengths[docs, None]
    # A context-sensitive tokenizer may count a text's pieces differently from the whole.
    body, heading, parent = (
        np.minimum(table[:, columns] + body_starts, document_ends)
        for columns in (TOKENS, HEADING_TOKENS, PARENT_TOKENS)
    )
    own_heading = heading.clip(body[:, :1], body[:, 1:])
    ranges = [heading, document_starts, body_starts, parent, body[:, :1], own_heading, body[:, 1:]]
    offsets = np.hstack(ranges)
    # With alternating starts and stops as offsets, the even rows are the ranges.
    range_starts, tokens = gather_rows(
        offsets.reshape(-1), stream.tokens, np.arange(0, offsets.size, 2)
    )
    heading_lengths = heading[:, 1] - heading[:, 0]
    title_lengths = np.where(heading_lengths > 0, heading_lengths, stream.title_lengths[docs])
    return replace(
        stream,
        tokens=tokens,
        starts=range_starts[:: offsets.shape[1] // 2].copy(),
        title_lengths=title_lengths.astype(np.int32),
        languages=None if stream.languages is None else stream.languages[docs],
    )
