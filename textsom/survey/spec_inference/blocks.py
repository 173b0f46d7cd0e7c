"""Inference of a survey's blocks and their scales.

Columns are grouped by name stem, then by adjacency on one scale. Long runs are segmented by
inter-item correlation, and reverse-keyed items are found from the first principal component.
"""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from itertools import groupby, pairwise

import numpy as np

from textsom.errors import format_names
from textsom.survey.items import read_block
from textsom.survey.scale_lexicon import (
    is_off_scale,
    is_unchecked,
    normalize_answer,
    sort_scale_labels,
)
from textsom.survey.scales import (
    MAX_SCALE_POINTS,
    expand_answer_codes,
    infer_scale_without_outliers,
)
from textsom.survey.spec import MAX_CHOICES, BlockSpec
from textsom.survey.spec_inference.column_roles import Column

_STEM_PATTERNS = (
    r"(.+?) ?\[.*\]",  # Google Forms, SurveyMonkey and LimeSurvey: "Question [row]"
    r"(.*\d)(?:[_. ]+-?\d+|[_.]?[a-z]|[_.]?[QqRr]\d+)(?:_?[rR])?",  # Q2_1, q5a, ST24Q01
    r"(\D*[^\W\d_])[_. ]?\d{1,3}(?:_?[rR]|_rev)?",  # A1, trust_2, E3r
    r"(.{10,}?)(?: - |: ).+",  # "Question - row"
    r"([^\W_]+)[_.][^\d\s]\S*",  # teacher_fair
)
_GENERIC_STEMS = {"q", "v", "x", "k", "var", "item", "question", "kysymys", "kys", "column", "i"}


@dataclass(frozen=True)
class BlockInferenceParameters:
    """Thresholds of block inference: heuristics, not fitted to data.

    The drafts of the public surveys in tests/survey_init check their combined effect.

    Attributes
    ----------
    min_respondents : int
        Respondents needed to use correlations and observed ranges. Segmentation needs twice this.
    min_segment_items : int
        Minimum length of a segment.
    min_correlation_contrast : float
        Minimum difference between the median absolute correlation of adjacent items and the lower
        quartile of all pairs, for a run to be segmented.
    min_split_score : float
        Minimum gap between within- and cross-segment correlations, in standard deviations.
    noise_floor : float
        Lower bound of that standard deviation, in units of `1 / sqrt(respondent_count)`.
    max_refined_items : int
        Longer segments are not refined.
    min_reverse_correlation, min_reverse_z_score : float
        Minimum magnitude of a reverse-keyed item's negative mean correlation with the other items:
        absolute, and in standard errors.
    min_ranking_proportion : float
        Proportion of rows without ties above which a block is a ranking, and is never reversed.
    """

    min_respondents: int = 50
    min_segment_items: int = 3
    min_correlation_contrast: float = 0.1
    min_split_score: float = 2.0
    noise_floor: float = 0.8
    max_refined_items: int = 100
    min_reverse_correlation: float = 0.1
    min_reverse_z_score: float = 2.0
    min_ranking_proportion: float = 0.9


_PARAMETERS = BlockInferenceParameters()


@dataclass
class DraftBlock:
    """A proposed block, with warnings about the inferences that the user should verify."""

    stem: str
    columns: list[Column]
    spec: BlockSpec
    warnings: list[str] = field(default_factory=list)


def extract_stem(name: str) -> str:
    """Return the prefix that `name` shares with the other items of its question, or ""."""
    match = next(
        filter(None, (re.fullmatch(pattern, name[:400]) for pattern in _STEM_PATTERNS)), None
    )
    return match[1] if match and match[1].casefold() not in _GENERIC_STEMS else ""


