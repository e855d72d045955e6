"""Loading the ``study`` of a Python file."""

import ast
import importlib.util
import sys
import traceback
from importlib.machinery import SourceFileLoader
from pathlib import Path
from typing import Any

import numpy as np

from racing.errors import RacingError, StudyError, format_suggestion
from racing.provenance.recorder import DependencyRecorder, Resource
from racing.provenance.sources import STUDY_MODULE, is_user_file
from racing.study import Comparison, Study

MODULE_NAME = STUDY_MODULE

_is_loading = False
_load_inputs: dict[Path, list[Resource]] = {}


def load_study(path: Path) -> Study | Comparison:
    """Execute a study file like a script, but not as ``__main__``, and return its ``study``."""
    global _is_loading
    source = path.resolve()
    if not source.is_file():
        raise StudyError(f"There is no file {path}.")
    loader = SourceFileLoader(MODULE_NAME, str(source))
    spec = importlib.util.spec_from_file_location(MODULE_NAME, source, loader=loader)
    assert spec is not None
    module = sys.modules[MODULE_NAME] = importlib.util.module_from_spec(spec)
    if str(source.parent) not in sys.path[:1]:
        sys.path.insert(0, str(source.parent))
    variables, recorder = vars(module), DependencyRecorder()
    _is_loading = True
    try:
        # Cached bytecode would miss an edit within the same second.
        code = loader.source_to_code(source.read_bytes(), str(source))
        with recorder:
            exec(code, variables)
    except (Exception, SystemExit) as error:
        raise StudyError(_format_load_error(error, path, variables)) from None
    finally:
        _is_loading = False
    if (used := recorder.take_dependencies()) is not None:
        _load_inputs[source] = [item for item in used.inputs if item not in used.outputs]
    if not isinstance(study := variables.get("study"), Study | Comparison):
        names = [name for name, value in variables.items() if isinstance(value, Study | Comparison)]
        hint = f" Rename {names[0]!r}." if names else ""
        raise StudyError(f"{path} must set study = Study(...) at its top level.{hint}")
    return study


def get_load_inputs(source: Path | None) -> list[Resource]:
    """Return what the imports of a study file used when this process loaded it."""
    return [] if source is None else _load_inputs.get(source, [])


def check_not_loading() -> None:
    if _is_loading:
        raise StudyError(
            "A study file must not start tuning when it is imported. "
            'Remove this call, or put it under if __name__ == "__main__":'
        )


def get_global_data(source: Path) -> dict[str, Any]:
    """Return the loaded file's global values that its functions read, if they are plain data."""
    functions = (
        node
        for node in ast.walk(ast.parse(source.read_bytes()))
        if isinstance(node, ast.FunctionDef | ast.Lambda)
    )
    names = {node.id for f in functions for node in ast.walk(f) if isinstance(node, ast.Name)}
    values = vars(sys.modules[MODULE_NAME])
    return {n: values[n] for n in sorted(names & values.keys()) if _is_plain_data(values[n])}


def _is_plain_data(value: Any) -> bool:
    if type(value) in (list, tuple, dict):
        return all(map(_is_plain_data, value.items() if isinstance(value, dict) else value))
    if type(value) is np.ndarray or isinstance(value, np.generic):
        return not value.dtype.hasobject
    return type(value) in (int, float, bool, str) or isinstance(value, Path)


def _format_load_error(error: BaseException, path: Path, variables: dict[str, Any]) -> str:
    """Format an error with its innermost location in the user's code."""
    frames = traceback.extract_tb(error.__traceback__)
    source = str(path.resolve())
    locations = [(f.filename, f.lineno, f.line) for f in frames if f.filename == source]
    if not isinstance(error, ValueError | RacingError):  # these are errors of the caller
        locations = [(f.filename, f.lineno, f.line) for f in frames if is_user_file(f.filename)]
    message = str(error) if isinstance(error, RacingError) else f"{type(error).__name__}: {error}"
    if isinstance(error, SyntaxError) and error.lineno:
        locations.append((error.filename or source, error.lineno, error.text))
        message = f"{type(error).__name__}: {error.msg}"
    elif isinstance(error, NameError):
        message += "." + format_suggestion(error.name, variables)
    if not locations:
        return f"{path}: {message}"
    file, line, text = locations[-1]
    return f"{path if file == source else file}, line {line}: {message}\n    {(text or '').strip()}"
