"""String arrays whose bytes are stored in independent Zstandard frames with one dictionary."""

import threading
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import zstandard

from textsom.kernels.string_arrays import StringArray, compute_row_starts

BLOCK_BYTES = 4 << 10
"""A hit decompresses one block or two. On arXiv abstracts, twice this size would save only 1%."""
_COMPRESSION_LEVEL = 3
_CACHED_BLOCK_COUNT = 2048
_MAX_DICTIONARY_BYTES, _BYTES_PER_DICTIONARY_BYTE, _TRAINING_BLOCK_COUNT = 32 << 10, 32, 200


def compress_bytes(data: np.ndarray) -> dict[str, np.ndarray]:
    """Return the parts of a `CompressedBytes` for the uint8 array `data`."""
    view = data.data
    blocks: Any = [view[start : start + BLOCK_BYTES] for start in range(0, len(data), BLOCK_BYTES)]
    dictionary = _train_dictionary(blocks)
    compressor = zstandard.ZstdCompressor(_COMPRESSION_LEVEL, dictionary, write_dict_id=False)
    # One call per block would wait for the GIL 250 times per MB while the main thread analyzes.
    buffers = compressor.multi_compress_to_buffer(blocks)
    frames: list[Any] = [buffers[index] for index in range(len(blocks))]
    parts = {
        "frames": np.frombuffer(bytearray().join(frames), np.uint8),
        "frame_starts": compute_row_starts(list(map(len, frames))),
    }
    if content := bytearray(dictionary.as_bytes()):
        parts["dictionary"] = np.frombuffer(content, np.uint8)
    return parts


def _train_dictionary(blocks: Sequence[memoryview]) -> zstandard.ZstdCompressionDict:
    """Train on evenly spaced blocks. The dictionary is empty if they are too few for training."""
    size = min(_MAX_DICTIONARY_BYTES, len(blocks) * BLOCK_BYTES // _BYTES_PER_DICTIONARY_BYTE)
    samples: Any = list(map(bytes, blocks[:: 1 + len(blocks) // _TRAINING_BLOCK_COUNT]))
    try:
        # Fixed values of fastCover's parameters avoid its search over them.
        return zstandard.train_dictionary(size, samples, k=200, d=8, f=16, split_point=1.0, steps=1)
    except zstandard.ZstdError:
        return zstandard.ZstdCompressionDict(b"")


class _BlockDecompressor(threading.local):
    """A Zstandard decompressor is not thread-safe, so `__init__` runs once in each thread."""

    def __init__(self, frames: np.ndarray, starts: np.ndarray, dictionary: bytes) -> None:
        self._frames, self._starts = frames.data, starts.data
        self._context = zstandard.ZstdDecompressor(zstandard.ZstdCompressionDict(dictionary))

    def decompress_block(self, block: int) -> bytes:
        return self._context.decompress(self._frames[self._starts[block] : self._starts[block + 1]])


class CompressedBytes:
    """A byte sequence that decompresses blocks on demand, and caches the most recent ones."""

    def __init__(self, frames: np.ndarray, frame_starts: np.ndarray, dictionary: Any = b"") -> None:
        self.block_count = len(frame_starts) - 1
        self.block_size = zstandard.frame_content_size(frames.data)
        decompressor = _BlockDecompressor(frames, frame_starts, bytes(dictionary))
        self._decompress = decompressor.decompress_block
        self._read_block = lru_cache(_CACHED_BLOCK_COUNT)(self._decompress)

    def read_range(self, start: int, stop: int) -> bytes:
        first, offset = divmod(start, self.block_size)
        blocks = map(self._read_block, range(first, -(-stop // self.block_size)))
        return b"".join(blocks)[offset : offset + stop - start]

    def read_blocks(self, blocks: Sequence[int]) -> np.ndarray:
        """Concatenate `blocks`, of which only the last may be the sequence's last."""
        read = self._read_block if len(blocks) <= _CACHED_BLOCK_COUNT else self._decompress
        data, size = np.empty(len(blocks) * self.block_size, np.uint8), 0
        for content in map(read, blocks):
            data.data[size : size + len(content)] = content
            size += len(content)
        return data[:size]


class CompressedStringArray(StringArray):
    """A `StringArray` whose indexing and `take` decompress only the blocks that they need.

    The first access to `data` decompresses every block, and the result is retained.
    """

    __slots__ = ("_compressed", "_data")

    def __init__(self, compressed: CompressedBytes, starts: np.ndarray) -> None:
        self._compressed, self.starts = compressed, starts
        self._data: np.ndarray | None = None

    @property
    def data(self) -> np.ndarray:  # type: ignore[override]
        if self._data is None:
            self._data = self._compressed.read_blocks(range(self._compressed.block_count))
        return self._data

    def __getitem__(self, index: Any) -> Any:
        if self._data is not None or isinstance(index, slice):
            return super().__getitem__(index)
        index = range(len(self.starts) - 1)[index]
        get_start = self.starts.item
        return self._compressed.read_range(get_start(index), get_start(index + 1)).decode()

    def __reduce__(self) -> tuple[Any, ...]:
        return StringArray, (self.data, self.starts)

    def take(self, rows: Sequence[int] | np.ndarray) -> StringArray:
        if self._data is not None:
            return super().take(rows)
        rows = np.asarray(rows, np.int64)
        starts, stops = self.starts[rows], self.starts[rows + 1]
        block_size, size = self._compressed.block_size, self._compressed.block_count + 1
        first_blocks = starts // block_size
        # Count the rows that overlap each block, as the prefix sum of their boundaries.
        boundaries = np.bincount(first_blocks, minlength=size)
        boundaries -= np.bincount(-(-stops // block_size), minlength=size)
        blocks = np.flatnonzero(boundaries.cumsum())
        shifts = (first_blocks - blocks.searchsorted(first_blocks)) * block_size
        # With alternating starts and stops as offsets, the even strings are the requested rows.
        offsets = np.column_stack([starts - shifts, stops - shifts]).reshape(-1)
        strings = StringArray(self._compressed.read_blocks(blocks.tolist()), offsets)
        return strings.take(np.arange(0, len(offsets), 2))
