"""Tune minisat for CPU time. Run make_formulas.py first."""

from pathlib import Path

from racing import Choice, Command, CpuTime, Integer, Real, Runtime, Study

FORMULAS = Path(__file__).parent / "formulas"

study = Study(
    target=Command(
        ["minisat", "-verb=0", "-rnd-seed={seed}", "{restarts}", "{parameters}", "{instance}"],
        switch="-{name}={value}",
        cost="cpu time",
        exit_codes=(10, 20),  # satisfiable, unsatisfiable
    ),
    space={
        "restarts": Choice(["-luby", "-no-luby"]),
        "rfirst": Integer(10, 10_000, log=True),
        "rinc": Real(1.1, 4, digits=2),
        "var-decay": Real(0.7, 0.999, digits=3),
        "rnd-freq": Real(0, 0.2, digits=3),
        "phase-saving": Choice([0, 1, 2]),
    },
    default={
        "restarts": "-luby",
        "rfirst": 100,
        "rinc": 2,
        "var-decay": 0.95,
        "rnd-freq": 0,
        "phase-saving": 2,
    },
    train=sorted(FORMULAS.glob("train/*.cnf")),
    test=sorted(FORMULAS.glob("test/*.cnf")),
    objective=Runtime(cutoff=2, penalty=10),
    budget=CpuTime(60),
)
