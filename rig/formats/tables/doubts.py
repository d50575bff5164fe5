"""What was passed over in reading trials, and what in them looks misread, as notes for users."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rig.errors import InputError
from rig.formats.tables.columns import ROLES, Layout, role_numbers, role_terms
from rig.formats.tables.frames import AnyTable, TextTable
from rig.formats.tables.headings import column_key, heading_unit, spelled, without_brackets
from rig.formats.tables.sheets import Sheet, is_blank
from rig.formats.tables.terms import REACTIONS
from rig.text import first_few
from rig.units import counted, looks_numeric

Trials = dict[str, NDArray[Any]]

_MOST_NAMED = 30
_SLOWEST_S = 30  # a longer median reaction time is more likely to be in milliseconds
_BEYOND_CHANCE = 3.0  # standard errors


def only_trials(sheet: Sheet, layout: Layout) -> Sheet:
    """The sheet with a row of units moved into its headings, and without remarks below it."""
    table = TextTable(sheet)
    outcome = {term.header for term in role_terms(table, layout, "choice")}
    end = len(sheet)
    while end > 1 and _is_remark(sheet, end - 1, outcome):
        end -= 1
    first, header = 0, sheet.header
    top = dict(zip(header, sheet.rows[0], strict=True)) if end else {}
    stated = {name: cell.strip(" ()[]") for name, cell in top.items() if not is_blank(cell)}
    is_units = all(heading_unit(f"({cell})") for cell in stated.values())
    if stated and is_units and outcome.isdisjoint(stated):
        roles = ("rewarded", "subject", "session", "trial")
        plain = {term.header for role in roles for term in role_terms(table, layout, role)}
        plain |= {name for name in header if name not in stated or heading_unit(name)}
        first, header = 1, tuple(n if n in plain else f"{n} ({stated[n]})" for n in header)
    footers = (*sheet.lines[end:], *sheet.footers)
    rows, lines = sheet.rows[first:end], sheet.lines[first:end]
    return replace(sheet, header=header, rows=rows, lines=lines, footers=footers)


def _is_remark(sheet: Sheet, row: int, outcome: Collection[str]) -> bool:
    """Whether a row is one text, with no choice, that its column has nowhere above."""
    filled = [(place, cell) for place, cell in enumerate(sheet.rows[row]) if cell.strip()]
    if len(filled) != 1 or sheet.header[filled[0][0]] in outcome:
        return False
    place, cell = filled[0]
    is_text = not looks_numeric(cell.strip()) and not is_blank(cell)
    return is_text and all(above[place] != cell for above in islice(sheet.rows, row))


def with_stated_units(table: AnyTable, layout: Layout, notes: list[str]) -> Layout:
    """The layout with the columns that fill a role but for their unit, as `RT (ms)` does."""
    for role in ("reaction_s", "stimulus", "p_left", "p_right", "reward_size"):
        if role in layout.columns or table.find(*ROLES[role]):
            continue
        fitting = [header for header in table.header if _fills(header, role)]
        if len(fitting) == 1:
            wider = replace(layout, columns={**layout.columns, role: fitting[0]})
            try:
                role_numbers(table, wider, role)
                layout = wider
            except InputError as error:  # nobody asked for it, so it stops nothing
                notes.append(f"A column is left out: {error}")
    return layout


def _fills(header: str, role: str) -> bool:
    if role == "reaction_s":
        timed = [name for name, unit in spelled(REACTIONS, "s").items() if unit]
        return column_key(header) in map(column_key, timed)
    stems = {column_key(without_brackets(header)), column_key(header).replace("percent", "")}
    if heading_unit(header):
        stems.add(column_key(header.replace("_", " ").rpartition(" ")[0]))
    return column_key(role) in stems


def passed_over(table: AnyTable, layout: Layout, used: Collection[str]) -> Iterator[str]:
    """The columns and the lines of a plain table that were not read."""
    read = {term.header for role in ROLES for term in role_terms(table, layout, role)}
    read |= {*used, *(table.find(name) or "" for name in (*layout.labels, "simulated"))}
    unused = [header[:40] for header in table.header if header and header not in read]
    if isinstance(table, TextTable):
        sheet = table.sheet
        unused += [
            f"column {place + 1}, which has no heading"
            for place, header in enumerate(sheet.header)
            if not header and not all(is_blank(row[place]) for row in sheet.rows)
        ]
        for line in sheet.footers:
            yield f"{sheet.path}:{line}: this line is taken for a total or a remark, and left out."
    if unused:
        yield (
            f"Columns that were not used: {first_few(unused, _MOST_NAMED)}. If one tells "
            "subjects or sessions apart, name it, as in --column subject=NAME."
        )


def drop_false_probabilities(trials: Trials) -> Iterator[str]:
    """Takes out a column of probabilities that cannot be any, and says so."""
    for role in ("p_left", "p_right"):
        if role in trials and ((trials[role] < 0) | (trials[role] > 1)).any():
            del trials[role]
            yield (
                f"{role} is left out, as it is not a probability from 0 to 1. For percentages, "
                f'write --column "{role}=NAME (%)".'
            )


def oddities(trials: Mapping[str, NDArray[Any]], kept: NDArray[np.bool_]) -> Iterator[str]:
    """The rows that were skipped, and numbers that suggest another unit or sign."""
    if skipped := int((~kept).sum()):
        yield f"Skipped {counted(skipped, 'row')}, as asked."
    chose = kept & (trials["choice"] >= 0)
    times_s = trials.get("reaction_s", np.empty(0))
    if np.isfinite(times_s).any() and (median_s := np.nanmedian(times_s)) > _SLOWEST_S:
        yield (
            f"The median reaction time is {median_s:g} s. If the column is in milliseconds, "
            'write --column "reaction_s=NAME (ms)".'
        )
    if "stimulus" not in trials:
        return
    known = chose & np.isfinite(trials["stimulus"])
    if known.any() and (missing := int((chose & ~known).sum())):
        yield (
            f"The stimulus is missing in {counted(missing, 'trial')} with a choice, so no curve "
            "can be fitted. Skip such rows with --code skip=blank."
        )
    stimulus, right = trials["stimulus"][known], trials["choice"][known]
    varied = known.any() and np.ptp(stimulus) and np.ptp(right)
    if varied and np.corrcoef(stimulus, right)[0, 1] * np.sqrt(len(right)) < -_BEYOND_CHANCE:
        yield (
            "Choices to the right fall as the stimulus rises, so the curve's sigma is negative. "
            "If a positive stimulus means left, write --column stimulus=-NAME."
        )
