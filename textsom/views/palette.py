"""Colour palettes for all views, distinguishable with colour vision deficiency."""

import numpy as np

from textsom.analysis.dataset import Dataset, Map
from textsom.som import lattice

TOPICS = (
    *("#77AADD", "#EE8866", "#44BB99", "#EECC66", "#B493D3"),
    *("#BBCC33", "#FFAABB", "#66CCEE", "#CC6677", "#999933"),
)
"""Mostly from Paul Tol's schemes. Each has enough contrast with dark text."""
CATEGORIES = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#F0E442")
"""The Okabe-Ito palette. Further categories use `OTHER`."""
SEQUENTIAL = (
    "#FFFFD9",
    "#EDF8B1",
    "#C7E9B4",
    "#7FCDBB",
    "#41B6C4",
    "#1D91C0",
    "#225EA8",
    "#253494",
)
"""ColorBrewer's YlGnBu, from low to high."""
DIVERGING = ("#2166AC", "#67A9CF", "#D1E5F0", "#F7F4EA", "#FDDBC7", "#EF8A62", "#B2182B")
"""Adapted from ColorBrewer's RdBu, from low to high."""
OTHER = "#A5ABB3"
NO_DATA = "#E4E6EA"
TEXT_COLOR = "#1C2430"

# Linear RGB transforms for normal vision, protanopia and deuteranopia (Machado, Oliveira and
# Fernandes, 2009).
_VISION_MATRICES = np.array(
    [
        np.eye(3),
        [[0.152, 1.053, -0.205], [0.115, 0.786, 0.099], [-0.004, -0.048, 1.052]],
        [[0.367, 0.861, -0.228], [0.280, 0.673, 0.047], [-0.012, 0.043, 0.969]],
    ]
)
_SUFFICIENT_DISTANCE = 0.17
"""RGB distances above this are treated as equally distinguishable."""
_COLOR_INDICES_BY_SCORE = {2: (1, 0), 3: (1, 3, 0), 4: (1, 3, 2, 0), 5: (8, 1, 3, 2, 0)}
"""For each number of groups, indices into `TOPICS` in ascending order of mean score."""


def assign_map_colors(dataset: Dataset, source_map: Map) -> list[str]:
    """Return a colour per topic. On a block map, low scores are orange and high scores blue."""
    topic_count = len(source_map.topic_labels)
    if source_map.kind != "block" or topic_count not in _COLOR_INDICES_BY_SCORE:
        return assign_topic_colors(source_map.node_topics, topic_count)
    for score in dataset.variables.values():
        if score.role == "score" and score.block == source_map.name:
            topics = np.where(score.answered, source_map.topics + 1, 0)
            sums = np.bincount(topics, np.nan_to_num(score.values), topic_count + 1)
            means = (sums / np.bincount(topics, minlength=topic_count + 1).clip(1))[1:]
            return [
                TOPICS[_COLOR_INDICES_BY_SCORE[topic_count][rank]]
                for rank in np.argsort(np.argsort(means))
            ]
    return assign_topic_colors(source_map.node_topics, topic_count)


def assign_topic_colors(node_topics: np.ndarray, topic_count: int | None = None) -> list[str]:
    """Return a colour per topic of a square layer, by greedy graph colouring.

    Each topic gets the colour most distant from those of its adjacent topics; ties go to the least
    used colour.
    """
    topic_count = int(node_topics.max()) + 1 if topic_count is None else topic_count
    side = round(len(node_topics) ** 0.5)
    pairs = node_topics[lattice.list_edges((side, side), True)]
    pairs = pairs[(pairs[:, 0] != pairs[:, 1]) & (pairs >= 0).all(axis=1)]
    pairs = np.unique(np.concatenate([pairs, pairs[:, ::-1]]), axis=0)
    distances, use_counts = _compute_color_distances(), np.zeros(len(TOPICS))
    color_indices = np.zeros(topic_count, int)
    for topic in range(topic_count):
        colored_neighbors = pairs[(pairs[:, 0] == topic) & (pairs[:, 1] < topic), 1]
        min_distances = distances[:, color_indices[colored_neighbors]].min(
            axis=1, initial=_SUFFICIENT_DISTANCE
        )
        color_indices[topic] = np.lexsort((use_counts, -min_distances))[0]
        use_counts[color_indices[topic]] += 1
    return [TOPICS[index] for index in color_indices]


def _compute_color_distances() -> np.ndarray:
    """Return the pairwise distances of `TOPICS`, minimized over the simulated vision types."""
    linear = (np.array([list(bytes.fromhex(color[1:])) for color in TOPICS]) / 255) ** 2.2
    simulated = np.clip(linear @ _VISION_MATRICES.transpose(0, 2, 1), 0, 1) ** (1 / 2.2)
    return np.asarray(
        np.linalg.norm(simulated[:, :, None] - simulated[:, None], axis=-1).min(axis=0)
    )
