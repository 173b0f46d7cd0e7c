"""Layer selection by minimum message length (MML; Lensu, section 3.3).

Each layer defines a code for the data in three parts: each row's node, the nodes' centroids, and
the residuals. More nodes shorten the third part and lengthen the first two.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from textsom.errors import InputError
from textsom.kernels.compilation import kernel
from textsom.kernels.simd import LANE_COUNT, prefetch
from textsom.kernels.threads import thread_map
from textsom.som.input_matrix import deduplicate_rows, to_float32_matrix
from textsom.som.lattice import find_ancestors
from textsom.som.tiled_search import sort_rows_by_window
from textsom.som.tree import TreeMap

BIN_COUNT = 64
"""Bins in a column's residual histogram. The two outer bins collect all values beyond them."""


@dataclass(frozen=True)
class CodingParameters:
    """Constants of the code for real values.

    tests/som/test_message_length.py checks the resulting selection on noise, clusters and curves.

    Attributes
    ----------
    bins_per_deviation : int
        Histogram resolution. With 3, the bins cover about 10 standard deviations on each side.
    escape_bits : int
        Additional cost of a value in an outer bin.
    min_rows_per_node : int
        A layer with fewer rows per occupied node underestimates the noise, so it does not set the
        quantisation step.
    steps_per_deviation : int
        Quantisation steps per RMS residual. With 2, rounding adds 1/48 to the squared error; a
        finer step would only encode noise.
    """

    bins_per_deviation: int = 3
    escape_bits: int = 16
    min_rows_per_node: int = 4
    steps_per_deviation: int = 2


CODING = CodingParameters()


@dataclass(frozen=True)
class LayerChoice:
    """The result of layer selection by minimum message length.

    Attributes
    ----------
    layer : int
        The layer to display. It can be finer than the layer with the shortest message.
    lengths : ndarray of shape (depth + 1,)
        Total message length of each layer in bits, from the root down: an upper bound on the
        optimal length.
    lower_bounds : ndarray of shape (depth + 1,)
        The lengths without the cost of the node sizes and the codebooks.
    accuracy : float
        The quantisation step; 0 for categorical data, which is encoded exactly.
    """

    layer: int
    lengths: np.ndarray
    lower_bounds: np.ndarray
    accuracy: float = 0.0

    @property
    def shortest_layer(self) -> int:
        """The layer with the shortest message. The root, 0, means that no structure was found."""
        return int(np.argmin(self.lengths))

    def to_arrays(self) -> dict[str, np.ndarray]:
        return {
            "layer": np.array([self.layer]),
            "lengths": self.lengths,
            "lower_bounds": self.lower_bounds,
            "accuracy": np.array([self.accuracy]),
        }

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> LayerChoice:
        lengths, lower_bounds = np.array(arrays["lengths"]), np.array(arrays["lower_bounds"])
        return cls(int(arrays["layer"][0]), lengths, lower_bounds, float(arrays["accuracy"][0]))


def _compute_code_lengths(counts: np.ndarray) -> np.ndarray:
    """Compute two code lengths in bits for symbol `counts`, with a separate code per row.

    The first is the adaptive Krichevsky-Trofimov code (Dirichlet 1/2 prior), which includes the
    cost of learning the frequencies. The second is the empirical entropy, which excludes it.
    """
    counts = np.atleast_2d(counts)
    totals = counts.sum(axis=1)

    def sum_log_rising_factorials(start: float, lengths: np.ndarray) -> float:
        sums = np.cumsum(np.log2(start + np.arange(lengths.max(initial=0))))
        return sums[lengths[lengths > 0] - 1].sum()

    def sum_n_log_n(values: np.ndarray) -> float:
        return (values * np.log2(np.maximum(values, 1))).sum()

    adaptive_bits = sum_log_rising_factorials(
        counts.shape[1] / 2, totals
    ) - sum_log_rising_factorials(0.5, counts)
    return np.array([adaptive_bits, sum_n_log_n(totals) - sum_n_log_n(counts)])


