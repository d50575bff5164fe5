"""What a lab's boxes are plugged into: real boards here, and simulated ones in the demo."""

from pathlib import Path

from rig.boards import discovery
from rig.boards.link import PortUnavailable
from rig.lab import boxes, connection, detached
from rig.lab.concerns import Answers
from rig.lab.connection import Connection
from rig.lab.lab import Lab
from rig.lab.planning import Request
from rig.session.address import Address


class RoomBoards:
    simulated = False

    def boards(self) -> list[discovery.Found]:
        return discovery.find_boards()

    def other_ports(self) -> list[discovery.Found]:
        """The USB serial devices that cannot be boards."""
        return [] if self.simulated else discovery.find_others()

    def connect(self, lab: Lab, box: str) -> Connection:
        return connection.to_board(lab, box)

    def on_record(self, lab: Lab, box: str) -> Connection | None:
        """For reading a box's calibrations. A board with a serial number need not be plugged in."""
        wiring = boxes.load(lab, box)
        if serial_number := wiring.file.serial_number:
            return connection.to_address(wiring, Address("", serial_number))
        try:
            return self.connect(lab, box) if wiring.file.port else None
        except PortUnavailable:
            return None

    def completed(self, lab: Lab, request: Request) -> Request:
        """The request as this bench runs it."""
        return request

    def launch(self, lab: Lab, request: Request, answers: Answers) -> Path:
        return detached.launch(lab, request, answers)

    def resume(self, lab: Lab, folder: Path, answers: Answers) -> Path:
        return detached.launch_resume(lab, folder, answers=answers)

    def scale(self, box: str) -> dict[str, float]:
        """The grams that each valve gave in the box's last job, where Rig can know that."""
        return {}
