"""A session with devices, judged by their twins."""

import re
import subprocess
import sys
from dataclasses import replace
from datetime import timedelta

import pytest

import rig
from rig import shipped
from rig.devices.sound.drivers.playing import PlayerDriver
from rig.errors import InputError, RigError
from rig.lab import connection
from rig.lab.lab import Lab
from rig.lab.monitor.vitals import VitalsReader
from rig.lab.storage.folder import LabFolder
from rig.lab.upkeep import flush
from rig.session.runner import resume_session
from rig.sim import Device
from rig.sim.faults import Faults
from rig.sim.modules.catalogue import twin_named
from rig.sim.virtual import VirtualLink
from rig.sim.world import World
from rig.task.box import load_box
from tests import campaigns, device_campaigns
from tests.session.running import Run, edges, poke

BOX = """
format: 1
ports: {center: 2, spout: wall 1}
outputs: {odour: {valve: odours 3, longest: 5 s}}
speaker: {hifi: {module: 1, rate: 48 kHz}}
wheel: {encoder: {module: 2}}
devices:
  odours: {valve_driver: {module: 3}}
  wall: {port_array: {module: 4}}
"""
PROTOCOL = """
format: 1
trial: {pitch: "uniform(1 kHz, 9 kHz)"}
sounds: {cue: {tone: pitch, duration: 0.1 s, level: 20 %}}
states:
  sniff: {play: cue, output: odour, light: spout, after: {1 s: pay}}
  pay: {record: {paid: true}, water: {port: spout, volume: 3 uL}, then: rest}
  rest: {after: {0.5 s: end}}
stop: {trials: 5}
"""


@pytest.fixture
def prepared(tmp_path):
    def prepare(animal=None, box=BOX, protocol=PROTOCOL):
        (tmp_path / "box.yaml").write_text(box)
        (tmp_path / "task.yaml").write_text(protocol)
        files = {"protocol": str(tmp_path / "task.yaml"), "box": str(tmp_path / "box.yaml")}
        return Run(tmp_path / "session", animal=animal, faults=Faults(), **files)

    return prepare


def on_for_s(run, channel):
    cycles = [cycle for cycle, each, _ in run.truth if each == channel]
    return [(off - on) / 10_000 for on, off in zip(cycles[::2], cycles[1::2], strict=True)]


def test_modules_valves_lights_and_beams_work_as_the_boards_own_do(prepared):
    run = prepared(edges(*poke(0.3, "spout"))).go()
    assert on_for_s(run, "odours/Valve3") == pytest.approx([1] * 5, abs=0.00025)
    assert on_for_s(run, "wall/PWM1") == pytest.approx([1] * 5, abs=0.00025)
    assert run.world.delivered_ul["spout"] == pytest.approx(run.info["water_ul"], rel=0.01)
    assert [name for name in run.events.event if "spout" in name] == ["spout.in", "spout.out"]
    assert (run.summary.quality.findings(), run.world.hazards, run.world.left_on()) == ([], {}, [])
    assert run.records()[0]["type"] == "header"
    assert {r["device"]: r["firmware"] for r in run.records("device")} == {
        "speaker": 5,
        "wheel": 6,
        "odours": 2,
        "wall": 2,
    }


def test_slow_device_makes_the_board_wait_and_every_poke_is_still_recorded_on_time(prepared):
    run = prepared(edges(*poke(1.8, "center")))
    run.at(0.9, lambda: run.world.devices["speaker"].slow(1.3)).go()
    assert run.records("start")[1]["t"] == pytest.approx(2.2, abs=0.15)
    pokes = run.events[run.events.event == "center.in"]
    assert list(pokes.time_s) == pytest.approx([1.8], abs=0.001)
    assert (run.summary.quality.waits, run.summary.quality.reconnects) == (1, 0)


def test_edit_during_a_slow_devices_wait_reaches_the_trial_that_the_journal_says(prepared):
    protocol = PROTOCOL.replace('"uniform(1 kHz, 9 kHz)"}', "base}\nparameters: {base: 1 kHz}")
    run = prepared(protocol=protocol.replace("tone: pitch", "tone: pitch + trial * 1 Hz"))
    run.at(0.9, lambda: run.world.devices["speaker"].slow(1.3))
    run.tell(1.7, "set", changes={"base": "2 kHz"}).go()
    assert run.records("edit")[0]["trial"] == 3
    assert list(run.trials.pitch_hz) == [1000, 1000, 2000, 2000, 2000]


