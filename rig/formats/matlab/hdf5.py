"""Reading MATLAB's 7.3 format, which is HDF5 with a `MATLAB_class` on each object.

It uses h5py's low-level interface, which is several times faster on many small objects.
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from h5py import h5a, h5d, h5o, h5r, h5s, h5t
from numpy.typing import NDArray

from rig.formats.matlab import MAX_NUMBERS, Cells, Matrix, Struct


@contextmanager
def open_variables(path: Path) -> Iterator[Struct[bytes]]:
    with h5py.File(path, "r", locking=False) as file:
        names = {name: name.encode() for name in file if not name.startswith("#")}
        yield Struct(names, partial(_member, file.id))


def _member(group: Any, name: bytes) -> Any:
    return _value(h5o.open(group, name))


def _referred(anywhere: Any, reference: Any) -> Any:
    return _value(h5r.dereference(reference, anywhere))


def _value(item: Any) -> Any:
    if not isinstance(item, h5d.DatasetID):
        return None if h5a.exists(item, b"MATLAB_sparse") else _structs(item)
    shape, kind = item.shape, item.get_type().get_class()
    count = math.prod(shape)
    if count > MAX_NUMBERS or kind not in (h5t.FLOAT, h5t.INTEGER, h5t.REFERENCE):
        return None
    if kind == h5t.REFERENCE:
        return Cells(_references(item), partial(_referred, item))
    values = _read(item, np.empty(shape, float), h5t.NATIVE_DOUBLE)
    if kind == h5t.INTEGER:
        is_text = h5py.Dataset(item).attrs.get("MATLAB_class") in (b"char", "char")
        if h5a.exists(item, b"MATLAB_empty"):  # its content is then its shape
            return "" if is_text else []
        if h5a.exists(item, b"MATLAB_object_decode"):
            return None
        if is_text:
            return values.astype("<u2").tobytes().decode("utf-16-le", "replace")
    return values.tolist() if count in shape else Matrix(values.tolist(), rows=shape[-1])


def _read(dataset: Any, into: NDArray[Any], as_type: Any = None) -> NDArray[Any]:
    """HDF5 has the dimensions reversed, so its row order is MATLAB's column order."""
    dataset.read(h5s.ALL, h5s.ALL, into, as_type)
    return into.ravel()


def _references(dataset: Any) -> list[Any]:
    return list(_read(dataset, np.empty(dataset.shape, h5py.ref_dtype)))


def _structs(group: Any) -> Struct[bytes] | Cells[int]:
    members: list[bytes] = []
    group.links.iterate(members.append)
    names = {name.decode(): name for name in members}
    if not members or h5a.exists(group, b"MATLAB_class", obj_name=members[0]):
        return Struct(names, partial(_member, group))
    # In an array of structs, each field is a list of references with no class of its own.
    fields = {name: _references(h5o.open(group, member)) for name, member in names.items()}

    def one(index: int) -> Struct[Any]:
        own = {name: references[index] for name, references in fields.items()}
        return Struct(own, partial(_referred, group))

    return Cells(range(min(map(len, fields.values()))), one)
