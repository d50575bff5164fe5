"""What happened in a scripted session, a line for each thing."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from rig import units
from rig.devices import records as device_records
from rig.journal import records
from rig.journal.file import JournalReader
from rig.record import Record
from rig.task.expressions.values import show

Remark = tuple[float, str]  # seconds from the start of the first trial, and what the world saw


def timeline(folder: Path, remarks: Iterable[Remark] = ()) -> Iterator[str]:
    """The journal's account, with what only the simulated world can tell among it."""
    journal = list(JournalReader(folder).new_records())
    unit_of: dict[str, str] = {}
    lines = []
    for record in journal:
        if isinstance(record, records.HeaderRecord):
            unit_of = {name: _unit(name, column) for name, column in record.columns.items()}
        elif what := _in_words(record, unit_of):
            lines.append((record.t, what))
    first_s = next((each.t for each in journal if isinstance(each, records.StartRecord)), 0.0)
    lines += [(first_s + time_s, what) for time_s, what in remarks]
    for time_s, what in sorted(lines, key=lambda line: round(line[0], 4)):
        yield f"{time_s:10.4f} s  {what}"


def _in_words(record: Record, unit_of: Mapping[str, str]) -> str:
    def listed(values: Mapping[str, object]) -> str:
        return ", ".join(
            f"{name} = {show(each, unit_of.get(name, ''))}" for name, each in values.items()
        )

    match record:
        case records.SentRecord(trial=trial, values=values) if values:
            return f"trial {trial} is drawn: {listed(values)}"
        case records.StartRecord(trial=trial):
            return f"trial {trial} starts"
        case records.EventRecord(event=event):
            return f"  {event}"
        case records.StateRecord(state=state, outputs=outputs):
            return f"  -> {state}" + (f"  [{', '.join(outputs)}]" if outputs else "")
        case records.WaterRecord(port=port, volume_ul=volume, open_time_s=open_s):
            amount = units.show(open_s, "s") if volume is None else units.show(volume, "ul")
            return f"     water: {amount} at {port}"
        case records.FoodRecord(feeder=feeder, pellets=pellets):
            return f"     food: {units.counted(pellets, 'pellet')} from {feeder}"
        case device_records.SoundPlayedRecord(device=device, sound=sound):
            return f"     {device} plays {sound}" if sound else f"     {device} stops"
        case device_records.ToldRecord(device=device, values=values):
            told = ", ".join(f"{name} = {show(each, '')}" for name, each in values.items())
            return f"     {device} is told: {told}"
        case records.OutcomeRecord(values=values) if values:
            return f"     decided: {listed(values)}"
        case records.FinishRecord(values=values) if values:
            return f"     measured: {listed(values)}"
    return ""


def _unit(name: str, column: str) -> str:
    return column.removeprefix(name).removeprefix("_")
