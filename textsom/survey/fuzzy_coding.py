"""Numeric encodings of a block: fuzzy codes, scale positions, scores and reliability."""

from dataclasses import dataclass

import numpy as np

from textsom.survey.pca import compute_moments
lazy from textsom.survey.items import Block


@dataclass(frozen=True)
class ReliabilityParameters:
    """Thresholds of the reliability analysis. The values are heuristic."""

    min_alpha: float = 0.55
    """Cronbach's alpha from which a block is treated as unidimensional."""
    min_sum_variance_ratio: float = 0.05
    """A block is a ranking if its sum has at most this proportion of the total item variance."""
    contrary_loading: float = -0.4
    """Items with a lower loading on the first principal component are reported as contrary."""
    min_eigenvalue_ratio: float = 1.5
    """Contrary items need a first eigenvalue above this multiple of the mean eigenvalue."""
    min_respondents: int = 30
    """Contrary items are not reported for fewer respondents."""


RELIABILITY = ReliabilityParameters()


def build_fuzzy_sets(choice_count: int, ordered: bool = True) -> np.ndarray:
    """Return the triangular fuzzy sets of a scale, of shape (choice_count, choice_count).

    Entry (a, c) is ``1 - |c - a| / (choice_count - 1)``. Unordered choices are one-hot. The sets
    span the whole scale: with narrower sets, the distance between two responses would saturate.
    """
    indices = np.arange(choice_count)
    distances = np.abs(indices[:, None] - indices)
    return 1 - distances / max(choice_count - 1, 1) if ordered else np.eye(choice_count)


def encode_fuzzy(block: Block) -> np.ndarray:
    """Encode a block's responses as fuzzy memberships.

    Parameters
    ----------
    block : Block

    Returns
    -------
    ndarray of shape (respondent_count, item_count * choice_count)
        Missing and off-scale responses are NaN.
    """
    return _lookup_codes(
        block.codes, build_fuzzy_sets(len(block.labels), block.kind != "unordered")
    )


def encode_positions(block: Block) -> tuple[np.ndarray, np.ndarray]:
    """Return the responses scaled into [0, 1), and each column's step size.

    Unordered items with more than two choices are one-hot encoded, with magnitude 0.5.
    """
    choice_count = len(block.labels)
    if block.kind == "unordered" and choice_count > 2:
        rows, step_size = _lookup_codes(block.codes, np.eye(choice_count) / 2), 1 / 2
    else:
        step_size = 1 / max(choice_count, 1)
        rows = _lookup_codes(block.codes, np.arange(choice_count)[:, None] * step_size)
    return rows, np.full(rows.shape[1], step_size)


def decode_item_values(block: Block, apply_reversal: bool = False) -> np.ndarray:
    """Return the scale values, of shape (respondent_count, item_count), with NaN for missing ones.

    With `apply_reversal`, the items in `block.reverse` are reverse-scored.
    """
    codes = block.codes
    if apply_reversal and block.reverse:
        is_reversed = np.array([item in block.reverse for item in block.items]) & (codes >= 0)
        codes = np.where(is_reversed, len(block.labels) - 1 - codes, codes)
    return np.append(np.asarray(block.values, np.float64), np.nan)[np.maximum(codes, -1)]


def compute_scores(block: Block) -> np.ndarray:
    """Return each respondent's mean over the answered items after reverse-scoring, or NaN."""
    values = decode_item_values(block, apply_reversal=True)
    is_observed = ~np.isnan(values)
    with np.errstate(invalid="ignore"):
        return np.where(is_observed, values, 0).sum(axis=1) / is_observed.sum(axis=1)


def compute_reliability(block: Block) -> tuple[float | None, list[str]]:
    """Compute a block's internal consistency.

    Parameters
    ----------
    block : Block

    Returns
    -------
    alpha : float or None
        Cronbach's alpha from pairwise covariances. None for rankings, for blocks that are not
        ordered, and for fewer than two answered items.
    contrary_items : list of str
        Items that load negatively on the first principal component.
    """
    values = decode_item_values(block, apply_reversal=True)
    is_answered = (~np.isnan(values)).sum(axis=0) > 1
    if block.kind != "ordered" or is_answered.sum() < 2:
        return None, []
    covariance = compute_moments(values[:, is_answered], min_pair_count=1)[1]
    sum_variance, item_count = covariance.sum(), len(covariance)
    if sum_variance <= RELIABILITY.min_sum_variance_ratio * np.trace(covariance):
        return None, []
    alpha = item_count / (item_count - 1) * (1 - np.trace(covariance) / sum_variance)
    eigenvalues, eigenvectors = np.linalg.eigh(covariance)
    loadings = eigenvectors[:, -1] * np.sqrt(
        max(eigenvalues[-1], 0) / (np.diag(covariance) + 1e-12)
    )
    loadings *= np.sign(np.sign(loadings).sum() or loadings[0])
    # Test the eigenvalue too: uncorrelated items also have loadings of both signs.
    is_contrary = (loadings < RELIABILITY.contrary_loading) & (
        eigenvalues[-1] > RELIABILITY.min_eigenvalue_ratio * np.trace(covariance) / item_count
    )
    contrary_items = (
        np.array(block.items)[is_answered][is_contrary]
        if len(values) >= RELIABILITY.min_respondents
        else []
    )
    return round(float(alpha), 4), list(map(str, contrary_items))


def is_unidimensional(block: Block) -> bool:
    """Return whether the block is reliable enough for its score to summarize a respondent."""
    alpha, contrary_items = compute_reliability(block)
    return alpha is not None and alpha >= RELIABILITY.min_alpha and not contrary_items


def _lookup_codes(codes: np.ndarray, table: np.ndarray) -> np.ndarray:
    """Concatenate the rows of `table` for each respondent's `codes`. Negative codes give NaN."""
    padded_table = np.vstack([table, np.full(table.shape[1], np.nan)]).astype(np.float32)
    return padded_table.take(np.maximum(codes, -1), axis=0).reshape(len(codes), -1)
