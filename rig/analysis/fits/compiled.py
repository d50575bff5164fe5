"""Compiling plain functions with numba, into a cache on disk that cannot go stale.

numba checks only the file of the function that it caches, not those of the functions it calls. So
each compiled function is named after a digest of every function that goes into it. A name of
its own also means files of its own, which processes that compile at once cannot mix up.
"""

import hashlib
import inspect
from collections.abc import Callable, Iterator
from functools import cache
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numba
import numpy as np
from numba.extending import register_jitable

_NUMBERS = {
    "f8": numba.float64,
    "f4": numba.float32,
    "i8": numba.int64,
    "i1": numba.int8,
    "bool": numba.boolean,
}
_LOADED: dict[str, Callable[..., Any]] = {}


def compiled(function: Callable[..., Any], arguments: str, **options: Any) -> Callable[..., Any]:
    """Compile for arguments such as `f8[2] i1[1] i8 out[1]`: type and number of dimensions.

    `out` is an array of floats to write to. Other arrays are only read, and all are in C order.
    """
    parts = list(dict.fromkeys(_with_callees(function)))
    digest = hashlib.sha256(repr((arguments, options, [_essence(part) for part in parts])).encode())
    first = parts[0]
    name = f"{first.__name__}_{digest.hexdigest()[:16]}"
    # A worker is sent new copies of a model's functions with each task.
    if name not in _LOADED:
        for part in parts[1:]:
            _register(part)
        _LOADED[name] = _compile(first, name, arguments, options)
    return _LOADED[name]


def _compile(
    first: FunctionType, name: str, arguments: str, options: dict[str, Any]
) -> Callable[..., Any]:
    renamed = FunctionType(first.__code__, first.__globals__, name, None, first.__closure__)
    renamed.__qualname__ = name
    signature = tuple(_type(argument) for argument in arguments.split())
    jit: Any = numba.njit
    options |= {"nogil": True, "error_model": "numpy"}
    try:
        return jit([signature], cache=True, **options)(renamed)  # type: ignore[no-any-return]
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


def _essence(function: FunctionType) -> object:
    """All that decides what a function does, as loaded: its file may have changed since."""
    constants = [
        found.tobytes() if isinstance(found, np.ndarray) else found
        for found in _referred_to(function)
        if isinstance(found, int | float | str | tuple | np.ndarray)
    ]
    return function.__qualname__, _instructions(function.__code__), function.__defaults__, constants


def _instructions(code: CodeType) -> object:
    inner = [_instructions(one) if inspect.iscode(one) else one for one in code.co_consts]
    return code.co_code, code.co_names, code.co_varnames, inner


def _with_callees(function: Any) -> Iterator[FunctionType]:
    yield function
    for found in _referred_to(function):
        if isinstance(found, FunctionType) and found is not function:
            yield from _with_callees(found)


@cache
def _register(function: FunctionType) -> None:
    register: Any = register_jitable
    register(error_model="numpy")(function)
