"""Decompression and decoding of text files."""

import codecs
import logging
from collections.abc import Iterator
from pathlib import Path

lazy import chardet
lazy from xopen import xopen

from textsom.errors import InputError, LimitError
from textsom.progress import ProgressTask, display_task
from textsom.sources import limits

log = logging.getLogger(__name__)

COMPRESSION_SUFFIXES = (".gz", ".zst", ".bz2", ".xz")
DETECTED_ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *(f"cp{number}" for number in (*range(1250, 1259), 874, 932, 949)),
    *("gb18030", "big5hkscs", "euc_jis_2004", "koi8-r", "mac-roman"),
)
"""Unicode, the code pages that Windows and Excel write, and the others still common on the web."""
_DETECTION_BYTES = 8 << 20


class EncodingError(InputError):
    """A file cannot be decoded."""


def get_format_suffix(location: Path) -> str:
    """Return the lower-case extension without compression: `.csv` for `A.CSV.gz`."""
    name = Path(location.name.lower())
    return (name.with_suffix("") if name.suffix in COMPRESSION_SUFFIXES else name).suffix


def normalize_newlines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def check_encoding(encoding: str) -> None:
    """Raise `InputError` unless `encoding` names a text codec."""
    try:
        "a".encode(encoding)
    except LookupError, ValueError:
        raise InputError(
            f"There is no encoding named {encoding!r}. Common ones are utf-8, cp1252 and utf-16."
        ) from None


def select_encoding(data: bytes, encoding: str | None) -> str:
    """Return the codec for `data`. `encoding` overrides the detected one, unless that is UTF-8."""
    if encoding is not None:
        check_encoding(encoding)
    detected = None
    # ASCII is no evidence, but chardet names a code page for it if it has a byte such as DEL.
    if not data[:_DETECTION_BYTES].isascii() or b"\0" in data[:_DETECTION_BYTES]:
        detected = chardet.detect(
            data,
            max_bytes=_DETECTION_BYTES,
            include_encodings=DETECTED_ENCODINGS,
            compat_names=False,
        )["encoding"]
    if detected in ("utf-8", "utf-8-sig"):
        return "utf-8"
    return codecs.lookup(encoding or ("utf-8" if detected in ("ascii", None) else detected)).name


def report_encoding(input_name: object, selected: str, requested: str | None) -> None:
    """Log the `selected` encoding, unless it is the `requested` one, which defaults to UTF-8."""
    if selected != codecs.lookup(requested or "utf-8").name:
        hint = "" if requested else " If accented letters are wrong, specify --encoding."
        log.warning("%s: decoded as %s.%s", input_name, selected, hint)


def decode_bytes(data: bytes, input_name: object, encoding: str, first_line: int = 1) -> str:
    """Decode `data`, which starts at `first_line`, or raise `EncodingError` with the line."""
    try:
        return data.decode(encoding)
    except UnicodeDecodeError as error:
        line = first_line + data.count(b"\n", 0, error.start)
        detail = f"line {line:,} has the byte 0x{data[error.start]:02X}"
        raise _create_encoding_error(input_name, encoding, detail) from None


def decode_text(data: bytes, input_name: object, encoding: str | None = None) -> str:
    """Decode a whole input without its BOM, and report its encoding. See `select_encoding`."""
    selected = select_encoding(data, encoding)
    report_encoding(input_name, selected, encoding)
    return decode_bytes(data, input_name, selected).removeprefix("\ufeff")


def _create_encoding_error(input_name: object, encoding: str, detail: str) -> EncodingError:
    return EncodingError(
        f"{input_name} is not text in the encoding {encoding}: {detail}. Save it as UTF-8, or "
        "specify its encoding with --encoding (in a survey specification, the key `encoding`)."
    )


def iter_raw_blocks(location: Path, block_size: int) -> Iterator[bytes]:
    """Yield the decompressed content in blocks of `block_size` bytes."""
    try:
        task = ProgressTask(location.name, location.stat().st_size or None)
        with (
            location.open("rb") as file,
            xopen(file, "rb", threads=0) as stream,
            display_task(task),
        ):
            while block := stream.read(block_size):
                if task.total and file.seekable():
                    task.completed = file.tell()
                yield block
    except MemoryError, PermissionError, FileNotFoundError:
        raise
    except Exception as error:  # each decompressor raises different exception types
        raise InputError(f"{location} is corrupt or truncated ({error}). Copy it again.") from error


def read_bytes(location: Path, max_bytes: int) -> bytes | None:
    """Read and decompress a whole file. Return None if it exceeds `max_bytes`."""
    blocks, size = [], 0
    for block in iter_raw_blocks(location, 1 << 20):
        blocks.append(block)
        size += len(block)
        if size > max_bytes:
            return None
    return b"".join(blocks)


def read_text(location: Path, encoding: str | None, max_bytes: int) -> str | None:
    """Read a whole file as text. Return None if it exceeds `max_bytes`."""
    data = read_bytes(location, max_bytes)
    return None if data is None else decode_text(data, location, encoding)


def iter_line_blocks(
    location: Path, encoding: str | None, block_size: int | None = None
) -> Iterator[bytes]:
    """Yield a text file as UTF-8 blocks, without a BOM.

    Parameters
    ----------
    location : Path
        The file, optionally compressed.
    encoding : str or None
        See `select_encoding`. UTF-8 is not validated here: `decode_bytes` does that.
    block_size : int, optional
        The approximate size of a block in bytes; `limits.BATCH_BYTES` by default.

    Yields
    ------
    bytes
        Whole lines.
    """
    stream = _iter_utf8_blocks(location, encoding, block_size or limits.BATCH_BYTES)
    block = next(stream, b"").removeprefix(codecs.BOM_UTF8)
    line_parts: list[bytes] = []
    line_length = 0
    for next_block in stream:
        # Ignore a final CR, which may be the first byte of a CRLF that spans two blocks.
        if end := block.rfind(b"\n") + 1 or block.rfind(b"\r", 0, -1) + 1:
            yield b"".join([*line_parts, memoryview(block)[:end]])
            line_parts, line_length = [], 0
        line_parts.append(block[end:])
        line_length += len(block) - end
        if not end and line_length + len(next_block.partition(b"\n")[0]) > limits.MAX_LINE_BYTES:
            raise LimitError(
                f"{location} has a line of more than {limits.MAX_LINE_BYTES >> 20} MiB, which is "
                "the limit. Put each row on a line of its own."
            )
        block = next_block
    if last_block := b"".join([*line_parts, block]):
        yield last_block


def _iter_utf8_blocks(location: Path, encoding: str | None, block_size: int) -> Iterator[bytes]:
    # chardet needs one byte past its window to know that the last character may be incomplete.
    selected = select_encoding(next(iter_raw_blocks(location, _DETECTION_BYTES + 1), b""), encoding)
    report_encoding(location, selected, encoding)
    blocks = iter_raw_blocks(location, block_size)
    try:
        yield from (
            blocks if selected == "utf-8" else map(str.encode, codecs.iterdecode(blocks, selected))
        )
    except UnicodeError as error:
        raise _create_encoding_error(location, selected, str(error)) from None
