import os
import random
import re

import pytest

from racing import Choice, Integer, Ordinal, Real, Study, read_space
from racing.errors import StudyError
from racing.formats.lines import MAX_BYTES
from racing.space.spec import describe_space

PARAMETERS = """\
@1:mode categorical {tabu, x-y, +} [tabu]
level ordinal {low, mid, high} [low]
size ordinal {1, 10, 5} [1]
bits {0, 1, 2}[0]
rnd-init integer [-9, 9] [2]
tabu real [0.5, 8] [1] log
"""
CONFIG = {"@1:mode": "+", "level": "mid", "size": "10", "bits": "2", "rnd-init": -7, "tabu": 4.0}


@pytest.fixture
def read_text(tmp_path):
    def read_text(text):
        (tmp_path / "space.pcs").write_text(text, errors="surrogateescape")
        return read_space(tmp_path / "space.pcs")

    return read_text


@pytest.mark.parametrize(
    "text",
    [
        "a{x,1}[1]\nr[0,1][.5]\ns [1e-3,1] [1]l # c\nn [1,9][2]i\nm[0] [1, 9] [2] il\nForbidden:",
        "\ufeffa categorical { x, 1 } [1]\r\nr real [0, 1] [0.5]\r\ns real [0.001, 1] [1] log\r\n"
        "n integer [1, 9] [2]\r\nm[0] integer [1,9] [2]log\r\n",
    ],
)
def test_both_syntaxes(read_text, text):
    space, default = read_text(text)
    assert dict(space) == {
        "a": Choice(["x", "1"]),
        "r": Real(0, 1),
        "s": Real(0.001, 1, log=True),
        "n": Integer(1, 9),
        "m[0]": Integer(1, 9, log=True),
    }
    assert repr(default) == repr({"a": "1", "r": 0.5, "s": 1.0, "n": 2, "m[0]": 2})


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        ("@1:mode in {x-y, +}", True),
        ("@1:mode != +", False),
        ("level > low", True),
        ("level<mid", False),
        ("size < 5", True),  # by position
        ("bits == 2.0 && rnd-init in {-7, 1}", True),
        ("bits == 2 || bits == 1 && tabu < 1", True),
        ("bits == 2 || bits == 1\nchild | tabu < 1", False),
    ],
)
def test_conditions(read_text, condition, expected):
    space, _ = read_text(f"child | {condition}\n{PARAMETERS}child ordinal {{a, b}} [a]")
    assert isinstance(space["child"], Ordinal)
    assert space.conditions["child"](CONFIG) is expected
    assert describe_space(space).load().conditions["child"](CONFIG) is expected


@pytest.mark.parametrize(
    "rule",
    [
        "@1:mode=+, rnd-init = -7",
        "@1:mode == + && level >= mid",
        "@1:mode != tabu",  # a value, although a parameter has this name
        "(low < level) && (bits > 1)",
        "rnd-init-tabu == -11",
        "rnd-init % 4 == -3",
        "2 * rnd-init % 4 == -2",
        "-tabu^2 == -16 && 2^bits^0 == 2",
        "size * bits == 2e+1 && size > tabu",
        "sqrt(tabu) + floor(log(abs(rnd-init))) == 3",
        "(bits == 2) + (level == mid) > 1",
        "(bits == 0 || bits == 2) && tabu > 1",
        "bits",
    ],
)
def test_forbidden_rules(read_text, rule):
    space, default = read_text(f"{PARAMETERS}{{{rule}}}")
    with pytest.raises(StudyError, match="is forbidden"):
        Study(lambda c, i, s: 0, space, [0], budget=1, default=default, initial=[CONFIG])


def test_the_default_lacks_inactive_parameters(read_text):
    assert read_text("a {x, y} [x]\nb [0, 1] [0]\nb | a in {y}")[1] == {"a": "x"}


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("a {x, y}", "ends too early"),
        ("a {x y} [x]", "at 'y}"),
        ("a [0, 1] [0] x", "cannot be read"),
        ("a [0, 1,5] [0]", "cannot be read"),
        ("Notes:", "cannot be read"),
        ("a {x, x} [x]", "twice"),
        ("bits {0} [0]", "defined twice"),
        ("a {x, y} [z]", "default is invalid"),
        ("a [0, 1] [2]", "outside the range"),
        ("a [0, 1.5] [1]i", "integer"),
        ("a real [0, 1] [1]i", "suffix i"),
        ("a [0, 1] [1]l", "log scale"),
        ("a [0, inf] [1]", "finite"),
        ("a {é\udce9} [x]", "UTF-8"),
        ("bit | level in {low}", "Did you mean 'bits'"),
        ("bits | level in {lo}", "Did you mean 'low'"),
        ("bits | @1:mode > 1", "not all its values"),
        ("{bits=3}", "not one of"),
        ("{level == hihg}", "Did you mean 'high'"),
        ("{level + 1 > 2}", "not all its values"),
        ("{bits > rnd}", "not a finite number"),
        ("{open(bits)}", "not a function"),
        ("{" + "-" * 200 + "bits}", "nested"),
        ("{" + "bits+" * 200 + "1}", "nested"),
    ],
    ids=lambda text: ascii(text[:20]),
)
def test_errors_name_the_line(read_text, line, message):
    with pytest.raises(StudyError, match=f"space.pcs, line 7: .*{message}"):
        read_text(PARAMETERS + line)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("# nothing", "no parameter"),
        (PARAMETERS + "{bits=0}", "default is forbidden"),
        (PARAMETERS + "bits | size == 1\nsize | bits == 1", "cycle"),
        ("#" * (MAX_BYTES + 1), "larger than"),
    ],
    ids=["empty", "default", "cycle", "size"],
)
def test_errors_name_the_file(read_text, text, message):
    with pytest.raises(StudyError, match=f"space.pcs.*{message}"):
        read_text(text)


def test_any_mutation_gives_a_space_or_an_error_that_names_the_file(read_text):
    text = PARAMETERS + "bits | level > low || size in {1, 5} && tabu != 2\n{bits=1, level=high}\n"
    tokens = re.findall(r"\w+|.|\n", text + "{ abs(rnd-init) ^ 2 % 3 > tabu * size || bits == 2 }")
    pieces = [*"()[]{},\"'`#!=<|&\\\n\t .\0\udce9é٣", "1e999", "9" * 400, "(" * 200, "log", "in"]
    rng, messages = random.Random(0), set()
    for _ in range(int(os.environ.get("RACE_FUZZ_ROUNDS", "400"))):
        mutated = list(tokens)
        for _ in range(rng.randint(1, 2)):
            index, replacement = rng.randrange(len(mutated)), rng.choices(pieces + tokens, k=2)
            mutated[index : index + rng.randint(0, 2)] = replacement[: rng.randint(0, 2)]
        try:
            read_text("".join(mutated))
            messages.add(None)
        except StudyError as error:
            messages.add(str(error).encode().decode())  # and it can be printed
    assert None in messages
    assert all("space.pcs" in message for message in messages if message)
