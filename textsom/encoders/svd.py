"""LSI term vectors from a randomized truncated SVD of the tf-idf matrix."""

from dataclasses import dataclass

import numpy as np

from textsom.encoders.sparse_rows import SparseRows
from textsom.som.projections import limit_blas_threads

_RANK_TOLERANCE = 1e-5
"""Eigenvalues below this proportion of the largest are float32 rounding error."""


@dataclass(frozen=True)
class SvdParameters:
    """Parameters of `compute_term_vectors`.

    The values were set by hand: `diagonal_discount` for topic quality on short texts, and the
    others as a trade-off between build time and accuracy.
    """

    oversampling: int = 16
    """Extra dimensions in the iteration, which speed up convergence of the last requested ones."""
    diagonal_discount: float = 0.55
    """The proportion of the diagonal of A'A that is subtracted."""
    entry_budget: int = 3_000_000
    """The matrix entries to read over all iterations, so small samples get more iterations."""
    row_cost: int = 10
    """The cost of one row, in entries."""
    min_iterations: int = 2
    max_iterations: int = 5


_PARAMETERS = SvdParameters()


def compute_term_vectors(
    rows: SparseRows,
    term_hashes: np.ndarray,
    dimensions: int,
    jobs: int | None,
    parameters: SvdParameters = _PARAMETERS,
) -> np.ndarray:
    """Compute LSI term vectors with a discounted diagonal.

    For a matrix A with right singular vectors V and singular values S, standard LSI uses
    V = A'A V / S^2. The diagonal of A'A is each term's co-occurrence with itself, and dominates in
    short texts. Subtracting part of it moves a term closer to the terms that it co-occurs with.

    Parameters
    ----------
    rows : SparseRows
        The tf-idf matrix A, of shape (document_count, term_count).
    term_hashes : ndarray of shape (term_count,), dtype uint64
        They seed the iteration, so that two similar corpora get similar vectors.
    dimensions : int
        The maximum number of singular vectors.
    jobs : int or None
        The number of threads. It does not affect the result.
    parameters : SvdParameters, optional

    Returns
    -------
    ndarray of shape (term_count, min(dimensions, rank)), dtype float32
    """
    transposed = rows.transpose(term_count := len(term_hashes))
    singular_values, vectors = _compute_randomized_svd(
        rows, transposed, term_hashes, dimensions, jobs, parameters
    )
    diagonal = np.bincount(rows.columns, rows.values**2, term_count).astype(np.float32)
    discounts = parameters.diagonal_discount * diagonal
    product = transposed.multiply(rows.multiply(vectors, jobs), jobs) - discounts[:, None] * vectors
    # The floor of 1 avoids amplifying a component with less than one document's variance.
    return product / np.maximum(singular_values**2, 1)


def _compute_randomized_svd(
    rows: SparseRows,
    transposed: SparseRows,
    term_hashes: np.ndarray,
    dimensions: int,
    jobs: int | None,
    parameters: SvdParameters,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the singular values and right vectors, by seeded randomized subspace iteration."""
    width = min(dimensions, rows.row_count, transposed.row_count) + parameters.oversampling
    # Multiply-shift hashing gives each term its own uniform random values.
    multipliers = np.random.default_rng(0).integers(2**32, size=width, dtype=np.uint32) | 1
    products = (term_hashes.astype(np.uint32)[:, None] * multipliers).view(np.int32)
    basis = rows.multiply(products.astype(np.float32) / np.float32(2**32), jobs)
    # Without this step, a dominant component would push weak ones under `_RANK_TOLERANCE`.
    basis = _compute_gram_svd(basis, width)[1]
    iteration_cost = len(rows.values) + parameters.row_cost * rows.row_count
    iteration_count = parameters.entry_budget // iteration_cost
    for _ in range(np.clip(iteration_count, parameters.min_iterations, parameters.max_iterations)):
        basis = _compute_gram_svd(rows.multiply(transposed.multiply(basis, jobs), jobs), width)[1]
    return _compute_gram_svd(transposed.multiply(basis, jobs), dimensions)


def _compute_gram_svd(matrix: np.ndarray, max_rank: int) -> tuple[np.ndarray, np.ndarray]:
    """Return a tall matrix's leading singular values and left vectors, via its Gram matrix."""
    with limit_blas_threads():
        eigenvalues, eigenvectors = np.linalg.eigh((matrix.T @ matrix).astype(np.float64))
        leading = np.flatnonzero(eigenvalues > eigenvalues[-1] * _RANK_TOLERANCE)[::-1][:max_rank]
        singular_values = np.sqrt(eigenvalues[leading])
        left_vectors = matrix @ (eigenvectors[:, leading] / singular_values).astype(np.float32)
        return singular_values.astype(np.float32), left_vectors
