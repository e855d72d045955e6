import bz2
import csv
import gzip
import lzma
import pickle

import numpy as np
import pytest

from solvers import qap

SIZE_TWO_TEXT = "2\n\n1 2\n3 4\n\n5 6\n7 -8\n"


def write_file(directory, text, name="a.dat"):
    (directory / name).write_bytes(text.encode())
    return directory / name


def test_the_cost_is_qaplibs():
    instance = qap.Instance([[1, 2], [3, 4]], [[5, 6], [7, -8]])
    assert instance.cost([0, 1]) == 5 + 12 + 21 - 32
    assert instance.cost([1, 0]) == -8 + 14 + 18 + 20
    with pytest.raises(ValueError, match="permutation of 0 to 1"):
        instance.cost([1, 2])


@pytest.mark.parametrize(
    ("flows", "message"),
    [
        ([[1, 2]], "square"),
        (np.eye(3), "flows has 3 rows but distances has 2"),
        ([[0, 0.5], [0, 0]], r"flows\[0, 1\] is 0.5"),
        ([[0, np.nan], [0, 0]], "must hold integers"),
        ([[0, 2**70], [0, 0]], "must hold integers"),
        ([[0, -(2**63)], [0, 0]], "must hold integers"),
        ([[0, 2**40], [0, 0]], "limit of 2\\^58"),
    ],
)
def test_invalid_matrices_are_rejected(flows, message):
    with pytest.raises(ValueError, match=message):
        qap.Instance(flows, [[0, 2**20], [1, 0]])


def test_an_instance_stays_read_only_through_pickling():
    instance = qap.random_structured(5)
    copy = pickle.loads(pickle.dumps(instance))
    assert (copy.name, copy.flows.tolist()) == (instance.name, instance.flows.tolist())
    assert not copy.flows.flags.writeable


@pytest.mark.parametrize("generate", [qap.random_uniform, qap.random_structured])
def test_generators_follow_their_seed(generate):
    one, same, other = generate(30, seed=1), generate(30, seed=1), generate(30, seed=2)
    assert np.array_equal(one.flows, same.flows)
    assert not np.array_equal(one.flows, other.flows)
    assert np.array_equal(one.distances, one.distances.T)
    assert not one.flows.diagonal().any()


def test_structured_flows_are_sparse_and_skewed():
    flows = qap.random_structured(100).flows
    assert (flows == 0).mean() == pytest.approx(3 / 7, abs=0.03)
    assert flows.mean() > 50 * np.median(flows)


@pytest.mark.parametrize(
    "text",
    [
        SIZE_TWO_TEXT,
        "\ufeff\r\n" + SIZE_TWO_TEXT.replace("\n", "\r\n"),
        SIZE_TWO_TEXT.replace("\n", "\r").replace(" ", "\t"),
        SIZE_TWO_TEXT.replace(" ", ","),
        "2 99\n1 2 3\n4 5 6 7\n-8",
        "2 1 2 3 4 5 6 7 -8",
        "2\n1.0 2.000e+00 +3 4 5 6 7 -8",
    ],
)
def test_layout_does_not_matter(tmp_path, text):
    instance = qap.read(write_file(tmp_path, text))
    assert instance.flows.tolist() == [[1, 2], [3, 4]]
    assert instance.distances.tolist() == [[5, 6], [7, -8]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\n", "empty"),
        ("1000000000\n", "line 1: the size must be between 1 and 2048"),
        (SIZE_TWO_TEXT[:-3], "found 7 numbers, but two 2 × 2 matrices need 8"),
        (SIZE_TWO_TEXT + "9", "line 8: more numbers"),
        (SIZE_TWO_TEXT.replace("3", "3.5"), "line 4: .*'3.5'"),
        (SIZE_TWO_TEXT.replace("3", "nan"), "line 4: .*'nan'"),
        (SIZE_TWO_TEXT.replace("3", "1e999999999"), "line 4"),
        (SIZE_TWO_TEXT.replace("3", str(2**57)), "limit"),
    ],
)
def test_parse_errors_give_the_location(tmp_path, text, message):
    with pytest.raises(ValueError, match=rf"a\.dat.*{message}"):
        qap.read(write_file(tmp_path, text))


@pytest.mark.parametrize(("suffix", "module"), [(".xz", lzma), (".GZ", gzip), (".bz2", bz2)])
def test_compressed_files(tmp_path, suffix, module):
    path, compressed = tmp_path / f"a.dat{suffix}", module.compress(SIZE_TWO_TEXT.encode())
    path.write_bytes(compressed)
    instance = qap.read(path)
    assert (instance.name, instance.distances.tolist()) == ("a", [[5, 6], [7, -8]])
    for corrupt in compressed[:-9], SIZE_TWO_TEXT.encode():
        path.write_bytes(corrupt)
        with pytest.raises(ValueError, match=r"a\.dat.* cannot be decompressed"):
            qap.read(path)
    path.write_bytes(module.compress(b"2 6\n2 1"))
    assert qap.read_solution(path).permutation.tolist() == [1, 0]


@pytest.mark.parametrize("filler", [b" ", b"\n"])
def test_the_limit_is_on_the_unpacked_text(tmp_path, monkeypatch, filler):
    monkeypatch.setattr("solvers.qap.qaplib.MAX_CHARACTERS", 1000)
    (tmp_path / "a.dat.gz").write_bytes(gzip.compress(SIZE_TWO_TEXT.encode() + filler * 1000))
    with pytest.raises(ValueError, match="limit"):
        qap.read(tmp_path / "a.dat.gz")


def test_solution_files(tmp_path):
    instance = qap.Instance([[0, 1, 0], [0, 0, 0], [0, 0, 0]], np.arange(9).reshape(3, 3))
    path = write_file(tmp_path, "3 6\n2,3,1\n", "a.sln")
    assert qap.read_solution(path).permutation.tolist() == [1, 2, 0]
    assert qap.read_solution(path, instance).permutation.tolist() == [2, 0, 1]
    with pytest.raises(ValueError, match="not a permutation"):
        qap.read_solution(write_file(tmp_path, "3 6\n2 2 1\n", "a.sln"))


def test_all_of_qaplib(shared):
    directory = shared / "data/qaplib"
    rows = list(
        csv.DictReader((directory / "best-known.tsv").read_text().splitlines(), delimiter="\t")
    )
    assert len(rows) == 142
    for row in rows:
        instance = qap.read(directory / f"{row['name']}.dat")
        assert instance.size == int(row["n"])
        assert max(instance.flows.max(), instance.distances.max()) == int(row["max_entry"])
        if row["sln_reproduces"] in ("direct", "inverted"):
            solution = qap.read_solution(directory / f"{row['name']}.sln", instance)
            assert instance.cost(solution.permutation) == solution.cost == int(row["sln_value"])
    with pytest.warns(UserWarning, match="states 88900, but its permutation costs 88700"):
        qap.read_solution(directory / "kra32.sln", qap.read(directory / "kra32.dat"))


def test_the_older_edition(shared):
    files = list((shared / "data/qaplib/older-edition").iterdir())
    assert len(files) == 9
    for file in files:
        matrix = (
            qap.read(file).flows if file.suffix == ".dat" else qap.read_solution(file).permutation
        )
        assert str(len(matrix)) in file.stem
