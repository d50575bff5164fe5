"""The dialogs that stop, resume and change sessions."""

from collections.abc import Callable, Sequence
from pathlib import Path

import msgspec
from PyQt5.QtWidgets import QWidget

from rig.errors import RigError
from rig.gui.base.dialogs import Dialog, Form
from rig.gui.base.widgets import STRETCH, Notice, Text, button, card, row, scrolled
from rig.gui.context import Context
from rig.gui.live.feed import Snapshot
from rig.gui.room.parameters import ParameterForm
from rig.lab.monitor.survey import Place
from rig.lab.records import claims
from rig.lab.records.claims import Claim
from rig.session.commands import SetCommand, StopCommand
from rig.session.runner import is_running
from rig.session.setup import Setup
from rig.task.task import Task


def ask_to_stop(context: Context, parent: QWidget, places: Sequence[Place]) -> None:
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
    Form(context, parent, title, "&Stop", stop, about=about).open()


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
        about = (
            "A change is recorded with the first trial that it affects, and lasts for this session."
        )
        self.lay_out(
            Text(about, quiet=True, wrap=True),
            (card(scrolled(self.form)), 1),
            self.notice,
            row(STRETCH, button("Cancel", self.reject), self.ok),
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
        self._mark()
        self.context.work.run(
            self, lambda: self.context.tell(self._folder, command), self._applied, self._refused
        )

    def _applied(self, answer: str) -> None:
        self.accept()
        self._done(answer)

    def _refused(self, error: RigError) -> None:
        self.busy = False
        self._mark()
        self.notice.refuse(error)
