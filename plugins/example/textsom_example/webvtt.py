import html
import re
from collections.abc import Iterator
from itertools import batched
from pathlib import Path

import polars as pl

from textsom import TextsomError

CUE = re.compile(r"^([\d:.]+)[ \t]+-->.*\n((?:.+\n?)+)", re.MULTILINE)
VOICE = re.compile(r"<v\S*\s+([^>]+)>")
SCHEMA = dict.fromkeys(["start", "speaker", "text"], pl.String)


class WebVttSource:
    """Reads one row per cue of a WebVTT transcript: start time, speaker and text."""

    def __init__(self, batch_size: int = 5000) -> None:
        self.batch_size = batch_size

    def accepts(self, location: Path) -> bool:
        return location.suffix.lower() == ".vtt" and location.is_file()

    def read(self, location: Path) -> Iterator[pl.DataFrame]:
        transcript = location.read_text("utf-8-sig", errors="replace")
        if not transcript.startswith("WEBVTT"):
            raise TextsomError(f"{location} is not a transcript: it must start with WEBVTT.")
        rows = (parse_cue(*match.groups()) for match in CUE.finditer(transcript))
        for batch in batched(rows, self.batch_size, strict=False):
            yield pl.DataFrame(list(batch), SCHEMA)


def parse_cue(start: str, payload: str) -> dict[str, str | None]:
    voice = VOICE.search(payload)
    text = html.unescape(re.sub(r"<[^<>]*>", "", payload)).strip()
    return {"start": start, "speaker": voice[1] if voice else None, "text": text}
