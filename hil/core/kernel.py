"""The decorators for compiled code.

Compiled code allocates nothing: the caller passes in the arrays to fill. So the code needs no reference counting, and
compiles in little more than half the time. Fast-math is off, because it would reorder sums and change digests.
"""

import contextlib
import fcntl
import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache
from numba.core.compiler_lock import global_compiler_lock

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}


def kernel(function: Function) -> Function:
    """Compile a hot loop on first use, and keep the result on disk. It releases the GIL, so other threads go on."""
    return _cached(numba.njit(**_OPTIONS, nogil=True)(function))  # type: ignore[no-any-return]


class _KernelCache(FunctionCache):  # type: ignore[misc]
    """Loads a kernel without first importing numba's compiler, which would take a quarter of a run's start.

    Code that allocates would need the runtime that this import sets up. Kernels do not.
    """

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        with self._guard_against_spurious_io_errors():
            return self._load_overload(sig, target_context)


def _cached(compiled: Any) -> Any:
    with contextlib.suppress(RuntimeError):  # Neither the installation nor the user's cache can be written.
        compiled._cache = _KernelCache(compiled.py_func)
        compiled.compile = functools.partial(_compile_once, compiled, compiled.compile)
    return compiled


def _compile_once(compiled: Any, load_or_compile: Callable[[Any], Any], signature: Any) -> Any:
    """If another process is compiling the kernel for the first time, wait for its result."""
    if not has_an_empty_cache(compiled):
        return load_or_compile(signature)
    path = Path(compiled.stats.cache_path, f"{compiled.__module__}.{compiled.__name__}.lock")
    with global_compiler_lock, path.open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        return load_or_compile(signature)


def has_an_empty_cache(compiled: Any) -> bool:
    """True if the kernel has a cache folder, and has never been stored there."""
    folder = compiled.stats.cache_path
    name = compiled.__name__
    return folder is not None and not any(Path(folder).glob(f"*.{name}-*.nbi"))


def subroutine(function: Function) -> Function:
    """Compile a function that only kernels call. It needs no Python wrapper, which halves its compile time."""
    return cast(Function, numba.njit(**_OPTIONS, no_cpython_wrapper=True, forceinline=True)(function))


def inlined(function: Function) -> Function:
    """A subroutine that returns a slice of an array. Without reference counting, only inlined code can do that."""
    return cast(Function, numba.njit(**_OPTIONS, inline="always")(function))
