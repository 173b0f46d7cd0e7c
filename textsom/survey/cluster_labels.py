"""Cluster labelling: phrases that describe how a cluster's responses deviate from the mean."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from textsom.survey.fuzzy_coding import (
    compute_reliability,
    compute_scores,
    decode_item_values,
    is_unidimensional,
)
from textsom.survey.pca import compute_moments, normalize_covariance
lazy from textsom.survey.items import Block

MIDDLE = "middle"


@dataclass(frozen=True)
class ClusterLabelParameters:
    """Tuning constants of cluster labelling. The values are heuristic.

    Effect sizes are differences from the overall mean, in standard deviations.
    """

    min_effect_size: float = 0.35
    large_effect_size: float = 1.5
    """Effect size from which a phrase starts with "very"."""
    score_bonus: float = 0.5
    """Added to the strength of a block's score, to rank it above single items."""
    max_traits: int = 6
    max_wording_length: int = 36


LABELS = ClusterLabelParameters()

Trait = tuple[int, float, str]
"""A cluster's index, the strength by which its traits are ranked, and the phrase."""


def extract_traits(
    blocks: Mapping[str, Block], labels: np.ndarray, cluster_count: int
) -> list[list[str]]:
    """Describe each cluster by phrases such as "low teachers".

    Parameters
    ----------
    blocks : mapping of str to Block
        Blocks by name. The name "" omits the block's name from the phrases.
    labels : ndarray of shape (respondent_count,)
        Each respondent's cluster, or -1.
    cluster_count : int

    Returns
    -------
    list of list of str
        Each cluster's phrases, strongest first. An empty cluster has none.
    """
    if not cluster_count:
        return []
    candidates: list[list[tuple[float, str]]] = [[] for _ in range(cluster_count)]
    for name, block in blocks.items():
        block_suffix = f" {abbreviate_wording(name)}" if name else ""
        for cluster, strength, phrase in _iter_block_traits(
            block_suffix, block, labels, cluster_count
        ):
            candidates[cluster].append((-round(strength, 6), phrase))
    has_members = np.bincount(labels + 1, minlength=cluster_count + 1)[1:] > 0
    return [
        [phrase for _, phrase in sorted(cluster_candidates)[: LABELS.max_traits]]
        or [MIDDLE] * bool(is_populated)
        for cluster_candidates, is_populated in zip(candidates, has_members, strict=True)
    ]


def build_names(traits: Sequence[Sequence[str]], phrase_count: int) -> list[str]:
    """Join each cluster's first `phrase_count` traits into a unique name.

    Duplicate names are extended with more traits, and finally with the cluster's index.
    """
    names = [", ".join(phrases[:phrase_count]) or "other" for phrases in traits]
    for extended_count in range(phrase_count + 1, LABELS.max_traits + 1):
        name_counts = Counter(names)
        names = [
            ", ".join(phrases[:extended_count]) if name_counts[name] > 1 and phrases else name
            for name, phrases in zip(names, traits, strict=True)
        ]
    name_counts = Counter(names)
    return [
        f"{name} ({index})" if name_counts[name] > 1 else name for index, name in enumerate(names)
    ]


def label_by_score_rank(
    block: Block, labels: np.ndarray, cluster_count: int
) -> list[list[str]] | None:
    """Label 2 or 3 clusters "low", "middle" and "high" by mean score. Otherwise return None."""
    rank_names = {2: ("low", "high"), 3: ("low", MIDDLE, "high")}.get(cluster_count)
    if rank_names is None:
        return None
    return [
        [rank_names[rank]]
        for rank in _compute_effect_sizes(compute_scores(block), labels, cluster_count)
        .argsort()
        .argsort()
    ]


def abbreviate_wording(wording: str) -> str:
    """Return `wording` on one line, eliding the middle, since matrix items differ at the end."""
    line = " ".join("".join(c if c.isprintable() else " " for c in wording).split())
    if len(line) <= LABELS.max_wording_length:
        return line
    return f"{line[:12].rstrip()}…{line[13 - LABELS.max_wording_length :].lstrip()}"


