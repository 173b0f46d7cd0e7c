"""A one-vs-rest linear SVM with the squared hinge loss, trained by dual coordinate descent.

The method is that of LIBLINEAR (Hsieh et al., 2008), except that a block of 16 classes is updated
in one pass over a row, with SIMD across the classes. A feature's weights in a block are one cache
line, and the blocks are independent.
"""

from typing import NamedTuple

import numpy as np

from textsom.kernels.compilation import kernel
from textsom.kernels.simd import (
    LANE_COUNT,
    SimdVector,
    add_product,
    broadcast,
    load,
    load_broadcast,
    prefetch,
    reduce_sum,
    select_min,
    store,
)
from textsom.kernels.threads import thread_map
from textsom.som.tiled_search import allocate_aligned


class Features(NamedTuple):
    """A matrix with sparse columns in CSR form, followed by dense columns.

    Attributes
    ----------
    starts : ndarray of shape (row_count + 1,), dtype int64
    columns : ndarray of shape (entry_count,), dtype int32
    values : ndarray of shape (entry_count,), dtype float32
    dense_columns : ndarray of shape (dense_count,), dtype int32
        Ascending; the last one is the matrix's last column.
    dense_values : ndarray of shape (row_count * dense_count,), dtype float32
    squared_norms : ndarray of shape (row_count,), dtype float32
    """

    starts: np.ndarray
    columns: np.ndarray
    values: np.ndarray
    dense_columns: np.ndarray
    dense_values: np.ndarray
    squared_norms: np.ndarray


class Svm:
    """One binary classifier per class. Each call of `train` continues from the last solution.

    Parameters
    ----------
    features : Features
        All rows that may be learned or scored.
    class_count : int
    jobs : int, optional
        The number of threads. It does not affect the result.
    """

    def __init__(self, features: Features, class_count: int, jobs: int | None = None) -> None:
        self.features, self.class_count, self.jobs = features, class_count, jobs
        self._weights = _allocate_blocks(int(features.dense_columns[-1]) + 1, class_count)
        self._coefficients = _allocate_blocks(len(features.squared_norms), class_count)
        self._learned_rows = np.empty(0, np.int64)

    @property
    def is_trained(self) -> bool:
        return len(self._learned_rows) > 0

    def train(
        self, rows: np.ndarray, targets: np.ndarray, epoch_count: int, costs: np.ndarray | float = 1
    ) -> None:
        """Learn the Boolean `targets` of `rows`, and unlearn any other rows of the last call.

        `costs` has the weight of each row's loss against the regularization, usually written C.
        """
        signs = np.zeros_like(self._coefficients)
        signs[:, rows] = _split_blocks(targets * np.float32(2) - 1)
        diagonals = np.zeros(signs.shape[1], np.float32)
        diagonals[rows] = 0.5 / costs
        generator = np.random.default_rng(len(rows))
        epochs = [generator.permutation(rows) for _ in range(epoch_count)]
        # A row whose signs are 0 gets the coefficients 0.
        order = np.concatenate([np.setdiff1d(self._learned_rows, rows, True), *epochs])
        blocks = zip(signs, self._coefficients, self._weights, strict=True)
        thread_map(lambda b: _descend(*self.features, diagonals, order, *b), blocks, self.jobs)
        self._learned_rows = rows

    def compute_scores(self, rows: np.ndarray) -> np.ndarray:
        """Return the decision values of `rows`, of shape (row_count, class_count)."""
        return _score_blocks(self.features, rows, self._weights, self.jobs)[:, : self.class_count]

    def get_weights(self) -> np.ndarray:
        """Return the weights, of shape (feature_count, class_count)."""
        return np.hstack([*self._weights])[:, : self.class_count]


def compute_scores(features: Features, weights: np.ndarray, jobs: int | None) -> np.ndarray:
    """Return the decision values ``features @ weights``. A row's do not depend on the others."""
    if len(features.columns) < len(weights):
        # Converting only the used weights makes a single prediction fast.
        weights = weights[np.append(features.columns, features.dense_columns)]
        columns, entry_count = np.arange(len(weights), dtype=np.int32), len(features.columns)
        features = features._replace(
            columns=columns[:entry_count], dense_columns=columns[entry_count:]
        )
    rows = np.arange(len(features.squared_norms))
    return _score_blocks(features, rows, _split_blocks(weights), jobs)[:, : weights.shape[1]]


