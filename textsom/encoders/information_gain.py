"""The information that a term's presence gives about the other words of a document.

idf cannot distinguish a topical term (*matlab*) from an equally frequent generic one (*problem*),
and it vanishes for the subject of half of a corpus. But documents with a topical term have other
words than documents without it. The gain is the Jensen-Shannon divergence (Lin, 1991) between those
two word distributions, less the divergence that a random set of as many documents has.
"""

from dataclasses import dataclass

import numpy as np
lazy from scipy import sparse

from textsom.encoders.sparse_rows import SparseRows


@dataclass(frozen=True)
class GainParameters:
    """Limits of `compute_information_gain`. They bound its time, and are not fitted to data.

    Attributes
    ----------
    max_terms : int
        The number of most frequent terms that get a gain.
    max_context_terms : int
        The number of most frequent terms that the distributions range over.
    max_entries : int
        The number of matrix entries that are read.
    """

    max_terms: int = 2048
    max_context_terms: int = 256
    max_entries: int = 500_000


GAIN = GainParameters()


def compute_information_gain(rows: SparseRows, document_frequencies: np.ndarray) -> np.ndarray:
    """Estimate each term's information gain.

    Parameters
    ----------
    rows : SparseRows
        The document-term matrix. Only its sparsity pattern is used.
    document_frequencies : ndarray of shape (term_count,)

    Returns
    -------
    ndarray of shape (term_count,), dtype float32
        In bits, from 0 to 1. In long documents it is near 0 for every term.
    """
    starts = rows.starts[: max(rows.starts.searchsorted(GAIN.max_entries), 2)]
    entries = np.ones(starts[-1], np.float32), rows.columns[: starts[-1]], starts
    terms = np.argsort(-document_frequencies, kind="stable")[: GAIN.max_terms]
    incidence = sparse.csr_array(entries, (len(starts) - 1, len(document_frequencies)))[:, terms]
    postings, contexts = incidence.T.tocsr(), incidence[:, : GAIN.max_context_terms]
    frequencies = np.diff(postings.indptr)
    # A word in most of a term's documents belongs to the same phrase or template, as the term
    # itself does. It is no evidence of a subject.
    is_evidence = 2 * (postings @ contexts).toarray() <= frequencies[:, None]
    contexts.data /= np.repeat(lengths := np.diff(contexts.indptr), lengths)
    shuffled_contexts = contexts[np.random.default_rng(0).permutation(len(lengths))]
    baselines = _compute_divergences(postings, shuffled_contexts, is_evidence)
    divergences = _compute_divergences(postings, contexts, is_evidence)
    gains = np.zeros(len(document_frequencies), np.float32)
    gains[terms] = np.maximum(divergences - _smooth_by_frequency(baselines, frequencies), 0)
    return gains


def _compute_divergences(
    postings: sparse.csr_array, contexts: sparse.csr_array, is_evidence: np.ndarray
) -> np.ndarray:
    """Return the divergence between the `contexts` of the documents with and without each term."""
    present = (postings @ contexts).toarray()
    absent = np.maximum(contexts.sum(axis=0) - present, 0)
    counts = np.stack([present, absent]) * is_evidence
    totals = counts.sum(axis=2, keepdims=True)
    distributions = counts / np.maximum(totals, 1e-9)
    ratios = (distributions + 1e-9) / (distributions.mean(axis=0) + 1e-9)
    divergences = (distributions * np.log2(ratios)).sum(axis=2).mean(axis=0)
    # A term in every document leaves only rounding errors in `absent`.
    return np.where((totals > 0.5).all(axis=(0, 2)), divergences, 0)


def _smooth_by_frequency(values: np.ndarray, frequencies: np.ndarray) -> np.ndarray:
    """Interpolate between the means of `values` in half-octave bins of `frequencies`."""
    positions = 2 * np.log2(np.maximum(frequencies, 1))
    _, bins, sizes = np.unique(positions.astype(int), return_inverse=True, return_counts=True)
    knots, means = np.bincount(bins, positions) / sizes, np.bincount(bins, values) / sizes
    return np.interp(positions, knots, means)
