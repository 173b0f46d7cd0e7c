"""PDF to text, with PDFium. Paragraphs and headings are inferred from the layout and bookmarks."""

import ctypes
import math
import re
import threading
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from io import BytesIO
from itertools import pairwise
from statistics import median
from typing import Any

lazy import pypdfium2 as pdfium
lazy from pypdfium2 import raw as pdfium_c

from textsom.sources import limits
from textsom.sources.conversion import (
    PAGE_BREAK,
    Block,
    ConversionError,
    ConvertedDocument,
    format_blocks,
    select_title,
)

_PDFIUM_LOCK = threading.Lock()
"""PDFium is not thread-safe, even across documents."""
_LINE = re.compile(r"\S[^\r\n]*")
_LINE_END_HYPHEN = re.compile("[\x02\ufffe]")
"""PDFium joins two lines with one of these where the first ends in a hyphen."""
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f]")
_SYMBOL_BULLET = re.compile("^[\uf000-\uf0ff](?= )")
"""Word processors take bullets from symbol fonts, which map to the private use area."""
_NOTE_MARK = re.compile(r"(?<=[^\W\d]{3})(?=\d{1,3}$)")
_STREAM_START = re.compile(rb"stream(?<!endstream)\r?\n")
_UNREAD_STREAM = re.compile(rb"/Subtype\s*/Image|/EmbeddedFile|/Params")
_SENTENCE_END = re.compile(r"[.!?:。][\"'”’)]*$")
_PLACEHOLDER_TITLE = re.compile(
    r"(?i)untitled|\(anonymous\)|microsoft word - .*|.*\.(docx?|dvi|pdf)"
)


@dataclass(frozen=True)
class LayoutParameters:
    """Set by hand from common typographic conventions; not tuned.

    Attributes
    ----------
    paragraph_gap : float
        A line starts a paragraph if it is this many times the usual distance below the previous.
    short_line : float
        A sentence ends a paragraph if its last line has under this fraction of the usual length.
    heading_size : float
        The minimum font size of a heading, relative to that of the body text.
    max_heading_length, max_numbering_length : int
        In characters: of a heading, and of a prefix such as "Chapter 12" that its bookmark lacks.
    min_margin_repeats, max_margin_length : int
        A page's first or last line is a running header or footer if it recurs on this many pages,
        and has at most this many characters.
    max_margin_lines : int
        The number of lines in a header or footer. Inner lines must recur on half of the pages.
    max_scan_length : int
        A page with an image and at most this many characters, such as a stamp, counts as scanned.
    """

    paragraph_gap: float = 1.2
    short_line: float = 0.7
    heading_size: float = 1.12
    max_heading_length: int = 300
    max_numbering_length: int = 12
    min_margin_repeats: int = 3
    max_margin_length: int = 100
    max_margin_lines: int = 3
    max_scan_length: int = 40


_LAYOUT = LayoutParameters()


@dataclass(slots=True)
class _Line:
    text: str
    page: int
    font_size: float
    first_baseline: float
    last_baseline: float


def convert_pdf(data: bytes) -> ConvertedDocument:
    """Extract a PDF's text, headings, page breaks, author and creation date."""
    _check_expansion(data)
    with _PDFIUM_LOCK, closing(_open_document(data)) as document:
        page_count, metadata = len(document), document.get_metadata_dict()
        if page_count > limits.MAX_PAGES:
            raise ConversionError(f"has {page_count:,} pages; the limit is {limits.MAX_PAGES:,}")
        pages, length = [], 0
        for index in range(page_count):
            pages.append(_read_lines(document, index))
            length += sum(len(line.text) for line in pages[-1])
            if length > limits.MAX_DOCUMENT_BYTES:
                raise limits.create_document_size_error("Its text")
        bookmarks = _read_bookmarks(document)
        scan_count = sum(_is_scanned(document, index, lines) for index, lines in enumerate(pages))
    if not length:
        raise ConversionError("has no text layer. If it is scanned, run OCR on it")
    blocks = list(_group_lines(_remove_margins(pages), bookmarks))
    title = "" if _PLACEHOLDER_TITLE.fullmatch(metadata["Title"]) else metadata["Title"]
    date = re.match(r"(?:D:)?(\d{4})(\d\d)(\d\d)", metadata["CreationDate"])
    text = format_blocks(blocks)
    return ConvertedDocument(
        select_title(title, blocks),
        text + PAGE_BREAK * (page_count - text.count(PAGE_BREAK)),
        {"author": metadata["Author"], "date": date and "-".join(date.groups())},
        warning=f"has no text layer on {scan_count} of {page_count} pages. Run OCR to index them"
        if 4 * scan_count > page_count
        else None,
    )


