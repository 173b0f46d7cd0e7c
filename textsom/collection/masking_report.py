"""What the preprocessors masked, and the check for a degenerate map."""

import logging
import re
from collections import Counter
from typing import Any

import numpy as np

from textsom.collection.snapshot import Snapshot
from textsom.errors import format_names
from textsom.index.index import Index
from textsom.protocols import MASK_KINDS
from textsom.text.content import KIND

log = logging.getLogger(__name__)

_PASSAGE_SAMPLE_SIZE = 3_000
_PASSAGE_COUNT = 10
_MAX_PASSAGE_LENGTH = 100
_MIN_CHECKED_DOCUMENTS = 50
_CROWDED_NODE_SHARE = 0.02
"""A map is degenerate if this share of its nodes, or 3 nodes, has most distinct documents."""
_LINE_PADDING = re.compile(r"^[\W_]+|[\s,]+$")


def measure_masked_shares(index: Index) -> dict[str, float]:
    """Return the share of the live documents' tokens that each kind of span masks, if any."""
    counts, total = np.zeros(len(MASK_KINDS)), 0
    for segment in index.segments:
        mask = segment.mask
        is_live = segment.live[mask.span_documents]
        counts += np.bincount(mask.spans[:, KIND], mask.token_counts * is_live, len(MASK_KINDS))
        total += int(np.diff(segment.stream.starts)[segment.live].sum())
    return {kind: n / total for kind, n in zip(MASK_KINDS, counts.tolist(), strict=True) if n}


def summarize_masking(index: Index) -> dict[str, Any]:
    """Return the masked shares and the commonest masked lines, for `info`.

    The lines are counted in the live documents on each call, so no copy of them is stored.
    """
    shares = measure_masked_shares(index)
    docs = index.live_docs[np.diff(index.get_mask(index.live_docs).starts) > 0]
    sample = docs[np.argsort(index.get_column("digests", docs))[:_PASSAGE_SAMPLE_SIZE]]
    counts: Counter[str] = Counter()
    for doc in sample.tolist():
        segment, local_doc = index.locate_document(doc)
        text = segment.titles[local_doc] + segment.texts[local_doc]
        spans = (span for span in segment.mask.get_spans(local_doc) if span.kind != "excluded")
        lines = {line for span in spans for line in text[span.start : span.end].split("\n")}
        passages = {_LINE_PADDING.sub("", line[:_MAX_PASSAGE_LENGTH]) for line in lines}
        counts.update(passage for passage in passages if re.search(r"[^\W\d_]{2}", passage))
    commonest = sorted(counts.items(), key=lambda item: (-item[1], item[0]))[:_PASSAGE_COUNT]
    return {
        "share": sum(shares.values()),
        "documents": len(docs),
        "kinds": shares,
        "passages": {text: round(count * len(docs) / len(sample)) for text, count in commonest},
    }


def log_masked_share(index: Index) -> None:
    shares = measure_masked_shares(index)
    if total := sum(shares.values()):
        log.info(
            "Masked: %s of the words. They stay searchable; `textsom info` lists them.",
            f"{total:.0%}" if total >= 0.01 else "under 1%",
        )


def describe_degeneracy(snapshot: Snapshot) -> str | None:
    """Return a sentence if most distinct documents are on a few nodes, or else None."""
    if (
        snapshot.document_map is None
        or len(docs := snapshot.distinct_docs) < _MIN_CHECKED_DOCUMENTS
    ):
        return None
    nodes, node_count = snapshot.index.nodes[docs], 4**snapshot.document_map.tree.depth
    crowded_count = max(3, int(_CROWDED_NODE_SHARE * min(node_count, len(docs))))
    sizes = np.sort(np.bincount(nodes[nodes >= 0]))[::-1][:crowded_count]
    # A map with few nodes is expected to have many documents on each.
    if sizes.sum() <= len(docs) * max(0.5, min(0.9, 4 * crowded_count / node_count)):
        return None
    crowded_count = int(np.searchsorted(np.cumsum(sizes), len(docs) / 2, "right")) + 1
    return (
        f"The map is degenerate: {sizes[:crowded_count].sum() / len(docs):.0%} of the distinct "
        f"documents are on {crowded_count} of its {node_count:,} nodes, "
        "so its topics are unreliable."
    )


def find_map_problem(snapshot: Snapshot) -> str | None:
    """Return the warning about a collection's degenerate map, with its cause and a remedy."""
    if (problem := describe_degeneracy(snapshot)) is None:
        return None
    docs = snapshot.distinct_docs[:_PASSAGE_SAMPLE_SIZE]
    if not (words := _find_ubiquitous_words(snapshot.index, docs)):
        return f"{problem} Check that the text column holds free text, or try another --encoder."
    hint = (
        "" if snapshot.manifest.preprocessing.components else ", or build without --no-preprocess"
    )
    cause = f"Most documents contain {format_names(words)}."
    return f"{problem} {cause} Exclude them with --stop-word{hint}."


def _find_ubiquitous_words(index: Index, docs: np.ndarray) -> list[str]:
    stream = index.get_content_stream(docs).compact()
    frequencies = np.bincount(stream.count_terms().indices, minlength=len(stream.terms))
    terms = np.flatnonzero(2 * frequencies > len(docs))
    return [
        min(stream.words.take(np.flatnonzero(stream.word_terms == term))) for term in terms[:20]
    ]
