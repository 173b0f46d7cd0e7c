"""The iterations of EM and of Lloyd's k-means, on points stored as float32 columns.

A study runs thousands of fits on at most 3,000 points of a few dimensions, so NumPy's overhead per
call would dominate. Every inner loop runs over the points, and is vectorized.
"""

import numpy as np

from textsom.kernels.compilation import kernel

_MIN_LOG_RESPONSIBILITY = -30.0
"""Lower bound relative to the best component, so that no component's weight becomes zero."""
_MAX_PRODUCT = 1e250


@kernel
def run_expectation_maximization(
    columns: np.ndarray,
    second_moments: np.ndarray,
    means: np.ndarray,
    weights: np.ndarray,
    covariance: np.ndarray,
    spherical: bool,
    ridge: float,
    tolerance: float,
    max_iterations: int,
) -> float:
    """Update `means`, `weights` and `covariance` in place, and return the mean log-likelihood.

    `columns` has shape (dimension_count, row_count). `ridge` is added to the covariance's diagonal.
    """
    (component_count, dimension_count), row_count = means.shape, columns.shape[1]
    scores = np.empty((component_count, row_count), np.float32)
    scratch = np.empty((2, row_count), np.float32)
    precision = np.empty((dimension_count, dimension_count), np.float64)
    log_likelihood = previous_log_likelihood = -np.inf
    for iteration in range(max_iterations):
        log_determinant = _invert_matrix(covariance, precision)
        _compute_scores(columns, means, weights, precision, scores)
        log_likelihood = _apply_softmax(scores, scratch) / row_count - log_determinant / 2
        for a in range(dimension_count):
            for b in range(dimension_count):
                log_likelihood -= precision[a, b] * second_moments[a, b] / 2
        has_converged = log_likelihood - previous_log_likelihood < tolerance
        if iteration > 1 and (has_converged or iteration == max_iterations - 1):
            break
        previous_log_likelihood = log_likelihood
        _update_means(columns, scores, means, weights)
        _update_covariance(second_moments, means, weights, spherical, ridge, covariance)
    return log_likelihood


@kernel
def run_lloyd_iterations(
    columns: np.ndarray, centroids: np.ndarray, tolerance: float, max_iterations: int
) -> tuple[int, float]:
    """Update `centroids` in place, and move the non-empty ones to the start.

    Return their number and the between-cluster mean square, which k-means maximizes.
    """
    (count, dimension_count), row_count = centroids.shape, columns.shape[1]
    scores = np.empty((count, row_count), np.float32)
    scratch = np.empty((2, row_count), np.float32)
    weights = np.empty(count, np.float64)
    identity = np.empty((dimension_count, dimension_count), np.float64)
    for a in range(dimension_count):
        for b in range(dimension_count):
            identity[a, b] = 1.0 if a == b else 0.0
    objective = -np.inf
    for _ in range(max_iterations):
        for component in range(count):
            weights[component] = 1.0
        _compute_scores(columns, centroids[:count], weights, identity, scores)
        _apply_hard_max(scores[:count], scratch[0])
        _update_means(columns, scores, centroids[:count], weights)
        previous_objective, objective, non_empty_count = objective, 0.0, 0
        for component in range(count):
            if weights[component] > 0:
                for a in range(dimension_count):
                    centroids[non_empty_count, a] = centroids[component, a]
                    objective += (
                        weights[component] * centroids[component, a] * centroids[component, a]
                    )
                non_empty_count += 1
        count = non_empty_count
        if objective - previous_objective <= tolerance * objective:
            break
    return count, objective


@kernel
def _invert_matrix(matrix: np.ndarray, inverse: np.ndarray) -> float:
    """Invert a positive definite matrix by Gauss-Jordan elimination; return its log-determinant."""
    size, log_determinant = len(matrix), 0.0
    for a in range(size):
        for b in range(size):
            inverse[a, b] = matrix[a, b]
    for pivot_index in range(size):
        pivot = inverse[pivot_index, pivot_index]
        log_determinant += np.log(pivot)
        inverse[pivot_index, pivot_index] = 1.0
        for b in range(size):
            inverse[pivot_index, b] /= pivot
        for a in range(size):
            if a != pivot_index:
                factor, inverse[a, pivot_index] = inverse[a, pivot_index], 0.0
                for b in range(size):
                    inverse[a, b] -= factor * inverse[pivot_index, b]
    return log_determinant


