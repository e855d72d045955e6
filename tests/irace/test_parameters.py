import json

import numpy as np
import pytest

from racing import Choice, Integer, Ordinal, Real
from racing.errors import StudyError
from racing.formats.lines import MAX_BYTES
from racing.irace import read_parameters
from racing.irace.parameters import format_switches
from racing.space.sampling import RandomSampler

CLEAN = """\
# A comment with "quotes" and an é
mode "--" c (fast , "très lent", "a,b|#", "")
size "--size " i,log (1, 2^10) | mode != "fast"  # refers back
part "-p=" i (1, "min(size, 8)")
rate "--rate " r (1/4, 1e1) | level %in% c(1, 2)
level "" o (1, 2, 3)
[forbidden]
part > 4 & level == 3
[global]
digits = 2
"""
KINDS = {"c": Choice, "o": Ordinal, "i": Integer, "r": Real}


@pytest.fixture
def read_text_as_space(tmp_path):
    def read_text_as_space(text, **options):
        file = tmp_path / "parameters.txt"
        file.write_bytes(text.encode() if isinstance(text, str) else text)
        return read_parameters(file, **options)

    return read_text_as_space


def remove_spaces(expression):
    return expression and str(expression).replace(" ", "")


@pytest.mark.slow
def test_public_files_read_as_irace_reads_them(shared):
    oracles = sorted((shared / "irace-files").glob("*.json"))
    assert oracles
    for oracle in oracles:
        expected, space = json.loads(oracle.read_text()), read_parameters(oracle.with_suffix(""))
        assert list(space) == [entry["name"] for entry in expected["parameters"]]
        assert len(space.forbidden) == len(expected["forbidden"])
        for entry in expected["parameters"]:
            actual = space[entry["name"]]
            assert type(actual) is KINDS[entry["type"]]
            assert space.switches[entry["name"]] == entry["switch"]
            assert getattr(actual, "log", False) == entry["log"]
            assert getattr(actual, "digits", None) == entry["digits"]
            domain = getattr(actual, "values", None) or (actual.low, actual.high)
            assert [str(e) if callable(e) else e for e in domain] == entry["domain"]
            expressions = filter(None, [actual.when, *actual.dependent_bounds])
            assert {name for f in expressions for name in f.names} == set(entry["depends_on"])
            if "0.0001" not in str(actual.when):  # R prints that as 1e-04
                assert remove_spaces(actual.when) == remove_spaces(entry["condition"])
        assert RandomSampler(space).sample_points(np.random.default_rng(0), 5)


def test_samples_obey_conditions_bounds_and_digits(read_text_as_space):
    space = read_text_as_space(CLEAN)
    assert space["mode"].values == ("fast", "très lent", "a,b|#", "")
    for config in map(
        space.get_config, RandomSampler(space).sample_points(np.random.default_rng(0), 200)
    ):
        assert ("size" in config) == ("part" in config) == (config["mode"] != "fast")
        assert ("rate" in config) == (config["level"] != "3")
        assert config.get("part", 1) <= min(config.get("size", 1), 8 if "rate" in config else 4)
        assert round(config.get("rate", 0), 2) == config.get("rate", 0)


def test_switches_are_concatenated_and_then_split(read_text_as_space):
    config = {"level": "2", "rate": 10.0, "part": 2, "mode": "très lent"}
    assert format_switches(config, read_text_as_space(CLEAN).switches) == [
        "--très",
        "lent",
        "-p=2",
        "--rate",
        "10",
        "2",
    ]
    assert format_switches({"a": "'x y'"}, {"a": "-a "}) == ["-a", "x y"]


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "\ufeff" + CLEAN.partition("\n")[2],
        CLEAN.replace('" i', '"\ti').replace("\n", " \t\n\n  ").rstrip(),
        CLEAN.replace("[global]", "[Global]"),
        b"# caf\xe9\n" + CLEAN.encode(),
    ],
)
def test_files_as_saved_read_like_clean_ones(read_text_as_space, saved):
    assert repr(read_text_as_space(saved)) == repr(read_text_as_space(CLEAN))


def test_irace_3_keeps_digits_and_forbidden_outside(read_text_as_space, tmp_path):
    (tmp_path / "forbidden.txt").write_text("# none above\nx > 0.5")
    space = read_text_as_space('x "" r (0, 1)', digits=1, forbidden_file=tmp_path / "forbidden.txt")
    values = {
        point[0] for point in RandomSampler(space).sample_points(np.random.default_rng(0), 20)
    }
    assert values == {0, 0.1, 0.2, 0.3, 0.4, 0.5}


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("x --x r (0, 1)", "switch in double quotes"),
        ('x "" real (0, 1)', "the type"),
        ('x "" r (0, 1) mode == "a"', "nothing but"),
        ('x "" r (0, 1, 2)', "two bounds"),
        ('x "" r (1, 0)', "above the upper"),
        ('x "" r,log (0, 1)', "log scale"),
        ('x "" r (1e-5, 1)', "raise digits"),
        ('x "" i (0.5, 3)', "integer"),
        ('x "" i (0, Inf)', "not a finite"),
        ('x "" i (0, mode)', "as.numeric"),
        ('x "" c (a, a)', "twice"),
        ('x "" c (a,, b)', "missing"),
        ('x "" c ()', "at least one"),
        ('mode "" c (a)', "line 1 already"),
        ('x "" c (a) | mdoe == "a"', "Did you mean 'mode'"),
        ('x "" c (a) | mode = "a"', "'=' is unexpected"),
        ('x "" c (a) | mode == c("a", "b")', "%in%"),
        ('x "" c (a) | system("touch x")', "never run"),
        ('x "" c (a) |', "ends too early"),
        ("[forbiden]", r"Did you mean '\[forbidden\]'"),
        ('x "" c (caf\udce9)', "UTF-8"),
    ],
)
def test_errors_name_the_line(read_text_as_space, line, message):
    with pytest.raises(StudyError, match=rf"parameters\.txt, line 3: .*{message}"):
        read_text_as_space(f'mode "" c (a, b)\n\n{line}\n'.encode(errors="surrogateescape"))


def test_cycles_and_huge_files_are_refused(read_text_as_space):
    with pytest.raises(StudyError, match=r"parameters\.txt: .*cycle: "):
        read_text_as_space('a "" c (x) | b == "x"\nb "" c (x) | a == "x"')
    with pytest.raises(StudyError, match="larger than the limit"):
        read_text_as_space("#" * (MAX_BYTES + 1))


def test_bounds_may_have_more_places_than_the_digits_of_irace_3(read_text_as_space):
    space = read_text_as_space('x "" r (0.001, 1)', digits=2)
    assert [space.from_unit([unit]) for unit in (0, 0.1234, 1)] == [(0.001,), (0.12,), (1.0,)]
    with pytest.raises(StudyError, match="raise digits"):
        read_text_as_space('x "" r (0.001, 1)\n[global]\ndigits = 2', digits=2)
