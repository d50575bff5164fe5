"""`rig subject`: the lab's animals and their stages."""

from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from rig.cli import options
from rig.cli.lab import shared
from rig.cli.lab.shared import By, SubjectId, open_lab, print_table
from rig.cli.lab.welfare import print_concerns
from rig.cli.terminal import say
from rig.errors import InputError

if TYPE_CHECKING:
    from rig.lab.colony.sheet_import import Imported
    from rig.lab.lab import Lab
    from rig.lab.records.history import PastSession

subject_app = shared.group()  # `colony` adds to it, and gives it to `rig`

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
Tab = Annotated[str | None, typer.Option(metavar="NAME", help="Of a workbook that has several.")]
Where = Annotated[
    list[str] | None, typer.Option(metavar="COLUMN=VALUE", help="Only these, as in cage=C12.")
]
Search = Annotated[str, typer.Option(metavar="WORDS", help="Only those that mention them.")]
_MOST_COLUMNS = 4  # of the colony's own, in a list, unless all are asked for


def conditions(given: list[str] | None) -> dict[str, str]:
    """Each `cage=C12` as a name and its value, which may be empty."""
    found: dict[str, str] = {}
    for each in given or ():
        name, equals, value = (part.strip() for part in each.partition("="))
        if not (name and equals):
            raise InputError(f"write COLUMN=VALUE, such as cage=C12, not '{each}'")
        if found.setdefault(name, value) != value:
            raise InputError(f"'{name}' is given twice")
    return found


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


@subject_app.command()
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
    subject = subjects.Subject(name, virtual=virtual, **details)
    if not home.exists:
        subjects.checked_start(home, subject, stage, status)  # a slip makes no lab
        home.create()

    def act() -> list[str]:
        added = subjects.add(home, subject, stage, status)
        return [f"{added.id}: {vet.describe(added)}. {stages.current(home, added.id).words}"]

    shared.once(home, act)


@subject_app.command("import")
def import_(
    file: Annotated[Path, typer.Argument(metavar="SHEET", help="A CSV file or a workbook.")],
    tab: Tab = None,
    date_order: shared.DateOrder = None,
    virtual: _Virtual = False,
    by: By = None,
    lab: options.Lab = None,
) -> None:
    """Add subjects from the colony's sheet, or bring them up to date. Every column is kept."""
    from rig.lab.colony.sheet_import import import_subjects

    order = shared.date_order(date_order)
    report(import_subjects(open_lab(lab, by), file, order, virtual=virtual, tab=tab), "Subjects")


def report(done: "Imported", what: str) -> None:
    say(*done.in_words(what))


@subject_app.command()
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


@subject_app.command("list")
def list_(
    retired: Annotated[bool, typer.Option("--all", help="Retired ones too.")] = False,
    where: Where = None,
    search: Search = "",
    wide: Annotated[bool, typer.Option("--wide", help="All the colony's columns.")] = False,
    lab: options.Lab = None,
) -> None:
    """List the subjects, with stage, weight, last session and the colony's own columns."""
    from rig.lab.records import columns
    from rig.lab.welfare.overview import overview

    home = open_lab(lab)
    home.require()
    chosen = {each.id for each in columns.select(home, conditions(where), search, retired=retired)}
    own = columns.columns_of(home)
    names = columns.names_in(own)
    shown = names if wide else names[:_MOST_COLUMNS]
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
            | {f"{name} ": own.get(each.subject.id, {}).get(name) for name in shown}
            for each in overview(home, retired=True)
            if each.subject.id in chosen
        ),
        "No subject matches."
        if where or search
        else "The lab has no subject yet; `rig subject add` adds one.",
    )
    if chosen and len(shown) < len(names):
        say(f"--wide also shows: {', '.join(names[len(shown) :])}")


