"""The codes behind value labels: their storage for filters, and their alignment across files."""

from collections.abc import Iterable
from dataclasses import replace

import polars as pl

from textsom.errors import InputError
from textsom.sources.column_metadata import ColumnMetadata
from textsom.survey.scale_lexicon import is_off_scale, normalize_answer
from textsom.survey.scales import SurveyColumn


def extract_value_codes(columns: Iterable[list[SurveyColumn]]) -> pl.DataFrame:
    """Return the codes of the `columns` that have value labels in any file.

    Each column is a struct of the `code` as text, and `is_valid`: false for a non-response.
    """
    return pl.DataFrame(
        [
            pl.concat(map(_extract_codes, questions))
            for questions in columns
            if any(question.metadata.labels for question in questions)
        ]
    )


def _extract_codes(question: SurveyColumn) -> pl.Series:
    non_responses = [
        cell
        for cell in question.counts
        if question.is_declared_missing(cell)
        or is_off_scale(question.labels.get(normalize_answer(cell), ""))
    ]
    is_valid = ~question.text.is_in(non_responses)
    return pl.DataFrame({"code": question.text, "is_valid": is_valid}).to_struct(
        question.cells.name
    )


def align_value_codes(questions: list[SurveyColumn]) -> list[SurveyColumn]:
    """Recode one item's column in each file, so that a label has its code in the first file."""
    reference_codes: dict[str, float | str] = {}
    aligned = []
    for question in questions:
        labels = {
            code: label
            for code, label in question.metadata.labels.items()
            if question.cells.dtype.is_numeric() and not question.metadata.is_missing(code)
        }
        codes = {c: reference_codes.get(normalize_answer(text), c) for c, text in labels.items()}
        if any(old != new for old, new in codes.items()):
            if len(set(codes.values())) < len(codes):
                raise InputError(
                    f"The files code the labels of {question.cells.name!r} differently. "
                    "Write the block's `scale` as labels."
                )
            new_labels = {codes.get(c, c): text for c, text in question.metadata.labels.items()}
            metadata = replace(question.metadata, labels=new_labels)
            question = SurveyColumn(question.cells.replace(codes), metadata)
        keys = {normalize_answer(labels[code]): new_code for code, new_code in codes.items()}
        if len(keys) == len(codes):  # a repeated label identifies no code
            reference_codes = keys | reference_codes
        aligned.append(question)
    return aligned


def concatenate_value_codes(
    old: pl.DataFrame, new: pl.DataFrame, new_table: pl.DataFrame
) -> pl.DataFrame:
    """Append a wave's codes to the columns of `old`. Its unlabelled cells are codes themselves."""
    nulls = pl.repeat(None, len(new_table), dtype=pl.String, eager=True)

    def get_new_codes(name: str) -> pl.Series:
        if name in new.columns:
            return new[name]
        cells = new_table.get_column(name, default=nulls.alias(name))
        return _extract_codes(SurveyColumn(cells, ColumnMetadata()))

    return pl.DataFrame([pl.concat([column, get_new_codes(column.name)]) for column in old])
