"""A box with devices beside the emulator, and in the nightly run."""

import json

import pytest

import rig
from rig.analysis.parallel import SERIAL
from rig.devices.valves.port_array import PortArray
from rig.devices.wires import emulated_ports_file
from rig.lab.storage.folder import LabFolder
from rig.nightly.night import run_night
from tests.sim.emulator import RIG, emulator, posix_only, read_truth, run
from tests.sim.whole_box import POKING_BOX, POKING_TASK


@pytest.fixture
def files(tmp_path):
    box, task = tmp_path / "box.yaml", tmp_path / "task.yaml"
    box.write_text(POKING_BOX, encoding="utf-8")
    task.write_text(POKING_TASK, encoding="utf-8")
    return box, task


@pytest.mark.slow
@pytest.mark.parametrize("options", [pytest.param([], marks=posix_only), ["--socket"]])
def test_rig_run_finds_each_device_beside_the_emulator(tmp_path, files, options):
    box, task = files
    truth, out = tmp_path / "truth.csv", tmp_path / "session"
    with emulator("--box", box, "--truth", truth, *options) as (process, port):
        listing = emulated_ports_file(port)
        ports = json.loads(listing.read_text(encoding="utf-8"))
        words = ["--subject", "test", "--valve-time", "30ms", "--trials", 3, "--out", out]
        done = run(
            *RIG, "run", task, "--box", box, "--port", port, "--lab", tmp_path / "lab", *words
        )
        process.terminate()
        said = process.communicate()[1]
    assert done.returncode == 0, done.stdout + done.stderr
    assert process.returncode or not listing.exists()  # Windows gives it no time to tidy up
    assert len({port, *ports.values()}) == 5
    assert f"The HiFi module 'speaker' is on {ports['speaker']}" in said
    assert "Hazard" not in said
    valve = [(cycle, value) for cycle, name, value in read_truth(truth) if name == "wall/Valve2"]
    assert [value for _, value in valve] == [1, 0] * 3
    assert valve[1][0] - valve[0][0] == 300
    assert len(rig.load(out).trials) == 3


@pytest.fixture
def night(tmp_path, files, monkeypatch):
    """Runs one mouse for one session, and gives each check's verdict."""
    monkeypatch.setattr("rig.nightly.report.write_report", lambda *_: None)
    (tmp_path / "protocols").mkdir()
    files[1].rename(tmp_path / "protocols" / "task.yaml")
    (tmp_path / "stages.yaml").write_text("format: 1\nstages: {only: {protocol: task}}")

    def verdicts(more):
        (tmp_path / "night.yaml").write_text(
            "format: 1\ncohorts: {c: {mice: 1}}\nbox: box.yaml\ncurriculum: stages.yaml\n"
            f"mouse: tireless\nsessions: 1\nparameters: {{only: {{stop.trials: 60}}}}\n{more}"
        )
        result = run_night(tmp_path / "night.yaml", LabFolder(tmp_path), None, SERIAL)
        return {verdict.expectation: verdict for _, verdict in result.verdicts}

    return verdicts


def test_a_night_with_devices_loses_no_edge_and_no_water(night):
    verdicts = night("expect: {water: true, edges: true}")
    failures = {name: each.failures for name, each in verdicts.items()}
    assert failures == {"running": [], "water": [], "edges": []}


def test_a_night_goes_on_through_faults_of_its_devices(night):
    faults = "faults: {device_unplug_every: 20 s, device_reset_every: 20 s}"
    verdicts = night(faults + "\nexpect: {edges: true}")
    assert verdicts["running"].failures + verdicts["edges"].failures == []
    assert "injected faults and" in verdicts["running"].found


def test_a_hazard_fails_a_night(night, monkeypatch):
    monkeypatch.setattr(PortArray, "safe_bytes", b"?" + PortArray.safe_bytes)
    (failure,) = night("expect: {water: true}")["running"].failures
    assert "Hazard at 'wall': a byte was dropped" in failure.why
