"""Routes for the server status and the dataset's metadata."""

from typing import Literal

import numpy as np
from fastapi import APIRouter

from textsom.analysis.categories import list_multi_selects
from textsom.analysis.dataset import Dataset
from textsom.analysis.trends import find_years, list_date_variables
from textsom.analysis.variables import OTHER_CATEGORY, Kind, Role, Variable
from textsom.sources.type_conversion import parse_dates
from textsom.views import palette
from textsom.views.explorer.schemas import Schema
from textsom.views.explorer.source_provider import (
    ProviderDependency,
    cache_per_object,
    compute_map_revision,
)

router = APIRouter(tags=["overview"])

_MAX_DISCRETE_VALUES = 12
"""A numeric variable with at most this many distinct values is offered in selection menus."""


class Status(Schema):
    revision: str
    """Changes whenever the data or a group does."""


class MapInfo(Schema):
    name: str
    kind: Literal["text", "block", "concluding"]
    title: str
    depth: int
    """The finest layer."""
    unplaced: int
    """The number of rows without a node."""
    revision: str
    """Changes whenever the map's nodes or topics do, but not when rows are added or removed."""


class TextInfo(Schema):
    name: str
    title: str
    has_words: bool
    """Whether it has a word map."""


class VariableInfo(Schema):
    name: str
    label: str
    kind: Kind
    role: Role
    categories: list[str]
    values: list[str]
    """The values for `NAME=VALUE` filters; empty for a continuous variable."""
    bounds: tuple[float, float] | None
    """The scale's limits, or the 2nd and 98th percentiles. Dates are days since 1970."""


class Info(Status):
    name: str
    kind: Literal["collection", "study"]
    noun: str
    size: int
    weighted: bool
    maps: list[MapInfo]
    texts: list[TextInfo]
    variables: list[VariableInfo]
    dates: list[str]
    """The variables that hold dates or years, which a trend can follow."""
    multi_selects: list[str]
    """The blocks of checkboxes, which a crosstab takes as one variable."""
    palette: dict[str, list[str] | str]


@router.get("/status")
async def get_status(provider: ProviderDependency) -> Status:
    """Get the current revision, without opening the data. Suitable as a health check."""
    return Status(revision=provider.read_revision())


@router.get("/info")
def get_info(provider: ProviderDependency) -> Info:
    """Get the maps, text fields and variables that other routes can reference."""
    revision = provider.read_revision()
    dataset = provider.get_source().dataset
    return Info(
        revision=revision,
        name=dataset.name,
        kind=dataset.kind,
        noun=dataset.noun,
        size=len(dataset),
        weighted=dataset.weights is not None,
        maps=[
            MapInfo(
                name=n,
                kind=m.kind,
                title=m.title,
                depth=m.depth,
                unplaced=int((m.nodes < 0).sum()),
                revision=compute_map_revision(m),
            )
            for n, m in dataset.maps.items()
        ],
        texts=[
            TextInfo(
                name=name,
                title=dataset.maps[name].title if name in dataset.maps else "",
                has_words=text_field.corpus.word_map is not None,
            )
            for name, text_field in dataset.texts.items()
        ],
        variables=_describe_variables(dataset),
        dates=_list_dates_and_years(dataset),
        multi_selects=list_multi_selects(dataset),
        palette={
            name.lower(): getattr(palette, name)
            for name in ("TOPICS", "CATEGORIES", "SEQUENTIAL", "DIVERGING", "OTHER")
        },
    )


@cache_per_object
def _describe_variables(dataset: Dataset) -> list[VariableInfo]:
    return [_describe_variable(variable) for variable in dataset.variables.values()]


@cache_per_object
def _list_dates_and_years(dataset: Dataset) -> list[str]:
    background = (v for v in dataset.variables.values() if v.role == "background")
    candidates = filter(None, (find_years(v) for v in background if v.kind != "date"))
    # Any four-digit number, such as a postal code, is a valid year.
    years = (
        v for v in candidates if v.categories and {y[:2] for y in v.categories} <= {"19", "20"}
    )
    # A survey's timestamp is a column, but usually not a background variable.
    columns = dataset.table if dataset.has_respondents else ()
    timestamps = (
        c for c in columns if c.name not in dataset.variables and parse_dates(c) is not None
    )
    return [*list_date_variables(dataset), *(c.name for c in timestamps), *(v.name for v in years)]


def _describe_variable(variable: Variable) -> VariableInfo:
    bounds, values = (
        variable.bounds,
        [name for name in variable.categories if name != OTHER_CATEGORY],
    )
    if variable.kind in ("number", "date") and bounds is None:
        valid_values = variable.values[variable.answered]
        distinct = np.unique(valid_values)
        if len(distinct) > _MAX_DISCRETE_VALUES:
            low, high = np.quantile(valid_values, [0.02, 0.98], method="nearest")
            bounds = (low, high) if low < high else (distinct[0], distinct[-1])
        elif len(distinct):
            bounds = distinct[0], distinct[-1]
            values = [f"{value:.15g}" for value in distinct if variable.kind == "number"]
    return VariableInfo(
        name=variable.name,
        label=variable.label,
        kind=variable.kind,
        role=variable.role,
        categories=list(variable.categories),
        values=values,
        bounds=bounds,
    )
