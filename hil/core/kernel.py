"""The two decorators for compiled code. Neither allows fast-math, which would reorder sums and change digests."""

import contextlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile a hot loop on first use, and keep the result on disk."""
    compiled = numba.njit(error_model="numpy")(function)
    with contextlib.suppress(RuntimeError):  # Neither the installation nor the user's cache can be written.
        compiled.enable_caching()
    return cast(Function, compiled)


def has_an_empty_cache(compiled: Any) -> bool:
    """Whether a kernel could be kept on disk, and has never been."""
    folder, name = compiled.stats.cache_path, compiled.__name__
    return folder is not None and not any(Path(folder).glob(f"*.{name}-*.nbi"))


def subroutine(function: Function) -> Function:
    """Compile a function that only kernels call, and that allocates nothing.

    It needs no Python wrapper, which halves its compile time, and counts no references to its arrays.
    """
    options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "_nrt": False, "forceinline": True}
    return cast(Function, numba.njit(error_model="numpy", **options)(function))
