"""A read-only Whoosh codec over the index's arrays."""

from bisect import bisect_left
from collections.abc import Callable, Iterator
from copy import copy
from functools import lru_cache
from typing import Any, override

from whoosh.codec import base
from whoosh.matching import LeafMatcher, ReadTooFar
from whoosh.reading import TermInfo, TermNotFound
from whoosh.util.numeric import byte_to_length, length_to_byte

from textsom.index.index import Index
from textsom.index.whoosh_fields import IdField, WordField

Fields = dict[str, IdField | WordField]


class ArrayCodec(base.Codec):
    """Whoosh codec that calls `open_index(storage)` once, when a reader opens."""

    def __init__(self, open_index: Callable[[Any], Index]) -> None:
        @lru_cache(maxsize=1)
        def load_fields(storage: Any) -> Fields:
            index = open_index(storage)
            text, title = WordField(index, False), WordField(index, True)
            return {"id": IdField(index), "text": text, "title": title}

        self._load_fields = load_fields

    @override
    def terms_reader(self, storage: Any, segment: Any) -> ArrayTermsReader:
        return ArrayTermsReader(self._load_fields(storage))

    @override
    def per_document_reader(self, storage: Any, segment: Any) -> ArrayDocumentReader:
        return ArrayDocumentReader(self._load_fields(storage))


class ArrayDocumentReader(base.PerDocumentReader):
    """Exposes live documents only, because Whoosh's NOT would return deleted ones."""

    def __init__(self, fields: Fields) -> None:
        self.fields = fields
        self.index = fields["id"].index

    @override
    def doc_count(self) -> int:
        return self.index.count

    doc_count_all = doc_count

    @override
    def has_deletions(self) -> bool:
        return False

    @override
    def is_deleted(self, docnum: int) -> bool:
        return False

    @override
    def deleted_docs(self) -> Iterator[int]:
        return iter(())

    @override
    def doc_field_length(self, docnum: int, fieldname: str, default: int = 0) -> int:
        """Return the length quantized to one byte as in a stock index, so that scores agree."""
        length = int(self.fields[fieldname].lengths[docnum])
        return byte_to_length(length_to_byte(length)) if length else default

    @override
    def field_length(self, fieldname: str) -> int:
        return int(self.fields[fieldname].lengths.sum())

    @override
    def min_field_length(self, fieldname: str) -> int:
        return int(self.fields[fieldname].lengths.min()) if self.index.count else 0

    @override
    def max_field_length(self, fieldname: str) -> int:
        return int(self.fields[fieldname].lengths.max(initial=0))

    @override
    def stored_fields(self, docnum: int) -> dict[str, str]:
        segment, doc = self.index.locate_document(self.index.live_docs[docnum])
        return {"id": segment.ids[doc]}


