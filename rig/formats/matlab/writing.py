"""Writing MATLAB's usual file format, which level5.py reads.

scipy.io takes seconds over a session's tens of thousands of small arrays. An array here is its
bytes or, once long, those bytes already compressed, so a large file is never whole in memory.
"""

import struct
import zlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain
from typing import TypeAlias

from rig.errors import InputError
from rig.formats.matlab.level5 import (
    ARRAY,
    CELL_CLASS,
    CHAR_CLASS,
    COMPRESSED,
    DOUBLE,
    DOUBLE_CLASS,
    HEAD,
    HEADER_BYTES,
    INT8,
    INT32,
    MAX_BYTES,
    STRUCT_CLASS,
    TAG,
    UINT32,
    UTF16,
    VERSION_AND_ORDER,
)

_PIECE_BYTES = 500_000
_LEVEL = 3
_ZLIB_HEADER = b"\x78\x5e"
_LAST_BLOCK = b"\x03\x00"  # empty, and marked as the stream's last


@dataclass(frozen=True)
class _Deflated:
    """Bytes as pieces of a deflate stream, each of which stands alone and can follow any other."""

    size: int
    pieces: list[bytes]

    def __len__(self) -> int:
        return self.size


Array: TypeAlias = bytes | _Deflated


def numbers(values: Sequence[float], columns: int | None = None) -> bytes:
    """A row of doubles, or a matrix whose values are given column by column."""
    columns = len(values) if columns is None else columns
    rows = len(values) // columns if columns else 0
    content = struct.pack(f"<II{len(values)}d", DOUBLE, 8 * len(values), *values)
    return _array(DOUBLE_CLASS, rows, columns, content)


def doubles(packed: bytes) -> bytes:
    """A row of doubles that are already little-endian bytes, as a long trace is."""
    return _array(DOUBLE_CLASS, bool(packed), len(packed) // 8, _element(DOUBLE, packed))


def text(value: str) -> bytes:
    encoded = value.encode("utf-16-le", "replace")
    return _array(CHAR_CLASS, bool(value), len(encoded) // 2, _element(UTF16, encoded))


def cells(items: Iterable[Array], count: int | None = None) -> Array:
    """A row of cells. Given their `count`, the items are made one at a time."""
    if count is None:
        items = list(items)
        count = len(items)
    return _container(CELL_CLASS, count, _joined(items))


def structs(names: Iterable[str], rows: Sequence[Iterable[Array]]) -> Array:
    """A row of structs that have the same fields."""
    content = chain([_packed_names(tuple(names))], chain.from_iterable(rows))
    return _container(STRUCT_CLASS, len(rows), _joined(content))


def one_struct(fields: Mapping[str, Array]) -> Array:
    return structs(fields, [fields.values()])


def file_of(name: str, fields: Mapping[str, Array], comment: str) -> bytes:
    """A compressed file that holds one struct."""
    content = _joined([_packed_names(tuple(fields)), *fields.values()])
    top = _head(STRUCT_CLASS, 1, 1, 0)[8:-8] + _element(INT8, name.encode())
    whole = _joined([TAG.pack(ARRAY, len(top) + len(content)), top, content])
    pieces = whole.pieces if isinstance(whole, _Deflated) else [_deflate(whole)]
    checksum = zlib.adler32(b"")
    for piece in pieces:
        checksum = zlib.adler32(zlib.decompressobj(-zlib.MAX_WBITS).decompress(piece), checksum)
    packed = b"".join([_ZLIB_HEADER, *pieces, _LAST_BLOCK, checksum.to_bytes(4, "big")])
    title = f"MATLAB 5.0 MAT-file, {comment}".encode().ljust(HEADER_BYTES - 12)
    return title + bytes(8) + VERSION_AND_ORDER + TAG.pack(COMPRESSED, len(packed)) + packed


def _joined(parts: Iterable[Array]) -> Array:
    pieces: list[bytes] = []
    waiting = bytearray()
    size = 0
    for part in parts:
        size += len(part)
        if isinstance(part, bytes):
            waiting += part
            if len(waiting) < _PIECE_BYTES:
                continue
        if waiting:
            pieces.append(_deflate(waiting))
            waiting.clear()
        if isinstance(part, _Deflated):
            pieces += part.pieces
        if size > MAX_BYTES:
            raise InputError("the session is too long for a .mat file's 2 GB; export to NWB")
    return _Deflated(size, [*pieces, _deflate(waiting)]) if pieces else bytes(waiting)


def _deflate(content: bytes | bytearray) -> bytes:
    deflater = zlib.compressobj(_LEVEL, wbits=-zlib.MAX_WBITS)
    return deflater.compress(content) + deflater.flush(zlib.Z_SYNC_FLUSH)


def _container(array_class: int, count: int, content: Array) -> Array:
    head = _head(array_class, 1, count, len(content))
    return head + content if isinstance(content, bytes) else _joined([head, content])


def _array(array_class: int, rows: int, columns: int, content: bytes) -> bytes:
    return _head(array_class, rows, columns, len(content)) + content


def _head(array_class: int, rows: int, columns: int, content_bytes: int) -> bytes:
    size = HEAD.size - 8 + content_bytes
    return HEAD.pack(ARRAY, size, UINT32, 8, array_class, 0, INT32, 8, rows, columns, INT8, 0)


def _element(kind: int, content: bytes) -> bytes:
    return TAG.pack(kind, len(content)) + content + bytes(-len(content) % 8)


@lru_cache(maxsize=256)
def _packed_names(names: tuple[str, ...]) -> bytes:
    width = max(map(len, names), default=0) + 1
    packed = b"".join(name.encode("ascii").ljust(width, b"\0") for name in names)
    return struct.pack("<HHi", INT32, 4, width) + _element(INT8, packed)
