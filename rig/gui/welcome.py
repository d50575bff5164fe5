"""What opens when there is no lab yet."""

from typing import Literal

from PyQt5.QtWidgets import QWidget

from rig.gui.base.widgets import STRETCH, Text, button, card, column, heading, row, title
from rig.lab.lab import Lab


class Welcome(QWidget):
    def __init__(self, lab: Lab) -> None:
        super().__init__()
        self.choice: Literal["demo", "box"] | None = None
        self.demo = button("Open the &demo", lambda: self._choose("demo"), main=True)
        self.box = button("Set up a &box", lambda: self._choose("box"))
        offers = (
            (
                "Look around first",
                "Four simulated boxes with virtual mice at work. Nothing is kept.",
                self.demo,
            ),
            (
                "Begin with your own box",
                f"Plug in a Bpod or an Arduino. Your records and data will be in {lab.folder.path}",
                self.box,
            ),
        )
        cards = [
            (card(heading(name), Text(about, quiet=True, wrap=True), STRETCH, row(go, STRETCH)), 1)
            for name, about, go in offers
        ]
        about = Text(
            "Rig runs a room of behaviour boxes. There is no lab on this computer yet.", wrap=True
        )
        self.setLayout(
            column(title("Welcome to Rig"), about, (row(*cards, gap=14), 1), gap=14, margin=24)
        )
        self.setWindowTitle("Rig")
        self.resize(700, 250)

    def _choose(self, choice: Literal["demo", "box"]) -> None:
        self.choice = choice
        self.close()
