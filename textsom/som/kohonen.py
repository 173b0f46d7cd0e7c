"""Kohonen's self-organising map as a scikit-learn estimator."""

from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.utils import check_random_state

from textsom.errors import InputError, LimitError, create_unknown_name_error
from textsom.som.estimator import MapEstimator
from textsom.som.input_matrix import sort_rows_by_hash, to_float32_matrix
from textsom.som.kohonen_training import init_pca_prototypes, train_batch, train_online
from textsom.som.lattice import Shape
from textsom.som.quality import find_two_bmus

MAX_NODES = 1 << 16


@dataclass(frozen=True)
class KohonenDefaults:
    """The schedule of `KohonenSOM` where `cycles` or `radius` is None.

    Attributes
    ----------
    max_online_cycles, batch_cycles : int
        Passes per phase. benchmarks/huh.py reproduces Huh's (2003) tables with 50 online passes.
    updates_per_node, min_updates : int
        The total number of online updates that suffices on large data. 500 per node is Kohonen's
        rule of thumb.
    radius_divisor : float
        The initial radius is ``ceil(sqrt(node_count) / radius_divisor)``, which gives the radii of
        Huh's Table 1.
    pca_sample_size : int
        Rows used for the PCA initialisation.
    """

    max_online_cycles: int = 50
    batch_cycles: int = 10
    updates_per_node: int = 500
    min_updates: int = 100_000
    radius_divisor: float = 3.1
    pca_sample_size: int = 4096


DEFAULTS = KohonenDefaults()


