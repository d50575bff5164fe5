"""`rig cohort`, `rig session`, and the parts of `rig subject` that concern training."""

from datetime import date
from typing import TYPE_CHECKING, Annotated

import typer

from rig.cli import options
from rig.cli.lab import shared
from rig.cli.lab.shared import By, Reason, SubjectId, open_lab, print_table
from rig.cli.lab.subjects import Search, Where, conditions, session_rows, subject_app
from rig.cli.terminal import say
from rig.errors import InputError

if TYPE_CHECKING:
    from rig.lab.colony.cohort import CohortRow

app = typer.Typer()
app.add_typer(
    subject_app, name="subject", help="Add, list and move subjects.", no_args_is_help=True
)
_session = shared.group()
app.add_typer(
    _session, name="session", help="List, note and exclude sessions.", no_args_is_help=True
)

_Session = Annotated[
    str, typer.Argument(metavar="SESSION", help="Its folder, or a subject for that one's last.")
]
_Text = Annotated[list[str], typer.Argument(metavar="TEXT")]
_AnyReason = Annotated[str, typer.Option("--reason", metavar="TEXT", help="Why; it is recorded.")]


@app.command()
@shared.brief()
def cohort(
    where: Where = None,
    search: Search = "",
    group: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="A table for each cage, genotype…")
    ] = None,
    retired: Annotated[bool, typer.Option("--all", help="Retired ones too.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="A list, for other programs.")] = False,
    lab: options.Lab = None,
) -> None:
    """Show who is ready: each subject's stage, trials, bias, weight and progress."""
    import orjson

    from rig.lab.colony.cohort import cohort
    from rig.lab.records import columns

    home = open_lab(lab)
    home.require()
    with home.reading():
        chosen = columns.select(home, conditions(where), search, retired=retired)
        groups = columns.groups(home, chosen, group) if group else {"": chosen}
        rows = {row.subject.id: row for row in cohort(home, chosen)}
    if as_json:
        listed = [
            rows[each.id].as_json() | ({"group": value} if group else {})
            for value, members in groups.items()
            for each in members
        ]
        print(orjson.dumps(listed, option=orjson.OPT_INDENT_2).decode())
        return
    for value, members in groups.items():
        own = [rows[each.id] for each in members]
        if group:
            ready = sum(row.ready for row in own)
            say("", f"{group} {value or '(none)'}: {ready} of {len(own)} ready")
        print_table(_cohort_cells(row, home.today()) for row in own)
    if not rows:
        say("No subject matches." if where or search else "The lab has no subject yet.")
    if any(row.settings for row in rows.values()):
        say("* It has settings of its own; `rig subject set ID` shows them.")
    for row in rows.values():
        if row.unjudged:
            say(f"{row.subject.id}: {row.unjudged}")


def _cohort_cells(row: "CohortRow", today: date) -> dict[str, object]:
    from rig.journal.sides import bias_in_words

    rich, trend, percent = (
        row.sides.rich_side,
        row.weight_trend_g,
        row.weight and row.weight.percent,
    )
    weight = f"{percent:g} %" if percent else f"{row.weight.grams:g} g" if row.weight else ""
    if row.weight and (today - row.weight.day).days > 1:
        weight += f" on {row.weight.day}"
    return {
        "subject": row.subject.id + "*" * bool(row.settings),
        "stage": row.stage,
        "days": row.days_in_stage,
        "recent trials": " ".join(str(each.counted_trials) for each in row.recent),
        "bias": bias_in_words(row.sides.bias),
        "rich side": "" if rich is None else f"{rich * 100:.0f} %",
        "weight": weight,
        "g a day": "" if trend is None else f"{trend:+.2f}",
        "progress": row.standing,
        "lacks": next((each.words for each in row.progress if not each.holds), ""),
    }


@subject_app.command("set")
def set_(
    name: SubjectId,
    settings: Annotated[list[str] | None, typer.Argument(metavar="[NAME=VALUE]...")] = None,
    reason: _AnyReason = "",
    clear: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="End one; repeat it for more.")
    ] = None,
    protocol: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Check them against this. [default: its stages]"),
    ] = None,
    by: By = None,
    lab: options.Lab = None,
) -> None:
    """Set parameters that stay with a subject. With none, show those that it has."""
    from rig.lab.colony import own_settings
    from rig.lab.records import subjects

    home, values = open_lab(lab, by), options.overrides_of(settings)
    subject = subjects.get(home, name).id
    if values and not reason.strip():
        raise InputError("say why with --reason TEXT; it goes on record")
    if values or clear:
        own_settings.change(home, subject, values, reason, clear or (), protocol)
    standing = own_settings.settings_of(home, subject)
    say(*(f"{subject}: {each}" for each in standing.values() or ["no settings of its own"]))


