"""From a session's time to a recorder's, and back."""

import tempfile
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import orjson
from numpy.typing import ArrayLike
from scipy.interpolate import make_lsq_spline

from rig.errors import InputError, suggest
from rig.files import sheet_text
from rig.formats.session import BOX_TABLES, SessionTables
from rig.formats.sync.matching import NoMatch, NothingFits, Times, match, nearest
from rig.task.compiling.timers import SYNC_PULSE_S
from rig.task.wiring import SYNC_EVENT

FORMAT = 1
TOLERANCE_S = 0.002
MOST_TOLERANCE_S = 0.02
_LEAST_PER_PIECE = 30
_CYCLE_S = 0.0001


@dataclass(frozen=True, eq=False)
class Stretch:
    """A part of a session with no break in its clock. Between knots the map is a straight line."""

    start_s: float
    end_s: float
    session_knots_s: Times
    recorder_knots_s: Times
    residuals_s: Times  # of each pulse that was matched

    def to_recorder(self, times_s: Times) -> Times:
        return _through(times_s, self.session_knots_s, self.recorder_knots_s)

    def to_session(self, times_s: Times) -> Times:
        return _through(times_s, self.recorder_knots_s, self.session_knots_s)


@dataclass(frozen=True, eq=False)
class Alignment:
    stretches: tuple[Stretch, ...]
    unaligned_s: tuple[tuple[float, float], ...]  # stretches in which no pulses matched
    sent: int
    recorded: int

    def to_recorder(self, times_s: ArrayLike) -> Times:
        """Session times on the recorder's clock; NaN in a stretch that is not aligned."""
        given = np.asarray(times_s, float)
        mapped = np.full(given.shape, np.nan)
        for each in self.stretches:
            inside = (each.start_s <= given) & (given < each.end_s)
            mapped = np.where(inside, each.to_recorder(given), mapped)
        return mapped

    def to_session(self, times_s: ArrayLike) -> Times:
        """A recorder's times, such as spikes, on the session's clock."""
        given = np.asarray(times_s, float)
        mapped = np.full(given.shape, np.nan)
        for each in self.stretches:
            ours = each.to_session(given)
            mapped = np.where((each.start_s <= ours) & (ours < each.end_s), ours, mapped)
        return mapped

    def apply(self, session: SessionTables) -> SessionTables:
        """With `recorder_time_s` beside each `time_s`, and likewise for `start_s` and `end_s`."""
        names = ("trials", "events", "states", "water", *BOX_TABLES)
        tables = {name: getattr(session, name) for name in names}
        for name, table in tables.items():
            times = [key for key in ("time_s", "start_s", "end_s") if key in table]
            added = {f"recorder_{key}": self.to_recorder(table[key]).round(6) for key in times}
            tables[name] = table.assign(**added)
        return replace(session, **tables)

    @cached_property
    def _residuals_s(self) -> Times:
        return np.concatenate([each.residuals_s for each in self.stretches])

    @property
    def matched(self) -> int:
        return len(self._residuals_s)

    @property
    def residual_ms(self) -> float:
        """The root mean square of how far matched pulses are from the map."""
        return 1000 * float(np.sqrt(np.mean(self._residuals_s**2)))

    @property
    def drift_ppm(self) -> float:
        """How much faster the recorder's clock runs than the board's."""
        theirs = sum(np.ptp(each.recorder_knots_s) for each in self.stretches)
        ours = sum(np.ptp(each.session_knots_s) for each in self.stretches)
        return 1e6 * (float(theirs / ours) - 1)

    def facts(self) -> dict[str, Any]:
        return {
            "format": FORMAT,
            "sent": self.sent,
            "recorded": self.recorded,
            "matched": self.matched,
            "offset_s": float(self.stretches[0].to_recorder(np.zeros(1))[0]),
            "drift_ppm": self.drift_ppm,
            "residual_ms": self.residual_ms,
            "worst_residual_ms": 1000 * float(np.abs(self._residuals_s).max()),
            "stretches": [
                {
                    "start_s": each.start_s,
                    "end_s": each.end_s,
                    "session_s": each.session_knots_s.tolist(),
                    "recorder_s": each.recorder_knots_s.tolist(),
                }
                for each in self.stretches
            ],
            "unaligned_s": [list(each) for each in self.unaligned_s],
        }

    def to_json(self) -> str:
        """A stretch's open end is null."""
        return orjson.dumps(self.facts(), option=orjson.OPT_INDENT_2).decode()

    def describe(self) -> list[str]:
        facts, first, last = self.facts(), self.stretches[0], self.stretches[-1]
        lines = [
            f"Matched {self.matched} of the session's {self.sent} pulses, from "
            f"{first.session_knots_s[0]:.1f} s to {last.session_knots_s[-1]:.1f} s; "
            f"{self.recorded - self.matched} of the recorder's {self.recorded} are extra",
            f"The session starts at {facts['offset_s']:.6f} s on the recorder's clock, which "
            f"drifts by {self.drift_ppm:+.2f} ppm",
            f"Residual: {self.residual_ms:.3f} ms rms, {facts['worst_residual_ms']:.3f} at worst",
        ]
        if (pieces := sum(len(each.session_knots_s) - 1 for each in self.stretches)) > 1:
            lines.append(f"The map has {pieces} straight pieces, for breaks or a changing drift")
        if self.matched < self.sent / 2:
            lines.append("Times beyond the matched pulses are extrapolated, and so are less exact")
        return lines + [
            f"Not aligned: {max(start_s, 0):.1f} s to "
            f"{f'{end_s:.1f} s' if np.isfinite(end_s) else 'the end'}, which a break sets apart"
            for start_s, end_s in self.unaligned_s
        ]

    def write(self, session: SessionTables, folder: Path) -> None:
        """Make a new folder, whole or not at all, of alignment.json and the aligned tables."""
        if folder.exists():
            raise InputError(f"{folder} already exists, and Rig does not overwrite it")
        if not folder.parent.is_dir():
            raise InputError(f"cannot write {folder}: there is no folder {folder.parent}")
        aligned = self.apply(session)
        with tempfile.TemporaryDirectory(prefix=".", suffix=".part", dir=folder.parent) as scratch:
            (made := Path(scratch, "aligned")).mkdir()
            filled = [name for name in BOX_TABLES if len(getattr(aligned, name))]
            for name in ("trials", "events", "states", "water", *filled):
                table = getattr(aligned, name).rename(columns=sheet_text)
                for column in table.select_dtypes(exclude="number"):
                    table[column] = table[column].map(sheet_text, na_action="ignore")
                table.to_csv(made / f"{name}.csv", index=False, lineterminator="\n")
            (made / "alignment.json").write_text(f"{self.to_json()}\n", encoding="utf-8")
            made.rename(folder)


