"""The document map and its topic clustering."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage
from sklearn.metrics import adjusted_rand_score

from textsom.errors import InputError
from textsom.topics.document_map import DocumentMap, choose_default_depth, fit_document_map
from textsom.topics.weighted_clustering import merge_clusters, normalize_rows


def make_clustered_vectors(sizes, width=32, noise=0.1, seed=0):
    """Return shuffled unit vectors around one axis per class, and their classes."""
    rng = np.random.default_rng(seed)
    classes = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    vectors = np.eye(width)[classes % width] + rng.normal(0, noise, (len(classes), width))
    return normalize_rows(vectors).astype(np.float32), classes


def assert_valid_partition(document_map, nodes, count):
    """Assert `count` connected, non-empty topics in descending order of size."""
    topics = document_map.cut(count)
    sizes = np.bincount(topics[nodes])
    assert len(sizes) == topics.max() + 1 == min(count or len(sizes), len(set(nodes)))
    assert sizes.min() > 0
    assert (np.diff(sizes) <= 0).all()
    grid = topics.reshape(document_map.tree.get_shape())
    assert {ndimage.label(grid == topic)[1] for topic in range(len(sizes))} == {1}


@pytest.fixture(scope="module")
def six_topic_map():
    vectors, classes = make_clustered_vectors([400] * 6)
    return fit_document_map(vectors), vectors, classes


@pytest.mark.parametrize("count", [None, 1, 2, 5, 6, 7, 25, 77, 600, 5000])
def test_cut_returns_requested_number_of_connected_topics(six_topic_map, count):
    document_map, vectors, _ = six_topic_map
    assert_valid_partition(document_map, document_map.assign_nodes(vectors)[0], count)


@settings(max_examples=60)
@given(
    sizes=st.lists(st.integers(1, 60), min_size=1, max_size=8),
    width=st.sampled_from([1, 2, 3, 16]),
    noise=st.sampled_from([0, 1e-4, 0.2, 5]),
    layers=st.sampled_from([None, 1, 5]),
    count=st.none() | st.integers(1, 90),
)
@pytest.mark.filterwarnings("error")
def test_partition_is_valid_for_any_vectors(sizes, width, noise, layers, count):
    vectors, _ = make_clustered_vectors(sizes, width, noise)
    document_map = fit_document_map(vectors, layers=layers)
    assert_valid_partition(document_map, document_map.assign_nodes(vectors)[0], count)


@pytest.mark.parametrize("sizes", [[1500] * 2, [40] * 3, [300] * 12, [1000] + [100] * 10])
def test_default_cut_recovers_separated_clusters(sizes):
    vectors, classes = make_clustered_vectors(sizes)
    document_map = fit_document_map(vectors)
    assert document_map.topic_count == len(sizes)
    assert (
        adjusted_rand_score(
            classes, document_map.node_topics[document_map.assign_nodes(vectors)[0]]
        )
        > 0.95
    )


def test_outliers_do_not_collapse_inliers_into_one_topic():
    inliers, classes = make_clustered_vectors([300] * 8)
    inliers[:, 20] += 1.2
    outliers = make_clustered_vectors([0] * 30 + [100], noise=0.02)[0]
    document_map = fit_document_map(np.concatenate([normalize_rows(inliers), outliers]))
    inlier_topics, outlier_topics = (
        document_map.node_topics[document_map.assign_nodes(v)[0]]
        for v in (normalize_rows(inliers), outliers)
    )
    assert not {*inlier_topics} & {*outlier_topics}
    assert adjusted_rand_score(classes, inlier_topics) > 0.8


def test_clusters_are_recovered_from_anisotropic_vectors():
    vectors, classes = make_clustered_vectors([200] * 20 + [30] * 5)
    vectors = normalize_rows(vectors + 3 * np.eye(32, dtype="f4")[31])
    document_map = fit_document_map(vectors)
    assert (
        adjusted_rand_score(
            classes, document_map.node_topics[document_map.assign_nodes(vectors)[0]]
        )
        > 0.9
    )


def test_map_is_invariant_to_thread_count_and_serialization(six_topic_map):
    _, vectors, _ = six_topic_map
    serial, parallel = (fit_document_map(vectors, jobs=jobs) for jobs in (1, 2))
    np.testing.assert_equal(serial.to_arrays(), parallel.to_arrays())
    restored = DocumentMap.from_arrays(parallel.to_arrays())
    assert np.array_equal(restored.cut(31), serial.cut(31))
    np.testing.assert_equal(restored.assign_nodes(vectors), serial.assign_nodes(vectors))


def test_zero_vector_is_unassigned(six_topic_map):
    document_map, vectors, _ = six_topic_map
    nodes, errors = document_map.assign_nodes(np.stack([vectors[0], 0 * vectors[0]]))
    assert (nodes < 0).tolist() == np.isnan(errors).tolist() == [False, True]


def test_error_exceeds_baseline_only_out_of_distribution(six_topic_map):
    document_map = six_topic_map[0]
    in_distribution, out_of_distribution = (
        make_clustered_vectors(sizes, seed=1)[0] for sizes in ([50] * 6, [0] * 9 + [50])
    )
    assert document_map.assign_nodes(in_distribution)[1].mean() == pytest.approx(
        document_map.baseline_error, rel=0.15
    )
    assert (
        document_map.assign_nodes(out_of_distribution)[1].mean() > 2 * document_map.baseline_error
    )


@pytest.mark.parametrize("sizes", [[20, 20], [20] * 14])
def test_display_layer_has_two_nodes_per_topic(sizes):
    document_map = fit_document_map(make_clustered_vectors(sizes, width=128, noise=0.05)[0])
    assert 4**document_map.layer >= max(16, 2 * document_map.topic_count)


@pytest.mark.parametrize(
    ("sample_size", "document_count", "depth"),
    [(1, None, 1), (40, None, 3), (2048, None, 4), (2049, None, 5), (200_000, 10**7, 8)],
)
def test_default_depth_grows_with_document_count(sample_size, document_count, depth):
    assert choose_default_depth(sample_size, document_count) == depth


@pytest.mark.parametrize("count", [0, -3, 2.5, "7"])
def test_invalid_topic_count_is_rejected(six_topic_map, count):
    with pytest.raises(InputError, match="positive integer"):
        six_topic_map[0].cut(count)


def test_agglomerative_merging_matches_brute_force():
    rng = np.random.default_rng(0)
    points, weights = rng.normal(size=(30, 5)).astype("f4"), rng.uniform(1, 9, 30)
    labels = np.arange(30)

    def compute_merge_cost(pair):
        member_weights = [weights * (labels == label) for label in pair]
        (a, b), (m, n) = (
            normalize_rows(np.array(member_weights) @ points),
            np.sum(member_weights, axis=1),
        )
        return (1 - a @ b) * (m * n / (m + n)) ** 0.6

    while len(remaining := np.unique(labels)) > 4:
        a, b = min(((a, b) for a in remaining for b in remaining if a < b), key=compute_merge_cost)
        labels[labels == b] = a
    assert adjusted_rand_score(labels, merge_clusters(points, weights, np.arange(30), 4, 0.6)) == 1


def test_warm_start_keeps_the_layout_in_another_vector_space():
    vectors, classes = make_clustered_vectors([30] * 20)
    old_nodes = fit_document_map(vectors[:500], layers=4).tree.assign(vectors)[0]
    previous = np.where(np.arange(600) < 500, old_nodes, -1), 4
    vectors = normalize_rows(vectors[:, ::-1] + np.eye(32)[classes % 3] / 2).astype(np.float32)

    def measure_displacement(warm_start):
        tree = fit_document_map(vectors, layers=4, previous=previous, warm_start=warm_start).tree
        offsets = np.subtract(np.divmod(tree.assign(vectors)[0], 16), np.divmod(old_nodes, 16))
        return np.hypot(*offsets).mean()

    assert measure_displacement(True) < 2.5 < measure_displacement(False)