def _check_expansion(data: bytes) -> None:
    """Measure the unencrypted Flate streams, which PDFium would decompress without a limit."""
    total_size, view, limit = 0, memoryview(data), limits.MAX_PDF_STREAM_BYTES
    starts = [match.end() for match in _STREAM_START.finditer(data)]
    for previous, start, end in zip([0, *starts], starts, [*starts[1:], len(data)], strict=False):
        if _UNREAD_STREAM.search(data[previous:start].rpartition(b" obj")[2]):
            continue
        try:
            size = len(zlib.decompressobj().decompress(view[start:end], limit + 1))
        except zlib.error:  # another filter, or none
            continue
        total_size += size
        if size > limit or total_size > limits.MAX_EXPANDED_BYTES:
            raise ConversionError(
                f"expands past the limit of {limit >> 20} MiB for one stream, or "
                f"{limits.MAX_EXPANDED_BYTES >> 20} MiB for all"
            )


def _is_scanned(document: Any, page_index: int, lines: Sequence[_Line]) -> bool:
    if sum(len(line.text) for line in lines) > _LAYOUT.max_scan_length:
        return False
    with closing(document[page_index]) as page:
        return any(True for _ in page.get_objects([pdfium_c.FPDF_PAGEOBJ_IMAGE]))


def _open_document(data: bytes) -> Any:
    try:
        return pdfium.PdfDocument(BytesIO(data))
    except pdfium.PdfiumError as error:
        if error.err_code in (pdfium_c.FPDF_ERR_PASSWORD, pdfium_c.FPDF_ERR_SECURITY):
            raise ConversionError("is encrypted. Save a copy without the password") from None
        raise


def _read_lines(document: Any, page_index: int) -> list[_Line]:
    with closing(document[page_index]) as page, closing(page.get_textpage()) as text_page:
        matrix, x, y = pdfium_c.FS_MATRIX(), ctypes.c_double(), ctypes.c_double()
        handle = text_page.raw

        def measure_character(offset: int) -> tuple[float, float]:
            """Return the font size and the baseline, in page units."""
            index = pdfium_c.FPDFText_GetCharIndexFromTextIndex(handle, offset)
            pdfium_c.FPDFText_GetMatrix(handle, index, matrix)
            pdfium_c.FPDFText_GetCharOrigin(handle, index, x, y)
            scale = math.hypot(matrix.c, matrix.d)
            return round(pdfium_c.FPDFText_GetFontSize(handle, index) * scale, 1), y.value

        lines = []
        for match in _LINE.finditer(text_page.get_text_range(errors="replace")):
            text = match[0].rstrip()
            first_size, first_baseline = measure_character(match.start())
            last_size, last_baseline = measure_character(match.start() + len(text) - 1)
            text = _CONTROL.sub(" ", _LINE_END_HYPHEN.sub("-\n", text)).strip()
            text = _SYMBOL_BULLET.sub("•", text)
            if last_size < first_size and last_baseline > first_baseline:  # a superscript
                text = _NOTE_MARK.sub(" ", text)
            size = min(first_size, last_size)
            lines.append(_Line(text, page_index, size, first_baseline, last_baseline))
        return [line for line in lines if line.text]


def _read_bookmarks(document: Any) -> dict[int, dict[str, int]]:
    """Return the heading level of each normalized bookmark title, by page index."""
    bookmarks: dict[int, dict[str, int]] = defaultdict(dict)
    for bookmark in document.get_toc():
        if (target := bookmark.get_dest()) and (key := _normalize_title(bookmark.get_title())):
            bookmarks[target.get_index()][key] = bookmark.level + 1
    return bookmarks


def _normalize_title(title: str) -> str:
    return re.sub(r"[\W_]", "", title.casefold())


def _find_body_size(lines: Sequence[_Line]) -> float:
    lengths: Counter[float] = Counter()
    for line in lines:
        lengths[line.font_size] += len(line.text)
    return lengths.most_common(1)[0][0]


