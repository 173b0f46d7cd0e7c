"""A text classifier: a linear SVM with self-training, cross-validation and calibration."""

from dataclasses import dataclass
from typing import Annotated, NamedTuple

import numpy as np
from scipy import special

from textsom.classifiers.calibration import Calibration, fit_calibration
from textsom.classifiers.features import FeatureSpace, fit_feature_space
from textsom.classifiers.svm import Svm, compute_scores
from textsom.kernels.string_arrays import compute_row_starts
from textsom.kernels.threads import thread_map
from textsom.storage.schema import Key
from textsom.text.stream import TokenStream


@dataclass(frozen=True)
class TrainingParameters:
    """Constants of `fit_classifier`.

    The self-training values were compared with a few alternatives on the corpora of
    benchmarks/classifiers.py, with other draws than it reports. The others bound the cost.

    Attributes
    ----------
    max_labeled_count, max_unlabeled_count : int
        The sizes of the samples of documents that training reads.
    fold_count : int
    min_evaluated_count : int
        Cross-validation runs only as many folds as are needed to predict this many rows.
    cost : float
        The weight of a label's loss against the regularization, usually written C.
    min_initial_epochs, min_epochs, max_epochs, update_count : int
        A fit takes as many epochs within these bounds as visit `update_count` rows. The first
        minimum applies to a fit that does not continue from an earlier solution.
    pseudo_label_fractions : tuple of float
        For each round of self-training, the fraction of each predicted class that is learned.
    pseudo_label_weight : float
        The mean cost of an error on a pseudo-label, relative to a label.
    inverse_temperature : float
        Converts decision values to the probabilities that rank pseudo-labels.
    """

    max_labeled_count: int = 50_000
    max_unlabeled_count: int = 8_000
    fold_count: int = 5
    min_evaluated_count: int = 2_000
    cost: float = 1
    min_initial_epochs: int = 3
    min_epochs: int = 2
    max_epochs: int = 20
    update_count: int = 10_000
    pseudo_label_fractions: tuple[float, ...] = (0.7, 0.9)
    pseudo_label_weight: float = 0.05
    inverse_temperature: float = 5


TRAINING = TrainingParameters()


@dataclass(frozen=True)
class TextClassifier:
    """Predicts the classes of documents. Create one with `fit_classifier`.

    Attributes
    ----------
    space : FeatureSpace
    weights : ndarray of shape (feature_count, class_count), dtype float16
    calibration : Calibration
    """

    space: Annotated[FeatureSpace, Key("features.")]
    weights: Annotated[np.ndarray, Key("weights")]
    calibration: Annotated[Calibration, Key("calibration.")]

    def predict_probabilities(
        self, stream: TokenStream, vectors: np.ndarray | None, jobs: int | None = 1
    ) -> np.ndarray:
        """Return each document's probability of each class.

        The row of a document without a known feature is NaN.
        """
        features = self.space.transform(stream, vectors)
        scores = compute_scores(features, self.weights, jobs)
        is_known = features.squared_norms > 1  # the constant feature is always present
        return np.where(is_known[:, None], self.calibration.compute_probabilities(scores), np.nan)


class FittedClassifier(NamedTuple):
    """A classifier, and its cross-validated probabilities for some of the labelled rows."""

    classifier: TextClassifier
    held_out_rows: np.ndarray
    held_out_probabilities: np.ndarray


