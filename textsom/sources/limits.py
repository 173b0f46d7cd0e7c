"""Input size limits and the batch size."""

from textsom.errors import LimitError

BATCH_BYTES = 112 << 20
MAX_DOCUMENT_BYTES = 16 << 20
MAX_FILE_BYTES = 256 << 20
"""Of a PDF, an office document or an e-mail message, images and attachments included."""
MAX_EXPANDED_BYTES = 512 << 20
MAX_XML_BYTES = 128 << 20
"""The decompressed sizes of all members of an office document's ZIP container, and of its XML."""
MAX_PDF_STREAM_BYTES = 64 << 20
"""The decompressed size of one stream of a PDF, other than an image or an attachment."""
MAX_PAGES = 20_000
MAX_LINE_BYTES = 256 << 20
MAX_JSON_BYTES = 1 << 30
MAX_COLUMNS = 20_000
MAX_CELLS = 100_000_000
"""Of a sheet or a batch of records, empty cells included, since each takes memory."""
MAX_SPARSE_SHEET_CELLS = 5_000_000
MIN_SHEET_FILL = 0.01


def check_columns(column_count: int, input_name: object) -> None:
    """Raise `LimitError` if `column_count` exceeds `MAX_COLUMNS`."""
    if column_count > MAX_COLUMNS:
        raise LimitError(
            f"{input_name} has {column_count:,} columns, and the limit is {MAX_COLUMNS:,}. "
            "Save a copy with only the columns that you need."
        )


def check_sheet_extent(
    row_count: int, column_count: int, filled_count: int, input_name: object
) -> None:
    """Raise `LimitError` if the range up to a sheet's last filled cell is too large to allocate."""
    cell_count = row_count * column_count
    is_sparse = filled_count < MIN_SHEET_FILL * cell_count
    if cell_count > (limit := MAX_SPARSE_SHEET_CELLS if is_sparse else MAX_CELLS):
        raise LimitError(
            f"{input_name} reaches column {column_count:,} and row {row_count:,} with "
            f"{filled_count:,} filled cells, past the limit of {limit:,} cells for such a sheet. "
            "Delete any stray cell far from the table, or save the sheet as CSV."
        )


def create_document_size_error(description: str) -> LimitError:
    """Create the error for a document that exceeds `MAX_DOCUMENT_BYTES`."""
    return LimitError(
        f"{description} exceeds the document size limit of {MAX_DOCUMENT_BYTES >> 20} MiB. "
        "Split it into chapters or pages."
    )
