"""Removal of stale labels: keywords that occur only in deleted or replaced documents."""

import numpy as np

from textsom.collection.snapshot import Snapshot
from textsom.collection.topic_store import look_up_keys
from textsom.index.concordance import has_occurrence
from textsom.index.index import Index
from textsom.labels.label_store import MapLabels, format_keywords
from textsom.som.lattice import find_ancestors

_MAX_PHRASE_LOOKUPS = 2_000
"""The limit per update. Topic labels are checked first, then the layers from the root down."""


def remove_stale_labels(snapshot: Snapshot, deleted_docs: np.ndarray) -> MapLabels | None:
    """Remove the keywords that match no live document from the map's labels.

    Parameters
    ----------
    snapshot : Snapshot
        The state after the deletion and before any merge, so that `deleted_docs` are valid.
    deleted_docs : ndarray of int
        The documents that this update deleted.

    Returns
    -------
    MapLabels or None
        The new labels, or None if no keyword is stale.
    """
    labels = snapshot.labels
    if labels is None or not len(deleted_docs):
        return None
    # One array of word indices per layer, and a last one for the topics: (cluster, rank, word).
    levels = labels.word_ids
    is_stale_word, is_single_token = _classify_label_words(snapshot.index, labels)
    stale_masks = [is_stale_word[keywords].any(axis=2) for keywords in levels]
    # A phrase can be stale although all its words occur. It was extracted from a document of its
    # own cluster, so only the clusters that lost a document need checking.
    occurs_cache: dict[str, bool] = {}
    for level, clusters in _find_affected_clusters(snapshot, deleted_docs, labels.depth):
        keywords, stale_mask = levels[level][clusters], stale_masks[level]
        is_phrase = (keywords[:, :, 1] >= 0) | ~is_single_token[keywords[:, :, 0]]
        for row, rank in zip(*np.nonzero(is_phrase & ~stale_mask[clusters]), strict=True):
            ((phrase,),) = format_keywords(keywords[row, rank][None, None], labels.words)
            if phrase not in occurs_cache and len(occurs_cache) < _MAX_PHRASE_LOOKUPS:
                occurs_cache[phrase] = has_occurrence(snapshot.index, snapshot.analyzer, phrase)
            stale_mask[clusters[row], rank] = not occurs_cache.get(phrase, True)
    if not any(mask.any() for mask in stale_masks):
        return None
    filtered_levels = [
        np.where(mask[:, :, None], -1, keywords)
        for mask, keywords in zip(stale_masks, levels, strict=True)
    ]
    return MapLabels.from_word_ids(filtered_levels, labels.words)


def _classify_label_words(index: Index, labels: MapLabels) -> tuple[np.ndarray, np.ndarray]:
    """Return two masks over `labels.words`: absent from live documents, and a single token.

    A label word of several tokens is a phrase with internal punctuation, such as *NP-hard*.
    Each mask has an extra last element for the padding index -1.
    """
    label_hashes = labels.words.compute_hashes()
    is_stale, is_single_token = np.zeros(len(label_hashes), bool), np.zeros(len(label_hashes), bool)
    for segment, global_terms in zip(index.segments, index.to_global, strict=True):
        hashes = segment.stream.words.compute_hashes()
        is_single_token |= _is_member(label_hashes, hashes)
        is_absent_term = index.document_frequencies[global_terms] == 0
        is_stale |= _is_member(label_hashes, hashes[is_absent_term[segment.stream.word_terms]])
    return np.append(is_stale, False), np.append(is_single_token, True)


def _is_member(keys: np.ndarray, table: np.ndarray) -> np.ndarray:
    """Like `numpy.isin`, which first deduplicates a large `table`."""
    return look_up_keys(keys, table, np.zeros(len(table), np.int8)) >= 0


def _find_affected_clusters(
    snapshot: Snapshot, docs: np.ndarray, depth: int
) -> list[tuple[int, np.ndarray]]:
    """Return (level, clusters) for the topics of `docs`, then for their nodes on each layer."""
    nodes = snapshot.index.get_column("nodes", docs)
    nodes = nodes[nodes >= 0]
    layers = [(layer, np.unique(find_ancestors(nodes, depth, layer))) for layer in range(depth + 1)]
    topics = np.unique(snapshot.index.get_column("topics", docs))
    return [(depth + 1, topics[topics >= 0]), *layers]
