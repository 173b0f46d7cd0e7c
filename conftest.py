"""Tests use the built-in encoders by default, whichever plugins are installed.

A test with the marker `slow` runs only in the full form.
"""

import os

import pytest

os.environ["TEXTSOM_BUILTIN_ENCODER"] = "1"


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "slow: runs only with TEXTSOM_FULL=1")


def pytest_runtest_setup(item: pytest.Item) -> None:
    if item.get_closest_marker("slow") and os.environ.get("TEXTSOM_FULL") != "1":
        pytest.skip("is slow: set TEXTSOM_FULL=1")