class ArrayTermsReader(base.TermsReader):
    def __init__(self, fields: Fields) -> None:
        self.fields = fields
        # Whoosh looks up each term several times per query.
        self._get_postings = lru_cache(256)(
            lambda name, text: fields[name].get_postings(text.decode())
        )

    def __contains__(self, term: tuple[str, bytes]) -> bool:
        return bool(self._get_postings(*term)[0])

    @override
    def indexed_field_names(self) -> list[str]:
        return list(self.fields)

    @override
    def cursor(self, fieldname: str, fieldobj: Any) -> TermCursor:
        return TermCursor(self, fieldname)

    @override
    def terms(self) -> Iterator[tuple[str, bytes]]:
        return self.terms_from("id", b"")

    @override
    def terms_from(self, fieldname: str, prefix: bytes) -> Iterator[tuple[str, bytes]]:
        for name in (name for name in self.fields if name >= fieldname):
            terms = self.fields[name].terms
            first = bisect_left(terms, prefix.decode()) if name == fieldname else 0
            yield from ((name, terms[position].encode()) for position in range(first, len(terms)))

    @override
    def items(self) -> Iterator[tuple[tuple[str, bytes], TermInfo]]:
        return self.items_from("id", b"")

    @override
    def items_from(self, fieldname: str, prefix: bytes) -> Iterator[Any]:
        return ((term, self.term_info(*term)) for term in self.terms_from(fieldname, prefix))

    @override
    def term_info(self, fieldname: str, text: bytes) -> TermInfo:
        docs, counts = self._get_postings(fieldname, text)
        if not docs:
            raise KeyError((fieldname, text))
        lengths = self.fields[fieldname].lengths[docs]
        extremes = int(lengths.min()), int(lengths.max()), max(counts), docs[0], docs[-1]
        return TermInfo(sum(counts), len(docs), *extremes)

    @override
    def matcher(
        self, fieldname: str, text: bytes, format_: Any, scorer: Any = None
    ) -> PostingsMatcher:
        if (fieldname, text) not in self:
            raise TermNotFound(f"No term {fieldname}:{text!r}")
        field = self.fields[fieldname]
        positions = (
            field.build_position_reader(text.decode()) if isinstance(field, WordField) else None
        )
        return PostingsMatcher(
            (fieldname, text), *self._get_postings(fieldname, text), positions, format_, scorer
        )


class TermCursor(base.FieldCursor):
    """Iterates over the sorted terms of one field, as fuzzy queries require."""

    def __init__(self, reader: ArrayTermsReader, fieldname: str) -> None:
        self.reader, self.fieldname = reader, fieldname
        self.terms = reader.fields[fieldname].terms
        self.position = 0

    @override
    def first(self) -> str | None:
        return self.find("")

    @override
    def find(self, string: str | bytes) -> str | None:
        self.position = bisect_left(
            self.terms, string if isinstance(string, str) else string.decode()
        )
        return self.text()

    @override
    def next(self) -> str | None:
        self.position += 1
        return self.text()

    def is_valid(self) -> bool:
        return self.position < len(self.terms)

    def text(self) -> str | None:
        return self.terms[self.position] if self.is_valid() else None

    def term_info(self) -> TermInfo | None:
        text = self.text()
        return None if text is None else self.reader.term_info(self.fieldname, text.encode())


class PostingsMatcher(LeafMatcher):
    """Iterates over the postings of one term."""

    def __init__(
        self,
        term: tuple[str, bytes],
        docs: list[int],
        counts: list[int],
        positions: Callable[[int], list[int]] | None,
        format_: Any,
        scorer: Any,
    ) -> None:
        self._term, self.docs, self.counts, self.positions = term, docs, counts, positions
        self.format, self.scorer = format_, scorer
        self.position = 0

    @override
    def is_active(self) -> bool:
        return self.position < len(self.docs)

    @override
    def reset(self) -> None:
        self.position = 0

    @override
    def copy(self) -> PostingsMatcher:
        return copy(self)

    @override
    def id(self) -> int:
        # ANDNOT calls this on an exhausted matcher, where a stock matcher returns a stale id.
        return self.docs[min(self.position, len(self.docs) - 1)]

    @override
    def all_ids(self) -> Iterator[int]:
        return iter(self.docs[self.position :])

    @override
    def next(self) -> None:
        self.position += 1

    @override
    def skip_to(self, id: int) -> None:
        if not self.is_active():
            raise ReadTooFar
        self.position = bisect_left(self.docs, id, self.position)

    @override
    def weight(self) -> float:
        return float(self.counts[self.position])

    @override
    def value(self) -> bytes:
        return self.format.encode(self.positions(self.id())) if self.positions else b""

    @override
    def supports_block_quality(self) -> bool:
        return False

    @override
    def max_quality(self) -> float:
        """Return infinity: no score bound is stored, so Whoosh must not prune the matcher."""
        return float("inf")

    block_quality = max_quality

    @override
    def skip_to_quality(self, minquality: float) -> int:
        return 0