def _validate_nodes(nodes: ArrayLike, row_count: int, depth: int, dims: int) -> np.ndarray:
    indices = np.asarray(nodes)
    if indices.shape != (row_count,) or indices.max(initial=0) >= 1 << dims * depth:
        raise InputError(
            f"nodes must have shape ({row_count},) and contain nodes of layer {depth} or -1; "
            f"got shape {indices.shape} and maximum {indices.max(initial=-1)}."
        )
    return indices.astype(np.int32)


def choose_layer_categorical(
    answers: ArrayLike, nodes: ArrayLike, depth: int, dims: int = 2
) -> LayerChoice:
    """Select a layer for categorical data by minimum message length.

    Each item has its own adaptive code within each node. That code favours coarse layers, so the
    selected layer is one finer than the shortest message's, and has at least 16 nodes.

    Parameters
    ----------
    answers : array-like of shape (row_count, item_count)
        Category codes; negative or NaN if missing.
    nodes : array-like of shape (row_count,)
        Each row's node on layer `depth`, or -1.
    depth : int
    dims : {1, 2}, default 2
        Lattice dimensions.

    Returns
    -------
    LayerChoice
    """
    responses = np.asarray(answers)
    finest_nodes = _validate_nodes(nodes, len(responses), depth, dims)
    responses, finest_nodes = responses[finest_nodes >= 0], finest_nodes[finest_nodes >= 0]
    items = [
        (item >= 0, np.unique(item[item >= 0], return_inverse=True)[1]) for item in responses.T
    ]
    bits = np.zeros((depth + 1, 2))
    for layer in range(depth + 1):
        layer_nodes, node_count = (
            find_ancestors(finest_nodes, depth, layer, dims).astype(np.int64),
            1 << dims * layer,
        )
        bits[layer] = _compute_code_lengths(np.bincount(layer_nodes, minlength=node_count))
        for is_observed, codes in items:
            category_count = codes.max(initial=0) + 1
            counts = np.bincount(
                layer_nodes[is_observed] * category_count + codes,
                minlength=node_count * category_count,
            )
            bits[layer] += _compute_code_lengths(counts.reshape(node_count, category_count))
    display_layer = min(max(int(np.argmin(bits[:, 0])) + 1, 4 // dims), depth)
    return LayerChoice(display_layer, bits[:, 0].copy(), bits[:, 1].copy())


@dataclass(frozen=True)
class _LayerModel:
    """The centroids of one layer's occupied nodes, as a model of the rows."""

    sizes: np.ndarray  # row count of every node
    rows: np.ndarray  # row indices, sorted by node
    starts: np.ndarray  # offsets into `rows`, per occupied node
    centroids: np.ndarray  # (occupied_count, feature_count); NaN where no row has a value
    deviations: np.ndarray  # RMS residual per feature


def choose_layer(
    tree: TreeMap, X: ArrayLike, nodes: ArrayLike, jobs: int | None = None
) -> LayerChoice:
    """Select a layer for real-valued data by minimum message length.

    The message encodes node sizes, assignments, centroids and residuals, with one codebook per
    column and a common quantisation step. Duplicate rows count once.

    Parameters
    ----------
    tree : TreeMap
    X : array-like of shape (row_count, feature_count)
        NaN marks a missing value.
    nodes : array-like of shape (row_count,)
        Each row's node on the finest layer, or -1.
    jobs : int, optional
        Number of threads; all cores by default.

    Returns
    -------
    LayerChoice
        Its `layer` has the shortest message, but is at least 1 if the map has that layer.
    """
    matrix = to_float32_matrix(X, tree.feature_count)
    finest_nodes = _validate_nodes(nodes, len(matrix), tree.depth, tree.dims)
    rows = deduplicate_rows(matrix, finest_nodes >= 0, jobs).rows
    bmus = [*tree.find_bmus_per_layer(matrix, tree.depth - 1, jobs), finest_nodes]

    def fit_layer(layer: int) -> _LayerModel:
        return _fit_layer_model(matrix, rows, bmus[layer][rows], 1 << tree.dims * layer)

    layers = thread_map(fit_layer, range(tree.depth + 1), jobs)
    step, mean = _choose_quantization_step(layers), np.nan_to_num(layers[0].centroids[0])
    bits = np.array(
        thread_map(lambda layer: _compute_message_lengths(matrix, layer, mean, step), layers, jobs)
    )
    display_layer = min(max(int(np.argmin(bits[:, 0])), 1), tree.depth)
    return LayerChoice(display_layer, bits[:, 0].copy(), bits[:, 1].copy(), step)


def _fit_layer_model(
    X: np.ndarray, rows: np.ndarray, nodes: np.ndarray, node_count: int
) -> _LayerModel:
    sizes = np.bincount(nodes, minlength=node_count)
    order, sorted_nodes = np.empty((2, len(rows)), np.int32)
    sort_rows_by_window(nodes, np.arange(node_count, dtype=np.int32), order, sorted_nodes)
    starts = np.concatenate([[0], np.cumsum(sizes[sizes > 0])])
    centroids = np.empty((len(starts) - 1, X.shape[1]), np.float32)
    squared_residuals, observed_counts = np.zeros((2, X.shape[1]))
    _compute_centroids(X, rows[order], starts, centroids, squared_residuals, observed_counts)
    return _LayerModel(
        sizes, rows[order], starts, centroids, np.sqrt(squared_residuals / observed_counts.clip(1))
    )


@kernel
def _compute_centroids(
    X: np.ndarray,
    rows: np.ndarray,
    starts: np.ndarray,
    centroids: np.ndarray,
    squared_residuals: np.ndarray,
    observed_counts: np.ndarray,
) -> None:
    """Compute centroids and accumulate squared residuals in one pass (Welford's algorithm)."""
    feature_count, zero = X.shape[1], np.float32(0)
    m2, count = np.empty(feature_count, np.float32), np.empty(feature_count, np.float32)
    for node in range(len(centroids)):
        mean = centroids[node]
        for k in range(feature_count):
            mean[k] = m2[k] = count[k] = 0
        for i in range(starts[node], starts[node + 1]):
            x = _get_row_with_prefetch(X, rows, i)
            for k in range(feature_count):
                delta = zero if np.isnan(x[k]) else x[k] - mean[k]
                new_count = count[k] + np.float32(not np.isnan(x[k]))
                shift = delta / max(new_count, np.float32(1))
                mean[k], m2[k], count[k] = (
                    mean[k] + shift,
                    m2[k] + delta * (delta - shift),
                    new_count,
                )
        for k in range(feature_count):
            squared_residuals[k] += m2[k]
            observed_counts[k] += count[k]
            mean[k] = mean[k] if count[k] else np.nan


@kernel
def _get_row_with_prefetch(X: np.ndarray, rows: np.ndarray, i: int) -> np.ndarray:
    prefetch_offset = rows[min(i + 4, len(rows) - 1)] * X.shape[1]
    for k in range(0, X.shape[1], LANE_COUNT):
        prefetch(X, prefetch_offset + k)
    return X[rows[i]]


def _choose_quantization_step(layers: list[_LayerModel]) -> float:
    """Derive the step from the RMS residual of the finest layer with enough rows per node."""
    eligible_count = sum(
        CODING.min_rows_per_node * len(layer.centroids) <= len(layer.rows) for layer in layers
    )
    rms_residuals = [np.sqrt(np.mean(layer.deviations**2)) for layer in layers]
    return float(
        max(
            rms_residuals[max(eligible_count - 1, 0)] / CODING.steps_per_deviation,
            rms_residuals[0] * 1e-5,
            1e-30,
        )
    )


def _compute_message_lengths(
    X: np.ndarray, layer: _LayerModel, mean: np.ndarray, step: float
) -> np.ndarray:
    """Compute the upper and lower bound on a layer's message length, in bits."""
    quantized = np.rint((layer.centroids - mean) / np.float32(step))
    # Each column's centroids use a Gaussian code with their variance around the global mean.
    observed_counts = np.count_nonzero(~np.isnan(quantized), axis=0)
    quantized[np.isnan(quantized)] = 0
    variance = np.einsum("nk,nk->k", quantized, quantized).astype(
        np.float64
    ) / observed_counts.clip(1)
    centroid_bits = (observed_counts * np.log2(1 + 2 * math.pi * math.e * variance)).sum() / 2
    # Bin widths scale with the residuals. The position within a bin has a uniform code.
    bin_widths = np.maximum(layer.deviations / CODING.bins_per_deviation, step)
    histograms = np.zeros((X.shape[1], BIN_COUNT + 1), np.int32)
    decoded_centroids, scales = (
        mean + quantized * np.float32(step),
        (1 / bin_widths).astype(np.float32),
    )
    _count_residuals(X, layer.rows, layer.starts, decoded_centroids, scales, histograms)
    histograms = histograms[:, :BIN_COUNT].astype(np.float64)
    within_bin_bits = (histograms.sum(axis=1) * np.log2(bin_widths / step)).sum()
    residual_bits, codebook_bits = _compute_unimodal_code_lengths(histograms)
    residual_bits += within_bin_bits + CODING.escape_bits * histograms[:, [0, -1]].sum()
    return (
        _compute_code_lengths(layer.sizes)
        + centroid_bits
        + residual_bits
        + np.array([codebook_bits, 0])
    )


@kernel
def _count_residuals(
    X: np.ndarray,
    rows: np.ndarray,
    starts: np.ndarray,
    centroids: np.ndarray,
    scales: np.ndarray,
    histograms: np.ndarray,
) -> None:
    """Accumulate a histogram of residuals per column. Missing values go to an extra bin."""
    bins = np.empty(X.shape[1], np.uint32)
    for node in range(len(centroids)):
        for i in range(starts[node], starts[node + 1]):
            x = _get_row_with_prefetch(X, rows, i)
            for k in range(len(x)):
                position = (x[k] - centroids[node, k]) * scales[k] + np.float32(BIN_COUNT / 2 + 0.5)
                clipped = min(max(position, np.float32(0)), np.float32(BIN_COUNT - 1))
                bins[k] = np.int32(np.float32(BIN_COUNT) if np.isnan(position) else clipped)
            for k in range(len(x)):
                histograms[k, bins[k]] += 1


@kernel
def _compute_unimodal_code_lengths(histograms: np.ndarray) -> tuple[float, float]:
    """Compute the bits for the residuals and for their codebooks, under a unimodal constraint.

    A multimodal codebook would model the clusters itself, so that no layer would beat the root.
    Each side of the mode is fitted by isotonic regression (pool adjacent violators). With
    `scipy.optimize.isotonic_regression`, 128 histograms take 3.8 ms instead of 0.14 ms, and the
    import takes 200 ms.
    """
    counts, widths = np.empty(BIN_COUNT), np.empty(BIN_COUNT)
    residual_bits = codebook_bits = 0.0
    for histogram in histograms:
        total, mode = 0.0, 0
        for index in range(BIN_COUNT):
            total += histogram[index]
            mode = index if histogram[index] > histogram[mode] else mode
        for first_bin, length, direction in (
            (0, mode + 1, 1),
            (BIN_COUNT - 1, BIN_COUNT - 1 - mode, -1),
        ):
            top = -1
            for index in range(length):
                top += 1
                counts[top], widths[top] = histogram[first_bin + direction * index], 1
                while top and counts[top] * widths[top - 1] <= counts[top - 1] * widths[top]:
                    top -= 1
                    counts[top] += counts[top + 1]
                    widths[top] += widths[top + 1]
            for pool in range(top + 1):
                if counts[pool]:
                    residual_bits -= counts[pool] * np.log2(counts[pool] / widths[pool] / total)
                    codebook_bits += np.log2(total) / 2
    return residual_bits, codebook_bits
