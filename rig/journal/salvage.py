"""Reading a header field by field, so that damage to one field costs none of a session's trials."""

from contextlib import suppress
from datetime import datetime

import msgspec

from rig.errors import RigError
from rig.journal.header import Limits, Notes
from rig.journal.migrations import RawRecord
from rig.journal.records import HeaderRecord
from rig.task.valves import Valves
from rig.units import KINDS

_STAND_INS = HeaderRecord(
    t=0.0,
    format=1,
    rig="",
    id="",
    started="",
    subject="",
    simulated=False,
    seed=0,
    sync_seed=0,
    protocol="",
    about="",
    sources=(),
    columns={},
    overrides={},
    parameters={},
    limits=Limits(idle_s=None, trials=None, duration_s=None, water_ul=None),
    box="",
    box_text="",
    valves=Valves(),
    notes=Notes(),
)


def salvaged_header(raw: RawRecord) -> HeaderRecord:
    """The header with a stand-in for each field that does not fit, which `damaged` then names."""
    try:
        header = msgspec.convert(raw, HeaderRecord)
        damaged: list[str] = []
    except (msgspec.ValidationError, RigError):
        header, damaged = _field_by_field(raw)
    if raw.get("type") != "header":
        damaged.append("type")
    try:
        datetime.fromisoformat(header.started)
    except ValueError:
        damaged.append("started")
    columns = header.columns
    if "columns" in damaged or not all(map(_is_column_of, columns, columns.values())):
        damaged.append("columns")
        with suppress(RigError):
            columns = _columns_of_protocol(header)
    return msgspec.structs.replace(header, columns=columns, damaged=tuple(sorted(set(damaged))))


def _field_by_field(raw: RawRecord) -> tuple[HeaderRecord, list[str]]:
    sound, damaged = {}, []
    for field in msgspec.structs.fields(HeaderRecord):
        if field.required or field.name in raw:
            try:
                sound[field.name] = msgspec.convert(raw[field.name], field.type)
            except (KeyError, msgspec.ValidationError, RigError):
                damaged.append(field.name)
    return msgspec.structs.replace(_STAND_INS, **sound), damaged


def _columns_of_protocol(header: HeaderRecord) -> dict[str, str]:
    # Slow to import, and only a damaged header needs them.
    from rig.task.box import parse_box
    from rig.task.check import checked_task
    from rig.task.reading.protocol import Protocol

    protocol = Protocol(header.protocol, header.sources)
    return checked_task(protocol, parse_box(header.box, header.box_text), header.overrides).columns


def _is_column_of(name: str, column: str) -> bool:
    return column == name or any(column == f"{name}_{unit}" for unit in KINDS if unit)
