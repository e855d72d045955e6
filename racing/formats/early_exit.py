"""Calling a function only until it can no longer use one of its arguments."""

import dis
import functools
import sys
from collections import defaultdict
from collections.abc import Callable
from types import CodeType, FrameType
from typing import Any

_COMPREHENSIONS = {"<listcomp>", "<setcomp>", "<dictcomp>", "<genexpr>"}
_CALLS = ("CALL", "CALL_KW", "CALL_FUNCTION_EX")
_NO_FALL_THROUGH = ("RETURN_VALUE", "RETURN_CONST", "RAISE_", "RERAISE", "JUMP_")


class _EarlyExit(BaseException):
    """Not an `Exception`, which the function may catch."""


def call_until_last_use(
    call: Callable[[], object], argument: object, ignored_attributes: frozenset[str]
) -> bool:
    """Run ``call()`` until no reachable code uses ``argument``. Return whether that was early.

    Reading one of ``ignored_attributes`` is no use. While another reference to ``argument``
    exists, such as an alias or an attribute, the call continues.
    """
    tracers: dict[FrameType | None, _FrameTracer] = {}

    def trace_call(frame: FrameType, event: str, _: Any) -> Any:
        code, caller = frame.f_code, tracers.get(frame.f_back)
        is_candidate = not tracers or (caller is not None and caller.is_at_last_use(frame.f_back))
        if not is_candidate or frame.f_globals.get("__name__") == type(argument).__module__:
            return None
        names = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
        if (name := next((n for n in names if frame.f_locals.get(n) is argument), None)) is None:
            return None
        frame.f_trace_opcodes = True
        tracers[frame] = _FrameTracer(argument, _find_live_offsets(code, name, ignored_attributes))
        return tracers[frame]

    previous = sys.gettrace()
    sys.settrace(trace_call)
    try:
        call()
    except _EarlyExit:
        return True
    finally:
        sys.settrace(previous)
    return False


class _FrameTracer:
    def __init__(self, argument: object, live_offsets: frozenset[int]) -> None:
        self._argument, self._live_offsets = argument, live_offsets
        self._initial_references: int | None = None
        self._is_aliased = False

    def __call__(self, frame: FrameType, event: str, _: Any) -> "_FrameTracer":
        references = sys.getrefcount(self._argument)
        self._initial_references = self._initial_references or references
        is_aliased = references > self._initial_references
        if event == "line":
            self._is_aliased = is_aliased
        is_running = event in ("line", "opcode")
        if is_running and not is_aliased and frame.f_lasti not in self._live_offsets:
            raise _EarlyExit
        return self

    def is_at_last_use(self, frame: Any) -> bool:
        """Return whether the call that ``frame`` is making is its last use of the argument."""
        offsets = (i.offset for i in _list_instructions(frame.f_code) if i.offset > frame.f_lasti)
        return not self._is_aliased and next(offsets, None) not in self._live_offsets


@functools.lru_cache
def _list_instructions(code: CodeType) -> list[dis.Instruction]:
    return list(dis.get_instructions(code))


@functools.lru_cache
def _find_live_offsets(code: CodeType, name: str, ignored: frozenset[str]) -> frozenset[int]:
    """Return the offsets of the instructions from which a use of a variable is reachable."""
    instructions = _list_instructions(code)
    closures = [c for c in code.co_consts if isinstance(c, CodeType) and name in c.co_freevars]
    if any(closure.co_name not in _COMPREHENSIONS for closure in closures):  # callable at any time
        return frozenset(i.offset for i in instructions)
    predecessors, pending = defaultdict(list), []
    for index, item in enumerate(instructions[:-1]):
        following = instructions[index + 1]
        if item.opcode in dis.hasjrel:
            predecessors[item.argval].append(item.offset)
        if not item.opname.startswith(_NO_FALL_THROUGH) or "_IF_" in item.opname:
            predecessors[following.offset].append(item.offset)
        variables = item.argval if isinstance(item.argval, tuple) else (item.argval,)
        if item.opcode not in (*dis.haslocal, *dis.hasfree) or name not in variables:
            continue
        if following.opname not in ("LOAD_ATTR", "LOAD_METHOD") or following.argval not in ignored:
            # A use lasts until the call that consumes it; for a generator, that is an outer one.
            calls = [i for i in instructions[index:] if i.opname in _CALLS and _encloses(i, item)]
            is_closure = closures and following.opname in ("BUILD_TUPLE", item.opname)
            pending += [i.offset for i in [item, *(calls if is_closure else calls[:1])]]
    live = set()
    while pending:
        if (offset := pending.pop()) not in live:
            live.add(offset)
            pending += predecessors[offset]
    # A raise statement that is reached must run, so that the call does not count as complete.
    raises = [i for i in instructions if i.opname == "RAISE_VARARGS"]
    return frozenset(live | {i.offset for r in raises for i in instructions if _encloses(r, i)})


def _encloses(outer: dis.Instruction, inner: dis.Instruction) -> bool:
    a, b = ([number or 0 for number in i.positions or [0] * 4] for i in (outer, inner))
    return a[::2] <= b[::2] and b[1::2] <= a[1::2]  # (line, column) of the starts and the ends
