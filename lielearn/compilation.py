"""How functions are compiled, and where the results are kept."""

import hashlib
import inspect
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, cast

import numba
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys
from numba.extending import register_jitable
from platformdirs import user_cache_dir

from lielearn import linking

_OPTIONS = {
    # Every liberty except "no NaN" and "no infinity", which would remove the checks for them.
    "fastmath": {"contract", "reassoc", "arcp", "nsz", "afn"},
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
}
_compiled_modules: set[str] = set()


class _Cache(FunctionCache):  # type: ignore[misc]
    """Numba's own imports all that a compiler needs before it loads, which doubles the wait."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        rtsys.initialize(context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile on first use, release the GIL while running, and keep the result on disk."""
    _compiled_modules.add(function.__module__)
    compiled = numba.njit(nogil=True, pipeline_class=linking.KernelCompiler, **_OPTIONS)(function)
    users_folder = numba.config.CACHE_DIR
    numba.config.CACHE_DIR = str(cache_folder(function.__module__))
    try:
        compiled._cache = _Cache(function)
    except RuntimeError:
        pass  # nowhere to write: compile in every process
    finally:
        numba.config.CACHE_DIR = users_folder
    return cast(Function, compiled)


def jitable[Function: Callable[..., Any]](function: Function) -> Function:
    """Leave a NumPy function as it is for Python callers, and let kernels call it too."""
    _compiled_modules.add(function.__module__)
    register = register_jitable(pipeline_class=linking.HelperCompiler, **_OPTIONS)
    return cast(Function, register(function))


def cache_folder(module_name: str) -> Path:
    """Where a module's kernels are kept: under `NUMBA_CACHE_DIR`, or the user's cache."""
    return Path(numba.config.CACHE_DIR or user_cache_dir("lielearn")) / _digest(module_name)


@cache
def _digest(module_name: str) -> str:
    """Hash a module with all that its kernels can call; Numba only watches the caller's file."""
    module = sys.modules[module_name]
    imported = {
        value.__name__ if inspect.ismodule(value) else getattr(value, "__module__", None)
        for value in vars(module).values()
    }
    callees = sorted(_compiled_modules & imported - {module_name})
    text = inspect.getsource(module) + "".join(map(_digest, callees))
    text += inspect.getsource(sys.modules[__name__]) + inspect.getsource(linking)
    return hashlib.sha256(text.encode()).hexdigest()[:16]
