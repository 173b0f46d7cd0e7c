"""Agreement between two labellings: a classifier's with the truth, or one coder's with another."""

from collections.abc import Sequence
from typing import TypedDict

import numpy as np


class ClassScores(TypedDict):
    """The agreement on one class against the rest. A score is None where it is undefined.

    Attributes
    ----------
    examples : int
        The number of labelled rows that have the class.
    support, predicted : int
        The numbers of compared rows that have the class in the first and the second labelling.
    precision, recall, f1, accuracy, kappa : float or None
    """

    examples: int
    support: int
    predicted: int
    precision: float | None
    recall: float | None
    f1: float | None
    accuracy: float | None
    kappa: float | None


class AgreementScores(TypedDict):
    """The agreement between two labellings, as a JSON-serializable dict.

    Attributes
    ----------
    examples : int
        The number of labelled rows.
    evaluated : int
        The number of rows that were compared.
    accuracy : float
        The proportion of rows with the same label or, if multi-valued, the same set of labels.
    macro_f1 : float
        The unweighted mean of the classes' F1.
    kappa : float or None
        Cohen's kappa. If multi-valued, it is pooled over the classes (De Vries et al., 2008).
    classes : dict of str to ClassScores
    """

    examples: int
    evaluated: int
    accuracy: float | None
    macro_f1: float | None
    kappa: float | None
    classes: dict[str, ClassScores]


def compute_agreement_scores(
    expected: np.ndarray,
    actual: np.ndarray,
    classes: Sequence[str],
    examples: np.ndarray | None = None,
    is_compared: np.ndarray | None = None,
) -> AgreementScores:
    """Compare two Boolean indicator matrices of shape (row_count, class_count).

    Pooled kappa equals Cohen's kappa if every row has one class, so one formula serves both.
    `examples` is the matrix of all labelled rows, if `expected` is a sample of them.
    `is_compared` marks the cells that count; by default, all.
    """
    examples = expected if examples is None else examples
    row_count, example_counts = len(expected), examples.sum(axis=0)
    is_compared = np.ones_like(expected) if is_compared is None else is_compared
    expected, actual, totals = expected & is_compared, actual & is_compared, is_compared.sum(axis=0)
    supports, predicted_counts = expected.sum(axis=0), actual.sum(axis=0)
    hits = (expected & actual).sum(axis=0)
    errors = supports + predicted_counts - 2 * hits
    chance_errors = supports + predicted_counts - 2 * supports * predicted_counts / totals.clip(1)
    class_scores = {
        name: ClassScores(
            examples=int(example_counts[i]),
            support=int(supports[i]),
            predicted=int(predicted_counts[i]),
            precision=_divide(hits[i], predicted_counts[i]),
            recall=_divide(hits[i], supports[i]),
            f1=_divide(2 * hits[i], supports[i] + predicted_counts[i]),
            accuracy=_divide(totals[i] - errors[i], totals[i]),
            kappa=_divide(chance_errors[i] - errors[i], chance_errors[i]),
        )
        for i, name in enumerate(classes)
    }
    f1_scores = [scores["f1"] for scores in class_scores.values() if scores["f1"] is not None]
    return AgreementScores(
        examples=len(examples),
        evaluated=row_count,
        accuracy=_divide((expected == actual).all(axis=1).sum(), row_count),
        macro_f1=_divide(sum(f1_scores), len(f1_scores)),
        kappa=_divide(chance_errors.sum() - errors.sum(), chance_errors.sum()),
        classes=class_scores,
    )


def _divide(numerator: float, denominator: float) -> float | None:
    return float(numerator / denominator) if denominator else None
