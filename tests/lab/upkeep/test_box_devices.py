"""Finding, entering and testing a box's devices, on their twins."""

import json
from dataclasses import replace

import pytest

from rig.boards import discovery
from rig.errors import InputError
from rig.lab import boxes
from rig.lab.upkeep import box_devices, device_checks, doctor
from rig.sim.virtual import VirtualLink
from rig.sim.world import World
from tests.boards.conftest import usb  # noqa: F401
from tests.lab.bench import real_board
from tests.sim.emulator import emulator

MODULE = (0x16C0, 0x0483)
PARTS = {
    "ports": {"spout": 1, "nose": 2, "tray": 3},
    "outputs": {
        "puff": {"valve": 2, "longest": "0.1 s"},
        "mint": {"valve": "odours 3", "longest": "forever"},
        "laser": "PWM4",
    },
    "pumps": {"tray": {"step": "BNC1", "per_step": "15 nL", "rate": "1 kHz"}},
    "feeders": {"magazine": {"output": "BNC2", "pellet": "20 mg"}},
    "speaker": {"hifi": {"module": 1, "serial_number": "0101"}},
    "wheel": {"encoder": {"module": 2, "serial_number": "102"}},
    "devices": {
        "odours": {"valve_driver": {"module": 3, "serial_number": "103"}},
        "adc": {"analog_input": {"module": 4, "serial_number": "104", "inputs": {"force": 1}}},
    },
}


class Fresh:
    """A new simulated box for each job, which keeps what was switched on in any."""

    def __init__(self, lab, wired="b", named="b", animal=None):

        self.worlds, self.changes = [], []

        def link():
            world = World("r2.5-v23", boxes.load(lab, wired), animal)
            world.on_change = lambda *change: self.changes.append(change)
            self.worlds.append(world)
            return VirtualLink(world)

        self.to = replace(real_board(lab, box=named), link=link)

    def switched_on(self):
        return {name for *_, name, value in self.changes if value}


def by_check(findings):
    return {each.check: each for each in findings}


def test_self_test_connects_to_every_device_and_opens_no_valve(empty):
    boxes.save(empty, "b", PARTS)
    box = Fresh(empty)
    found = by_check(doctor.check_box(empty, box.to))
    assert {found[name].status for name in ("speaker", "wheel", "odours", "adc")} == {"ok"}
    assert found["speaker"].fact.startswith("HiFi module on module port 1, firmware")
    assert found["adc"].numbers["volts"] == {"force": pytest.approx(0, abs=0.01)}
    for check in ("speaker calibration", "tray calibration", "magazine pellets"):
        assert found[check].status == "warn"
    assert not {name for name in box.switched_on() if "valve" in name.lower()}
    assert not any(world.hazards for world in box.worlds)


def test_modules_in_each_others_ports_fail_by_name_and_a_new_one_is_pointed_out(empty):
    boxes.save(empty, "b", PARTS)
    swapped = {"speaker": {"hifi": {"module": 2}}, "wheel": {"encoder": {"module": 1}}}
    boxes.save(empty, "c", swapped)
    found = by_check(doctor.check_box(empty, Fresh(empty, named="c").to))
    assert found["speaker"].status == found["wheel"].status == "fail"
    assert "module port 2 has a 'RotaryEncoder'" in found["speaker"].fact
    assert found["module port 3"].numbers == {"kind": "valve_driver", "module": 3}


def test_each_tryout_works_only_its_own_part_and_no_line_is_tried(empty):
    def hand(senses):
        yield 5, False
        senses.turn(-90, 0.5)
        yield 60, False

    tests = {each.name: each for each in device_checks.tryouts(boxes.save(empty, "b", PARTS), 8)}
    assert list(tests) == ["speaker", "wheel", "puff", "mint", "magazine"]

    def tried(name, animal=None):
        box = Fresh(empty, animal=animal)
        return tests[name].run(tests[name].job(empty, box.to)), box

    assert tried("wheel")[0].status == "fail"
    assert "counts as negative" in tried("wheel", hand)[0].fact
    assert tried("magazine")[1].worlds[0].pellets == {"magazine": 1}
    box = Fresh(empty)
    assert tests["speaker"].run(job := tests["speaker"].job(empty, box.to)) is None
    assert b'"play"' in (job.folder / "journal.jsonl").read_bytes() and not box.switched_on()
    for name in ("puff", "mint"):
        found, box = tried(name)
        assert found is None and len(box.switched_on()) == 1 and not box.worlds[0].left_on()


