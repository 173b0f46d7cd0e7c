"""The shorter compiler pipeline, against Python's execution of the same functions."""

import sys

import numba
import numpy as np
import pytest

from textsom.kernels.compiler.pipeline import KernelCompiler

compile_function = numba.njit(pipeline_class=KernelCompiler, error_model="numpy")


@compile_function
def get_row(matrix, index):
    return matrix[index]


@compile_function
def update_elements(matrix, flags, index):
    matrix[-1, index] = matrix[np.uint8(0), -2] + 0.5  # truncated to the matrix's integer type
    flags[index] = not flags[0]
    if index < 0:
        offset = matrix[0, 0]
    total = 0
    for value in matrix[1][1:]:
        total += value + (offset if index < 0 else 0)
    return min(total, 1000, matrix[1, 1] * 100), max(index, -5)


@compile_function
def allocate_arrays(matrix, size):
    row = get_row(matrix, 1)
    for index in range(len(matrix)):
        row = get_row(matrix, index)
    copy = matrix[0][np.zeros(2, np.int64)]
    return matrix, row, copy, np.full((size, 2), -1, np.int8), np.ones(size, np.bool_)


@pytest.mark.parametrize("index", [-3, -1, 0, 2])
def test_element_access_matches_python(index):
    actual = np.arange(6, dtype=np.int32).reshape(2, 3), np.zeros(3, bool)
    expected = [array.copy() for array in actual]
    assert update_elements(*actual, index) == update_elements.py_func(*expected, index)
    np.testing.assert_equal(actual, expected)


def test_allocations_match_python_and_release_their_arguments():
    matrix = np.arange(6.0).reshape(3, 2)
    expected = allocate_arrays.py_func(matrix.copy(), 3)
    reference_count = sys.getrefcount(matrix)
    actual = allocate_arrays(matrix, 3)
    np.testing.assert_equal(actual, expected)
    assert [array.dtype for array in actual] == [array.dtype for array in expected]
    del actual
    assert sys.getrefcount(matrix) == reference_count
    with pytest.raises(ValueError, match="negative dimensions"):
        allocate_arrays(matrix, -1)


def test_compiling_restores_numba_for_other_functions():
    assert get_row(np.eye(2), 1).tolist() == [0, 1]
    function = numba.njit(lambda values: values[-1])
    assert function(np.arange(3)) == 2
    assert type(function.overloads[function.signatures[0]].library).__name__ == "JITCodeLibrary"
