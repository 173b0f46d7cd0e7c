"""Conversion of decision values to probabilities, fitted to cross-validated predictions."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from scipy import special
lazy from scipy import optimize

from textsom.storage.schema import Key

_SLOPE_BOUNDS = (0.1, 30)
_INTERCEPT_PRIOR_VARIANCE = 4


@dataclass(frozen=True)
class Calibration:
    """Temperature scaling (Guo et al., 2017) or, with intercepts, Platt scaling of each class.

    Attributes
    ----------
    slope : ndarray of shape (1,)
        The inverse temperature, which all classes share.
    intercepts : ndarray of shape (class_count,) or None
        None if the classes are mutually exclusive.
    """

    slope: Annotated[np.ndarray, Key("slope")]
    intercepts: Annotated[np.ndarray | None, Key("intercepts")] = None

    def compute_probabilities(self, scores: np.ndarray) -> np.ndarray:
        logits = scores * float(self.slope[0])
        if self.intercepts is None:
            return special.softmax(logits, axis=1)
        return special.expit(logits + self.intercepts)


def fit_calibration(scores: np.ndarray, targets: np.ndarray, is_multi_label: bool) -> Calibration:
    """Maximize the likelihood of Boolean `targets`, given held-out `scores` of the same shape.

    The targets are smoothed by the rule of succession, as in Platt's method, so that a few
    correct predictions do not yield certainty.
    """
    scores, (row_count, class_count) = scores.astype(np.float64), targets.shape
    alternative_count = 2 if is_multi_label else class_count
    smoothing = 2 / (row_count + 2)
    smoothed_targets = targets * (1 - smoothing) + smoothing / alternative_count

    def create_calibration(parameters: np.ndarray) -> Calibration:
        return Calibration(parameters[:1], parameters[1:] if is_multi_label else None)

    def compute_loss(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        intercepts = parameters[1:]
        probabilities = create_calibration(parameters).compute_probabilities(scores)
        loss = -(smoothed_targets * np.log(probabilities.clip(1e-300))).sum()
        residuals = probabilities - smoothed_targets
        gradient = np.array([(residuals * scores).sum()])
        if is_multi_label:
            loss -= ((1 - smoothed_targets) * np.log((1 - probabilities).clip(1e-300))).sum()
            loss += np.square(intercepts).sum() / (2 * _INTERCEPT_PRIOR_VARIANCE)
            prior_gradient = intercepts / _INTERCEPT_PRIOR_VARIANCE
            gradient = np.append(gradient, residuals.sum(axis=0) + prior_gradient)
        return loss / row_count, gradient / row_count

    initial_parameters = np.append(4.0, np.zeros(class_count * is_multi_label))
    bounds = [_SLOPE_BOUNDS, *[(None, None)] * (len(initial_parameters) - 1)]
    result = optimize.minimize(compute_loss, initial_parameters, jac=True, bounds=bounds, tol=1e-4)
    return create_calibration(result.x)
