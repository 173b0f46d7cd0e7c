"""The scikit-learn estimator interface shared by `TSSOM` and `KohonenSOM`."""

from abc import ABC, abstractmethod
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from textsom.som.input_matrix import to_float32_matrix
from textsom.som.lattice import Shape


class MapEstimator(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator, ABC):
    """Base class of the SOM estimators.

    It does not inherit `ClusterMixin`, whose contract requires every label to be in use.
    """

    cluster_centers_: np.ndarray
    labels_: np.ndarray
    shape_: Shape
    hexagonal = False
    _n_features_out = 2

    @abstractmethod
    def fit(self, X: ArrayLike, y: object = None) -> Self: ...

    @abstractmethod
    def clone_aligned(self, X: ArrayLike) -> Self:
        """Return an unfitted, single-threaded clone whose fits all start from the axes of `X`."""

    @abstractmethod
    def _find_bmus(self, X: np.ndarray) -> tuple[np.ndarray, np.ndarray]: ...

    def assign(self, X: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        """Find each row's best matching unit and the squared distance to it.

        Parameters
        ----------
        X : array-like of shape (row_count, feature_count)
            NaN marks a missing value.

        Returns
        -------
        nodes, errors : ndarray of shape (row_count,)
            -1 and NaN for an all-NaN row.
        """
        check_is_fitted(self, "labels_")
        return self._find_bmus(self._validate_input(X, reset=False))

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Find each row's best matching unit.

        Parameters
        ----------
        X : array-like of shape (row_count, feature_count)
            NaN marks a missing value.

        Returns
        -------
        ndarray of shape (row_count,)
            Row-major node indices; -1 for an all-NaN row.
        """
        return self.assign(X)[0]

    def fit_predict(self, X: ArrayLike, y: object = None, **fit_params: Any) -> np.ndarray:
        """Call `fit` with the same arguments and return `labels_`."""
        return self.fit(X, y, **fit_params).labels_

    def transform(self, X: ArrayLike) -> np.ndarray:
        """Map each row to the lattice coordinates of its best matching unit.

        Parameters
        ----------
        X : array-like of shape (row_count, feature_count)
            NaN marks a missing value.

        Returns
        -------
        ndarray of shape (row_count, 2)
            Lattice row and column; NaN for an all-NaN row.
        """
        nodes = self.predict(X)[:, None]
        return np.where(nodes < 0, np.nan, np.hstack(np.divmod(nodes, self.shape_[1])))

    def score(self, X: ArrayLike, y: object = None) -> float:
        """Return the negated mean squared distance from a row to its best matching unit.

        Parameters
        ----------
        X : array-like of shape (row_count, feature_count)
            NaN marks a missing value.
        y : ignored

        Returns
        -------
        float
            Higher is better.
        """
        return -float(np.nanmean(self.assign(X)[1], dtype=np.float64))

    def _validate_input(self, X: ArrayLike, reset: bool) -> np.ndarray:
        # Infinities are rejected later, with an error that names the row and column.
        dtypes = [np.float64, np.float32]
        return to_float32_matrix(
            validate_data(self, X, dtype=dtypes, ensure_all_finite=False, reset=reset)
        )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.estimator_type = "clusterer"
        tags.input_tags.allow_nan = True
        return tags