def _iter_block_traits(
    block_suffix: str, block: Block, labels: np.ndarray, cluster_count: int
) -> Iterator[Trait]:
    values = decode_item_values(block)
    predicted_effects = np.zeros((cluster_count, len(block.items)))
    if is_unidimensional(block):
        scores = compute_scores(block)
        score_effects = _compute_effect_sizes(scores, labels, cluster_count)
        for cluster in np.flatnonzero(np.abs(score_effects) >= LABELS.min_effect_size).tolist():
            yield (
                cluster,
                abs(score_effects[cluster]) + LABELS.score_bonus,
                _format_level(score_effects[cluster]) + block_suffix,
            )
        item_score_correlations = normalize_covariance(
            compute_moments(np.column_stack([scores, values]))[1]
        )[0, 1:]
        predicted_effects = np.outer(score_effects, item_score_correlations)
    # In a ranking, "high" is ambiguous, so phrases give the rank itself.
    is_ranking = len(block.items) > 2 and compute_reliability(block)[0] is None
    for index, item in enumerate(_build_item_names(block, block_suffix)):
        codes = block.codes[:, index]
        if block.kind == "unordered":
            # The standard deviation of a binary indicator is about 0.5.
            effect_sizes = 2 * compute_excess_proportions(
                codes, len(block.labels), labels, cluster_count
            ).max(axis=1)
        else:
            effect_sizes = _compute_effect_sizes(values[:, index], labels, cluster_count)
        # Discount the part of an item's effect that the block's score predicts.
        strengths = np.minimum(
            np.abs(effect_sizes), np.abs(effect_sizes - predicted_effects[:, index])
        )
        notable_clusters = np.flatnonzero(strengths >= LABELS.min_effect_size).tolist()
        if notable_clusters:
            phrases = _format_item_phrases(item, block, codes, effect_sizes, labels, is_ranking)
            yield from (
                (cluster, strengths[cluster], phrases[cluster]) for cluster in notable_clusters
            )


def _build_item_names(block: Block, block_suffix: str) -> list[str]:
    """Name items by their wording, and matrix items (`Question [row]`) by their row label.

    A common prefix is removed from long names.
    """
    has_wording = all(block.wording) and len(set(block.wording)) == len(block.items)
    items = block.wording if has_wording else block.items
    names = [match[1] for item in items if (match := re.fullmatch(r"(?s).+ \[([^][]+)\]", item))]
    if len(names) < len(items):
        if not has_wording:
            return [abbreviate_wording(item) for item in items]
        prefixes = [
            items[0][: separator.end()] for separator in re.finditer("[-:?] *", items[0][:1000])
        ]
        common_prefixes = [
            prefix for prefix in prefixes if all(item.startswith(prefix) for item in items)
        ]
        names = [item.removeprefix(max(common_prefixes, default="")) or item for item in items]
    while len(names) > 1 and max(map(len, names)) > LABELS.max_wording_length:
        first_words, _, remainders = zip(*(name.partition(" ") for name in names), strict=True)
        if len(set(first_words)) > 1 or not all(remainders):
            break
        names = list(remainders)
    names = list(map(abbreviate_wording, names))
    return [f"{block_suffix.strip()} [{name}]" for name in names] if block_suffix else names


def _format_item_phrases(
    item: str,
    block: Block,
    codes: np.ndarray,
    effect_sizes: np.ndarray,
    labels: np.ndarray,
    is_ranking: bool,
) -> list[str]:
    if block.kind == "multi":
        return [item if effect_size > 0 else f"not {item}" for effect_size in effect_sizes]
    has_verbal_labels = all(any(map(str.isalpha, label)) for label in block.labels)
    if block.kind == "ordered" and not (has_verbal_labels or is_ranking) and len(block.labels) > 2:
        return [f"{_format_level(effect_size)} {item}" for effect_size in effect_sizes]
    typical_choices = compute_excess_proportions(
        codes, len(block.labels), labels, len(effect_sizes)
    ).argmax(axis=1)
    return [f"{item} = {abbreviate_wording(block.labels[choice])}" for choice in typical_choices]


def _format_level(effect_size: float) -> str:
    return ("very " if abs(effect_size) >= LABELS.large_effect_size else "") + (
        "high" if effect_size > 0 else "low"
    )


def _compute_effect_sizes(values: np.ndarray, labels: np.ndarray, cluster_count: int) -> np.ndarray:
    """Return each cluster's mean minus the overall mean, in standard deviations."""
    is_valid = ~np.isnan(values) & (labels >= 0)
    values, labels = values[is_valid], labels[is_valid]
    if not len(values) or values.min() == values.max():
        return np.zeros(cluster_count)
    sums = np.bincount(labels, values - values.mean(), cluster_count)
    return sums / np.maximum(np.bincount(labels, minlength=cluster_count), 1) / values.std()


def compute_excess_proportions(
    codes: np.ndarray, choice_count: int, labels: np.ndarray, cluster_count: int
) -> np.ndarray:
    """Return cluster proportions minus overall ones, of shape (cluster_count, choice_count)."""
    is_valid = (codes >= 0) & (labels >= 0)
    cells = labels[is_valid].astype(np.int64) * choice_count + codes[is_valid]
    counts = np.bincount(cells, minlength=cluster_count * choice_count).reshape(
        cluster_count, choice_count
    )
    sizes = counts.sum(axis=1, keepdims=True)
    excess = counts / np.maximum(sizes, 1) - counts.sum(axis=0) / np.maximum(counts.sum(), 1)
    return excess * (sizes > 0)
