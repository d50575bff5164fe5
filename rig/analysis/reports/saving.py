"""Saving a page's figures and numbers in a folder beside it."""

import csv
import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import count
from numbers import Real
from pathlib import Path
from typing import Any

from rig.analysis.reports.page import Page
from rig.errors import InputError
from rig.files import sheet_text, whole_file

CONTENTS = "contents.csv"
_ENCODING = "utf-8-sig"  # the mark at the start is what makes Excel read UTF-8


def folder_for(page: Path, replace: bool) -> Path:
    """Such as `report-files`. An earlier folder is used again only with `replace`."""
    names = (f"{page.stem}-files" + (f"-{number}" if number > 1 else "") for number in count(1))
    folders = (page.with_name(name) for name in names)
    return next(
        each for each in folders if not each.exists() or (replace and (each / CONTENTS).is_file())
    )


def save_attachments(page: Page, folder: Path) -> None:
    """Write each one, and a list of them. Of an earlier report, only what it listed is removed."""
    try:
        folder.mkdir(exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot make the folder {folder}: {error.strerror}") from None
    stale = _listed_in(folder) - page.attachments.keys()
    for path in folder.iterdir():
        if path.name in stale:
            path.unlink()
    contents = [{"file": name, "about": each.about} for name, each in page.attachments.items()]
    _write_table(folder / CONTENTS, contents)
    for name, attachment in page.attachments.items():
        content = attachment.content
        if isinstance(content, list):
            _write_table(folder / name, content)
        else:
            with whole_file(folder / name, replace=True) as scratch:
                scratch.write_bytes(content if isinstance(content, bytes) else content.encode())


def _listed_in(folder: Path) -> set[str]:
    with (
        suppress(FileNotFoundError, ValueError, csv.Error),
        (folder / CONTENTS).open(encoding=_ENCODING, newline="") as file,
    ):
        return {row[0] for row in csv.reader(file) if row}
    return set()


def _write_table(path: Path, rows: Sequence[Mapping[Any, object]]) -> None:
    headings = list(dict.fromkeys(heading for row in rows for heading in row))
    with (
        whole_file(path, replace=True) as scratch,
        scratch.open("w", encoding=_ENCODING, errors="replace", newline="") as file,
    ):
        writer = csv.writer(file)
        writer.writerow(map(_cell, headings))
        writer.writerows([_cell(row.get(heading)) for heading in headings] for row in rows)


def _cell(value: object) -> object:
    if value is None:
        return ""
    if isinstance(value, Real):
        return "" if math.isnan(value) else value
    return sheet_text(str(value))
