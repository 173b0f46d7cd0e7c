"""Selection of the rows behind one row or column of a crosstab or a trend."""

from textsom.analysis.categories import categorize, categorize_dates, resolve_variable
from textsom.analysis.crosstab import add_boxes
from textsom.analysis.dataset import Dataset
from textsom.analysis.selection import Selection, select_by_mask
from textsom.analysis.trends import format_period, resolve_dates
from textsom.errors import create_unknown_name_error


def select_by_category(
    dataset: Dataset, name: str, value: str, interval: str | None = None, map: str | None = None
) -> Selection:
    """Select the rows that a table counts under `value`: a category, a band or a scale's box.

    With `interval`, `name` is a date variable and `value` is the first day of an interval. `map`
    is the map that "topic" refers to.
    """
    if interval is None:
        variable = add_boxes(categorize(resolve_variable(dataset, name, map)))
    else:
        variable = categorize_dates(resolve_dates(dataset, name), interval)
    if value not in variable.categories:
        raise create_unknown_name_error(f"value of {name!r}", value, variable.categories)
    return select_by_mask(
        dataset,
        variable.get_indicator(value),
        [variable.name, *variable.derived_from],
        f"{variable.name}: {value if interval is None else format_period(value, interval)}",
    )
