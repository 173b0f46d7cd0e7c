import numpy as np
import pytest

from textsom.som import lattice


def test_nodes_map_to_ancestors_and_descendants():
    assert lattice.find_ancestors([0, 3, 9, 15, -1], 2, 1).tolist() == [0, 1, 2, 3, -1]
    assert lattice.find_ancestors([0, 3, 9, 15, -1], 4, 2, dims=1).tolist() == [0, 0, 2, 3, -1]
    assert lattice.find_descendants([1], 1, 2).tolist() == [2, 3, 6, 7]


@pytest.mark.parametrize(
    ("options", "radius"), [({}, 1.01), ({"diagonal": True}, 1.5), ({"hexagonal": True}, 1.01)]
)
@pytest.mark.parametrize("shape", [(5, 3), (1, 4), (4, 1), (1, 1)])
def test_neighbours_and_edges_match_lattice_distances(shape, options, radius):
    nodes = np.arange(shape[0] * shape[1])
    distances = lattice.compute_lattice_distances(
        nodes[:, None], nodes, shape, "hexagonal" in options
    )
    is_neighbour = (distances > 0) & (distances < radius)
    for node, neighbours in enumerate(lattice.build_neighbour_table(shape, **options)):
        assert neighbours[neighbours >= 0].tolist() == np.flatnonzero(is_neighbour[node]).tolist()
    assert (
        lattice.list_edges(shape, **options).tolist() == np.argwhere(np.triu(is_neighbour)).tolist()
    )
