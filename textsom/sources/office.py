"""Word, PowerPoint and OpenDocument text files to text."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from io import BytesIO
from typing import Any
from xml.etree import ElementTree
from zipfile import ZipFile

lazy import docx
lazy import pptx

from textsom.sources import limits
from textsom.sources.conversion import (
    PAGE_BREAK,
    Block,
    ConversionError,
    ConvertedDocument,
    format_blocks,
    select_title,
)

_OLE_SIGNATURE = b"\xd0\xcf\x11\xe0"
_ENCRYPTED = "is encrypted. Save a copy without the password"
_WORD = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"
_ODF = "{urn:oasis:names:tc:opendocument:xmlns:%s:1.0}"
_MAX_PAGE_LENGTH = 5_000
"""A longer text between two manual page breaks must have flowed onto further pages."""
_WORD_SKIPPED = ("del", "moveFrom", "Fallback", "pPr", "rPr")
_WORD_CHARACTERS = {"tab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
_WORD_TOC_STYLE = re.compile(r"(?i)(?:toc|contents) ?\d")
_ODF_SKIPPED = ("tracked-changes", "annotation", "note-citation", "binary-data")
_ODF_CHARACTERS = {"s": " ", "tab": "\t", "line-break": "\n", "soft-page-break": PAGE_BREAK}
_ROW_NAMES = ("tr", "table-row")
_CELL_NAMES = ("tc", "sdt", "customXml", "table-cell")
_SLIDE_MARGINS = ("dt", "ftr", "sldNum")
"""The placeholder types of a slide's date, footer and number."""

type _ParagraphReader = Callable[[Any, list[Any]], Block]
"""Converts a paragraph, and appends the elements of its notes and text boxes to the list."""


def convert_docx(data: bytes) -> ConvertedDocument:
    """Extract a Word document's body and notes, with its tracked changes accepted."""
    archive = _open_archive(data)
    document = docx.Document(BytesIO(data))
    body = document.element.body
    levels = {style.style_id: _get_style_level(style) for style in document.styles}
    toc_styles = {s.style_id for s in document.styles if _WORD_TOC_STYLE.fullmatch(s.name or "")}
    is_paginated = body.find(f".//{_WORD}lastRenderedPageBreak") is not None
    notes = {
        (f"{_get_local_name(note)}Reference", note.get(f"{_WORD}id")): note
        for name in {"word/footnotes.xml", "word/endnotes.xml"} & {*archive.namelist()}
        for note in ElementTree.fromstring(archive.read(name))
    }

    def read_paragraph(paragraph: Any, nested: list[Any]) -> Block:
        style = paragraph.find(f"{_WORD}pPr/{_WORD}pStyle")
        style_id = None if style is None else style.get(f"{_WORD}val")
        text = "".join(_iter_word_text(paragraph, is_paginated, notes, nested))
        if style_id in toc_styles and text[-1:].isdigit():
            return Block(PAGE_BREAK * text.count(PAGE_BREAK))
        level = _get_outline_level(paragraph)
        return Block(text, levels.get(style_id, 0) if level is None else level)

    blocks = list(_iter_blocks(body, read_paragraph, _WORD_SKIPPED))
    text = _format_pages(blocks, is_paginated)
    return _describe_office_document(document.core_properties, blocks, text)


def convert_pptx(data: bytes) -> ConvertedDocument:
    """Extract a presentation's text and speaker notes. A slide is a page, under its title."""
    _open_archive(data)
    presentation, blocks = pptx.Presentation(BytesIO(data)), []
    for slide in presentation.slides:
        # python-pptx ignores a shape that has a fallback, such as any text with an equation.
        for choice in slide.element.findall(".//{*}AlternateContent/{*}Choice[1]"):
            for element in list(choice):
                choice.getparent().addprevious(element)
        title = slide.shapes.title
        if title is not None and title.has_text_frame:
            blocks.append(Block(title.text_frame.text, 1))
        blocks += _iter_shape_blocks([shape for shape in slide.shapes if shape != title])
        blocks += _iter_diagram_blocks(slide)
        if slide.has_notes_slide and (notes := slide.notes_slide.notes_text_frame) is not None:
            blocks.append(Block(notes.text))
        blocks.append(Block(PAGE_BREAK))
    text = format_blocks(blocks).replace("\v", "\n")  # python-pptx's line break
    return _describe_office_document(presentation.core_properties, blocks, text)


