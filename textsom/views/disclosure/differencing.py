"""An audit of published counts for small cells that their sums and differences would reveal."""

from collections.abc import Sequence

import numpy as np

_TOLERANCE = 1e-8


def exposes_small_cell(published: Sequence[np.ndarray], mask: np.ndarray, min_count: int) -> bool:
    """Test whether publishing the size of one more row set makes a small set's size derivable.

    A count is derivable if its row mask is a linear combination of published masks. Every row of
    a derivable set of k rows has a leverage of at least 1 / k in the span of those masks, so
    repeatedly restricting the span to the rows of high leverage retains all small sets.

    Parameters
    ----------
    published : sequence of ndarray of bool, shape (row_count,)
        The sets whose sizes are already published.
    mask : ndarray of bool, shape (row_count,)
        The set to publish.
    min_count : int
        Sets with fewer rows must not become derivable.

    Returns
    -------
    bool
        True if `mask` adds a dimension to the subspace that contains the small sets.
    """
    if min_count <= 1:
        return False
    memberships = np.column_stack([*published, mask])
    packed = np.ascontiguousarray(np.packbits(memberships, axis=1))
    keys = packed.view(f"V{packed.shape[1]}").ravel()
    _, first_rows, sizes = np.unique(keys, return_index=True, return_counts=True)
    if sizes.min() >= min_count:
        return False
    # Rows with the same memberships are merged into a cell, weighted to preserve inner products.
    cells = memberships[first_rows] * np.sqrt(sizes)[:, None]
    return _count_small_dimensions(cells, sizes, min_count) > _count_small_dimensions(
        cells[:, :-1], sizes, min_count
    )


def _count_small_dimensions(cells: np.ndarray, sizes: np.ndarray, min_count: int) -> int:
    vectors, singular_values, _ = np.linalg.svd(cells, full_matrices=False)
    basis = vectors[:, singular_values > _TOLERANCE]
    while basis.shape[1]:
        leverages = (basis**2).sum(axis=1) / sizes
        excluded = basis[leverages < 1 / (min_count - 1) - _TOLERANCE]
        eigenvalues, eigenvectors = np.linalg.eigh(excluded.T @ excluded)
        if eigenvalues.max() < _TOLERANCE:
            break
        basis = basis @ eigenvectors[:, eigenvalues < _TOLERANCE]
    return int(basis.shape[1])
