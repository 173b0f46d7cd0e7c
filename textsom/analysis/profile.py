"""Profiles: compare a selection with its complement or with another selection."""

from typing import Any

import numpy as np

from textsom.analysis.bases import find_base
from textsom.analysis.comparisons import compare_variables, to_json_number
from textsom.analysis.dataset import Dataset
from textsom.analysis.keyness import compute_keyness, sample_rows
from textsom.analysis.projection import compute_topic_proportions
from textsom.analysis.selection import Selection
from textsom.errors import InputError
from textsom.retrieval.highlighting import Highlighter
from textsom.retrieval.snippets import extract_snippet

QUOTATION_LENGTH = 280
_MAX_SNIPPET_INPUT_LENGTH = 4000
"""Number of leading characters of a long text that are searched for the best snippet."""


def compute_profile(
    dataset: Dataset,
    selection: Selection,
    against: Selection | None = None,
    *,
    keywords: int = 10,
    quotations: int = 3,
    omit_items: bool = False,
) -> dict[str, Any]:
    """Compare a selection with reference rows on variables, keywords and topics.

    Parameters
    ----------
    dataset : Dataset
        The dataset that both selections were made on.
    selection : Selection
        The rows to describe. Must not be empty.
    against : Selection, optional
        The reference rows. Defaults to the rest of the selection's base; see `find_base`.
    keywords, quotations : int
        Maximum numbers of keywords and of quotations per text field.
    omit_items : bool, default False
        As in `compare_variables`.

    Returns
    -------
    dict
        JSON-serializable. docs/profiles.md describes the fields.
    """
    base = find_base(dataset, selection.mask, selection.defined_by)
    inside, outside, notes = resolve_sides(dataset, selection, against)
    if against is None:
        outside &= base.mask
    defined_by = selection.defined_by | (set() if against is None else against.defined_by)
    sides = np.select([inside, outside], [0, 1], -1)
    comparable, omissions = dataset.restrict_to_common_items(sides, defined_by)
    weights = dataset.row_weights
    rest = "the rest" if base.mask.all() else f"the rest of {base.description}"
    result = {
        "selection": selection.description,
        "against": rest if against is None else against.description,
        "n": int(inside.sum()),
        "rest_n": int(outside.sum()),
        "share": to_json_number(weights[inside].sum() / weights[base.mask].sum()),
        "base": int(base.mask.sum()),
        "base_description": base.description,
        "weighted": dataset.weights is not None,
        "clustered": dataset.clusters is not None,
        "variables": compare_variables(comparable, inside, outside, defined_by, omit_items),
        "keywords": {},
        "keyword_counts": {},
        "quotations": {},
        "topics": {
            name: compute_topic_proportions(dataset, target_map, inside, outside)
            for name, target_map in comparable.maps.items()
        },
        "notes": notes + list(omissions.values()),
    }
    for name in dataset.texts:
        keyword_counts, field_quotations = _profile_text_field(
            dataset, name, inside, outside, keywords, quotations
        )
        result["keywords"][name] = [entry["word"] for entry in keyword_counts]
        result["keyword_counts"][name] = keyword_counts
        result["quotations"][name] = field_quotations
    return result


def find_representative_texts(dataset: Dataset, map: str) -> list[str]:
    """Return the most representative text of each topic of the text map `map`."""
    text_map = dataset.get_map(map)
    topic_masks = (text_map.topics == topic for topic in range(len(text_map.topic_labels)))
    topic_quotations = (
        _profile_text_field(dataset, map, mask, ~mask, 0, 1)[1] for mask in topic_masks
    )
    return [quotations[0]["text"] if quotations else "" for quotations in topic_quotations]


def truncate_text(text: str, length: int = QUOTATION_LENGTH) -> str:
    """Collapse whitespace and truncate `text` at a word boundary within `length` characters."""
    line = " ".join(text[: 8 * length].split())
    if len(line) <= length and len(text) <= 8 * length:
        return line
    boundary = line.rfind(" ", length // 2, length)
    return line[: length if boundary < 0 else boundary] + "…"


def resolve_sides(
    dataset: Dataset, selection: Selection, against: Selection | None
) -> tuple[np.ndarray, np.ndarray, list[str]]:
    """Return disjoint masks of the selection and the reference rows, and notes on assumptions."""
    for side in (selection, against):
        if side is not None and not side.mask.any():
            raise InputError(
                f"No {dataset.noun} is in the selection ({side.description}). Broaden the criteria."
            )
    notes = []
    inside, outside = selection.mask, ~selection.mask
    if against is not None:
        # Overlapping rows count in `selection`, unless that would leave `against` empty.
        overlap = selection.mask & against.mask
        outside = against.mask & ~overlap
        if not outside.any():
            inside, outside = inside & ~overlap, against.mask
        if not inside.any():
            raise InputError("The two selections contain the same rows. Change one of them.")
        if overlap.any():
            overlap_side = selection if inside is selection.mask else against
            notes.append(
                f"{overlap.sum():,} are in both, and count only in {overlap_side.description}."
            )
    if not outside.any():
        notes.append(f"The selection holds every {dataset.noun}, so nothing is compared.")
    else:
        notes += dataset.design_notes
    return inside, outside, notes


def _profile_text_field(
    dataset: Dataset,
    field_name: str,
    inside: np.ndarray,
    outside: np.ndarray,
    keyword_count: int,
    quotation_count: int,
) -> tuple[list[dict[str, Any]], list[dict[str, Any]]]:
    """Return the keyword counts and quotations of one text field."""
    if keyword_count == quotation_count == 0:
        return [], []
    text_field, counter = dataset.get_text_field(field_name), dataset.get_term_counter(field_name)
    inside_frequencies = counter.compute_frequencies(inside)
    outside_frequencies = (
        counter.corpus_frequencies - inside_frequencies
        if (inside | outside).all()
        else counter.compute_frequencies(outside)
    )
    terms, scores = compute_keyness(inside_frequencies, outside_frequencies, keyword_count)
    top_terms = terms[:keyword_count]
    keyword_counts = [
        {
            "word": word,
            "n": int(inside_frequencies.rows[term]),
            "rest_n": int(outside_frequencies.rows[term]),
        }
        for word, term in zip(counter.get_surface_forms(top_terms), top_terms, strict=True)
    ]
    rows = sample_rows(np.flatnonzero(inside & counter.has_terms), dataset.row_hashes)
    quotations, term_weights = (
        [],
        dict(zip(text_field.index.terms.take(terms), np.sqrt(scores), strict=True)),
    )
    for row in counter.select_representative_rows(rows, terms, scores, quotation_count):
        title, text = text_field.read_row(row)
        if len(text) > QUOTATION_LENGTH:
            text = extract_snippet(
                text[:_MAX_SNIPPET_INPUT_LENGTH],
                Highlighter(term_weights, text_field.corpus.analyzer),
            ).text
        quotations.append(
            {"id": dataset.ids[row], "title": truncate_text(title), "text": truncate_text(text)}
        )
    return keyword_counts, quotations
