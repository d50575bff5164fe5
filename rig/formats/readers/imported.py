"""What the readers of other programs' files share: gathering rows, and making Rig's tables."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from hashlib import blake2b
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from rig.formats.session import WATER_COLUMNS, SessionTables, Source
from rig.formats.settings import SavedSettings
from rig.text import first_few

_OWN_COLUMNS = ("trial", "start_s", "end_s")  # a file's value of such a name is kept under another
_MOST_NAMED = 12
_DECIMALS = 6  # a board's finest clock counts microseconds


@dataclass
class Timed:
    """Events or state visits, as columns. An event has no end."""

    trials: list[int] = field(default_factory=list)
    names: list[str] = field(default_factory=list)
    starts_s: list[float] = field(default_factory=list)
    ends_s: list[float] = field(default_factory=list)

    def close_trial(self, trial: int) -> None:
        """Give this number to the rows added since the last call."""
        self.trials += [trial] * (len(self.names) - len(self.trials))


@dataclass
class Gathered:
    """A session as it is read. The times of events and states count from their trial's start."""

    events: Timed = field(default_factory=Timed)
    states: Timed = field(default_factory=Timed)
    starts_s: dict[int, float] = field(default_factory=dict)  # of every trial, finished or not
    ends_s: dict[int, float] = field(default_factory=dict)  # of finished trials; NaN if unknown
    values: dict[str, ArrayLike] = field(default_factory=dict)  # one for each finished trial
    info: dict[str, Any] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    read_settings: Callable[[], SavedSettings] = SavedSettings

    def session(self, path: Path, source: Source) -> SessionTables:
        events = self._in_order(self.events, {"time_s": self.events.starts_s}, "event")
        times = {"start_s": self.states.starts_s, "end_s": self.states.ends_s}
        states = self._in_order(self.states, times, "state")
        numbers = np.array(list(self.ends_s), np.int64)
        starts_s = self._starts_of(numbers)
        ends_s = np.array(list(self.ends_s.values()), float)
        if np.isnan(ends_s).any():  # a trial ends with its last state, or failing that its event
            last_s = pd.concat(
                [states.groupby("trial")["end_s"].max(), events.groupby("trial")["time_s"].max()]
            )
            last = last_s.groupby(level=0).max().reindex(numbers).to_numpy(float)
            ends_s = np.where(np.isnan(ends_s), np.fmax(last, starts_s), ends_s)
        values = {f"saved_{n}" if n in _OWN_COLUMNS else n: self.values[n] for n in self.values}
        session = imported_session(
            path,
            source,
            self.info,
            trials_table(numbers, starts_s, ends_s, values),
            events[["time_s", "trial", "event"]],
            states,
            state_names=tuple(dict.fromkeys(self.states.names)),
            notes=self.notes,
        )
        return replace(session, read_settings=self.read_settings)

    def _starts_of(self, trials: NDArray[np.int64]) -> NDArray[np.float64]:
        return np.asarray(pd.Series(self.starts_s, dtype=float).reindex(trials), float)

    def _in_order(self, rows: Timed, times: Mapping[str, list[float]], what: str) -> pd.DataFrame:
        """On the session's clock, without the rows that stand for states never visited."""
        trials = np.array(rows.trials, np.int64)
        zero_s = self._starts_of(trials)
        with np.errstate(all="ignore"):
            columns = {key: rounded(zero_s + np.array(each, float)) for key, each in times.items()}
        keys = list(columns.values())
        order = np.lexsort([*reversed(keys), trials])
        order = order[np.isfinite(keys[0][order])]
        names = np.array(rows.names, object)[order]
        timed = {key: each[order] for key, each in columns.items()}
        return pd.DataFrame({"trial": trials[order], what: names, **timed})


def listing(names: Iterable[str]) -> str:
    """Names for a note, which stays one short line."""
    return first_few([name[:60] for name in dict.fromkeys(names)], _MOST_NAMED)


def value_column(cells: Sequence[object]) -> NDArray[Any]:
    """Numbers, with NaN for None, or else texts."""
    if any(isinstance(cell, str) for cell in cells):
        return np.array(cells, object)
    return np.array(cells, float)


def rounded(times_s: ArrayLike) -> NDArray[np.float64]:
    with np.errstate(all="ignore"):  # a damaged time may be any number
        return np.round(np.asarray(times_s, float), _DECIMALS)


def trials_table(
    numbers: ArrayLike, starts_s: ArrayLike, ends_s: ArrayLike, values: Mapping[str, ArrayLike]
) -> pd.DataFrame:
    """The columns that every session has, then the file's own. What it cannot tell is NaN."""
    starts_s, ends_s = rounded(starts_s), rounded(ends_s)
    gaps_ms = np.round(1000 * (starts_s - np.concatenate([starts_s[:1], ends_s[:-1]])), 3)
    times = {"trial": numbers, "start_s": starts_s, "end_s": ends_s}
    others = {"water_ul": np.nan, "gap_ms": gaps_ms, "waited_ms": np.nan}
    return pd.DataFrame({**times, **others, **values, **times})


def imported_session(
    path: Path,
    source: Source,
    info: Mapping[str, Any],
    trials: pd.DataFrame,
    events: pd.DataFrame,
    states: pd.DataFrame,
    water: pd.DataFrame | None = None,
    *,
    state_names: tuple[str, ...] = (),
    notes: Sequence[str] = (),
) -> SessionTables:
    went_back = trials["trial"][trials["start_s"].diff() < 0].tolist()
    notes = [*notes, *(f"The clock goes back at trial {trial}." for trial in went_back[:1])]
    times_s = np.concatenate([trials["start_s"], trials["end_s"], events["time_s"]])
    times_s = times_s[np.isfinite(times_s)]
    known = len(trials) and trials["water_ul"].notna().all()
    # The same whenever this file is read, and kept by its exports.
    content = [pd.util.hash_pandas_object(each).to_numpy().tobytes() for each in (trials, states)]
    summary = {
        "id": blake2b(b"".join([os.fsencode(path.name), *content]), digest_size=8).hexdigest(),
        **dict.fromkeys(("subject", "protocol", "started", "end_reason")),
        "simulated": False,
        "trials": len(trials),
        "water_ul": round(float(trials["water_ul"].sum()), _DECIMALS) if known else None,
        "duration_s": round(float(np.ptp(times_s)), _DECIMALS) if len(times_s) else 0.0,
    }
    return SessionTables(
        path,
        summary | dict(info),
        trials,
        events,
        states,
        pd.DataFrame(columns=list(WATER_COLUMNS), dtype=float) if water is None else water,
        source=source,
        state_names=state_names,
        notes=tuple(notes),
    )
