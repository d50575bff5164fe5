"""Sheets and pandas tables behind the same few methods, so that both are read by one code."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

import numpy as np
from numpy.typing import NDArray

from rig.errors import InputError
from rig.formats.tables.sheets import Sheet

if TYPE_CHECKING:
    import pandas as pd

Floats: TypeAlias = NDArray[np.float64]
Codes: TypeAlias = NDArray[np.int8]
Indices: TypeAlias = NDArray[np.int64]


@dataclass(frozen=True)
class TextTable:
    """A sheet, as a table of columns."""

    sheet: Sheet

    @property
    def name(self) -> str:
        return str(self.sheet.path)

    @property
    def header(self) -> Sequence[str]:
        return self.sheet.header

    def find(self, *names: str) -> str | None:
        return self.sheet.find(*names)

    def where(self, row: int) -> str:
        return self.sheet.where(row)

    def labels(self, header: str) -> tuple[list[str], Indices]:
        """A column's different values, and which of them each row has."""
        cells = self.sheet.texts(header)
        places = {cell: place for place, cell in enumerate(dict.fromkeys(cells))}
        return list(places), np.fromiter(map(places.__getitem__, cells), np.int64, len(cells))

    def numbers(self, header: str, unit: str = "", factor: float = 1.0) -> Floats:
        """A column in the base `unit`, which `factor` turns its bare numbers into."""
        return np.array(self.sheet.scaled(header, unit, factor), dtype=float)


@dataclass(frozen=True, eq=False)
class FrameTable:
    """A pandas table, with the same methods as `TextTable`."""

    frame: "pd.DataFrame"
    name: str

    @property
    def header(self) -> Sequence[str]:
        return [str(column) for column in self.frame.columns]

    def find(self, *names: str) -> str | None:
        return Sheet(Path(self.name), tuple(self.header), [], []).find(*names)

    def where(self, row: int) -> str:
        return f"{self.name}, row {row + 1}"

    def labels(self, header: str) -> tuple[list[str], Indices]:
        column = self.frame.iloc[:, self.header.index(header)]
        places, values = column.factorize(use_na_sentinel=False)
        return [str(value).strip() for value in values], places.astype(np.int64)

    def numbers(self, header: str, unit: str = "", factor: float = 1.0) -> Floats:
        column = self.frame.iloc[:, self.header.index(header)]
        try:
            if column.dtype.kind == "m" and unit == "s":
                return np.asarray(column.dt.total_seconds(), float)
            return np.asarray(column.to_numpy(float, na_value=np.nan) / (1 / factor))
        except (TypeError, ValueError) as error:
            raise InputError(f"{self.name}: {header} must hold numbers: {error}") from None


AnyTable: TypeAlias = TextTable | FrameTable
