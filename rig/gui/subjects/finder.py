"""Narrowing a table of subjects, by a search or to one cage, cohort or other group."""

from collections import defaultdict
from collections.abc import Mapping

from PyQt5.QtCore import pyqtSignal
from PyQt5.QtWidgets import QWidget

from rig.gui.base.widgets import Choice, entry, row
from rig.lab.monitor.survey import SurveyedSubject
from rig.lab.records.subjects import folded
from rig.text import natural

_EVERYONE = ("", "All groups")
_LONGEST_VALUE = 30  # a longer one is a remark, and names no group


class Finder(QWidget):
    """A field to search in, beside a list of the groups that the colony's columns make."""

    changed = pyqtSignal()

    def __init__(self) -> None:
        super().__init__()
        self.search = entry("Search", hint="Search")
        self.search.setMinimumWidth(110)
        self.group = Choice("Group", [_EVERYONE])
        self.group.setMinimumContentsLength(12)
        self._members: dict[str, set[str]] = {}
        self.setLayout(row((self.search, 1), self.group))
        self.search.textChanged.connect(self.changed)
        self.group.activated.connect(self.changed)

    def offer(self, animals: Mapping[str, SurveyedSubject]) -> None:
        """List the groups of these animals, column by column."""
        by_column: dict[str, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
        spelt: dict[str, str] = {}
        for name, animal in animals.items():
            for column, value in {
                **animal.columns,
                "stage": animal.standing.decision.stage,
            }.items():
                if len(value) <= _LONGEST_VALUE:
                    by_column[column][spelt.setdefault(folded(value), value)].add(name)
        self._members = {
            f"{column}: {value}": groups[value]
            for column, groups in by_column.items()
            if any(len(members) > 1 for members in groups.values())  # unlike a column of tags
            for value in sorted(groups, key=natural)
        }
        self.group.offer([_EVERYONE, *self._members])

    def in_group(self, name: str) -> bool:
        """Whether this subject is in the group that is chosen."""
        return not self.group.text() or name in self._members[self.group.text()]
