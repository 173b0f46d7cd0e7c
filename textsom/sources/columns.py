"""Detection of the columns that hold a document's text, title and id."""

import logging
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

lazy import polars as pl

from textsom.errors import InputError, create_unknown_name_error, format_names

log = logging.getLogger(__name__)

# Conventional column names in order of priority, normalized by `normalize_name`.
TEXT_NAMES = (
    *("text", "teksti", "body", "content", "contents", "sisältö", "fulltext", "pagecontent"),
    *("description", "kuvaus", "abstract", "tiivistelmä", "message", "viesti", "document"),
    *("review", "reviewtext", "comment", "kommentti", "comments", "feedback", "palaute"),
    *("details", "sentence", "question", "kysymys", "answer", "vastaus", "response"),
)
TITLE_NAMES = ("title", "otsikko", "subject", "headline", "summary", "shortdescription", "aihe")
ID_NAMES = (
    *("id", "docid", "documentid", "key", "issuekey", "ticketid", "issueid", "bugid", "uuid"),
    *("tunnus", "tunniste", "responseid", "respondentid"),
)


@dataclass(frozen=True)
class TextColumnParameters:
    """Thresholds for detecting the text column: heuristics, not fitted to data.

    Attributes
    ----------
    sample_rows, sample_characters : int
        Words are counted in this many rows, and this many characters of each cell.
    min_mean_words : int
        Minimum mean word count of a free-text column.
    sparse_ratio : int
        A column is sparse if less than one in this many rows is non-null.
    alternative_ratio : int
        A sparse column is rejected if a free-text column has over this many times its values.
    """

    sample_rows: int = 500
    sample_characters: int = 1000
    min_mean_words: int = 3
    sparse_ratio: int = 5
    alternative_ratio: int = 3


_PARAMETERS = TextColumnParameters()


@dataclass(frozen=True)
class Columns:
    """Names of the text, title and id columns."""

    text: tuple[str, ...]
    title: str | None = None
    id: str | None = None

    @property
    def names(self) -> list[str]:
        return [name for name in (*self.text, self.title, self.id) if name is not None]


def normalize_name(name: str) -> str:
    """Case-fold a column name and remove its whitespace and punctuation."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", name).casefold())


def resolve_column(name: str, names: Sequence[str]) -> str:
    """Find `name` in `names`, exactly or else by a unique match after `normalize_name`."""
    name = str(name)  # pandas allows integer column labels
    if name in names:
        return name
    matches = [other for other in names if normalize_name(other) == normalize_name(name) != ""]
    if len(matches) != 1:
        raise create_unknown_name_error("column", name, names)
    return matches[0]


def find_columns(
    frame: pl.DataFrame,
    text: str | Sequence[str] | None = None,
    title: str | None = None,
    id: str | None = None,
) -> Columns:
    """Resolve the specified columns, and detect the others by their conventional names.

    Parameters
    ----------
    frame : polars.DataFrame
        The first batch of rows.
    text : str or sequence of str, optional
        The text columns. Detected by default.
    title, id : str, optional
        The title and id columns. None detects the column, and "" disables it.

    Returns
    -------
    Columns
        The names as they are spelled in `frame`.
    """
    names = frame.columns
    if not names:
        raise InputError("The input is empty: it has no rows and no header.")
    requested = [text] if isinstance(text, str | int) else text or ()
    texts = tuple(dict.fromkeys(resolve_column(name, names) for name in requested))
    title, id = title and resolve_column(title, names), id and resolve_column(id, names)
    unassigned = [name for name in names if name not in (*texts, title, id)]
    if id is None:
        id = _find_conventional_name(unassigned, ID_NAMES)
    if title is None:
        title = _find_conventional_name(unassigned, TITLE_NAMES)
    if not texts and not title and not _find_conventional_name(unassigned, TEXT_NAMES):
        texts, nested_title = _find_nested_columns(frame, unassigned)
        title = nested_title if title is None else title
    if not texts:
        texts = (
            _detect_text_column(
                frame, [name for name in unassigned if name not in (id, title)], title
            ),
        )
    return Columns(texts, None if title in texts else title or None, id or None)


def _find_conventional_name(names: Sequence[str], conventional_names: Sequence[str]) -> str | None:
    keys = {normalize_name(name): name for name in reversed(names)}
    return next((keys[key] for key in conventional_names if key in keys), None)


def _find_nested_columns(
    frame: pl.DataFrame, names: Sequence[str]
) -> tuple[tuple[str, ...], str | None]:
    """Find the text and title in the only nested object that has both, such as Jira's `fields`."""
    keys_by_object: dict[str, list[str]] = {}
    for name in names:
        if name.count(".") == 1 and frame[name].dtype == pl.String:
            object_name, key = name.split(".")
            keys_by_object.setdefault(object_name, []).append(key)
    matches = [
        ((f"{object_name}.{text}",), f"{object_name}.{title}")
        for object_name, keys in keys_by_object.items()
        if (text := _find_conventional_name(keys, TEXT_NAMES))
        and (title := _find_conventional_name(keys, TITLE_NAMES))
    ]
    return matches[0] if len(matches) == 1 else ((), None)


def _detect_text_column(frame: pl.DataFrame, unassigned: list[str], title: str | None) -> str:
    if text_column := _find_conventional_name(unassigned, TEXT_NAMES):
        if not title:
            _reject_sparse_column(frame, text_column, unassigned)
        return text_column
    candidates = _find_free_text_columns(frame, unassigned)
    if title and not candidates:
        return title
    if len(unassigned) == frame.width == 1:
        log.warning(
            "The text is taken from the only column, whose header is %s. If that is a text too, "
            "give --source lines.",
            format_names(unassigned),
        )
        return unassigned[0]
    hint = f"These hold text: {format_names(candidates)}. " if candidates else ""
    raise InputError(
        f"No column has a conventional name for the text, such as 'text' or 'description'. "
        f"{hint}Specify one or more with --text. The columns are {format_names(frame.columns, 30)}."
    )


def _reject_sparse_column(frame: pl.DataFrame, text_column: str, unassigned: list[str]) -> None:
    """Reject a mostly empty column, such as "Comments", if another has far more text."""
    value_count = frame[text_column].count()
    if _PARAMETERS.sparse_ratio * value_count < len(frame):
        threshold = _PARAMETERS.alternative_ratio * value_count
        alternatives = [
            name
            for name in _find_free_text_columns(frame, unassigned)
            if frame[name].count() > threshold
        ]
        if alternatives:
            raise InputError(
                f"The column {text_column!r} has a value in only {value_count:,} of {len(frame):,} "
                f"rows. These hold more text: {format_names(alternatives)}. Choose with --text."
            )


def _find_free_text_columns(frame: pl.DataFrame, names: Sequence[str]) -> list[str]:
    """Return the free-text columns among `names`, by descending mean word count."""
    head = frame.head(_PARAMETERS.sample_rows)
    mean_words = {
        name: head[name]
        .str.head(_PARAMETERS.sample_characters)
        .str.count_matches(r"\S+")
        .to_frame()
        .mean()
        .item()
        or 0
        for name in names
        if head[name].dtype == pl.String
    }
    candidates = [name for name in mean_words if mean_words[name] >= _PARAMETERS.min_mean_words]
    return sorted(candidates, key=lambda name: -mean_words[name])
