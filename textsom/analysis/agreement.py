"""Columns of labels as indicator matrices, and the agreement between two such columns."""

import logging
from collections.abc import Sequence

import numpy as np
import polars as pl

from textsom.analysis.dataset import Dataset
from textsom.analysis.multi_valued import read_values
from textsom.analysis.variables import normalize_cells
from textsom.classifiers.evaluation import AgreementScores, compute_agreement_scores
from textsom.errors import InputError, format_names
from textsom.sources.columns import resolve_column

log = logging.getLogger(__name__)

MAX_CLASS_COUNT = 1_000
_NULL_MARKERS = ("NA", "#N/A", "<NA>", "NaN", "nan", "NULL")
"""What R, Excel, pandas and databases write for a missing value. `N/A` and `none` can be codes."""


def read_labels(table: pl.DataFrame, column: str) -> pl.DataFrame:
    """Return the distinct pairs of a `row` index and a `label` in a single- or multi-valued column.

    A row whose cell is null, blank, an empty list or a null marker has no pair.
    """
    cells = read_values(table, column)
    pairs = pl.DataFrame({"label": cells}).with_row_index("row")
    if isinstance(cells.dtype, pl.List | pl.Array):
        pairs = pairs.explode("label")
    pairs = pairs.with_columns(normalize_cells(pairs["label"]))
    pairs = pairs.drop_nulls().unique(maintain_order=True)
    is_marker = pairs["label"].is_in(_NULL_MARKERS)
    if is_marker.any():
        log.warning(
            "Column %r has %s in %s rows, which counts as missing. Rename it if it is a class.",
            column,
            format_names(pairs["label"].filter(is_marker).unique().sort()),
            f"{is_marker.sum():,}",
        )
    return pairs.filter(~is_marker)


def list_classes(labels: pl.Series, column: str) -> list[str]:
    """Return the sorted distinct `labels`. `column` names their source in an error message."""
    classes = labels.unique().sort()
    if len(classes) > MAX_CLASS_COUNT:
        raise InputError(
            f"The column {column!r} has {len(classes):,} distinct values; the limit is "
            f"{MAX_CLASS_COUNT:,} classes. Choose a categorical column."
        )
    return classes.to_list()


def build_indicators(pairs: pl.DataFrame, rows: np.ndarray, classes: Sequence[str]) -> np.ndarray:
    """Return whether each of `rows` has each of `classes`, in the output of `read_labels`."""
    positions = pl.DataFrame({"row": rows}, {"row": pairs["row"].dtype}).with_row_index("position")
    pairs = pairs.join(positions, on="row")
    indicators = np.zeros((len(rows), len(classes)), bool)
    columns = pairs["label"].cast(pl.Enum(classes)).to_physical().to_numpy()
    indicators[pairs["position"].to_numpy(), columns] = True
    return indicators


def compute_agreement(
    dataset: Dataset, first: str, second: str, mask: np.ndarray | None = None
) -> AgreementScores:
    """Compare two columns on the rows of `mask` in which both are filled. Rows are unweighted."""
    columns = [resolve_column(name, dataset.table.columns) for name in (first, second)]
    first_pairs, second_pairs = (read_labels(dataset.table, column) for column in columns)
    rows = np.intersect1d(first_pairs["row"].to_numpy(), second_pairs["row"].to_numpy())
    rows = rows if mask is None else rows[mask[rows]]
    if not len(rows):
        scope = "" if mask is None else " of the selection"
        raise InputError(f"No row{scope} has a value in both {columns[0]!r} and {columns[1]!r}.")
    both_pairs = [p.filter(np.isin(p["row"].to_numpy(), rows)) for p in (first_pairs, second_pairs)]
    class_lists = [list_classes(p["label"], c) for p, c in zip(both_pairs, columns, strict=True)]
    classes = sorted({*class_lists[0], *class_lists[1]})
    expected, actual = (build_indicators(pairs, rows, classes) for pairs in both_pairs)
    return compute_agreement_scores(expected, actual, classes)
