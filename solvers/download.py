"""Download QAPLIB and the SATLIB sets, and unpack them where `solvers.data` looks."""

import gzip
import logging
import re
import shutil
import tarfile
import tempfile
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import IO

MAX_UNPACKED_BYTES = 2**30
_QAPLIB = "https://coral.ise.lehigh.edu/wp-content/uploads/2014/07/"
_SATLIB = "https://www.cs.ubc.ca/~hoos/SATLIB/Benchmarks/SAT/"
_SAFE_NAME = re.compile(r"\w[\w.+-]{0,200}", re.ASCII)


class FetchError(Exception):
    """An archive could not be downloaded or unpacked."""


@dataclass(frozen=True)
class Archive:
    """A ``.tar.gz`` URL, a pattern for the base names to extract, and their target directory."""

    url: str
    members: str
    directory: str

    @property
    def name(self) -> str:
        return self.url.rpartition("/")[2]


def _create_satlib_archive(relative_url: str, stems: str, directory: str = "satlib") -> Archive:
    return Archive(f"{_SATLIB}{relative_url}.tar.gz", rf"({stems})\.cnf", f"sat/{directory}")


SETS = {
    "qaplib": [
        Archive(f"{_QAPLIB}qapdata.tar.gz", r".*\.dat", "qaplib"),
        Archive(f"{_QAPLIB}qapsoln.tar.gz", r".*\.sln", "qaplib"),
    ],
    "uf250": [_create_satlib_archive("RND3SAT/uf250-1065", ".*", "uf250")],
    "uuf250": [_create_satlib_archive("RND3SAT/uuf250-1065", ".*", "uuf250")],
    "flat200": [_create_satlib_archive("GCP/flat200-479", ".*", "flat200")],
    # The single instances that stand for the rows of Maturana et al.'s Table 7.2.
    "satlib": [
        _create_satlib_archive("Bejing/Bejing", "4blocks"),
        _create_satlib_archive("DIMACS/AIM/aim", "aim-200-1_6-(yes1|no)-1"),
        _create_satlib_archive("DIMACS/LRAN/f", "f1000|f2000"),
        _create_satlib_archive("DIMACS/PARITY/parity", "par16-1|par16-1-c"),
        _create_satlib_archive("DIMACS/GCP/gcp-large", r"g125\.1[78]"),
        _create_satlib_archive("CBS/CBS_k3_n100_m449_b10", ".*_0"),
        _create_satlib_archive("CBS/CBS_k3_n100_m449_b90", ".*_0"),
        _create_satlib_archive("PLANNING/BlocksWorld/blocksworld", "medium"),
        _create_satlib_archive("PLANNING/Logistics/logistics", r"logistics\.[a-d]"),
        *(
            _create_satlib_archive(f"SW-GCP/sw100-8-{p}-c5", "sw100-1", f"satlib/sw100-8-{p}-c5")
            for p in ("p0", "lp0", "lp1")
        ),
    ],
    "bmc": [_create_satlib_archive("BMC/bmc", "bmc-ibm-13", "industrial")],
}


def fetch_archive(archive: Archive, root: Path, *, mirror: str | None = None) -> int:
    """Extract `archive` under `root` and return the number of files that match its pattern.

    It is downloaded unless ``root/downloads`` holds it. A `mirror` is the URL of a directory
    that has the archives under their own names. Files that exist are left as they are.
    """
    import pooch

    pooch.get_logger().setLevel(logging.WARNING)
    url = f"{mirror.rstrip('/')}/{archive.name}" if mirror else archive.url
    file = root.absolute() / "downloads" / archive.name
    try:
        pooch.retrieve(url, None, file.name, file.parent, downloader=pooch.HTTPDownloader())
    except (OSError, ValueError) as error:
        raise FetchError(f"cannot download {url}: {error}") from None
    try:
        return _extract_archive(file, archive.members, root / archive.directory)
    except (tarfile.TarError, EOFError, zlib.error, gzip.BadGzipFile) as error:
        file.unlink()  # May be an error page or truncated, so force a new download.
        raise FetchError(f"{url} is not the expected archive: {error}") from None
    except OSError as error:
        raise FetchError(f"cannot unpack {file}: {error}") from None


def _extract_archive(file: Path, pattern: str, directory: Path) -> int:
    """Extract regular files by base name only, so that no path can escape `directory`."""
    found, total_bytes = set(), 0
    with tarfile.open(file) as archive:
        for member in archive:
            total_bytes += member.size + tarfile.BLOCKSIZE
            if total_bytes > MAX_UNPACKED_BYTES:
                raise tarfile.TarError("it unpacks to more than the limit of 1 GiB")
            name = member.name.rpartition("/")[2]
            is_selected = (
                member.isfile() and _SAFE_NAME.fullmatch(name) and re.fullmatch(pattern, name)
            )
            if is_selected and (source := archive.extractfile(member)):
                found.add(name)
                if not (directory / name).exists():
                    _write_atomically(source, directory / name)
    if not found:
        raise tarfile.TarError(f"no member matches {pattern!r}")
    return len(found)


def _write_atomically(source: IO[bytes], target: Path) -> None:
    """Write through a temporary file, because later runs would keep a truncated `target`."""
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".", dir=target.parent) as temporary_directory:
        with (partial := Path(temporary_directory, target.name)).open("wb") as file:
            shutil.copyfileobj(source, file)
        partial.replace(target)
