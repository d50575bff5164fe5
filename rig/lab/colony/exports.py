"""Files made from the lab's records for use elsewhere: reports, exports and the cohort's table."""

import csv
from collections.abc import Sequence
from pathlib import Path

from rig.errors import InputError
from rig.files import sheet_text, whole_file
from rig.lab.colony.cohort import CohortRow
from rig.lab.lab import Lab
from rig.lab.records import history


def folders_of(lab: Lab, names: Sequence[str]) -> list[Path]:
    """These subjects' sessions, each one's oldest first. Raises `InputError` if there is none."""
    with lab.reading():
        on_record = [each for name in names for each in history.sessions(lab, name)[::-1]]
    found = [each.folder for each in on_record if not each.computer or each.folder.is_dir()]
    if not found:
        here = "on this computer" if on_record else "on record"
        raise InputError(f"there is no session {here} to report on")
    return found


def write_report(lab: Lab, folders: Sequence[Path], path: Path) -> None:
    """One page on these sessions. The file's name is checked first, as the work can be long."""
    _check_new(path, ".html", ".htm")
    from rig.lab.colony.report_data import write_lab_report

    write_lab_report(lab, folders, path)


def export_session(lab: Lab, folder: Path, path: Path) -> None:
    """As NWB, with the subject's details from the records, or for MATLAB, by the file's suffix."""
    _check_new(path, ".nwb", ".mat")
    from rig.formats.load import load

    session = load(folder)
    if path.suffix.lower() == ".mat":
        from rig.formats.mat_export import export_mat

        export_mat(session, path)
    else:
        from rig.formats.nwb_export import export_nwb
        from rig.lab.records.export_details import on_record

        export_nwb(session, path, on_record(lab, session))


def write_cohort(rows: Sequence[CohortRow], path: Path) -> None:
    """A CSV file with the keys of `CohortRow.as_json`, and then the colony's own columns."""
    _check_new(path, ".csv")
    lines = [_flat(row) for row in rows]
    # The mark at the start is what makes Excel read UTF-8.
    with whole_file(path) as scratch, scratch.open("w", encoding="utf-8-sig", newline="") as file:
        headings = list(dict.fromkeys(key for line in lines for key in line))
        writer = csv.writer(file)
        table: list[Sequence[object]] = [headings]
        table += ([line.get(key) for key in headings] for line in lines)
        for cells in table:
            writer.writerow(sheet_text(cell) if isinstance(cell, str) else cell for cell in cells)


def _flat(row: CohortRow) -> dict[str, object]:
    cells = row.as_json()
    del cells["columns"]
    cells["progress"] = "; ".join(each.words for each in row.progress)
    cells["recent_trials"] = " ".join(str(each.counted_trials) for each in row.recent)
    cells["settings"] = "; ".join(f"{each.name} = {each.value}" for each in row.settings.values())
    return cells | {f"own {k}" if k in cells else k: v for k, v in row.columns.items()}


def _check_new(path: Path, *suffixes: str) -> None:
    if path.suffix.lower() not in suffixes:
        raise InputError(f"the file's name must end in {' or '.join(suffixes)}, unlike {path.name}")
    if not path.parent.is_dir():
        raise InputError(f"cannot write {path}: there is no folder {path.parent}")
    if path.exists():
        raise InputError(f"{path} is there already; choose another name")
