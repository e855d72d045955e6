import bz2
import csv
import gzip
import lzma

import pytest

from solvers import sat
from solvers.sat import dimacs
from tests.solvers.sat import naive

CLEAN = "c a comment\np cnf 4 3\n1 -2 0\n3 0\n-1 2 -4 0\n"
CLAUSES = [[1, -2], [3], [-1, 2, -4]]


@pytest.fixture
def read(tmp_path):
    def write_and_read(content, name="f.cnf"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return sat.read(tmp_path / name)

    return write_and_read


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", " \n\n "),
        CLEAN.replace(" ", "\t"),
        CLEAN.upper(),
        CLEAN.strip(),
        "\ufeff" + CLEAN,
        b"c caf\xe9\n" + CLEAN.encode(),
        CLEAN + "%\n0\n",
        CLEAN + "0\n",
        CLEAN + "c 100% done",
        CLEAN.replace("3 0\n", "c between 5 0\n+3 0\n"),
        CLEAN.removesuffix(" 0\n"),
        CLEAN.replace("-2 0", "-2"),
        "p  cnf 4  3 \n1\n-2 0 3 0 -1\n2 -4\n0",
    ],
)
def test_variants_give_the_same_formula(read, content):
    formula = read(content)
    assert (formula.n_variables, formula.clauses) == (4, CLAUSES)


@pytest.mark.parametrize(("suffix", "module"), [("gz", gzip), ("XZ", lzma), ("bz2", bz2)])
def test_compressed_files(read, suffix, module):
    packed = module.compress(CLEAN.encode())
    assert read(packed, f"f.cnf.{suffix}").clauses == CLAUSES
    for corrupt in (packed[:-9], CLEAN):
        with pytest.raises(ValueError, match="cannot be decompressed"):
            read(corrupt, f"f.cnf.{suffix}")


def test_empty_and_long_clauses(read):
    assert read("p cnf 0 0\n").clauses == []
    formula = sat.Formula(5000, [[], range(1, 5001), [], [-1]])
    assert read(naive.format_dimacs(formula)).clauses == formula.clauses


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "line 1: the file ends without a header"),
        ("c\n1 2 0\n", "line 2: expected 'p cnf VARIABLES CLAUSES', found '1 2 0'"),
        ("p wcnf 2 1\n", "line 1: expected 'p cnf"),
        ("p cnf -2 1\n", "line 1: expected 'p cnf"),
        ("p cnf 1000000000 1\n", "line 1: 1,000,000,000 variables .* limit of 20,000,000"),
        ("p cnf 1 1000000000\n", "line 1: 1,000,000,000 clauses .* limit of 100,000,000"),
        (CLEAN.replace("-4", "-5"), "line 5: literal -5 is outside the 4 variables"),
        (CLEAN.replace("-4", "-" + "9" * 30), "line 5: literal -9+ is outside"),
        (CLEAN.replace("-4", str(2**64 + 1)), "line 5: literal 18446744073709551617 is outside"),
        (CLEAN.replace("3 0", "c\n3.0 0"), "line 5: expected an integer, found '3.0'"),
        (CLEAN.replace("1 -2", "1-2"), "line 3: expected an integer, found '1-2'"),
        (CLEAN.replace("-2", "- 2"), "line 3: expected an integer, found '-'"),
        (CLEAN.replace("-2", "−2"), "line 3: expected an integer, found '−2'"),
        (CLEAN + CLEAN, "line 7: expected an integer, found 'p'"),
        (CLEAN + "\n1 0\n", "line 7: more clauses follow the 3"),
        (CLEAN.replace("4 3", "4 4"), "line 2: the header declares 4 clauses, but .* holds 3"),
        ("p cnf 1 1\n", "line 1: the header declares 1 clauses, but .* holds 0"),
    ],
)
def test_parse_errors_name_the_file_and_line(read, content, message):
    with pytest.raises(ValueError, match=rf"f\.cnf, {message}"):
        read(content)


@pytest.mark.parametrize("content", ["c" * 200, CLEAN + " " * 200])
def test_text_past_the_limit(read, monkeypatch, content):
    monkeypatch.setattr(dimacs, "MAX_CHARACTERS", 100)
    with pytest.raises(ValueError, match="limit of 100 characters"):
        read(content)


def test_public_instances_match_their_index(shared):
    directory = shared / "data/sat"
    entries = list(
        csv.DictReader((directory / "index.tsv").read_text().splitlines(), delimiter="\t")
    )
    assert len(entries) > 80
    for entry in entries:
        formula = sat.read(directory / entry["file"])
        assert formula.n_variables == int(entry["variables"])
        assert formula.n_clauses == int(entry["clauses"])
    # The index counts six literals where a missing 0 joins two of its lines.
    assert set(map(len, sat.read(directory / "quirks/dubois100.cnf").clauses)) == {3}
