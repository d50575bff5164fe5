"""The boxes: their boards, their wiring and how their calibrations stand."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import date

from PyQt5.QtGui import QShowEvent
from PyQt5.QtWidgets import QWidget

from rig.boards.discovery import BUSY, READY, UNOPENED, Found
from rig.errors import RigError
from rig.gui.base import words
from rig.gui.base.table import Cell, Marked, Table
from rig.gui.base.widgets import (
    STRETCH,
    Line,
    Notice,
    button,
    card,
    column,
    heading,
    holder,
    row,
    title,
)
from rig.gui.base.work import Latest
from rig.gui.boxes import wiring
from rig.gui.boxes.acceptance import AcceptanceDialog
from rig.gui.boxes.calibrate import CalibrateDialog, SpotCheckDialog
from rig.gui.boxes.curves import CurveChart
from rig.gui.boxes.flush import FlushDialog
from rig.gui.boxes.self_test import SelfTestDialog
from rig.gui.context import Context
from rig.lab import boxes
from rig.lab.calibration import curves as calibration
from rig.lab.calibration import feeders
from rig.lab.calibration.curves import Calibration
from rig.lab.concerns import Concern
from rig.task.box import Box


@dataclass(frozen=True)
class BoxState:
    box: Box | None = None
    trouble: str = ""
    curves: dict[str, list[Calibration]] = field(
        default_factory=dict
    )  # in use, then the one before
    concerns: list[Concern] = field(default_factory=list)
    feeder_failed: bool = False

    @property
    def ports(self) -> list[str]:
        return list(self.box.water_ports) if self.box else []

    @property
    def valves(self) -> list[str]:
        """The ports whose water no pump gives."""
        return [port for port in self.ports if self.box and port not in self.box.file.pumps]

    def verdict(self) -> Cell:
        if self.trouble:
            return Marked("unknown", "bad")
        failed = any(c[0].checks and not c[0].checks[-1].passed for c in self.curves.values())
        failed = failed or self.feeder_failed
        if failed or (self.valves and not self.curves):
            return Marked("failed its check" if failed else "none yet", "bad")
        if any(each.level != "refuse" for each in self.concerns):
            return Marked("check due", "warn")
        whole = self.curves.keys() >= set(self.valves)
        return Marked("in date", "good") if whole else Marked("some valves only", "warn")


def _state(context: Context, name: str) -> BoxState:
    lab, box = context.lab, None
    try:
        box, to = boxes.load(lab, name), context.bench.on_record(lab, name)
        if not to:
            return BoxState(box, "this box has no board that can be found; choose one under Wiring")
        curves = {
            port: calibration.history(lab, to.board or "", to.box.water_ports[port], 2)
            for port in calibration.in_use(lab, to)
        }
        of_water = list(calibration.concerns(lab, to, box.water_ports))
        of_food = list(feeders.concerns(lab, to, box.file.feeders))
        failed = any(each.level == "refuse" for each in of_food)
        return BoxState(box, "", curves, [*of_water, *of_food], failed)
    except RigError as error:
        return BoxState(box, words.told(error))


def _valve_cells(port: str, place: str, own: list[Calibration], today: date) -> tuple[Cell, ...]:
    if not own:
        return port, place, Marked("never", "warn"), "", ""
    now, checked = own[0], list[Cell]([""])
    low, *_, high = now.curve.volumes_ul
    checked += [
        Marked(f"{words.ago(each.at.date(), today)}: {each}", "good" if each.passed else "bad")
        for each in now.checks
    ]
    measured = f"{words.ago(now.measured, today) if now.measured else 'imported'}, by {now.who}"
    return port, place, measured, f"{low:.2g} to {high:.3g} µL", checked[-1]


def _standing(found: Found) -> Cell:
    if found.status in (READY, BUSY, UNOPENED):
        return f"{found.kind}, {found.status}"
    return Marked(f"{found.kind} on {found.port}: {found.status}", "warn")


class BoxDetails(QWidget):
    def __init__(self, context: Context) -> None:
        super().__init__()
        self._context, self._name, self._state = context, "", BoxState()
        self.name, self.about, self.chart = title(), Line(quiet=True), CurveChart()
        self.notice, self.said = Notice(), Notice()
        self.valves = Table("Valves", ("Valve", "Port", "Calibrated", "Covers", "Last spot check"))
        self.wiring = button("&Wiring…", self._wiring)
        self.flush = button(
            "F&lush…", lambda: FlushDialog(context, self, [self._name], self._state.ports).show()
        )
        self.check = button("S&pot check…", lambda: self._measure(SpotCheckDialog))
        self.calibrate = button("&Calibrate…", lambda: self._measure(CalibrateDialog))
        self.import_ = button(
            "&Import…", lambda: wiring.ask_import(context, self, self._name, self._say)
        )
        self.test = button("Self-&test…", lambda: SelfTestDialog(context, self, self._name).show())
        self.acceptance = button(
            "Acc&eptance test…", lambda: AcceptanceDialog(context, self, self._name).show()
        )
        self.devices = button("&Devices…", self._devices)
        tools = row(
            self.flush, self.check, self.calibrate, self.import_, self.test, self.wiring, STRETCH
        )
        self.setLayout(
            column(
                row(self.name, (self.about, 1), self.acceptance, self.devices, gap=12),
                tools,
                self.notice,
                self.said,
                (card(self.chart), 1),
                self.valves,
                gap=10,
            )
        )

    def put(self, name: str, state: BoxState) -> None:
        if name != self._name:
            self.said.say("")
        self._name, self._state, curves = name, state, state.curves
        self.name.setText(name)
        file = state.box and state.box.file
        outputs = {name: each.channel for name, each in file.outputs.items()} if file else {}
        others = file and {**file.inputs, **outputs, **file.modules}
        wires = [f"{wire} on {where}" for wire, where in (others or {}).items()]
        self.about.setText("  ·  ".join(filter(None, [file.about if file else "", *wires])))
        due = [words.told(each) for each in state.concerns]
        self.notice.say(state.trouble or "\n".join(due[:3]), "bad" if state.trouble else "warn")
        today, ports = self._context.survey.today, state.box.water_ports if state.box else {}
        places = {
            port: str(place).replace("/", " ") + ", pump" * (port not in state.valves)
            for port, place in (file.ports if file else {}).items()
        }
        self.valves.fill({p: _valve_cells(p, places[p], curves.get(p, []), today) for p in ports})
        self.valves.setFixedHeight(36 + 30 * min(max(len(ports), 1), 5))
        self.chart.put(
            state.valves,
            {port: own[0].points for port, own in curves.items()},
            {port: own[0].curve for port, own in curves.items()},
            {port: own[1].curve for port, own in curves.items() if own[1:]},
        )
        self.flush.setEnabled(bool(ports))
        for each in (self.calibrate, self.import_):
            each.setEnabled(bool(state.valves))
        self.devices.setEnabled(bool(file))
        self.check.setEnabled(bool(curves))
        self.wiring.setEnabled(bool(file))

    def _measure(self, dialog: Callable[[Context, QWidget, str, list[str]], QWidget]) -> None:
        ports = list(self._state.curves) if dialog is SpotCheckDialog else self._state.valves
        dialog(self._context, self, self._name, ports).show()

    def _devices(self) -> None:
        from rig.gui.boxes.devices import DevicesDialog  # which loads the players

        DevicesDialog(self._context, self, self._name).show()

    def _wiring(self) -> None:
        if self._state.box:
            wiring.ask_wiring(self._context, self, self._state.box)

    def _say(self, text: str) -> None:
        self.said.say(text, "good")


class BoxesPage(QWidget):
    def __init__(self, context: Context) -> None:
        super().__init__()
        self._context, self._wanted, self._seen = context, "", object()
        self._states: dict[str, BoxState] = {}
        self._found: list[Found] | None = None
        self.table = Table("Boxes", ("Box", "Board", "Calibration"), "No box yet. Add one.")
        self.boards = Table("Boards", ("Board", "Box", "State"), "Looking for boards…", wrap=True)
        self.details, self.notice = BoxDetails(context), Notice()
        self.add = button("&Add a box…", self.add_box)
        self.flush_all = button(
            "Fl&ush all…", lambda: FlushDialog(context, self, context.survey.boxes).show()
        )
        self.find_boards = button("&Find boards", self._find)
        left = column(
            row(self.add, self.flush_all, STRETCH),
            (self.table, 3),
            row((heading("Boards and modules that are plugged in"), 1), self.find_boards),
            (self.boards, 2),
            self.notice,
            gap=10,
        )
        self.setLayout(row((holder(left), 2), (self.details, 3), gap=16))
        self._loads = Latest(context.work, self, self._on_states, self.notice.refuse)
        self._finds = Latest(context.work, self, self._on_boards, self.notice.refuse)
        self.table.chosen.connect(self._describe)
        context.watchers.surveyed.connect(self._on_survey)
        self._describe()

    def add_box(self) -> None:
        def added(box: Box) -> None:
            self._wanted = box.name
            self._list()

        wiring.ask_new_box(self._context, self, added)

    def showEvent(self, _: QShowEvent) -> None:
        self._seen = None
        self._on_survey()
        if self._found is None:
            self._find()

    def _on_survey(self) -> None:
        survey = self._context.survey
        if self.isVisible() and (survey.revision, survey.boxes) != self._seen:
            self._seen = (survey.revision, survey.boxes)
            self._loads.run(lambda: {name: _state(self._context, name) for name in survey.boxes})

    def _find(self) -> None:
        self.notice.say("")
        self.boards.empty = "Looking for boards…"
        self.boards.fill({})
        self._finds.run(self._context.bench.boards)

    def _on_states(self, states: dict[str, BoxState]) -> None:
        self._states = states
        self._list()
        self._describe()

    def _on_boards(self, found: list[Found]) -> None:
        self._found = found
        self.boards.empty = "No board is plugged in. Check the USB cable, then press Find boards."
        self.boards.viewport().update()
        self._list()

    def _list(self) -> None:
        self.table.fill(
            {
                name: (name, self._board(each), each.verdict())
                for name, each in self._states.items()
            },
            choose_first=True,
        )
        if self._wanted in self.table.rows:
            self.table.choose(self._wanted)
            self._wanted = ""
        self.flush_all.setEnabled(bool(self._states))
        owners = {s.box.file.serial_number: name for name, s in self._states.items() if s.box}
        devices = {}
        for name, state in self._states.items():
            for device, kind in (state.box.devices if state.box else {}).items():
                if number := getattr(kind, "serial_number", None):
                    owners[number], devices[number] = name, f"{kind.title}, as {device}"
        self.boards.fill(
            {
                each.serial_number: (
                    each.serial_number,
                    owners.get(each.serial_number, "none"),
                    devices.get(each.serial_number) or _standing(each),
                )
                for each in self._found or ()
            }
        )

    def _board(self, state: BoxState) -> Cell:
        file = state.box and state.box.file
        if not (file and file.serial_number):
            return (file and file.port) or Marked("none", "bad")
        if self._found is None or any(e.serial_number == file.serial_number for e in self._found):
            return file.serial_number
        return Marked(f"{file.serial_number} not found", "bad")

    def _describe(self) -> None:
        name = self.table.key or ""
        self.details.setVisible(name in self._states)
        if name in self._states:
            self.details.put(name, self._states[name])
