"""Model selection plots: message length by layer, and Huh's (2003) lack of fit by shape."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import EngFormatter

from textsom.errors import InputError
from textsom.views import palette
from textsom.views.plots.figure_layout import FigureLayout, with_style
lazy from textsom.som.message_length import LayerChoice

_WIDTH, _HEIGHT = 7.0, 4.2
_MEASURE_LABELS = {"apparent": "Apparent", "split_half": "Split-half", "bootstrap": "Bootstrap"}


@with_style
def message_length(
    choice: LayerChoice, *, dims: int = 2, title: str = "Message length"
) -> FigureLayout:
    """Plot the message length in bits, and its lower bound, for each layer of a TS-SOM.

    Parameters
    ----------
    choice : LayerChoice
        The result of `TSSOM.choose_layer`.
    dims : int, default=2
        The number of lattice dimensions, 1 or 2, for the tick labels.
    title : str, default="Message length"
        The figure's title.

    Returns
    -------
    matplotlib.figure.Figure
    """
    # Omit the finest layers: their large values would flatten the curve around the minimum.
    layers = np.arange(min(len(choice.lengths), max(choice.layer, choice.shortest_layer) + 2))
    names = [f"{2**layer} × {2**layer}" if dims == 2 else f"{2**layer}" for layer in layers]
    subtitle = (
        "A finer layer fits the data better, but costs more to describe. The lowest is the best"
    )
    subtitle += ", also of the layers left out." if len(layers) < len(choice.lengths) else "."
    if choice.layer > choice.shortest_layer:
        subtitle += " The map shows a finer one, so that there is something to see."
    figure, axes = _create_chart(title, subtitle, layers, names, "Nodes", "Bits")
    lengths, lower_bounds = choice.lengths[layers], choice.lower_bounds[layers]
    blue, grey = palette.CATEGORIES[0], palette.OTHER
    axes.fill_between(layers, lower_bounds, lengths, color=blue, alpha=0.07, linewidth=0)
    axes.plot(layers, lengths, "o-", color=blue, label="Whole message")
    axes.plot(layers, lower_bounds, "o--", color=grey, markersize=4, label="Lower bound")
    axes.margins(y=0.1)
    axes.yaxis.set_major_formatter(EngFormatter())
    _highlight_point(axes, choice.layer, choice.lengths[choice.layer], "Layer shown")
    figure.add_legend(0.75, 0.05, *axes.get_legend_handles_labels(), ncols=3, handlelength=2.4)
    return figure


@with_style
def validity(results: Sequence[Any], *, title: str = "Lack of fit") -> FigureLayout:
    """Plot the apparent, split-half and bootstrap lack of fit of each map shape.

    Parameters
    ----------
    results : sequence of Validity or of dict
        One entry per shape, from `rank_maps` or `textsom validate --json`.
    title : str, default="Lack of fit"
        The figure's title.

    Returns
    -------
    matplotlib.figure.Figure
    """
    rows = sorted(
        map(_parse_result, results), key=lambda row: (np.prod(row["shape"]), row["shape"])
    )
    if not rows:
        raise InputError("`results` is empty; expected the results of at least one shape.")
    positions, names = np.arange(len(rows)), ["{} × {}".format(*row["shape"]) for row in rows]
    subtitle = (
        "Lower is better. Apparent lack of fit falls as a map grows; the other two score rows "
        "against maps that were made from other samples."
    )
    figure, axes = _create_chart(
        title, subtitle, positions, names, "Shape", "Mean squared distance"
    )
    colors = (palette.OTHER, *palette.CATEGORIES[:2])
    for (key, label), color, style in zip(
        _MEASURE_LABELS.items(), colors, ("o--", "s-", "o-"), strict=True
    ):
        axes.plot(positions, [row[key] for row in rows], style, color=color, label=label)
    best = min(range(len(rows)), key=lambda index: rows[index]["bootstrap"])
    _highlight_point(axes, best, rows[best]["bootstrap"], "Lowest")
    axes.set_ylim(0, axes.get_ylim()[1] * 1.08)
    figure.add_legend(0.75, 0.05, *axes.get_legend_handles_labels(), ncols=4, handlelength=2.4)
    return figure


def _parse_result(result: Any) -> dict[str, Any]:
    """Return the shape and lack-of-fit measures of a `Validity` or its JSON form."""
    try:
        row = result if isinstance(result, Mapping) else vars(result)
        shape = row["shape"]
        rows, columns = map(int, shape.split("x") if isinstance(shape, str) else shape)
        return {"shape": (rows, columns)} | {key: float(row[key]) for key in _MEASURE_LABELS}
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(
            f"Each result needs the fields shape, {', '.join(_MEASURE_LABELS)}, as in the output "
            "of `textsom validate --json`."
        ) from error


def _create_chart(
    title: str,
    subtitle: str,
    positions: np.ndarray,
    tick_labels: list[str],
    x_label: str,
    y_label: str,
) -> tuple[FigureLayout, Axes]:
    figure = FigureLayout.create(_WIDTH, _HEIGHT, title, subtitle)
    axes = figure.add_panel(0.75, 0.38, _WIDTH - 0.75, _HEIGHT - 0.83)
    axes.set(xlabel=x_label, ylabel=y_label, xlim=(positions[0] - 0.5, positions[-1] + 0.5))
    axes.set_xticks(positions, tick_labels, size=9 if len(tick_labels) <= 8 else 7)
    axes.grid(axis="y")
    axes.set_axisbelow(True)
    return figure, axes


def _highlight_point(axes: Axes, x: float, y: float, label: str) -> None:
    axes.plot(x, y, "o", markersize=13, fillstyle="none", color=palette.TEXT_COLOR, label=label)
