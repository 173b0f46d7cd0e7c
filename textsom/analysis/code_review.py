"""Manual review of a codebook: the next row to read, and the rules' agreement with the coder."""

import numpy as np

from textsom.analysis.codebook import Codebook
from textsom.analysis.codes import build_id_mask, estimate_code
from textsom.analysis.dataset import Dataset
from textsom.classifiers.evaluation import AgreementScores, compute_agreement_scores


def find_next_id(dataset: Dataset, name: str, row: int | None = None) -> str | None:
    """Return the id of the row to review after `row` for the codebook `name`, if there is one.

    If codes are learned, rows follow in order of descending uncertainty (uncertainty sampling).
    Otherwise they follow in a fixed random order, so that the reviewed rows are a sample. Rows
    that any code lists by id are skipped.
    """
    codebook, variable = dataset.codebooks[name], dataset.variables[name]
    is_pending = variable.answered & ~_find_decisions(dataset, codebook).any(axis=1)
    learned = [estimate_code(dataset, codebook, c) for c in codebook.codes.values() if c.learn]
    order = np.argsort(dataset.row_hashes, kind="stable")
    if learned:
        margins = np.abs(np.subtract(learned, 0.5)).min(axis=0)
        order = order[np.argsort(margins[order], kind="stable")]
    if row is not None and (is_pending[row] or not learned):
        order = np.roll(order, -int(np.argmax(order == row)))
    order = order[is_pending[order] & (order != row)]
    return dataset.ids[int(order[0])] if len(order) else None


def compute_code_agreement(dataset: Dataset, name: str) -> AgreementScores | None:
    """Compare each rule of the codebook `name` with the rows that its code includes or excludes.

    A code without a rule is not compared. Return None if nothing is.
    """
    codebook = dataset.codebooks[name]
    codes = codebook.codes.values()
    is_compared = _find_decisions(dataset, codebook) & [bool(c.query or c.learn) for c in codes]
    rows = np.flatnonzero(is_compared.any(axis=1) & dataset.variables[name].answered)
    if not len(rows):
        return None
    estimates = [estimate_code(dataset, codebook, c, use_decisions=False)[rows] for c in codes]
    return compute_agreement_scores(
        dataset.variables[name].values[rows],
        np.column_stack(estimates) > 0.5,
        list(codebook.codes),
        is_compared=is_compared[rows],
    )


def _find_decisions(dataset: Dataset, codebook: Codebook) -> np.ndarray:
    """Return whether each code lists each row by id, with shape (row_count, code_count)."""
    codes = codebook.codes.values()
    return np.column_stack([build_id_mask(dataset, code.include + code.exclude) for code in codes])