@kernel
def _compute_scores(
    columns: np.ndarray,
    means: np.ndarray,
    weights: np.ndarray,
    precision: np.ndarray,
    scores: np.ndarray,
) -> None:
    """Write each component's linear discriminant of each point to a row of `scores`."""
    dimension_count, row_count = columns.shape
    for component in range(len(means)):
        intercept = np.log(weights[component])
        for a in range(dimension_count):
            for b in range(dimension_count):
                intercept -= means[component, a] * precision[a, b] * means[component, b] / 2
        for row in range(row_count):
            scores[component, row] = intercept
        for a in range(dimension_count):
            coefficient = 0.0
            for b in range(dimension_count):
                coefficient += precision[a, b] * means[component, b]
            factor = np.float32(coefficient)
            for row in range(row_count):
                scores[component, row] += factor * columns[a, row]


@kernel
def _find_maxima(scores: np.ndarray, maxima: np.ndarray) -> None:
    for row in range(len(maxima)):
        maxima[row] = scores[0, row]
    for component in range(1, len(scores)):
        for row in range(len(maxima)):
            score, maximum = scores[component, row], maxima[row]
            maxima[row] = score if score > maximum else maximum


@kernel
def _apply_hard_max(scores: np.ndarray, maxima: np.ndarray) -> None:
    """Replace each point's highest scores with 1, and the others with 0."""
    _find_maxima(scores, maxima)
    for component in range(len(scores)):
        for row in range(len(maxima)):
            is_best = scores[component, row] == maxima[row]
            scores[component, row] = np.float32(1) if is_best else np.float32(0)


@kernel(fastmath={"contract"})
def _apply_softmax(scores: np.ndarray, scratch: np.ndarray) -> float:
    """Replace `scores` with responsibilities, and return the sum of the points' log-sum-exp."""
    maxima, normalizers = scratch[0], scratch[1]
    _find_maxima(scores, maxima)
    for row in range(len(maxima)):
        normalizers[row] = 0
    for component in range(len(scores)):
        for row in range(len(maxima)):
            scores[component, row] = value = _compute_exp(scores[component, row] - maxima[row])
            normalizers[row] += value
    total, product = 0.0, 1.0
    for row in range(len(maxima)):
        total += maxima[row]
        product *= normalizers[row]
        if product > _MAX_PRODUCT:
            total, product = total + np.log(product), 1.0
    for row in range(len(maxima)):
        normalizers[row] = np.float32(1) / normalizers[row]
    for component in range(len(scores)):
        for row in range(len(maxima)):
            scores[component, row] *= normalizers[row]
    return total + np.log(product)


@kernel(fastmath={"contract"})
def _compute_exp(x: np.float32) -> np.float32:
    """Return ``exp(x)`` for ``x <= 0`` as ``exp(x / 32) ** 32``, to 1e-6 in absolute error.

    A call of the C library's `exp` would prevent vectorization. The Taylor series and the first
    squarings operate on ``exp - 1``, which does not amplify rounding errors.
    """
    one, two = np.float32(1), np.float32(2)
    bound = np.float32(_MIN_LOG_RESPONSIBILITY)
    t = (x if x > bound else bound) * np.float32(1 / 32)
    series = np.float32(1 / 120) + t * (np.float32(1 / 720) + t * np.float32(1 / 5040))
    series = np.float32(1 / 2) + t * (np.float32(1 / 6) + t * (np.float32(1 / 24) + t * series))
    excess = t * (one + t * series)
    for _ in range(3):
        excess *= excess + two
    root = excess + one
    return (root * root) * (root * root)


@kernel(fastmath={"reassoc", "contract"})
def _update_means(
    columns: np.ndarray, responsibilities: np.ndarray, means: np.ndarray, weights: np.ndarray
) -> None:
    """Write the components' means and weights. A component of weight 0 gets NaN means."""
    dimension_count, row_count = columns.shape
    for component in range(len(means)):
        size = np.float32(0)
        for row in range(row_count):
            size += responsibilities[component, row]
        weights[component] = np.float64(size) / row_count
        for a in range(dimension_count):
            total = np.float32(0)
            for row in range(row_count):
                total += responsibilities[component, row] * columns[a, row]
            means[component, a] = np.float64(total) / size


@kernel
def _update_covariance(
    second_moments: np.ndarray,
    means: np.ndarray,
    weights: np.ndarray,
    spherical: bool,
    ridge: float,
    covariance: np.ndarray,
) -> None:
    size, trace = len(covariance), 0.0
    for a in range(size):
        for b in range(size):
            value = second_moments[a, b]
            for component in range(len(means)):
                value -= weights[component] * means[component, a] * means[component, b]
            covariance[a, b] = 0.0 if spherical else value
            trace += value if a == b else 0.0
    for a in range(size):
        covariance[a, a] += ridge + (trace / size if spherical else 0.0)
