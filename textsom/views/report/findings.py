"""The report's opening findings. They are read from its published tables, so they add no cell."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from operator import itemgetter
from typing import NamedTuple

from textsom.analysis.statistics import SIGNIFICANCE_LEVEL
from textsom.analysis.variables import Variable
from textsom.views.report.crosstabs import Row, Table
from textsom.views.report.toplines import Grid
from textsom.views.report.translation import Translator
from textsom.views.report.trends import Trends

_MAX_QUESTIONS = 5
_MAX_LEADING_VALUES = 4
_MAX_CONTRASTS_PER_QUESTION = 2
_MIN_DIFFERENCE = 0.05


class Finding(NamedTuple):
    """A question's wording, and sentences about its answers."""

    subject: str
    sentences: list[str]


class Contrast(NamedTuple):
    """Two columns of a row, each as (label, share). Waves are in chronological order."""

    row: Row
    first: tuple[str, float]
    second: tuple[str, float]

    @property
    def difference(self) -> float:
        return self.second[1] - self.first[1]


def find_contrasts(
    tables: Sequence[Table], by: Variable, is_chronological: bool
) -> list[tuple[Table, list[Contrast]]]:
    """Return the tables that differ significantly by `by`, largest difference first.

    A table's p-values are adjusted within it, so Bonferroni's correction is applied across tables.
    """
    tables = [table for table in tables if table.rows and by.name in table.rows[0].cells]
    results = []
    for table in tables:
        contrasts = []
        for row in table.rows:
            cells = [(n, c) for n, c in zip(by.categories, row.cells[by.name], strict=True) if c]
            if row.is_residual or len(cells) < 2:
                continue
            if not is_chronological:
                cells.sort(key=lambda pair: -pair[1].share)
            ends = cells[0], cells[-1]
            p = min(1.0 if cell.adjusted_p is None else cell.adjusted_p for _, cell in ends)
            contrast = Contrast(row, *((label, cell.share) for label, cell in ends))
            if p * len(tables) < SIGNIFICANCE_LEVEL and abs(contrast.difference) >= _MIN_DIFFERENCE:
                contrasts.append(contrast)
        contrasts.sort(key=lambda contrast: -round(abs(contrast.difference), 9))
        if table.variable.kind == "category" and len(table.rows) == 2:
            del contrasts[1:]  # The second is the complement of the first.
        if contrasts:
            results.append((table, contrasts))
    return sorted(results, key=lambda pair: -abs(pair[1][0].difference))


@dataclass
class FindingWriter:
    """Phrases findings in the language of `translator`."""

    translator: Translator

    def describe_contrasts(
        self, results: list[tuple[Table, list[Contrast]]], is_chronological: bool
    ) -> list[Finding]:
        return [
            Finding(
                table.title,
                [
                    self._format_contrast(contrast, is_chronological)
                    for contrast in contrasts[:_MAX_CONTRASTS_PER_QUESTION]
                ],
            )
            for table, contrasts in results[:_MAX_QUESTIONS]
        ]

    def describe_leading_values(self, tables: Sequence[Table]) -> list[Finding]:
        """Name the most frequent values of the tables that have the most answers."""
        findings = []
        for table in sorted(tables, key=lambda table: -table.base)[:_MAX_QUESTIONS]:
            rows = sorted((r for r in table.rows if not r.is_residual), key=lambda r: -r.share)
            values = [self._format_value(r.label, r.share) for r in rows[:_MAX_LEADING_VALUES]]
            if values:
                sentence = self.translator.translate(
                    "Most frequent: {values}.", values=", ".join(values)
                )
                findings.append(Finding(table.title, [sentence]))
        return findings

    def describe_grids(self, grids: Sequence[Grid]) -> list[Finding]:
        """Name each block's items with the largest and the smallest top box."""
        findings = []
        for grid in grids:
            shares = [(i.label, i.top_box.rows[0].share) for i in grid.items if i.top_box]
            if grid.is_ordered and len(shares) > 1:
                shares.sort(key=itemgetter(1))
                sentence = self.translator.translate(
                    "The answer “{answer}” is most frequent for {highest} and least for {lowest}.",
                    answer=grid.top_box_label,
                    highest=self._format_value(*shares[-1]),
                    lowest=self._format_value(*shares[0]),
                )
                findings.append(Finding(grid.title, [sentence]))
        return findings[:_MAX_QUESTIONS]

    def describe_trends(self, all_trends: Sequence[Trends]) -> list[Finding]:
        findings = [Finding(trends.title, [*self._format_trends(trends)]) for trends in all_trends]
        return [finding for finding in findings if finding.sentences][:_MAX_QUESTIONS]

    def _format_trends(self, trends: Trends) -> Iterator[str]:
        translate, format_percent = self.translator.translate, self.translator.format_percent
        for series in trends.series[:_MAX_LEADING_VALUES]:
            if series.halves is None or (series.halves[1] > series.halves[0]) != series.is_rising:
                message = "“{value}” is rising." if series.is_rising else "“{value}” is falling."
                yield translate(message, value=series.label)
                continue
            yield translate(
                "“{value}” rose from {first} in the earlier half to {second} in the later."
                if series.is_rising
                else "“{value}” fell from {first} in the earlier half to {second} in the later.",
                value=series.label,
                first=format_percent(series.halves[0]),
                second=format_percent(series.halves[1]),
            )

    def _format_contrast(self, contrast: Contrast, is_chronological: bool) -> str:
        if not is_chronological:
            message = "“{value}”: {first} against {second}."
        elif contrast.difference > 0:
            message = "“{value}” rose from {first} to {second}."
        else:
            message = "“{value}” fell from {first} to {second}."
        first, second = (
            f"{self.translator.format_percent(share)} ({label})"
            for label, share in (contrast.first, contrast.second)
        )
        return self.translator.translate(
            message, value=contrast.row.label, first=first, second=second
        )

    def _format_value(self, label: str, share: float) -> str:
        percent = self.translator.format_percent(share)
        return self.translator.translate("“{value}” ({share})", value=label, share=percent)