def _allocate_blocks(row_count: int, class_count: int) -> np.ndarray:
    """Return zeros of shape (block_count, row_count, 16), with each row in one cache line."""
    blocks = allocate_aligned(-(-class_count // LANE_COUNT), row_count, LANE_COUNT)
    blocks.fill(0)
    return blocks


def _split_blocks(values: np.ndarray) -> np.ndarray:
    """Convert a (row, class) matrix to the layout of `_allocate_blocks`."""
    blocks = _allocate_blocks(*values.shape)
    for index, block in enumerate(blocks):
        part = values[:, index * LANE_COUNT : (index + 1) * LANE_COUNT]
        block[:, : part.shape[1]] = part
    return blocks


def _score_blocks(
    features: Features, rows: np.ndarray, weights: np.ndarray, jobs: int | None
) -> np.ndarray:
    rows, scores = rows.astype(np.int64), np.empty((len(weights), len(rows), LANE_COUNT), "f4")
    blocks = zip(weights, scores, strict=True)
    thread_map(lambda block: _score_rows(*features[:-1], rows, *block), blocks, jobs)
    return np.hstack([*scores])


@kernel(inline="always")
def _multiply_row(
    columns: np.ndarray, values: np.ndarray, start: int, end: int, shift: int, weights: np.ndarray
) -> SimdVector:
    """Sum ``values[entry + shift] * weights[columns[entry]]`` from `start` to `end`."""
    # Two sums hide the latency of the addition. An unsigned index skips the wraparound test.
    even_sum = odd_sum = broadcast(0)
    for entry in range(start, end - 1, 2):
        even_weights = load(weights, columns[np.uintp(entry)] * LANE_COUNT)
        odd_weights = load(weights, columns[np.uintp(entry + 1)] * LANE_COUNT)
        even_sum = add_product(even_sum, load_broadcast(values, entry + shift), even_weights)
        odd_sum = add_product(odd_sum, load_broadcast(values, entry + shift + 1), odd_weights)
    if (end - start) % 2:
        last_weights = load(weights, columns[end - 1] * LANE_COUNT)
        even_sum = add_product(even_sum, load_broadcast(values, end + shift - 1), last_weights)
    return even_sum + odd_sum


@kernel(inline="always")
def _add_row(
    columns: np.ndarray,
    values: np.ndarray,
    start: int,
    end: int,
    shift: int,
    weights: np.ndarray,
    steps: SimdVector,
) -> None:
    """Add ``values[entry + shift] * steps`` to ``weights[columns[entry]]``."""
    for entry in range(start, end):
        offset, value = columns[np.uintp(entry)] * LANE_COUNT, load_broadcast(values, entry + shift)
        store(weights, offset, add_product(load(weights, offset), value, steps))


@kernel
def _score_rows(
    starts: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
    dense_columns: np.ndarray,
    dense_values: np.ndarray,
    rows: np.ndarray,
    weights: np.ndarray,
    scores: np.ndarray,
) -> None:
    width = len(dense_columns)
    for index, row in enumerate(rows):
        sparse_sum = _multiply_row(columns, values, starts[row], starts[row + 1], 0, weights)
        dense_sum = _multiply_row(dense_columns, dense_values, 0, width, row * width, weights)
        store(scores, index * LANE_COUNT, sparse_sum + dense_sum)


@kernel
def _descend(
    starts: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
    dense_columns: np.ndarray,
    dense_values: np.ndarray,
    squared_norms: np.ndarray,
    diagonals: np.ndarray,
    order: np.ndarray,
    signs: np.ndarray,
    coefficients: np.ndarray,
    weights: np.ndarray,
) -> None:
    """Minimize over the `coefficients` of each row of `order`: its duals times its `signs`."""
    width, zero, column_bits = len(dense_columns), broadcast(0), columns.view(np.float32)
    for index, row in enumerate(order):
        next_row = order[min(index + 1, len(order) - 1)]
        for entry in range(starts[next_row], starts[next_row + 1], LANE_COUNT):
            prefetch(values, entry)
            prefetch(column_bits, entry)
        for entry in range(next_row * width, (next_row + 1) * width, LANE_COUNT):
            prefetch(dense_values, entry)
        start, end, offset = starts[row], starts[row + 1], row * LANE_COUNT
        sign, old, diagonal = load(signs, offset), load(coefficients, offset), diagonals[row]
        sparse_sum = _multiply_row(columns, values, start, end, 0, weights)
        dense_sum = _multiply_row(dense_columns, dense_values, 0, width, row * width, weights)
        gradient = sparse_sum + dense_sum + broadcast(diagonal) * old - sign
        unconstrained = old - gradient / broadcast(squared_norms[row] + diagonal)
        new = zero - sign * select_min(zero - sign * unconstrained, zero)
        steps = new - old
        if reduce_sum(steps * steps) > 0:
            store(coefficients, offset, new)
            _add_row(columns, values, start, end, 0, weights, steps)
            _add_row(dense_columns, dense_values, 0, width, row * width, weights, steps)
