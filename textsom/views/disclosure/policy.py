"""The disclosure policy: small-cell suppression, and redaction of ids and contact details."""

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from textsom.analysis.dataset import Dataset
from textsom.errors import InputError

MIN_RESPONDENTS = 5
REDACTION_MARK = "[…]"
_ID_TOKEN = re.compile(r"\d+|[^\W\d_]+")
_CONTACTS = re.compile(r"(?<!\S)\S*(?:@\w|://|www\.)\S*|\+?\d(?:[ ()./-]{0,2}\d){6,}\w*")


@dataclass(frozen=True)
class DisclosurePolicy:
    """The rules that keep a report or a plot from identifying a respondent."""

    min_count: int
    """The minimum number of rows behind a published statistic."""
    ids: frozenset[str] | None
    """The ids to redact, as lowercase letters and digits. None if rows are not respondents."""

    @classmethod
    def from_dataset(cls, dataset: Dataset, smallest: int | None) -> DisclosurePolicy:
        if not dataset.has_respondents:
            return cls(max(1, smallest or 1), None)
        if smallest is not None and smallest < MIN_RESPONDENTS:
            raise InputError(
                f"A study's output never shows fewer than {MIN_RESPONDENTS} respondents. Use "
                "`textsom serve` or `textsom profile` to inspect smaller groups."
            )
        # With several files, an id is FILE:ID.
        forms = {form for id_ in dataset.ids for form in (id_, id_.partition(":")[2])}
        ids = ("".join(_ID_TOKEN.findall(form)).lower() for form in forms)
        return cls(smallest or MIN_RESPONDENTS, frozenset(filter(_is_distinctive_id, ids)))

    @property
    def has_respondents(self) -> bool:
        return self.ids is not None

    def can_publish(self, count: float) -> bool:
        return bool(count >= self.min_count)

    def is_small(self, *counts: float) -> bool:
        """Return whether any of `counts` is positive but below `min_count`."""
        return any(0 < count < self.min_count for count in counts)

    def find_suppressed_cells(self, counts: np.ndarray) -> np.ndarray:
        """Return the mask of cells to merge, after primary and complementary suppression."""
        return find_suppressed_cells(counts, self.min_count)

    def redact(self, text: str) -> str:
        """Redact respondent ids, e-mail addresses, URLs and numbers of seven or more digits."""
        return (
            _CONTACTS.sub(REDACTION_MARK, self._redact_ids(text)) if self.has_respondents else text
        )

    def redact_category(self, name: str) -> str:
        """Redact ids in a category name. Numeric ids are exempt, because a year may equal one."""
        return self._redact_ids(name, include_numeric=False)

    @cached_property
    def _max_id_length(self) -> int:
        return max(map(len, self.ids or ()), default=0)

    def _redact_ids(self, text: str, include_numeric: bool = True) -> str:
        """Redact ids regardless of case and punctuation: ZX-7001 in "zx 7001" and "ZX7001s"."""
        tokens, fragments, offset = list(_ID_TOKEN.finditer(text)) if self.ids else [], [], 0
        for index, token in enumerate(tokens):
            joined, end = "", 0
            for last_token in (
                tokens[index : index + self._max_id_length] if token.start() >= offset else ()
            ):
                joined += last_token[0].lower()
                if joined in (self.ids or ()) and (include_numeric or not joined.isdigit()):
                    end = last_token.end()
            if end:
                fragments += [text[offset : token.start()], REDACTION_MARK]
                offset = end
        return "".join([*fragments, text[offset:]])


def find_suppressed_cells(counts: np.ndarray, min_count: int) -> np.ndarray:
    """Return a mask of the cells to suppress so that no count below `min_count` is disclosed.

    Primary suppression masks the counts below `min_count`. If their sum is positive but still below
    it, complementary suppression adds the next smallest cell, since the total would reveal the sum.
    """
    order = np.argsort(counts, kind="stable")
    suppressed_count = int(np.count_nonzero(counts < min_count))
    suppressed_count += 0 < counts[order[:suppressed_count]].sum() < min_count
    return np.isin(np.arange(len(counts)), order[:suppressed_count])


def suppress_table(counts: np.ndarray, min_count: int, has_row_totals: bool = True) -> np.ndarray:
    """Return the mask of the non-empty cells to suppress in a table whose margins are known.

    Cells are added until each row and column has no suppressed cell, or at least two with a total
    of at least `min_count`, or has no other. If the margins still determine a small cell, every
    cell is suppressed. Without `has_row_totals`, a suppressed cell may be alone in its row.
    """
    is_small = (counts > 0) & (counts < min_count)
    suppressed = is_small.copy()
    while True:
        previous_count = suppressed.sum()
        for table, mask in ((counts, suppressed), (counts.T, suppressed.T)):
            totals, candidates = (table * mask).sum(axis=1), (table > 0) & ~mask
            is_alone = (mask.sum(axis=1) == 1) & (has_row_totals or mask is not suppressed)
            is_exposed = (totals > 0) & ((totals < min_count) | is_alone)
            rows = np.flatnonzero(is_exposed & candidates.any(axis=1))
            # A cell in a line that already has a suppressed cell needs no further complement.
            costs = table + ~mask.any(axis=0) * counts.max(initial=0)
            mask[rows, np.where(candidates, costs, np.inf)[rows].argmin(axis=1)] = True
        if suppressed.sum() == previous_count:
            is_determined = has_row_totals and (is_small & _find_bridges(suppressed)).any()
            return counts > 0 if is_determined else suppressed


def _find_bridges(suppressed: np.ndarray) -> np.ndarray:
    """Return the cells on no cycle of suppressed cells, other than those alone in a line.

    The margins determine them. In the bipartite graph of rows and columns, these are the edges
    with an effective resistance of 1.
    """
    edges = suppressed.astype(float)
    row_degrees, column_degrees = edges.sum(axis=1), edges.sum(axis=0)
    laplacian = np.block([[np.diag(row_degrees), -edges], [-edges.T, np.diag(column_degrees)]])
    inverse, size = np.linalg.pinv(laplacian, rcond=1e-10, hermitian=True), len(edges)
    diagonal = np.diag(inverse)
    resistances = diagonal[:size, None] + diagonal[size:] - 2 * inverse[:size, size:]
    return suppressed & (resistances > 1 - 1e-6) & (row_degrees[:, None] > 1) & (column_degrees > 1)


def _is_distinctive_id(id_: str) -> bool:
    """Return whether `id_` is long enough, or mixed enough, not to match ordinary words."""
    return len(id_) >= 4 or (len(id_) == 3 and not id_.isdigit() and not id_.isalpha())
