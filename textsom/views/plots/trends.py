"""Small multiples of the shares of a variable's values over time."""

import math

import numpy as np
from matplotlib import dates
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter
lazy import polars as pl

from textsom.analysis.categories import build_topic_variable, find_topic_map, resolve_variable
from textsom.analysis.selection import Selection
from textsom.collection.searching import check_selection
from textsom.errors import InputError
from textsom.views import palette
from textsom.views.disclosure.policy import DisclosurePolicy, suppress_table
from textsom.views.disclosure.redaction import Redactor
from textsom.views.plots.figure_layout import (
    MUTED_COLOR,
    FigureLayout,
    truncate_to_width,
    with_style,
)
lazy from textsom.analysis.trends import compute_trends
lazy from textsom.collection.base import MappedCorpus

_PANEL_WIDTH, _PANEL_HEIGHT, _COLUMN_COUNT = 3.4, 2.1, 3
_COLORS = {
    "rising": palette.CATEGORIES[0],
    "falling": palette.CATEGORIES[5],
    "steady": MUTED_COLOR,
}


@with_style
def trends(
    source: MappedCorpus,
    date: str,
    variable: str = "topic",
    interval: str = "month",
    selection: Selection | None = None,
    *,
    map: str | None = None,
    count: int = 12,
    title: str | None = None,
) -> FigureLayout:
    """Plot the shares over time of the values with the clearest trends.

    For a study, small cells are omitted and labels are redacted, as in a report.

    Parameters
    ----------
    source : Collection or Study
        The rows to plot.
    date, variable, interval, map : str
        As in `compute_trends`.
    selection : Selection, optional
        The rows to count. By default, all.
    count : int, default=12
        The maximum number of panels.
    title : str, optional
        The figure's title.

    Returns
    -------
    matplotlib.figure.Figure
    """
    dataset = source.dataset
    policy = DisclosurePolicy.from_dataset(dataset, None)
    redactor, rows = Redactor(dataset, policy), resolve_variable(dataset, variable, map)
    if (topic_map := find_topic_map(dataset, rows)) is not None:
        rows = build_topic_variable(redactor.redact_map(topic_map), rows.name)
    if selection is not None:
        check_selection(dataset, selection)
    mask = None if selection is None else selection.mask
    frame = compute_trends(dataset, date, rows, interval, mask)
    series = frame.filter(pl.col("by").is_not_null()).partition_by("index")
    counts = np.array([cells["count"] for cells in series])
    is_hidden = np.zeros(counts.shape, bool)
    if series and policy.min_count > 1:
        bases = series[0]["base"].to_numpy()
        has_small_complement = (counts < bases) & (bases - counts < policy.min_count)
        # A report or a map shows each value's total, but not within a selection.
        is_hidden = suppress_table(counts, policy.min_count, has_row_totals=selection is None)
        is_hidden |= has_small_complement
        is_hidden |= bases < policy.min_count
    if not series or not (candidates := np.flatnonzero((counts * ~is_hidden).any(axis=1))).size:
        raise InputError(
            f"No cell has the {policy.min_count} or more {dataset.noun}s that a plot requires. "
            "Choose a longer interval."
        )
    p = np.array([cells["p"][0] for cells in series], float)
    shown = np.sort(candidates[np.argsort(p[candidates], kind="stable")[:count]])
    column_count = min(_COLUMN_COUNT, len(shown))
    subtitle = (
        f"Share of each {interval}'s {dataset.noun}s, with 95% intervals. Base: "
        f"{series[0]['base'].sum():,} in all. {len(shown)} of {len(series)} values, "
        "each on its own scale."
    )
    figure = FigureLayout.create(
        _PANEL_WIDTH * max(column_count, 2),
        _PANEL_HEIGHT * math.ceil(len(shown) / column_count),
        title or f"{rows.label or rows.name} by {interval} of {date}",
        subtitle + " Small cells are omitted." * bool(is_hidden[shown].any()),
    )
    for position, index in enumerate(shown):
        row, column = divmod(position, column_count)
        x, y, cells = column * _PANEL_WIDTH, row * _PANEL_HEIGHT, series[index]
        direction = cells["direction"][0]
        label = policy.redact_category(cells["value"][0])
        label = truncate_to_width(label, _PANEL_WIDTH - 0.9, 9, bold=True)
        figure.add_text(x, y + 0.2, label, weight="bold")
        figure.add_text(
            x + _PANEL_WIDTH - 0.2, y + 0.2, direction, ha="right", color=_COLORS[direction]
        )
        axes = figure.add_panel(x + 0.45, y + 0.32, _PANEL_WIDTH - 0.65, _PANEL_HEIGHT - 0.7)
        _draw_series(axes, cells, is_hidden[index], _COLORS[direction])
    return figure


def _draw_series(axes: Axes, cells: pl.DataFrame, is_hidden: np.ndarray, color: str) -> None:
    starts = np.array(cells["by"].to_list(), "datetime64[D]")
    shares, low, high = (
        np.where(is_hidden, np.nan, cells[name].to_numpy())
        for name in ("share", "ci_low", "ci_high")
    )
    axes.fill_between(starts, low, high, color=color, alpha=0.15, linewidth=0)
    axes.plot(starts, shares, "o-", color=color, linewidth=1.4, markersize=2.5)
    # The wide intervals of sparse periods must not flatten the line.
    upper_limit = max(np.nanmax(shares, initial=0.01), np.median(np.nan_to_num(high)))
    axes.set_ylim(0, min(1.02, 1.15 * upper_limit))
    axes.yaxis.set_major_locator(MaxNLocator(4))
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=int(upper_limit < 0.08)))
    locator = dates.AutoDateLocator(minticks=2, maxticks=6)
    axes.xaxis.set_major_locator(locator)
    axes.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator, show_offset=False))
    axes.tick_params(labelsize=8)
    axes.grid(axis="y")
    axes.set_axisbelow(True)
