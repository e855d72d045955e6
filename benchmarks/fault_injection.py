"""Inject kills, full disks and outages, and check that each search ends with its usual result.

python -m benchmarks.fault_injection [--count 1000] [--seed 0] [--jobs 2]
python -m benchmarks.fault_injection --overhead

A case draws a study, a worker count and one or two faults. Each fault starts after a random number
of runs and lasts until the search stops. The search is then repeated in the same run directory.
Its result and the runs that it used must equal those of an undisturbed search.

--overhead measures instead what the observation of dependencies adds to a run.
"""

import collections
import concurrent.futures
import contextlib
import errno
import functools
import multiprocessing
import os
import random
import resource
import signal
import sys
import tempfile
import timeit
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple
from unittest import mock

import click
from threadpoolctl import threadpool_limits

import racing
from racing.errors import ProgramKilledError, RacingError
from racing.journal.writer import JournalWriter
from racing.provenance.recorder import DependencyRecorder

METHODS = ("FRace", "IteratedRace", "ScreenAndRace", "Comparison")
FAULTS = ("driver-kill", "interrupt", "worker-kill", "full-journal", "full-tmpdir", "outage")
RUN_COUNT = 60
SOLVER_SCRIPT = """#!/bin/sh
[ -e worker-kill ] && rm worker-kill && kill -KILL $$
[ -e outage ] || [ -e full-tmpdir ] || [ "$1" -gt 90 ] && exit 1
echo $((($1 - 30) * ($1 - 30) + 10 * $2 + ($1 * 31 + $3) % 97))
"""
_STOPPED_EXIT_CODE = 3
_FORK_CONTEXT = multiprocessing.get_context("fork")  # a new interpreter would cost seconds a case


class StudySpec(NamedTuple):
    method: str
    is_command: bool
    seed: int


class Case(NamedTuple):
    """``faults`` holds each fault's name, and the number of stored runs at which it starts."""

    study: StudySpec
    workers: int
    faults: list[tuple[str, int]]


class CaseResult(NamedTuple):
    problem: str | None
    stopping_faults: set[str]


def compute_cost(config: dict[str, Any], instance: int, seed: int) -> int:
    """The Python equivalent of `SOLVER_SCRIPT`. Values above 90 fail even without a fault."""
    with contextlib.suppress(FileNotFoundError):
        os.remove("worker-kill")
        if sys.argv[0] == "-c":  # a worker process
            os.kill(os.getpid(), signal.SIGKILL)
        raise ProgramKilledError("The program was killed.")
    if os.path.exists("full-tmpdir"):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    if os.path.exists("outage") or (n := config["n"]) > 90:
        raise ConnectionError("No licence was granted.")
    return int((n - 30) ** 2 + 10 * instance + (n * 31 + seed) % 97)


def run_study(spec: StudySpec, workers: int, out: str) -> Any:
    """Run or resume a study in the working directory, and return what must be reproducible."""
    target: Any = compute_cost
    if spec.is_command:
        target = racing.Command(["./solver", "{n}", "{instance}", "{seed}"])
    options: dict[str, Any] = {"seed": spec.seed, "workers": workers, "out": out}
    if spec.method == "Comparison":
        configs = {str(n): {"n": n} for n in (20, 30, 95)}
        racing.compare(racing.Comparison(target, configs, range(5), seeds=4), **options)
    else:
        study = racing.Study(
            target,
            {"n": racing.Integer(0, 99)},
            range(8),
            test=range(8, 11),
            test_seeds=1,
            default={"n": 60},
            budget=RUN_COUNT,
            method=racing.FRace(8) if spec.method == "FRace" else getattr(racing, spec.method)(),
        )
        racing.tune(study, **options)
    result = racing.load(out)
    runs = {
        (record.step, record.run, record.outcome.status, str(record.outcome.cost))
        for record in result.journal.read_runs()
        if record.step or record.run.instance_index >= result.experiment.train_count
    }
    return result.survivors, result.evaluations, repr(result.validation), runs


def start_fault(name: str) -> None:
    if name in ("driver-kill", "interrupt"):
        handler = signal.SIG_DFL if name == "driver-kill" else signal.default_int_handler
        signal.signal(signal.SIGALRM, handler)
        signal.setitimer(signal.ITIMER_REAL, random.uniform(1e-5, 0.005))  # may hit a commit
    elif name == "full-journal":
        limit = random.randrange(os.path.getsize("run/journal.sqlite"))
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))
    else:
        Path(name).touch()


