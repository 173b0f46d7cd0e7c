"""The summary of a study's contents and results, as JSON-serializable data."""

from typing import Any

import numpy as np

from textsom.analysis.codes import summarize_codes
from textsom.analysis.dataset import Dataset
from textsom.collection.masking_report import summarize_masking
from textsom.collection.snapshot import Snapshot
from textsom.survey.cluster_tendency import TENDENCY
from textsom.survey.clustering import STABILITY_THRESHOLD
from textsom.survey.fuzzy_coding import compute_reliability, compute_scores
from textsom.survey.items import Block
from textsom.survey.maps import StudyMap
from textsom.survey.non_answers import ANSWERED, EMPTY, NON_ANSWER
from textsom.survey.snapshot import StudySnapshot

_NO_KINDS = "There are no distinct kinds of respondent"
"""Prefix of the conclusion for every verdict except "distinct"."""


def summarize_study(snapshot: StudySnapshot) -> dict[str, Any]:
    """Return the result of `Study.info`: the sources, the conclusion and each map's summary."""
    manifest, responses, spec = (
        snapshot.manifest,
        snapshot.responses,
        snapshot.manifest.parse_spec(),
    )
    main_map = next(iter(snapshot.maps.values()))
    return {
        "kind": "study",
        "documents": len(snapshot.ids),
        "language": manifest.language,
        "format": snapshot.reader.format_version,
        "files": manifest.file_names,
        "added": manifest.added_file_names,
        "id": spec.id,
        "weight": spec.weight,
        "cluster": spec.cluster,
        "strata": spec.strata,
        "wave": responses.wave,
        "background": responses.background.columns,
        "distinct_kinds": main_map.verdict == "distinct",
        "conclusion": format_conclusion(main_map, bool(responses.blocks)),
        "maps": {
            name: _summarize_map(snapshot, study_map) for name, study_map in snapshot.maps.items()
        },
    }


def summarize_codebooks(dataset: Dataset) -> dict[str, Any]:
    """Return each codebook's open questions, and its codes by descending share."""
    return {
        name: {
            "maps": list(codebook.maps),
            "draft": codebook.is_draft,
            "codes": [
                {"name": s.name, "count": s.count, "base": s.base, "share": round(s.share, 6)}
                for s in summarize_codes(dataset, name, 0)
            ],
        }
        for name, codebook in dataset.codebooks.items()
    }


def format_conclusion(main_map: StudyMap, has_blocks: bool) -> str:
    """Describe the main map's cluster tendency verdict and the stability of its groups."""
    group_count = len(main_map.groups)
    if not has_blocks:
        if main_map.kind == "text" and not group_count:
            return f"{_NO_KINDS} to look for, as no answer has a word to map."
        if main_map.kind == "text":
            return f"{_NO_KINDS} to look for without blocks of statements. The groups are topics."
        if not group_count:
            return f"{_NO_KINDS}: the topics of different questions form no stable groups."
        return (
            f"{_NO_KINDS} to look for without blocks of statements. The {group_count} groups "
            "proposed gather those who write on the same topics across the questions."
        )
    if main_map.verdict == "distinct":
        text = f"There are distinct kinds of respondent, and {group_count} groups describe them."
    elif main_map.verdict == "degrees":
        text = f"{_NO_KINDS}: the answers differ by degrees, with no gaps between groups."
    elif main_map.verdict == "unrelated":
        text = f"{_NO_KINDS}: the answers go together no more than chance would have them."
    else:
        text = f"{_NO_KINDS} to be found among fewer than {TENDENCY.min_respondents} who answered."
    if group_count and main_map.verdict != "distinct":
        text += f" The {group_count} groups proposed are convenient cuts, not types."
    if unstable := sum(group.stability < STABILITY_THRESHOLD for group in main_map.groups):
        text += (
            f" {unstable} of them came out differently in resamples "
            f"(stability under {STABILITY_THRESHOLD})."
        )
    return text


def _summarize_map(snapshot: StudySnapshot, study_map: StudyMap) -> dict[str, Any]:
    dataset = snapshot.dataset
    summary: dict[str, Any] = {
        "kind": study_map.kind,
        "placed": int((study_map.assignments.nodes >= 0).sum()),
    }
    if (dataset_map := dataset.maps.get(study_map.name)) is not None:
        summary |= {"title": dataset_map.title or None}
        summary |= {
            "shown": _format_lattice_size(dataset_map.layer),
            "finest": _format_lattice_size(dataset_map.depth),
        }
    if study_map.kind == "block":
        summary |= _summarize_block(snapshot.responses.blocks[study_map.name])
    if study_map.assignments.statuses is not None:
        counts = np.bincount(study_map.assignments.statuses, minlength=3).tolist()
        summary |= {"answered": counts[ANSWERED], "non_answers": counts[NON_ANSWER]}
        summary |= {"empty": counts[EMPTY]}
    else:
        summary["distinct_kinds"] = study_map.verdict == "distinct"
    if study_map.collection_manifest is not None:
        index = Snapshot(snapshot.reader, study_map.collection_manifest).index
        summary["masked"] = summarize_masking(index)
    if study_map.input_group_names:
        summary["trained_on_groups"] = study_map.input_group_names
    bins, bin_count = study_map.assignments.groups + 1, len(study_map.groups) + 1
    sizes = np.bincount(bins, minlength=bin_count)[1:]
    weights = np.bincount(bins, dataset.row_weights, bin_count)[1:]
    user_names = {} if dataset_map is None else dataset_map.topic_tree.user_names
    summary["groups"] = [
        {
            "topic": study_map.topic_ids[topic],
            "name": user_names.get(study_map.topic_ids[topic], name),
            "size": int(sizes[topic]),
            "share": round(float(weights[topic] / max(weights.sum(), 1e-300)), 6),
            "stability": group.stability,
            "traits": group.traits,
        }
        for topic, (name, group) in enumerate(
            zip(snapshot.list_group_names(study_map), study_map.groups, strict=True)
        )
    ]
    if study_map.groups and summary.get("values"):
        # A respondent with a NaN score has no group, so the substituted zeros are discarded.
        scores = np.nan_to_num(compute_scores(snapshot.responses.blocks[study_map.name]))
        sums = np.bincount(bins, dataset.row_weights * scores, bin_count)[1:]
        for group, total, weight in zip(summary["groups"], sums, weights, strict=True):
            group["score"] = round(float(total / weight), 4) if weight else None
    return summary


def _summarize_block(block: Block) -> dict[str, Any]:
    alpha, contrary_items = compute_reliability(block)
    missing_counts = np.bincount(
        -1 - block.codes[block.codes < 0], minlength=len(block.off_scale) + 1
    )
    return {
        "items": list(block.items),
        "scale": list(block.labels),
        "values": list(block.values) if block.kind == "ordered" else None,
        "reverse": list(block.reverse),
        "alpha": alpha,
        "contrary_items": contrary_items,
        "empty": int(missing_counts[0]),
        "off_scale": dict(zip(block.off_scale, missing_counts[1:].tolist(), strict=True)),
    }


def _format_lattice_size(layer: int) -> str:
    return f"{2**layer}x{2**layer}"
