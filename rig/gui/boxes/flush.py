"""Flushing one box or all, bounded by time or by volume."""

from collections.abc import Sequence

from PyQt5.QtWidgets import QWidget

from rig.errors import RigError
from rig.formats.tables.sheets import read_number
from rig.gui.base import words
from rig.gui.base.table import Marked, Table
from rig.gui.base.widgets import STRETCH, Choice, Notice, Text, button, entry, row
from rig.gui.boxes.jobs import JobDialog, ValveTicks
from rig.gui.context import Context
from rig.journal.summary import Summary
from rig.lab.board_jobs import Job
from rig.lab.upkeep import flush

# By unit: its words, how it flushes, and how many seconds or microlitres it is.
_MEASURES = {
    "s": ("seconds open", flush.by_time, 1),
    "min": ("minutes open", flush.by_time, 60),
    "mL": ("mL", flush.by_volume, 1000),
    "µL": ("µL", flush.by_volume, 1),
}


class FlushDialog(JobDialog):
    def __init__(
        self, context: Context, parent: QWidget, boxes: Sequence[str], ports: Sequence[str] = ()
    ) -> None:
        super().__init__(context, parent, f"Flush {boxes[0] if ports else 'all boxes'}", 620)
        self._boxes, self._left = boxes, 0
        self.amount, self.notice = entry("Amount", "5", width=80), Notice()
        self.measure = Choice("Unit", [(key, each[0]) for key, each in _MEASURES.items()])
        self.measure.setMinimumContentsLength(12)
        self.valves = ValveTicks(ports) if ports else None
        self.results = Table("Boxes", ("Box", "Flush"), wrap=True)
        self.results.setMinimumHeight(min(50 + 32 * len(boxes), 320))
        self.results.fill({box: (box, "") for box in boxes})
        self.ok = button("&Flush", self._start, main=True)
        about = (
            "Take the animals out, and put a dish under each port. Closing this stops the water."
        )
        self.lay_out(
            Text(about, quiet=True, wrap=True),
            row(Text("Each valve"), self.amount, self.measure, STRETCH),
            *filter(None, [self.valves]),
            (self.results, 1),
            self.notice,
            self.bar,
            row(STRETCH, self.close_button, self.ok),
        )

    def _start(self) -> None:
        _, make, factor = _MEASURES[self.measure.text()]
        try:
            amount = read_number(self.amount.text().strip()) * factor
            ports = self.valves.chosen() if self.valves else []
        except RigError as error:
            self.notice.refuse(error)
            return
        lab, bench = self.context.lab, self.context.bench

        def begin(box: str) -> None:
            def run(job: Job) -> None:
                if self.bar.stopped:  # while this board was being found
                    self._over(box, Marked("stopped before it began", "warn"))
                    return
                self._say(box, Marked("water is running", "info"))
                self.bar.run(job, job.run, lambda summary: self._over(box, _told(summary)), failed)

            def failed(error: RigError) -> None:
                self._over(box, Marked(words.sentence(words.told(error)), "bad"))

            self._say(box, Marked("finding the board", "plain"))
            self.when_ready(lambda: make(lab, bench.connect(lab, box), amount, ports), run, failed)

        self.notice.say("")
        self.ok.setEnabled(False)
        self._left, self.bar.stopped = len(self._boxes), False
        for box in self._boxes:
            begin(box)

    def _say(self, box: str, cell: Marked) -> None:
        self.results.fill(self.results.rows | {box: (box, cell)})

    def _over(self, box: str, cell: Marked) -> None:
        self._say(box, cell)
        self._left -= 1
        self.ok.setEnabled(not self._left)


def _told(summary: Summary) -> Marked:
    end, said = summary.ending, flush.given(summary)
    if end.reason == "trials":
        return Marked(f"Done: {said}", "good")
    return Marked(f"{said}, then {end.message}", "bad" if end.reason == "fault" else "warn")
