"""The rule `learn = true`: classification from positive examples and mostly unlabelled rows.

It follows the two steps of Roc-SVM (Li and Liu, 2003). A Rocchio classifier finds reliable negative
examples among the unlabelled rows, and the text classifier then learns to separate them.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.preprocessing import normalize

from textsom.analysis.dataset import Dataset
from textsom.analysis.text_field import TextField
from textsom.classifiers.documents import estimate_probabilities


@dataclass(frozen=True)
class LearningParameters:
    """Set by hand.

    Attributes
    ----------
    min_negative_count : int
        With this many negative examples, and half as many as positive ones, the examples are
        taken to be a coded sample. Their proportions are then the classifier's prior.
    negative_ratio : int
        Otherwise, reliable negatives fill the class up to this multiple of the positive examples.
    sample_size : int
        The number of unlabelled rows that are searched for reliable negatives.
    """

    min_negative_count: int = 50
    negative_ratio: int = 4
    sample_size: int = 5000


PARAMETERS = LearningParameters()


def predict_code(
    dataset: Dataset, maps: Sequence[str], positives: np.ndarray, negatives: np.ndarray
) -> np.ndarray:
    """Return each row's probability of the code: the maximum over the text fields `maps`.

    `positives` and `negatives` are disjoint row masks. `negatives` may be empty.
    """
    row_probabilities = np.zeros(len(dataset))
    order = np.argsort(dataset.row_hashes, kind="stable")
    for field in (dataset.texts[name] for name in maps):
        rows = order[field.has_terms[order]]
        positive_docs, negative_docs, unlabeled_docs = (
            field.documents[rows[is_member[rows]]]
            for is_member in (positives, negatives, ~positives & ~negatives)
        )
        if not len(positive_docs):
            continue
        if len(negative_docs) < max(PARAMETERS.min_negative_count, len(positive_docs) / 2):
            count = PARAMETERS.negative_ratio * len(positive_docs)
            shortfall = max(count, PARAMETERS.min_negative_count) - len(negative_docs)
            reliable_docs = _find_reliable_negatives(field, positive_docs, unlabeled_docs)
            negative_docs = np.append(negative_docs, reliable_docs[:shortfall])
        if len(negative_docs):
            probabilities = estimate_probabilities(field.index, positive_docs, negative_docs)
            row_probabilities[rows] = np.maximum(
                row_probabilities[rows], probabilities[field.documents[rows]]
            )
    return row_probabilities


def _find_reliable_negatives(
    field: TextField, positive_docs: np.ndarray, unlabeled_docs: np.ndarray
) -> np.ndarray:
    """Return those of `unlabeled_docs` that are nearer to their centroid than to the positives'."""
    positive_docs = positive_docs[: PARAMETERS.sample_size]
    unlabeled_docs = unlabeled_docs[: PARAMETERS.sample_size]
    if not len(unlabeled_docs):
        return unlabeled_docs
    docs, positive_count = np.append(positive_docs, unlabeled_docs), len(positive_docs)
    vectors = TfidfTransformer(sublinear_tf=True).fit_transform(
        field.index.get_content_stream(docs).count_terms()
    )
    parts = vectors[:positive_count], vectors[positive_count:]
    centroids = normalize(np.vstack([np.asarray(part.mean(axis=0)) for part in parts]))
    similarities = parts[1] @ centroids.T
    return unlabeled_docs[similarities[:, 0] <= similarities[:, 1]]
