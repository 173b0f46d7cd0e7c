"""Drift detection: whether the documents added since the last fit call for a refit."""

from dataclasses import dataclass

import numpy as np

from textsom.index.index import Index
from textsom.text.surface_forms import select_surface_forms


@dataclass(frozen=True)
class DriftParameters:
    """The thresholds of drift detection.

    They are heuristics, which docs/indexing.md states to users. The tests check on two corpora
    that they accept more documents on the fitted subjects and flag documents on new ones.

    Attributes
    ----------
    min_added_count : int
        The next three thresholds apply from this many added documents, or half the collection.
    max_error_ratio : float
        The limit on the added documents' mean quantization error, relative to the fit's.
    max_unassigned_fraction : float
        The limit on the fraction of added documents that have no term known to the encoder.
    max_novel_fraction : float
        The limit on the fraction of added documents that contain a novel term.
    min_frequency_ratio : float
        A novel term's document frequency is at least this multiple of its expected value.
    min_document_frequency, min_document_percent : int
        A novel term occurs in at least this number and this percentage of the added sample.
    added_sample_size, fitted_sample_size : int
        The number of distinct texts in which document frequencies are counted.
    reported_word_count : int
        The maximum length of `Drift.new_words`.
    """

    min_added_count: int = 20
    max_error_ratio: float = 1.15
    max_unassigned_fraction: float = 0.2
    max_novel_fraction: float = 0.3
    min_frequency_ratio: float = 10
    min_document_frequency: int = 5
    min_document_percent: int = 1
    added_sample_size: int = 1_000
    fitted_sample_size: int = 5_000
    reported_word_count: int = 8


_PARAMETERS = DriftParameters()


@dataclass(frozen=True)
class Drift:
    """The drift statistics of the documents added since the last fit.

    Attributes
    ----------
    added_count : int
    error_ratio : float or None
        Their mean quantization error divided by the fit's; None if either is undefined.
    new_words : list of str
        Surface forms of the novel terms, in descending document frequency.
    refit_due : bool
        Whether a threshold is exceeded, or the added documents are over half of the collection.
    """

    added_count: int
    error_ratio: float | None
    new_words: list[str]
    refit_due: bool


def measure_drift(index: Index, baseline_error: float) -> Drift:
    """Compare the documents added since the fit with those that predate it.

    Parameters
    ----------
    index : Index
        The index of a collection that has a map.
    baseline_error : float
        The mean quantization error at training time.

    Returns
    -------
    Drift
    """
    fitted_mask = index.get_column("fitted", index.live_docs)
    added_docs = index.live_docs[~fitted_mask]
    nonempty_docs = added_docs[index.lengths[added_docs] > 0]
    errors = index.errors[nonempty_docs][index.nodes[nonempty_docs] >= 0]
    ratio = float(errors.mean() / baseline_error) if len(errors) and baseline_error > 0 else None
    new_words, novel_fraction = _find_novel_terms(
        index, nonempty_docs, index.live_docs[fitted_mask]
    )
    has_drifted = (
        len(errors) < (1 - _PARAMETERS.max_unassigned_fraction) * len(nonempty_docs)
        or (ratio or 0) > _PARAMETERS.max_error_ratio
        or novel_fraction > _PARAMETERS.max_novel_fraction
    )
    has_evidence = len(nonempty_docs) >= min(_PARAMETERS.min_added_count, index.count / 2)
    refit_due = (has_evidence and has_drifted) or 2 * len(added_docs) > index.count
    return Drift(len(added_docs), ratio, new_words, refit_due)


def _find_novel_terms(
    index: Index, added_docs: np.ndarray, fitted_docs: np.ndarray
) -> tuple[list[str], float]:
    """Return the most frequent novel words, and the fraction of `added_docs` with a novel term.

    Quantization error alone misses long texts on a new subject: the encoder drops unknown terms,
    and the remaining terms give a vector near the centre of the map.
    """
    added_docs = _sample_distinct(index, added_docs, _PARAMETERS.added_sample_size)
    fitted_docs = _sample_distinct(index, fitted_docs, _PARAMETERS.fitted_sample_size)
    added_count = len(added_docs)
    if added_count < _PARAMETERS.min_added_count:
        return [], 0
    stream = index.get_content_stream(np.concatenate([added_docs, fitted_docs]))
    incidence = stream.count_terms().astype(bool)
    added_df, fitted_df = incidence[:added_count].sum(axis=0), incidence[added_count:].sum(axis=0)
    expected_df = (fitted_df + 1) * added_df.sum() / max(fitted_df.sum(), 1)
    min_df = max(
        _PARAMETERS.min_document_frequency, added_count * _PARAMETERS.min_document_percent / 100
    )
    threshold = np.maximum(_PARAMETERS.min_frequency_ratio * expected_df, min_df)
    # Exclude terms with digits: dates and serial numbers are novel in any batch.
    candidates = np.flatnonzero(added_df >= threshold)
    terms = np.array([t for t in candidates if not any(map(str.isdigit, stream.terms[t]))], np.intp)
    top_terms = terms[
        np.argsort(-added_df[terms], kind="stable")[: _PARAMETERS.reported_word_count]
    ]
    words = stream.words.take(select_surface_forms(stream, stream.count_words()).by_term[top_terms])
    return list(words), float(np.mean(incidence[:added_count][:, terms].sum(axis=1) > 0))


def _sample_distinct(index: Index, docs: np.ndarray, sample_size: int) -> np.ndarray:
    """Return one document for each of the `sample_size` lowest content hashes."""
    return docs[np.unique(index.keys[docs], return_index=True)[1][:sample_size]]
