"""Figure layout, Matplotlib style, text measurement and image output shared by all plots."""

import functools
import io
import logging
import os
import textwrap
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib import font_manager
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.text import Text
from matplotlib.textpath import text_to_path

from textsom.errors import InputError
from textsom.storage.output_files import open_output_file
from textsom.views.palette import TEXT_COLOR

log = logging.getLogger(__name__)

MUTED_COLOR, AXIS_COLOR = "#5B6573", "#D5D9DF"
MARGIN = 0.3
"""In inches, like all lengths in a `FigureLayout`."""
# Omitting timestamps makes the output reproducible.
_METADATA_BY_FORMAT = {"png": None, "svg": {"Date": None}, "pdf": {"CreationDate": None}}
_FALLBACK_FONTS = (
    *("Noto Sans CJK SC", "Noto Sans CJK JP", "PingFang SC", "Microsoft YaHei", "Noto Sans Thai"),
    *("Noto Sans Devanagari", "Arial Unicode MS", "WenQuanYi Zen Hei"),
)


@functools.cache
def _get_rc_params() -> dict[Any, Any]:
    installed_fonts = set(font_manager.get_font_names())
    return {
        "font.family": [
            "DejaVu Sans",
            *(f for f in _FALLBACK_FONTS if f in installed_fonts),
            "sans-serif",
        ],
        "font.size": 9,
        "text.parse_math": False,  # a $ in user text must not start mathtext
        "text.usetex": False,
        "text.color": TEXT_COLOR,
        "figure.facecolor": "white",
        "figure.autolayout": False,
        "figure.constrained_layout.use": False,
        "axes.facecolor": "white",
        "axes.edgecolor": AXIS_COLOR,
        "axes.labelcolor": MUTED_COLOR,
        "axes.grid": False,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "grid.color": "#ECEEF1",
        "xtick.color": AXIS_COLOR,
        "ytick.color": AXIS_COLOR,
        "xtick.labelcolor": MUTED_COLOR,
        "ytick.labelcolor": MUTED_COLOR,
        "legend.frameon": False,
        "hatch.linewidth": 0.6,
        "svg.fonttype": "none",
        "svg.hashsalt": "textsom",
        "pdf.fonttype": 42,
    }


@contextmanager
def _apply_style() -> Iterator[None]:
    with matplotlib.rc_context(_get_rc_params()), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not")
        yield


def with_style[**P, R](draw: Callable[P, R]) -> Callable[P, R]:
    """Decorate `draw` to run with textsom's rcParams instead of the user's."""
    return _apply_style()(draw)


def blend_with_white(color: str, strength: float) -> tuple[float, ...]:
    """Return `color` as RGB, blended with white; `strength` is 0 for white and 1 for `color`."""
    return tuple(1 - strength * (1 - channel) for channel in to_rgb(color))


def sanitize_text(text: object, max_length: int = 200) -> str:
    """Return `text` on one line of at most `max_length` characters.

    Control characters are replaced with spaces, because they are invalid in SVG.
    """
    printable = "".join(c if c.isprintable() else " " for c in str(text)[: 4 * max_length])
    printable = " ".join(printable.split())
    return printable if len(printable) <= max_length else printable[: max_length - 1].rstrip() + "…"


def measure_text_width(text: str, font_size: float, bold: bool = False) -> float:
    """Return the width in inches of `text` at `font_size` points."""
    return font_size * _measure_unit_width(text, bold, tuple(matplotlib.rcParams["font.family"]))


@functools.lru_cache(maxsize=4096)
def _measure_unit_width(text: str, bold: bool, families: tuple[str, ...]) -> float:
    """Return the width in inches at one point. Matplotlib scales a layout at a fixed size too."""
    font = font_manager.FontProperties(
        family=list(families), size=1, weight="bold" if bold else "normal"
    )
    return float(text_to_path.get_text_width_height_descent(text, font, False)[0]) / 72


def truncate_to_width(text: str, max_width: float, font_size: float, bold: bool = False) -> str:
    """Return `text` on one line, truncated with an ellipsis to `max_width` inches."""
    text = sanitize_text(text)
    while len(text) > 2 and (width := measure_text_width(text, font_size, bold)) > max_width:
        text = sanitize_text(text, max(2, min(len(text) - 1, int(len(text) * max_width / width))))
    return text


