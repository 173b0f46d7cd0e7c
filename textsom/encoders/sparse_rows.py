"""A CSR matrix whose products are computed row by row, bit-identically in any batch.

It replaces SciPy here so that encoding a query does not import SciPy.
"""

from typing import NamedTuple

import numpy as np

from textsom.kernels.compilation import kernel
from textsom.kernels.string_arrays import compute_row_starts
from textsom.kernels.threads import map_blocks


class SparseRows(NamedTuple):
    """CSR matrix: row i is ``starts[i]:starts[i + 1]`` of `columns` and `values`."""

    starts: np.ndarray
    columns: np.ndarray
    values: np.ndarray

    @property
    def row_count(self) -> int:
        return len(self.starts) - 1

    def expand_row_indices(self) -> np.ndarray:
        """Return the row index of each entry."""
        return np.repeat(np.arange(self.row_count, dtype=np.int32), np.diff(self.starts))

    def transpose(self, column_count: int) -> SparseRows:
        starts = compute_row_starts(np.bincount(self.columns, minlength=column_count))
        result = SparseRows(starts, np.empty_like(self.columns), np.empty_like(self.values))
        _transpose_entries(*self, starts.copy(), result.columns, result.values)
        return result

    def multiply(self, matrix: np.ndarray, jobs: int | None = 1) -> np.ndarray:
        """Return the float32 product with the dense `matrix`, using `jobs` threads."""
        matrix = np.ascontiguousarray(matrix)
        out = np.zeros((self.row_count, matrix.shape[1]), np.float32)

        def multiply_block(start: int, stop: int) -> None:
            starts = self.starts[start : stop + 1]
            _multiply_dense(starts, self.columns, self.values, matrix, out[start:stop])

        map_blocks(multiply_block, self.row_count, jobs)
        return out


def normalize_rows(vectors: np.ndarray) -> np.ndarray:
    """L2-normalize the rows of a C-contiguous float32 matrix in place; zero rows stay zero."""
    _normalize_in_place(vectors)
    return vectors


@kernel(fastmath={"contract"})
def _multiply_dense(
    starts: np.ndarray, columns: np.ndarray, values: np.ndarray, matrix: np.ndarray, out: np.ndarray
) -> None:
    """Add the product to `out`. Unrolled by four, so that loads of `matrix` rows overlap."""
    for row in range(len(out)):
        out_row, entry, end = out[row], starts[row], starts[row + 1]
        while entry + 4 <= end:
            a, b = matrix[columns[entry]], matrix[columns[entry + 1]]
            c, d = matrix[columns[entry + 2]], matrix[columns[entry + 3]]
            p, q, r, s = values[entry], values[entry + 1], values[entry + 2], values[entry + 3]
            for j in range(len(out_row)):
                out_row[j] += p * a[j] + q * b[j] + r * c[j] + s * d[j]
            entry += 4
        for tail_entry in range(entry, end):
            a, p = matrix[columns[tail_entry]], values[tail_entry]
            for j in range(len(out_row)):
                out_row[j] += p * a[j]


@kernel
def _transpose_entries(
    starts: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
    next_slots: np.ndarray,
    new_columns: np.ndarray,
    new_values: np.ndarray,
) -> None:
    for row in range(len(starts) - 1):
        for entry in range(starts[row], starts[row + 1]):
            slot = next_slots[columns[entry]]
            new_columns[slot], new_values[slot] = row, values[entry]
            next_slots[columns[entry]] = slot + 1


@kernel(fastmath={"reassoc", "contract"})
def _normalize_in_place(vectors: np.ndarray) -> None:
    for row in vectors:
        squared_norm = 0.0
        for j in range(len(row)):
            squared_norm += np.float64(row[j]) ** 2
        if squared_norm > 0:
            scale = 1 / np.sqrt(squared_norm)
            for j in range(len(row)):
                row[j] *= scale
