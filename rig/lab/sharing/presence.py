"""What this computer tells the others of its boxes, and reading what they tell."""

from collections.abc import Iterable
from datetime import timedelta

import msgspec

from rig.lab.lab import Lab
from rig.lab.monitor.status import BoxStatus
from rig.lab.records import claims, subjects
from rig.lab.records.colony_state import member_id
from rig.lab.storage import colony_tables
from rig.lab.storage.colony_view import BoxConcern, BoxReport, Computer, Occupied
from rig.text import natural

_USUAL_FOLDER = "Rig"


def own_report(lab: Lab, boxes: Iterable[BoxStatus] | None) -> str:
    """With no `boxes` from a monitor, it says only what is running."""
    running = [each for each in claims.open_sessions(lab) if each.state == "running"]
    with lab.reading() as db:
        clashing = colony_tables.clashes(db)
    folder = lab.folder.path.name.encode(errors="replace").decode()
    report = Computer(
        id=member_id(lab),
        name=lab.computer if folder == _USUAL_FOLDER else f"{lab.computer}/{folder}",
        host=lab.computer,
        silent_s=0.0,
        utc_offset_s=(lab.now().utcoffset() or timedelta()).total_seconds(),
        running=tuple(
            Occupied(each.subject, each.box, each.id, each.since)
            for each in running
            if each.recorded and subjects.folded(each.subject) not in clashing
        ),
        boxes=tuple(map(_of_claim, running) if boxes is None else map(box_report, boxes)),
    )
    return msgspec.json.encode(report).decode()


def read_reports(rows: Iterable[tuple[str, float, str]]) -> tuple[Computer, ...]:
    """A computer whose report cannot be read is listed, as one of which nothing is known."""
    found = []
    for member, silent_s, text in rows:
        try:
            said = msgspec.json.decode(text, type=Computer)
        except (msgspec.DecodeError, RecursionError):
            said = Computer(member, f"a computer whose report is unreadable ({member[:16]})", 0.0)
        found.append(msgspec.structs.replace(said, id=member, silent_s=min(abs(silent_s), 1e9)))
    return tuple(sorted(found, key=lambda each: natural(each.name)))


def _of_claim(claim: claims.Claim) -> BoxReport:
    if claim.kind != claims.SESSION:
        return BoxReport(claim.box, "busy", since=claim.since)
    return BoxReport(claim.box, "running", claim.subject, claim.protocol, since=claim.since)


def box_report(status: BoxStatus) -> BoxReport:
    """What one box is doing, as other computers and the web page show it."""
    claim = status.place.claim
    return BoxReport(
        box=status.place.box,
        phase=status.phase,
        subject=status.subject,
        stage=status.vitals.stage,
        trials=status.vitals.trials,
        trial_limit=status.vitals.trial_limit,
        since=claim.since if claim else None,
        concerns=tuple(
            BoxConcern("alarm" if e.level == "alarm" else "warning", e.kind, e.fact, e.since)
            for e in status.concerns
        ),
        water_ul=status.vitals.water_ul,
    )