def find_blocks(columns: list[Column]) -> list[DraftBlock]:
    """Group closed questions into blocks: by name stem, then by adjacency on one scale.

    Parameters
    ----------
    columns : list of Column
        The candidate columns, in file order.

    Returns
    -------
    list of DraftBlock
        Ordered by their first columns.
    """
    closed_questions = [
        c
        for c in columns
        if (c.scale or c.is_named_choice)
        and not (c.is_demographic or c.is_multi_select or c.is_ranking)
    ]
    columns_by_stem: dict[str, list[Column]] = {}
    for column in closed_questions:
        columns_by_stem.setdefault(extract_stem(column.name), []).append(column)
    blocks = []
    for stem, stem_columns in columns_by_stem.items():
        for members in _group_by_scale(stem_columns) if stem else ():
            is_numbered = len(members) > 1 and re.search(r"\d|\[", members[0].name)
            block = _build_block(stem, members) if len(members) > 2 or is_numbered else None
            if block and (len(members) > 2 or block.spec.kind != "unordered"):
                blocks.append(block)
    blocks = [_add_write_ins(block, columns) for block in blocks]
    blocks += [_build_ranking_block(column) for column in columns if column.is_ranking]
    used = {column for block in blocks for column in block.columns}
    # Unrelated questions share LimeSurvey's answer codes, so these are no evidence of one scale.
    unassigned = {
        c
        for c in closed_questions
        if c not in used and c.scale and c.scale.ordered and not expand_answer_codes(c.choice_keys)
    }
    for run in _find_runs(
        columns, unassigned, strict=any(re.search(r"\d$", b.stem) for b in blocks)
    ):
        blocks += _split_by_correlation(run)
    order = {column: index for index, column in enumerate(columns)}
    return sorted(blocks, key=lambda block: order[block.columns[0]])


def _add_write_ins(block: DraftBlock, columns: list[Column]) -> DraftBlock:
    """Add a multi-select question's "Other" column, so that its writers are in the base."""
    if block.spec.kind != "multi" or block.spec.scale:
        return block
    members = block.columns + [
        column
        for column in columns
        if column.is_write_in
        and column not in block.columns
        and extract_stem(column.name) == block.stem
    ]
    spec = block.spec.model_copy(update={"items": tuple(column.name for column in members)})
    return DraftBlock(block.stem, members, spec, block.warnings)


def _build_ranking_block(column: Column) -> DraftBlock:
    warning = "Read as a ranking: each choice's value is its rank, where 1 is listed first."
    spec = BlockSpec(items=(column.name,), kind="ranking")
    return DraftBlock(column.name, [column], spec, [warning])


def build_single_item_block(column: Column) -> DraftBlock | None:
    return (
        _build_block(column.name, [column]) if column.scale and not column.is_multi_select else None
    )


def _is_checkbox(column: Column) -> bool:
    """Test whether `column` has one value for "checked", and is otherwise empty, 0 or -1."""
    keys = set(map(normalize_answer, column.counts))
    checked_keys = [
        key for key in keys if column.is_named_choice or not (is_unchecked(key) or key == "-1")
    ]
    return len(checked_keys) == 1 and (len(keys) > 1 or column.counts.total() < column.size)


def _group_by_scale(columns: list[Column]) -> Iterable[list[Column]]:
    """Partition the columns of one stem into groups that could share a scale."""
    if sum(map(_is_checkbox, columns)) > len(columns) / 2:
        return [[column for column in columns if _is_checkbox(column) or _is_binary(column)]]

    def is_compatible(column: Column, group: list[Column]) -> bool:
        if (
            column.is_mostly_numeric
            and group[0].is_mostly_numeric
            and not (column.labels or group[0].labels)
        ):
            min_steps, max_steps = sorted(
                (len(column.choice_keys), max(len(c.choice_keys) for c in group))
            )
            return column.size < _PARAMETERS.min_respondents or max_steps <= 2 * min_steps + (
                min_steps > 2
            )
        return _has_shared_choices(column, group)

    return _group_first_fit(columns, is_compatible)


def _is_binary(column: Column) -> bool:
    return column.choice_keys <= {"0", "1", "yes", "no"}


def _has_shared_choices(column: Column, group: list[Column]) -> bool:
    group_choices = frozenset().union(*(other.choice_keys for other in group))
    shared_count = len(column.choice_keys & group_choices)
    if shared_count > min(len(column.choice_keys), len(group_choices)) / 2:
        return True
    is_small = min(len(column.choice_keys), len(group_choices)) < 4
    return (
        is_small
        and shared_count > 0
        and not column.is_mostly_numeric
        and bool(sort_scale_labels(sorted(column.choice_keys | group_choices)))
    )


def _group_first_fit(
    columns: list[Column], is_compatible: Callable[[Column, list[Column]], bool]
) -> list[list[Column]]:
    groups: list[list[Column]] = []
    for column in columns:
        group = next((group for group in groups if is_compatible(column, group)), None)
        if group is None:
            groups.append([column])
        else:
            group.append(column)
    return groups