@subject_app.command()
def show(
    name: SubjectId,
    last: Annotated[int, typer.Option(min=1, metavar="N", help="Lines of each kind.")] = 10,
    lab: options.Lab = None,
) -> None:
    """Show a subject's columns, settings, sessions, notes and the history of its stages."""
    from rig.lab.colony import own_settings, remarks
    from rig.lab.records import columns, history, stages, subjects
    from rig.lab.welfare import standing, vet

    home = open_lab(lab)
    subject = subjects.get(home, name)
    print_concerns(standing.welfare(home, [subject.id]).concerns)
    stage, status = (
        stages.current(home, name).stage,
        subjects.status_on(home, subject.id, home.today()),
    )
    say(f"{subject.id}: {vet.describe(subject)}; stage {stage}; {status}")
    say(*(f"  {key}: {value}" for key, value in columns.of_subject(home, subject.id).items()))
    say(*(f"  Its own {each}" for each in own_settings.settings_of(home, subject.id).values()))
    if hold := stages.hold_on(home, subject.id):
        say(f"  Held in {stage} by {hold.who}: {hold.says.reason}")
    print()
    past = history.sessions(home, subject.id, last)[::-1]
    print_table(session_rows(home, past), "No session yet.")
    print()
    print_table(_weights_and_water(home, subject.id, last))
    print()
    decisions = stages.milestones(home, subject.id)[:last]
    entries: list[Any] = [*reversed(decisions), *subjects.trace(home, subject.id)[-last:]]
    lines = [(each.at, each.who, each.words) for each in entries]
    for note in remarks.notes(home, subject.id)[-last:]:
        session = history.with_id(home, note.session) if note.session else None
        about = f" on the session of {session.started:%Y-%m-%d %H:%M}" if session else ""
        lines.append((note.at, note.who, f"Note{about}: {note.text}"))
    for at, who, words in sorted(lines, key=lambda line: line[0]):
        say(f"{at:%Y-%m-%d %H:%M}  {who}  {words}")


def _weights_and_water(home: "Lab", name: str, days: int) -> list[dict[str, object]]:
    """Every weight and top-up of the last days, and of the day on which it was last weighed."""
    from rig.lab.records import weights
    from rig.lab.welfare import vet, water

    today = home.today()
    first = today - timedelta(min(days, water.MOST_DAYS) - 1)
    found = water.ledger(home, first, today, [name])
    if (last := weights.latest(home, name, today)) and last.day < first:
        found.insert(0, water.day_of(home, name, last.day))
    return [
        {
            "day": each.day,
            "weights g": ", ".join(f"{weight.grams:g}" for weight in each.weights),
            "water": water.millilitres(each.total_ul),
            "need": water.millilitres(each.need_ul),
            "notes": "; ".join([*vet.remarks(each), *vet.late_entries(each)]),
        }
        for each in found
    ]


def session_rows(home: "Lab", sessions: list["PastSession"]) -> list[dict[str, object]]:
    """A table of sessions. It has a column for exclusions, or for discounted trials, if any has."""
    from rig.lab.colony import remarks
    from rig.lab.records import history

    excluded = remarks.exclusions(home)
    rows: list[dict[str, object]] = []
    for each in sessions:
        row: dict[str, object] = {
            "started": f"{each.started:%Y-%m-%d %H:%M}",
            "box": each.where,
            "protocol": each.protocol,
            "version": history.version_of(each),
            "trials": each.trials,
            "water uL": each.water_ul,
            "end": each.end_reason if each.finished else "cut off",
            "folder": home.folder.stored(each.folder),
        }
        if each.discounted_trials:
            row["trials not counted"] = each.discounted_trials
        if each.id in excluded:
            row["excluded"] = excluded[each.id].text
        rows.append(row)
    return rows


@subject_app.command()
def move(
    name: SubjectId,
    stage: Annotated[str, typer.Argument(metavar="STAGE")],
    reason: shared.Reason,
    by: By = None,
    lab: options.Lab = None,
) -> None:
    """Move a subject to another stage by hand."""
    from rig.lab.records import stages

    home = open_lab(lab, by)
    shared.once(home, lambda: [stages.move(home, name, stage, reason).words])
