"""Ordering and text formatting of a profile's variable entries."""

from typing import Any

VariableEntry = dict[str, Any]


def rank_variables(variables: dict[str, VariableEntry]) -> list[tuple[str, VariableEntry]]:
    """Sort a profile's variables for display.

    Non-significant variables come last. Within each part, background variables and scores precede
    items, significant variables precede defining ones, and larger absolute effects come first.
    """

    def get_sort_key(entry: VariableEntry) -> tuple[bool, bool, bool, float]:
        is_significant, effect_size = entry["significant"], abs(entry["effect"] or 0)
        return (
            is_significant is False,
            entry["role"] == "item",
            is_significant is None,
            -effect_size,
        )

    return sorted(variables.items(), key=lambda pair: get_sort_key(pair[1]))


def format_count(count: float, noun: str) -> str:
    """Format `count` with `noun`, pluralized unless `count` is 1."""
    return f"{count:,.0f} {noun}{'s' * int(count != 1)}"


def format_significance(entry: VariableEntry) -> str:
    """Format the outcome of the adjusted significance test."""
    if entry["significant"] is None:
        return "by definition"
    p = entry["adjusted_p"]
    if p is None:
        return "no test"
    return (
        ("yes, p < 0.001" if p < 0.001 else f"yes, p = {p:.3f}") if entry["significant"] else "no"
    )


def format_table_row(name: str, entry: VariableEntry) -> tuple[str, int, str, str, str, str, str]:
    """Return name, n, both sides' statistics, effect size, its interval and significance."""
    if "shares" in entry:
        category = entry["category"] or max(entry["counts"], key=entry["counts"].get, default=None)
        name = f"{name}: {category}"
        sides = [
            _format_optional(entry[key].get(category), ".1%") for key in ("shares", "rest_shares")
        ]
    elif entry["kind"] == "date":
        sides = [entry["date"] or "", entry["rest_date"] or ""]
    else:
        sides = [_format_optional(entry[key], "z,.2f") for key in ("mean", "rest_mean")]
    bounds = entry["effect_interval"]
    interval = f"{bounds[0]:+z.2f} to {bounds[1]:+z.2f}" if bounds else ""
    effect = _format_optional(entry["effect"], "+z.2f")
    return name, entry["n"], sides[0], sides[1], effect, interval, format_significance(entry)


def _format_optional(value: float | None, format_spec: str) -> str:
    return "" if value is None else format(value, format_spec)
