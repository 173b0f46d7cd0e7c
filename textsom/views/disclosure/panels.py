"""Cell suppression for a variable's shares in disjoint columns, beside its published totals."""

import numpy as np

from textsom.views.disclosure.policy import suppress_table


def find_hidden_shares(
    counts: np.ndarray,
    bases: np.ndarray,
    is_exclusive: np.ndarray,
    min_count: int,
    is_quoted: bool = False,
) -> np.ndarray:
    """Return the mask of the shares that must not be published.

    Parameters
    ----------
    counts, bases : ndarray of shape (value_count, 1 + column_count)
        The total, followed by disjoint columns. They need not sum to the total.
    is_exclusive : ndarray of bool, shape (value_count,)
        The values that partition a common base. Each other value is a yes/no variable.
    min_count : int
        The minimum cell size.
    is_quoted : bool
        Whether the rows of a value are quoted, so that they must not all be in one column.

    Returns
    -------
    ndarray of bool, shape (value_count, column_count)
    """
    is_hidden = bases[:, 1:] < min_count
    if min_count <= 1:
        return is_hidden
    # The last column holds the rows of no published column, which subtraction would reveal.
    inside, outside = (
        np.column_stack([cells := table[:, 1:] * ~is_hidden, table[:, 0] - cells.sum(axis=1)])
        for table in (counts, bases - counts)
    )
    if is_exclusive.any():
        is_hidden[is_exclusive] |= suppress_table(inside[is_exclusive], min_count)[:, :-1]
    for index in np.flatnonzero(~is_exclusive):
        pair = np.array([inside[index], outside[index]])
        is_hidden[index] |= suppress_table(pair, min_count).any(axis=0)[:-1]
    if is_quoted:
        is_concentrated = (counts[:, :1] - counts[:, 1:] < min_count).any(axis=1)
        is_hidden[is_concentrated | (is_exclusive & is_concentrated[is_exclusive].any())] = True
    return is_hidden | (np.minimum(inside, outside)[:, :-1] < min_count)
