"""Lagus and Kaski's keyword measure: terms frequent in a node and rare in distant nodes."""

import numpy as np
from scipy import sparse

from textsom.encoders.validation import check_number
from textsom.kernels.compilation import kernel
from textsom.protocols import NodeTerms

_UNIFORM_DISCOUNT = 0.999
"""Slightly below 1, so that a uniformly distributed term keeps a positive score as a fallback."""


class LagusKaski:
    """Scores terms by Lagus and Kaski's goodness measures G0, G1 and G2.

    With F the relative frequency of a term in a node, and d the lattice distance::

        G2 = A^2 / (A + sum of F where d > r1),   A = sum of F where d <= r0

    G1 is the case r0 = 0, and G0 the case r0 = r1 = 0. G0 is used for sets without a lattice, and
    for layers so coarse that few nodes are beyond r1.

    There are three deviations from the published measure. A term counts at most twice per document
    that contains it, so that one long text cannot determine a label. The score of a uniformly
    distributed term, F / node_count, is subtracted; otherwise a few large sets would all be labeled
    with the most frequent words. The denominator includes a pseudo-count, `prior`.

    Parameters
    ----------
    r0 : int, default 1
        The radius within which frequencies are pooled.
    r1 : int, default 2
        The radius of the neutral zone, which does not count against a term.
    pool_below : float, default 8
        `r0` applies only if the mean number of documents per occupied node is below this.
    prior : float, default 40
        Pseudo-occurrences of every term in distant nodes. They suppress typos in small nodes.
    """

    def __init__(self, r0: int = 1, r1: int = 2, pool_below: float = 8, prior: float = 40) -> None:
        self.r1 = int(check_number("labeler's r1", r1, 100))
        self.r0 = int(check_number("labeler's r0", r0, self.r1))
        self.pool_below = check_number("labeler's pool_below", pool_below, 10**9)
        self.prior = check_number("labeler's prior", prior, 10**9)

    def score(self, nodes: NodeTerms) -> sparse.csr_array:
        counts = nodes.counts
        starts, terms = counts.indptr, counts.indices
        proportions, totals = np.empty(counts.nnz, np.float32), np.zeros(counts.shape[1])
        occurrences = np.asarray(counts.data, np.float32)
        documents = np.asarray(nodes.documents.data, np.float32)
        token_count = _compute_relative_frequencies(
            starts, terms, occurrences, documents, proportions, totals
        )
        occupied_count = max(1, int(np.count_nonzero(np.diff(starts))))
        inner_sums = neutral_sums = proportions
        if nodes.shape is not None and max(nodes.shape) > 2 * (2 * self.r1 + 1):
            neutral_sums = _sum_neighborhoods(
                starts, terms, proportions, len(totals), *nodes.shape, self.r1
            )
            if self.r0 and nodes.sizes.sum() < self.pool_below * occupied_count:
                inner_sums = _sum_neighborhoods(
                    starts, terms, proportions, len(totals), *nodes.shape, self.r0
                )
        # Cap the pseudo-count at 1% of the document count; it would swamp a small corpus.
        prior = min(self.prior, nodes.sizes.sum() / 100) * occupied_count / max(1.0, token_count)
        scores = _compute_goodness(
            terms,
            proportions,
            inner_sums,
            neutral_sums,
            totals,
            _UNIFORM_DISCOUNT / occupied_count,
            float(prior),
        )
        return sparse.csr_array((scores, terms, starts), counts.shape)


@kernel
def _compute_relative_frequencies(
    starts: np.ndarray,
    terms: np.ndarray,
    counts: np.ndarray,
    documents: np.ndarray,
    proportions: np.ndarray,
    totals: np.ndarray,
) -> float:
    """Fill `proportions` with F and `totals` with its sum over nodes; return the token count."""
    total_tokens = 0.0
    for node in range(len(starts) - 1):
        entries, node_tokens = range(np.uint64(starts[node]), np.uint64(starts[node + 1])), 0.0
        for entry in entries:
            proportions[entry] = min(counts[entry], 2 * documents[entry])
            node_tokens += proportions[entry]
        for entry in entries:
            proportions[entry] *= 1 / node_tokens
            totals[np.uint32(terms[entry])] += proportions[entry]
        total_tokens += node_tokens
    return total_tokens


@kernel
def _sum_neighborhoods(
    starts: np.ndarray,
    terms: np.ndarray,
    proportions: np.ndarray,
    term_count: int,
    rows: int,
    columns: int,
    radius: int,
) -> np.ndarray:
    """For each entry, sum its term's `proportions` over the nodes within `radius`.

    A square window slides along each lattice row, adding one column of nodes and removing one.
    """
    out, window = np.empty(len(proportions), np.float32), np.zeros(term_count)
    for row in range(rows):
        for column in range(-radius, columns + radius + 1):
            for window_column, sign in ((column + radius, 1.0), (column - radius - 1, -1.0)):
                if 0 <= window_column < columns:
                    for window_row in range(max(0, row - radius), min(rows, row + radius + 1)):
                        node = window_row * columns + window_column
                        for entry in range(np.uint64(starts[node]), np.uint64(starts[node + 1])):
                            window[np.uint32(terms[entry])] += sign * proportions[entry]
            if 0 <= column < columns:
                node = row * columns + column
                for entry in range(np.uint64(starts[node]), np.uint64(starts[node + 1])):
                    out[entry] = window[np.uint32(terms[entry])]
    return out


@kernel
def _compute_goodness(
    terms: np.ndarray,
    proportions: np.ndarray,
    inner_sums: np.ndarray,
    neutral_sums: np.ndarray,
    totals: np.ndarray,
    uniform_proportion: float,
    prior: float,
) -> np.ndarray:
    scores = np.empty(len(proportions), np.float32)
    for entry in range(len(proportions)):
        total = inner_sums[entry] + max(0.0, totals[np.uint32(terms[entry])] - neutral_sums[entry])
        scores[entry] = max(
            0.0,
            inner_sums[entry] * inner_sums[entry] - uniform_proportion * proportions[entry] * total,
        ) / (total + prior)
    return scores
