"""Topic region geometry for the explorer and plots: outlines and label anchors.

Points are (x, y) in node units: node (row, column) is the square from (column, row) to
(column + 1, row + 1), and y increases downwards.
"""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
lazy from scipy import ndimage

from textsom.analysis.dataset import Map

Corner = tuple[int, int]


@dataclass(frozen=True)
class SmoothingParameters:
    """Laplacian smoothing of topic outlines. The values affect only appearance, not any result."""

    min_side: int = 32
    """On a smaller lattice, nodes are individually visible, so outlines follow their edges."""
    max_shift: float = 0.4
    """Maximum displacement of a vertex along each axis, in nodes."""
    iterations: int = 4


_SMOOTHING = SmoothingParameters()


def compute_layer_topics(source_map: Map, layer: int) -> np.ndarray:
    """Return the topic of each node of `layer` by majority of rows, with ties broken by area."""
    if layer == source_map.depth:
        return source_map.node_topics
    topic_count = len(source_map.topic_labels)
    votes = source_map.sum_by_node(source_map.depth) + 0.5 / 4**source_map.depth
    has_topic = source_map.node_topics >= 0
    pair_keys, pair_indices = np.unique(
        (source_map.get_ancestors(layer).astype(np.int64) * topic_count + source_map.node_topics)[
            has_topic
        ],
        return_inverse=True,
    )
    pair_keys = pair_keys[np.lexsort((-pair_keys, np.bincount(pair_indices, votes[has_topic])))]
    topics = np.full(4**layer, -1, np.int32)
    # pair_keys is sorted by votes, so the last assignment to each node is its majority topic.
    topics[pair_keys // topic_count] = pair_keys % topic_count
    return topics


def trace_outlines(grid: np.ndarray) -> dict[int, list[np.ndarray]]:
    """Trace the boundary of each topic's region.

    Parameters
    ----------
    grid : ndarray of shape (rows, columns)
        Each node's topic, or -1.

    Returns
    -------
    dict of int to list of ndarray of shape (point_count, 2)
        Each topic's closed loops. Holes have the opposite winding order. Adjacent regions share
        vertices, so smoothing leaves no gaps between them.
    """
    edges = _find_border_edges(grid)
    positions = _smooth_corners(edges, grid.shape) if min(grid.shape) >= _SMOOTHING.min_side else {}
    loops: dict[int, list[np.ndarray]] = defaultdict(list)
    for topic, successors in edges.items():
        while successors:
            corner, loop = next(iter(successors)), []
            while corner in successors:
                loop.append(positions.get(corner, corner))
                next_corner = successors[corner].pop()
                if not successors[corner]:
                    del successors[corner]
                corner = next_corner
            loops[topic].append(np.array(loop, float))
    return {topic: topic_loops for topic, topic_loops in loops.items() if topic >= 0}


def find_label_anchors(grid: np.ndarray, topic_count: int) -> np.ndarray:
    """Find each topic's label anchor, at the maximum of its region's distance transform.

    Parameters
    ----------
    grid : ndarray of shape (rows, columns)
        Each node's topic, or -1.
    topic_count : int
        The number of topics.

    Returns
    -------
    ndarray of shape (topic_count, 3)
        x, y and the distance to the region's border; NaN for a topic without nodes.
    """
    result = np.full((topic_count, 3), np.nan)
    for topic, box in enumerate(ndimage.find_objects(grid + 1, topic_count)):
        if box is None:
            continue
        # Upsample by 2 so that an anchor can lie between nodes. Labels are wider than tall, so
        # horizontal distance has a lower weight than vertical distance.
        inside = np.pad((grid[box] == topic).repeat(2, axis=0).repeat(2, axis=1), 1)
        distances = ndimage.distance_transform_edt(inside, sampling=(0.5, 0.3))
        candidates = np.argwhere(distances >= 0.95 * distances.max())
        components = ndimage.label(distances >= 0.95 * distances.max())[0][tuple(candidates.T)]
        candidates = candidates[components == np.bincount(components).argmax()]
        centre = candidates.mean(axis=0)
        if not inside[tuple(np.rint(centre).astype(int))]:
            centre = candidates[((candidates - centre) ** 2).sum(axis=1).argmin()]
        y, x = (centre - 0.5) / 2 + (box[0].start, box[1].start)
        result[topic] = x, y, distances.max()
    return result


def _find_border_edges(grid: np.ndarray) -> dict[int, dict[Corner, list[Corner]]]:
    """Return each topic's clockwise border edges, as lists of successors by start corner."""
    padded = np.pad(grid, 1, constant_values=-2)
    sides = (
        (padded[:-2, 1:-1], (0, 0), (1, 0)),
        (padded[1:-1, 2:], (1, 0), (1, 1)),
        (padded[2:, 1:-1], (1, 1), (0, 1)),
        (padded[1:-1, :-2], (0, 1), (0, 0)),
    )
    edges: dict[int, dict[Corner, list[Corner]]] = defaultdict(dict)
    for neighbour, start, end in sides:
        for y, x in np.argwhere(neighbour != grid).tolist():
            successors = edges[int(grid[y, x])].setdefault((x + start[0], y + start[1]), [])
            successors.append((x + end[0], y + end[1]))
    return edges


def _smooth_corners(
    edges: dict[int, dict[Corner, list[Corner]]], shape: tuple[int, ...]
) -> dict[Corner, tuple[float, float]]:
    """Return corner positions after Laplacian smoothing; the lattice's boundary stays fixed."""
    corner_indices: dict[Corner, int] = {}
    links = np.array(
        [
            (
                corner_indices.setdefault(start, len(corner_indices)),
                corner_indices.setdefault(end, len(corner_indices)),
            )
            for successors in edges.values()
            for start, ends in successors.items()
            for end in ends
        ]
    )
    corners = np.array(list(corner_indices), float)
    is_interior = ((corners > 0) & (corners < shape[::-1])).all(axis=1, keepdims=True)
    degrees, points = np.bincount(links[:, 0])[:, None], corners
    for _ in range(_SMOOTHING.iterations):
        sums = np.zeros_like(points)
        np.add.at(sums, links[:, 0], points[links[:, 1]])
        shifts = (points + sums / degrees) / 2 - corners
        points = (
            corners + np.clip(shifts, -_SMOOTHING.max_shift, _SMOOTHING.max_shift) * is_interior
        )
    return dict(zip(corner_indices, map(tuple, points.tolist()), strict=True))
