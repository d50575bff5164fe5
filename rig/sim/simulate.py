"""Putting a task, a simulated board and a virtual animal together."""

from concurrent.futures import Future
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from rig.journal.header import Notes
from rig.journal.summary import Summary
from rig.session.commands import Command, Inbox, StopCommand
from rig.session.runner import run_session
from rig.session.setup import Setup
from rig.sim.animals.catalogue import AnimalFile, animal_of, animal_record
from rig.sim.animals.mouse import Skills
from rig.sim.animals.script import ScriptFile, remarks_on, scripted
from rig.sim.animals.timeline import Remark
from rig.sim.board.timing import Timing
from rig.sim.faults import Faults, FaultyLink, bouncing
from rig.sim.virtual import VirtualLink
from rig.sim.world import Animal, Behaviour, SimulatedValve, Surroundings, World
from rig.task.box import Box
from rig.task.task import Task
from rig.task.valves import Valves

VIRTUAL = "virtual"


def true_valves(box: Box) -> Valves:
    """The calibration of a simulated box's valves as they come."""
    ports = (port for port in box.water_ports if port not in box.file.pumps)
    return Valves(dict.fromkeys(ports, SimulatedValve().true_curve()))


@dataclass(frozen=True)
class Simulation:
    """A session ready to run in virtual time. Its world can be changed or watched first."""

    setup: Setup
    link: VirtualLink
    inbox: Inbox
    remarks: list[Remark] = field(default_factory=list)  # for a scripted session's timeline

    @property
    def world(self) -> World:
        """The simulated board, box and animal."""
        return self.link.world

    def tell(self, time_s: float, command: Command) -> Future[str]:
        """Give a command at that time by the link's clock, and return its answer to come.

        The first trial starts near 0.6 s.
        """
        answer: Future[str] = Future()

        def give() -> None:
            self.inbox.post(command, answer)

        self.link.at(time_s, give)
        return answer

    def run(self, folder: Path) -> Summary:
        """Run it to its end, into this folder."""
        return run_session(self.setup, self.link, folder, live=False, inbox=self.inbox)


def prepare(
    task: Task,
    animal: Animal | None,
    seed: int,
    *,
    board: str | None = None,
    faults: Faults | None = None,
    timing: Timing | None = None,
    subject: str = VIRTUAL,
    notes: Notes | None = None,
) -> Simulation:
    """Make a session ready, by default on the board that the box file names."""
    board = board or task.box.file.board
    if animal and faults and faults.bounce:
        animal = bouncing(animal, faults.bounce, seed)
    if faults and faults.sleep_every:
        timing = timing or Timing()  # the ideal board never waits for a write
    world = World(board, task.box, animal, timing=timing)
    link = FaultyLink(world, faults, seed) if faults else VirtualLink(world)
    notes = msgspec.structs.replace(notes or Notes(), board=board)
    setup = Setup(task, true_valves(task.box), subject, True, seed, seed, notes)
    return Simulation(setup, link, Inbox())


def with_animal(
    task: Task,
    file: AnimalFile,
    seed: int,
    *,
    board: str | None = None,
    faults: Faults | None = None,
    timing: Timing | None = None,
    subject: str = VIRTUAL,
    skills: Skills | None = None,
) -> Simulation:
    """Make a session ready for the virtual animal that a file describes."""
    animal, notes = animal_of(file, seed, skills), Notes(animal=animal_record(file))
    return prepare(
        task, animal, seed, board=board, faults=faults, timing=timing, subject=subject, notes=notes
    )


def with_script(
    task: Task,
    script: ScriptFile,
    seed: int,
    board: str | None = None,
    faults: Faults | None = None,
    timing: Timing | None = None,
) -> Simulation:
    """Make a session ready that makes a script's pokes, and stops at the script's end."""

    def animal(senses: Surroundings) -> Behaviour:
        # It first acts as the first trial starts, which is when the script's times begin.
        simulation.tell(
            simulation.link.now() + script.end_s, StopCommand(by="the end of the script")
        )
        yield from scripted(list(script.acts.values()))(senses)

    simulation = prepare(task, animal, seed, board=board, faults=faults, timing=timing)
    simulation.remarks.extend(remarks_on(script))
    _remark_on_module_bytes(simulation)
    return simulation


def _remark_on_module_bytes(simulation: Simulation) -> None:
    """A journal does not hold the bytes that states send to plain modules, so watch the lines."""
    world, remarks = simulation.world, simulation.remarks
    names = {port: name for name, port in simulation.setup.task.box.file.modules.items()}
    latest: dict[int, tuple[int, int]] = {}  # by port: a cycle with bytes, and its remark's place

    def note(cycle: int, port: int, data: bytes) -> None:
        first_cycle = world.first_trial_cycle
        if port not in names or first_cycle is None:
            return
        numbers = ", ".join(map(str, data))
        last_cycle, place = latest.get(port, (0, 0))
        if last_cycle == cycle - 1:  # one message, at a byte a cycle
            what = f"{remarks[place][1]}, {numbers}"
        else:
            what, place = f"     {names[port]} is sent: {numbers}", len(remarks)
        remarks[place : place + 1] = [((cycle - first_cycle) / world.cycles_per_s, what)]
        latest[port] = (cycle, place)

    world.on_module_bytes = note
