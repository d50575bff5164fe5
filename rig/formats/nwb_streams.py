"""A session's streams as NWB time series: one for each column, sharing their times."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from pynwb import H5DataIO, TimeSeries

from rig.formats import exporting
from rig.formats.readers.nwb import STREAM_MARK
from rig.formats.session import SessionTables

_UNITS = {"v": "volts", "deg": "degrees", "s": "seconds"}
_MEANINGS = {
    "position_deg": "How far the wheel has turned in all. It holds until the next sample.",
    "from_zero_deg": "The wheel's angle since it was last zeroed, as its thresholds see it.",
}


def time_series(session: SessionTables) -> Iterator[Any]:
    """A series named STREAM_COLUMN for each column of each stream that has rows."""
    taken: set[str] = set()
    for stream, table in session.streams.items():
        if table.empty:
            continue
        timing = _timing(table["time_s"])
        for column in map(str, table.columns[1:]):
            name = f"{stream}_{column}".replace("/", "_").replace(":", "_")
            while name in taken:
                name += "_"
            taken.add(name)
            series = TimeSeries(
                name=name,
                data=_packed(table[column]),
                unit=_UNITS.get(column.rpartition("_")[2], "n.a."),
                description=_MEANINGS.get(column, f"The input {column} of the device {stream}."),
                comments=STREAM_MARK + exporting.as_json([stream, column]),
                **timing,
            )
            yield series
            if "timestamps" in timing:
                timing = {"timestamps": series}


def _timing(times_s: "pd.Series[float]") -> dict[str, Any]:
    """NWB wants a rate wherever one would do."""
    steps_s = np.diff(times_s.to_numpy()).round(9)
    if len(steps_s) and steps_s[0] > 0 and (steps_s == steps_s[0]).all():
        return {"starting_time": float(times_s.iloc[0]), "rate": 1 / float(steps_s[0])}
    return {"timestamps": _packed(times_s)}


def _packed(column: "pd.Series[float]") -> Any:
    return H5DataIO(column.to_numpy(), compression="gzip", compression_opts=1, shuffle=True)
