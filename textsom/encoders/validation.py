"""Range checks for the numeric settings of encoders, labelers and the word map."""

import numpy as np

from textsom.errors import InputError


def check_integer(name: str, value: int, max_value: int) -> int:
    """Return `value` as an int. Raise `InputError` unless it is an integer in [1, max_value]."""
    if not isinstance(value, int | np.integer) or not 1 <= value <= max_value:
        raise InputError(f"The {name} must be an integer from 1 to {max_value:,}, not {value!r}.")
    return int(value)


def check_number(name: str, value: float, max_value: float) -> float:
    """Return `value` as a float. Raise `InputError` unless it is a number in [0, max_value]."""
    if not isinstance(value, int | float | np.number) or not 0 <= value <= max_value:
        raise InputError(f"The {name} must be a number from 0 to {max_value:,}, not {value!r}.")
    return float(value)