def fit_classifier(
    stream: TokenStream,
    vectors: np.ndarray | None,
    targets: np.ndarray,
    is_multi_label: bool,
    jobs: int | None = None,
) -> FittedClassifier:
    """Train a classifier, and calibrate it by stratified cross-validation.

    Parameters
    ----------
    stream : TokenStream
        At least two labelled documents in random order, then any unlabelled ones.
    vectors : ndarray of shape (document_count, dimensions) or None
        The same documents' vectors.
    targets : ndarray of bool, shape (labeled_count, class_count)
    is_multi_label : bool
        Whether the classes are independent. Otherwise each row of `targets` has exactly one.
    jobs : int, optional
        The number of threads. It does not affect the result.

    Returns
    -------
    FittedClassifier
    """
    space, features = fit_feature_space(stream, vectors)
    rows, unlabeled_rows = np.arange(len(targets)), np.arange(len(targets), len(stream))
    uses_self_training = not is_multi_label and len(unlabeled_rows) > len(rows)
    folds, no_rows, class_count = _split_folds(targets), rows[:0], targets.shape[1]
    # With one fold, the classes run in parallel, and the final fit continues from its solution.
    is_sequential = len(folds) == 1 and not uses_self_training

    def fit_and_score(held_out_rows: np.ndarray, svm: Svm | None = None) -> np.ndarray:
        """Return the scores of `held_out_rows`, or the weights if no row is held out."""
        svm, training_rows = svm or Svm(features, class_count, 1), np.delete(rows, held_out_rows)
        _train(svm, training_rows, targets[training_rows])
        if uses_self_training:
            _self_train(svm, training_rows, targets[training_rows], unlabeled_rows)
        return svm.compute_scores(held_out_rows) if len(held_out_rows) else svm.get_weights()

    if is_sequential:
        svm = Svm(features, class_count, jobs)
        *fold_scores, weights = (fit_and_score(fold, svm) for fold in [*folds, no_rows])
    else:
        *fold_scores, weights = thread_map(fit_and_score, [*folds, no_rows], jobs)
    held_out_rows, scores = np.concatenate(folds), np.concatenate(fold_scores)
    calibration = fit_calibration(scores, targets[held_out_rows], is_multi_label)
    classifier = TextClassifier(space, weights.astype(np.float16), calibration)
    return FittedClassifier(classifier, held_out_rows, calibration.compute_probabilities(scores))


def select_classes(
    probabilities: np.ndarray, is_multi_label: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Return the indicator matrix of the predicted classes, and the probability that it is right.

    A row gets its most probable class and, if `is_multi_label`, every other one above 0.5. A row
    of NaN gets no class, and confidence 0.
    """
    is_known = ~np.isnan(probabilities[:, 0])
    indicators = np.arange(probabilities.shape[1]) == probabilities.argmax(axis=1)[:, None]
    confidences = probabilities.max(axis=1)
    if is_multi_label:
        indicators |= probabilities > 0.5
        confidences = np.where(indicators, probabilities, 1 - probabilities).prod(axis=1)
    return indicators & is_known[:, None], np.where(is_known, confidences, 0)


def _split_folds(targets: np.ndarray) -> list[np.ndarray]:
    """Return the rows of the folds to evaluate, stratified by each row's rarest class."""
    rarity_order = np.argsort(targets.sum(axis=0), kind="stable")
    strata = np.where(targets.any(axis=1), targets[:, rarity_order].argmax(axis=1), -1)
    order, fold_count = np.argsort(strata, kind="stable"), min(TRAINING.fold_count, len(targets))
    folds = [order[fold::fold_count] for fold in range(fold_count)]
    return folds[: -(-TRAINING.min_evaluated_count // len(folds[0]))]


def _train(
    svm: Svm, rows: np.ndarray, targets: np.ndarray, weights: np.ndarray | float = 1
) -> None:
    min_epochs = TRAINING.min_epochs if svm.is_trained else TRAINING.min_initial_epochs
    epoch_count = min(max(TRAINING.update_count // len(rows), min_epochs), TRAINING.max_epochs)
    svm.train(rows, targets, epoch_count, TRAINING.cost * weights)


def _self_train(
    svm: Svm, rows: np.ndarray, targets: np.ndarray, unlabeled_rows: np.ndarray
) -> None:
    """Add each class's most confident predictions to the labels (Zou et al., 2018).

    Each class's pseudo-labels have the same total cost, so that a large class does not absorb its
    neighbours. They are not aligned with the labels' class distribution: that gains a point on
    balanced data, but loses ten if equally many rows of unequally frequent classes were labelled.
    """
    classes = np.arange(targets.shape[1])
    for fraction in TRAINING.pseudo_label_fractions:
        scores = svm.compute_scores(unlabeled_rows)
        probabilities = special.softmax(scores * TRAINING.inverse_temperature, axis=1)
        labels = probabilities.argmax(axis=1)
        order = np.lexsort((-probabilities.max(axis=1), labels))
        counts = np.bincount(labels, minlength=len(classes))
        ranks = np.arange(len(order)) - compute_row_starts(counts)[labels[order]]
        selected = order[ranks < fraction * counts[labels[order]]]
        weights = np.minimum(
            TRAINING.pseudo_label_weight * counts.mean() / counts[labels[selected]], 1
        )
        _train(
            svm,
            np.concatenate([rows, unlabeled_rows[selected]]),
            np.vstack([targets, labels[selected, None] == classes]),
            np.append(np.ones(len(rows)), weights),
        )
