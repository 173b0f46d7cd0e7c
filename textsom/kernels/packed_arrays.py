"""Bit-packed arrays, which are decoded block by block on first use.

A block is 128 values in frame-of-reference coding: a base, and each value's difference from it in
the fewest bits that hold the largest. A non-decreasing block stores the differences between
neighbours instead. Blocks are decoded into a zeroed buffer of the full size, so kernels read plain
arrays, and a single search decodes only the postings and the tokens that it reads.
"""

import math
import mmap
from typing import Any

import numpy as np

from textsom.kernels.compilation import kernel
from textsom.kernels.pointers import wrap_address
from textsom.kernels.thread_pool import fetch_and_increment, load_atomic

BLOCK_SIZE = 128
FIXED_POINT_SCALE = 512
"""A float32 array can be packed if its values are multiples of the reciprocal of this."""
_DELTA_FLAG = 128
"""Added to a block's bit width in `modes` if it stores the differences between neighbours."""
_WORDS_PER_BIT = BLOCK_SIZE // 32
_BLOCK_COUNT, _WORDS, _OFFSETS, _MODES, _BASES, _FLAGS, _BUFFER, _TYPE = range(8)
"""The fields of a descriptor. `_BLOCK_COUNT` becomes 0 when every block is decoded."""
_DESCRIPTOR_SIZE = 8
_INT32, _UINT16, _FLOAT32 = range(3)
_TYPE_CODES = {"uint16": _UINT16, "float32": _FLOAT32}


def pack_array(array: np.ndarray) -> dict[str, np.ndarray] | None:
    """Return the parts of a `PackedArray`, or None if packing would not be lossless.

    `array` must be non-empty. It can be packed if it has dtype uint16, int32 or int64 and values in
    the range of int32, or dtype float32 and fixed-point values.
    """
    if array.dtype.name not in ("uint16", "int32", "int64", "float32"):
        return None
    with np.errstate(invalid="ignore", over="ignore"):
        scaled = array * np.float32(FIXED_POINT_SCALE) if array.dtype == np.float32 else array
        values = np.require(scaled, np.int32, ["C", "W"])
        if not np.can_cast(scaled.dtype, np.int32) and not np.array_equal(values, scaled):
            return None
    block_count = math.ceil(array.size / BLOCK_SIZE)
    modes, bases = np.empty(block_count, np.uint8), np.empty(block_count, np.int32)
    words = np.empty(block_count * BLOCK_SIZE + 2, np.uint32)
    word_count = _pack_blocks(values.reshape(-1), modes, bases, words)
    words[word_count : word_count + 2] = 0  # the decoder reads two words at a time
    return {
        "words": words[: word_count + 2],
        "modes": modes,
        "bases": bases,
        "shape": np.array(array.shape, np.int64),
        "dtype": np.empty(0, array.dtype),
    }


class PackedArray:
    """A read-only array that decodes on demand. Its methods are thread-safe.

    It supports `np.asarray`, and indexing of its first axis by a slice, a mask or integers.

    Parameters
    ----------
    words, modes, bases, shape, dtype : ndarray
        The output of `pack_array`.

    Attributes
    ----------
    buffer : ndarray
        The decoded blocks, and zeros elsewhere. It has dtype int32 if `dtype` is int64.
    address : int
        The argument of `decode_range`. It is valid while this object is alive.
    """

    def __init__(
        self,
        words: np.ndarray,
        modes: np.ndarray,
        bases: np.ndarray,
        shape: np.ndarray,
        dtype: np.ndarray,
    ) -> None:
        self._parts = words, modes, bases, shape, dtype
        self.shape, self.dtype = tuple(shape.tolist()), dtype.dtype
        buffer_dtype = np.int32 if self.dtype == np.int64 else self.dtype
        # Unlike `np.zeros`, this requests no huge pages, of which one block would fault in 2 MB.
        size = len(modes) * BLOCK_SIZE * np.dtype(buffer_dtype).itemsize
        padded = np.frombuffer(mmap.mmap(-1, size, access=mmap.ACCESS_COPY), buffer_dtype)
        self.buffer = padded[: math.prod(self.shape)].reshape(self.shape)
        offsets = np.zeros(len(modes), np.int64)
        np.cumsum(modes[:-1] & (_DELTA_FLAG - 1), dtype=np.int64, out=offsets[1:])
        self._arrays = words, offsets, modes, bases, np.zeros(len(modes), np.int64), padded
        addresses = [array.ctypes.data for array in self._arrays]
        type_code = _TYPE_CODES.get(self.dtype.name, _INT32)
        self._descriptor = np.array([len(modes), *addresses, type_code], np.int64)
        self.address: int = self._descriptor.ctypes.data

    def __len__(self) -> int:
        return self.shape[0]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        if self._descriptor[_BLOCK_COUNT]:
            self.decode_ranges(np.array([0]), np.array([self.buffer.size]))
            self._descriptor[_BLOCK_COUNT] = 0
        return self.buffer.astype(dtype or self.dtype, copy=bool(copy))

    def __getitem__(self, index: slice | np.ndarray) -> np.ndarray:
        if isinstance(index, slice):
            starts, stops = np.array(index.indices(len(self))[:2])[:, None]
        else:
            rows = np.ravel(index)
            starts = np.flatnonzero(rows) if rows.dtype == bool else rows.astype(int) % len(self)
            stops = starts + 1
        row_size = self.buffer.size // len(self)
        return self.decode_ranges(starts * row_size, stops * row_size)[index]

    def __reduce__(self) -> tuple[Any, ...]:
        # A copy of the descriptor would hold the addresses of this object's arrays.
        return np.array, (np.asarray(self),)

    def copy_undecoded(self) -> PackedArray:
        """Return the same array with an empty buffer, which is freed with the copy."""
        return PackedArray(*self._parts)

    def decode_ranges(self, starts: np.ndarray, stops: np.ndarray) -> np.ndarray:
        """Decode the given ranges of flat indices, and return `buffer`."""
        if self._descriptor[_BLOCK_COUNT]:
            _decode_ranges(self.address, np.array(starts, np.int64), np.array(stops, np.int64))
        return self.buffer


