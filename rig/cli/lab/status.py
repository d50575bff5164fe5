"""`rig status`: the monitor's view of the lab, in a terminal or as JSON."""

from typing import TYPE_CHECKING, Annotated

import typer

from rig.cli import options
from rig.cli.lab.shared import brief, open_lab
from rig.cli.terminal import say
from rig.units import counted

if TYPE_CHECKING:
    from rig.lab.concerns import Concern
    from rig.lab.monitor.status import BoxStatus
    from rig.lab.records.claims import Claim

app = typer.Typer()


@app.command()
@brief()
def status(
    dismiss: Annotated[
        str | None, typer.Option(metavar="ID", help="Take a cut-off session off the list.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Every box and concern.")] = False,
    lab: options.Lab = None,
) -> None:
    """List what is running, and what was cut off. Exits with 1 while a session has an alarm."""
    from rig.lab.monitor.status import Monitor, standing_concerns
    from rig.lab.records import claims

    home = open_lab(lab)
    if dismiss:
        claims.dismiss(home, dismiss)
    survey, boxes = Monitor(home, with_animals=False).look_once()
    concerns = standing_concerns(survey, boxes)
    if as_json:
        _print_json(boxes, concerns)
    else:
        _print_text(boxes, concerns, survey.elsewhere)
    of_the_room = [each for each in concerns if each.box or not _is_about_animals(each)]
    raise typer.Exit(1 if any(each.level == "alarm" for each in of_the_room) else 0)


def _is_about_animals(concern: "Concern") -> bool:
    from rig.lab.welfare.deadline import STILL_DUE

    return bool(concern.subject) or concern.kind == STILL_DUE


def _print_text(
    boxes: list["BoxStatus"], concerns: list["Concern"], elsewhere: tuple["Claim", ...]
) -> None:
    lab_wide = [each for each in concerns if not any(each in box.concerns for box in boxes)]
    say(*map(_worded, lab_wide))
    for box in boxes:
        if box.place.claim or box.concerns:
            say(_line(box), f"  {box.place.folder}")
    claims = [box.place.claim for box in boxes if box.place.claim]
    if any(each.state == "cut off" for each in claims):
        say("Continue one with `rig resume SUBJECT`, or clear it with `rig status --dismiss ID`.")
    say(*(f"{each.box}: {each.subject}, since {each.since:%H:%M}" for each in elsewhere))
    if not (claims or elsewhere) and all(map(_is_about_animals, lab_wide)):
        say("Nothing is running.")


def _line(box: "BoxStatus") -> str:
    claim = box.place.claim
    state = [counted(box.vitals.trials, "trial")]
    if box.phase in ("starting", "paused", "finished"):
        state.append(box.phase)
    said = "; ".join([*state, *map(_worded, box.concerns)])
    if not claim:
        return f"{box.place.box}: {box.subject}, {said}"
    what = claim.kind if box.phase == "busy" else f"{claim.subject}, {claim.protocol}"
    to_dismiss = "" if box.place.running else f" (id {claim.id})"
    return f"{claim.box}: {what}, since {claim.since:%H:%M}, {said}{to_dismiss}"


def _worded(concern: "Concern") -> str:
    return f"{concern.level.upper()}: {concern.text}"


def _print_json(boxes: list["BoxStatus"], concerns: list["Concern"]) -> None:
    import orjson

    keys = ("kind", "level", "subject", "box", "since", "text", "remedy")
    report = {
        "format": 1,
        "boxes": [
            {
                "box": box.place.box,
                "state": box.phase,
                "subject": box.subject or None,
                "id": box.vitals.session or None,
                "trials": box.vitals.trials,
                "folder": box.place.folder,
            }
            for box in boxes
        ],
        "concerns": [{key: getattr(each, key) for key in keys} for each in concerns],
    }
    print(orjson.dumps(report, default=str, option=orjson.OPT_INDENT_2).decode())
