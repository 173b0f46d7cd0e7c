"""Training on the documents of an index, and predicting them."""

import numpy as np

from textsom.classifiers.model import TRAINING, FittedClassifier, fit_classifier
from textsom.index.index import Index
from textsom.text.stream import TokenStream

_BLOCK_TOKEN_COUNT = 500_000
"""The number of tokens whose features are in memory at a time."""
_MIN_DOCUMENT_COST = 20
"""The memory of a document's vector and scores, in tokens."""


def sort_by_id_hash(index: Index, docs: np.ndarray) -> np.ndarray:
    """Return the permutation of `docs` that is pseudo-random and independent of row order."""
    return np.argsort(index.get_ids(docs).compute_hashes(), kind="stable")


def fit_to_documents(
    index: Index, docs: np.ndarray, targets: np.ndarray, is_multi_label: bool, jobs: int | None
) -> FittedClassifier:
    """Learn the `targets` of `docs`, with a sample of the other documents as unlabelled rows.

    `docs` must be in the order of `sort_by_id_hash`. See `fit_classifier` for the parameters.
    """
    other_docs = np.setdiff1d(index.live_docs, docs, assume_unique=True)
    other_docs = other_docs[sort_by_id_hash(index, other_docs)[: TRAINING.max_unlabeled_count]]
    stream, vectors = read_inputs(index, np.concatenate([docs, other_docs]))
    return fit_classifier(stream, vectors, targets, is_multi_label, jobs)


def estimate_probabilities(
    index: Index, positive_docs: np.ndarray, negative_docs: np.ndarray, jobs: int | None = None
) -> np.ndarray:
    """Learn one binary class, and return its probability for every document of `index`.

    The probabilities are calibrated to the ratio of positive to negative examples. An example
    gets its cross-validated probability if it has one, and a document without a known feature 0.
    """
    docs = np.concatenate([positive_docs, negative_docs])
    order = sort_by_id_hash(index, docs)[: TRAINING.max_labeled_count]
    targets = (order < len(positive_docs))[:, None]
    classifier, rows, held_out_probabilities = fit_to_documents(
        index, docs[order], targets, True, jobs
    )
    blocks = split_into_blocks(count_tokens(index))
    parts = [classifier.predict_probabilities(*read_inputs(index, block)) for block in blocks]
    probabilities = np.nan_to_num(np.concatenate(parts)[:, 0])
    probabilities[docs[order][rows]] = held_out_probabilities[:, 0]
    return probabilities


def count_tokens(index: Index) -> np.ndarray:
    """Return the number of tokens of every document of `index`."""
    return np.concatenate([np.diff(segment.stream.starts) for segment in index.segments])


def read_inputs(index: Index, docs: np.ndarray) -> tuple[TokenStream, np.ndarray | None]:
    """Return all tokens of `docs`, and their vectors if the index has a map.

    Masked tokens are included: a form's headings and a stack trace are evidence of a class.
    """
    has_vectors = "vectors" in index.segments[0].arrays
    return index.get_stream(docs), index.get_vectors(docs) if has_vectors else None


def split_into_blocks(token_counts: np.ndarray) -> list[np.ndarray]:
    """Split the indices of `token_counts` into at least one block of bounded memory."""
    block_indices = np.cumsum(token_counts.clip(_MIN_DOCUMENT_COST)) // _BLOCK_TOKEN_COUNT
    return np.split(np.arange(len(token_counts)), np.flatnonzero(np.diff(block_indices)) + 1)