def test_stop_shuts_a_modules_valve_within_a_millisecond(prepared):
    run = prepared().tell(0.4, "stop").go()
    assert on_for_s(run, "odours/Valve3") == pytest.approx([0.4], abs=0.001)
    assert run.world.left_on() == []


def test_valve_that_a_board_without_power_leaves_open_is_shut_over_usb(prepared):
    run = prepared()
    run.at(0.4, lambda: (run.world.power_cycle(), run.link.unplug(1000))).go()
    assert on_for_s(run, "odours/Valve3") == pytest.approx([0.4], abs=0.005)
    assert "the board did not come back" in run.info["end_message"]
    assert run.world.left_on() == []


def test_valve_is_not_stretched_when_connecting_cuts_a_trial_that_ran_unseen(prepared):
    run = prepared()
    run.at(0.2, lambda: (run.link.unplug(0.1), run.world.devices["odours"].unplug(3))).go()
    assert on_for_s(run, "odours/Valve3")[0] == pytest.approx(0.42, abs=0.02)


def test_board_with_too_few_module_ports_is_refused_by_name(prepared):
    run = prepared()
    object.__setattr__(run.simulation, "link", link := VirtualLink(run.world))
    run.world.device = Device("r1.0-v23")
    with pytest.raises(InputError, match="the board has no output Serial4"):
        run.go()
    assert link.now() < 10


@pytest.mark.parametrize("half", [b"B", b"O", b"C"])
def test_probe_never_completes_a_command_that_was_half_sent(prepared, half):
    run = prepared()
    run.world.devices["odours"].from_line(half)
    run.world.devices["wall"].from_line(b"B")
    run.go()
    opened = {channel for _, channel, value in run.truth if value and "Valve" in channel}
    assert opened == {"odours/Valve3", "wall/Valve1"}
    assert not any(hazard == "probe-completes-command" for _, hazard in run.world.hazards)


def test_lost_device_stops_the_trial_and_the_session_goes_on_when_it_is_back(prepared):
    run = prepared()
    run.at(1.9, lambda: run.world.devices["speaker"].reset(2)).go()
    (lost,), (gap,) = run.records("device_lost"), run.records("break")
    assert lost["heard_s"] <= 1.9 <= lost["t"] <= 2.01
    assert "'speaker'" in gap["reason"] and gap["unconfirmed_ul"] == 0
    assert list(run.trials.trial) == [1, 3, 4, 5, 6]
    assert (run.info["end_reason"], run.world.hazards) == ("trials", {})


def test_lost_wheel_does_not_cost_the_animal_a_reward_that_it_has_earned(prepared):
    earned = "earn: {record: {paid: true}, after: {1 s: pay}}\n  pay: {"
    protocol = PROTOCOL.replace("1 s: pay", "1 s: earn")
    run = prepared(protocol=protocol.replace("pay: {record: {paid: true}, ", earned))
    run.at(1.1, lambda: run.world.devices["wheel"].unplug(1)).go()
    assert run.records("device_lost")[0]["t"] < 2 < run.records("break")[0]["t"] < 2.1
    assert run.world.delivered_ul["spout"] == pytest.approx(5 * 3, rel=0.01)


