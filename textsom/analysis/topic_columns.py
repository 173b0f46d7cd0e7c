"""Each row's topic, topic name and confidence as columns, which are named as in exports."""

from collections.abc import Mapping
from typing import Literal, NamedTuple

import numpy as np
lazy import polars as pl

lazy from textsom.analysis.dataset import Dataset, Map

type TopicField = Literal["topic", "topic_name", "topic_confidence"]


class TopicColumn(NamedTuple):
    """One `field` of the topics of `map`."""

    map: Map
    field: TopicField

    def build_series(self, name: str) -> pl.Series:
        """Return the column. It is null where a row has no topic, or a hidden one."""
        topics = self.map.topics
        if self.field == "topic":
            return pl.Series(name, topics, pl.Int32).replace(-1, None)
        if self.field == "topic_name":
            return build_name_column(name, topics, self.map.display_names)
        assert self.map.load_confidences is not None
        return build_confidence_column(name, self.map.load_confidences(), topics < 0)

    def find_topic(self, value: str) -> int | None:
        """Return the topic, broad or not, that `value` means in a filter on this column."""
        if self.field == "topic" and value.isdecimal():
            return int(value)
        return None if self.field == "topic_confidence" else self.map.find_topic_by_name(value)


def list_topic_columns(dataset: Dataset, map: str | None = None) -> dict[str, TopicColumn]:
    """Return every map's columns as `MAP_FIELD`, and those of `map` or the main map as `FIELD`."""
    maps = {f"{name}_": source_map for name, source_map in dataset.maps.items()}
    if maps:
        maps = {"": dataset.get_map(map if map in dataset.maps else None)} | maps
    fields: tuple[TopicField, ...] = ("topic", "topic_name", "topic_confidence")
    return {
        prefix + field: TopicColumn(source_map, field)
        for prefix, source_map in maps.items()
        for field in fields
        if field != "topic_confidence" or source_map.load_confidences is not None
    }


def build_name_column(name: str, topics: np.ndarray, names: Mapping[int, str]) -> pl.Series:
    """Return each row's topic name, or null where `topics` is -1."""
    lookup_table = [names.get(topic) for topic in range(int(topics.max(initial=-1)) + 1)]
    return pl.Series(name, [*lookup_table, None], pl.String)[topics]


def build_confidence_column(name: str, confidences: np.ndarray, is_null: np.ndarray) -> pl.Series:
    values = np.where(is_null, np.nan, confidences.astype(np.float64).round(3))
    return pl.Series(name, values, pl.Float64, nan_to_null=True)
