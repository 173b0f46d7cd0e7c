"""Sources with one document per file, per message of a mailbox, or per line."""

import logging
import os
from collections.abc import Iterator
from pathlib import Path

import polars as pl

from textsom.errors import InputError
from textsom.sources import limits, streams
from textsom.sources.conversion import ConversionError, ConvertedDocument, describe_failure
from textsom.sources.type_conversion import is_nonblank
lazy from textsom.sources.document_files import DocumentFiles
lazy from textsom.sources.mail import convert_message, iter_messages
lazy from textsom.sources.office import convert_docx, convert_odt, convert_pptx
lazy from textsom.sources.pdf import convert_pdf
lazy from textsom.sources.web_pages import convert_markdown, convert_rst, convert_web_page

log = logging.getLogger(__name__)

PLAIN_SUFFIXES = (".txt", ".text", ".rst")
MARKDOWN_SUFFIXES = (".md", ".markdown")
HTML_SUFFIXES = (".html", ".htm", ".xhtml")


def list_files(directory: Path) -> list[Path]:
    """List files recursively, except hidden files, Office lock files and collections."""

    def raise_error(error: OSError) -> None:
        raise error

    files = []
    for parent, subdirectories, names in os.walk(directory, onerror=raise_error):
        for name in subdirectories:
            if not name.startswith(".") and Path(parent, name).is_symlink():
                log.warning(
                    "%s is a symbolic link to a directory and was not followed.", Path(parent, name)
                )
        subdirectories[:] = [
            n for n in subdirectories if not n.startswith(".") and not n.endswith(".textsom")
        ]
        files += [Path(parent, name) for name in names if not name.startswith((".", "~$"))]
    return sorted(files)


class DocumentSource:
    """The base of the sources whose rows have the columns `id` (a path), `title` and `text`."""

    suffixes: tuple[str, ...] = ()

    def accepts(self, location: Path) -> bool:
        return streams.get_format_suffix(location) in self.suffixes and not location.is_dir()

    def read(self, location: Path) -> Iterator[pl.DataFrame]:
        if location.is_dir():
            return DocumentFiles(dict.fromkeys(list_files(location), self)).read(location)
        return DocumentFiles({location: self}, is_strict=True).read(location.parent)

    def iter_parts(self, file: Path) -> Iterator[tuple[str, bytes]]:
        """Yield each document's key within `file`, empty if it is the only one, and its bytes."""
        data = streams.read_bytes(file, limits.MAX_FILE_BYTES)
        if data is None:
            raise ConversionError(f"exceeds the limit of {limits.MAX_FILE_BYTES >> 20} MiB")
        yield "", data

    def convert(self, data: bytes, file: Path) -> ConvertedDocument:
        """Convert one part of `file`. A library may raise any exception for damaged `data`."""
        raise NotImplementedError


class FilesSource(DocumentSource):
    """One row per plain text, Markdown or HTML file."""

    suffixes = PLAIN_SUFFIXES + MARKDOWN_SUFFIXES + HTML_SUFFIXES

    def __init__(self, encoding: str | None = None) -> None:
        self.encoding = encoding

    def iter_parts(self, file: Path) -> Iterator[tuple[str, bytes]]:
        data = streams.read_bytes(file, limits.MAX_DOCUMENT_BYTES)
        if data is None:
            raise limits.create_document_size_error(str(file))
        yield "", data

    def convert(self, data: bytes, file: Path) -> ConvertedDocument:
        encoding = streams.select_encoding(data, self.encoding)
        text = streams.decode_bytes(data, file, encoding).removeprefix("\ufeff")
        text, suffix = streams.normalize_newlines(text), streams.get_format_suffix(file)
        if suffix in HTML_SUFFIXES:
            document = convert_web_page(text, is_xml=suffix == ".xhtml")
        elif suffix in MARKDOWN_SUFFIXES:
            document = convert_markdown(text)
        elif suffix == ".rst":
            document = convert_rst(text)
        else:
            document = ConvertedDocument("", text.strip())
        return ConvertedDocument(document.title, document.text, encoding=encoding)


class PdfSource(DocumentSource):
    """One row per PDF file that has a text layer."""

    suffixes = (".pdf",)

    def convert(self, data: bytes, file: Path) -> ConvertedDocument:
        return convert_pdf(data)


class DocxSource(DocumentSource):
    """One row per Word document."""

    suffixes = (".docx",)

    def convert(self, data: bytes, file: Path) -> ConvertedDocument:
        return convert_docx(data)


class PptxSource(DocumentSource):
    """One row per PowerPoint presentation."""

    suffixes = (".pptx",)

    def convert(self, data: bytes, file: Path) -> ConvertedDocument:
        return convert_pptx(data)


class OdtSource(DocumentSource):
    """One row per OpenDocument text."""

    suffixes = (".odt",)

    def convert(self, data: bytes, file: Path) -> ConvertedDocument:
        return convert_odt(data)


class EmlSource(DocumentSource):
    """One row per e-mail message file."""

    suffixes = (".eml",)

    def convert(self, data: bytes, file: Path) -> ConvertedDocument:
        return convert_message(data)


class MboxSource(EmlSource):
    """One row per message of a mailbox."""

    suffixes = (".mbox",)

    def iter_parts(self, file: Path) -> Iterator[tuple[str, bytes]]:
        return iter_messages(file)


class LinesSource:
    """One document per line, with no header. Used only with `--source lines`."""

    def __init__(self, encoding: str | None = None) -> None:
        self.encoding = encoding

    def accepts(self, location: Path) -> bool:
        return False

    def read(self, location: Path) -> Iterator[pl.DataFrame]:
        line = 1
        for block in streams.iter_line_blocks(location, self.encoding):
            text = streams.normalize_newlines(streams.decode_bytes(block, location, "utf-8", line))
            lines = pl.DataFrame({"text": text.removesuffix("\n").split("\n")})
            line += len(lines)
            rows = lines.filter(is_nonblank(pl.col("text")))
            if len(rows) < len(lines):
                log.warning("%s: skipped %s empty lines.", location, len(lines) - len(rows))
            yield rows


def read_document(file: Path, encoding: str | None = None) -> tuple[str, str]:
    """Read a file as one document, without its markup.

    Parameters
    ----------
    file : Path
        The file. Its extension determines the format, which is plain text by default.
    encoding : str, optional
        Detected by default.

    Returns
    -------
    title : str
        From the metadata or the first heading. Empty for plain text.
    text : str
        The content.
    """
    converters = PdfSource(), DocxSource(), PptxSource(), OdtSource(), EmlSource()
    source = next((item for item in converters if item.accepts(file)), FilesSource(encoding))
    try:
        [(_, data)] = source.iter_parts(file)
        document = source.convert(data, file)
    except Exception as error:
        raise InputError(describe_failure(str(file), error)) from error
    if document.encoding:
        streams.report_encoding(file, document.encoding, encoding)
    return document.title, document.text