def test_port_whose_valve_gives_air_is_tested_without_opening_it(empty):
    boxes.save(empty, "b", PARTS)
    box = Fresh(empty)
    test = doctor.port_test(empty, box.to, "nose", 1)
    test.run()
    assert list(test.questions) == ["light"] and box.switched_on() == {"PWM2"}


def test_copy_of_a_box_keeps_its_parts_and_none_of_its_modules_serial_numbers(empty):
    first = boxes.save(empty, "b", {**PARTS, "serial_number": "1"})
    copy = boxes.save(empty, "c", {"serial_number": "2"}, "b")
    assert (copy.file.pumps, copy.file.outputs) == (first.file.pumps, first.file.outputs)
    assert copy.module_ports == first.module_ports
    assert not any(map(box_devices.serial_number_of, copy.devices.values()))


@pytest.mark.slow(wine=False)
def test_ports_lists_devices_and_commands_enter_them_with_nothing_written(empty, rig, usb):  # noqa: F811
    lab = ("--lab", empty.folder.path)
    boxes.save(empty, "b", {**PARTS, "serial_number": "1"})
    boxes.save(empty, "c", {"serial_number": "2"})
    usb.plug(MODULE, "0101", "1-1")
    usb.plug(MODULE, "0777", "1-2")
    usb.plug(MODULE, "3", "1-3", announces=True)
    usb.plug((0x1B4F, 0x8D21), "V1", "1-4")
    listed = {line.split()[0]: line for line in rig("ports", *lab).out.splitlines()}
    assert listed["0101"].endswith("the HiFi module 'speaker' of b")
    assert "Bpod module" in listed["0777"] and "valve driver" in listed["V1"]
    free = box_devices.free(empty, [*discovery.find_boards(), *discovery.find_others()])
    assert [each.serial_number for each in free] == ["0777", "V1"]

    def add(*words, status=0):
        return rig("box", "add-device", "c", *words, *lab, status=status)

    for serial, cause in (("0101", "of b"), ("3", "is a board"), ("V1", "is a valve driver")):
        assert cause in add("hifi", "--module", 1, "--serial", serial, status=2).err
    assert "give the serial number" in add("hifi", "--module", 1, status=2).err
    assert "was not changed" in add("hifi", "--module", 0, "--serial", "0777", status=2).err
    add("HiFi", "--module", 1, "--serial", "0777", "--settings", "rate: 48 kHz")
    speaker = boxes.load(empty, "c").devices["speaker"]
    assert (speaker.serial_number, speaker.rate) == ("0777", 48_000)
    rig("box", "remove-device", "c", "speaker", *lab)
    assert not boxes.load(empty, "c").devices and not usb.written_to()
    with pytest.raises(InputError, match="unknown device 'odours'"):
        box_devices.remove(empty, "b", "odours")


@pytest.mark.slow(wine=False)
def test_doctor_tests_an_emulated_box_and_opens_only_the_valves_that_are_named(
    empty, rig, tmp_path
):
    outputs = {"puff": {"valve": 2}, "mint": {"valve": "odours 3"}}
    parts = {key: PARTS[key] for key in ("speaker", "devices", "feeders")}
    box = boxes.save(empty, "b", {**parts, "ports": {"spout": 1}, "outputs": outputs})
    report = tmp_path / "report.json"
    with emulator("--box", box.document.name) as (_, port):
        where = ("--box", "b", "--port", port, "--lab", empty.folder.path, "--out", report)
        answers = ("--answer", "mint.valve=yes", "--answer", "speaker.sound=no")
        rig("doctor", "--guided", "--wait", "0.3s", *answers, *where, status=1)
    found = {each["check"]: each["status"] for each in json.loads(report.read_bytes())["findings"]}
    assert [found[name] for name in ("speaker", "odours", "adc", "mint valve")] == ["ok"] * 4
    assert found["speaker sound"] == "fail"
    assert found["puff valve"] == found["magazine pellet"] == "skipped"
