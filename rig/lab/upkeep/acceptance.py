"""The acceptance test of a box's board, under the lab's claim on that board."""

import secrets
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from rig.boards.link import PortBusy, PortUnavailable
from rig.devices.kind import ModuleKind
from rig.diagnosis.acceptance import procedure
from rig.diagnosis.acceptance.procedure import Acceptance, AcceptancePlan, AcceptanceStep
from rig.diagnosis.acceptance.result_file import write_result
from rig.diagnosis.acceptance.trials import Cable
from rig.errors import InputError
from rig.lab.connection import Connection
from rig.lab.lab import Lab
from rig.lab.records import claims
from rig.lab.storage.folder import TEST
from rig.session.commands import Command, Inbox, StopCommand
from rig.session.control import listening
from rig.task.box import Box

KIND = "board test"
_HARMLESS = ("sync", "state_line", "camera")  # what an output may be used for, and still be pulsed


@dataclass(frozen=True)
class AcceptanceTest:
    """`run` blocks, and any thread may `stop` it."""

    lab: Lab
    connect: Callable[[], Connection]
    cable: Cable | None = None
    pull_cable: bool = False
    handovers: int = AcceptancePlan.handovers
    _stop: threading.Event = field(default_factory=threading.Event)

    def run(
        self, tell: Callable[[AcceptanceStep], object], out: Path | None = None
    ) -> tuple[Acceptance, Path]:
        """Test the board and write the file. Raises `RigError` if the board is in use."""
        lab = self.lab
        if not lab.begun:
            lab.create()
        try:
            to = self.connect()
        except PortBusy:
            raise
        except PortUnavailable as error:
            result, simulated = procedure.unreachable(error), False
        else:
            result, simulated = self._test(to, tell), to.simulated
        if not out:
            lab.folder.upkeep.mkdir(parents=True, exist_ok=True)
            name = f"acceptance_{lab.now():%Y-%m-%d_%H%M%S}_{secrets.token_hex(2)}.zip"
            out = lab.folder.upkeep / name
        write_result(result, out, lab.now().date(), simulated=simulated)
        return result, out

    def stop(self) -> None:
        """End the test early. What it has measured is still written."""
        self._stop.set()

    def _test(self, to: Connection, tell: Callable[[AcceptanceStep], object]) -> Acceptance:
        if self.cable:
            _check_harmless(self.cable, to.box)
        modules = (each for each in to.box.devices.values() if isinstance(each, ModuleKind))
        plan = AcceptancePlan(
            cable=self.cable,
            pull_cable=self.pull_cable,
            handovers=self.handovers,
            safe_bytes={each.module: each.safe_bytes for each in modules},
        )
        claim = claims.Claim(
            id=secrets.token_hex(8),
            kind=KIND,
            subject=TEST,
            recorded=False,
            box=to.box.name,
            place=to.place,
            protocol=KIND,
            folder=self.lab.folder.upkeep / to.box.name / "acceptance",
            since=self.lab.now(),
        )
        with claims.holding(self.lab, claim), self._taking_stops(claim.folder):
            return procedure.accept(to.link(), plan, tell, self._stop)

    @contextmanager
    def _taking_stops(self, folder: Path) -> Iterator[None]:
        """Let Stop all, in any process, end the test as it ends a session."""
        inbox, one_at_a_time = Inbox(), threading.Lock()

        def obey(command: Command) -> str:
            if not isinstance(command, StopCommand):
                raise InputError(f"a {KIND} can only be stopped")
            self.stop()
            return "stopping"

        def deliver() -> None:
            with one_at_a_time:
                inbox.deliver(obey)

        inbox.wake = deliver
        folder.mkdir(parents=True, exist_ok=True)
        try:
            with listening(folder, inbox):
                yield
        finally:
            with suppress(OSError):
                folder.rmdir()


def _check_harmless(cable: Cable, box: Box) -> None:
    """Thousands of pulses must not reach a pump, a feeder, a valve or a laser."""
    for where, side, channel in box.channels():
        if (side, channel) == ("output", cable.output) and where[0] not in _HARMLESS:
            raise InputError(
                f"{cable.output} drives '{where[-1]}' in {box.name}, and the test would pulse it "
                "thousands of times; put the cable on another output"
            )
