"""Which sessions an analysis command is about: its arguments and options, and reading them."""

from dataclasses import dataclass
from datetime import date
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from rig.cli.analysis.shared import Texts
from rig.errors import InputError

if TYPE_CHECKING:
    from rig.formats.tables.choices import Choices, Layout
    from rig.lab.lab import Lab

Paths = Annotated[
    list[Path] | None,
    Argument(
        help="Subjects, sessions, plain tables, other programs' files, or folders of them. "
        "[default: the lab's subjects]"
    ),
]
Where = Annotated[
    Texts,
    Option(metavar="COLUMN=VALUE", help="Only those with this in a column, such as cohort=2."),
]
First = Annotated[str | None, Option("--from", metavar="DATE", help="The first day.")]
Last = Annotated[str | None, Option("--to", metavar="DATE", help="The last day.")]
PoolVersions = Annotated[
    bool, Option("--pool-versions", help="Take all versions of a protocol as one.")
]


@dataclass(frozen=True)
class Selection:
    """The options as they were typed."""

    data: list[Path] | None
    columns: Texts
    codes: Texts
    choice_map: str | None
    protocol: str | None
    lab_folder: Path | None
    where: Texts = None
    first: str | None = None
    last: str | None = None
    pool_versions: bool = False

    @cached_property
    def lab(self) -> "Lab":
        from rig.lab.lab import Lab

        return Lab.at(self.lab_folder)

    @cached_property
    def days(self) -> tuple[date | None, date | None]:
        """The first and the last."""
        from rig.cli.lab.shared import day

        first, last = day(self.first), day(self.last)
        if first and last and first > last:
            raise InputError(f"--from {first} is after --to {last}")
        return first, last

    def read(self, by: Texts = None) -> "Choices":
        """The sessions to analyse, without those that are excluded."""
        from rig.analysis import pooling
        from rig.formats.tables.choices import read_choices

        layout = self._layout(by)
        paths, notes = self._paths()
        choices = read_choices(paths, layout, self.protocol)
        if any("lab" in (one.info.get("notes") or {}) for one in choices.sessions):
            from rig.lab.colony.report_data import with_exclusions

            choices = read_choices([with_exclusions(self.lab, choices)])
        return self._chosen(pooling.between(choices, *self.days), notes)

    def gather(self, by: Texts = None) -> "Choices":
        """The sessions for a report, which itself sees to exclusions, dates and the protocol."""
        from rig.analysis.reports.gathering import gather
        from rig.lab.colony.report_data import with_exclusions

        layout = self._layout(by)
        paths, notes = self._paths()
        return self._chosen(with_exclusions(self.lab, gather(paths, layout)), notes)

    def colony(self, names: list[str]) -> dict[str, dict[str, str]]:
        """Each subject's columns in the lab's records, if there is a lab and they may be needed."""
        if set(names) <= {"subject", "session"}:
            return {}
        from rig.lab.records.columns import with_details

        return with_details(self.lab) if self.lab.exists else {}

    @cached_property
    def _wanted(self) -> dict[str, str]:
        from rig.cli.lab.subjects import conditions

        return conditions(self.where)

    def _layout(self, by: Texts) -> "Layout":
        from rig.analysis import options

        labels = [*(by or ()), *self._wanted]
        return options.layout(self.columns, self.codes, self.choice_map, labels)

    def _paths(self) -> tuple[list[Path], tuple[str, ...]]:
        if self.data and all(path.exists() for path in self.data):
            return self.data, ()
        from rig.lab.colony import report_data

        given = self.data or report_data.subjects_with(self.lab, self._wanted)
        found = report_data.find_sessions(self.lab, given, *self.days)
        return found.paths, found.notes

    def _chosen(self, choices: "Choices", notes: tuple[str, ...]) -> "Choices":
        from rig.analysis import pooling
        from rig.analysis.cohorts.splitting import having

        if self.data:
            choices = having(choices, self._wanted, self.colony(list(self._wanted)))
        elif self._wanted:
            notes += (f"Only the subjects with {' and '.join(self.where or ())} are used.",)
        choices = pooling.noted(choices, choices.sessions, *notes)
        if not self.pool_versions:
            return choices
        if "@" in (self.protocol or ""):
            raise InputError("--pool-versions does not go with one version as --protocol")
        return pooling.pool_versions(choices)
