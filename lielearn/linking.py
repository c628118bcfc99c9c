"""Compile a helper once, as part of each kernel that calls it.

Left alone, Numba optimises every helper and makes machine code of it, and then does both again for
each caller. A kernel may also call one build of a helper when fresh and another when loaded from
the cache, and the two round differently.
"""

from collections.abc import Callable
from typing import Any, ClassVar

from llvmlite.binding import Linkage
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


class _KernelCode(JITCodeLibrary):  # type: ignore[misc]
    """Keeps its copies of the helpers to itself."""

    def _optimize_final_module(self) -> None:
        for function in self._final_module.functions:
            if function.linkage == Linkage.linkonce_odr and function.name.startswith("_ZN"):
                # Not `internal`: the JIT would give that symbol to other code, though the
                # optimiser may have changed how it is called.
                function.linkage = Linkage.private
        super()._optimize_final_module()


class _HelperCode(JITCodeLibrary):  # type: ignore[misc]
    """Offers its source to callers, and makes no machine code."""

    def _optimize_final_module(self) -> None:
        self._shared_module = self._final_module.clone()
        for function in self._shared_module.functions:
            if not function.is_declaration and function.linkage == Linkage.external:
                function.linkage = Linkage.linkonce_odr
        for function in self._final_module.functions:
            if not function.is_declaration:
                function.linkage = Linkage.available_externally


class KernelCompiler(Compiler):  # type: ignore[misc]
    code: ClassVar[type] = _KernelCode

    def compile_extra(self, function: Callable[..., Any]) -> Any:
        self.state.library = self.code(self.state.targetctx.codegen(), function.__qualname__)
        self.state.library.enable_object_caching()
        return super().compile_extra(function)


class HelperCompiler(KernelCompiler):
    code = _HelperCode