def align(
    session: SessionTables,
    pulses_s: ArrayLike,
    *,
    tolerance_s: float = TOLERANCE_S,
    event: str = SYNC_EVENT,
) -> Alignment:
    """`pulses_s` are the rising edges by the recorder's clock. Raises `NoMatch`.

    `tolerance_s` is how far one may be from its true time. `event` is the session's record of them.
    """
    if not 0 < tolerance_s <= MOST_TOLERANCE_S:
        raise InputError(
            f"the tolerance must be above 0 and at most {1000 * MOST_TOLERANCE_S:g} ms"
        )
    sent_s = _sent(session, event)
    recorded_s = np.asarray(pulses_s, float).ravel()
    theirs = _rising_edges(np.sort(recorded_s[np.isfinite(recorded_s)]), tolerance_s)
    stretches, unaligned, refusals = [], [], {}
    for start_s, end_s in pairwise([-np.inf, *session.clock_breaks_s, np.inf]):
        ours = sent_s[(start_s <= sent_s) & (sent_s < end_s)]
        try:
            found = match(ours, theirs, tolerance_s)
        except NothingFits as refusal:
            unaligned.append((start_s, end_s))
            refusals[len(ours)] = refusal
        else:
            stretches.append(Stretch(start_s, end_s, *_fit(ours[found.ours], theirs[found.theirs])))
    if not stretches:
        raise refusals[max(refusals)]
    alignment = Alignment(tuple(stretches), tuple(unaligned), len(sent_s), len(recorded_s))
    if event == SYNC_EVENT:
        _refuse_falling_edges(alignment, session, sent_s, theirs, tolerance_s)
    return alignment


