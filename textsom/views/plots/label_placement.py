"""Greedy placement of non-overlapping labels on a map.

Labels are placed in priority order. Each gets its most detailed layout that fits at one of a fixed
set of offsets from its anchor.
"""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes

from textsom.views.palette import TEXT_COLOR
from textsom.views.plots.figure_layout import measure_text_width, sanitize_text, truncate_to_width

_CANDIDATE_OFFSETS = sorted(
    product((0, -0.5, 0.5, -1, 1), repeat=2), key=lambda step: math.hypot(*step)
)
_BACKGROUND_BOX = {"boxstyle": "round,pad=0.2,rounding_size=0.4", "fc": "#FFFFFFD9", "linewidth": 0}


@dataclass(frozen=True)
class LabelPlacementParameters:
    """Typographic settings of label placement. They affect only appearance, not any result."""

    line_spacing: float = 1.28
    """Line height as a multiple of the font size."""
    padding: float = 0.05
    """Minimum distance between labels, and from the edge of the axes, in inches."""
    min_font_size: float = 6.5
    """In points. Text that is still too wide at this size is truncated."""


_PARAMETERS = LabelPlacementParameters()


@dataclass(frozen=True)
class Label:
    """A label anchored at (`x`, `y`) in data coordinates."""

    x: float
    y: float
    max_offset: float
    """Maximum displacement from the anchor along each axis, in data coordinates."""
    font_size: float
    words: Sequence[str]
    """One per line; the first is bold."""
    footer: str = ""
    fallback: str = ""
    """A short text to draw if no word fits."""
    max_width: float = 2.4
    """In inches."""


class _Line(NamedTuple):
    text: str
    size: float
    bold: bool

    @classmethod
    def fit(cls, max_width: float, text: str, size: float, bold: bool) -> _Line:
        """Reduce the font size to fit `max_width`, and truncate if the minimum size is too wide."""
        width = measure_text_width(sanitize_text(text), size, bold)
        if width > max_width:
            size = min(size, max(_PARAMETERS.min_font_size, 0.99 * size * max_width / width))
        return cls(truncate_to_width(text, max_width, size, bold), size, bold)

    @classmethod
    def fit_all(cls, max_width: float, texts: list[str], size: float, bold: bool) -> list[_Line]:
        """Fit several lines to `max_width` with a common font size."""
        size = min((cls.fit(max_width, text, size, bold).size for text in texts), default=size)
        return [cls.fit(max_width, text, size, bold) for text in texts]

    @property
    def height(self) -> float:
        return self.size * _PARAMETERS.line_spacing / 72


def draw_labels(axes: Axes, labels: Sequence[Label], with_background: bool = False) -> None:
    """Draw `labels` on `axes` without overlaps, omitting those that do not fit.

    Earlier labels have priority, but avoid the anchors of later ones where possible.
    `with_background` draws a translucent white box behind each line.
    """
    axes_size = np.array([axes.bbox.width, axes.bbox.height]) / axes.figure.dpi
    units_per_inch = axes.get_xlim()[1] / axes_size[0]
    anchors = np.array([(label.x, label.y) for label in labels]).reshape(-1, 2) / units_per_inch
    occupied_boxes = np.empty((0, 4))
    for index, label in enumerate(labels):
        reserved_boxes = np.hstack(
            [anchors[index + 1 :], np.tile((0.3, 0.1), (len(anchors) - index - 1, 1))]
        )
        for lines, avoid_reserved in _iter_layouts(label):
            size = np.array(
                [
                    max(measure_text_width(*text_line) for text_line in lines),
                    sum(n.height for n in lines),
                ]
            )
            obstacles = (
                np.vstack([occupied_boxes, reserved_boxes]) if avoid_reserved else occupied_boxes
            )
            centre = _find_free_position(
                anchors[index], size, label.max_offset / units_per_inch, axes_size, obstacles
            )
            if centre is not None:
                occupied_boxes = np.vstack([occupied_boxes, [*centre, *size]])
                _draw_lines(axes, lines, centre - (0, size[1] / 2), units_per_inch, with_background)
                break


def _iter_layouts(label: Label) -> Iterator[tuple[list[_Line], bool]]:
    """Yield layouts by decreasing detail, each with whether it must avoid later anchors."""
    sizes = dict.fromkeys([label.font_size, max(_PARAMETERS.min_font_size, 0.8 * label.font_size)])
    for count, size in product(range(len(label.words), 0, -1), sizes):
        first, *rest = label.words[:count]
        lines = _wrap_heading(first, label.max_width, size)
        body_size = max(_PARAMETERS.min_font_size, 0.8 * lines[0].size)
        lines += _Line.fit_all(label.max_width, rest, body_size, False)
        if label.footer:
            lines.append(_Line(label.footer, max(6, 0.62 * size), False))
        yield lines, True
    if label.words:
        yield [_Line.fit(1.2, label.words[0], _PARAMETERS.min_font_size, True)], False
    if label.fallback:
        yield [_Line(label.fallback, 6, False)], False


def _wrap_heading(text: str, max_width: float, size: float) -> list[_Line]:
    """Fit `text` in bold, split at the space nearest its middle if it is too wide."""
    text = sanitize_text(text)
    parts = [text]
    if " " in text and 0.85 * measure_text_width(text, size, True) > max_width:
        split = min(re.finditer(" ", text), key=lambda space: abs(space.end() - len(text) / 2))
        parts = [text[: split.start()], text[split.end() :]]
    return _Line.fit_all(max_width, parts, size, True)


def _find_free_position(
    anchor: np.ndarray,
    size: np.ndarray,
    max_offset: float,
    axes_size: np.ndarray,
    obstacles: np.ndarray,
) -> np.ndarray | None:
    """Return the candidate centre nearest to `anchor` whose box avoids `obstacles`, or None."""
    centres = np.clip(
        anchor + max_offset * np.array(_CANDIDATE_OFFSETS),
        size / 2 + _PARAMETERS.padding,
        axes_size - size / 2 - _PARAMETERS.padding,
    )
    is_separated = (
        np.abs(centres[:, None] - obstacles[:, :2])
        >= (size + obstacles[:, 2:]) / 2 + _PARAMETERS.padding
    )
    free_indices = np.flatnonzero(is_separated.any(axis=2).all(axis=1))
    return centres[free_indices[0]] if len(free_indices) else None


def _draw_lines(
    axes: Axes, lines: list[_Line], top: np.ndarray, units_per_inch: float, with_background: bool
) -> None:
    x, y = top
    for text_line in lines:
        style: dict[str, Any] = {
            "size": text_line.size,
            "weight": "bold" if text_line.bold else "normal",
        }
        style |= {"bbox": _BACKGROUND_BOX} if with_background else {}
        baseline = (y + 0.76 * text_line.height) * units_per_inch
        axes.text(
            x * units_per_inch,
            baseline,
            text_line.text,
            color=TEXT_COLOR,
            ha="center",
            zorder=5,
            **style,
        )
        y += text_line.height
