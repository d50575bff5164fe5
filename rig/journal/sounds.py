"""The tables of a session's sounds and of their clicks, from its records."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from rig.devices.records import SoundDelayRecord, SoundMadeRecord, SoundPlayedRecord
from rig.journal.records import BreakRecord, EndRecord
from rig.record import Record

SOUND_RECORDS = (SoundMadeRecord, SoundPlayedRecord, SoundDelayRecord, BreakRecord, EndRecord)


class SoundRow(NamedTuple):
    """One playing of a sound."""

    time_s: float  # when the state that played it was entered
    trial: int
    device: str
    sound: str
    delay_s: float | None  # until it came out of a sound card; None on a module
    duration_s: float | None  # for which it played, which is less if it was stopped or replaced
    gaps: int  # times that a sound card ran out of samples meanwhile


class ClickRow(NamedTuple):
    """One click that was played."""

    time_s: float  # with a sound card's delay
    trial: int
    sound: str
    side: str


def sound_rows(records: Iterable[Record]) -> list[SoundRow]:
    """A row for each sound that a state played. Only `SOUND_RECORDS` matter."""
    return [row for row, _ in _plays(records)]


def click_rows(records: Iterable[Record]) -> list[ClickRow]:
    """A row for each click that came before its sound was stopped, in order of time."""
    return sorted(
        ClickRow(round(row.time_s + (row.delay_s or 0) + offset_s, 6), row.trial, row.sound, side)
        for row, made in _plays(records)
        if made and row.duration_s
        for side, offsets_s in (("left", made.left_clicks_s), ("right", made.right_clicks_s))
        for offset_s in offsets_s
        if offset_s < row.duration_s
    )


def _plays(records: Iterable[Record]) -> Iterator[tuple[SoundRow, SoundMadeRecord | None]]:
    """Each playing, with what was played unless that line of the journal is damaged."""
    current: dict[tuple[str, str], SoundMadeRecord] = {}
    plays: list[tuple[SoundPlayedRecord, SoundMadeRecord | None]] = []
    sounding: dict[tuple[str, object], int] = {}  # the last play on each device's each output
    cut_at_s: dict[int, float] = {}
    delays: dict[tuple[str, float], SoundDelayRecord] = {}

    def cut(places: Iterable[tuple[str, object]], time_s: float) -> None:
        cut_at_s.update({sounding.pop(each): time_s for each in list(places) if each in sounding})

    for record in records:
        if isinstance(record, SoundMadeRecord):
            current[record.device, record.sound] = record
        elif isinstance(record, SoundDelayRecord):
            delays[record.device, record.t] = record
        elif isinstance(record, BreakRecord | EndRecord):
            cut(sounding, record.t)
        elif isinstance(record, SoundPlayedRecord) and record.sound is None:
            cut((place for place in sounding if place[0] == record.device), record.t)
        elif isinstance(record, SoundPlayedRecord) and record.sound:
            made = current.get((record.device, record.sound))
            if made and made.crc32 != record.crc32:
                made = None
            place = record.device, str(made.description.get("output", "")) if made else ""
            cut([place], record.t)
            sounding[place] = len(plays)
            plays.append((record, made))

    for index, (play, made) in enumerate(plays):
        duration_s = made.duration_s if made else None
        if duration_s is not None and index in cut_at_s:
            duration_s = max(0.0, min(duration_s, round(cut_at_s[index] - play.t, 6)))
        delay = delays.get((play.device, play.t))
        if delay and delay.delay_s is None:
            duration_s = 0.0
        delay_s, gaps = (delay.delay_s, delay.gaps) if delay else (None, 0)
        row = SoundRow(play.t, play.trial, play.device, play.sound or "", delay_s, duration_s, gaps)
        yield row, made
