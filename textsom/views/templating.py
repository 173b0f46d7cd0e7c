"""Jinja2 rendering with autoescaping, and the filters that the templates use."""

import base64
from functools import cache
from typing import Any

import jinja2
lazy from matplotlib.figure import Figure

from textsom.analysis.formatting import format_count
lazy from textsom.views.plots.figure_layout import render_image


def render_template(template: str, **context: Any) -> str:
    """Render a template from textsom/views/templates with the variables in `context`."""
    return _get_environment().get_template(template).render(context)


def to_data_url(figure: Figure) -> str:
    """Return `figure` as an SVG data URL. Text is not outlined, so the browser's fonts apply."""
    return (
        "data:image/svg+xml;base64," + base64.b64encode(render_image(figure, "svg", 130)).decode()
    )


def format_percent(proportion: float) -> str:
    """Format `proportion` as a whole percentage, never rounding it to 0% or 100%."""
    if 0 < proportion < 0.005 or 0.995 <= proportion < 1:
        return "<1%" if proportion < 0.5 else ">99%"
    return f"{proportion:.0%}"


def truncate_middle(text: str, max_length: int) -> str:
    """Truncate `text` in the middle, because the items of a question grid differ at the end."""
    if len(text) <= max_length:
        return text
    end = text[max_length // 3 - max_length + 2 :]
    end = end[end.rindex(" [") :] if " [" in end else end.partition(" ")[2] or end
    start = text[: max_length - len(end) - 2]
    return f"{start.rpartition(' ')[0] or start}… {end.lstrip()}"


@cache
def _get_environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("textsom.views"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "format_percent": format_percent,
        "truncate_middle": truncate_middle,
        "format_integer": "{:,}".format,
        "format_count": format_count,
    }
    return environment
