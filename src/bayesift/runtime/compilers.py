"""Numba's compiler, without the work that kernels do not need.

Left to itself, Numba optimises every function twice and turns it into machine code, and then does all that again inside
each caller. Here that is done once, for the kernel as a whole, which nearly halves the wait on first use.
"""

from __future__ import annotations

from typing import Any

from llvmlite.binding import Linkage
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


class _KernelLibrary(JITCodeLibrary):
    def _optimize_final_module(self) -> None:
        """Without Numba's first round, which is there to prune reference counts."""
        passes, builder = self._codegen._module_pass_manager()
        passes.run(self._final_module, builder)


class _RoutineLibrary(_KernelLibrary):
    def _optimize_final_module(self) -> None:
        """Sets the code aside for its callers, and leaves nothing to turn into machine code."""
        self._shared_module = self._final_module.clone()
        for own, shared in zip(self._final_module.functions, self._shared_module.functions, strict=True):
            # The optimiser may change an internal function's arguments, so kernels must not share one by name.
            if not own.is_declaration and own.linkage != Linkage.internal:
                own.linkage, shared.linkage = "internal", "linkonce_odr"
        # Nothing here calls the functions, so this removes them.
        super()._optimize_final_module()


class KernelCompiler(Compiler):
    library_class: type = _KernelLibrary

    def compile_extra(self, function: Any) -> Any:
        self.state.library = self.library_class(self.state.targetctx.codegen(), function.__qualname__)
        self.state.library.enable_object_caching()
        return super().compile_extra(function)


class RoutineCompiler(KernelCompiler):
    """For a function that only kernels call."""

    library_class = _RoutineLibrary