def convert_odt(data: bytes) -> ConvertedDocument:
    """Extract an OpenDocument text's body and notes, with its tracked changes accepted."""
    archive = _open_archive(data)
    names = archive.namelist()
    if "META-INF/manifest.xml" in names and b"encryption-data" in archive.read(
        "META-INF/manifest.xml"
    ):
        raise ConversionError(_ENCRYPTED)
    content = ElementTree.fromstring(archive.read("content.xml"))
    page_break_styles, title_styles = set(), {"Title"}
    for style in content.iterfind(".//{*}style"):
        name = style.get(_ODF % "style" + "name", "")
        if any(child.get(_ODF % "xsl-fo-compatible" + "break-before") == "page" for child in style):
            page_break_styles.add(name)
        if style.get(_ODF % "style" + "parent-style-name") == "Title":
            title_styles.add(name)

    def read_paragraph(paragraph: Any, nested: list[Any]) -> Block:
        style_name = paragraph.get(_ODF % "text" + "style-name", "")
        is_heading = _get_local_name(paragraph) == "h" or style_name in title_styles
        level = int(paragraph.get(_ODF % "text" + "outline-level", 1)) if is_heading else 0
        text = "".join(_iter_odf_text(paragraph, nested))
        return Block(PAGE_BREAK * (style_name in page_break_styles) + text, level)

    for contents in content.findall(".//{*}table-of-content"):
        contents[:] = contents.findall(".//{*}soft-page-break")
    blocks = list(_iter_blocks(content.findall("{*}body"), read_paragraph, _ODF_SKIPPED))
    meta = ElementTree.fromstring(archive.read("meta.xml") if "meta.xml" in names else "<meta/>")
    return ConvertedDocument(
        select_title(meta.findtext(".//{*}title"), blocks),
        _format_pages(blocks, content.find(".//{*}soft-page-break") is not None),
        {
            "author": meta.findtext(".//{*}initial-creator") or meta.findtext(".//{*}creator"),
            "date": (meta.findtext(".//{*}creation-date") or meta.findtext(".//{*}date") or "")[
                :10
            ],
        },
    )


def _open_archive(data: bytes) -> ZipFile:
    """Open a ZIP container whose declared sizes, which `zipfile` enforces, are within limits."""
    if data.startswith(_OLE_SIGNATURE):
        is_encrypted = "EncryptedPackage".encode("utf-16-le") in data
        raise ConversionError(
            _ENCRYPTED if is_encrypted else "has the Office 97 format. Save it in the current one"
        )
    archive = ZipFile(BytesIO(data))
    members = archive.infolist()
    xml_members = [member for member in members if member.filename.endswith((".xml", ".rels"))]
    for description, group, limit in (
        ("XML", xml_members, limits.MAX_XML_BYTES),
        ("data", members, limits.MAX_EXPANDED_BYTES),
    ):
        if (size := sum(member.file_size for member in group)) > limit:
            raise ConversionError(
                f"expands to {size >> 20:,} MiB of {description}; the limit is {limit >> 20:,} MiB"
            )
    return archive


def _describe_office_document(
    properties: Any, blocks: Sequence[Block], text: str
) -> ConvertedDocument:
    # The libraries substitute these titles, and the current time, for missing properties.
    is_placeholder = properties.title in ("Word Document", "PowerPoint Presentation")
    date = properties.created and properties.created.date().isoformat()
    return ConvertedDocument(
        select_title("" if is_placeholder else properties.title, blocks),
        text,
        {"author": properties.author, "date": date},
    )


def _format_pages(blocks: Sequence[Block], is_paginated: bool) -> str:
    """Format `blocks`, without page breaks if they would give wrong page numbers.

    `is_paginated` says whether the word processor saved its automatic page breaks.
    """
    text = format_blocks(blocks)
    pages = text.split(PAGE_BREAK)
    if is_paginated or (len(pages) > 1 and max(map(len, pages)) <= _MAX_PAGE_LENGTH):
        return text + PAGE_BREAK
    return format_blocks(Block(text.replace(PAGE_BREAK, "\n"), level) for text, level in blocks)


def _get_local_name(element: Any) -> str:
    return str(element.tag).rpartition("}")[2]