@subject_app.command()
def hold(name: SubjectId, reason: Reason, by: By = None, lab: options.Lab = None) -> None:
    """Keep a subject in its stage, whatever the rules say, until it is released."""
    from rig.lab.colony import own_settings

    say(f"{name} is held in {own_settings.hold(open_lab(lab, by), name, reason).stage}.")


@subject_app.command()
def release(
    name: SubjectId, reason: _AnyReason = "", by: By = None, lab: options.Lab = None
) -> None:
    """End a hold. The stage's rules are judged at once."""
    from rig.lab.colony import own_settings

    say(f"{name} is not held. {own_settings.release(open_lab(lab, by), name, reason).words}")


@subject_app.command()
def label(
    name: SubjectId,
    values: Annotated[list[str], typer.Argument(metavar="COLUMN=VALUE...")],
    by: By = None,
    lab: options.Lab = None,
) -> None:
    """Set the colony's own columns, as in cage=C12. Nothing after the = clears one."""
    from rig.lab.records import columns, subjects

    home = open_lab(lab, by)
    subject = subjects.get(home, name).id
    columns.set_columns(home, subject, conditions(values))
    own = columns.of_subject(home, subject)
    say(f"{subject}: " + ("; ".join(f"{key}: {value}" for key, value in own.items()) or "none"))


@subject_app.command("note")
def note_subject(
    name: SubjectId, text: _Text, day: shared.Day = None, by: By = None, lab: options.Lab = None
) -> None:
    """Add a note on a subject."""
    from rig.lab.colony import remarks

    remarks.note_subject(open_lab(lab, by), name, " ".join(text), shared.day(day))
    say("Noted.")


@_session.command("list")
def list_sessions(
    name: Annotated[str | None, typer.Argument(metavar="[ID]", help="[default: everyone]")] = None,
    last: Annotated[int, typer.Option(min=1, metavar="N", help="How many.")] = 30,
    lab: options.Lab = None,
) -> None:
    """List the latest sessions, with each one's protocol version and any exclusion."""
    from rig.lab.records import history, subjects

    home = open_lab(lab)
    home.require()
    found = history.sessions(home, name and subjects.get(home, name).id, last)[::-1]
    rows = zip(found, session_rows(home, found), strict=True)
    print_table(({"subject": each.subject, **row} for each, row in rows), "No session yet.")


@_session.command("note")
def note_session(session: _Session, text: _Text, by: By = None, lab: options.Lab = None) -> None:
    """Add a note to a session that has ended."""
    from rig.lab.colony import remarks

    home = open_lab(lab, by)
    found = remarks.finished_session(home, session)
    remarks.note_session(home, found, " ".join(text))
    say(f"Noted on {found}.")


@_session.command()
def exclude(session: _Session, reason: Reason, by: By = None, lab: options.Lab = None) -> None:
    """Leave a session's trials out of stages and analyses. Its water still counts."""
    from rig.lab.colony import remarks

    home = open_lab(lab, by)
    found = remarks.finished_session(home, session)
    decision = remarks.exclude(home, found, reason)
    say(f"Excluded {found}.", *([decision.words] if decision else []))
    if not found.folder.is_dir():
        say(f"Its folder is not at {found.folder}, so analyses of it elsewhere will not know.")


@_session.command()
def include(session: _Session, reason: Reason, by: By = None, lab: options.Lab = None) -> None:
    """Take back a session's exclusion."""
    from rig.lab.colony import remarks

    home = open_lab(lab, by)
    found = remarks.finished_session(home, session)
    decision = remarks.include(home, found, reason)
    say(f"Included {found}.", *([decision.words] if decision else []))
