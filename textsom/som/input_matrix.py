"""Validation of input matrices, and deduplication of their rows in a content-defined order."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from textsom.errors import InputError
from textsom.kernels.compilation import kernel
from textsom.kernels.threads import map_blocks

MAX_ABS_VALUE = 1e15
"""The largest accepted magnitude: a row's sum of squared differences must fit in float32."""


def to_float32_matrix(X: ArrayLike, feature_count: int | None = None) -> np.ndarray:
    """Convert `X` to a writable, C-contiguous float32 matrix, copying only if necessary.

    Parameters
    ----------
    X : array-like of shape (row_count, feature_count)
    feature_count : int, optional
        The required number of columns.

    Returns
    -------
    ndarray of shape (row_count, feature_count)
    """
    with np.errstate(over="ignore"):
        matrix = np.require(np.asarray(X), np.float32, ["C", "A", "W"])
    if matrix.ndim != 2 or not matrix.shape[1]:
        raise InputError(
            f"Expected a 2-D array with at least one column; got shape {matrix.shape}."
        )
    if feature_count is not None and matrix.shape[1] != feature_count:
        raise InputError(
            f"X has {matrix.shape[1]} columns, but the map was trained on {feature_count}."
        )
    return matrix


def check_magnitudes(X: np.ndarray) -> None:
    """Raise InputError for the first element whose magnitude exceeds `MAX_ABS_VALUE`."""
    for row, column in np.argwhere(np.abs(X) > MAX_ABS_VALUE)[:1]:
        value = "infinity" if np.isinf(X[row, column]) else f"{X[row, column]:g}"
        raise InputError(
            f"Row {row}, column {column} (zero-based) is {value}. Use values of magnitude up to "
            f"{MAX_ABS_VALUE:g}, and NaN for a missing value."
        )


def _validate_weights(weights: ArrayLike | None, row_count: int) -> np.ndarray:
    """Validate sample weights, and scale them by a power of two so that sums cannot overflow."""
    if weights is None:
        return np.ones(row_count)
    values = np.asarray(weights, dtype=np.float64)
    if values.shape != (row_count,):
        raise InputError(
            f"The sample weights have shape {values.shape}; expected ({row_count},), one per row."
        )
    for row in np.flatnonzero(~(np.isfinite(values) & (values >= 0)))[:1]:
        raise InputError(f"The weight of row {row} is {values[row]}; it must be finite and >= 0.")
    if row_count and not values.any():
        raise InputError("Every weight is zero. At least one sample weight must be positive.")
    return np.ldexp(values, -np.frexp(values.max(initial=1e-300))[1])


@dataclass(frozen=True)
class DistinctRows:
    """Deduplicated rows in priority order, so that every prefix is a weighted random sample.

    Attributes
    ----------
    rows : ndarray of shape (distinct_count,)
        Indices into the input matrix.
    weights : ndarray of shape (distinct_count,)
        Total weight of each row and its duplicates, normalised to mean 1.
    inverse_priorities : ndarray of shape (distinct_count,)
        A uniform variate derived from the row's hash, divided by its weight; ascending.
    """

    rows: np.ndarray
    weights: np.ndarray
    inverse_priorities: np.ndarray

    def sample(self, size: int) -> tuple[np.ndarray, np.ndarray]:
        """Return up to `size` rows, and weights that make sums unbiased (priority sampling)."""
        threshold = 1 / self.inverse_priorities[size] if size < len(self.rows) else 0.0
        return self.rows[:size], np.maximum(self.weights[:size], threshold).astype(np.float32)


def sort_rows_by_hash(
    X: np.ndarray, row_mask: np.ndarray | bool, jobs: int | None
) -> tuple[np.ndarray, np.ndarray]:
    """Sort rows by a hash of their content, which makes a fit independent of the input order.

    Parameters
    ----------
    X : ndarray of shape (row_count, feature_count), float32
    row_mask : ndarray of shape (row_count,) or True
        The rows to include. All-NaN rows are always excluded.
    jobs : int or None

    Returns
    -------
    rows, hashes : ndarray of shape (included_count,)
        Row indices and their hashes, in ascending hash order.
    """
    hashes = np.empty(len(X), np.uint64)
    multipliers = np.random.PCG64(0).random_raw(X.shape[1]) | np.uint64(1)
    bits, limit_bits = X.view(np.uint32), np.float32(MAX_ABS_VALUE).view(np.uint32)

    def hash_block(start: int, stop: int) -> int:
        return _hash_rows(bits[start:stop], multipliers, hashes[start:stop])

    if max(map_blocks(hash_block, len(X), jobs, min_block_size=8192)) > limit_bits:
        check_magnitudes(X)
    rows = np.flatnonzero((hashes != 0) & row_mask)
    if not len(rows):
        raise InputError(
            "There is nothing to map: no row has both a non-missing value and a positive weight."
        )
    # Sorting hashes with the row index in their low bits is several times as fast as `argsort`.
    index_mask = np.uint64((1 << len(X).bit_length()) - 1)
    rows = (np.sort(hashes[rows] & ~index_mask | rows.view(np.uint64)) & index_mask).view(np.int64)
    hashes = hashes[rows]
    if (hashes[1:] < hashes[:-1]).any():
        order = np.argsort(hashes, kind="stable")
        return rows[order], hashes[order]
    return rows, hashes


def deduplicate_rows(X: np.ndarray, weights: ArrayLike | None, jobs: int | None) -> DistinctRows:
    """Merge duplicate rows by summing their weights. Drop zero-weight and all-NaN rows."""
    row_weights = _validate_weights(weights, len(X))
    rows, hashes = sort_rows_by_hash(X, row_weights > 0, jobs)
    row_weights = row_weights[rows]
    run_starts = np.flatnonzero(np.concatenate([[True], hashes[1:] != hashes[:-1]]))
    if len(run_starts) < len(rows):
        if weights is not None:  # Fix the summation order, which affects rounding.
            row_weights = row_weights[np.lexsort((row_weights, hashes))]
        rows, hashes = rows[run_starts], hashes[run_starts]
        row_weights = np.add.reduceat(row_weights, run_starts)
    row_weights /= row_weights.mean()
    inverse_priorities = hashes / 2.0**64 / row_weights
    is_uniform = row_weights.min() == row_weights.max()
    order = slice(None) if is_uniform else np.argsort(inverse_priorities, kind="stable")
    return DistinctRows(rows[order].astype(np.int32), row_weights[order], inverse_priorities[order])


@kernel
def _hash_rows(bits: np.ndarray, multipliers: np.ndarray, hashes: np.ndarray) -> int:
    """Hash rows of float32 bits, an all-NaN row to 0. Return the bits of the largest magnitude."""
    max_magnitude = np.uint32(0)
    for row in range(len(bits)):
        state, observed_count = np.uint64(0), 0
        for k in range(bits.shape[1]):
            magnitude = np.uint32(bits[row, k] & 0x7FFFFFFF)
            is_missing = magnitude > 0x7F800000
            # Canonicalise NaN payloads and negative zero.
            value = np.uint64(0x7FC00000 if is_missing else bits[row, k] if magnitude else 0)
            value = (value + multipliers[k]) * multipliers[k]
            state += (value ^ (value >> np.uint64(32))) * np.uint64(0x9E3779B97F4A7C15)
            observed_count += not is_missing
            max_magnitude = max(max_magnitude, np.uint32(0) if is_missing else magnitude)
        state = (state ^ (state >> np.uint64(32))) * np.uint64(0xBF58476D1CE4E5B9)
        hashes[row] = state | np.uint64(1) if observed_count else np.uint64(0)
    return int(max_magnitude)
