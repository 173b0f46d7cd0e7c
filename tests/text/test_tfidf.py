import numpy as np
import pytest

from textsom.text.tfidf import compute_idf, compute_sublinear_tf


def test_idf_is_positive_for_term_in_every_document():
    assert compute_idf(np.array([1, 9]), 9) == pytest.approx(np.log([10, 10 / 9]))


def test_idf_with_smoothing_equals_lucene_bm25_idf():
    frequencies = np.array([0, 1, 50, 100])
    expected = np.log(1 + (100 - frequencies + 0.5) / (frequencies + 0.5))
    assert compute_idf(frequencies, 100, smoothing=0.5) == pytest.approx(expected)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_sublinear_tf_is_linear_below_one_and_preserves_dtype(dtype):
    weights = compute_sublinear_tf(np.array([0, 0.25, 1, 8], dtype))
    assert weights.dtype == dtype
    assert weights == pytest.approx([0, 0.25, 1, 1 + np.log(8)])