def _find_runs(
    columns: list[Column], unassigned: set[Column], strict: bool
) -> Iterable[list[Column]]:
    """Yield runs of adjacent columns on one scale. Unlabeled numbers need nearly equal ranges.

    `strict` is for files that name block items `Q2_1`, `Q2_2`, ..., where `Q5` is no block item.
    """
    for is_unassigned, adjacent in groupby(columns, unassigned.__contains__):
        runs: list[list[Column]] = []
        for column in adjacent if is_unassigned else ():
            if runs and _can_extend_run(runs[-1], column, strict):
                runs[-1].append(column)
            else:
                runs.append([column])
        for run in runs:
            steps = len(frozenset().union(*(column.choice_keys for column in run)))
            min_length = 2 if not run[0].is_mostly_numeric or run[0].labels else 4 if strict else 3
            is_numbered = all(re.search(r"\d$", column.name) for column in run)
            if (
                len(run) >= min_length
                and (steps > 2 or (is_numbered and len(run) > 3))
                and steps <= MAX_SCALE_POINTS
            ):
                yield run


def _can_extend_run(run: list[Column], column: Column, strict: bool) -> bool:
    if not column.is_mostly_numeric or column.labels or not run[0].is_mostly_numeric:
        return _has_shared_choices(column, run)
    group_choices = frozenset().union(*(other.choice_keys for other in run))
    tolerance = 0 if strict else 3 if column.size < _PARAMETERS.min_respondents else 1
    is_binary = (
        min(len(group_choices), len(column.choice_keys)) == 2
        and column.size >= _PARAMETERS.min_respondents
    )
    return len(group_choices ^ column.choice_keys) <= tolerance * (not is_binary)


def _build_block(stem: str, columns: list[Column]) -> DraftBlock | None:
    """Propose a block for `columns`, or return None if they have no usable scale."""
    items = tuple(column.name for column in columns)
    keys = {normalize_answer(cell) for c in columns if not c.is_named_choice for cell in c.counts}
    if len(columns) > 1 and sum(map(_is_checkbox, columns)) > len(columns) / 2 and "no" not in keys:
        if "-1" not in keys:
            return DraftBlock(stem, columns, BlockSpec(items=items, kind="multi"))
        if keys == {"-1", "1"}:
            spec = BlockSpec(items=items, kind="multi", scale=("-1", "1"))
            return DraftBlock(stem, columns, spec, ["-1 is assumed to mean an unchecked choice."])
    scale = infer_scale_without_outliers(
        [question for column in columns for question in column.questions]
    )
    if not 2 <= len(scale.choices) <= (MAX_CHOICES if scale.ordered else MAX_SCALE_POINTS):
        return None
    spec = BlockSpec(
        items=items,
        kind="ordered" if scale.ordered else "unordered",
        scale=scale.choices,
        missing=scale.missing,
    )
    block = DraftBlock(stem, columns, spec, [scale.warning] if scale.warning else [])
    if off_scale := [code for code in scale.missing if is_off_scale(code)]:
        block.warnings.append(
            f"Assumed to be off the scale, not its midpoint: {format_names(off_scale)}."
        )
    if not scale.ordered:
        block.warnings = [
            f"{scale.warning} If they have one, list them from low to high and remove `kind`."
        ]
    elif reverse := _find_reversed_items(block):
        block.spec = spec.model_copy(update={"reverse": reverse})
        block.warnings.append(
            f"Reversed {format_names(reverse)}, which correlate negatively with the other items."
        )
    return block


def _read_scale_positions(block: DraftBlock) -> np.ndarray:
    """Return scale indices with NaN for missing answers, omitting rows without any answer."""
    columns = {column.name: column.questions for column in block.columns}
    codes = read_block(block.stem, block.spec, columns).codes
    return np.where(codes >= 0, codes, np.nan)[(codes >= 0).any(axis=1)]


def _compute_correlations(positions: np.ndarray) -> np.ndarray:
    """Compute Pearson correlations between items, with mean imputation."""
    answered = ~np.isnan(positions)
    means = np.nansum(positions, axis=0) / np.maximum(answered.sum(axis=0), 1)
    centred = np.where(answered, positions - means, 0)
    centred /= np.maximum(np.linalg.norm(centred, axis=0), 1e-12)
    return centred.T @ centred


