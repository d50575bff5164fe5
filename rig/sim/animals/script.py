"""Timed pokes in place of an animal, and the timeline that they lead to."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal

from pydantic import Field

from rig import units
from rig.errors import suggest
from rig.journal import records
from rig.journal.file import JournalReader
from rig.sim.world import Animal, Behaviour, Surroundings
from rig.task.box import Box
from rig.task.expressions.values import show
from rig.yamlfile import FileProblems, Seconds, Section, Text, read_yaml

MAX_POKES = 2000
_AFTERMATH_S = 5.0


class Poke(Section):
    at: Seconds  # from the start of the first trial
    port: Text  # or an input
    duration: Seconds = Field(0.1, alias="for", ge=0.0002)


class ScriptFile(Section):
    format: Literal[1] = 1
    pokes: list[Poke] = Field(max_length=MAX_POKES)
    until: Seconds | None = None

    @property
    def end_s(self) -> float:
        last_s = max((poke.at + poke.duration for poke in self.pokes), default=0)
        return last_s + _AFTERMATH_S if self.until is None else self.until


def load_script(path: Path, box: Box | None) -> ScriptFile:
    document = read_yaml(path)
    script = document.validate(ScriptFile)
    problems, free_from = [], dict[str, float]()
    for n, poke in sorted(enumerate(script.pokes), key=lambda each: each[1].at):
        if box and poke.port not in box.inputs:
            message = f"unknown port '{poke.port}'{suggest(poke.port, box.inputs)}"
            problems.append(document.problem(("pokes", n, "port"), message))
        if script.until is not None and poke.at >= script.until:
            message = f"this poke comes after 'until', which is {units.show(script.until, 's')}"
            problems.append(document.problem(("pokes", n, "at"), message))
        if round(poke.at, 4) <= round(free_from.get(poke.port, -1), 4):
            message = f"this poke begins before the last one in '{poke.port}' is over"
            problems.append(document.problem(("pokes", n, "at"), message))
        free_from[poke.port] = poke.at + poke.duration
    if problems:
        raise FileProblems(problems)
    return script


def scripted(pokes: Sequence[Poke]) -> Animal:
    edges = sorted(
        (round(time_s, 4), poke.port, level)
        for poke in pokes
        for time_s, level in ((poke.at, 1), (poke.at + poke.duration, 0))
    )

    def behave(senses: Surroundings) -> Behaviour:
        now_s = 0.0
        for time_s, port, level in edges:
            if time_s > now_s:
                yield time_s - now_s, False
                now_s = time_s
            senses.touch(port, level)

    return behave


def timeline(folder: Path) -> Iterator[str]:
    """What happened in a session, a line for each thing."""
    unit_of: dict[str, str] = {}

    def listed(values: dict[str, object]) -> str:
        return ", ".join(f"{name} = {show(each, unit_of[name])}" for name, each in values.items())

    for record in sorted(JournalReader(folder).new_records(), key=lambda each: each.t):
        match record:
            case records.HeaderRecord(columns=columns):
                unit_of = {name: _unit(name, column) for name, column in columns.items()}
                continue
            case records.SentRecord(trial=trial, values=values) if values:
                what = f"trial {trial} is drawn: {listed(values)}"
            case records.StartRecord(trial=trial):
                what = f"trial {trial} starts"
            case records.EventRecord(event=event):
                what = f"  {event}"
            case records.StateRecord(state=state, outputs=outputs):
                what = f"  -> {state}" + (f"  [{', '.join(outputs)}]" if outputs else "")
            case records.WaterRecord(port=port, volume_ul=volume, open_time_s=open_s):
                amount = units.show(open_s, "s") if volume is None else units.show(volume, "ul")
                what = f"     water: {amount} at {port}"
            case records.OutcomeRecord(values=values) if values:
                what = f"     decided: {listed(values)}"
            case records.FinishRecord(values=values) if values:
                what = f"     measured: {listed(values)}"
            case _:
                continue
        yield f"{record.t:10.4f} s  {what}"


def _unit(name: str, column: str) -> str:
    return column.removeprefix(name).removeprefix("_")