class KohonenSOM(MapEstimator):
    """Kohonen's self-organising map on a rectangular or hexagonal lattice of any shape.

    Training has one phase per integer radius. The neighbourhood is a Gaussian with standard
    deviation ``radius / 2``, truncated at the radius. The result is independent of row order and of
    `n_jobs`. It computes in float32, and skips NaN values in distances and updates.

    Parameters
    ----------
    shape : (int, int), default (10, 10)
        Rows and columns of the lattice.
    topology : {"rectangular", "hexagonal"}, default "rectangular"
        A hexagonal lattice shifts odd rows right by half a node.
    algorithm : {"online", "batch"}, default "online"
        Whether prototypes are updated after each row or after each pass.
    init : {"pca", "random"} or array-like of shape (node_count, feature_count), default "pca"
        The initial prototypes: a grid on the principal plane, randomly drawn rows, or an array.
    radius : (int, int), optional
        The initial and final radius, in nodes. By default it decreases to 1 from about
        ``sqrt(node_count) / 3``, or from half the longer side with ``init="random"``.
    learning_rate : (float, float), default (0.25, 0.001)
        The initial and final rate of the online rule.
    cycles : int, optional
        Passes over the data per phase. The online default is 50, reduced on large data to about 500
        updates per node in total. The batch default is at most 10.
    random_state : int, RandomState or None, default 0
        Seeds the row shuffling and the random initialisation.
    n_jobs : int, optional
        Number of threads for `predict` and the batch rule. None and -1 mean all cores.

    Attributes
    ----------
    cluster_centers_ : ndarray of shape (node_count, feature_count)
        The prototypes, in row-major order.
    labels_ : ndarray of shape (row_count,)
        Each training row's node; -1 for an all-NaN row.
    shape_ : (int, int)
        Rows and columns of the lattice.
    """

    def __init__(
        self,
        shape: Shape = (10, 10),
        *,
        topology: str = "rectangular",
        algorithm: str = "online",
        init: str | ArrayLike = "pca",
        radius: tuple[int, int] | None = None,
        learning_rate: tuple[float, float] = (0.25, 0.001),
        cycles: int | None = None,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.shape = shape
        self.topology = topology
        self.algorithm = algorithm
        self.init = init
        self.radius = radius
        self.learning_rate = learning_rate
        self.cycles = cycles
        self.random_state = random_state
        self.n_jobs = n_jobs

    @property
    def hexagonal(self) -> bool:  # type: ignore[override]
        return self.topology == "hexagonal"

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """Train the map.

        Parameters
        ----------
        X : array-like of shape (row_count, feature_count)
            NaN marks a missing value.
        y : ignored

        Returns
        -------
        self
        """
        shape, matrix = self._validate_parameters(), self._validate_input(X, reset=True)
        rows = matrix[sort_rows_by_hash(matrix, True, self.n_jobs)[0]]
        rng = np.random.default_rng(check_random_state(self.random_state).randint(1 << 31))
        initial, radii = self._initialize_prototypes(rows, shape, rng), self._resolve_radii(shape)
        lattice = (shape, self.hexagonal, radii)
        if self.algorithm == "batch":
            cycles = self.cycles or DEFAULTS.batch_cycles
            prototypes = train_batch(rows, initial, *lattice, cycles, self.n_jobs)
        else:
            update_count = max(DEFAULTS.updates_per_node * len(initial), DEFAULTS.min_updates)
            required_cycles = -(-update_count // (len(rows) * len(radii)))
            cycles = self.cycles or min(DEFAULTS.max_online_cycles, required_cycles)
            prototypes = train_online(rows, initial, *lattice, cycles, self.learning_rate, rng)
        self.cluster_centers_, self.shape_ = prototypes, shape
        self.labels_ = self._find_bmus(matrix)[0]
        return self

    def clone_aligned(self, X: ArrayLike) -> Self:
        shape, matrix, initial = self._validate_parameters(), to_float32_matrix(X), self.init
        if isinstance(initial, str):
            initial = init_pca_prototypes(
                matrix[sort_rows_by_hash(matrix, True, 1)[0]], shape, self.hexagonal
            )
        radii = self._resolve_radii(shape)
        return clone(self).set_params(init=initial, radius=(radii[0], radii[-1]), n_jobs=1)

    def _find_bmus(self, X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        nodes, errors = find_two_bmus(X, self.cluster_centers_, self.n_jobs)
        return nodes[:, 0].copy(), errors[:, 0].copy()

    def _initialize_prototypes(
        self, rows: np.ndarray, shape: Shape, rng: np.random.Generator
    ) -> np.ndarray:
        node_count = shape[0] * shape[1]
        if not isinstance(self.init, str):
            prototypes = np.asarray(self.init, dtype=np.float32)
            if prototypes.shape != (node_count, rows.shape[1]) or not np.isfinite(prototypes).all():
                raise InputError(
                    f"init must have shape ({node_count}, {rows.shape[1]}) and only finite values; "
                    f"got shape {prototypes.shape}."
                )
            return prototypes
        if self.init == "pca":
            return init_pca_prototypes(rows[: DEFAULTS.pca_sample_size], shape, self.hexagonal)
        sampled_rows = rows[rng.choice(len(rows), node_count, replace=len(rows) < node_count)]
        is_missing = np.isnan(sampled_rows)
        return (
            np.where(is_missing, init_pca_prototypes(rows, (1, 1), False), sampled_rows)
            if is_missing.any()
            else sampled_rows
        )

    def _resolve_radii(self, shape: Shape) -> range:
        if self.radius is not None:
            return range(int(self.radius[0]), int(self.radius[1]) - 1, -1)
        if isinstance(self.init, str) and self.init == "random":
            return range(max(1, max(shape) // 2), 0, -1)
        return range(int(np.ceil(np.sqrt(shape[0] * shape[1]) / DEFAULTS.radius_divisor)), 0, -1)

    def _validate_parameters(self) -> Shape:
        for name, value, choices in (
            ("topology", self.topology, ("rectangular", "hexagonal")),
            ("algorithm", self.algorithm, ("online", "batch")),
            ("init", self.init if isinstance(self.init, str) else "pca", ("pca", "random")),
        ):
            if value not in choices:
                raise create_unknown_name_error(name, str(value), choices)
        if not _is_pair(self.shape, Integral) or min(self.shape) < 1:
            raise InputError(
                f"shape must be two positive integers, such as (12, 4); got {self.shape!r}."
            )
        rows, columns = map(int, self.shape)
        if rows * columns > MAX_NODES:
            raise LimitError(
                f"A Kohonen map has at most {MAX_NODES:,} nodes; got {rows} x {columns}. "
                "Use TSSOM for a larger one."
            )
        radius, max_radius = self.radius, rows + columns + 100
        if radius is not None and not (
            _is_pair(radius, Integral) and max_radius >= radius[0] >= radius[1] >= 0
        ):
            raise InputError(
                f"radius must be two integers with {max_radius} >= initial >= final >= 0, "
                f"such as (3, 1); got {radius!r}."
            )
        rates = self.learning_rate
        if not _is_pair(rates, Real) or not 1 >= rates[0] >= rates[1] > 0:
            raise InputError(
                "learning_rate must be two numbers with 1 >= initial >= final > 0, "
                f"such as (0.25, 0.001); got {rates!r}."
            )
        if self.cycles is not None and not (isinstance(self.cycles, Integral) and self.cycles > 0):
            raise InputError(f"cycles must be a positive integer; got {self.cycles!r}.")
        return rows, columns


def _is_pair(value: Any, item_type: type) -> bool:
    return np.shape(value) == (2,) and all(isinstance(item, item_type) for item in value)
