import pickle
from pathlib import Path

import pytest

from racing.errors import StudyError
from racing.irace.r_expression import MAX_DEPTH, RCondition
from racing.irace.r_values import format_fixed_notation

ANSWERS = Path(__file__).with_name("r_answers.txt").read_text().splitlines()[1:]
NAMES = ("one", "n", "off")
VALUES = {"one": "1", "n": 3}


@pytest.mark.parametrize(("answer", "text"), [line.split(maxsplit=1) for line in ANSWERS])
def test_against_r(answer, text):
    condition = pickle.loads(pickle.dumps(RCondition(text, NAMES)))
    assert condition(VALUES) is {"TRUE": True, "FALSE": False, "NA": None}[answer]


def test_a_parameter_shadows_a_constant():
    condition = RCondition("T > 5 & !F", ["T"])
    assert condition.names == {"T"}
    assert condition({"T": 6})


def test_nesting_is_limited_but_length_is_not():
    assert RCondition(" | ".join(f"n == {i}" for i in range(2000)), NAMES)(VALUES)
    assert RCondition("-" * (MAX_DEPTH - 1) + "n", NAMES)(VALUES)
    assert RCondition("n %in% 1:1e15", NAMES)(VALUES)
    with pytest.raises(StudyError, match=f"at most {MAX_DEPTH} levels"):
        RCondition("abs(" * 5000 + "n" + ")" * 5000, NAMES)


@pytest.mark.parametrize(
    ("number", "text"),
    [(1.0, "1"), (1e-7, "0.0000001"), (2e15, "2000000000000000"), (0.1 + 0.2, "0.3"), (-0.0, "0")],
)
def test_numbers_are_passed_without_an_exponent(number, text):
    assert format_fixed_notation(number) == text
