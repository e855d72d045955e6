"""Compilation of a kernel to LLVM IR only, for linking into the kernels that call it.

By default numba gives every callee a Python wrapper, optimises it, emits its machine code and
caches it, and then repeats the optimisation and the emission in each caller up the call tree.
"""

# numba's extension points carry no annotations.
# mypy: allow-untyped-calls, allow-untyped-decorators

from contextlib import suppress
from itertools import chain
from typing import Any

from numba.core import codegen, compiler, errors, types
from numba.core.compiler_machinery import register_pass
from numba.core.registry import CPUDispatcher
from numba.core.typed_passes import NativeLowering, NopythonRewrites

_RUNTIME_SYMBOL_PREFIXES = ("Py", "numba_gil", codegen.RuntimeLinker.PREFIX)


class CalleeDispatcher(CPUDispatcher):
    """The dispatcher that stands for `kernel` inside other kernels; Python cannot call it."""

    def __init__(self, kernel: Any) -> None:
        super().__init__(kernel.py_func, kernel.locals, kernel.targetoptions, _CalleeCompiler)

    def get_call_template(self, args: Any, kws: Any) -> Any:
        # numba would compile once for each constant argument; LLVM propagates constants anyway.
        general_args = tuple(map(_generalize_type, args))
        general_kws = {name: _generalize_type(value) for name, value in dict(kws).items()}
        if (general_args, general_kws) != (tuple(args), dict(kws)):
            with suppress(errors.NumbaError):  # The kernel may require a literal.
                return super().get_call_template(general_args, general_kws)
        return super().get_call_template(args, kws)

    def add_overload(self, cres: Any) -> None:
        self.overloads[tuple(cres.signature.args)] = cres


def _generalize_type(numba_type: Any) -> Any:
    is_constant = isinstance(numba_type, types.IntegerLiteral | types.BooleanLiteral)
    return numba_type.literal_type if is_constant else numba_type


class _CalleeCompiler(compiler.Compiler):
    def define_pipelines(self) -> Any:
        pipeline = compiler.DefaultPassBuilder.define_nopython_pipeline(self.state)
        pipeline.passes = [
            (_CalleeLowering if step is NativeLowering else step, description)
            for step, description in pipeline.passes
            # This pass fuses array expressions, which cannot be used without allocation.
            if step is not NopythonRewrites or self.state.flags.nrt
        ]
        pipeline.finalize()
        return [pipeline]


@register_pass(mutates_CFG=True, analysis_only=False)
class _CalleeLowering(NativeLowering):
    _name = "kernel_callee_lowering"

    def run_pass(self, state: Any) -> bool:
        context = state.targetctx
        state.flags.no_compile = state.flags.no_cpython_wrapper = True
        state.library = library = _CalleeLibrary(context.codegen(), state.func_id.func_qualname)
        super().run_pass(state)
        library.finalize()
        descriptor = state.cr.fndesc
        if library.needs_machine_code():
            context.codegen().set_env(descriptor.env_name, state.cr.env)
        # `cfunc` is the key under which callers look up the implementation.
        context.insert_user_function(descriptor, descriptor, [library])
        state.cr = state.cr._replace(cfunc=descriptor)
        return True


class _CalleeLibrary(codegen.JITCodeLibrary):
    def needs_machine_code(self) -> bool:
        """Return whether the code uses Python objects or mutual recursion, which need addresses."""
        symbols = chain(self._final_module.functions, self._final_module.global_variables)
        return any(symbol.name.startswith(_RUNTIME_SYMBOL_PREFIXES) for symbol in symbols)

    def _optimize_final_module(self) -> None:
        """Leave module-level optimisation to the outermost caller."""

    def _finalize_final_module(self) -> None:
        if self.needs_machine_code():
            super()._finalize_final_module()
        else:
            self._finalize_dynamic_globals()
            self._finalized = True
