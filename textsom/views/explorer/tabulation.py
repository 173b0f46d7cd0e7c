"""Routes for crosstabs, trends and adjusted effects."""

from typing import Annotated, Any

import polars as pl
from fastapi import APIRouter
from pydantic import Field, FiniteFloat

from textsom.analysis.categories import TOPIC_VARIABLE, Interval
from textsom.analysis.selection import Selection
from textsom.views.explorer.schemas import BoundedText, BoundedTextList, CriteriaSchema, Schema
from textsom.views.explorer.source_provider import ProviderDependency, run_in_worker_thread
lazy from textsom.collection.facade import Collection
lazy from textsom.survey.study import Study

router = APIRouter(tags=["tabulation"])


class TabulationRequest(Schema):
    selection: CriteriaSchema = Field(default_factory=CriteriaSchema.model_construct)
    """The rows to count. All by default."""
    map: BoundedText | None = None
    """A study's map for the variable `topic`."""


class CrosstabRequest(TabulationRequest):
    variable: BoundedText
    by: BoundedTextList = Field([])
    bands: dict[BoundedText, Annotated[list[FiniteFloat], Field(max_length=200)]] = Field(
        {}, max_length=200
    )
    """By numeric variable, the lowest value of each band but the first."""
    mean: bool = False
    """Tabulate a number's mean instead of its distribution."""

    def tabulate_rows(self, source: Collection | Study, selection: Selection) -> pl.DataFrame:
        return source.crosstab(
            self.variable, self.by, selection, map=self.map, bands=self.bands, mean=self.mean
        )


class TrendsRequest(TabulationRequest):
    date: BoundedText
    variable: BoundedText = TOPIC_VARIABLE
    interval: Interval = "month"


class EffectsRequest(TabulationRequest):
    outcome: BoundedText
    by: BoundedTextList = Field([])
    """The predictors. The background variables by default."""
    value: BoundedText | None = None
    """The category of `outcome` whose odds are modelled."""


@router.post("/crosstab")
@run_in_worker_thread
def compute_crosstab(
    provider: ProviderDependency, request: CrosstabRequest
) -> list[dict[str, Any]]:
    """Tabulate a variable in total and by other variables, with one record per cell."""
    source = provider.get_source()
    return request.tabulate_rows(
        source, request.selection.to_selection(source, provider.synonyms)
    ).to_dicts()


@router.post("/trends")
@run_in_worker_thread
def compute_trends(provider: ProviderDependency, request: TrendsRequest) -> list[dict[str, Any]]:
    """Tabulate a variable by date interval, with rising values first."""
    source = provider.get_source()
    selection = request.selection.to_selection(source, provider.synonyms)
    return source.compute_trends(
        request.date, request.variable, request.interval, selection, map=request.map
    ).to_dicts()


@router.post("/effects")
@run_in_worker_thread
def compute_effects(provider: ProviderDependency, request: EffectsRequest) -> list[dict[str, Any]]:
    """Regress an outcome on predictors, with one record per term."""
    source = provider.get_source()
    selection = request.selection.to_selection(source, provider.synonyms)
    return source.compute_effects(
        request.outcome, request.by, selection, value=request.value, map=request.map
    ).to_dicts()
