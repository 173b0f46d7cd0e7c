"""Topic outlines, label anchors and colours."""

import numpy as np
import pytest

from textsom.views import geometry, palette


def make_topic_grid(side, topic_count, seed):
    """Return a Voronoi partition of a square grid, with a few nodes reassigned to topic 0."""
    rng = np.random.default_rng(seed)
    offsets = np.argwhere(np.ones((side, side)))[:, None] - rng.random((topic_count, 2)) * side
    grid = (offsets**2).sum(axis=2).argmin(axis=1)
    grid[rng.integers(0, side**2, side // 4)] = 0
    return grid.reshape(side, side)


def compute_signed_area(polygon):
    x, y = polygon.T
    return (x @ np.roll(y, -1) - y @ np.roll(x, -1)) / 2


@pytest.mark.parametrize("side", [1, 4, 16, 64])
def test_outlines_tile_map_and_contain_their_anchors(side):
    grid = make_topic_grid(side, 12, seed=side)
    areas = {
        topic: sum(map(compute_signed_area, polygons))
        for topic, polygons in geometry.trace_outlines(grid).items()
    }
    sizes = dict(zip(*np.unique(grid, return_counts=True), strict=True))
    assert sum(areas.values()) == pytest.approx(side**2)
    assert areas == pytest.approx(sizes, abs=0 if side < 32 else 15)
    for topic, (x, y, _) in enumerate(geometry.find_label_anchors(grid, 13)):
        assert grid[int(y), int(x)] == topic if topic in sizes else np.isnan(x)


@pytest.mark.parametrize("count", [2, 10, 80])
def test_adjacent_topics_have_different_colours(count):
    grid = make_topic_grid(64, count, seed=count)
    colors = np.array(palette.assign_topic_colors(grid.ravel(), count))[grid]
    for axis in (0, 1):
        borders = np.delete(grid != np.roll(grid, 1, axis), 0, axis)
        assert np.delete(colors != np.roll(colors, 1, axis), 0, axis)[borders].all()
