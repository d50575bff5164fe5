"""Adding a box, or changing which board it has and where its ports are plugged in."""

from collections.abc import Callable
from typing import Any

from PyQt5.QtWidgets import QWidget

from rig.boards.discovery import Found
from rig.errors import InputError
from rig.gui.base.dialogs import Field, Form, Values, chosen_path
from rig.gui.base.widgets import Choice
from rig.gui.boxes.calibrate import told
from rig.gui.context import Context
from rig.lab import boxes
from rig.lab.concerns import Answers
from rig.lab.upkeep import box_devices
from rig.named_files import yaml_files
from rig.task.box import BOX_FOLDERS, Box
from rig.yamlfile import FileProblems

_BY_PORT = ("", "None of these: use the serial port below")
_PORT_HELP = "Only for a board that is not listed, such as COM5."
_KINDS = {"ports": "port", "inputs": "input", "outputs": "output", "modules": "module port"}


def _save(context: Context, name: str, like: str, values: Values, **more: Any) -> Box:
    if not (values["board"] or values["port"]):
        raise InputError("Choose the board. If it is not listed, plug it in and open this again.")
    board = {"serial_number": values["board"] or None}
    entries = {**board, "port": None if values["board"] else values["port"], **more}
    try:
        return boxes.save(context.lab, name, entries, like, replace=name == like and bool(more))
    except FileProblems as error:  # their lines are those of a file that the user never saw
        raise InputError("\n".join(each.message for each in error.problems)) from None


def _find_boards(context: Context, form: Form, own: str | None, templates: bool) -> None:
    def find() -> tuple[list[Found], list[str]]:
        taken = box_devices.owners(context.lab)
        found = [
            each
            for each in context.bench.boards()
            if each.serial_number == own or each.serial_number not in taken
        ]
        return found, sorted(yaml_files([context.lab.folder.boxes, *BOX_FOLDERS]))

    def offer(result: tuple[list[Found], list[str]]) -> None:
        found, wirings = result
        board, like = form.fields["board"], form.fields.get("like")
        assert isinstance(board, Choice)
        listed = {own: f"{own} (not plugged in)"} if own else {}
        listed |= {each.serial_number: f"{each.serial_number}: {each.kind}" for each in found}
        board.offer([*listed.items(), _BY_PORT if listed else ("", "No free board is plugged in")])
        if not (own or form.fields["port"].text()):
            board.setCurrentIndex(0)
        if templates and isinstance(like, Choice):
            like.offer(wirings)

    context.work.run(form, find, offer, form.concerns.refuse)


def ask_new_box(context: Context, parent: QWidget, done: Callable[[Box], object]) -> None:
    def add(values: Values, _: Answers) -> Box:
        return _save(context, values["name"], values["like"], values)

    name = next(f"box{n}" for n in range(1, 10**6) if f"box{n}" not in context.survey.boxes)
    wiring = (
        "The default has left, center and right on ports 1, 2 and 3. You can change it later. "
        "Programs, recorders and sound cards that another box works are left out."
    )
    fields = [
        Field("name", "Name", name),
        Field("board", "Board", choices=[("", "Looking for boards…")]),
        Field("port", "Serial port", help=_PORT_HELP),
        Field("like", "Wired like", "default", wiring, ["default"]),
    ]
    about = "Plug in one new board at a time, so that you know which it is."
    form = Form(context, parent, "Add a box", "&Add", add, fields, about, done)
    _find_boards(context, form, None, templates=True)
    form.open()


def ask_wiring(context: Context, parent: QWidget, box: Box) -> None:
    file = box.file
    wires = [(kind, name) for kind in _KINDS for name in getattr(file, kind)]

    def place(kind: str, name: str) -> str:
        wire = getattr(file, kind)[name]
        if kind == "outputs":
            typed = box.document.data[kind][name]
            wire = wire.valve if isinstance(typed, dict) and wire.valve else wire.channel
        return str(wire).replace("/", " ")

    def save(values: Values, _: Answers) -> Box:
        entries = {kind: dict(box.document.data.get(kind) or {}) for kind in _KINDS}
        for kind, name in wires:
            text = values[f"{kind} {name}"]
            if text == place(kind, name):
                continue
            typed = entries[kind][name]
            if isinstance(typed, dict):  # an output keeps its longest time
                key = "valve" if file.outputs[name].valve else "line"
                entries[kind][name] = {**typed, key: text}
            else:
                entries[kind][name] = int(text) if text.isdecimal() and len(text) < 4 else text
        return _save(
            context, box.name, box.name, values, **{k: v or None for k, v in entries.items()}
        )

    own = file.serial_number
    fields = [
        Field("board", "Board", own or "", choices=[own or _BY_PORT]),
        Field("port", "Serial port", file.port or "", _PORT_HELP),
        *(
            Field(f"{kind} {name}", f"{name} is on {_KINDS[kind]}", place(kind, name))
            for kind, name in wires
        ),
    ]
    about = "A calibration belongs to one valve of one board, so a change here may need a new one."
    form = Form(context, parent, f"Wiring of {box.name}", "&Save", save, fields, about)
    _find_boards(context, form, own, templates=False)
    form.open()


def ask_import(context: Context, parent: QWidget, box: str, said: Callable[[str], object]) -> None:
    def take(values: Values, answers: Answers) -> str:
        from rig.lab.calibration.bpod_import import import_file  # slow to import

        lab, path = context.lab, chosen_path(values["file"])
        return told(lab, import_file(lab, context.bench.connect(lab, box), path, (), answers))

    about = "On that board’s PC: Bpod’s LiquidCalibration.mat or .json, or iblrig’s settings."
    fields = [Field("file", "File", browse="open")]
    Form(
        context, parent, f"Import {box}’s calibration", "&Import", take, fields, about, said
    ).open()
