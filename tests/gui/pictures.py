"""Make the manual's pictures of the window again: `python -m tests.gui.pictures`.

With `--all FOLDER` it saves every page and dialog there too, to be looked over.
"""

import argparse
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from rig.gui.application import make_application

PICTURES = Path(__file__).parents[2] / "docs" / "pictures"
IN_THE_MANUAL = ("room", "start", "box", "top_up_all", "subjects", "ready", "calibrate", "sessions")


def prepare(demo):
    """Three days of history, with one forgotten top-up, one light mouse and one own setting."""
    from rig.lab.colony import own_settings
    from rig.lab.records import weights
    from tests.gui import full_lab

    lab = demo.lab
    demo.add_ready_rule()
    full_lab.stock(lab, days=3)
    for box in full_lab.BOXES:
        demo.calibrate(box, days_ago=9)
    full_lab.train(lab, 3, forgotten=["M108"])
    weights.weigh(lab, "M119", round(full_lab.baseline_g("M119") * 0.849, 1))
    own_settings.change(lab, "M108", {"reward_left": "3 uL"}, "it avoids the left")


def tour(window, save):
    """Go through a morning, and `save` each thing that comes into view."""
    from PyQt5.QtCore import Qt
    from PyQt5.QtTest import QTest

    from rig.lab.concerns import YES
    from rig.lab.planning import Request
    from rig.session.commands import StopCommand
    from tests.gui import full_lab
    from tests.gui.using import dialog, dialogs, fill, pick, press, reads, tile, until

    context, room = window.context, window.room
    lab, demo = context.lab, context.bench

    def show(page, *labels):
        for label in labels:
            press(page, label)
            save(label.lower().replace(" ", "_"), dialog(window))
            QTest.keyClick(dialog(window), Qt.Key_Escape)
            until(lambda: not dialogs(window))

    def start(name, box):
        request = Request(name, box, weight_g=full_lab.weight_g(name), seed=int(name[1:]))
        return demo.launch(lab, demo.completed(lab, request), YES)

    save("morning", window)
    show(room, "Start all", "Acknowledge", "Enter water", "Bottles", "Top up all")
    demo.set_speed(40)
    with ThreadPoolExecutor() as pool:
        folders = list(pool.map(start, full_lab.MICE[:7], full_lab.BOXES))
    until(
        lambda: all(
            int(tile(window, box).figures.figures.get("Trials", 0)) > 130
            for box in full_lab.BOXES[:7]
        ),
        300,
    )
    demo.set_speed(1)
    context.work.run(window, lambda: context.tell(folders[6], StopCommand()), str, print)
    reads(tile(window, "box7", "Finished"), "for its top-up")
    save("room", window)
    press(tile(window, "box8"), "Start")
    pick(dialog(window).mice, "M108")
    fill(dialog(window).weight, str(full_lab.weight_g("M108")))
    reads(dialog(window), "now:")
    save("start", dialog(window))
    press(dialog(window), "Cancel")
    until(lambda: len(dialogs(window)) == 2)
    save("keep_weight", dialog(window))
    press(dialog(window), "Drop")
    room.open_box("box1")
    show(room.view, "Next block", "Swap", "Parameters")
    save("box", window)
    room.show_room()

    window.show_page(page := window.subjects)
    pick(page.table, "M108")
    save("one_subject", window)
    show(page, "Edit", "Own settings", "Hold", "Note", "Limits")
    press(page, "Select all")
    show(page, "Weigh", "Weekend")
    pick(page.table, "M119")
    save("subjects", window)
    window.show_page(window.readiness)
    pick(window.readiness.table, "M108")
    save("ready", window)
    window.show_page(window.sessions)
    save("sessions", window)
    show(window.sessions, "Exclude", "Wrong mouse", "Export")
    for name in ("protocols", "upkeep", "boxes"):
        window.show_page(getattr(window, name))
        save(name, window)
    pick(window.boxes.table, "box8")
    show(window.boxes, "Calibrate")
    window.user.ask()
    save("who", dialog(window))
    dialog(window).reject()
    window.close()
    save("closing", dialog(window))


def saver(window, every):
    """A function that saves the manual's pictures, and all of them in `every` if that is given."""
    from PyQt5.QtCore import Qt
    from PyQt5.QtGui import QImage
    from PyQt5.QtTest import QTest

    from tests.gui.using import settled

    def save(name, widget):
        folders = [PICTURES] * (name in IN_THE_MANUAL) + [every] * bool(every)
        if folders:
            for _ in range(2):
                QTest.qWait(200)
                settled(window)
            picture = widget.grab().toImage()
            # A palette halves the file, and flat colours lose little by it.
            small = picture.convertToFormat(
                QImage.Format_Indexed8, commonest(picture), Qt.ThresholdDither
            )
            for folder in folders:
                folder.mkdir(parents=True, exist_ok=True)
                assert small.save(str(folder / f"{name}.png"))

    return save


def commonest(picture):
    """Its 256 most used colours."""
    from collections import Counter

    pixels = memoryview(picture.constBits().asstring(picture.sizeInBytes())).cast("I")
    return [colour for colour, _ in Counter(pixels).most_common(256)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--all", type=Path, metavar="FOLDER")
    folder = parser.parse_args().all
    make_application(or_offscreen=True)
    from rig.lab.demo import demo_lab
    from tests.gui.using import opened

    with demo_lab() as demo:
        prepare(demo)
        with opened(demo.lab, demo) as window:
            tour(window, saver(window, folder))


if __name__ == "__main__":
    main()