def test_failure_of_rig_itself_silences_a_background_that_the_board_cannot_stop(prepared):
    hiss = "sounds: {hiss: {noise: white, background: true, level: 5 %}, "
    run = prepared(protocol=PROTOCOL.replace("sounds: {", hiss))
    on = []
    run.at(0.5, lambda: on.extend(run.world.left_on())).at(0.6, lambda: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        run.go()
    run.link.sleep(0.01)
    assert "speaker" in on and run.world.left_on() == []


def test_two_devices_cannot_share_a_serial_number(prepared):
    box = BOX.replace("{module: ", "{serial_number: 123, module: ", 2)
    with pytest.raises(InputError, match="123 is already the serial_number of 'speaker'"):
        prepared(box=box)
    with pytest.raises(InputError, match="123 is already the serial_number of the board"):
        prepared(box=box + "serial_number: 123")


def test_device_that_stays_away_is_a_fault_that_names_it_and_can_be_resumed(prepared):
    run = prepared()
    run.at(1.9, lambda: run.world.devices["wheel"].unplug(40)).go()
    assert run.info["end_reason"] == "fault"
    assert run.info["end_message"].startswith("the rotary encoder module 'wheel' did not come back")
    assert run.info["duration_s"] == pytest.approx(32, abs=1)
    assert run.world.left_on() == []

    def resume():
        now = run.simulation.setup.started + timedelta(seconds=run.link.now())
        return resume_session(run.folder, lambda _: run.link, live=False, wall_time=now)

    before = (run.folder / "journal.jsonl").read_bytes()
    with pytest.raises(RigError, match="'wheel': the simulated device is unplugged"):
        resume()
    assert (run.folder / "journal.jsonl").read_bytes() == before
    run.link.sleep(15)
    assert (resume().end.reason, len(rig.load(run.folder).trials)) == ("trials", 5)
    named = {run.folder / record["file"] for record in run.records("stream")}
    assert len(named) == 2 and named == set((run.folder / "streams").iterdir())


def test_monitor_names_the_device_whose_link_is_lost(prepared):
    run = prepared()
    run.at(1.9, lambda: run.world.devices["wall"].unplug(2)).go()
    journal = run.folder / "journal.jsonl"
    text = journal.read_text()
    journal.write_text(text[: text.index("\n", text.index('"type":"break"')) + 1])
    reader = VitalsReader(run.folder)
    reader.catch_up()
    assert reader.vitals().concern("link_lost").fact == "the link to 'wall' is lost"


def test_device_that_fails_again_and_again_ends_the_session(prepared):
    run = prepared()
    for time_s in range(30):
        run.at(1.8 + 1.3 * time_s, lambda: run.world.devices["wall"].unplug(0))
    run.go()
    assert run.info["end_message"].startswith("the port array 'wall' keeps failing")


@pytest.mark.parametrize(
    ("name", "profile", "message"),
    [
        ("odours", "ports1-v2", "module port 3 has a 'PA', and not a 'ValveModule'"),
        ("wheel", "encoder1-v4", "it has firmware 4, and Rig speaks 5, 6"),
        ("wall", "ports2-v3", "it has 8 ports, and the box file says 4"),
    ],
)
def test_wrong_module_is_refused_by_name_and_nothing_is_left(prepared, name, profile, message):
    run = prepared()
    world = World(
        "r2.5-v23", run.simulation.setup.task.box, None, twins={name: twin_named(profile)}
    )
    object.__setattr__(run.simulation, "link", VirtualLink(world))
    with pytest.raises(InputError, match=f"'{name}': {message}"):
        run.go()
    assert not run.folder.exists()
    assert world.left_on() == []


def test_module_with_no_cable_to_the_board_is_refused(prepared):
    run = prepared()
    del run.world.rack.by_module[3]
    with pytest.raises(RigError, match="'odours': the board finds nothing on module port 3"):
        run.go()


def test_missing_device_is_refused_only_after_the_others_are_switched_off(prepared):
    run = prepared()
    run.world.devices["odours"].from_line(b"B\xff")
    run.world.devices["speaker"].unplug(1000)
    run.world.devices["wheel"].unplug(1000)
    with pytest.raises(RigError, match=r"HiFi module 'speaker'.*encoder module 'wheel'"):
        run.go()
    assert run.world.left_on() == []


def test_flush_switches_every_module_off_and_needs_only_those_that_it_uses(tmp_path):
    (tmp_path / "box.yaml").write_text(BOX)
    box = load_box(tmp_path / "box.yaml")
    world = World("r2.5-v23", box, None)
    world.devices["odours"].from_line(b"B\xff")
    for name in ("speaker", "wheel", "odours"):
        world.devices[name].unplug(1000)
    to = connection.to_simulation(box, VirtualLink(world))
    summary = flush.by_time(Lab(LabFolder(tmp_path / "lab")), to, 0.5, ["spout"]).run()
    assert (summary.end.reason, world.left_on()) == ("trials", [])
    assert world.delivered_ul["spout"] == pytest.approx(world.valves["spout"].volume_ul(0.5), 0.01)


def test_stream_that_cannot_be_written_ends_the_session_as_a_fault(prepared):
    def spin(senses):
        senses.turn(9000, 10)
        yield 10, False

    run = prepared(spin)
    run.at(0.1, (run.folder / "streams").touch)
    summary = run.simulation.run(run.folder)
    assert (summary.end.reason, run.world.left_on()) == ("fault", [])
    assert "cannot write to" in summary.end.message


@pytest.mark.parametrize("seed", [*range(6), 40, 130])
def test_failing_devices_and_a_killed_host_break_no_promise(tmp_path, seed):
    problems, counts = device_campaigns.faulty_session(seed, tmp_path)
    assert problems == []
    assert counts["sounds judged"] and counts["thresholds judged"]


def test_campaigns_judge_sees_a_trial_that_runs_with_an_earlier_sound(tmp_path, monkeypatch):
    prepare = PlayerDriver.prepare

    def always_the_first(driver, needs):
        first.setdefault("sounds", needs.sounds)
        return prepare(driver, replace(needs, **first))

    first = {}
    monkeypatch.setattr(PlayerDriver, "prepare", always_the_first)
    problems, _ = device_campaigns.faulty_session(0, tmp_path)
    assert any("had a sound of" in problem for problem in problems)


def test_labs_own_kind_runs_as_the_manual_shows(prepared, tmp_path, monkeypatch):
    page = (shipped.ROOT / "docs" / "extending.md").read_text("utf-8")
    (code,) = re.findall(r'title="my_shutter.py"\n(.*?)```', page, re.DOTALL)
    (entries,) = re.findall(r"```toml\n(.*?)```", page, re.DOTALL)
    (tmp_path / "my_shutter.py").write_text(code)
    (package := tmp_path / "my_shutter-1.dist-info").mkdir()
    (package / "METADATA").write_text("Name: my-shutter\nVersion: 1\n")
    (package / "entry_points.txt").write_text(re.sub(r'project.entry-points.|"', "", entries))
    monkeypatch.syspath_prepend(tmp_path)
    run = prepared(
        box='format: 1\ndevices: {beam: {shutter: {serial_number: "A1B2"}}}',
        protocol="format: 1\nstates: {lit: {tell: {beam: {open: true}}, after: {1 s: end}}}\n"
        "stop: {trials: 2}",
    )
    changes = []
    run.world.devices["beam"].twin.on_output.append(lambda _, name, value: changes.append(value))
    assert (run.go().info["trials"], changes) == (2, [1, 0])


def test_box_with_no_devices_loads_no_driver_and_nothing_heavy(tmp_path):
    program = (
        "import sys; from pathlib import Path\n"
        "from rig.sim.simulate import prepare; from rig.task.check import load_task\n"
        "prepare(load_task('vi'), None, 1).run(Path(sys.argv[1])); print(*sys.modules)"
    )
    command = [sys.executable, "-c", program, tmp_path / "session"]
    loaded = subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()
    unwanted = r"numpy|sounddevice|rig\.session\.devices|rig\.devices\.(driver|wires|streams)$"
    assert [name for name in loaded if re.match(unwanted, name)] == []


@pytest.mark.slow
def test_killed_process_is_resumed_over_real_ports_and_leaves_nothing_on(tmp_path):
    box, protocol, out = tmp_path / "box.yaml", tmp_path / "task.yaml", tmp_path / "out"
    box.write_text(BOX)
    protocol.write_text(PROTOCOL.replace("trials: 5", "trials: 3"))
    run = ["run", protocol, "--box", box, "--subject", "test", "--valve-time", "30ms", "--out", out]
    with device_campaigns.served_box(load_box(box), None) as (port, world):
        with campaigns.process(*run, "--port", port) as running:
            campaigns.wait_for(lambda: campaigns.count(out, "start") == 2, running)
        with campaigns.process("resume", out) as running:
            assert running.wait(60) == 0, running.stdout.read()
    session = rig.load(out)
    assert (session.info["end_reason"], len(session.trials)) == ("trials", 3)
    assert (campaigns.count(out, "device"), world.left_on()) == (8, [])