def _iter_blocks(
    elements: Iterable[Any], read_paragraph: _ParagraphReader, skipped: Sequence[str]
) -> Iterator[Block]:
    """Yield the paragraphs in document order, each followed by its notes and text boxes."""
    for element in elements:
        name = _get_local_name(element)
        if name in ("p", "h"):
            nested: list[Any] = []
            yield read_paragraph(element, nested)
            yield from _iter_blocks(nested, read_paragraph, skipped)
        elif name == "soft-page-break":
            yield Block(PAGE_BREAK)
        elif name in _ROW_NAMES:
            cells = (cell for cell in element if _get_local_name(cell) in _CELL_NAMES)
            yield from _join_cells([[*_iter_blocks(c, read_paragraph, skipped)] for c in cells])
        elif name not in skipped:
            yield from _iter_blocks(element, read_paragraph, skipped)


def _join_cells(cells: Sequence[Sequence[Block]]) -> list[Block]:
    """Return a table row as one block, unless it has a heading and so only lays out the page."""
    texts = [" ".join(block.text for block in cell) for cell in cells]
    # Each cell of a row repeats the page break that precedes or crosses the row.
    breaks = PAGE_BREAK * max((text.count(PAGE_BREAK) for text in texts), default=0)
    blocks = [Block(text.replace(PAGE_BREAK, ""), level) for cell in cells for text, level in cell]
    if any(block.level for block in blocks):
        return [Block(breaks), *blocks]
    return [Block(breaks + " | ".join(" ".join(text.split()) for text in texts).rstrip(" |"))]


def _get_outline_level(element: Any) -> int | None:
    """Return the heading level of a Word paragraph or style; outline level 9 is body text."""
    level = element.find(f"{_WORD}pPr/{_WORD}outlineLvl")
    return None if level is None else (int(level.get(f"{_WORD}val")) + 1) % 10


def _get_style_level(style: Any) -> int:
    visited = set()
    while style is not None and style.style_id not in visited:
        visited.add(style.style_id)
        if (level := _get_outline_level(style.element)) is not None:
            return level
        if match := re.fullmatch(r"(?i)heading (\d)|title", style.name or ""):
            return int(match[1] or 1)
        style = getattr(style, "base_style", None)
    return 0


def _iter_word_text(
    parent: Any, is_paginated: bool, notes: dict[tuple[str, Any], Any], nested: list[Any]
) -> Iterator[str]:
    """Yield the text under `parent`, and move its text boxes and its `notes` to `nested`."""
    for element in parent:
        name = _get_local_name(element)
        if name == "t":
            yield element.text or ""
        elif name == "lastRenderedPageBreak" or (
            name == "br" and not is_paginated and element.get(f"{_WORD}type") == "page"
        ):
            yield PAGE_BREAK
        elif name == "txbxContent":
            nested.append(element)
        elif name in ("footnoteReference", "endnoteReference"):
            nested.extend(notes.pop((name, element.get(f"{_WORD}id")), ()))
        elif name not in _WORD_SKIPPED:
            yield _WORD_CHARACTERS.get(name, "")
            yield from _iter_word_text(element, is_paginated, notes, nested)


def _iter_odf_text(parent: Any, nested: list[Any]) -> Iterator[str]:
    """Yield the text under `parent`, and append the paragraphs within it to `nested`."""
    yield re.sub(r"[ \t\r\n]+", " ", parent.text or "")
    for element in parent:
        name = _get_local_name(element)
        if name in ("p", "h", "note-body", "text-box"):
            nested.append(element)
        elif name not in _ODF_SKIPPED:
            padding = " " * (name in ("title", "desc"))  # of an image
            yield _ODF_CHARACTERS.get(name, padding)
            yield from _iter_odf_text(element, nested)
            yield padding
        yield re.sub(r"[ \t\r\n]+", " ", element.tail or "")


def _iter_diagram_blocks(slide: Any) -> Iterator[Block]:
    """Yield the text of each SmartArt diagram, which is stored outside its slide."""
    for relationship in slide.part.rels.values():
        if relationship.reltype.endswith("/diagramData"):
            paragraphs = ElementTree.fromstring(relationship.target_part.blob).iterfind(".//{*}p")
            yield Block("\n".join(filter(None, ("".join(p.itertext()) for p in paragraphs))))


def _iter_shape_blocks(shapes: Any) -> Iterator[Block]:
    for shape in shapes:
        if shape.is_placeholder and shape.placeholder_format.element.get("type") in _SLIDE_MARGINS:
            continue
        if shape.has_text_frame:
            yield Block(shape.text_frame.text)
        elif getattr(shape, "has_table", False):
            rows = (" | ".join(cell.text for cell in row.cells) for row in shape.table.rows)
            yield Block("\n".join(rows))
        else:
            yield from _iter_shape_blocks(getattr(shape, "shapes", ()))
