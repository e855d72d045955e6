"""Study files that are tuned without the cost of a new driver process."""

import dataclasses
import importlib
import sys
import textwrap
from pathlib import Path

from racing.plan import ExperimentPlan
from racing.study_file import load_study


def write_files(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)


def write_study(body, header="", options=""):
    """Write ``study.py`` with a target that has this body."""
    Path("study.py").write_text(
        f"import os, subprocess, racing\nfrom pathlib import Path\n{header}\n"
        f"def target(config, instance, seed):\n{textwrap.indent(body, '    ')}\n"
        f"study = racing.Study(target, dict(n=racing.Integer(1, 2)), [0], budget=10, {options})\n"
    )


def tune_study_file(workers=0, keep_results=False, out="run"):
    """Tune ``study.py``, and then unload the project's modules as the end of a process would."""
    source = Path("study.py").resolve()
    importlib.invalidate_caches()
    try:
        experiment = dataclasses.replace(load_study(source).experiment, source=source)
        plan = ExperimentPlan(experiment, 0, None, keep_results)
        return plan.run(Path(out), lambda event: None, workers=workers, ray=None, run_ahead=False)
    finally:
        for name, module in list(sys.modules.items()):
            if str(vars(module).get("__file__")).startswith(str(source.parent)):
                del sys.modules[name]
