"""The recorded signatures, from which workers fill an empty cache."""

import subprocess
import sys
from pathlib import Path

import numba
import numpy as np
import pytest

from textsom.kernels.numba_version import is_tested_numba_version
from textsom.kernels.signatures import decode_type, encode_type, read_signatures
from textsom.labels.parameters import KeywordParameters

SCRIPT = """
from benchmarks.first_run import collect_signatures
print(*collect_signatures(), sep="\\n")
"""


@pytest.mark.parametrize(
    "value",
    [
        True,
        1,
        None,
        b"",
        np.float32(1),
        np.zeros((1, 2), bool),
        np.frombuffer(b"a", np.uint8),
        (1, 2),
        (1.5, np.zeros(1)),
        KeywordParameters(),
    ],
    ids=repr,
)
def test_decoded_type_equals_the_type_of_the_call(value):
    assert decode_type(encode_type(numba.typeof(value))) == numba.typeof(value)


@pytest.mark.skipif(not is_tested_numba_version(), reason="callees are compiled separately")
def test_recorded_signatures_are_those_that_a_build_and_a_search_call():
    """After a failure, run `python -m benchmarks.first_run --record`."""
    output = subprocess.check_output([sys.executable, "-c", SCRIPT], cwd=Path(__file__).parents[2])
    assert set(output.decode().splitlines()) == set(map(str, read_signatures()))