@kernel
def _pack_blocks(
    values: np.ndarray, modes: np.ndarray, bases: np.ndarray, words: np.ndarray
) -> np.int64:
    """Encode `values`, padded with the last one to whole blocks; return the number of words."""
    block, deltas = np.empty(BLOCK_SIZE, np.int64), np.zeros(BLOCK_SIZE, np.int64)
    word_count = np.uint64(0)
    for index in range(len(modes)):
        start = index * BLOCK_SIZE
        size = min(BLOCK_SIZE, len(values) - start)
        for i in range(size):
            block[i] = values[np.uint64(start + i)]
        for i in range(size, BLOCK_SIZE):
            block[i] = values[-1]
        low, high, min_delta, delta_bits = block[0], block[0], 0, 0
        for i in range(BLOCK_SIZE - 1):
            delta = deltas[i + 1] = block[i + 1] - block[i]
            low, high = min(low, block[i + 1]), max(high, block[i + 1])
            min_delta, delta_bits = min(min_delta, delta), delta_bits | delta
        is_delta, width = min_delta == 0, 0
        while (delta_bits if is_delta else high - low) >> width:
            width += 1
        modes[index], bases[index] = width + _DELTA_FLAG * is_delta, low
        bits, bit_count = np.uint64(0), np.uint64(0)
        for i in range(BLOCK_SIZE):
            bits |= np.uint64(deltas[i] if is_delta else block[i] - low) << bit_count
            words[word_count] = bits
            bit_count += np.uint64(width)
            flushed_bits = bit_count & np.uint64(32)  # branchless: 32 once a word is full
            word_count += flushed_bits >> np.uint64(5)
            bits >>= flushed_bits
            bit_count -= flushed_bits
    return np.int64(word_count)


@kernel
def decode_range(address: int, start: int, stop: int) -> None:
    """Decode the flat indices from `start` to `stop` of the `PackedArray` at `address`.

    Threads may decode a block concurrently, because they write only its final values.
    """
    descriptor = wrap_address(address, _DESCRIPTOR_SIZE, np.int64)
    block_count = load_atomic(descriptor, _BLOCK_COUNT)
    flags = wrap_address(descriptor[_FLAGS], block_count, np.int64)
    for block in range(start // BLOCK_SIZE, min(block_count, (stop - 1) // BLOCK_SIZE + 1)):
        if load_atomic(flags, block):
            continue
        offset = wrap_address(descriptor[_OFFSETS], block_count, np.int64)[block]
        mode = wrap_address(descriptor[_MODES], block_count, np.uint8)[block]
        base = np.int64(wrap_address(descriptor[_BASES], block_count, np.int32)[block])
        width, type_code = mode & (_DELTA_FLAG - 1), descriptor[_TYPE]
        words = wrap_address(
            descriptor[_WORDS] + 4 * _WORDS_PER_BIT * offset, _WORDS_PER_BIT * width + 2, np.uint32
        )
        output = descriptor[_BUFFER] + block * BLOCK_SIZE * (2 if type_code == _UINT16 else 4)
        for i in range(BLOCK_SIZE):
            word = np.uint64(i * width >> 5)
            pair = np.int64(words[word]) | np.int64(words[word + np.uint64(1)]) << 32
            value = base + (pair >> (i * width & 31) & (1 << width) - 1)
            base = value if mode >= _DELTA_FLAG else base
            if type_code == _INT32:
                wrap_address(output, BLOCK_SIZE, np.int32)[i] = value
            elif type_code == _UINT16:
                wrap_address(output, BLOCK_SIZE, np.uint16)[i] = value
            else:
                wrap_address(output, BLOCK_SIZE, np.float32)[i] = value / FIXED_POINT_SCALE
        fetch_and_increment(flags, block)


@kernel
def _decode_ranges(address: int, starts: np.ndarray, stops: np.ndarray) -> None:
    for index in range(len(starts)):
        decode_range(address, starts[index], stops[index])
