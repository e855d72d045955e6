"""Serializing what a worker process needs to perform runs."""

import contextlib
import dataclasses
import importlib
import io
import pickle
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from types import FunctionType, ModuleType
from typing import IO, Any

import cloudpickle

from racing import study_file
from racing.errors import StudyError
from racing.execution.target_runner import TargetRunner, strip_driver_fields
from racing.experiment import Experiment
from racing.provenance.sources import SCRIPT_MODULES, list_function_imports

PICKLING_ERRORS = (pickle.PicklingError, TypeError, ValueError, AttributeError)


def pack_experiment(experiment: Experiment) -> bytes:
    """Return the bundle for workers on this machine.

    Workers import a study file themselves, which keeps its numba caches, loaded libraries and
    registrations. Its plain data are sent along, so that all agree even on unseeded random values.
    """
    sent, global_data = strip_driver_fields(experiment), {}
    if experiment.source is not None:
        sent = dataclasses.replace(sent, target=_fail_unloaded, load=None)
        global_data = study_file.get_global_data(experiment.source)
    stream = io.BytesIO()
    try:
        StudyPickler(stream, find_unimportable_modules(experiment)).dump((sent, global_data))
    except PICKLING_ERRORS as error:
        raise StudyError(
            f"The study cannot be sent to workers: {error}. Create that object inside the target "
            "or in load, or move the target to a module or study file, or use workers=0."
        ) from None
    return pickle.dumps((_create_runner, (experiment.source, stream.getvalue())))


def pack_factory_call(create_runner: Callable[..., TargetRunner], *arguments: Any) -> bytes:
    """Return a bundle with which each worker calls ``create_runner(*arguments)``."""
    return pickle.dumps((create_runner, arguments))


def unpack_runner(bundle: Any) -> TargetRunner:
    """Create the runner from the bytes of a bundle."""
    create_runner, arguments = pickle.loads(bundle)
    runner: TargetRunner = create_runner(*arguments)
    return runner


class StudyPickler(cloudpickle.Pickler):  # type: ignore[misc]
    """A pickler that keeps numba's disk cache, which a compiled function would otherwise lose.

    Parameters
    ----------
    by_value
        Modules whose functions and classes are pickled as code instead of by name.

    Attributes
    ----------
    modules
        The names of the modules that the pickle refers to, or that its functions may import.
    """

    def __init__(self, stream: IO[bytes], by_value: Sequence[ModuleType]) -> None:
        super().__init__(stream)
        self._by_value = by_value
        self.modules: set[str] = set()
        self._script_definitions: list[Any] = []

    def dump(self, obj: Any) -> None:
        """Write ``obj`` and its definitions from ``__main__``, for `load_study_pickle`."""
        with contextlib.ExitStack() as stack:
            for module in self._by_value:
                cloudpickle.register_pickle_by_value(module)
                stack.callback(cloudpickle.unregister_pickle_by_value, module)
            super().dump(obj)
            super().dump(list(self._script_definitions))  # the memo makes these references
        self.modules.difference_update(SCRIPT_MODULES)

    def reducer_override(self, obj: Any) -> Any:
        self._record_references(obj)
        if type(obj).__module__.startswith("numba.") and hasattr(obj, "py_func"):
            module, name = obj.py_func.__module__, obj.py_func.__name__
            if module == study_file.MODULE_NAME and sys.modules[module] in self._by_value:
                return obj.__reduce__()  # the node cannot import the file, nor cache beside it
            if _is_importable(module) and vars(sys.modules[module]).get(name) is obj:
                return _import_attribute, (module, name)
            if obj._cache.cache_path is not None:
                return _rebuild_with_cache, obj.__reduce__()
        return super().reducer_override(obj)

    def _record_references(self, obj: Any) -> None:
        if isinstance(obj, ModuleType):
            self.modules.add(obj.__name__)
        elif callable(obj) and isinstance(module := getattr(obj, "__module__", None), str):
            self.modules.add(module)
            if module != "__main__" or not isinstance(obj, FunctionType | type):
                return
            if vars(sys.modules[module]).get(obj.__qualname__) is obj:
                self._script_definitions.append(obj)
            if isinstance(obj, FunctionType):  # other modules are searched for imports as files
                self.modules.update(list_function_imports(obj))


def load_study_pickle(unpickler: pickle.Unpickler) -> Any:
    value, definitions = unpickler.load(), unpickler.load()
    # multiprocessing pickles a function by name, so the target's own pool must find it there.
    vars(sys.modules["__main__"]).update({item.__qualname__: item for item in definitions})
    return value


def find_unimportable_modules(experiment: Experiment) -> list[ModuleType]:
    """Return the experiment's modules that were loaded from a file which no import would find."""
    objects = [experiment.target, experiment.load, *map(type, experiment.instances[:1])]
    names = {getattr(item, "__module__", None) or "__main__" for item in objects} - {"__main__"}
    return [sys.modules[name] for name in names if name in sys.modules and not _is_importable(name)]


def _create_runner(source: Path | None, data: bytes) -> TargetRunner:
    loaded = None if source is None else study_file.load_study(source).experiment
    experiment, global_data = load_study_pickle(pickle.Unpickler(io.BytesIO(data)))
    if loaded is not None:
        vars(sys.modules[study_file.MODULE_NAME]).update(global_data)
        experiment = dataclasses.replace(experiment, target=loaded.target, load=loaded.load)
    return TargetRunner(experiment)


def _fail_unloaded(*arguments: Any) -> None:
    raise AssertionError("The worker must replace this placeholder with the study file's target.")


def _import_attribute(module: str, name: str) -> Any:
    return getattr(importlib.import_module(module), name)


def _rebuild_with_cache(rebuild: Any, arguments: tuple[Any, ...]) -> Any:
    function = rebuild(*arguments)
    function.enable_caching()
    return function


def _is_importable(module: str) -> bool:
    if module in SCRIPT_MODULES:
        return module == study_file.MODULE_NAME
    package = module.partition(".")[0]
    return any(finder.find_spec(package, None) for finder in sys.meta_path)