class FigureLayout(Figure):
    """A figure with a title and subtitle above a content area.

    Methods take positions in inches from the content area's top left corner, with y downwards.
    """

    top: float
    margin: float
    title_text: Text

    @classmethod
    def create(cls, width: float, height: float, title: str, subtitle: str) -> FigureLayout:
        """Create a figure whose content area is `width` by `height` inches.

        If `title` and `subtitle` are both empty, the figure has a minimal margin.
        """
        subtitle_lines = textwrap.wrap(sanitize_text(subtitle, 400), int(width * 15))
        margin = MARGIN if title or subtitle else 0.02
        top = margin + 0.32 * bool(title) + 0.17 * len(subtitle_lines) + 0.12 * bool(subtitle_lines)
        figure = cls(figsize=(width + 2 * margin, height + top + margin), dpi=100)
        figure.top, figure.margin = top, margin
        figure.title_text = figure.text(
            *figure.to_figure_coordinates(0, margin - top), "", size=14, weight="bold", va="top"
        )
        figure.set_title(title)
        for index, text in enumerate(subtitle_lines):
            figure.add_text(
                0, 0.17 * (index - len(subtitle_lines)) - 0.12, text, color=MUTED_COLOR, va="top"
            )
        return figure

    def set_title(self, title: str) -> None:
        self.title_text.set_text(
            truncate_to_width(title, self.get_figwidth() - 2 * self.margin, 14, bold=True)
        )

    def to_figure_coordinates(self, x: float, y: float) -> tuple[float, float]:
        width, height = self.get_size_inches()
        return (x + self.margin) / width, 1 - (y + self.top) / height

    def add_panel(self, x: float, y: float, width: float, height: float) -> Axes:
        left, top = self.to_figure_coordinates(x, y)
        right, bottom = self.to_figure_coordinates(x + width, y + height)
        return self.add_axes((left, bottom, right - left, top - bottom))

    def add_text(self, x: float, y: float, text: str, **style: Any) -> None:
        if text:
            self.text(*self.to_figure_coordinates(x, y), text, **style)

    def add_legend(
        self, x: float, y: float, handles: Sequence[Artist], labels: Sequence[str], **style: Any
    ) -> None:
        """Add a legend whose top left corner is at (`x`, `y`)."""
        spacing = {"borderaxespad": 0, "borderpad": 0, "handlelength": 1.2, "handleheight": 1.2}
        corner = self.to_figure_coordinates(x, y)
        self.legend(handles, labels, loc="upper left", bbox_to_anchor=corner, **spacing | style)

    def _repr_png_(self) -> bytes:
        """Render for notebooks, which otherwise display figures only after pyplot is loaded."""
        return render_image(self, "png", dpi=100)


def render_image(figure: Figure, format: str, dpi: int = 160) -> bytes:
    """Render `figure` as png, svg or pdf. Equal figures give identical bytes."""
    file = io.BytesIO()
    with _apply_style():
        figure.savefig(file, format=format, dpi=dpi, metadata=_METADATA_BY_FORMAT[format])
    return file.getvalue()


def get_image_format(path: str | os.PathLike[str]) -> str:
    """Return the image format that the extension of `path` names."""
    format = Path(path).suffix.lower()[1:]
    if format not in _METADATA_BY_FORMAT:
        raise InputError(f"A plot's file name must end in .png, .svg or .pdf; got {path}.")
    return format


def save(
    figure: Figure,
    path: str | os.PathLike[str],
    dpi: int = 160,
    *,
    overwrite: bool = False,
    source_paths: Iterable[Path] = (),
) -> None:
    """Write a figure to a file atomically.

    Logs a warning if a PNG or PDF needs characters that no installed font has.

    Parameters
    ----------
    figure : matplotlib.figure.Figure
        The figure to write.
    path : path-like
        The destination. Its extension selects the format: .png, .svg or .pdf.
    dpi : int, default=160
        The resolution of raster output, in pixels per inch.
    overwrite : bool, default=False
        Replace an existing file even if it is not an unmodified output of textsom.
    source_paths : iterable of Path, default=()
        Input files that must not be replaced, even with `overwrite`.
    """
    format = get_image_format(path)
    data = render_image(figure, format, dpi)
    with open_output_file(path, overwrite=overwrite, source_paths=source_paths) as file:
        file.write(data)
    if format != "svg" and (missing := _find_missing_glyphs(figure)):
        log.warning(
            "No installed font has the characters %s, so they are drawn as boxes. Save as .svg, "
            "or install the Noto Sans font for that script.",
            " ".join(missing[:5]),
        )


def _find_missing_glyphs(figure: Figure) -> list[str]:
    """Return the non-ASCII characters in `figure` that none of the configured fonts has."""
    texts = figure.findobj(Text)
    code_points = {
        ord(character) for text in texts for character in text.get_text() if character > "~"
    }
    for family in _get_rc_params()["font.family"] if code_points else ():
        font = font_manager.get_font(
            font_manager.findfont(font_manager.FontProperties(family=[family]))
        )
        code_points -= font.get_charmap().keys()
    return sorted(map(chr, code_points))