def _find_reversed_items(block: DraftBlock) -> tuple[str, ...]:
    """Find items with the minority sign on the first principal component, if clearly opposed."""
    positions = _read_scale_positions(block)
    row_count, item_count = positions.shape
    is_ranking = (
        item_count > 2
        and (np.diff(np.sort(positions), axis=1) != 0).all(axis=1).mean()
        > _PARAMETERS.min_ranking_proportion
    )
    if row_count < _PARAMETERS.min_respondents or item_count < 3 or is_ranking:
        return ()
    correlations = _compute_correlations(positions)
    loadings = np.linalg.eigh(correlations)[1][:, -1]
    majority_sign = np.sign(loadings).sum() or loadings[0]
    is_minority = loadings * majority_sign < 0
    threshold = max(
        _PARAMETERS.min_reverse_correlation, _PARAMETERS.min_reverse_z_score / np.sqrt(row_count)
    )
    is_opposed = correlations[:, ~is_minority].mean(axis=1) < -threshold
    return tuple(
        c.name
        for c, is_reversed in zip(block.columns, is_minority & is_opposed, strict=True)
        if is_reversed
    )


def _split_by_correlation(run: list[Column]) -> list[DraftBlock]:
    """Segment a run of items on one scale into blocks of correlated items."""
    run_block = _build_block("", run)
    if run_block is None:
        return []
    warning = "These items are one block only because they are adjacent and share a scale."
    parts = [run_block]
    if (
        len(run) >= 2 * _PARAMETERS.min_segment_items
        and run_block.spec.kind == "ordered"
        and run[0].size >= 2 * _PARAMETERS.min_respondents
    ):
        similarity = np.abs(_compute_correlations(_read_scale_positions(run_block)))
        boundaries = [0]
        for start, end in pairwise(_find_segment_boundaries(similarity)):
            boundaries += _refine_segment(similarity, start, end, run[0].size)
        if len(boundaries) > 2:
            parts = [
                block for a, b in pairwise(boundaries) if (block := _build_block("", run[a:b]))
            ]
            warning = "The boundaries of this block were inferred from correlations."
    for part in parts:
        part.warnings.insert(0, warning)
    return parts


def _find_segment_boundaries(similarity: np.ndarray) -> list[int]:
    """Maximize the thresholded within-segment similarity by dynamic programming."""
    item_count, min_items = len(similarity), _PARAMETERS.min_segment_items
    pair_mask = np.triu(np.ones((item_count, item_count), bool), 1)
    # Most adjacent items share a block and most pairs do not: threshold between the two levels.
    adjacent_level, baseline = (
        np.median(np.diag(similarity, 1)),
        np.quantile(similarity[pair_mask], 0.25),
    )
    if adjacent_level - baseline < _PARAMETERS.min_correlation_contrast:
        return [0, item_count]
    gain = np.where(pair_mask, similarity - (adjacent_level + baseline) / 2, 0)
    prefix_sums = np.pad(gain.cumsum(axis=0).cumsum(axis=1), ((1, 0), (1, 0)))
    best: dict[int, tuple[float, list[int]]] = {0: (0.0, [0])}
    for end in range(min_items, item_count + 1):
        segment_gains = (
            prefix_sums[end, end]
            - prefix_sums[:, end]
            - prefix_sums[end, :]
            + prefix_sums.diagonal()
        )
        start = max(
            (s for s in best if s <= end - min_items), key=lambda s: best[s][0] + segment_gains[s]
        )
        best[end] = (best[start][0] + segment_gains[start], [*best[start][1], end])
    return best[item_count][1]


def _refine_segment(
    similarity: np.ndarray, start: int, end: int, respondent_count: int
) -> list[int]:
    """Split a segment by binary segmentation, and return the end index of each part.

    This separates related constructs, whose correlations differ slightly but consistently.
    """
    if end - start > _PARAMETERS.max_refined_items:
        return [end]
    best_score, best_split = _PARAMETERS.min_split_score, None
    min_items = _PARAMETERS.min_segment_items
    for split in range(start + min_items, end - min_items + 1):
        within = [
            similarity[a:b, a:b][np.triu_indices(b - a, 1)]
            for a, b in ((start, split), (split, end))
        ]
        across = similarity[start:split, split:end].ravel()
        # In a one-factor model, the cross mean is the geometric mean of the two within means.
        gap = np.sqrt(within[0].mean() * within[1].mean()) - across.mean()
        deviation = np.concatenate([pairs - pairs.mean() for pairs in (*within, across)]).std()
        if (
            score := gap / max(deviation, _PARAMETERS.noise_floor / np.sqrt(respondent_count))
        ) > best_score:
            best_score, best_split = score, split
    if best_split is None:
        return [end]
    return [
        e
        for a, b in ((start, best_split), (best_split, end))
        for e in _refine_segment(similarity, a, b, respondent_count)
    ]
