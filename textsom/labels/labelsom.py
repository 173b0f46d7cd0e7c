"""Rauber and Merkl's LabelSOM: terms with a high weight and a low variance within a node."""

import numpy as np
from scipy import sparse

from textsom.encoders.validation import check_number
from textsom.protocols import NodeTerms
from textsom.text.tfidf import compute_idf, compute_sublinear_tf


class LabelSOM:
    """Scores a term by its mean tf-idf weight in a node, penalized by its standard deviation.

    The weight is w = (1 + ln tf) idf in the proportion p of the node's documents that contain the
    term, where tf is their mean count, and 0 in the others. The mean is then m = p w, the standard
    deviation is s = w sqrt(p (1 - p)), and the score is m^2 / (m + s).

    Parameters
    ----------
    threshold : float, default 0.1
        Terms whose mean is below this proportion of the node's maximum score 0.
    """

    def __init__(self, threshold: float = 0.1) -> None:
        self.threshold = check_number("labeler's threshold", threshold, 1)

    def score(self, nodes: NodeTerms) -> sparse.csr_array:
        document_counts = nodes.documents
        terms, lengths = document_counts.indices, np.diff(document_counts.indptr)
        frequencies = np.bincount(terms, document_counts.data, document_counts.shape[1])
        idf = compute_idf(np.maximum(frequencies, 1), nodes.sizes.sum())
        proportion = document_counts.data / np.repeat(nodes.sizes.astype(np.float32), lengths)
        weight = compute_sublinear_tf(nodes.counts.data / document_counts.data) * idf[terms]
        mean, deviation = proportion * weight, weight * np.sqrt(proportion * (1 - proportion))
        scores = mean * mean / (mean + deviation)
        max_means = np.maximum.reduceat(mean, document_counts.indptr[:-1][lengths > 0])
        scores[mean < self.threshold * np.repeat(max_means, lengths[lengths > 0])] = 0
        return sparse.csr_array((scores, terms, document_counts.indptr), document_counts.shape)
