"""Readers that turn files, directories and data frames into batches of rows."""

from textsom.hookspecs import Components, hookimpl

REPLACEABLE_SOURCES = ("pdf", "docx", "pptx", "odt", "eml", "mbox")
"""A plugin may register one of these names, and replaces the built-in source."""


@hookimpl
def textsom_sources() -> Components:
    return {
        "pdf": "textsom.sources.files:PdfSource",
        "docx": "textsom.sources.files:DocxSource",
        "pptx": "textsom.sources.files:PptxSource",
        "odt": "textsom.sources.files:OdtSource",
        "eml": "textsom.sources.files:EmlSource",
        "mbox": "textsom.sources.files:MboxSource",
        "csv": "textsom.sources.delimited:CsvSource",
        "jsonl": "textsom.sources.records:JsonLinesSource",
        "json": "textsom.sources.records:JsonSource",
        "parquet": "textsom.sources.binary:ParquetSource",
        "excel": "textsom.sources.excel:ExcelSource",
        "spss": "textsom.sources.binary:SpssSource",
        "files": "textsom.sources.files:FilesSource",
        "lines": "textsom.sources.files:LinesSource",
    }
