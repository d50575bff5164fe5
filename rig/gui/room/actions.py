"""The dialogs that stop, resume and change sessions."""

from collections.abc import Callable, Sequence
from pathlib import Path

import msgspec
from PyQt5.QtWidgets import QCheckBox, QWidget

from rig.errors import RigError
from rig.gui.base.dialogs import Dialog, Field, Form
from rig.gui.base.widgets import Notice, Text, button, card, entry, row, scrolled
from rig.gui.context import Context
from rig.gui.live.feed import Snapshot
from rig.gui.room.parameters import ParameterForm
from rig.journal.file import read_header
from rig.lab.colony import own_settings
from rig.lab.monitor.survey import SurveyedBox
from rig.lab.records import claims
from rig.lab.records.claims import Claim
from rig.session.commands import NextBlockCommand, SetCommand, StopCommand
from rig.session.runner import is_running
from rig.session.setup import Setup
from rig.task.task import Task


def ask_to_stop(context: Context, parent: QWidget, places: Sequence[SurveyedBox]) -> None:
    running = [place.claim for place in places if place.claim]

    def stop(*_: object) -> None:
        failures = []
        for claim in running:
            try:
                context.tell(claim.folder, StopCommand())
            except RigError as error:
                if is_running(claim.folder):  # else it has just ended by itself
                    failures.append(f"{claim.box}: {error}")
        if failures:
            raise RigError("\n".join(failures))

    what = ", ".join(
        f"{each.subject + '’s' if each.kind == claims.SESSION else 'the'} {each.kind} in {each.box}"
        for each in running
    )
    title = f"Stop {running[0].box}?" if len(running) == 1 else f"Stop {len(running)} boxes?"
    about = f"This ends {what}. All data are kept, but what is stopped cannot be continued."
    Form(context, parent, title, "&Stop", stop, about=about, signed=False).open()


def blocks_in(folder: Path) -> list[str]:
    """The names of the entries with blocks in a session's protocol."""
    header = read_header(folder)
    rules = Setup.from_header(header).task.rules if header else ()
    return [next(iter(rule.kinds)) for rule in rules if rule.cut]


def ask_next_block(context: Context, parent: QWidget, folder: Path, names: list[str]) -> None:
    """End the running block, as for a mouse that is stuck on one side."""
    form = Form(
        context,
        parent,
        "Start the next block?",
        "&Next block",
        lambda values, _: context.tell(folder, NextBlockCommand(values.get("blocks"))),
        [Field("blocks", "Of", choices=names)] if len(names) > 1 else [],
        "The next trial to be drawn begins a new block. The session’s log says which that was.",
    )
    form.ok.setFocus()
    form.open()


def ask_to_resume(context: Context, parent: QWidget, claim: Claim) -> None:
    about = (
        f"Check that {claim.subject} is still in {claim.box}, and that the board is plugged in. "
        "The session goes on with its block and its water total, and the gap is recorded."
    )
    Form(
        context,
        parent,
        f"Resume {claim.subject}’s session?",
        "&Resume",
        lambda _, answers: context.bench.resume(context.lab, claim.folder, answers),
        about=about,
    ).open()


def ask_to_dismiss(context: Context, parent: QWidget, claim: Claim) -> None:
    about = f"Its data are kept, and {claim.box} is free for the next mouse."
    Form(
        context,
        parent,
        f"Leave {claim.subject}’s session as it is?",
        "&Dismiss",
        lambda *_: claims.dismiss(context.lab, claim.id),
        about=about,
    ).open()


class EditDialog(Dialog):
    """The running session checks the values, and says which trial is the first to have them."""

    def __init__(
        self,
        context: Context,
        parent: QWidget,
        folder: Path,
        snapshot: Snapshot,
        done: Callable[[str], object],
    ) -> None:
        assert snapshot.header and snapshot.settings
        super().__init__(context, parent, f"Change {snapshot.header.subject}’s parameters")
        self._folder, self._done = folder, done
        self.form, self.notice = ParameterForm(), Notice()
        self.ok = button("&Apply", self._apply, main=True)
        claims_of = (place.claim for place in context.survey.places.values())
        # The claim has the right name even after a swap.
        self._subject = next((c.subject for c in claims_of if c and c.folder == folder), "")
        self.keep = QCheckBox("&Keep for this mouse")
        self.keep.setEnabled(self._subject in context.survey.animals)
        self.reason = entry("Reason", hint="Why, for the record")
        self.reason.setEnabled(False)
        self.keep.toggled.connect(self.reason.setEnabled)
        about = (
            "A change is recorded with the first trial that it affects. "
            "It lasts for this session, unless you keep it for the mouse."
        )
        self.lay_out(
            Text(about, quiet=True, wrap=True),
            (card(scrolled(self.form)), 1),
            self.notice,
            row(self.keep, (self.reason, 1), button("Cancel", self.reject), self.ok),
        )
        self.resize(860, 520)
        self.form.edited.connect(self._mark)
        self._mark()
        header = msgspec.structs.replace(snapshot.header, overrides=snapshot.settings.overrides)
        context.work.run(self, lambda: Setup.from_header(header).task, self._fill, self._refused)

    def _fill(self, task: Task) -> None:
        self.form.fill(task)
        next(iter(self.form.fields.values())).setFocus()

    def _mark(self) -> None:
        changes = self.form.changes()
        self.form.mark({name: f"was {self.form.filled_in[name]}" for name in changes})
        self.ok.setEnabled(bool(changes) and not self.busy)

    def _apply(self) -> None:
        command, self.busy = SetCommand(self.form.changes()), True
        keep, reason = self.keep.isChecked(), self.reason.text()

        def apply() -> str:
            if not keep:
                return self.context.tell(self._folder, command)
            with self.context.lab.writing():  # so nothing is kept that the session refuses
                own_settings.change(self.context.lab, self._subject, command.changes, reason)
                return self.context.tell(self._folder, command)

        self._mark()
        self.context.change(self, apply, self._applied, self._refused)

    def _applied(self, answer: str) -> None:
        self.accept()
        self._done(answer)

    def _refused(self, error: RigError) -> None:
        self.busy = False
        self._mark()
        self.notice.refuse(error)
