"""MATLAB's file formats, with no knowledge of what Bpod keeps in them.

A value that is read is a `str`, a `list` of numbers in MATLAB's column order, a `Mapping` for a
struct, `Cells` for a cell or struct array, or None for anything else. Structs and cells are read
only as they are used, so a file's analog traces and settings cost nothing.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Generic, TypeVar

MAX_NUMBERS = 5_000_000  # a larger array is a trace or an image, and reads as None

Place = TypeVar("Place")


class Matrix(list[float]):
    """Numbers in more than one row and more than one column."""

    def __init__(self, numbers: Sequence[float], rows: int) -> None:
        super().__init__(numbers)
        self.rows = rows


class Cells(Generic[Place]):
    def __init__(self, places: Sequence[Place], read: Callable[[Place], Any]) -> None:
        self._places, self._read = places, read

    def __len__(self) -> int:
        return len(self._places)

    def __iter__(self) -> Iterator[Any]:
        return map(self._read, self._places)


class Struct(Mapping[str, Any], Generic[Place]):
    def __init__(self, places: Mapping[str, Place], read: Callable[[Place], Any]) -> None:
        self._places, self._read = places, read

    def __getitem__(self, name: str) -> Any:
        return self._read(self._places[name])

    def __contains__(self, name: object) -> bool:
        return name in self._places

    def __iter__(self) -> Iterator[str]:
        return iter(self._places)

    def __len__(self) -> int:
        return len(self._places)

    def get(self, name: str, default: Any = None) -> Any:
        return self[name] if name in self._places else default  # a damaged field still raises

    def fields(self) -> Iterator[tuple[str, Any]]:
        """As `items`, in half the time."""
        return zip(self._places, map(self._read, self._places.values()), strict=True)
