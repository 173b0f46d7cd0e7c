"""Ragged arrays and string arrays, packed into flat buffers for kernels and memory-mapped files.

A ragged array is two arrays in CSR layout: row i is ``values[starts[i]:starts[i + 1]]``.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
lazy import polars as pl

from textsom.kernels.compilation import kernel
lazy from textsom.kernels.compressed_strings import CompressedStringArray

_IDENTITY_ORDER = np.empty(0, np.int32)
_MAX_RADIX_SORT_BYTES, _MIN_RADIX_SORT_STRINGS = 70, 64
_CACHE_BYTES = 1 << 17
"""Chunks of this size stay in the CPU cache, and the allocator reuses their memory."""


def compute_row_starts(lengths: Any) -> np.ndarray:
    """Convert row lengths to `starts`: their prefix sums, beginning with 0."""
    starts = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, dtype=np.int64, out=starts[1:])
    return starts


def sort_unique(values: np.ndarray) -> np.ndarray:
    """Return `np.unique(values)`. Sorting is several times faster than NumPy's hash table."""
    values = np.sort(values)
    return values[np.append(True, values[1:] != values[:-1])[: len(values)]]


def gather_rows(
    starts: np.ndarray, values: np.ndarray, rows: Sequence[int] | np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the `starts` and `values` of the selected `rows` of a ragged array, in that order."""
    rows = np.ascontiguousarray(rows, np.int32)
    new_starts = np.empty(len(rows) + 1, np.int64)
    _gather_starts(starts, rows, new_starts)
    new_values = np.empty(new_starts[-1], values.dtype)
    _gather_values(starts, values, rows, new_values)
    return new_starts, new_values


@kernel
def _gather_starts(starts: np.ndarray, rows: np.ndarray, out: np.ndarray) -> None:
    out[0] = end = 0
    for i in range(len(rows)):
        end += starts[rows[i] + 1] - starts[rows[i]]
        out[i + 1] = end


@kernel
def _gather_values(
    starts: np.ndarray, values: np.ndarray, rows: np.ndarray, out: np.ndarray
) -> None:
    end = 0
    for row in rows:
        start, length = starts[row], starts[row + 1] - starts[row]
        for offset in range(length):  # unsigned indices let LLVM vectorise the copy
            out[np.uint64(end + offset)] = values[np.uint64(start + offset)]
        end += length


def concatenate_starts(parts: Iterable[np.ndarray]) -> np.ndarray:
    """Return the `starts` of the concatenation of several ragged arrays."""
    return compute_row_starts(np.concatenate([np.diff(starts) for starts in parts]))


class StringArray(Sequence[str]):
    """An immutable sequence of UTF-8 strings. Their byte order equals Python's string order.

    Parameters
    ----------
    data : ndarray of shape (byte_count,), uint8
        The concatenated strings.
    starts : ndarray of shape (string_count + 1,)
        Byte offsets into `data`.
    """

    __slots__ = ("data", "starts")

    def __init__(self, data: np.ndarray, starts: np.ndarray) -> None:
        self.data = data
        self.starts = starts

    @classmethod
    def from_strings(cls, strings: Iterable[str]) -> StringArray:
        """Pack `strings`. A lone surrogate is replaced with "?"."""
        if isinstance(strings, StringArray):
            return strings
        strings = list(strings)
        try:
            parts = list(map(str.encode, strings))
        except UnicodeEncodeError:
            parts = [string.encode(errors="replace") for string in strings]
        data = bytearray().join(parts)
        lengths = np.fromiter(map(len, parts), np.int64, len(parts))
        return cls(np.frombuffer(data, np.uint8), compute_row_starts(lengths))

    @classmethod
    def from_lines(cls, text: str) -> StringArray:
        """Pack the lines of `text`, each of which ends with a line feed."""
        data = np.frombuffer(text.encode(errors="replace"), np.uint8)
        line_ends = np.flatnonzero(data == ord("\n"))
        return cls(data[data != ord("\n")], np.append(0, line_ends - np.arange(len(line_ends))))

    @classmethod
    def from_words(cls, words: Sequence[str]) -> StringArray:
        """Like `from_strings`, but several times faster for many short strings."""
        packed = cls.from_lines("\n".join(words) + "\n")
        return packed if len(packed) == len(words) else cls.from_strings(words)

    def join_lines(self) -> str:
        """Return the strings as lines, each of which ends with a line feed."""
        return str(np.insert(self.data, self.starts[1:], ord("\n")), "utf-8")

    @classmethod
    def from_series(cls, series: pl.Series) -> StringArray:
        """Pack a Polars column of strings that has no nulls."""
        starts = compute_row_starts(series.str.len_bytes().to_numpy())
        data = np.empty(starts[-1], np.uint8)
        cells, step = series.cast(pl.Binary), 1 + _CACHE_BYTES * len(series) // (len(data) + 1)
        for row in range(0, len(series), step):
            chunk = b"".join(cells.slice(row, step).to_list())
            data[starts[row] : starts[row] + len(chunk)] = np.frombuffer(chunk, np.uint8)
        return cls(data, starts)

    @classmethod
    def concat(cls, parts: Sequence[StringArray]) -> StringArray:
        if len(parts) == 1:
            return parts[0]
        data = np.concatenate([part.data for part in parts])
        return cls(data, concatenate_starts(part.starts for part in parts))

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray], name: str) -> StringArray:
        data: Any = arrays[f"{name}.data"]
        array_type: Any = cls if isinstance(data, np.ndarray) else CompressedStringArray
        return array_type(data, arrays[f"{name}.starts"])

    def to_arrays(self, name: str) -> dict[str, np.ndarray]:
        return {f"{name}.data": self.data, f"{name}.starts": self.starts}

    def __len__(self) -> int:
        return len(self.starts) - 1

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return self.take(np.arange(*index.indices(len(self))))
        if index < 0:
            index = range(len(self))[index]
        return self.data[self.starts.item(index) : self.starts.item(index + 1)].tobytes().decode()

    def __iter__(self) -> Iterator[str]:
        data, spans = self.data.tobytes(), pairwise(self.starts.tolist())
        if data.isascii():
            text = data.decode()
            return iter([text[start:end] for start, end in spans])
        return iter([data[start:end].decode() for start, end in spans])

    def take(self, rows: Sequence[int] | np.ndarray) -> StringArray:
        starts, data = gather_rows(self.starts, self.data, rows)
        return StringArray(data, starts)

    def replace_rows(self, rows: Sequence[int] | np.ndarray, strings: StringArray) -> StringArray:
        """Return a copy in which `strings` replace the strings at `rows`."""
        lengths, order = np.diff(self.starts), np.argsort(rows)
        lengths[rows] = np.diff(strings.starts)
        data, pieces, offset = self.data, [], 0
        for row, index in zip(np.asarray(rows)[order].tolist(), order.tolist(), strict=True):
            replacement = strings.data[strings.starts[index] : strings.starts[index + 1]]
            pieces += [data[offset : self.starts[row]], replacement]
            offset = self.starts[row + 1]
        return StringArray(np.concatenate([*pieces, data[offset:]]), compute_row_starts(lengths))

    def to_series(self, name: str = "") -> pl.Series:
        return pl.Series(name, list(self), pl.String)

    def compute_hashes(self) -> np.ndarray:
        """Compute a platform-independent 64-bit hash of each string."""
        out = np.empty(len(self), np.uint64)
        hash_rows(self.starts, self.data, out)
        return out

    def find(self, queries: Iterable[str], order: np.ndarray = _IDENTITY_ORDER) -> np.ndarray:
        """Look up strings by binary search.

        Parameters
        ----------
        queries : iterable of str
        order : ndarray of shape (string_count,), optional
            The permutation that sorts this array. Required unless the array is sorted.

        Returns
        -------
        ndarray of shape (query_count,)
            The index of each query, or -1 if it is absent.
        """
        keys = StringArray.from_strings(queries)
        out = np.empty(len(keys), np.int32)
        _search_sorted(self.data, self.starts, order, keys.data, keys.starts, out)
        return out


def sort_distinct(strings: Sequence[str]) -> tuple[StringArray, np.ndarray]:
    """Return the sorted distinct `strings`, and the int32 index of each of `strings` in them."""
    packed = StringArray.from_words(strings)
    order, is_first = sort_strings(packed)
    ranks = np.empty(len(order), np.int32)
    ranks[order] = np.cumsum(is_first) - 1
    return packed.take(order[is_first]), ranks


def sort_strings(strings: StringArray) -> tuple[np.ndarray, np.ndarray]:
    """Return the sorting permutation, and whether each sorted string differs from the previous.

    Each round sorts the groups that still tie by their next 7 bytes and the number of those bytes.
    """
    padded = np.concatenate([strings.data, np.zeros(8, np.uint8)])
    words = np.ndarray(len(strings.data) + 1, ">u8", padded, strides=1)
    order, is_first = np.arange(len(strings)), np.arange(len(strings)) == 0
    tied, offset = order.copy(), 0
    while len(tied):
        rows = order[tied]
        starts, ends = strings.starts[rows] + offset, strings.starts[rows + 1]
        if offset < _MAX_RADIX_SORT_BYTES and len(tied) > _MIN_RADIX_SORT_STRINGS:
            lengths = (ends - starts).clip(max=7).astype(np.uint64)
            keys = words[starts] >> 64 - 8 * lengths << 64 - 8 * lengths | lengths
        else:  # the keys are the ranks of the whole remainders
            data = padded.data
            spans = zip(starts.tolist(), ends.tolist(), strict=True)
            remainders = [data[start:end].tobytes() for start, end in spans]
            ranks = {remainder: rank for rank, remainder in enumerate(sorted(set(remainders)))}
            keys = np.array([ranks[remainder] << 8 for remainder in remainders], np.uint64)
        permutation = np.argsort(keys)
        if offset:
            groups = np.cumsum(is_first[tied])[permutation]
            permutation = permutation[np.argsort(groups * len(tied) + np.arange(len(tied)))]
        order[tied], keys = rows[permutation], keys[permutation]
        is_first[tied[1:]] |= keys[1:] != keys[:-1]
        is_alone = is_first[tied] & np.append(is_first[tied[1:]], True)
        tied, offset = tied[~is_alone & (keys & 255 == 7)], offset + 7
    return order, is_first


def merge_sorted(arrays: Sequence[StringArray]) -> tuple[StringArray, list[np.ndarray]]:
    """Merge sorted string arrays into their sorted union.

    Parameters
    ----------
    arrays : sequence of StringArray
        Each is sorted and has no duplicates.

    Returns
    -------
    merged : StringArray
    index_maps : list of ndarray
        For each input array, the index in `merged` of each of its strings.
    """
    if len(arrays) == 1:
        return arrays[0], [np.arange(len(arrays[0]), dtype=np.int32)]
    left, left_maps = merge_sorted(arrays[: len(arrays) // 2])
    right, right_maps = merge_sorted(arrays[len(arrays) // 2 :])
    merged_indices = np.empty(len(left) + len(right), np.int32)
    merged_count = _merge_sorted_pair(
        left.data, left.starts, right.data, right.starts, merged_indices
    )
    source_indices = np.empty(merged_count, np.int32)
    source_indices[merged_indices] = np.arange(len(merged_indices))
    return StringArray.concat([left, right]).take(source_indices), [
        *(merged_indices[index_map] for index_map in left_maps),
        *(merged_indices[len(left) :][index_map] for index_map in right_maps),
    ]


@kernel
def hash_rows(starts: np.ndarray, values: np.ndarray, out: np.ndarray) -> None:
    """Hash each row of a ragged byte array. The hash values are part of the storage format."""
    chunk_size = np.uint64(8)
    for row in range(len(out)):
        offset, end = np.uint64(starts[row]), np.uint64(starts[row + 1])
        state = np.uint64(0xCBF29CE484222325) + (end - offset)
        while offset < end:
            chunk = np.uint64(0)
            if offset + chunk_size <= end:
                for byte in range(8):
                    chunk |= np.uint64(values[offset + np.uint64(byte)]) << np.uint64(8 * byte)
            else:
                for byte in range(end - offset):
                    chunk |= np.uint64(values[offset + np.uint64(byte)]) << np.uint64(8 * byte)
            offset += chunk_size
            state = (state ^ chunk) * np.uint64(0xD6E8FEB86659FD93)
            state = (state ^ (state >> np.uint64(32))) * np.uint64(0xBF58476D1CE4E5B9)
            state ^= state >> np.uint64(29)
        state *= np.uint64(0x9E3779B97F4A7C15)
        out[row] = state ^ (state >> np.uint64(32))


@kernel
def _compare_strings(
    a: np.ndarray, a_starts: np.ndarray, i: int, b: np.ndarray, b_starts: np.ndarray, j: int
) -> int:
    """Compare string `i` of `a` with string `j` of `b` bytewise; the sign is as in `memcmp`."""
    a_length, b_length = a_starts[i + 1] - a_starts[i], b_starts[j + 1] - b_starts[j]
    for offset in range(min(a_length, b_length)):
        x, y = a[a_starts[i] + offset], b[b_starts[j] + offset]
        if x != y:
            return -1 if x < y else 1
    return a_length - b_length


@kernel
def _search_sorted(
    data: np.ndarray,
    starts: np.ndarray,
    order: np.ndarray,
    keys: np.ndarray,
    key_starts: np.ndarray,
    out: np.ndarray,
) -> None:
    for key in range(len(out)):
        low, high = np.int64(0), np.int64(len(starts) - 1)
        out[key] = -1
        while low < high:
            middle = (low + high) // 2
            row = order[middle] if len(order) else middle
            comparison = _compare_strings(data, starts, row, keys, key_starts, key)
            if comparison == 0:
                out[key] = row
                break
            if comparison < 0:
                low = middle + 1
            else:
                high = middle


@kernel
def _merge_sorted_pair(
    a: np.ndarray,
    a_starts: np.ndarray,
    b: np.ndarray,
    b_starts: np.ndarray,
    merged_indices: np.ndarray,
) -> int:
    """Write the union index of each string of `a`, then of `b`; return the union's size."""
    a_count, b_count = len(a_starts) - 1, len(b_starts) - 1
    i, j, count = np.int64(0), np.int64(0), 0
    while i < a_count or j < b_count:
        if i == a_count or j == b_count:
            comparison = 1 if i == a_count else -1
        else:
            comparison = _compare_strings(a, a_starts, i, b, b_starts, j)
        if comparison <= 0:
            merged_indices[i] = count
            i += 1
        if comparison >= 0:
            merged_indices[a_count + j] = count
            j += 1
        count += 1
    return count
