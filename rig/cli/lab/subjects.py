"""`rig subject`: the lab's animals and their stages."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from rig.cli import options
from rig.cli.lab import shared
from rig.cli.lab.shared import By, SubjectId, open_lab, print_table
from rig.cli.terminal import say

if TYPE_CHECKING:
    from rig.lab.records.sheet_import import Imported

app = typer.Typer()
_subject = shared.group()
app.add_typer(_subject, name="subject", help="Add, list and move subjects.", no_args_is_help=True)

_Species = Annotated[str | None, typer.Option(metavar="NAME", help="mouse, rat or other.")]
_Sex = Annotated[str | None, typer.Option(metavar="M|F")]
_Born = Annotated[str | None, typer.Option(metavar="DATE")]
_Strain = Annotated[str | None, typer.Option(metavar="NAME")]
_Baseline = Annotated[
    str | None, typer.Option(metavar="GRAMS", help="Its weight on free water, with no implant.")
]
_Implant = Annotated[str | None, typer.Option(metavar="GRAMS", help="Taken off each weight.")]
_Curriculum = Annotated[
    str | None, typer.Option(metavar="NAME", help="One in the lab's curricula folder.")
]
_Virtual = Annotated[bool, typer.Option("--virtual", help="Only simulated sessions count for it.")]
_STATUS_HELP = "restricted, free (it has a bottle) or retired."


def _details(
    born: str | None, baseline: str | None, implant: str | None, **texts: str | None
) -> dict[str, Any]:
    details = {
        "born": shared.day(born),
        "baseline_g": shared.grams(baseline) if baseline else None,
        "implant_g": shared.grams(implant) if implant else None,
        **texts,
    }
    return {key: value for key, value in details.items() if value is not None}


@_subject.command()
def add(
    name: SubjectId,
    species: _Species = None,
    sex: _Sex = None,
    born: _Born = None,
    strain: _Strain = None,
    baseline: _Baseline = None,
    implant: _Implant = None,
    curriculum: _Curriculum = None,
    stage: Annotated[str | None, typer.Option(metavar="NAME", help="[default: the first]")] = None,
    status: Annotated[str, typer.Option(metavar="WORD", help=_STATUS_HELP)] = "restricted",
    virtual: _Virtual = False,
    by: By = None,
    lab: options.Lab = None,
) -> None:
    """Add one subject."""
    from rig.lab.records import stages, subjects
    from rig.lab.welfare import vet

    home = open_lab(lab, by)
    details = _details(
        born, baseline, implant, species=species, sex=sex, strain=strain, curriculum=curriculum
    )
    added = subjects.add(home, subjects.Subject(name, virtual=virtual, **details), stage, status)
    say(f"{added.id}: {vet.describe(added)}. {stages.current(home, added.id).words}")


@_subject.command("import")
def import_(
    file: Annotated[Path, typer.Argument(metavar="CSV")],
    date_order: shared.DateOrder = None,
    virtual: _Virtual = False,
    by: By = None,
    lab: options.Lab = None,
) -> None:
    """Add subjects from a spreadsheet: id, species, sex, born, strain, baseline, implant."""
    from rig.lab.records.sheet_import import import_subjects

    order = shared.date_order(date_order)
    report(import_subjects(open_lab(lab, by), file, order, virtual=virtual), "Subjects")


def report(done: "Imported", what: str) -> None:
    completed = f", {done.completed} completed" if done.completed else ""
    say(f"{what}: {done.added} added{completed}, {done.known} already on record")
    if done.unused_columns:
        say(f"Columns that were not used: {', '.join(done.unused_columns)}")


@_subject.command()
def edit(
    name: SubjectId,
    species: _Species = None,
    sex: _Sex = None,
    born: _Born = None,
    strain: _Strain = None,
    baseline: _Baseline = None,
    implant: _Implant = None,
    curriculum: _Curriculum = None,
    status: Annotated[str | None, typer.Option(metavar="WORD", help=_STATUS_HELP)] = None,
    by: By = None,
    lab: options.Lab = None,
) -> None:
    """Change a subject's details or its water status. Each change is recorded."""
    from rig.lab.records import subjects
    from rig.lab.welfare import vet

    home = open_lab(lab, by)
    details = _details(
        born, baseline, implant, species=species, sex=sex, strain=strain, curriculum=curriculum
    )
    subjects.get(home, name)
    with home.writing():
        edited = subjects.edit(home, name, **details)
        if status:
            subjects.set_status(home, name, status)
    say(f"{edited.id}: {vet.describe(edited)}, {subjects.status_on(home, edited.id, home.today())}")


@_subject.command("list")
def list_(
    retired: Annotated[bool, typer.Option("--all", help="Retired ones too.")] = False,
    lab: options.Lab = None,
) -> None:
    """List the subjects, with stage, weight and last session."""
    from rig.lab.welfare.overview import overview

    print_table(
        (
            {
                "subject": each.subject.id + " (virtual)" * each.subject.virtual,
                "water": each.status,
                "stage": each.decision.stage,
                "weight g": each.weight and each.weight.grams,
                "% baseline": each.weight and each.weight.percent,
                "weighed": each.weight and each.weight.day,
                "last session": each.last and f"{each.last.started.date()} in {each.last.box}",
            }
            for each in overview(open_lab(lab), retired=retired)
        ),
        "The lab has no subject yet; `rig subject add` adds one.",
    )


@_subject.command()
def show(
    name: SubjectId,
    last: Annotated[int, typer.Option(min=1, metavar="N", help="Lines of each kind.")] = 10,
    lab: options.Lab = None,
) -> None:
    """Show a subject's sessions, the decisions on its stage, and what was changed."""
    from rig.lab.records import history, stages, subjects
    from rig.lab.welfare import vet

    home = open_lab(lab)
    subject = subjects.get(home, name)
    decisions = stages.decisions(home, subject.id, last)
    say(f"{subject.id}: {vet.describe(subject)}; stage {decisions[0].stage}", "")
    print_table(
        (
            {
                "started": f"{each.started:%Y-%m-%d %H:%M}",
                "box": each.box,
                "protocol": each.protocol,
                "trials": each.trials,
                "water uL": each.water_ul,
                "end": each.end_reason if each.finished else "cut off",
                "folder": home.folder.stored(each.folder),
            }
            for each in reversed(history.sessions(home, subject.id, last))
        ),
        "No session yet.",
    )
    print()
    entries: list[Any] = [*reversed(decisions), *subjects.trace(home, subject.id)[-last:]]
    for at, who, words in sorted(((e.at, e.who, e.words) for e in entries), key=lambda e: e[0]):
        say(f"{at:%Y-%m-%d %H:%M}  {who}  {words}")


@_subject.command()
def move(
    name: SubjectId,
    stage: Annotated[str, typer.Argument(metavar="STAGE")],
    reason: shared.Reason,
    by: By = None,
    lab: options.Lab = None,
) -> None:
    """Move a subject to another stage by hand."""
    from rig.lab.records import stages

    say(stages.move(open_lab(lab, by), name, stage, reason).words)
