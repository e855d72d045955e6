"""The Python entry points: `tune` and `compare`."""

import os
from pathlib import Path

from racing.comparison.result import ComparisonResult
from racing.errors import StudyError
from racing.plan import ExperimentPlan
from racing.result import Result
from racing.study import Comparison, Study
from racing.terminal.progress import open_progress


def tune(
    study: Study,
    *,
    seed: int = 0,
    workers: int | None = None,
    width: int | None = None,
    ray: bool | str | None = None,
    out: str | os.PathLike[str] | None = None,
    keep_results: bool = False,
    run_ahead: bool = True,
    progress: bool = False,
) -> Result:
    """Search the study's space on its training set, and validate the result on its test set.

    The same study, seed and width give the same result on any executor, interrupted or not.

    Parameters
    ----------
    workers
        The number of concurrent runs; by default one for each usable core. 0 runs the target in
        this process, for debugging, where a crash or a hang is not caught.
    width
        The number of runs that the method keeps in flight. It affects the result, so it does not
        follow ``workers``. By default 16, and more for budgets above 4,000.
    ray
        True starts a private local Ray, and ``"host:port"`` joins a cluster.
    out
        The run directory. A search that it already holds is continued. If it is None, nothing is
        written unless the search is interrupted, which saves its runs in a temporary directory.
    keep_results
        Continue although code or data have changed, and so mix their results.
    run_ahead
        Fill idle workers with runs that the method will probably request.
    progress
        Show progress on stderr.

    Raises
    ------
    RacingError
        If the study is invalid, ``out`` holds another study, or no run succeeds.

    Examples
    --------
    >>> from racing import Integer
    >>> study = Study(lambda c, i, seed: abs(c["n"] - 3), {"n": Integer(0, 5)}, [0], budget=50)
    >>> tune(study, workers=0).best
    {'n': 3}
    """
    if isinstance(study, Comparison):
        raise StudyError("tune takes a Study. Run a Comparison with racing.compare.")
    if not isinstance(study, Study):
        raise StudyError(f"tune takes a Study, not {study!r:.200}.")
    plan = ExperimentPlan(study.experiment, seed, width, keep_results)
    with open_progress(progress) as observer:
        directory = None if out is None else Path(out)
        return plan.run(directory, observer, workers=workers, ray=ray, run_ahead=run_ahead)


def compare(
    comparison: Comparison,
    *,
    seed: int = 0,
    workers: int | None = None,
    ray: bool | str | None = None,
    out: str | os.PathLike[str] | None = None,
    keep_results: bool = False,
    progress: bool = False,
) -> ComparisonResult:
    """Run a comparison. The options are those of `tune`, and ``out`` resumes in the same way.

    Examples
    --------
    >>> configs = {"slow": {"rate": 1}, "fast": {"rate": 4}}
    >>> comparison = Comparison(lambda c, size, seed: size / c["rate"], configs, [8, 12], seeds=3)
    >>> compare(comparison, workers=0).means.tolist()
    [[8.0, 2.0], [12.0, 3.0]]
    """
    if not isinstance(comparison, Comparison):
        raise StudyError(
            f"compare takes a Comparison(target, configs, instances), not {comparison!r:.200}."
        )
    plan = ExperimentPlan(comparison.experiment, seed, None, keep_results)
    with open_progress(progress) as observer:
        directory = None if out is None else Path(out)
        result = plan.run(directory, observer, workers=workers, ray=ray, run_ahead=True)
    return ComparisonResult(result)
