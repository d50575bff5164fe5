"""A new click train for each of 1,000 trials, on a simulated HiFi with 6 ms card reads."""

import sys
import tempfile
import time
import zlib
from pathlib import Path

import rig
from benchmarks.figures import Figures
from rig.devices.records import SoundMadeRecord
from tests.devices.sound import sessions

TRIALS = 1000


def simulate(folder, speaker, on_play=None):
    """Returns the simulation once it has run, and how many times life that took in CPU time."""
    task = sessions.task_of(sessions.CLICK_TASK % TRIALS, speaker)
    simulation = sessions.simulation_of(task, animal=sessions.quick_mouse)
    if on_play:
        simulation.world.devices["speaker"].twin.on_end.append(on_play)
    began = time.process_time()
    simulation.run(folder)
    return simulation, simulation.link.now() / (time.process_time() - began)


def fidelity(figures, folder):
    heard = []

    def note(play):
        if play.sound.stereo:
            whole = play.played == play.sound.length and not play.spoiled
            heard.append(whole and zlib.crc32(play.sound.samples))

    simulation, _ = simulate(folder, sessions.HIFI, note)
    made = (r for r in sessions.records_of(folder, SoundMadeRecord) if r.sound == "clicks")
    meant = [zlib.crc32(sessions.click_samples(each)) for each in made]
    right = sum(a == b for a, b in zip(heard, meant, strict=True))
    trials = rig.load(folder).trials
    figures.show("Different trains", len(set(meant)), at_least=TRIALS)
    figures.show("Played whole, and as the journal's click times say", right, at_least=TRIALS)
    figures.show("Hazards provoked", simulation.world.hazards.total(), at_most=0)
    figures.show("Longest wait of the board", trials.waited_ms.max(), "ms", at_most=0)
    figures.show("A trial lasted", (trials.end_s - trials.start_s).mean(), "s")


def main():
    figures = Figures()
    with tempfile.TemporaryDirectory() as scratch:
        fidelity(figures, Path(scratch, "fidelity"))
        for name in ("HIFI", "WAVE_PLAYER", "SOUND_CARD"):
            _, speed = simulate(Path(scratch, name), getattr(sessions, name))
            figures.show(f"Simulated, {name.lower()}", speed, "times life", at_least=1000)
    return figures.status


if __name__ == "__main__":
    sys.exit(main())
