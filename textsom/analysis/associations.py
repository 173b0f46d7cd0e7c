"""Associations between the topics of each pair of maps."""

from itertools import combinations
from typing import Any

import numpy as np
from scipy import special

from textsom.analysis.dataset import Dataset, Map
from textsom.analysis.statistics import SIGNIFICANCE_LEVEL

MIN_SAMPLE_SIZE = 30
"""A table with a smaller effective sample size, or with fewer rows than cells, is sparse."""


def compute_associations(dataset: Dataset) -> list[dict[str, Any]]:
    """Compute Cramér's V between the topics of each pair of maps.

    V has Bergsma's bias correction, so it is near 0 for independent maps with any topic count.

    Parameters
    ----------
    dataset : Dataset
        Provides the maps and row weights.

    Returns
    -------
    list of dict
        `maps`; `n`, the rows on both; `cramers_v`; `ci_low`, its lower 95% confidence limit;
        `topics`, the most overrepresented pair, and its size `topics_n`; `sparse`, whether `n` is
        too small for V; and `circular`, whether a variable determines the topics of both maps.
        Sorted by descending `ci_low`, with sparse pairs last.
    """
    pairs = [_measure_pair(dataset, *maps) for maps in combinations(dataset.maps.values(), 2)]
    return sorted(pairs, key=lambda p: (p["sparse"], -(p["ci_low"] or 0), -(p["cramers_v"] or 0)))


def _measure_pair(dataset: Dataset, first: Map, second: Map) -> dict[str, Any]:
    is_valid = (first.topics >= 0) & (second.topics >= 0) & (dataset.row_weights > 0)
    weights = dataset.row_weights[is_valid]
    row_topics, rows = np.unique(first.topics[is_valid], return_inverse=True)
    column_topics, columns = np.unique(second.topics[is_valid], return_inverse=True)
    dependencies = [dataset.expand_dependencies(m.defining_variables) for m in (first, second)]
    pair = {
        "maps": [first.name, second.name],
        "n": len(weights),
        **dict.fromkeys(("cramers_v", "ci_low", "topics", "topics_n")),
        "sparse": True,
        "circular": bool(dependencies[0] & dependencies[1]),
    }
    if min(len(row_topics), len(column_topics)) < 2:
        return pair
    observed = np.zeros((len(row_topics), len(column_topics)))
    np.add.at(observed, (rows, columns), weights / weights.sum())
    expected = np.outer(observed.sum(axis=1), observed.sum(axis=0))
    effective_size = weights.sum() ** 2 / (weights**2).sum()
    v, lower_limit = _compute_cramers_v(observed, expected, effective_size)
    # Unlike Pearson's residuals, differences of square roots do not favour tiny cells.
    residuals = np.round(np.sqrt(observed) - np.sqrt(expected), 10)
    row, column = divmod(int(residuals.argmax()), len(column_topics))
    return pair | {
        "cramers_v": round(v, 6),
        "ci_low": round(min(lower_limit, v), 6),
        "topics": [
            first.format_topic_label(int(row_topics[row])),
            second.format_topic_label(int(column_topics[column])),
        ],
        "topics_n": int(((rows == row) & (columns == column)).sum()),
        "sparse": bool(round(effective_size) < max(MIN_SAMPLE_SIZE, observed.size)),
    }


def _compute_cramers_v(observed: np.ndarray, expected: np.ndarray, n: float) -> tuple[float, float]:
    """Return V for effective sample size `n`, and its lower limit by the noncentral chi-square."""
    phi_squared = ((observed - expected) ** 2 / expected).sum()
    dimensions = np.array(observed.shape) - 1
    degrees_of_freedom, divisor = dimensions.prod(), max(n - 1, 1e-9)
    corrected = phi_squared - degrees_of_freedom / divisor
    maximum = (dimensions - dimensions**2 / divisor).min()
    v = min(1.0, float(np.sqrt(corrected / maximum))) if corrected > 0 < maximum else 0.0
    if special.chdtrc(degrees_of_freedom, n * phi_squared) >= SIGNIFICANCE_LEVEL / 2:
        return v, 0.0
    noncentrality = special.chndtrinc(
        n * phi_squared, degrees_of_freedom, 1 - SIGNIFICANCE_LEVEL / 2
    )
    return v, float(np.sqrt(noncentrality / (n * dimensions.min())))
