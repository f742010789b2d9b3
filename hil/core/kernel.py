"""The two decorators for compiled code. Neither allows fast-math, which would reorder sums and change digests."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile a hot loop on first use, and keep the result on disk."""
    return cast(Function, numba.njit(cache=True, error_model="numpy")(function))


def subroutine(function: Function) -> Function:
    """Compile a function that only kernels call, and that allocates nothing.

    It needs no Python wrapper, which halves its compile time, and counts no references to its arrays.
    """
    options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "_nrt": False, "forceinline": True}
    return cast(Function, numba.njit(error_model="numpy", **options)(function))
