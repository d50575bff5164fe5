"""A box's devices, pumps and feeders: how each stands, and adding, removing and measuring them."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from PyQt5.QtWidgets import QDialog, QWidget

from rig.boards.discovery import Found
from rig.errors import InputError, RigError
from rig.gui.base import words
from rig.gui.base.dialogs import Dialog, Field, Form, Values
from rig.gui.base.table import Cell, Marked, Table
from rig.gui.base.widgets import STRETCH, Choice, Notice, button, row
from rig.gui.base.work import Latest
from rig.gui.boxes.dispensers import FeederDialog, PumpDialog
from rig.gui.boxes.self_test import VERDICTS, SelfTestDialog
from rig.gui.boxes.speaker import SpeakerDialog
from rig.gui.context import Context
from rig.lab import boxes
from rig.lab.concerns import Answers
from rig.lab.upkeep import box_devices, device_checks, doctor
from rig.lab.upkeep.findings import Finding
from rig.task.box import Box

_ONE_AT_A_TIME = (
    "All modules look alike on USB, and one’s greeting can open another’s valves. "
    "So plug in one new module at a time, with both its cables, and then open this."
)
_SETTINGS_HELP = "As in a box file: “rate: 48 kHz”, or “inputs: {force: 1}”."
_NO_USB = ("", "None")


@dataclass(frozen=True)
class _Listing:
    box: Box
    rows: dict[str, tuple[Cell, ...]]  # by `device NAME`, `pump NAME` or `feeder NAME`


def _plugged(context: Context) -> list[Found]:
    return [*context.bench.boards(), *context.bench.other_ports()]


def _listing(context: Context, name: str) -> _Listing:
    lab, bench = context.lab, context.bench
    box, to = boxes.load(lab, name), bench.on_record(lab, name)
    verdicts: dict[str, Cell] = {
        each.check: Marked(words.sentence(each.fact), VERDICTS[each.status][1])
        for each in (doctor.check_calibrations(lab, to) if to else ())
    }
    plugged = {each.serial_number for each in _plugged(context)}
    rows: dict[str, tuple[Cell, ...]] = {}
    for device, kind in box.devices.items():
        port, number = box.module_ports.get(device), box_devices.serial_number_of(kind) or ""
        is_missing = number and number not in plugged and not (to and to.simulated)
        usb = Marked(f"{number} not found", "bad") if is_missing else number
        place = f"module port {port}" if port else ""
        verdict = verdicts.get(f"{device} calibration", "")
        rows[f"device {device}"] = (device, kind.title, place, usb, verdict)
    for device, pump in box.file.pumps.items():
        verdict = verdicts.get(f"{device} calibration", "")
        rows[f"pump {device}"] = (device, "pump", pump.channel, "", verdict)
    for device, feeder in box.file.feeders.items():
        verdict = verdicts.get(f"{device} pellets", "")
        rows[f"feeder {device}"] = (device, "feeder", feeder.output, "", verdict)
    return _Listing(box, rows)


class DevicesDialog(Dialog):
    """Lists them. Nothing is written to a device from here but by a test or a calibration."""

    def __init__(self, context: Context, parent: QWidget, box: str) -> None:
        super().__init__(context, parent, f"Devices of {box}", 980)
        self._name = box
        self._listing: _Listing | None = None
        headings = ("Name", "Kind", "Plugged into", "USB", "Calibration")
        self.table, self.notice = Table("Devices", headings, "Looking…", wrap=True), Notice()
        self.ok = self.add = button("&Add a device…", self._add)
        self.remove = button("&Remove…", self._remove)
        self.measure = button("&Calibrate…", self._measure)
        test = button("Self-&test…", lambda: self._open(SelfTestDialog(context, self, box)))
        tools = (self.add, self.remove, self.measure, test)
        self.lay_out(
            (self.table, 1), self.notice, row(*tools, STRETCH, button("Close", self.reject))
        )
        self.resize(980, 440)
        self._loads = Latest(context.work, self, self._show, self.notice.refuse)
        self.table.chosen.connect(self._offer)
        self._offer()
        self._load()

    def _load(self, *_: object) -> None:
        self._loads.run(lambda: _listing(self.context, self._name))

    def _show(self, listing: _Listing) -> None:
        self._listing = listing
        self.table.empty = "This box has only its board."
        self.table.fill(dict(listing.rows), choose_first=True)
        self.table.viewport().update()
        self._offer()

    def _chosen(self) -> tuple[str, str]:
        what, _, name = (self.table.key or "").partition(" ")
        return what, name

    def _offer(self) -> None:
        what, name = self._chosen()
        speakers = device_checks.speakers_of(self._listing.box) if self._listing else {}
        self.remove.setEnabled(what == "device")
        self.measure.setEnabled(what in ("pump", "feeder") or name in speakers)
        self.measure.setText("&Check or run…" if what == "feeder" else "&Calibrate…")

    def _open(self, dialog: QDialog) -> None:
        dialog.finished.connect(self._load)
        dialog.show()

    def _measure(self) -> None:
        assert self._listing
        what, name = self._chosen()
        if what == "feeder":
            self._open(FeederDialog(self.context, self, self._listing.box, name))
        else:
            dialog = PumpDialog if what == "pump" else SpeakerDialog
            self._open(dialog(self.context, self, self._name, name))

    def _remove(self) -> None:
        lab, (_, name) = self.context.lab, self._chosen()
        Form(
            self.context,
            self,
            f"Remove {name} from {self._name}?",
            "&Remove",
            lambda *_: box_devices.remove(lab, self._name, name),
            about="Rig then no longer switches it off, so unplug it too.",
            done=self._load,
        ).open()

    def _add(self) -> None:
        context, box = self.context, self._name

        def add(values: Values, _: Answers) -> Box:
            if not values["kind"]:
                raise InputError("Choose the kind of device.")
            given = {"module": values["module"], "serial_number": values["usb"]}
            entry: dict[str, Any] = {key: value for key, value in given.items() if value}
            if values["module"].isdecimal():
                entry["module"] = int(values["module"][:9])
            entry |= box_devices.settings_typed(values["settings"])
            name = values["name"] or None
            return box_devices.add(context.lab, box, values["kind"], name, entry, _plugged(context))

        fields = [
            Field("kind", "Kind", choices=[("", "Asking the board…")]),
            Field("module", "Module port", help="Of the board. Only a Bpod module has one."),
            Field("usb", "USB serial number", choices=[_NO_USB]),
            Field("name", "Name", help="As protocols will call it. Leave it empty for the usual."),
            Field("settings", "Other settings", help=_SETTINGS_HELP),
        ]
        heading = f"Add a device to {box}"
        form = Form(context, self, heading, "&Add", add, fields, _ONE_AT_A_TIME, self._load)
        _find_new(context, form, box)
        form.open()


def _find_new(context: Context, form: Form, box: str) -> None:
    """Fill in the form with what has been plugged in."""

    def find() -> tuple[dict[str, str], list[Found], list[Finding]]:
        lab, modules = context.lab, []
        with suppress(RigError):  # a device can be entered while its board is away or in use
            modules = device_checks.new_modules(lab, context.bench.connect(lab, box))
        titles = {name: kind.title for name, kind in box_devices.kinds().items()}
        return titles, box_devices.free(lab, _plugged(context)), modules

    def offer(result: tuple[dict[str, str], list[Found], list[Finding]]) -> None:
        titles, free, modules = result
        kind, usb = form.fields["kind"], form.fields["usb"]
        assert isinstance(kind, Choice) and isinstance(usb, Choice)
        kind.offer([("", "Choose one"), *titles.items()])
        usb.offer([_NO_USB, *((e.serial_number, f"{e.serial_number}: {e.kind}") for e in free)])
        if modules and not form.fields["module"].text():
            kind.setText(modules[0].numbers["kind"])
            form.fields["module"].setText(str(modules[0].numbers["module"]))
            if len(modules) == len(free) == 1 and free[0].may_be_module:  # or it is a guess
                usb.setText(free[0].serial_number)

    context.work.run(form, find, offer, form.concerns.refuse)