def _sent(session: SessionTables, event: str) -> Times:
    names = session.events["event"]
    if (names == event).any():
        return np.unique(session.events["time_s"][names == event].to_numpy(float))
    if event != SYNC_EVENT:
        raise InputError(f"{session.path} has no event '{event}'{suggest(event, names.unique())}")
    if session.source != "rig":
        raise InputError(
            f"{session.path} has no {event}; name the event of its pulses with --event"
        )
    raise InputError(f"{session.path} has no sync pulses; a box file asks for them by 'sync: BNC1'")


def _rising_edges(times_s: Times, tolerance_s: float) -> Times:
    """Without an edge's echoes, or the falling edges if the recorder gave both."""
    times_s = times_s[np.diff(times_s, prepend=-np.inf) > tolerance_s]
    since_s = np.diff(times_s, prepend=-np.inf)
    falls = np.abs(since_s - SYNC_PULSE_S * 1.005) <= tolerance_s
    return times_s[~falls] if falls.sum() > len(times_s) / 4 else times_s


def _fit(ours: Times, theirs: Times) -> tuple[Times, Times, Times]:
    """Knots on each clock and residuals, without the pairs that only chance made."""
    knots_s, values_s = _simplest_curve(ours, theirs)
    errors_s = np.abs(theirs - _through(ours, knots_s, values_s))
    close = errors_s <= max(8 * np.median(errors_s), 2 * _CYCLE_S)
    # Several in a row are no chance, and stay to show in the residual.
    kept = close | ~np.append(close[1:], True) | ~np.insert(close[:-1], 0, True)
    ours, theirs = ours[kept], theirs[kept]
    knots_s, values_s = _simplest_curve(ours, theirs)
    return knots_s, values_s, theirs - _through(ours, knots_s, values_s)


def _simplest_curve(ours: Times, theirs: Times) -> tuple[Times, Times]:
    """One straight line, unless more pieces earn their keep by the Bayesian criterion."""
    count, offsets_s = len(ours), theirs - ours - (theirs[0] - ours[0])
    curves, pieces = [], 1
    while pieces == 1 or count / pieces >= _LEAST_PER_PIECE:
        knots_s = ours[np.linspace(0, count - 1, pieces + 1).astype(int)]
        curve = make_lsq_spline(ours, offsets_s, np.pad(knots_s, 1, "edge"), 1, method="norm-eq")
        # Pulses of one trial share the rounding of its start, so finer errors prove nothing.
        variance = np.mean((curve(ours) - offsets_s) ** 2) + (_CYCLE_S / 2) ** 2
        score = count * np.log(variance) + 2 * pieces * np.log(count)
        curves.append((score, knots_s, knots_s + curve.c + (theirs[0] - ours[0])))
        pieces *= 2
    return min(curves, key=lambda scored: scored[0])[1:]


def _through(times_s: Times, knots_s: Times, values_s: Times) -> Times:
    """Along straight lines through the knots, and on beyond the first and the last."""
    piece = np.searchsorted(knots_s, times_s).clip(1, len(knots_s) - 1) - 1
    rates = np.diff(values_s) / np.diff(knots_s)
    return np.asarray(values_s[piece] + rates[piece] * (times_s - knots_s[piece]))


def _refuse_falling_edges(
    alignment: Alignment, session: SessionTables, sent_s: Times, theirs: Times, tolerance_s: float
) -> None:
    """Falling edges fit too, a pulse's width late; but a trial's end cuts some pulses short."""
    ends_s = np.append(session.states.groupby("trial")["end_s"].max().to_numpy(), np.inf)
    widths_s = ends_s[np.searchsorted(ends_s, sent_s)] - sent_s
    cut = widths_s < SYNC_PULSE_S - 2 * tolerance_s

    def seen(times_s: Times) -> int:
        expected = alignment.to_recorder(times_s)
        return int((np.abs(theirs[nearest(theirs, expected)] - expected) <= tolerance_s).sum())

    if seen(sent_s[cut] + widths_s[cut] - SYNC_PULSE_S) > seen(sent_s[cut]):
        raise NoMatch(
            f"these are the ends of the pulses, {1000 * SYNC_PULSE_S:g} ms late; give their other "
            "edges (the recorder may invert the line)"
        )
