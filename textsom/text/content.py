"""The content mask: the spans of each document that are searchable but are not its content."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any

import numpy as np

from textsom.kernels.string_arrays import compute_row_starts, concatenate_starts, gather_rows
from textsom.protocols import MASK_KINDS, MaskedSpan
from textsom.storage import schema
from textsom.storage.schema import Key
from textsom.text.stream import TokenStream

START, END, TOKEN_START, TOKEN_END, KIND = range(5)
"""The columns of `ContentMask.spans`."""


@dataclass(frozen=True)
class ContentMask:
    """Masked spans by document. Document d has ``spans[starts[d]:starts[d + 1]]``.

    Attributes
    ----------
    starts : ndarray of shape (document_count + 1,)
    spans : ndarray of shape (span_count, 5), dtype int32
        Disjoint spans in text order: character offsets into the concatenation of the title and the
        indexed text, token offsets into the document's tokens, and an index into `MASK_KINDS`.
    """

    starts: Annotated[np.ndarray, Key("mask_starts")]
    spans: Annotated[np.ndarray, Key("mask_spans")]

    @classmethod
    def create_empty(cls, document_count: int) -> ContentMask:
        return cls(np.zeros(document_count + 1, np.int64), np.empty((0, KIND + 1), np.int32))

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray], document_count: int) -> ContentMask:
        if "mask_spans" not in arrays:
            return cls.create_empty(document_count)
        return schema.from_arrays(cls, arrays)

    @classmethod
    def concat(cls, masks: Sequence[ContentMask]) -> ContentMask:
        starts = concatenate_starts(mask.starts for mask in masks)
        return cls(starts, np.concatenate([mask.spans for mask in masks]))

    def to_arrays(self) -> dict[str, np.ndarray]:
        """Return the arrays to store; an empty mask has none."""
        return schema.to_arrays(self) if len(self.spans) else {}

    @property
    def span_documents(self) -> np.ndarray:
        """The document of each span."""
        return np.repeat(np.arange(len(self.starts) - 1), np.diff(self.starts))

    @property
    def token_counts(self) -> np.ndarray:
        """The number of tokens in each span."""
        return self.spans[:, TOKEN_END] - self.spans[:, TOKEN_START]

    def take(self, documents: Sequence[int] | np.ndarray) -> ContentMask:
        if not len(self.spans):
            return self.create_empty(len(documents))
        rows = np.ascontiguousarray(documents, np.int32)
        starts, values = gather_rows(self.starts * (KIND + 1), self.spans.reshape(-1), rows)
        return ContentMask(starts // (KIND + 1), values.reshape(-1, KIND + 1))

    def filter_spans(self, is_retained: np.ndarray) -> ContentMask:
        """Return the mask with only the spans for which `is_retained` is true."""
        return ContentMask(compute_row_starts(is_retained)[self.starts], self.spans[is_retained])

    def match_kinds(self, kinds: Collection[str]) -> np.ndarray:
        """Return whether each span has one of `kinds`."""
        return np.array([kind in kinds for kind in MASK_KINDS])[self.spans[:, KIND]]

    def unmask_code(self) -> ContentMask:
        """Return the mask for similarity search, in which code and logs are evidence."""
        return self.filter_spans(~self.match_kinds(["code"]))

    def get_spans(self, document: int, offset: int = 0) -> list[MaskedSpan]:
        """Return the spans of `document` from the character `offset` on, relative to `offset`."""
        rows = self.spans[self.starts[document] : self.starts[document + 1]].tolist()
        return [
            MaskedSpan(row[START] - offset, row[END] - offset, MASK_KINDS[row[KIND]])
            for row in rows
            if row[START] >= offset
        ]

    def apply_to(self, stream: TokenStream) -> TokenStream:
        """Return `stream` without the masked tokens. The vocabulary is shared."""
        if not len(self.spans):
            return stream
        documents, counts = self.span_documents, self.token_counts
        bounds = self.spans[:, TOKEN_START : TOKEN_END + 1] + stream.starts[documents, None]
        run_lengths = np.diff(bounds.reshape(-1), prepend=0, append=len(stream.tokens))
        is_content = np.repeat(np.arange(len(run_lengths)) % 2 == 0, run_lengths)
        is_in_title = self.spans[:, TOKEN_END] <= stream.title_lengths[documents]
        title_counts = np.diff(compute_row_starts(counts * is_in_title)[self.starts])
        return replace(
            stream,
            tokens=stream.tokens[is_content],
            starts=stream.starts - compute_row_starts(counts)[self.starts],
            title_lengths=(stream.title_lengths - title_counts).astype(np.int32),
        )

    def apply_to_texts(
        self, titles: Sequence[str], texts: Sequence[str]
    ) -> tuple[Sequence[str], Sequence[str]]:
        """Return the titles and the texts without their masked spans, as lazy sequences."""
        if not len(self.spans):
            return titles, texts
        return _ContentTexts(self, titles), _ContentTexts(self, texts, titles)


class _ContentTexts(Sequence[str]):
    """One field of each document, which follows the field `preceding`, less its masked spans."""

    def __init__(
        self, mask: ContentMask, texts: Sequence[str], preceding: Sequence[str] | None = None
    ) -> None:
        self._mask, self._texts, self._preceding = mask, texts, preceding

    def __len__(self) -> int:
        return len(self._texts)

    def __getitem__(self, index: Any) -> Any:
        rows = range(len(self))[index]
        if isinstance(rows, range):
            return [self[row] for row in rows]
        offset = 0 if self._preceding is None else len(self._preceding[rows])
        return remove_spans(self._texts[rows], self._mask.get_spans(rows, offset))


def remove_spans(text: str, spans: Iterable[MaskedSpan]) -> str:
    """Replace each of the sorted, disjoint `spans` of `text` with a line break."""
    pieces, offset = [], 0
    for span in spans:
        if span.start < len(text):
            pieces.append(text[offset : span.start])
            offset = span.end
    if not pieces:
        return text
    return "\n".join(filter(None, map(str.strip, [*pieces, text[offset:]])))
