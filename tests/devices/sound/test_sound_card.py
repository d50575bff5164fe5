"""Real PortAudio, on an ALSA device that writes into a pipe which is read at a card's pace."""

import ctypes.util
import os
import subprocess
import sys
import threading
import time
from dataclasses import replace
from pathlib import Path

import pytest

import rig
from rig.devices.records import SoundMadeRecord
from rig.sim.virtual import PacedLink
from tests import needs
from tests.devices.sound.sessions import click_samples, records_of, simulation_of, task_of

MODULE = "tests.devices.sound.test_sound_card"
HAS_PORTAUDIO = sys.platform == "linux" and ctypes.util.find_library("portaudio")

PROTOCOL = """
format: 1
sounds:
  clicks: {clicks: {left: 200 Hz, right: 200 Hz}, duration: 0.1 s, level: 50 %}
states:
  before: {after: {0.05 s: listen}}
  listen: {play: clicks, after: {0.6 s: end}}
stop: {trials: 3}
"""


class BoardBesideRealDevices(PacedLink):
    virtual = False

    def device_link(self, name, wire):
        return wire.link(name, str)


def run_with_card(card, folder):
    simulation = simulation_of(task_of(PROTOCOL, f"{{sound_card: {{device: {card}}}}}"))
    setup = replace(simulation.setup, simulated=False)
    replace(simulation, setup=setup, link=BoardBesideRealDevices(simulation.world)).run(folder)


@pytest.fixture
def card(tmp_path):
    """Runs a session in a process whose ALSA has the card `piped`. Returns what came out."""
    if not HAS_PORTAUDIO:
        needs.lacking_a_package("PortAudio on Linux's ALSA", "libportaudio2")
    import fcntl

    os.mkfifo(pipe := tmp_path / "audio")
    device = f'type file; slave.pcm {{ type null }}; file "{pipe}"; format raw'
    (tmp_path / ".asoundrc").write_text(f"pcm.piped {{ {device} }}\n")
    audio, reading = bytearray(), os.open(pipe, os.O_RDWR)
    fcntl.fcntl(reading, fcntl.F_SETPIPE_SZ, 4096)
    over = threading.Event()

    def listen():
        while not over.is_set():
            audio.extend(piece := os.read(reading, 1920))
            time.sleep(len(piece) / (4 * 48_000))

    def run(name):
        command = [sys.executable, "-m", MODULE, name, tmp_path / "session"]
        environment = os.environ | {"HOME": str(tmp_path)}
        root = Path(__file__).parents[3]
        done = subprocess.run(command, env=environment, cwd=root, capture_output=True, text=True)
        return done, audio

    (listener := threading.Thread(target=listen)).start()
    yield run
    over.set()
    os.set_blocking(reading, False)
    os.write(reading, b"\0")
    listener.join()
    os.close(reading)


@pytest.mark.slow
def test_each_trials_clicks_come_out_of_the_card_and_their_delay_is_on_record(tmp_path, card):
    done, audio = card("piped")
    assert done.returncode == 0, done.stderr
    made = records_of(tmp_path / "session", SoundMadeRecord)
    places = [audio.find(click_samples(each).tobytes()) for each in made]
    assert len(made) == 3 and 0 < places[0] < places[1] < places[2]
    session = rig.load(tmp_path / "session")
    assert session.sounds.delay_s.notna().all() and (session.sounds.delay_s > 0).all()
    first = session.sounds.iloc[0]
    earliest_s = min(made[0].left_clicks_s + made[0].right_clicks_s)
    assert session.clicks.time_s[0] == pytest.approx(first.time_s + first.delay_s + earliest_s)


@pytest.mark.slow
def test_a_card_that_is_not_there_is_refused_with_those_that_are(tmp_path, card):
    done, _ = card("Xonar")
    assert "the sound card 'speaker': it cannot be opened" in done.stderr
    assert "piped, ALSA" in done.stderr
    assert not (tmp_path / "session").exists()


if __name__ == "__main__":
    run_with_card(sys.argv[1], Path(sys.argv[2]))
