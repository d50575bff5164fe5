"""Putting a task, a simulated board and a virtual animal together."""

from concurrent.futures import Future
from dataclasses import dataclass
from pathlib import Path

import msgspec

from rig.journal.header import Notes
from rig.journal.summary import Summary
from rig.session.commands import Command, Inbox, StopCommand
from rig.session.runner import run_session
from rig.session.setup import Setup
from rig.sim.animals.catalogue import AnimalFile, animal_of, animal_record
from rig.sim.animals.mouse import Skills
from rig.sim.animals.script import ScriptFile, scripted
from rig.sim.faults import Faults, FaultyLink, bouncing
from rig.sim.virtual import VirtualLink
from rig.sim.world import Animal, Behaviour, SimulatedValve, Surroundings, World
from rig.task.box import Box
from rig.task.task import Task
from rig.task.valves import Valves

VIRTUAL = "virtual"


def true_valves(box: Box) -> Valves:
    """The calibration of a simulated box's valves as they come."""
    return Valves(dict.fromkeys(box.file.ports, SimulatedValve().true_curve()))


@dataclass(frozen=True)
class Simulation:
    """A session ready to run in virtual time. Its world can be changed or watched first."""

    setup: Setup
    link: VirtualLink
    inbox: Inbox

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
    subject: str = VIRTUAL,
    notes: Notes | None = None,
) -> Simulation:
    """Make a session ready, by default on the board that the box file names."""
    board = board or task.box.file.board
    if animal and faults and faults.bounce:
        animal = bouncing(animal, faults.bounce, seed)
    world = World(board, task.box, animal)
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
    subject: str = VIRTUAL,
    skills: Skills | None = None,
) -> Simulation:
    """Make a session ready for the virtual animal that a file describes."""
    animal, notes = animal_of(file, seed, skills), Notes(animal=animal_record(file))
    return prepare(task, animal, seed, board=board, faults=faults, subject=subject, notes=notes)


def with_script(task: Task, script: ScriptFile, seed: int, board: str | None = None) -> Simulation:
    """Make a session ready that makes a script's pokes, and stops at the script's end."""

    def animal(senses: Surroundings) -> Behaviour:
        # It first acts as the first trial starts, which is when the script's times begin.
        simulation.tell(
            simulation.link.now() + script.end_s, StopCommand(by="the end of the script")
        )
        yield from scripted(script.pokes)(senses)

    simulation = prepare(task, animal, seed, board=board)
    return simulation