def run_with_fault(case: Case, fault: str, run_count: int) -> None:
    """Run the case's study in a child process, and exit."""
    random.seed(repr(case))
    store_run, stored_count = JournalWriter.store_run, 0

    def store_and_count(*arguments: Any, **keywords: Any) -> None:
        nonlocal stored_count
        store_run(*arguments, **keywords)
        stored_count += 1
        if stored_count == run_count:
            start_fault(fault)

    # With the usual intervals these short searches would end before their second commit.
    with (
        mock.patch.object(JournalWriter, "store_run", store_and_count),
        mock.patch("racing.journal.writer._COMMIT_INTERVAL", 0.002),
        mock.patch("racing.execution.scheduler._TICK_INTERVAL", 0.001),
        contextlib.suppress(RacingError, KeyboardInterrupt),
    ):
        run_study(case.study, case.workers, "run")
        signal.setitimer(signal.ITIMER_REAL, 0)
        os._exit(0)
    os._exit(_STOPPED_EXIT_CODE)


@functools.cache
def compute_expected_result(spec: StudySpec) -> Any:
    return run_study(spec, 0, "undisturbed")


def check_case(case: Case) -> CaseResult:
    stopping_faults = set()
    with tempfile.TemporaryDirectory() as directory, contextlib.chdir(directory):
        Path("solver").write_text(SOLVER_SCRIPT)
        Path("solver").chmod(0o755)
        expected = compute_expected_result(case.study)
        for fault, run_count in case.faults:
            process = _FORK_CONTEXT.Process(target=run_with_fault, args=(case, fault, run_count))
            process.start()
            process.join()
            if process.exitcode not in (0, _STOPPED_EXIT_CODE, -signal.SIGALRM):
                return CaseResult(f"{fault} caused exit code {process.exitcode}", set())
            if process.exitcode:
                stopping_faults.add(fault)
            Path(fault).unlink(missing_ok=True)
        try:
            actual = run_study(case.study, 0, "run")
        except RacingError as error:
            return CaseResult(f"resuming failed: {error}", stopping_faults)
        return CaseResult(None if actual == expected else "the result differs", stopping_faults)


def draw_case(seed: int, index: int) -> Case:
    rng = random.Random(f"{seed} {index}")
    study = StudySpec(METHODS[index % len(METHODS)], rng.random() < 0.4, rng.randrange(5))
    fault_count = rng.choice((1, 1, 2))
    faults = [
        (rng.choice(FAULTS), rng.randint(1, RUN_COUNT // fault_count)) for _ in range(fault_count)
    ]
    return Case(study, rng.choices((0, 1, 2), (6, 1, 1))[0], faults)


def initialize_process() -> None:
    warnings.simplefilter("ignore")
    threadpool_limits(1)


def measure_overhead(call_count: int = 20_000) -> None:
    """Print the milliseconds of a run with and without observation."""

    def measure(action: Callable[[], object]) -> float:
        return 1000 * min(timeit.repeat(action, number=call_count, repeat=5)) / call_count

    def observe(target: Callable[[], object]) -> None:
        with recorder:
            target()
        recorder.take_dependencies()

    with tempfile.NamedTemporaryFile() as file:
        targets: dict[str, Callable[[], object]] = {
            "Reads nothing": lambda: None,
            "Reads a variable": lambda: os.environ.get("EXAMPLE"),
            "Reads a file": Path(file.name).read_bytes,
        }
        plain = {name: measure(target) for name, target in targets.items()}
        recorder = DependencyRecorder()  # only now, since it installs the hooks for good
        print("| Target | ms a run | ms added by observation |\n|---|---|---|")
        for name, target in targets.items():
            added = measure(functools.partial(observe, target)) - plain[name]
            print(f"| {name} | {plain[name]:.4f} | {added:.4f} |")


@click.command(help=__doc__)
@click.option("--count", default=1000, help="The number of cases.")
@click.option("--seed", default=0, help="Selects the cases.")
@click.option("--jobs", default=2, help="The number of cases in progress at once.")
@click.option("--overhead", is_flag=True, help="Measure the cost of observation.")
def main(count: int, seed: int, jobs: int, overhead: bool) -> None:
    if overhead:
        measure_overhead()
        return
    cases = [draw_case(seed, index) for index in range(count)]
    with concurrent.futures.ProcessPoolExecutor(jobs, _FORK_CONTEXT, initialize_process) as pool:
        results = list(pool.map(check_case, cases))
    problems = [result.problem for result in results]
    stopped = collections.Counter(name for result in results for name in result.stopping_faults)
    injected, failed = collections.Counter[str](), collections.Counter[str]()
    for case, problem in zip(cases, problems, strict=True):
        names = {name for name, _ in case.faults}
        injected.update(names)
        if problem is not None:
            failed.update(names)
            print(f"{case}: {problem}")
    print("| Fault | Cases | Stopped the search | Wrong result |\n|---|---|---|---|")
    for name in FAULTS:
        print(f"| {name} | {injected[name]} | {stopped[name]} | {failed[name]} |")
    print(f"\n{problems.count(None)} of {count} cases ended with the undisturbed result.")
    sys.exit(any(problems))


if __name__ == "__main__":
    main()
