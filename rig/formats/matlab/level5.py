"""Reading MATLAB's usual file format (`-v6`, `-v7`), which MathWorks calls Level 5.

scipy.io is not used: one changed byte can make its reader crash the interpreter.
"""

import math
import struct
import zlib
from functools import lru_cache
from pathlib import Path
from typing import Any

from rig.errors import InputError
from rig.formats.matlab import MAX_NUMBERS, Cells, Matrix, Struct

MAX_BYTES = 2**31  # of a variable, which is also MATLAB's own limit
MAX_NAME = 63

HEADER_BYTES = 128
VERSION_AND_ORDER = b"\x00\x01IM"
# The types of data elements, and the classes of arrays.
INT8, INT32, UINT32, DOUBLE, ARRAY, COMPRESSED, UTF16 = 1, 5, 6, 9, 14, 15, 17
CELL_CLASS, STRUCT_CLASS, CHAR_CLASS, DOUBLE_CLASS, _LAST_NUMBER_CLASS = 1, 2, 4, 6, 15
_FUNCTION_CLASS, _OBJECT_CLASS = 16, 17  # strings, dates and tables are objects
_COMPLEX = 0x800
_NUMBER_TYPES: dict[int, Any] = dict(
    zip((1, 2, 3, 4, 5, 6, 7, 9, 12, 13), "bBhHiIfdqQ", strict=True)
)
_TEXT_TYPES = {1: "latin-1", 2: "latin-1", 4: "utf-16-le", 16: "utf-8", 17: "utf-16-le"}
TAG = struct.Struct("<II")
# An array's tag, flags and two dimensions, and the tag of its name.
HEAD = struct.Struct("<12I")


def read_variables(path: Path) -> Struct[memoryview]:
    data = memoryview(path.read_bytes())
    if data[HEADER_BYTES - 4 : HEADER_BYTES] != VERSION_AND_ORDER:
        raise ValueError("its MATLAB header is not whole")
    variables, at = {}, HEADER_BYTES
    while at < len(data):
        kind, size = TAG.unpack_from(data, at)
        array, at = data[at : at + 8 + size], at + 8 + size
        if at > len(data):
            raise ValueError("it is cut short")
        if kind == COMPRESSED:
            array = _inflated(path, array[8:])
        if len(array) > 8 and (name := _Variable(array).name()):
            variables[name] = array
    return Struct(variables, lambda array: _Variable(array).value(0))


def _inflated(path: Path, packed: memoryview) -> memoryview:
    inflater = zlib.decompressobj()
    tag = inflater.copy().decompress(packed[:1024], TAG.size)
    if (size := TAG.unpack(tag)[1]) > MAX_BYTES:
        raise InputError(f"{path} has a variable above the limit of 2 GB; save it with -v7.3")
    array = inflater.decompress(packed, size + 64)
    if not inflater.eof:
        raise ValueError("its compressed data is cut short")
    return memoryview(array)


@lru_cache(maxsize=256)
def _field_names(packed: bytes, width: int) -> list[str]:
    return [
        packed[at : at + width].partition(b"\0")[0].decode() for at in range(0, len(packed), width)
    ]


class _Variable:
    """The bytes of one array, and of all the arrays inside it."""

    def __init__(self, data: memoryview) -> None:
        self._data = data

    def name(self) -> str:
        has_shape = self._data[16] != _OBJECT_CLASS
        return str(self._element(self._element(24)[2] if has_shape else 24)[1], "latin-1")

    def value(self, at: int) -> Any:
        kind, size = TAG.unpack_from(self._data, at)
        if kind != ARRAY:
            raise ValueError(f"no array at byte {at}")
        if not size:
            return []
        end = at + 8 + size
        _, _, _, _, flags, _, _, shape_bytes, rows, columns, name, name_bytes = HEAD.unpack_from(
            self._data, at
        )
        array_class = flags & 255
        if not 0 < array_class <= _LAST_NUMBER_CLASS:
            if array_class not in (_FUNCTION_CLASS, _OBJECT_CLASS):
                raise ValueError(f"an array of no known class at byte {at}")
            return None
        if shape_bytes == 8 and name == INT8 and not name_bytes:  # nearly always
            count, at = rows * columns, at + HEAD.size
        else:
            _, shape, at = self._element(at + 24)
            count, at = math.prod(shape.cast("i")), self._element(at)[2]
        if array_class >= DOUBLE_CLASS:
            if flags & _COMPLEX or count > MAX_NUMBERS:
                return None
            kind, content, _ = self._element(at)
            numbers = content.cast(_NUMBER_TYPES[kind]).tolist()
            if len(numbers) != count:
                raise ValueError(f"the array at byte {at} is not of its stated size")
            return numbers if rows in (0, 1, count) else Matrix(numbers, rows)
        if array_class == STRUCT_CLASS:
            return self._structs(at, count, end)
        if array_class == CELL_CLASS:
            return Cells(self._places(at, count, end), self.value)
        if array_class == CHAR_CLASS and rows <= 1:
            kind, content, _ = self._element(at)
            return str(content, _TEXT_TYPES.get(kind, "utf-32-le"), "replace")
        return None

    def _element(self, at: int) -> tuple[int, memoryview, int]:
        """Its type, its content, and where the next one starts."""
        kind, size = TAG.unpack_from(self._data, at)
        if kind >> 16:  # up to four bytes, kept in the tag itself
            return kind & 0xFFFF, self._data[at + 4 : at + 4 + (kind >> 16)], at + 8
        return kind, self._data[at + 8 : at + 8 + size], at + 8 + size + -size % 8

    def _places(self, at: int, count: int, end: int) -> list[int]:
        places = []
        while at < end:
            places.append(at)
            at += 8 + TAG.unpack_from(self._data, at)[1]
        if len(places) != count:
            raise ValueError(f"the array that ends at byte {end} is not of its stated size")
        return places

    def _structs(self, at: int, count: int, end: int) -> Struct[int] | Cells[int]:
        _, width, at = self._element(at)
        _, packed, at = self._element(at)
        names = _field_names(bytes(packed), width.cast("i")[0] or 1)
        places = self._places(at, count * len(names), end)

        def one(index: int) -> Struct[int]:
            own = places[index * len(names) : (index + 1) * len(names)]
            return Struct(dict(zip(names, own, strict=True)), self.value)

        return one(0) if count == 1 else Cells(range(count), one)
