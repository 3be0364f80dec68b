"""A Numba pipeline that leaves machine code to the outermost function.

Numba optimises and assembles every function together with all that it calls, so code eight calls deep is
compiled eight times. Our kernels are only ever linked into a driver, which does that work once.
"""

from functools import cache
from typing import Any

from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


class _LinkedOnly(JITCodeLibrary):  # type: ignore[misc]
    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalize_dynamic_globals()
        self._finalized = True


@cache
def _announce() -> None:
    from rich.console import Console

    if (console := Console(stderr=True)).is_terminal:
        console.print("Compiling. This can take half a minute, and built-in policies need it only once.")


class Deferred(Compiler):  # type: ignore[misc]
    def compile_extra(self, function: Any) -> Any:
        _announce()
        state = self.state
        state.flags.no_compile = True
        state.library = _LinkedOnly(state.targetctx.codegen(), function.__qualname__)
        result = super().compile_extra(function)
        # Numba files a function's code under its own built-in entry point.
        never_called = object().__sizeof__
        state.targetctx.insert_user_function(never_called, result.fndesc, [result.library])
        return result._replace(entry_point=never_called)