def _remove_margins(pages: Sequence[list[_Line]]) -> list[_Line]:
    """Return all lines except running headers, footers and page numbers."""
    max_size = _find_body_size([line for page in pages for line in page]) * _LAYOUT.heading_size
    min_repeats = _LAYOUT.min_margin_repeats
    for _ in range(_LAYOUT.max_margin_lines):
        groups = _group_outer_lines(pages, max_size)
        # A page of one or two lines is no evidence, since these may be its content.
        removed = {
            id(line)
            for group in groups
            if sum(len(pages[line.page]) > 2 for line in group) >= min_repeats
            for line in group
        }
        pages = [[line for line in page if id(line) not in removed] for page in pages]
        min_repeats = max(min_repeats, len(pages) // 2 + 1)
    return [line for page in pages for line in page]


def _group_outer_lines(pages: Sequence[list[_Line]], max_size: float) -> list[list[_Line]]:
    """Group the pages' first and last lines, in drawing order and by position, by their text."""
    groups: dict[tuple[str, int | None], dict[int, _Line]] = defaultdict(dict)
    for page in filter(None, pages):
        by_position = sorted(page, key=lambda line: line.first_baseline)
        for line in (page[0], page[-1], by_position[0], by_position[-1]):
            if len(line.text) <= _LAYOUT.max_margin_length and line.font_size < max_size:
                # Only a page number may vary: "Invoice 1041" and "Invoice 2977" are content.
                groups[line.text, None][id(line)] = line
                template = re.sub(r"\d+", "0", line.text)
                for number in re.findall(r"\d{1,9}", line.text):
                    groups[template, int(number) - line.page][id(line)] = line
    return [list(group.values()) for group in groups.values()]


def _split_paragraphs(lines: Sequence[_Line]) -> list[list[_Line]]:
    body_size = _find_body_size(lines)
    gaps = [
        previous.last_baseline - line.first_baseline
        for previous, line in pairwise(lines)
        if previous.page == line.page and previous.font_size == line.font_size == body_size
    ]
    usual_gap = median([gap for gap in gaps if gap > 0] or [body_size])
    max_gap = _LAYOUT.paragraph_gap * usual_gap / (body_size or 1)
    min_length = _LAYOUT.short_line * median(len(line.text) for line in lines)
    paragraphs = [[lines[0]]]
    for previous, line in pairwise(lines):
        small, large = sorted((previous.font_size, line.font_size))
        is_new_page = line.page != previous.page
        is_short = len(previous.text) < min_length
        if (
            large >= max(small, body_size) * _LAYOUT.heading_size
            or (not is_new_page and previous.last_baseline - line.first_baseline > max_gap * large)
            or (is_new_page and (is_short or not line.text[0].islower()))
            or (is_short and _SENTENCE_END.search(previous.text))
        ):
            paragraphs.append([])
        paragraphs[-1].append(line)
    return paragraphs


def _group_lines(lines: Sequence[_Line], bookmarks: dict[int, dict[str, int]]) -> Iterator[Block]:
    """Yield paragraphs and headings. Bookmarks name the headings if any match; else font sizes."""
    paragraphs = _split_paragraphs(lines)
    levels = [_match_bookmark(paragraph, bookmarks) for paragraph in paragraphs]
    font_levels = _rank_font_sizes(paragraphs, _find_body_size(lines))
    if not any(levels):
        levels = font_levels
    elif font_levels[0] == 1:  # the document's title rarely has a bookmark
        levels[0] = 1
    page = 0
    for paragraph, level in zip(paragraphs, levels, strict=True):
        texts = []
        for line in paragraph:
            texts.append(PAGE_BREAK * (line.page - page) + line.text)
            page = line.page
        text = "\n".join(texts)
        yield Block(re.sub(r"-\n(?=[a-zà-ÿ])", "", text) if level else text, level)


def _match_bookmark(paragraph: Sequence[_Line], bookmarks: dict[int, dict[str, int]]) -> int:
    text = "".join(line.text for line in paragraph)
    if len(text) > _LAYOUT.max_heading_length or not (titles := bookmarks.get(paragraph[0].page)):
        return 0
    key = _normalize_title(text)
    for start in range(_LAYOUT.max_numbering_length + 1):
        if key[start:] in titles and (start == 0 or key[start - 1].isdigit()):
            return titles[key[start:]]
    return 0


def _rank_font_sizes(paragraphs: Sequence[Sequence[_Line]], body_size: float) -> list[int]:
    """Return each paragraph's heading level: 1 for the largest font, and 0 for body text."""
    sizes = [
        paragraph[0].font_size
        if paragraph[0].font_size >= body_size * _LAYOUT.heading_size
        and sum(len(line.text) for line in paragraph) <= _LAYOUT.max_heading_length
        else 0
        for paragraph in paragraphs
    ]
    levels = {size: rank for rank, size in enumerate(sorted({*sizes} - {0}, reverse=True), 1)}
    return [levels.get(size, 0) for size in sizes]
