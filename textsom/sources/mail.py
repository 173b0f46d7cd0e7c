"""E-mail messages to text, and mbox files to messages."""

import re
from collections import Counter
from collections.abc import Iterator
from email import message_from_bytes, policy
from email.parser import BytesHeaderParser
from functools import partial
from itertools import chain, pairwise
from pathlib import Path
from typing import Any

import xxhash
lazy from xopen import xopen

from textsom.sources import limits, streams
from textsom.sources.conversion import ConversionError, ConvertedDocument
from textsom.sources.web_pages import convert_html

_HEADER_LINE = re.compile(rb"[!-9;-~]+:")
_ENVELOPE_LINE = re.compile(rb"From (?:\s*$|\S.* \d\d?:\d\d.*\d{4})")
"""An mbox `From ` line has a time and a year (RFC 4155), or nothing, and precedes a header."""
_ESCAPED_LINE = re.compile(rb">+From ")
_FLOWED_BREAK = re.compile(r"^(?!>|-- $)(.*) \n(?![>\n])", re.MULTILINE)
_MAX_STUB_LENGTH = 300
"""A shorter plain alternative may only tell the reader to view the HTML one."""
_CHARSET_SUPERSETS = {"iso-8859-1": "cp1252"}
_ENCRYPTED_TYPES = ("multipart/encrypted", "application/pkcs7-mime", "application/x-pkcs7-mime")


def convert_message(data: bytes) -> ConvertedDocument:
    """Extract a message's subject, body, correspondents and date, and its attachments' names."""
    message = message_from_bytes(data.removeprefix(b"\xef\xbb\xbf"), policy=policy.default)
    if not any(name in message for name in ("From", "Subject", "Date", "To")):
        raise ConversionError("has no e-mail headers")
    if message.get_content_type() in _ENCRYPTED_TYPES:
        raise ConversionError("is encrypted. Save a decrypted copy")
    date = getattr(message["Date"], "datetime", None)
    attachments = (part.get_filename() for part in message.walk())
    return ConvertedDocument(
        _get_header(message, "Subject"),
        _read_body(message),
        {
            "author": _get_header(message, "From"),
            "date": date and date.isoformat(),
            "to": _get_header(message, "To"),
            "attachments": "; ".join(filter(None, attachments)),
        },
    )


def iter_messages(file: Path) -> Iterator[tuple[str, bytes]]:
    """Yield each message of an mbox file, with a key that is unique within the file.

    The key is the Message-ID, or else a hash, so it does not depend on the message's position.
    """
    key_counts: Counter[str] = Counter()
    for data in _split_mailbox(file):
        header = str(BytesHeaderParser().parsebytes(data[: 1 << 16]).get("Message-ID", ""))
        key = "".join(header.split()).strip("<>") or xxhash.xxh3_64_hexdigest(data)
        key_counts[key] += 1
        yield key if key_counts[key] == 1 else f"{key}-{key_counts[key]}", data


def _split_mailbox(file: Path) -> Iterator[bytes]:
    """Stream the messages; the `mailbox` module reads neither compressed nor read-only streams."""
    message: bytearray | None = None
    with file.open("rb") as raw_file, xopen(raw_file, "rb", threads=0) as stream:
        lines = iter(partial(stream.readline, limits.MAX_FILE_BYTES), b"")
        for line, following in pairwise(chain(lines, [b""])):
            if line.startswith(b"From ") and (
                message is None
                or (_ENVELOPE_LINE.match(line[:300]) and _HEADER_LINE.match(following))
            ):
                if message:
                    yield bytes(message).rstrip(b"\r\n")
                message = bytearray()
            elif message is not None:
                message += line[1:] if _ESCAPED_LINE.match(line) else line
                if len(message) > limits.MAX_FILE_BYTES:
                    raise ConversionError(
                        f"has a message of over {limits.MAX_FILE_BYTES >> 20} MiB"
                    )
            elif line.strip():
                raise ConversionError("is not an mbox file: it does not start with a From line")
    if message:
        yield bytes(message).rstrip(b"\r\n")


def _get_header(message: Any, name: str) -> str:
    """Decode a header. Old clients write it in the body's charset instead of encoded words."""
    value = next((value for key, value in message.raw_items() if key.lower() == name.lower()), "")
    if not value.isascii():
        data = value.encode("utf-8", "surrogateescape")
        value = _decode_text(data, next(filter(None, message.get_charsets()), "utf-8"))
    return " ".join(str(policy.default.header_fetch_parse(name, value)).split())


def _decode_text(data: bytes, charset: str) -> str:
    try:
        return data.decode(_CHARSET_SUPERSETS.get(charset, charset))
    except LookupError, UnicodeDecodeError:  # mail clients mislabel charsets
        return data.decode(streams.select_encoding(data, None), "replace")


def _read_body(part: Any) -> str:
    """Return the text that a mail client shows: all inline parts, and forwarded messages."""
    if part.get_content_type() == "message/rfc822":
        messages = part.get_payload()
        return "".join(f"{_get_header(m, 'Subject')}\n\n{_read_body(m)}" for m in messages).strip()
    if part.is_attachment():
        return ""
    if not part.is_multipart():
        return _read_text_part(part)
    texts = filter(None, map(_read_body, part.iter_parts()))
    if part.get_content_subtype() != "alternative":
        return "\n\n".join(texts)
    plain = next(texts, "")
    rich = next(texts, "") if len(plain) < _MAX_STUB_LENGTH else ""
    return rich if len(rich) > 2 * len(plain) else plain


def _read_text_part(part: Any) -> str:
    content_type = part.get_content_type()
    # A multipart body is a single text if its boundary is missing.
    if not content_type.startswith(("text/plain", "text/html", "multipart/")):
        return ""
    text = _decode_text(part.get_payload(decode=True), part.get_content_charset("utf-8"))
    text = streams.normalize_newlines(text)
    if content_type == "text/html":
        return convert_html(text, is_message=True).text
    if str(part.get_param("format")).lower() == "flowed":  # RFC 3676
        deletes_space = str(part.get_param("delsp")).lower() == "yes"
        text = _FLOWED_BREAK.sub(r"\1" if deletes_space else r"\1 ", text)
    return text.strip()
