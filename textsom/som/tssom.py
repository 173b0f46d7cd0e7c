"""The tree-structured SOM as a scikit-learn estimator."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.utils.validation import check_is_fitted

from textsom.som.estimator import MapEstimator
from textsom.som.message_length import LayerChoice, choose_layer
from textsom.som.tree import TreeMap, train_and_assign, train_tree


class TSSOM(MapEstimator):
    """Tree-structured self-organising map (TS-SOM), with layers of 2 x 2, 4 x 4, ... nodes.

    Training has no learning rate and no random initialisation, and the result is independent of row
    order and of `n_jobs`. It computes in float32, and skips NaN values in distances and means.

    Parameters
    ----------
    n_layers : int, default 5
        The finest layer has ``2**n_layers`` nodes per side.
    sigma : float, optional
        Width of a Gaussian neighbourhood, in nodes. A larger value gives a smoother map and a
        higher quantisation error. By default, the four adjacent nodes have weight 0.5.
    dims : {1, 2}, default 2
        Lattice dimensions: a chain or a square.
    init : TreeMap, optional
        A map of the same features, which sets the orientation. By default, the lattice's x axis
        follows the first principal axis and its y axis the second.
    n_jobs : int, optional
        Number of threads. None and -1 mean all cores.

    Attributes
    ----------
    cluster_centers_ : ndarray of shape (node_count, feature_count)
        The finest layer's prototypes, in row-major order.
    labels_ : ndarray of shape (row_count,)
        Each training row's node on the finest layer; -1 for an all-NaN row.
    shape_ : (int, int)
        Rows and columns of the finest layer.
    tree_ : TreeMap
        All layers. ``tree_.assign(X, layer=...)`` assigns rows on any of them.
    """

    def __init__(
        self,
        n_layers: int = 5,
        *,
        sigma: float | None = None,
        dims: int = 2,
        init: TreeMap | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_layers = n_layers
        self.sigma = sigma
        self.dims = dims
        self.init = init
        self.n_jobs = n_jobs

    def fit(self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None) -> Self:
        """Train all layers.

        Parameters
        ----------
        X : array-like of shape (row_count, feature_count)
            NaN marks a missing value.
        y : ignored
        sample_weight : array-like of shape (row_count,), optional
            A weight of 2 is equivalent to two copies of the row.

        Returns
        -------
        self
        """
        self.tree_, self.labels_, _ = train_and_assign(
            self._validate_input(X, reset=True),
            self.n_layers,
            dims=self.dims,
            sigma=self.sigma,
            weights=sample_weight,
            jobs=self.n_jobs,
            init=self.init,
        )
        self.shape_ = self.tree_.get_shape()
        self.cluster_centers_ = self.tree_.get_prototypes(jobs=self.n_jobs)
        return self

    def choose_layer(self, X: ArrayLike) -> LayerChoice:
        """Select a layer by minimum message length.

        Parameters
        ----------
        X : array-like of shape (row_count, feature_count)
            The training rows.

        Returns
        -------
        LayerChoice
            The selected layer and the message length of every layer.
        """
        check_is_fitted(self, "labels_")
        matrix = self._validate_input(X, reset=False)
        return choose_layer(self.tree_, matrix, self._find_bmus(matrix)[0], self.n_jobs)

    def clone_aligned(self, X: ArrayLike) -> Self:
        initial_tree = train_tree(X, 1, dims=self.dims, sigma=self.sigma, jobs=1, init=self.init)
        return clone(self).set_params(init=initial_tree, n_jobs=1)

    def _find_bmus(self, X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self.tree_.assign(X, self.n_jobs)
