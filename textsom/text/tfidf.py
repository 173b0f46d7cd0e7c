"""The tf-idf weighting that encoders, labelers and rankers share.

The weight of a term in a document is ``compute_sublinear_tf(tf) * compute_idf(df, N)``.
"""

import numpy as np
from numpy.typing import ArrayLike


def compute_idf(
    document_frequencies: ArrayLike, document_count: int, smoothing: float = 0.0
) -> np.ndarray:
    """Compute the inverse document frequency ``ln((N + 1) / (df + smoothing))``.

    Adding 1 to N keeps the weight positive for a term that occurs in every document.

    Parameters
    ----------
    document_frequencies : array-like of shape (term_count,)
        The number of documents that contain each term, df. Must be positive if `smoothing` is 0.
    document_count : int
        The number of documents, N.
    smoothing : float, default 0.0
        Added to each df. With 0.5, the result equals the BM25 idf of Lucene,
        ``ln(1 + (N - df + 0.5) / (df + 0.5))``.

    Returns
    -------
    ndarray of shape (term_count,), dtype float32
    """
    smoothed_frequencies = np.add(document_frequencies, smoothing, dtype=np.float64)
    return np.log((document_count + 1) / smoothed_frequencies).astype(np.float32)


def compute_sublinear_tf(term_frequencies: np.ndarray) -> np.ndarray:
    """Compute the sublinear term frequency: ``1 + ln(tf)`` if tf >= 1, else tf.

    Numba can compile this function, for a scalar argument too.

    Parameters
    ----------
    term_frequencies : ndarray of float
        Non-negative counts. Query term weights may be fractional.

    Returns
    -------
    ndarray
        Same shape and dtype as `term_frequencies`.
    """
    return np.minimum(term_frequencies, 1) + np.log(np.maximum(term_frequencies, 1))
