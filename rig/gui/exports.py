"""The dialogs that make reports and exports. None is modal, so the room stays within reach."""

from collections.abc import Callable, Sequence
from pathlib import Path

from PyQt5.QtWidgets import QWidget

from rig.gui.base.dialogs import Field, Form, Values, chosen_path, free_path, show_file
from rig.gui.base.widgets import Notice
from rig.gui.context import Context
from rig.gui.welfare.fields import whom
from rig.lab.colony import exports
from rig.lab.colony.cohort import CohortRow
from rig.lab.concerns import Answers
from rig.lab.lab import Lab


def ask_report(
    context: Context,
    parent: QWidget,
    names: Sequence[str],
    folders: Callable[[Lab], list[Path]],
    notice: Notice,
) -> None:
    """A page on the sessions that `folders` finds, which are those of these subjects."""
    _ask_file(
        context,
        parent,
        f"A report on {whom(names)}",
        "One page with learning, choices and fitted models. Many sessions can take some minutes.",
        free_path(context, f"report_{names[0] if len(names) == 1 else 'cohort'}", ".html"),
        lambda path: exports.write_report(context.lab, folders(context.lab), path),
        notice,
    )


def ask_export(context: Context, parent: QWidget, name: str, folder: Path, notice: Notice) -> None:
    """One session of this subject, as NWB or for MATLAB."""
    _ask_file(
        context,
        parent,
        f"Export {name}’s session",
        "End the name in .mat for MATLAB, or in .nwb for Neurodata Without Borders, which needs "
        "the subject’s sex and date of birth. The session’s folder already has its CSV tables.",
        str(context.lab.folder.path / f"{name}_{folder.name}.mat"),
        lambda path: exports.export_session(context.lab, folder, path),
        notice,
    )


def ask_cohort_table(
    context: Context, parent: QWidget, rows: Sequence[CohortRow], notice: Notice
) -> None:
    """These rows, for a spreadsheet."""
    _ask_file(
        context,
        parent,
        "Export the table",
        "A CSV file with a row for each subject in view, and the colony’s own columns.",
        free_path(context, "cohort", ".csv"),
        lambda path: exports.write_cohort(rows, path),
        notice,
    )


def _ask_file(
    context: Context,
    parent: QWidget,
    heading: str,
    about: str,
    offered: str,
    write: Callable[[Path], object],
    notice: Notice,
) -> None:
    def save(values: Values, _: Answers) -> Path:
        write(path := chosen_path(values["file"]))
        return path

    def saved(path: Path) -> None:
        show_file(path, notice)

    fields = [Field("file", "File", offered, browse="save")]
    Form(context, parent, heading, "&Save", save, fields, about, saved, signed=False).show()
