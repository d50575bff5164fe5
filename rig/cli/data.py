"""Commands that take a session's data elsewhere."""

import sys
from collections import Counter
from collections.abc import Callable
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from rig.cli import options
from rig.cli.analysis.selecting import Selection, Where
from rig.errors import InputError

if TYPE_CHECKING:
    from rig.formats.session import SessionTables
    from rig.formats.tables.choices import Choices


app = typer.Typer()

AnySession = Annotated[
    Path,
    typer.Argument(
        metavar="SESSION",
        help="A session's folder, or a Bpod, PyBpod, pyControl, iblrig or NWB file.",
    ),
]


class Format(StrEnum):
    nwb = "nwb"
    mat = "mat"


def _text(metavar: str, help: str) -> Any:
    return typer.Option(metavar=metavar, help=help)


def _load(path: Path, trial_starts: str | None = None) -> "SessionTables":
    from rig.formats.load import load

    session = load(path, trial_starts=trial_starts)
    for note in session.notes:
        print(f"{path}: {note}", file=sys.stderr)
    return session


@app.command()
def export(
    out: Annotated[
        Path, _text("FILE", "A new file, or a folder for many. Nothing is overwritten.")
    ],
    session: Annotated[
        Path | None,
        typer.Argument(
            metavar="SESSION",
            help="A session's folder, or a Bpod, PyBpod, pyControl, iblrig or NWB file. For many: "
            "a subject, or a folder of sessions.",
        ),
    ] = None,
    where: Where = None,
    to: Annotated[
        Format | None, typer.Option(case_sensitive=False, help="[default: as FILE ends]")
    ] = None,
    subject: Annotated[str | None, _text("ID", "[default: the session's]")] = None,
    species: Annotated[str | None, _text("NAME", "mouse, rat, or a Latin name.")] = None,
    sex: Annotated[str | None, _text("F|M|U", "Female, male or unknown.")] = None,
    born: Annotated[str | None, _text("DATE", "The date of birth, as 2024-03-15.")] = None,
    age: Annotated[str | None, _text("TIME", "On the day, as '12 weeks' or P84D.")] = None,
    strain: Annotated[str | None, _text("TEXT", "Such as C57BL/6J.")] = None,
    genotype: Annotated[str | None, _text("TEXT", "Such as Pvalb-Cre/wt.")] = None,
    weight: Annotated[str | None, _text("GRAMS", "On the day, as 24.5g.")] = None,
    experimenter: Annotated[list[str] | None, _text("NAME", "As 'Family name, Given'.")] = None,
    institution: Annotated[str | None, _text("NAME", "Where the session was run.")] = None,
    started: Annotated[str | None, _text("TIME", "For a file that does not say.")] = None,
    timezone: Annotated[str | None, _text("ZONE", "Likewise, as Europe/Berlin.")] = None,
    trial_starts: Annotated[
        str | None, _text("NAME", "The state or event that begins a trial, in a pyControl file.")
    ] = None,
    lab: options.Lab = None,
) -> None:
    """Write a session, or many, as NWB or as Bpod's SessionData for MATLAB.

    NWB needs the subject's species, sex, and age or date of birth. They come from the options, or
    else from the lab's records.
    """
    from rig import units
    from rig.formats.subject import SubjectDetails
    from rig.formats.tables.sheets import read_date

    birthday = read_date(born) if born else None
    weight_g = units.parse_as(weight, "g") if weight else None
    details = SubjectDetails(subject, species, sex, birthday, age, strain, genotype, weight_g)
    ending = out.suffix.lower()[1:]
    if to is None and ending not in list(Format):
        raise InputError(f"cannot tell the format from the name {out.name}; give --to nwb or mat")
    if to and ending in list(Format) and ending != to:
        raise InputError(f"--to {to} does not go with the name {out.name}")
    selection = Selection([session] if session else None, None, None, None, None, lab, where)

    def write(source: Path, file: Path) -> "SessionTables":
        loaded = _load(source, trial_starts)
        for note in loaded.settings.notes:
            print(f"{source}: {note}", file=sys.stderr)
        if (to or ending) == Format.mat:
            from rig.formats.mat_export import export_mat

            export_mat(loaded, file)
        else:
            from rig.formats.nwb_export import export_nwb
            from rig.lab.records.export_details import on_record

            export_nwb(
                loaded,
                file,
                details.over(on_record(selection.lab, loaded, subject)),
                experimenters=experimenter or (),
                institution=institution,
                started=started,
                timezone=timezone,
            )
        return loaded

    if session and not where and not _is_many(session, out):
        loaded = write(session, out)
        simulated = "simulated " if loaded.info.get("simulated") else ""
        print(f"{len(loaded.trials)} {simulated}trials written to {out}")
        return
    if not (session or where):
        raise InputError("name a session, a subject or a folder of sessions, or give --where")
    choices = selection.gather()
    of_subject = len(choices.by_subject()) > 1 and (sex or born or genotype)
    if subject or age or weight or started or of_subject:
        raise InputError(
            "these are many sessions, and one --subject, --age, --weight or --started cannot fit "
            "them all, nor one --sex, --born or --genotype many subjects; use `rig subject edit`"
        )
    _export_many(choices, out, f".{to or ending}", write)


def _is_many(given: Path, out: Path) -> bool:
    """Whether it is a folder of Rig's sessions, or may be a subject whose sessions go to `out`."""
    from rig.formats.tables.finding import contents, is_session

    if not given.exists():
        return out.suffix.lower()[1:] not in list(Format)
    return given.is_dir() and not is_session(given) and bool(contents(given).sessions)


def _export_many(
    choices: "Choices", out: Path, suffix: str, write: Callable[[Path, Path], object]
) -> None:
    from rig.lab.colony.cohort_export import export_all

    outcomes: Counter[str] = Counter()
    for note in choices.notes:
        print(note)
    for each in export_all(choices, out, suffix, write):
        outcomes[each.outcome] += 1
        print(f"{each.session}: {each.outcome}: {each.detail}", flush=True)
    print(f"In {out}: {', '.join(f'{count} {outcome}' for outcome, count in outcomes.items())}.")
    if outcomes["failed"]:
        raise typer.Exit(1)


@app.command()
def align(
    session: AnySession,
    pulses: Annotated[
        Path,
        typer.Argument(metavar="PULSES", help="The recorder's rising edges: .txt, .csv or .npy."),
    ],
    rate: Annotated[str | None, _text("HZ", "If PULSES counts samples, as 30kHz.")] = None,
    column: Annotated[str | None, _text("NAME", "The column of PULSES to read.")] = None,
    tolerance: Annotated[str, _text("TIME", "How far off a recorded edge may be.")] = "2ms",
    event: Annotated[str, _text("NAME", "The session's record of the pulses.")] = "sync.start",
    out: Annotated[Path | None, _text("DIR", "A new folder for the aligned tables.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the map as JSON.")] = False,
) -> None:
    """Map a session's times onto another recorder's clock, by the sync pulses that it saw."""
    from rig import units
    from rig.formats import sync

    rate_hz = units.parse_as(f"{rate} Hz" if rate[-1].isdigit() else rate, "hz") if rate else None
    tolerance_s = units.parse_as(tolerance, "s")
    pulses_s = sync.read_pulses(pulses, rate_hz, column)
    loaded = _load(session)
    alignment = sync.align(loaded, pulses_s, tolerance_s=tolerance_s, event=event)
    if out:
        alignment.write(loaded, out)
    if as_json:
        print(alignment.to_json())
    else:
        print(*alignment.describe(), *([out] if out else []), sep="\n")
