"""Column metadata that a file stores: question wording, value labels and missing codes."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

lazy import polars as pl


@dataclass(frozen=True)
class ColumnMetadata:
    """Metadata of one column.

    Attributes
    ----------
    wording : str
        The question text (SPSS: variable label).
    labels : mapping of float or str to str
        The value label of each code.
    missing : tuple of (low, high)
        Inclusive ranges of user-missing codes.
    nominal : bool
        Whether the file declares the measurement level as nominal.
    """

    wording: str = ""
    labels: Mapping[float | str, str] = field(default_factory=dict)
    missing: tuple[tuple[float, float] | tuple[str, str], ...] = ()
    nominal: bool = False

    def is_missing(self, code: float | str) -> bool:
        """Test whether `code` is in one of the user-missing ranges."""
        return any(
            isinstance(low, str) == isinstance(code, str) and low <= code <= high  # type: ignore[operator]
            for low, high in self.missing
        )


@dataclass(frozen=True)
class CodedTable:
    """A whole file, with codes not replaced by their labels.

    Attributes
    ----------
    rows : polars.DataFrame
        All rows.
    column_metadata : mapping of str to ColumnMetadata
        Metadata by column name. Columns may be absent.
    """

    rows: pl.DataFrame
    column_metadata: Mapping[str, ColumnMetadata]
