"""Plotting functions that return Matplotlib figures, without pyplot or changes to rcParams.

`plot` draws a collection or a study. The other functions take arrays, so they work with any SOM.
"""

from textsom.views.plots.dispatch import KINDS, plot
from textsom.views.plots.figure_layout import save
from textsom.views.plots.glyphs import bar_glyphs
from textsom.views.plots.heatmaps import counts, counts_by_class, plane, u_matrix
from textsom.views.plots.model_selection import message_length, validity
from textsom.views.plots.projections import principal_components, sammon
from textsom.views.plots.trends import trends

__all__ = [
    "KINDS",
    "bar_glyphs",
    "counts",
    "counts_by_class",
    "message_length",
    "plane",
    "plot",
    "principal_components",
    "sammon",
    "save",
    "trends",
    "u_matrix",
    "validity",
]
