"""A kernel that another kernel calls is compiled to IR only, and supports what numba supports."""

import gc

import numba
import numpy as np
import pytest

from controllers import kernel
from controllers.compilation import cache

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def use_empty_cache(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "_get_cache_root", lambda: tmp_path)


def call_from_kernel(callee, argument):
    return kernel(lambda value: callee(value))(argument)


def test_constant_arguments_share_one_specialization_without_machine_code():
    double = kernel(lambda value: 2 * value)
    assert kernel(lambda: double(1) + double(2) + double(value=3))() == 12
    assert double._callee.signatures == [(numba.int64,)]
    assert not double._callee.overloads[numba.int64,].library.needs_machine_code()
    assert double.signatures == []
    assert double(4) == 8


def test_a_caller_that_is_no_kernel_uses_the_cached_code():
    double = kernel(lambda value: 2 * value)
    assert numba.njit(lambda value: double(value))(4) == 8
    assert double.signatures == [(numba.int64,)]


def test_a_callee_can_require_a_literal():
    get_item = kernel(lambda items, index: items[numba.literally(index)])
    assert kernel(lambda: get_item((1, 2.5), 1))() == 2.5


def test_a_callee_can_raise_with_a_runtime_value():
    @kernel
    def reject(value):
        raise ValueError("invalid", value)

    with pytest.raises(ValueError, match="'invalid', 4"):
        call_from_kernel(reject, 4)


@pytest.mark.filterwarnings("ignore:Code running in object mode")
def test_a_callee_can_print_and_use_object_mode(capsys):
    @kernel
    def count_digits(value):
        print(np.arange(2))
        with numba.objmode(count="int64"):
            count = len(str(value))
        return count  # noqa: RET504 (an object-mode block cannot return)

    assert call_from_kernel(count_digits, 123) == 3
    assert capsys.readouterr().out == "[0 1]\n"


def test_callees_can_be_mutually_recursive():
    @kernel
    def is_even(value):
        if value == 0:
            return True
        return is_odd(value - 1)

    @kernel
    def is_odd(value):
        if value == 0:
            return False
        return is_even(value - 1)

    assert [call_from_kernel(is_even, value) for value in (10, 7)] == [True, False]


def test_memoized_overloads_keep_the_error_model_of_their_caller():
    def divide(value): ...

    numba.extending.overload(divide)(lambda value: lambda value: 1.0 / value)
    assert kernel(lambda value: divide(value), error_model="numpy")(0.0) == np.inf
    with pytest.raises(ZeroDivisionError):
        kernel(lambda value: divide(value))(0.0)


def test_a_failed_compilation_restores_the_interpreter_and_numba():
    with pytest.raises(numba.TypingError):
        call_from_kernel(kernel(lambda value: value.missing), 1)
    assert gc.isenabled()
    assert "get_call_type" not in vars(numba.types.Function)
