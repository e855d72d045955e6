import pickle

import numba
import numpy as np
import pytest

from controllers import Memory


@numba.njit(boundscheck=True)
def accumulate_row(memory, row):
    memory.calls += 1
    memory.inner.total += memory.grid[row, 2]
    memory.grid[row, 2] = 0


def test_python_and_kernels_share_the_fields():
    memory = Memory(calls=0, grid=np.arange(6, dtype="i2").reshape(2, 3), inner=Memory(total=0.5))
    memory.calls = 10
    accumulate_row(memory, 1)
    assert (memory.calls, memory.inner.total, memory.grid[1, 2]) == (11, 5.5, 0)

    copy = pickle.loads(pickle.dumps(memory))
    accumulate_row(copy, 0)
    assert (copy.inner.total, memory.inner.total) == (7.5, 5.5)
    with pytest.raises(IndexError):
        accumulate_row(memory, 2)


@pytest.mark.parametrize("value", [[1, 2], "text", np.zeros(4)[::2]])
def test_unsupported_field_types_are_rejected(value):
    with pytest.raises(TypeError, match="field 'x' must be"):
        Memory(x=value)


def test_an_array_cannot_be_replaced():
    with pytest.raises(AttributeError, match="no numeric field 'x'"):
        Memory(x=np.zeros(1)).x = np.ones(1)
