"""Compiling plain functions with numba, into a cache on disk that cannot go stale.

numba checks only the file of the function that it caches, not those of the functions it calls. So
each compiled function is named after a digest of every source file that goes into it. A name of
its own also means files of its own, which processes that compile at once cannot mix up.
"""

import hashlib
import inspect
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

import numba
from numba.extending import register_jitable

_NUMBERS = {"f8": numba.float64, "i8": numba.int64, "i1": numba.int8, "bool": numba.boolean}


def compiled(function: Callable[..., Any], arguments: str, **options: Any) -> Callable[..., Any]:
    """Compile for arguments such as `f8[2] i1[1] i8 out[1]`: type and number of dimensions.

    `out` is an array of floats to write to. Other arrays are only read, and all are in C order.
    """
    parts = list(dict.fromkeys(_with_callees(function)))
    for part in parts[1:]:
        _register(part)
    digest = hashlib.sha256(repr((arguments, options, [p.__qualname__ for p in parts])).encode())
    try:
        for path in sorted({inspect.getfile(part) for part in parts}):
            digest.update(Path(path).read_bytes())
        digest.update(repr([list(_constants(part)) for part in parts]).encode())
        can_cache = all(part.__closure__ is None for part in parts[1:])
    except OSError:  # typed at a prompt
        can_cache = False
    first = parts[0]
    name = f"{first.__name__}_{digest.hexdigest()[:16]}"
    renamed = FunctionType(first.__code__, first.__globals__, name, None, first.__closure__)
    renamed.__qualname__ = name
    signature = tuple(_type(argument) for argument in arguments.split())
    jit: Any = numba.njit
    options |= {"nogil": True, "error_model": "numpy"}
    try:
        return jit([signature], cache=can_cache, **options)(renamed)  # type: ignore[no-any-return]
    except (RuntimeError, OSError):  # nowhere to write a cache
        return jit([signature], **options)(renamed)  # type: ignore[no-any-return]


def _type(argument: str) -> Any:
    kind, _, dimensions = argument.rstrip("]").partition("[")
    number = _NUMBERS.get(kind, numba.float64)
    if not dimensions:
        return number
    array: Any = numba.types.Array
    return array(number, int(dimensions), "C", readonly=kind != "out")


def _referred_to(function: FunctionType) -> Iterator[object]:
    codes = [function.__code__, *filter(inspect.iscode, function.__code__.co_consts)]
    names = [name for code in codes for name in code.co_names]
    yield from (cell.cell_contents for cell in function.__closure__ or ())
    for name in names:
        found = function.__globals__.get(name)
        yield found
        if isinstance(found, ModuleType) and found.__name__.startswith("rig."):
            yield from (getattr(found, attribute, None) for attribute in names)


def _constants(function: FunctionType) -> Iterator[object]:
    return (found for found in _referred_to(function) if isinstance(found, int | float))


def _with_callees(function: Any) -> Iterator[FunctionType]:
    yield function
    for found in _referred_to(function):
        if isinstance(found, FunctionType) and found is not function:
            yield from _with_callees(found)


@cache
def _register(function: FunctionType) -> None:
    register: Any = register_jitable
    register(error_model="numpy")(function)
